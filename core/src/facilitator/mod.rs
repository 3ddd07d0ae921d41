//! A facilitator of our own: the standard `/verify`, `/settle` and `/supported`, on the gate's rails.

mod channel;
pub mod config;
mod http;
mod record;
mod request;
mod response;

pub use http::{HttpCall, HttpReply};

use crate::chain::presets::v1_name;
use crate::common::*;
use crate::rail::{Rail, Relay, ReorgWatch};
use crate::settle::{Attempt, History, Settlement};
use crate::store::{Lease, LeaseError, LeaseTerms};
use channel::ServedChannels;
use record::{SettlementRecord, State};
use request::{Admitted, SellerRequest};
use response::{ServiceError, Success};

pub struct FacilitatorService {
    rails: Vec<ServedRail>,
    channels: Vec<ServedChannels>,
    /// `None` for anyone, which only testnets allow.
    recipients: Option<Vec<String>>,
    /// The hash of the key that HTTP callers must show.
    api_key: Option<B256>,
    lease: Millis,
    pub watch: ReorgWatch,
}

/// One way to move one token.
struct ServedRail {
    rail: Box<dyn Rail>,
    relay: &'static Relay,
    /// The account that pays the fees.
    relayer: String,
    /// The least that is worth the gas.
    min_amount: U256,
}

/// Who is asking.
#[derive(Clone, Copy, PartialEq)]
pub enum Caller {
    /// It is in this process, or has shown the API key.
    Seller,
    Anyone,
}

impl FacilitatorService {
    pub async fn supported(&self, host: &dyn Host, caller: Caller) -> Value {
        let (mut kinds, mut signers) = (Vec::new(), json!({}));
        for ServedRail { rail, relay, relayer, .. } in &self.rails {
            let route = rail.route();
            signers[format!("{}:*", relay.namespace)] = json!([relayer]);
            let in_v1 = v1_name(&route.network).filter(|_| !route.abilities.meters);
            for (version, network) in [(2, Some(route.network.as_str())), (1, in_v1)] {
                let mut kind =
                    json!({"x402Version": version, "scheme": route.scheme, "network": network});
                if let Some(member) = (relay.account_member)(route) {
                    kind["extra"][member] = relayer.as_str().into();
                }
                if network.is_some() && !kinds.contains(&kind) {
                    kinds.push(kind);
                }
            }
        }
        kinds.extend(self.channel_kinds(host, caller).await);
        json!({"kinds": kinds, "extensions": [], "signers": signers})
    }

    /// See [`ReorgWatch::run`].
    pub async fn keep_watch(&self, host: &dyn Host) {
        self.watch
            .run(host, &Vec::from_iter(self.rails.iter().map(|served| &*served.rail)), &())
            .await;
    }

    async fn judge(
        &self,
        host: &dyn Host,
        request: &SellerRequest,
    ) -> Result<Success, ServiceError> {
        let admitted = self.admit(host, request).await?;
        let Admitted { payment, terms, .. } = &admitted;
        // Its money may have moved already, and the next settlement can still succeed.
        if let (Some(record), _) = find_in_doubt(host, &admitted).await? {
            let is_same_price = record.signed_amount == terms.amount;
            let valid = Success { payer: Some(record.payer), ..Success::default() };
            return is_same_price.then_some(valid).ok_or(Reason::AmountTooLow.into());
        }
        let checked = payment.check(host, terms).await?;
        payment.verify(host, terms).await?;
        Ok(Success { payer: Some(checked.payer), ..Success::default() })
    }

    async fn pay(&self, host: &dyn Host, request: &SellerRequest) -> Result<Success, ServiceError> {
        let admitted = self.admit(host, request).await?;
        let (record, history, version) = match find_in_doubt(host, &admitted).await? {
            (Some(record), version) => (record, History::InDoubt, version),
            (None, version) => (new_record(host, &admitted).await?, History::Fresh, version),
        };
        let (id, found) = (admitted.identity.id, Versioned { record: record.clone(), version });
        let lease = Lease::take(host, record::key(id), LeaseTerms::lasting(self.lease), found);
        let lease = lease.await.map_err(|error| ServiceError::of_store(host, error))?;
        let lease = lease.ok_or(ServiceError::Pending(None))?;
        let attempt = Attempt {
            id,
            first_claimed_at: record.claimed_at,
            history,
            valid_until: record.valid_until,
            known_transaction: None,
            // The seller may have other facilitators, so only it can judge a transfer by a stranger.
            shared_store: false,
            lease: &lease,
        };
        let settling = admitted.payment.settle(host, &record.terms, &attempt);
        let (state, outcome) = match lease.renewing(settling).await {
            Settlement::Paid { transaction } => {
                let sale = (&request.credential, &record.terms);
                self.watch.add(host, &*admitted.served.rail, sale, &attempt, &transaction, || None);
                let (payer, amount) = (Some(record.payer), Some(record.terms.amount));
                (State::Paid, Ok(Success { transaction, payer, amount, extra: None }))
            }
            Settlement::Failed(error) => (State::Failed, Err(error.into())),
            Settlement::Short { transaction } => {
                (State::Paid, Err(ServiceError::Short(transaction)))
            }
            Settlement::Pending { transaction, .. } => {
                (State::Pending, Err(ServiceError::Pending(transaction)))
            }
        };
        let Err(unrecorded) = lease.release(|record| record.state = state).await else {
            return outcome;
        };
        if let LeaseError::Store(error) = unrecorded {
            store_problem(host, error);
        }
        // Until the outcome is on record, another request may reach its own.
        match outcome {
            Ok(Success { transaction, .. }) => Err(ServiceError::Pending(Some(transaction))),
            Err(_) if state == State::Failed => Err(ServiceError::Pending(None)),
            outcome => outcome,
        }
    }
}

/// The record of an earlier settlement that is to be taken up again, and the key's version. There
/// is none if no money has moved.
async fn find_in_doubt(
    host: &dyn Host,
    it: &Admitted<'_>,
) -> Result<(Option<SettlementRecord>, u64), ServiceError> {
    let found = store::load::<SettlementRecord>(host, &record::key(it.identity.id)).await;
    let found = found.map_err(|error| ServiceError::of_store(host, error))?;
    let Some(Versioned { record, version }) = found else { return Ok((None, 0)) };
    let (first, terms) = (&record.terms, &it.terms);
    let is_kept = |key: &&str| first.extra.get(*key) == terms.extra.get(*key);
    // A repeated metered run may use another amount. The first charge stands, and is reported.
    let is_same = record.digest == it.identity.digest
        && (&first.asset, &first.pay_to) == (&terms.asset, &terms.pay_to)
        && it.served.relay.sellers_members.iter().all(is_kept)
        && it.payment.ceiling().map_or(terms.amount == first.amount, |most| terms.amount <= most);
    match record.state {
        State::Failed => Ok((None, version)),
        State::Pending if is_same && record.lease_until > host.now() => {
            Err(ServiceError::Pending(None))
        }
        State::Pending if is_same => Ok((Some(record), version)),
        _ => Err(Reason::AlreadyUsed.into()),
    }
}

/// Checks a payment that is not under way. A metered charge is held to what the payer signed.
async fn new_record(
    host: &dyn Host,
    admitted: &Admitted<'_>,
) -> Result<SettlementRecord, ServiceError> {
    let mut signed = admitted.terms.clone();
    signed.amount = admitted.payment.ceiling().unwrap_or(signed.amount);
    if admitted.terms.amount > signed.amount {
        return Err(ServiceError::OVER_CEILING);
    }
    let checked = admitted.payment.check(host, &signed).await?;
    Ok(SettlementRecord {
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
