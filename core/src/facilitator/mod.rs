//! A facilitator of our own: the standard `/verify`, `/settle` and `/supported`, on the gate's rails.

mod chains;
mod config;
mod http;
mod ledger;
mod request;
mod response;

pub use http::{HttpCall, HttpReply};

use crate::chain::keys::Family;
use crate::chain::presets::v1_name;
use crate::codes::Reason;
use crate::host::{Host, Millis};
use crate::prelude::*;
use crate::rail::{Rail, Watch};
use crate::settle::{Attempt, History, Settlement};
use crate::wire::{SettleOutcome, VerifyResponse};
use alloy_primitives::{B256, U256};
use ledger::{Entry, Hold, Page, State};
use request::{Admitted, Request};
use response::Denial;
use serde_json::{Value, json};

pub struct FacilitatorService {
    lanes: Vec<Lane>,
    /// `None` for anyone, which only testnets allow.
    recipients: Option<Vec<String>>,
    /// The hash of the key that HTTP callers must show.
    api_key: Option<B256>,
    lease: Millis,
    pub watch: Watch,
}

/// One way to move one token.
struct Lane {
    rail: Box<dyn Rail>,
    family: Family,
    /// The account that pays the fees.
    relayer: String,
    /// The least that is worth the gas.
    min_amount: U256,
}

impl FacilitatorService {
    pub fn supported(&self) -> Value {
        let (mut kinds, mut signers) = (Vec::new(), json!({}));
        for Lane { rail, family, relayer, .. } in &self.lanes {
            let route = rail.route();
            let (namespace, account) = match family {
                Family::Evm => ("eip155:*", route.is_metered().then_some("facilitatorAddress")),
                Family::Solana => ("solana:*", Some("feePayer")),
            };
            signers[namespace] = json!([relayer]);
            let in_v1 = v1_name(&route.network).filter(|_| !route.is_metered());
            for (version, network) in [(2, Some(route.network.as_str())), (1, in_v1)] {
                let mut kind =
                    json!({"x402Version": version, "scheme": route.scheme, "network": network});
                if let Some(member) = account {
                    kind["extra"][member] = relayer.as_str().into();
                }
                if network.is_some() && !kinds.contains(&kind) {
                    kinds.push(kind);
                }
            }
        }
        json!({"kinds": kinds, "extensions": [], "signers": signers})
    }

    /// Says whether the payment would settle now. It writes nothing and sends nothing.
    pub async fn verify(&self, host: &dyn Host, body: Option<&str>) -> VerifyResponse {
        match Request::read(body) {
            Ok(request) => {
                response::verification(&request.network, self.judge(host, &request).await)
            }
            Err(denial) => response::verification("", Err(denial)),
        }
    }

    /// A payment succeeds once. Sellers that keep no records serve every success that they hear of.
    pub async fn settle(&self, host: &dyn Host, body: Option<&str>) -> SettleOutcome {
        match Request::read(body) {
            Ok(request) => response::settlement(&request.network, self.pay(host, &request).await),
            Err(denial) => response::settlement("", Err(denial)),
        }
    }

    /// See [`Watch::run`].
    pub async fn keep_watch(&self, host: &dyn Host) {
        self.watch.run(host, &Vec::from_iter(self.lanes.iter().map(|lane| &*lane.rail))).await;
    }

    async fn judge(&self, host: &dyn Host, request: &Request) -> Result<String, Denial> {
        let admitted = self.admit(host, request).await?;
        let page = Page::open(host, admitted.identity.id).await?;
        // Its money may have moved already, and the next settlement can still succeed.
        if let Some(entry) = page.in_doubt(host, &admitted)? {
            let is_same_price = entry.signed_amount == admitted.terms.amount;
            return is_same_price.then(|| entry.payer.clone()).ok_or(Reason::AmountTooLow.into());
        }
        let checked = admitted.rail.check(host, admitted.sale(&admitted.terms)).await?;
        admitted.rail.verify(host, admitted.sale(&admitted.terms)).await?;
        Ok(checked.payer)
    }

    async fn pay(&self, host: &dyn Host, request: &Request) -> Result<(String, Entry), Denial> {
        let admitted = self.admit(host, request).await?;
        let page = Page::open(host, admitted.identity.id).await?;
        let (entry, history) = match page.in_doubt(host, &admitted)? {
            Some(entry) => (entry.clone(), History::InDoubt),
            None => (new_entry(host, &admitted).await?, History::Fresh),
        };
        let hold = Hold::take(host, page, entry.clone(), self.lease).await?;
        let attempt = Attempt {
            id: admitted.identity.id,
            first_claimed_at: entry.claimed_at,
            history,
            valid_until: entry.valid_until,
            known_transaction: None,
            // The seller may have other facilitators, so only it can judge a transfer by a stranger.
            shared_store: false,
            lease: &hold,
        };
        let settling = admitted.rail.settle(host, admitted.sale(&entry.terms), &attempt);
        let (state, outcome) = match hold.renewing(settling).await {
            Settlement::Paid { transaction } => {
                let sale = admitted.sale(&entry.terms);
                self.watch.add(host, admitted.rail, sale, &attempt, &transaction, || None);
                (State::Paid, Ok((transaction, entry)))
            }
            Settlement::Failed(error) => (State::Failed, Err(error.into())),
            Settlement::Short { transaction } => (State::Paid, Err(Denial::Short(transaction))),
            Settlement::Pending { transaction, .. } => {
                (State::Pending, Err(Denial::Pending(transaction)))
            }
        };
        // Until the outcome is on record, another request may reach its own.
        match (hold.end(state).await, outcome) {
            (false, Ok((transaction, _))) => Err(Denial::Pending(Some(transaction))),
            (false, Err(_)) if state == State::Failed => Err(Denial::Pending(None)),
            (_, outcome) => outcome,
        }
    }
}

/// Checks a payment that is not under way. An `upto` charge is held to what the payer signed.
async fn new_entry(host: &dyn Host, admitted: &Admitted<'_>) -> Result<Entry, Denial> {
    let mut signed = admitted.terms.clone();
    signed.amount = admitted.ceiling().unwrap_or(signed.amount);
    if admitted.terms.amount > signed.amount {
        return Err(Denial::OVER_CEILING);
    }
    let checked = admitted.rail.check(host, admitted.sale(&signed)).await?;
    Ok(Entry {
        digest: admitted.identity.digest,
        terms: admitted.terms.clone(),
        signed_amount: signed.amount,
        payer: checked.payer,
        claimed_at: host.now(),
        valid_until: checked.valid_until,
        state: State::Pending,
        holder: B256::ZERO,
        lease_until: 0,
    })
}
