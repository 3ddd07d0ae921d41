//! Explains a payment, with every reason that a seller would have to refuse it.

use super::grant::GrantCheck;
use super::{Explanation, chain_id, network_name};
use crate::chain::evm::Node;
use crate::chain::presets;
use crate::common::*;
use crate::payer::errors::quoted;
use crate::payer::evm::read_grant;
use crate::payer::{Challenge, Offer};
use crate::wire::{TRANSFER_METHOD, X402Payment};

/// The terms come from `challenge`, where there is one.
pub(super) async fn explain(
    host: &dyn Host,
    payment: &X402Payment,
    challenge: Option<Challenge>,
    rpc_url: Option<&str>,
) -> Explanation {
    let mut out = Explanation::new("payment", format!("An x402 v{} payment", payment.version));
    out.fact("Scheme", quoted(&payment.scheme));
    out.fact("Network", network_name(&payment.network));
    let offer = challenge.as_ref().map(|challenge| answered(payment, &challenge.offers));
    match offer {
        Some(Err(reason)) => out.defect(reason.code(), reason.detail()),
        Some(Ok(_)) => {}
        None => out.note("It does not hold the seller's terms. Give them with `against`."),
    }
    let offer = offer.and_then(Result::ok);
    let payload = payment.payload.get().parse::<Value>().unwrap_or_default();
    let is_grant = matches!(payment.scheme.as_str(), "exact" | "upto");
    match (chain_id(&payment.network).filter(|_| is_grant), read_grant(&payload)) {
        (Some(chain), Some((grant, signature))) => {
            let asset = offer.map(|offer| &offer.asset).or(payment.asset.as_ref());
            let token = asset.and_then(|address| address.parse().ok());
            let check = GrantCheck { host, grant, signature, chain, token, out: &mut out };
            let extra = offer.map_or(&payment.extra, |offer| &offer.extra);
            check.run(offer, extra, rpc_url.map(|url| Node::new(url, chain))).await;
        }
        (Some(_), None) => out.defect(
            Reason::SignatureInvalid.code(),
            "The payload lacks a signature or a member of its authorization, or one of them is \
             ill-formed.",
        ),
        (None, _) => {
            out.fact("Transaction", payload["txHash"].as_str().map(quoted));
            out.fact("Offer", offer.map(|it| format!("{} units of {}", it.amount, it.asset)));
            out.fact("To", offer.map(|offer| offer.pay_to.clone()));
            out.note("Its payload was not checked: only EIP-3009 and Permit2 are.");
        }
    }
    out.conclude("Nothing was found against this payment.", "A seller would refuse this payment:")
}

/// The offer that the payment is for, or how near it came to one.
fn answered<'a>(payment: &X402Payment, offers: &'a [Offer]) -> Result<&'a Offer, Reason> {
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
