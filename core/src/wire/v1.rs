//! The challenge of x402 v1, which old buyers read from the body of a 402.

use super::{TICKET, TRANSFER_METHOD, X402Challenge};
use crate::common::*;

/// The presets that `x402-fetch` knows. It throws at any other, even beside one of these.
const NETWORKS: [(&str, &str); 8] = [
    ("eip155:8453", "base"),
    ("eip155:84532", "base-sepolia"),
    ("eip155:43114", "avalanche"),
    ("eip155:137", "polygon"),
    ("eip155:1329", "sei"),
    ("eip155:1328", "sei-testnet"),
    ("solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp", "solana"),
    ("solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1", "solana-devnet"),
];

/// `None` if a v1 buyer could pay none of the offers.
pub fn challenge(challenge: &X402Challenge) -> Option<RawObject> {
    let offers = challenge.accepts.iter().filter_map(|terms| offer(challenge, terms));
    let accepts = Some(offers.collect::<Vec<_>>()).filter(|accepts| !accepts.is_empty())?;
    let error = challenge.error.as_deref().unwrap_or("Payment is required.");
    Some(
        RawObject::default().with("x402Version", &1).with("error", error).with("accepts", &accepts),
    )
}

fn offer(challenge: &X402Challenge, terms: &Terms) -> Option<RawObject> {
    let (_, network) = NETWORKS.iter().find(|(id, _)| *id == terms.network)?;
    if terms.scheme != "exact" || terms.extra_text(TRANSFER_METHOD) == Some("permit2") {
        return None;
    }
    // A v1 payment echoes nothing, so a ticket would be of no use.
    let mut extra = terms.extra.clone();
    extra.shift_remove(TICKET);
    let resource = &challenge.resource;
    let offer = RawObject::default()
        .with("scheme", "exact")
        .with("network", *network)
        .with("maxAmountRequired", terms.amount.to_string().as_str())
        .with("resource", resource.url.as_str())
        .with("description", resource.description.as_deref().unwrap_or_default())
        .with("mimeType", resource.mime_type.as_deref().unwrap_or_default())
        .with("payTo", terms.pay_to.as_str())
        .with("maxTimeoutSeconds", &terms.max_timeout_seconds)
        .with("asset", terms.asset.as_str());
    Some(offer.with("extra", &extra))
}
