//! Explains a payment, with every reason that a seller would have to refuse it.

use super::transfer::Transfer;
use super::{Report, chain_id, network_name};
use crate::amount;
use crate::chain::evm::Node;
use crate::chain::presets::{self, TokenPreset, Transfers};
use crate::clock::iso_time;
use crate::codes::Reason;
use crate::host::{Host, Millis};
use crate::payer::challenge::{Challenge, Offer};
use crate::payer::errors::quoted;
use crate::prelude::*;
use crate::rail::MAX_EXTRA_VALIDITY;
use crate::wire::{Payment, TRANSFER_METHOD};
use alloy_primitives::{Address, U256};
use serde_json::Value;

/// The terms come from `challenge`, where there is one.
pub async fn explain(
    host: &dyn Host,
    payment: &Payment,
    challenge: Option<Challenge>,
    rpc_url: Option<&str>,
) -> Report {
    let mut report = Report::new("payment", format!("An x402 v{} payment", payment.version));
    report.fact("Scheme", quoted(&payment.scheme));
    report.fact("Network", network_name(&payment.network));
    let offer = challenge.as_ref().map(|challenge| answered(payment, &challenge.offers));
    match offer {
        Some(Err(reason)) => report.problem(reason.code(), reason.detail()),
        Some(Ok(_)) => {}
        None => report.note("It does not hold the seller's terms. Give them with `against`."),
    }
    let offer = offer.and_then(Result::ok);
    let judged = match chain_id(&payment.network) {
        Some(chain) => judge(host, payment, offer, chain, rpc_url, &mut report).await,
        None => false,
    };
    if !judged {
        let payload = payment.payload::<Value>().unwrap_or_default();
        report.fact("Transaction", payload["txHash"].as_str().map(quoted));
        report.fact("Offer", offer.map(|it| format!("{} units of {}", it.amount, it.asset)));
        report.fact("To", offer.map(|offer| offer.pay_to.clone()));
        report.note("Its payload was not checked: only EIP-3009 and Permit2 are.");
    }
    report
        .conclude("Nothing was found against this payment.", "A seller would refuse this payment:")
}

/// The offer that the payment is for, or how near it came to one.
fn answered<'a>(payment: &Payment, offers: &'a [Offer]) -> Result<&'a Offer, Reason> {
    let mut left: Vec<_> = offers.iter().collect();
    let mut keep = |fits: &dyn Fn(&Offer) -> bool, reason: Reason| {
        left.retain(|offer| fits(offer));
        left.first().copied().ok_or(reason)
    };
    let method = payment.transfer_method().unwrap_or("eip3009");
    let has_asset = |offer: &Offer| {
        payment.asset.as_ref().is_none_or(|asset| asset.eq_ignore_ascii_case(&offer.asset))
    };
    keep(&|offer| offer.scheme == payment.scheme, Reason::UnsupportedScheme)?;
    keep(&|offer| offer.network == presets::caip2(&payment.network), Reason::WrongNetwork)?;
    keep(&has_asset, Reason::WrongAsset)?;
    let has_method =
        |offer: &Offer| offer.extra_text(TRANSFER_METHOD).unwrap_or("eip3009") == method;
    keep(&has_method, Reason::UnsupportedScheme)
}

/// False for a kind of payload that is not judged here.
async fn judge(
    host: &dyn Host,
    payment: &Payment,
    offer: Option<&Offer>,
    chain: u64,
    rpc_url: Option<&str>,
    report: &mut Report,
) -> bool {
    if !matches!(payment.scheme.as_str(), "exact" | "upto") {
        return false;
    }
    let Some(transfer) = Transfer::read(payment) else {
        let message = "The payload lacks a signature or a member of its authorization, or one of \
                       them is ill-formed.";
        report.problem(Reason::SignatureInvalid.code(), message);
        return true;
    };
    let asset = offer.map(|offer| &offer.asset).or(payment.asset.as_ref());
    let token = Token::find(chain, asset.and_then(|it| it.parse().ok()).or(transfer.token()));
    report.fact("From", transfer.from.to_string());
    report.fact("To", transfer.to.to_string());
    report.fact("Amount", token.figure(transfer.amount));
    report.fact("Valid until", iso_time(transfer.expires_at));
    if let Some(offer) = offer {
        check_terms(&transfer, offer, &token, host.now(), report);
    }
    transfer.check_window(host.now(), report);
    let node = rpc_url.map(|url| Node::new(url, chain));
    let extra = offer.map_or(&payment.extra, |offer| &offer.extra);
    transfer.check(host, &token, extra, node.as_ref(), report).await;
    true
}

fn check_terms(
    transfer: &Transfer,
    offer: &Offer,
    token: &Token,
    now: Millis,
    report: &mut Report,
) {
    if offer.pay_to.parse::<Address>() != Ok(transfer.to) {
        let message = format!("It pays {}, and the seller is {}.", transfer.to, offer.pay_to);
        report.problem(Reason::WrongRecipient.code(), message);
    }
    if transfer.amount != offer.amount {
        let is_low = transfer.amount < offer.amount;
        let reason = if is_low { Reason::AmountTooLow } else { Reason::AmountTooHigh };
        let (signed, price) = (token.figure(transfer.amount), token.figure(offer.amount));
        report.problem(reason.code(), format!("It is for {signed}, and the price is {price}."));
    }
    let longest = offer.timeout_seconds.saturating_mul(1000).saturating_add(MAX_EXTRA_VALIDITY);
    if transfer.expires_at > now.saturating_add(longest) {
        report.problem(Reason::ValidityTooLong.code(), Reason::ValidityTooLong.detail());
    }
}

pub struct Token {
    pub chain: u64,
    /// A v1 payment by EIP-3009 does not name its token.
    pub address: Option<Address>,
    preset: Option<&'static TokenPreset>,
}

impl Token {
    fn find(chain: u64, address: Option<Address>) -> Self {
        let presets = presets::by_id(chain).map_or(&[][..], |chain| chain.tokens);
        Self { chain, address, preset: presets.iter().find(|it| Some(it.address) == address) }
    }

    pub fn figure(&self, units: U256) -> String {
        match (self.preset, self.address) {
            (Some(it), _) => format!("{} {}", amount::format(units, it.decimals), it.symbol),
            (None, Some(address)) => format!("{units} units of {address}"),
            (None, None) => format!("{units} units"),
        }
    }

    pub fn transfers(&self) -> Transfers {
        self.preset.map_or(Transfers::Eip3009(None, None), |preset| preset.transfers)
    }
}
