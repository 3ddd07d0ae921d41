//! What a seed decides before it starts.

use crate::chain::RPC_URL;
use crate::channel::Market;
use farebox_core::host::Millis;
use fastrand::Rng;
use serde_json::{Value, json};

pub const LEASE: Millis = 10_000;
pub const VALIDITY_SECONDS: u64 = 60;
/// The most that a process's clock is wrong by.
pub const SKEW: i64 = 20_000;

/// In the token's smallest unit.
pub const PRICE: u64 = 50_000;
pub const MAX_AMOUNT: u64 = 2 * PRICE;

/// A fault that the payer cannot survive, to show that the checks can fail.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sabotage {
    /// The store ignores the expected version.
    BlindSwaps,
    /// The store acknowledges the write of a payment, and drops it.
    DroppedRecords,
    /// The node says that no nonce has been used.
    HiddenTransfers,
    /// The binding does not say that a redirect came from a paid request.
    ForgottenRedirects,
    /// The binding does not read the bodies that it is told to.
    UnreadBodies,
    /// The node says that every channel is empty.
    EmptyChannels,
    /// The binding reports a refused voucher as served.
    UnheardRefusals,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rail {
    Exact,
    Upto,
    Proof,
    Channel,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Protocol {
    Mcp,
    Http,
    A2a,
}

/// How a seller treats a payment.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Conduct {
    /// It says when a payment is pending, and gives a result again for the same payment.
    Farebox,
    /// It refuses a payment that has settled.
    Stock,
    /// It takes the money, and asks for more.
    ChallengesAgain,
    /// It refuses, and settles later all the same.
    SettlesLate,
    /// It serves without settling, and names somebody else's transaction.
    NeverSettles,
    /// It refuses everything.
    Refuses,
    /// It takes the money, and redirects to a URL that asks for more.
    Redirects,
    /// As Farebox, but at the same URL with a trailing slash.
    Moves,
}

impl Conduct {
    /// A buyer who keeps calling gets its result.
    pub fn would_serve(self) -> bool {
        matches!(self, Self::Farebox | Self::Moves)
    }
}

/// What a response's head says of its body.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Body {
    Sized,
    Json,
    Stream,
}

/// One request, at a seller of its own.
#[derive(Debug, Clone, Copy)]
pub struct Item {
    pub rail: Rail,
    pub protocol: Protocol,
    pub conduct: Conduct,
    pub body: Body,
    pub price: u64,
    /// How many want it. With a key they share one purchase, and without one each has its own.
    pub buyers: usize,
    pub has_key: bool,
}

#[derive(Debug)]
pub struct Scenario {
    pub sabotage: Option<Sabotage>,
    pub processes: usize,
    pub items: Vec<Item>,
    pub max_total: u64,
    pub max_payments: usize,
    pub max_retries: u32,
    /// Every buyer starts within this time.
    pub spread: Millis,
    /// How long faults last.
    pub storm: Millis,
    pub fault_percent: u8,
    /// The chance, at each effect, that the buyer gives up.
    pub cancel_percent: u8,
    /// In the storm, the node may answer from a few blocks behind.
    pub node_lags: bool,
    pub is_hasty: bool,
    pub market: Option<Market>,
}

impl Scenario {
    pub fn draw(rng: &mut Rng, sabotage: Option<Sabotage>) -> Self {
        let scenario = Self {
            sabotage,
            processes: rng.usize(1..=3),
            items: (0..rng.usize(1..=3)).map(|_| Item::draw(rng)).collect(),
            max_total: PRICE * rng.choice([1, 2, 3, 20, 20]).unwrap(),
            max_payments: rng.choice([2, 50, 50, 50]).unwrap(),
            max_retries: rng.u32(..3),
            spread: rng.choice([1, 300, 20_000]).unwrap(),
            storm: rng.choice([3_000, 30_000, 120_000]).unwrap(),
            fault_percent: rng.choice([0, 3, 10, 25]).unwrap(),
            cancel_percent: rng.choice([0, 0, 2, 5]).unwrap(),
            node_lags: rng.u8(..4) == 0,
            is_hasty: false,
            market: None,
        };
        if rng.u8(..3) == 0 { scenario.hasty(rng) } else { scenario }
    }

    /// Lone buyers without a key, who call again while their last call's effects are on their way.
    /// Only the seats keep those from paying twice.
    fn hasty(mut self, rng: &mut Rng) -> Self {
        for item in &mut self.items {
            (item.buyers, item.has_key, item.conduct) = (1, false, Conduct::Farebox);
        }
        let (fault_percent, cancel_percent) = rng.choice([(25, 0), (10, 5)]).unwrap();
        let (max_total, max_payments) = (20 * PRICE, 50);
        Self {
            is_hasty: true,
            storm: 60_000,
            fault_percent,
            cancel_percent,
            max_total,
            max_payments,
            ..self
        }
    }

    pub fn payer_options(&self) -> Value {
        json!({
            "key": format!("{:064x}", 1),
            "rpcUrl": RPC_URL,
            "onchainProof": true,
            "channels": self.market.map(|it| json!({"deposit": it.deposit.map(in_tokens)})),
            "maxRetries": self.max_retries,
            "leaseSeconds": LEASE / 1000,
            "timeoutSeconds": 30,
            "policy": {
                "chains": ["base-sepolia"],
                "maxAmount": in_tokens(MAX_AMOUNT),
                "maxTotal": in_tokens(self.max_total),
                "maxPayments": self.max_payments,
                "maxValiditySeconds": VALIDITY_SECONDS,
            },
        })
    }
}

impl Item {
    pub fn draw(rng: &mut Rng) -> Self {
        use Conduct::*;
        let conduct = match rng.u8(..14) {
            0..6 => Farebox,
            6..8 => Stock,
            other => [ChallengesAgain, SettlesLate, NeverSettles, Refuses, Redirects, Moves]
                [usize::from(other - 8)],
        };
        let protocols = [Protocol::Http, Protocol::Http, Protocol::Mcp, Protocol::A2a];
        let needs_http = matches!(conduct, Redirects | Moves);
        Self {
            rail: rng.choice([Rail::Exact, Rail::Exact, Rail::Upto, Rail::Proof]).unwrap(),
            protocol: if needs_http { Protocol::Http } else { rng.choice(protocols).unwrap() },
            conduct,
            body: rng.choice([Body::Sized, Body::Json, Body::Stream]).unwrap(),
            price: if rng.u8(..25) == 0 { MAX_AMOUNT + 1 } else { PRICE },
            buyers: rng.choice([1, 1, 2, 3]).unwrap(),
            has_key: rng.bool(),
        }
    }
}

pub fn in_tokens(units: u64) -> String {
    farebox_core::internals::amount::format(alloy_primitives::U256::from(units), 6)
}
