//! Passes: one payment buys a period, in which its wallet calls by signing in.

mod call;
mod nonce;
mod plan;
mod record;

pub use plan::{PassOption, PassOptions, PassPlan};

use super::record::PaymentRecord;
use super::{Endpoint, Gate, Item};
use crate::chain::sign_in::{domain_of, kind_on};
use crate::common::*;
use crate::rail::Route;
use alloy_primitives::B64;
use plan::Reach;
use record::{MAX_PASSES, Pass, PassesRecord};

const MAX_WAIT: Millis = 2 * 366 * DAY;

/// Where a buyer has reached the seller.
#[derive(Clone)]
pub struct Site {
    /// The scheme and host.
    pub origin: String,
    /// The request's own `Host`, if that may be another site's. An app may serve by either.
    pub inner_host: Option<String>,
}

/// What a challenge says of the pass that its payment buys.
pub struct PassOffer {
    /// The same for all tools that may share the pass.
    pub id: String,
    pub seconds: u64,
    pub calls: Option<u64>,
    pub origin: String,
}

/// The pass on which a call runs.
#[skip_serializing_none]
#[apply(to_binding!)]
#[derive(Debug, Clone)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct PassUse {
    /// The sale that bought it.
    pub sale: String,
    pub expires_at: String,
    /// After this call, on a pass that limits them.
    pub calls_left: Option<u64>,
}

/// An item that is sold by the pass.
pub(super) struct Counter<'a> {
    gate: &'a Gate,
    item: &'a Item<'a>,
    plan: &'a PassPlan,
    site: &'a Site,
}

/// A metered charge would buy the same period for less, and some chains' wallets cannot sign in.
pub(super) fn is_sold_on(route: &Route) -> bool {
    !route.abilities.meters && kind_on(&route.network).is_some()
}

impl Gate {
    /// Reads the option. `gate` is a hash of what the gate sells, if the option is its own.
    pub(crate) fn read_pass(
        &self,
        given: &Option<PassOption>,
        gate: Option<B256>,
    ) -> Result<Option<Option<PassPlan>>, Error> {
        let Some(given) = given else { return Ok(None) };
        match PassPlan::read(given, gate)? {
            Some(_) if !self.routes().any(is_sold_on) => {
                Err(given.error("needs a fixed price on an EVM chain or on Solana"))
            }
            plan => Ok(Some(plan)),
        }
    }

    /// `None` if the item is sold by the call.
    pub(super) fn counter<'a>(&'a self, item: &'a Item<'a>) -> Option<Counter<'a>> {
        Some(Counter {
            gate: self,
            item,
            plan: self.pass_plan(item.pass)?,
            site: item.site.as_ref()?,
        })
    }

    /// `own` is an item's own option, which replaces the gate's.
    pub(crate) fn pass_plan<'a>(
        &'a self,
        own: Option<&'a Option<PassPlan>>,
    ) -> Option<&'a PassPlan> {
        own.unwrap_or(&self.pass).as_ref()
    }

    pub(crate) fn sells_pass(&self, own: Option<&Option<PassPlan>>) -> bool {
        self.pass_plan(own).is_some()
    }
}

impl Counter<'_> {
    pub fn offer(&self) -> PassOffer {
        let (&PassPlan { seconds, calls, .. }, origin) = (self.plan, self.site.origin.clone());
        PassOffer { id: hex::encode(&self.reach()[..8]), seconds, calls, origin }
    }

    /// For how long the pass needs its payment's record. Its period may begin only after others.
    pub fn reads_for(&self) -> Millis {
        let period = self.plan.seconds * 1000;
        period + (period * (MAX_PASSES as u64 - 1)).min(MAX_WAIT)
    }

    /// Lists the pass that a payment is to buy, ahead of a claim that may move its money.
    pub async fn list(
        &self,
        host: &dyn Host,
        id: B256,
        payment: &PaymentRecord,
    ) -> Result<(), StoreError> {
        let Terms { network, asset, amount, pay_to, .. } = Terms::clone(&payment.terms);
        let pass = &Pass {
            payment: id,
            valid_until: payment.valid_until,
            ticket: payment.buyer.ticket,
            network,
            asset,
            amount,
            domain: self.domain().into(),
            inner_host: self.site.inner_host.clone(),
            gate: self.gate_hash(),
            tools: vec![self.tool()],
            seconds: self.plan.seconds,
            calls: self.plan.calls,
            used: 0,
            until: None,
        };
        let key = self.key(&pay_to, &payment.payer);
        let update = Update::idempotent(host, &key);
        let update = update.keep_until(|it: &PassesRecord| Some(it.keep_until()));
        let listed = update.decide(|found| async move {
            let mut all = found.unwrap_or_default();
            if all.find(id).is_some() {
                return Ok(Decision::Leave(()));
            }
            if all.is_full() {
                let standings = all.standings(host).await?;
                all.make_room(&standings, host.now());
            }
            all.passes.push(pass.clone());
            Ok(Decision::Write(all, ()))
        });
        listed.await
    }

    fn key(&self, pay_to: &str, payer: &str) -> String {
        let payer = crate::books::Sale::spell(payer);
        let name = hash_parts(&[pay_to.as_bytes(), payer.as_bytes(), &self.reach()[..]]);
        format!("farebox:passes:{name:x}")
    }

    /// Gates share one list, so that a pass is still found after its gate has changed its price.
    fn reach(&self) -> B256 {
        match &self.plan.reach {
            Reach::Named(name) => hash_parts(&[b"named", name.as_bytes()]),
            Reach::Gate(_) => hash_parts(&[b"gate"]),
            Reach::OneTool => hash_parts(&[b"tool", self.place().trim_end_matches('/').as_bytes()]),
        }
    }

    fn gate_hash(&self) -> Option<B256> {
        if let Reach::Gate(hash) = self.plan.reach { Some(hash) } else { None }
    }

    /// A route's pattern or path, or a tool's name and resource.
    fn place(&self) -> String {
        match self.item.endpoint {
            Endpoint::Http { .. } => self.item.name.map_or(self.item.path(), String::from),
            Endpoint::Mcp { tool } => to_json(&[tool, self.item.url]),
            Endpoint::Agent | Endpoint::Unknown => self.item.url.into(),
        }
    }

    /// One pattern may have paths of several prices, unless the seller has named their pass.
    fn tool(&self) -> B64 {
        let (method, place) = match (self.item.endpoint, &self.plan.reach) {
            (Endpoint::Http { method }, Reach::Named(_)) => (method, self.place()),
            (Endpoint::Http { method }, _) => (method, self.item.path()),
            _ => ("", self.place()),
        };
        B64::from_slice(&hash_parts(&[method.as_bytes(), place.as_bytes()])[..8])
    }

    fn domain(&self) -> &str {
        domain_of(&self.site.origin).unwrap_or_default()
    }
}
