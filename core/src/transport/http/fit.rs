//! Keeps the payment headers within what clients and proxies accept.

use crate::common::*;
use crate::gate::{Gate, Item, PriceTag};
use crate::json::stringify;
use crate::protocol::x402;
use crate::wire::channel::{BATCH_SETTLEMENT, CHANNEL_STATE};
use crate::wire::{PAYMENT_IDENTIFIER, SIGN_IN, SettleOutcome, X402Challenge};

/// nginx answers 502 to a larger head, unless its `proxy_buffer_size` is raised.
const PROXY_HEAD_BYTES: usize = 4 << 10;

/// The status line, our other headers and the server's.
const REST_OF_HEAD_BYTES: usize = 640;

/// Only a correction drops offers to suit a proxy. Node's client takes a head of 16 KiB.
const MAX_HEADER_BYTES: usize = 12 << 10;

/// Leaving out anything smaller saves little, and small extensions are those that buyers act on.
const SMALL_BYTES: usize = 512;

/// Room for what an offer holds beyond its price tag, such as its ticket and its token's domain.
const OFFER_EXTRA_BYTES: usize = 176;
/// The same for a channel's, which also names an authorizer, a delay and a deposit.
const CHANNEL_EXTRA_BYTES: usize = OFFER_EXTRA_BYTES + 112;

/// Longer than any chain's names, addresses and hashes.
const MAX_RECEIPT_MEMBER_BYTES: usize = 200;

fn as_base64(bytes: usize) -> usize {
    bytes.div_ceil(3) * 4
}

/// The challenge for a header, without the optional data that would not fit beside `earlier`.
pub(super) fn challenge(whole: &X402Challenge, earlier: &Headers) -> X402Challenge {
    let taken: usize = earlier.iter().map(|(name, value)| name.len() + value.len() + 4).sum();
    let room = (PROXY_HEAD_BYTES - REST_OF_HEAD_BYTES).saturating_sub(taken);
    let mut fitted = whole.clone();
    for (limit, spared) in [(room, SMALL_BYTES), (MAX_HEADER_BYTES, 0)] {
        while as_base64(stringify(&fitted).get().len()) > limit
            && (shorten(&mut fitted, spared) || drop_beside_correction(&mut fitted.accepts))
        {
        }
    }
    // Only a driver's own `extra` can force an offer out: `check_route` has counted the rest.
    while as_base64(stringify(&fitted).get().len()) > MAX_HEADER_BYTES {
        fitted.accepts.pop();
    }
    fitted
}

/// A correction makes one offer longer, for a buyer who has chosen that one. It must get through
/// any proxy that the first challenge did.
fn drop_beside_correction(offers: &mut Vec<Terms>) -> bool {
    let is_corrected = |it: &Terms| it.extra.contains_key(CHANNEL_STATE);
    let other =
        offers.iter().rposition(|it| !is_corrected(it)).filter(|_| offers.iter().any(is_corrected));
    other.map(|place| offers.remove(place)).is_some()
}

/// Cuts or drops one optional part that is larger than `spared`, if there is any.
fn shorten(challenge: &mut X402Challenge, spared: usize) -> bool {
    let X402Challenge { resource, error, extensions, .. } = challenge;
    for text in [Some(&mut resource.url), error.as_mut()].into_iter().flatten() {
        if text.len() > SMALL_BYTES {
            let end = (0..=SMALL_BYTES).rfind(|at| text.is_char_boundary(*at)).unwrap_or(0);
            text.truncate(text[..end].find('?').unwrap_or(end));
            return true;
        }
    }
    if let Some(all) = extensions {
        let sizes = all.iter().map(|(name, value)| (name.len() + to_json(value).len(), name));
        let optional = sizes.filter(|(size, name)| {
            // A buyer who could not sign in would pay for its pass again.
            let is_needed = *name == PAYMENT_IDENTIFIER && *size <= SMALL_BYTES
                || *name == SIGN_IN && *size <= 8 * SMALL_BYTES;
            *size > spared && !is_needed
        });
        if let Some(largest) = optional.max().map(|(_, name)| name.clone()) {
            all.shift_remove(&largest);
            extensions.take_if(|all| all.is_empty());
            return true;
        }
    }
    let mut texts = [&mut resource.mime_type, &mut resource.description].into_iter();
    texts.any(|text| text.take_if(|text| text.len() > spared).is_some())
}

/// A facilitator or a driver chose these texts, and a receipt goes out twice.
pub(super) fn receipt(mut outcome: SettleOutcome) -> SettleOutcome {
    let texts = [&mut outcome.transaction, &mut outcome.network, &mut outcome.payer];
    for text in texts.into_iter().flatten() {
        if to_json(text).len() > MAX_RECEIPT_MEMBER_BYTES {
            text.clear();
        }
    }
    outcome
}

/// Refuses offers that no header could hold, and gives a warning of what a header will lack.
pub(super) fn check_route(gate: &Gate, item: &Item) -> Result<Option<String>, Error> {
    let tags = gate.price_tags(item.price.as_ref());
    let extra = |tag: &PriceTag| {
        if tag.route.scheme == BATCH_SETTLEMENT { CHANNEL_EXTRA_BYTES } else { OFFER_EXTRA_BYTES }
    };
    let offers: usize = tags.iter().map(|tag| to_json(&tag.describe()).len() + extra(tag)).sum();
    if as_base64(offers + SMALL_BYTES) > MAX_HEADER_BYTES {
        return Err(Error::config(format!(
            "`accept` makes {} offers, which do not fit in the 12 KiB of a 402's header. Offer \
             fewer chains or tokens over HTTP.",
            tags.len()
        )));
    }
    let extensions = x402::extensions(gate, item);
    let size = offers + to_json(&extensions).len() + to_json(&gate.resource(item)).len();
    let has_large = extensions.values().any(|value| to_json(value).len() > SMALL_BYTES);
    Ok((has_large && as_base64(size) > PROXY_HEAD_BYTES - REST_OF_HEAD_BYTES).then(|| {
        "This route's `extensions` or `discovery` would take a 402's headers past the 4 KiB that \
         proxies accept, so the largest are sent in its body only."
            .into()
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn sample(offers: usize, extensions: serde_json::Value) -> X402Challenge {
        let offer = json!({
            "scheme": "exact", "network": "eip155:8453", "amount": "50000",
            "asset": "a".repeat(42), "payTo": "b".repeat(42), "maxTimeoutSeconds": 600,
            "extra": {"ticket": "c".repeat(180)},
        });
        let whole = json!({
            "x402Version": 2, "resource": {"url": "https://shop.example/a?b"},
            "accepts": vec![offer; offers], "extensions": extensions,
        });
        serde_json::from_value(whole).unwrap()
    }

    fn header_bytes(challenge: &X402Challenge) -> usize {
        crate::json::to_base64(stringify(challenge).get()).len()
    }

    #[test]
    fn the_largest_extension_goes_first_and_small_ones_stay() {
        let (small, medium) = (json!({"info": "s"}), json!({"info": "m".repeat(900)}));
        let kept = json!({"small": small, "medium": medium});
        let all = json!({"small": small, "large": "l".repeat(20_000), "medium": medium});
        assert_eq!(challenge(&sample(1, all.clone()), &vec![]), sample(1, kept));
        assert_eq!(challenge(&sample(12, all), &vec![]), sample(12, json!({"small": small})));
    }

    #[test]
    fn whatever_is_long_a_header_fits_and_keeps_its_offers() {
        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..200 {
            let mut text =
                || "é\"?"[..rng.choice([2, 3, 4]).unwrap()].repeat(rng.usize(600..9_000));
            let mut whole = sample(1, json!({"a": text(), "b": {"info": text()}}));
            whole.resource.url += &text();
            (whole.resource.description, whole.resource.mime_type) = (Some(text()), Some(text()));
            whole.error = Some(format!("wrong_asset: {}", text()));
            let fitted = challenge(&whole, &vec![]);
            assert!(header_bytes(&fitted) <= PROXY_HEAD_BYTES - REST_OF_HEAD_BYTES);
            assert_eq!(fitted.accepts, whole.accepts);
            assert!(fitted.error.unwrap().starts_with("wrong_asset: "));
        }
    }

    #[test]
    fn nothing_takes_a_header_past_what_node_accepts() {
        let many = (0..400).map(|at| (format!("extension-{at}"), json!({"info": "x".repeat(99)})));
        let fitted = challenge(&sample(60, many.collect::<crate::json::Object>().into()), &vec![]);
        assert!(header_bytes(&fitted) <= MAX_HEADER_BYTES && !fitted.accepts.is_empty());
    }

    #[test]
    fn a_correction_keeps_its_own_offer_and_as_many_others_as_fit() {
        for (offers, kept) in [(2, 2), (6, 5), (40, 5)] {
            let mut whole = sample(offers, json!({"small": {"info": "s"}}));
            let corrected = whole.accepts.last_mut().unwrap();
            corrected.extra.insert(CHANNEL_STATE.into(), "s".repeat(450).into());
            let fitted = challenge(&whole, &vec![]);
            assert!(header_bytes(&fitted) <= PROXY_HEAD_BYTES - REST_OF_HEAD_BYTES);
            assert_eq!((fitted.accepts.len(), fitted.accepts.last()), (kept, whole.accepts.last()));
            assert_eq!(fitted.extensions, whole.extensions);
        }
    }

    #[test]
    fn a_receipt_loses_only_what_is_absurdly_long() {
        let outcome = |transaction: &str| SettleOutcome {
            transaction: Some(transaction.into()),
            payer: Some("0xabc".into()),
            ..SettleOutcome::default()
        };
        assert_eq!(receipt(outcome(&"5".repeat(88))), outcome(&"5".repeat(88)));
        assert_eq!(receipt(outcome(&"5".repeat(20_000))), outcome(""));
    }
}
