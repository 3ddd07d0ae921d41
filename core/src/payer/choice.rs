//! Holds each of a challenge's offers to the policy, and picks one.

use super::channel::ChannelChoice;
use super::errors::{quoted, unsupported};
use super::journal::{Journal, Scope};
use super::policy::over_limit;
use super::seller::Seller;
use super::transport::challenge_in;
use super::{
    Allowed, AllowedChain, Asset, Challenge, Offer, Payer, PolicyRefusal, PolicyRule, RailRank,
    SellerReply,
};
use crate::common::*;
use crate::error::Spelling;
use crate::limits::{LedgerRecord, Spend};
use crate::wire::channel::BATCH_SETTLEMENT;

/// Bounds the questions to the chain that one challenge can cause.
const MAX_CANDIDATES: usize = 8;

const NO_OFFER: &str = "The challenge has no offer that can be read. One needs an amount in digits, \
                        and a scheme, network, asset and payTo in ASCII with no spaces.";

/// What the policy makes of a challenge.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct Quote {
    /// The policy allows an offer. `onBeforePay` has not been asked, nor the balance read.
    pub(super) payable: bool,
    /// The offer that would be paid, or else the one that came closest.
    pub(super) offer: Option<QuotedOffer>,
    pub(super) refusal: Option<PolicyRefusal>,
    /// Every offer that could be read, in the seller's order.
    pub(super) offers: Vec<QuotedOffer>,
    /// Where the request went, without its query.
    pub(super) seller: Option<String>,
    /// The tool's name, or the request's method. For a bare challenge, the URL that it names.
    pub(super) resource: Option<String>,
    /// The seller's own words, shortened.
    pub(super) description: Option<String>,
    /// The seller says that the payment buys a period too.
    pub(super) pass: Option<crate::wire::PassTerms>,
}

/// One way to pay. The symbol and decimals are ours, and absent for a token that we do not know.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub(super) struct QuotedOffer {
    pub(super) scheme: String,
    pub(super) network: String,
    pub(super) asset: String,
    pub(super) pay_to: String,
    /// In the token's smallest unit. For `upto`, the ceiling.
    pub(super) amount: String,
    /// In whole tokens.
    pub(super) amount_formatted: Option<String>,
    pub(super) symbol: Option<String>,
    pub(super) decimals: Option<u8>,
    /// What the limits count it in, such as `USD`.
    pub(super) denomination: Option<String>,
    /// For a channel, a ceiling on the deposit that paying may sign, in whole tokens.
    pub(super) max_deposit: Option<String>,
    /// Paying would send a transaction from the payer's account.
    pub(super) spends_gas: bool,
    pub(super) refusal: Option<PolicyRefusal>,
}

/// An offer that the policy allows.
#[derive(Clone, Copy)]
pub(super) struct Choice<'a> {
    pub offer: &'a Offer,
    pub chain: &'a AllowedChain,
    pub asset: &'a Asset,
    pub rank: RailRank,
    /// It sends a transaction of the account's own, so such payments go one at a time.
    pub spends_gas: bool,
    pub valid_seconds: u64,
    /// The most that the policy could ever spend of this token, which bounds an allowance.
    pub budget: U256,
    pub channel: Option<ChannelChoice>,
}

/// One seller's challenge, before one payer.
pub(super) struct Chooser<'a> {
    pub payer: &'a Payer,
    pub host: &'a dyn Host,
    pub challenge: Challenge,
    pub seller: Seller,
}

impl Quote {
    pub(super) fn has_other_than_channels(&self) -> bool {
        self.offers.iter().any(|it| it.refusal.is_none() && it.scheme != BATCH_SETTLEMENT)
    }

    /// Names options as the caller does.
    pub(crate) fn spelt(mut self, spelling: &Spelling) -> Self {
        let offers = self.offer.iter_mut().chain(&mut self.offers);
        for refusal in offers.filter_map(|it| it.refusal.as_mut()).chain(&mut self.refusal) {
            refusal.message = spelling.write(&refusal.message);
        }
        self
    }
}

impl QuotedOffer {
    /// The seller may charge less than `amount`.
    pub fn is_ceiling(&self) -> bool {
        matches!(self.scheme.as_str(), "upto" | BATCH_SETTLEMENT)
    }
}

impl Choice<'_> {
    /// Whether whoever approved this has approved `other` too.
    pub fn includes(&self, other: &Choice) -> bool {
        let [ours, theirs] =
            [self.offer, other.offer].map(|it| (&it.network, &it.asset, &it.pay_to));
        ours == theirs
            && other.offer.amount <= self.offer.amount
            && (self.spends_gas || !other.spends_gas)
            && (self.channel.is_some() || other.channel.is_none())
    }

    pub fn spend(&self, id: &str) -> Spend {
        let amount = self.asset.weigh(self.offer.amount);
        Spend { id: id.into(), unit: self.asset.denomination(), amount }
    }
}

impl Payer {
    /// Says what paying would come to. It signs and reserves nothing. `None` if there is no
    /// challenge in `reply`.
    pub async fn quote(
        &self,
        host: &dyn Host,
        reply: &SellerReply,
        seller: Option<&str>,
    ) -> Result<Option<Quote>, Error> {
        let Some(challenge) = challenge_in(reply) else { return Ok(None) };
        let seller = Seller::read(seller);
        let (quote, _) = Chooser { payer: self, host, challenge, seller }.choose().await?;
        Ok(Some(quote))
    }
}

impl<'a> Chooser<'a> {
    pub fn journal(&self) -> Journal<'a> {
        Journal { payer: self.payer, host: self.host }
    }

    pub async fn choose(&self) -> Result<(Quote, Allowed<Choice<'_>>), Error> {
        self.choose_among(true).await
    }

    /// Without `channels`, they have been tried.
    pub async fn choose_among(
        &self,
        channels: bool,
    ) -> Result<(Quote, Allowed<Choice<'_>>), Error> {
        let (Self { challenge, seller, .. }, journal) = (self, self.journal());
        let judge = |ledger: &LedgerRecord| -> Vec<_> {
            let judge = |offer| match self.judge(offer, ledger)? {
                Choice { channel: Some(_), .. } if !channels => {
                    Err(PolicyRule::Channels.refuses("No channel can be used now."))
                }
                choice => Ok(choice),
            };
            challenge.offers.iter().map(judge).collect()
        };
        let ledger = journal.read_ledger().await?;
        let mut verdicts = judge(&ledger);
        let wants_budget = verdicts.iter().all(Result::is_err)
            && verdicts
                .iter()
                .any(|it| it.as_ref().is_err_and(|no| no.rule > PolicyRule::MaxAmount));
        if wants_budget && journal.reconcile(&ledger, Scope::Idle).await {
            verdicts = judge(&journal.read_ledger().await?);
        }

        let best = self.best(&mut verdicts).await?;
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
            pass: challenge.pass(),
        };
        Ok((quote, choice))
    }

    fn judge(&'a self, offer: &'a Offer, ledger: &LedgerRecord) -> Allowed<Choice<'a>> {
        let (policy, host) = (&self.payer.policy, self.host);
        policy.check_time(host.now())?;
        let chain = self.payer.chain(&offer.network).ok_or_else(|| {
            let message = format!("{} is not in `policy.chains`.", quoted(&offer.network));
            PolicyRule::Chain.refuses(message)
        })?;
        policy.check_host(self.seller.host.as_deref())?;
        let asset = allowed_asset(chain, offer)?;
        let recipient = chain.wallet.spell(&offer.pay_to);
        let recipient = recipient.ok_or_else(|| unsupported("The recipient is not an address."))?;
        policy.check_recipient(&recipient)?;
        check_form(&self.challenge, offer)?;
        let channel = (offer.scheme == BATCH_SETTLEMENT)
            .then(|| self.judge_channel((chain, asset), offer, ledger))
            .transpose()?;
        let rank = match channel {
            Some(channel) if channel.is_shunned => RailRank::ShunnedChannel,
            Some(_) => RailRank::Channel,
            None => chain.wallet.rank(offer)?,
        };
        let spends_gas = rank >= RailRank::SignedProof;
        let valid_seconds = offer.timeout_seconds.min(policy.max_validity_seconds);
        let budget = asset.units_in(policy.total_for(&asset.denomination()));
        let choice =
            Choice { offer, chain, asset, rank, spends_gas, valid_seconds, budget, channel };
        let spend = choice.spend("");
        let locked = channel.map_or(0, |it| it.locked);
        let fits =
            ledger.check_prepaid(&spend, locked, &policy.limits_for(&spend.unit), host.now());
        fits.map(|()| choice).map_err(|refusal| over_limit(&refusal, &choice))
    }

    /// Prefers no gas, then the policy's order of chains, then the plainer rail, then the lower
    /// price. Only the offers that get that far cost a question to the chain.
    async fn best(&self, verdicts: &mut [Allowed<Choice<'_>>]) -> Result<Option<usize>, Error> {
        let Payer { chains, policy, .. } = self.payer;
        let allowed = verdicts.iter().enumerate();
        let mut allowed: Vec<_> =
            allowed.filter_map(|(index, it)| Some((index, *it.as_ref().ok()?))).collect();
        allowed.sort_by_key(|(_, Choice { offer, asset, rank, spends_gas, .. })| {
            let chain = chains.iter().position(|chain| chain.network == offer.network);
            let unit = policy.denominations.iter().position(|it| *it == asset.denomination());
            (*spends_gas, chain, *rank, unit, asset.weigh(offer.amount))
        });
        let (mut with_gas, mut unanswered) = (None, None);
        for (index, choice) in allowed.into_iter().take(MAX_CANDIDATES) {
            if choice.channel.is_some_and(|it| it.is_funded) {
                return Ok(Some(index));
            }
            match choice.chain.wallet.needs_allowance(self.host, choice.offer).await {
                Ok(Ok(false)) if !choice.spends_gas => return Ok(Some(index)),
                Ok(Ok(_)) => {
                    verdicts[index] = Ok(Choice { spends_gas: true, ..choice });
                    with_gas = with_gas.or(Some(index));
                }
                Ok(Err(refusal)) => verdicts[index] = Err(refusal),
                Err(error) => unanswered = Some(error),
            }
        }
        unanswered.filter(|_| with_gas.is_none()).map_or(Ok(with_gas), Err)
    }

    fn describe(&self, offer: &Offer, verdict: &Allowed<Choice>) -> QuotedOffer {
        let asset = self.payer.chain(&offer.network).and_then(|chain| {
            allowed_asset(chain, offer).ok().cloned().or_else(|| chain.wallet.preset(&offer.asset))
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
            max_deposit: verdict.as_ref().ok().and_then(|Choice { asset, channel, .. }| {
                Some(amount::format(asset.units_in(channel.as_ref()?.target), asset.decimals))
            }),
            spends_gas: match verdict {
                Ok(choice) => choice.spends_gas,
                Err(refusal) => refusal.rule == PolicyRule::GasNotAllowed,
            },
            refusal: verdict.as_ref().err().cloned(),
        }
    }
}

fn allowed_asset<'a>(chain: &'a AllowedChain, offer: &Offer) -> Allowed<&'a Asset> {
    let address = chain.wallet.spell(&offer.asset);
    let allowed = chain.assets.iter().find(|asset| Some(&asset.address) == address.as_ref());
    allowed.ok_or_else(|| match chain.wallet.preset(&offer.asset).and_then(|asset| asset.symbol) {
        Some(symbol) => PolicyRule::Token.refuses(format!("{symbol} is not in `policy.tokens`.")),
        None => PolicyRule::UnknownToken.refuses(format!(
            "{} is not a known token. To pay in it, list its `address` and `decimals` in \
             `policy.tokens`.",
            quoted(&offer.asset)
        )),
    })
}

fn check_form(challenge: &Challenge, offer: &Offer) -> Allowed<()> {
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
