//! Holds each of a challenge's offers to the policy, and picks one.

use super::Payer;
use super::challenge::{Challenge, Offer};
use super::channel::{Observed, Seller, challenge_in};
use super::errors::{Declined, Halt, Rule, quoted};
use super::policy::over_limit;
use super::reconcile::Scope;
use super::wallet::{Asset, Plan, Rank, Wallet, unsupported};
use crate::amount;
use crate::error::Error;
use crate::host::Host;
use crate::limits::{LedgerRecord, Spend};
use crate::prelude::*;
use serde::Serialize;

/// Bounds the questions to the chain that one challenge can cause.
const MAX_PLANS: usize = 8;

const NO_OFFER: &str = "The challenge has no offer that can be read. One needs an amount in digits, \
                        and a scheme, network, asset and payTo in ASCII with no spaces.";

/// What the policy makes of a challenge.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(extend("x-ours" = true)))]
#[serde(rename_all = "camelCase")]
pub struct Quote {
    /// The policy allows an offer. `onBeforePay` has not been asked, nor the balance read.
    pub payable: bool,
    /// The offer that would be paid, or else the one that came closest.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offer: Option<QuotedOffer>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Declined>,
    /// Every offer that could be read, in the seller's order.
    pub offers: Vec<QuotedOffer>,
    /// Where the request went, without its query.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seller: Option<String>,
    /// The tool's name, or the request's method. For a bare challenge, the URL that it names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    /// The seller's own words, shortened.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

/// One way to pay. The symbol and decimals are ours, and absent for a token that we do not know.
#[derive(Debug, Clone, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(extend("x-ours" = true)))]
#[serde(rename_all = "camelCase")]
pub struct QuotedOffer {
    pub scheme: String,
    pub network: String,
    pub asset: String,
    pub pay_to: String,
    /// In the token's smallest unit. For `upto`, the ceiling.
    pub amount: String,
    /// In whole tokens.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount_formatted: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimals: Option<u8>,
    /// What the limits count it in, such as `USD`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub denomination: Option<String>,
    /// Paying would send a transaction from the payer's account.
    pub spends_gas: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Declined>,
}

/// An offer that the policy allows.
#[derive(Clone, Copy)]
pub struct Choice<'a> {
    pub offer: &'a Offer,
    pub wallet: &'a dyn Wallet,
    pub asset: &'a Asset,
    pub rank: Rank,
    pub plan: Plan,
}

impl Quote {
    pub fn refusals(&mut self) -> impl Iterator<Item = &mut Declined> {
        let offers = self.offer.iter_mut().chain(&mut self.offers);
        offers.filter_map(|offer| offer.refusal.as_mut()).chain(&mut self.refusal)
    }
}

impl Choice<'_> {
    pub fn spend(&self, id: &str) -> Spend {
        let amount = self.asset.weigh(self.offer.amount);
        Spend { id: id.into(), unit: self.asset.denomination(), amount }
    }

    pub fn price(&self) -> String {
        let Asset { address, symbol, decimals } = self.asset;
        let symbol = symbol.as_ref().unwrap_or(address);
        format!("{} {symbol}", amount::format(self.offer.amount, *decimals))
    }
}

impl Payer {
    /// Says what paying would come to. It signs and reserves nothing. `None` if there is no
    /// challenge in `observed`.
    pub async fn quote(
        &self,
        host: &dyn Host,
        observed: &Observed,
        seller: Option<&str>,
    ) -> Result<Option<Quote>, Error> {
        let Some(challenge) = challenge_in(observed) else { return Ok(None) };
        let (quote, _) = self.choose(host, &challenge, &Seller::read(seller)).await?;
        Ok(Some(quote))
    }

    pub(super) async fn choose<'a>(
        &'a self,
        host: &dyn Host,
        challenge: &'a Challenge,
        seller: &Seller,
    ) -> Result<(Quote, Result<Choice<'a>, Declined>), Error> {
        let judge = |book: &LedgerRecord| -> Vec<_> {
            let judge = |offer| self.judge(host, challenge, offer, seller, book);
            challenge.offers.iter().map(judge).collect()
        };
        let book = self.book(host).await?;
        let mut verdicts = judge(&book);
        let wants_budget = verdicts.iter().all(Result::is_err)
            && verdicts.iter().any(|it| it.as_ref().is_err_and(|no| no.rule > Rule::MaxAmount));
        if wants_budget && self.reconcile(host, &book, Scope::Idle).await {
            verdicts = judge(&self.book(host).await?);
        }

        let best = self.best(host, &mut verdicts).await?;
        // Of two refusals, the later rule's is the more useful: that offer was nearly paid.
        let rule = |index: &usize| verdicts[*index].as_ref().err().map(|refusal| refusal.rule);
        let refused = (0..verdicts.len()).rev().filter(|index| rule(index).is_some());
        let shown = best.or_else(|| refused.max_by_key(rule));
        let none = || Err(unsupported(NO_OFFER));
        let choice = shown.map_or_else(none, |index| verdicts[index].clone());
        let offers: Vec<_> =
            challenge.offers.iter().zip(&verdicts).map(|(it, is)| self.describe(it, is)).collect();
        let quote = Quote {
            payable: choice.is_ok(),
            offer: shown.map(|index| offers[index].clone()),
            refusal: choice.as_ref().err().cloned(),
            offers,
            seller: seller.label.clone(),
            resource: challenge.url.as_deref().map(quoted).filter(|url| !url.is_empty()),
            description: challenge.description.as_deref().map(quoted),
        };
        Ok((quote, choice))
    }

    fn judge<'a>(
        &'a self,
        host: &dyn Host,
        challenge: &Challenge,
        offer: &'a Offer,
        seller: &Seller,
        book: &LedgerRecord,
    ) -> Result<Choice<'a>, Declined> {
        self.policy.check_time(host.now())?;
        let wallet = self.wallet(&offer.network).ok_or_else(|| {
            let message = format!("{} is not in `policy.chains`.", quoted(&offer.network));
            Declined::new(Rule::Chain, message)
        })?;
        self.policy.check_host(seller.host.as_deref())?;
        let asset = allowed_asset(wallet, offer)?;
        let recipient = wallet.spell(&offer.pay_to);
        let recipient = recipient.ok_or_else(|| unsupported("The recipient is not an address."))?;
        self.policy.check_recipient(&recipient)?;
        check_form(challenge, offer)?;
        let choice =
            Choice { offer, wallet, asset, rank: wallet.rank(offer)?, plan: Plan::default() };
        let spend = choice.spend("");
        let fits = book.check(&spend, &self.policy.limits_for(&spend.unit), host.now());
        fits.map(|()| choice).map_err(|refusal| over_limit(&refusal, &choice.price()))
    }

    /// Prefers no gas, then the policy's order of chains, then the plainer rail, then the lower
    /// price. Only the offers that get that far cost a question to the chain.
    async fn best(
        &self,
        host: &dyn Host,
        verdicts: &mut [Result<Choice<'_>, Declined>],
    ) -> Result<Option<usize>, Error> {
        let allowed = verdicts.iter().enumerate();
        let mut allowed: Vec<_> =
            allowed.filter_map(|(index, it)| Some((index, *it.as_ref().ok()?))).collect();
        allowed.sort_by_key(|(_, Choice { offer, asset, rank, .. })| {
            let chain = self.wallets.iter().position(|wallet| wallet.network() == offer.network);
            let unit = self.policy.denominations.iter().position(|it| *it == asset.denomination());
            (*rank >= Rank::SignedProof, chain, *rank, unit, asset.weigh(offer.amount))
        });
        let (mut with_gas, mut failure) = (None, None);
        for (index, choice) in allowed.into_iter().take(MAX_PLANS) {
            match choice.wallet.plan(host, choice.offer).await {
                Ok(plan) if !plan.spends_gas => return Ok(Some(index)),
                Ok(plan) => {
                    verdicts[index] = Ok(Choice { plan, ..choice });
                    with_gas = with_gas.or(Some(index));
                }
                Err(Halt::Declined(refusal)) => verdicts[index] = Err(refusal),
                Err(Halt::Failed(error)) => failure = Some(error),
            }
        }
        failure.filter(|_| with_gas.is_none()).map_or(Ok(with_gas), Err)
    }

    fn describe(&self, offer: &Offer, verdict: &Result<Choice, Declined>) -> QuotedOffer {
        let asset = self.wallet(&offer.network).and_then(|wallet| {
            allowed_asset(wallet, offer).ok().cloned().or_else(|| wallet.preset(&offer.asset))
        });
        let asset = asset.as_ref();
        QuotedOffer {
            scheme: offer.scheme.clone(),
            network: offer.network.clone(),
            asset: offer.asset.clone(),
            pay_to: offer.pay_to.clone(),
            amount: offer.amount.to_string(),
            amount_formatted: asset.map(|asset| amount::format(offer.amount, asset.decimals)),
            symbol: asset.and_then(|asset| asset.symbol.clone()),
            decimals: asset.map(|asset| asset.decimals),
            denomination: asset.map(Asset::denomination),
            spends_gas: match verdict {
                Ok(choice) => choice.plan.spends_gas || choice.rank >= Rank::SignedProof,
                Err(refusal) => refusal.rule == Rule::GasNotAllowed,
            },
            refusal: verdict.as_ref().err().cloned(),
        }
    }
}

fn allowed_asset<'a>(wallet: &'a dyn Wallet, offer: &Offer) -> Result<&'a Asset, Declined> {
    let address = wallet.spell(&offer.asset);
    let allowed = wallet.assets().iter().find(|asset| Some(&asset.address) == address.as_ref());
    allowed.ok_or_else(|| match wallet.preset(&offer.asset).and_then(|asset| asset.symbol) {
        Some(symbol) => Declined::new(Rule::Token, format!("{symbol} is not in `policy.tokens`.")),
        None => Declined::new(
            Rule::UnknownToken,
            format!(
                "{} is not a known token. To pay in it, list its `address` and `decimals` in \
                 `policy.tokens`.",
                quoted(&offer.asset)
            ),
        ),
    })
}

fn check_form(challenge: &Challenge, offer: &Offer) -> Result<(), Declined> {
    if !matches!(challenge.version, 1 | 2) {
        return Err(unsupported(format!("x402 version {} is not supported.", challenge.version)));
    }
    if let Some(flow) = offer.extra_text("paymentFlow")
        && !matches!(flow, "authorization" | "upfront")
    {
        return Err(unsupported(format!("The flow \"{}\" is not supported.", quoted(flow))));
    }
    if !challenge.can_echo(offer) {
        return Err(unsupported("A payment is at most 64 KiB, and this one would be larger."));
    }
    Ok(())
}
