//! All that a wallet is asked to sign, made just before it signs. So a page may stay open for any
//! time, and the phone's clock is never read.

use super::note::{Note, Step};
use super::offer::{Offer, pass_of};
use super::words;
use crate::chain::evm::authorization::Authorization;
use crate::chain::evm::balanceOfCall;
use crate::chain::sign_in::{SignIn, kind_on};
use crate::common::*;
use crate::gate::Gate;
use crate::wire::{PAYMENT_IDENTIFIER, SIGN_IN, X402Challenge};
use alloy_primitives::Address;
use alloy_sol_types::SolCall;

/// Larger extensions are not echoed, so that a payment's header passes a proxy.
const MAX_ECHOED_BYTES: usize = 512;

/// The note and the body of a 402 to the script. `asked` is an offer's id and an account, unless
/// the script has sent something that was signed.
pub fn answer_script(
    gate: &Gate,
    host: &dyn Host,
    challenge: &X402Challenge,
    asked: &str,
) -> (Note, Value) {
    if let Some(error) = &challenge.error {
        return (Note::of_refusal(error), Value::Null);
    }
    let Some((id, Ok(account))) = asked.split_once(' ').map(|(id, it)| (id, it.parse())) else {
        return (Note::unheard(), Value::Null);
    };
    let pass = pass_of(challenge);
    let offers = Offer::all(gate, &challenge.accepts, pass.as_ref());
    let Some(offer) = offers.iter().find(|offer| offer.id() == id) else {
        return (Note::price_changed(), Value::Null);
    };
    let body = json!({
        "pay": payment(host, challenge, offer, account),
        "signIn": sign_in(challenge, offer, account),
    });
    (Note::new(Step::Sign, "", ""), body)
}

fn payment(host: &dyn Host, all: &X402Challenge, offer: &Offer, from: Address) -> Option<Value> {
    let authorization = Authorization {
        from,
        to: offer.pay_to.parse().ok()?,
        value: offer.amount,
        valid_after: U256::ZERO,
        valid_before: U256::from(host.now() / 1000 + offer.max_timeout_seconds),
        nonce: host.random().into(),
    };
    let mut typed = authorization.typed_data(&offer.domain()?).json;
    // Libraries work this type out, but a wallet takes a missing one for an empty domain.
    typed["types"]["EIP712Domain"] = json!([
        {"name": "name", "type": "string"},
        {"name": "version", "type": "string"},
        {"name": "chainId", "type": "uint256"},
        {"name": "verifyingContract", "type": "address"},
    ]);
    let mut extensions = all.extensions.clone().unwrap_or_default();
    extensions.retain(|name, it| name != SIGN_IN && to_json(it).len() <= MAX_ECHOED_BYTES);
    let identifier = extensions.get_mut(PAYMENT_IDENTIFIER).and_then(|it| it.get_mut("info"));
    if let Some(info) = identifier.and_then(Value::as_object_mut) {
        info.insert("id".into(), random_id(host).into());
    }
    let summary = offer.summary();
    let pass = offer.pass.map(|it| format!(", for {}", words::pass(it))).unwrap_or_default();
    let too_little = format!("This account holds less than {summary}. Nothing was signed.");
    Some(json!({
        "balanceCall": {"to": offer.asset, "data": Bytes::from(balanceOfCall { owner: from }.abi_encode())},
        "tooLittle": Note::new(Step::Refused, "Too little money", &too_little),
        "typedData": to_json(&typed),
        "summary": summary + &pass,
        "payment": {
            "x402Version": 2,
            "accepted": offer.terms,
            "payload": {"authorization": authorization},
            "extensions": extensions,
        },
    }))
}

fn sign_in(challenge: &X402Challenge, offer: &Offer, account: Address) -> Option<Value> {
    let info = &challenge.extensions.as_ref()?.get(SIGN_IN)?["info"];
    let text = |name: &str| info[name].as_str().map(String::from);
    let fields = SignIn {
        domain: text("domain")?,
        address: account.to_string(),
        statement: Some("Use my pass, if I have one. This costs nothing.".into()),
        uri: text("uri")?,
        version: text("version")?,
        chain_id: offer.network.clone(),
        kind: kind_on(&offer.network)?.into(),
        nonce: text("nonce")?,
        issued_at: text("issuedAt")?,
        ..SignIn::default()
    };
    Some(json!({"message": hex::encode_prefixed(fields.message()?), "fields": fields}))
}
