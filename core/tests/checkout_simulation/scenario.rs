//! What a seed decides before anything happens.

use fastrand::Rng;

pub const SECOND: u64 = 1_000;
pub const MINUTE: u64 = 60 * SECOND;
pub const HOUR: u64 = 60 * MINUTE;

/// Shorter than the store's timeout, so that a write can land after its lease has passed on.
pub const LEASE: u64 = 4 * SECOND;
/// How far a replica's clock may be out, either way.
pub const SKEW: i64 = 1_000;
/// Faults stop after this long.
pub const STORM: u64 = 90 * SECOND;

/// In cents.
pub const UNIT_PRICE: u64 = 1_000;

/// A break in something that the checkout relies on, to show that the checks can fail.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sabotage {
    /// The store acknowledges writes to the ledger, and drops them.
    Ledger,
    /// A completion that got no answer is reported as never sent.
    Doubt,
    /// The approval page keeps showing the first total.
    Page,
    /// Nobody runs the reconciler.
    Reconciler,
}

#[derive(Debug)]
pub struct Scenario {
    pub sabotage: Option<Sabotage>,
    pub replicas: usize,
    pub purchases: usize,
    /// For each of a replica's effects.
    pub fault_percent: u8,
    /// For each of its effects on the ledger. They are few, and each moves budget.
    pub ledger_fault_percent: u8,
    /// For each request that the merchant or Stripe reads.
    pub refusal_percent: u8,
    /// For each request that the merchant reads.
    pub price_change_percent: u8,
    pub takes_stripe: bool,
    pub gives_link: bool,
    /// Otherwise the merchant acts again on a request that is repeated.
    pub is_idempotent: bool,
    pub checkout_lifetime: u64,
    /// The card's limits, in cents.
    pub purchase_limit: u64,
    pub budget: u64,
}

impl Scenario {
    pub fn draw(rng: &mut Rng, sabotage: Option<Sabotage>) -> Self {
        let (takes_stripe, gives_link) =
            rng.choice([(true, true), (true, true), (true, false), (false, true)]).unwrap();
        Self {
            sabotage,
            replicas: rng.usize(1..=3),
            purchases: rng.choice([1, 1, 1, 1, 2, 2, 3]).unwrap(),
            fault_percent: rng.choice([0, 1, 3, 8]).unwrap(),
            ledger_fault_percent: rng.choice([0, 0, 20, 50]).unwrap(),
            refusal_percent: rng.choice([0, 10, 30]).unwrap(),
            price_change_percent: rng.choice([0, 0, 10, 25]).unwrap(),
            takes_stripe,
            gives_link,
            is_idempotent: rng.bool(),
            checkout_lifetime: rng.choice([40 * SECOND, 10 * MINUTE, 3 * HOUR]).unwrap(),
            purchase_limit: rng.choice([2_200, 10_000, 10_000]).unwrap(),
            budget: rng.choice([2_200, 3_200, 20_000]).unwrap(),
        }
    }
}
