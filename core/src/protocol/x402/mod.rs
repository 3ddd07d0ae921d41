//! Selling over x402: its payments become credentials, and the gate's challenges become its own.

mod bazaar;
mod extensions;
mod sign_in;

pub use extensions::extensions;

use crate::chain::presets::caip2;
use crate::chain::sign_in::SignIn;
use crate::chain::transfer::UNSIGNED_PROOF;
use crate::common::*;
use crate::gate::{self, Challenge, Gate, Item, Job, Order};
use crate::wire::{SIGN_IN, TICKET, Unreadable, X402Challenge, X402Payment};

pub type Answer = gate::Answer<X402Challenge>;

/// [`Gate::sell`], for a payment that is still x402's.
pub async fn sell(
    gate: &Gate,
    host: &dyn Host,
    item: &Item<'_>,
    payment: Result<X402Payment, Unreadable>,
    sign_in: Option<&str>,
    job: Option<Job<'_>>,
) -> Answer {
    let credential = match &payment {
        Ok(payment) => {
            let (ours, resource) = (extensions(gate, item), gate.resource(item));
            Ok(Credential {
                flaw: extensions::check(payment, &ours).err(),
                extensions: extensions::for_facilitator(payment, &ours, &resource),
                resource,
                ..credential(payment)
            })
        }
        Err(unreadable) => Err(*unreadable),
    };
    let sign_in = sign_in.map(SignIn::decode);
    let answer = gate.sell(host, &Order { item, credential, sign_in, job }).await;
    answer.map_challenge(|challenge| write(gate, host, item, challenge))
}

/// What the payment itself says, with nothing of the seller's.
pub fn credential(payment: &X402Payment) -> Credential {
    Credential {
        scheme: payment.scheme.clone(),
        network: caip2(&payment.network),
        asset: payment.asset.clone(),
        method: payment.transfer_method().map(String::from),
        quoted: payment.amount,
        payload: payment.payload.clone(),
        ticket: payment.ticket().map(String::from),
        identifier: payment.identifier().map(String::from),
        flaw: None,
        resource: Default::default(),
        extensions: None,
    }
}

pub async fn challenge(
    gate: &Gate,
    host: &dyn Host,
    item: &Item<'_>,
) -> Result<X402Challenge, Problem> {
    Ok(write(gate, host, item, gate.challenge(host, item, None).await?))
}

fn write(gate: &Gate, host: &dyn Host, item: &Item, challenge: Challenge) -> X402Challenge {
    let Challenge { offers: mut accepts, ticket, refusal, pass } = challenge;
    let mut extensions = extensions(gate, item);
    extensions.extend(pass.map(|it| (SIGN_IN.into(), sign_in::extension(host, &it, &accepts))));
    let mut nonce = None;
    for terms in &mut accepts {
        // Stock buyers echo `extra` untouched.
        terms.extra.insert(TICKET.into(), ticket.as_str().into());
        if terms.scheme == UNSIGNED_PROOF {
            // PipRail's buyers expect a nonce, and copy it into their payload. It proves nothing.
            let nonce = nonce.get_or_insert_with(|| random_id(host));
            terms.extra.insert("nonce".into(), nonce.as_str().into());
        }
    }
    X402Challenge {
        x402_version: 2,
        resource: gate.resource(item),
        accepts,
        error: refusal.as_ref().map(crate::wire::channel::error_text),
        extensions: Some(extensions).filter(|all| !all.is_empty()),
    }
}

/// A resource and its offers, in a form that can be cached and published.
pub async fn describe(gate: &Gate, host: &dyn Host, url: &str) -> Result<RawObject, Problem> {
    let item = Item { url, ..Item::default() };
    let resource = RawObject::parse(&to_json(&gate.resource(&item))).unwrap_or_default();
    let description = resource.with("accepts", &gate.public_offers(host).await?);
    let all = extensions(gate, &item);
    Ok(if all.is_empty() { description } else { description.with("extensions", &all) })
}
