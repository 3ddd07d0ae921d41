//! What a seed decides before the clock starts.

use crate::chain::{LENIENT_TOKEN, RPC_URL, SELLER, TOKEN};
use crate::facilitator::FACILITATOR_URL;
use crate::rails::relayer::RELAYER_KEY;
use alloy_primitives::Address;
use fastrand::Rng;
use serde_json::{Value, json};

pub const LEASE: u64 = 20_000;

/// How far the manual lets the clocks of replicas and the chain differ.
pub const SKEW: u64 = 30_000;

/// Breaks one of the rules that the promise rests on, to show that the checks can fail.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Sabotage {
    /// The store's swap ignores the expected version.
    Claim,
    /// A settlement that gets no verdict is reported as refused.
    Pending,
    /// A handler's response leaves before the gate has let it.
    Holding,
    /// Every request's body has the same hash.
    Body,
    /// A stream that has ended is reported as cut.
    StreamEnd,
    /// The gate is always told that the buyer is still there.
    HangUpOverHttp,
    HangUpOverMcp,
}

/// What an HTTP handler answers with.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Response {
    /// A body that the binding holds whole, and the gate stores.
    Held,
    /// A body that is too large to store.
    Large,
    Stream,
    /// A stream of events, which may never end.
    Feed,
}

impl Response {
    /// `None` for half of the seeds, which sell over MCP.
    fn draw(rng: &mut Rng, sabotage: Option<Sabotage>) -> Option<Self> {
        use Response::*;
        match sabotage {
            None => rng.bool().then(|| rng.choice([Held, Held, Large, Stream, Stream, Feed]))?,
            Some(Sabotage::Claim | Sabotage::Pending | Sabotage::HangUpOverMcp) => None,
            Some(Sabotage::Holding | Sabotage::Body | Sabotage::HangUpOverHttp) => Some(Held),
            Some(Sabotage::StreamEnd) => Some(Stream),
        }
    }

    pub fn is_streamed(self) -> bool {
        matches!(self, Self::Stream | Self::Feed)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Rail {
    Eip3009,
    Eip3009Relayed,
    Permit2,
    Permit2Relayed,
    Upto,
    UptoRelayed,
    EvmProof,
    Solana,
    SolanaRelayed,
    SolanaProof,
    /// Another chain, through a facilitator.
    Foreign,
    Driver,
}

impl Rail {
    /// A third of the seeds go to the commonest rail, and a third to its kin.
    fn draw(rng: &mut Rng) -> Self {
        use Rail::*;
        let groups: [&[Self]; 3] = [
            &[Eip3009],
            &[Eip3009Relayed, Permit2, Permit2Relayed, Upto, UptoRelayed],
            &[EvmProof, Solana, SolanaRelayed, SolanaProof, Foreign, Driver],
        ];
        let group = groups[rng.usize(..groups.len())];
        group[rng.usize(..group.len())]
    }

    /// The buyer signs, and the seller's side sends a transaction to an EVM chain.
    pub fn is_signed_on_evm(self) -> bool {
        self == Self::Eip3009 || self.is_permit() || self.is_relayed_on_evm()
    }

    pub fn is_relayed_on_evm(self) -> bool {
        matches!(self, Self::Eip3009Relayed | Self::Permit2Relayed | Self::UptoRelayed)
    }

    pub fn is_permit(self) -> bool {
        self.is_metered() || matches!(self, Self::Permit2 | Self::Permit2Relayed)
    }

    pub fn is_metered(self) -> bool {
        matches!(self, Self::Upto | Self::UptoRelayed)
    }
}

#[derive(Debug)]
pub struct Scenario {
    pub rail: Rail,
    /// `None` over MCP.
    pub response: Option<Response>,
    pub gates: usize,
    /// Replicas of our own facilitator. With none, the model of another answers.
    pub facilitators: usize,
    pub purchases: usize,
    pub flow: &'static str,
    /// Of a hundred effects, how many go wrong.
    pub fault_percent: u8,
    /// Of a hundred payments that could settle, how many the facilitator fails or is unsure of.
    pub stumble_percent: u8,
    pub tool_failure_percent: u8,
    /// Of a hundred requests, runs and streams, how many the buyer does not wait for.
    pub hang_up_percent: u8,
    pub longest_run: u64,
    pub validity_seconds: u64,
    pub confirmations: u64,
    /// How long faults go on. After that every charged buyer must be able to collect.
    pub storm: u64,
    /// The facilitator answers a settled payment with its old success, however much later.
    pub repeats_success: bool,
    /// The longest pause between the seller's calls of `resolve` for a payment, if it makes any.
    pub resolves_within: Option<u64>,
    /// The least and the most by which a process's clock is ahead of the chain's.
    pub skews: (i64, i64),
    pub token: Address,
    pub sabotage: Option<Sabotage>,
}

impl Scenario {
    pub fn draw(rng: &mut Rng, sabotage: Option<Sabotage>) -> Self {
        let rail = if sabotage.is_some() { Rail::Eip3009 } else { Rail::draw(rng) };
        let response = Response::draw(rng, sabotage);
        let mut one_of = |values: &[u64]| values[rng.usize(..values.len())];
        let is_facilitated = rail.is_signed_on_evm() && !rail.is_relayed_on_evm();
        let can_be_ours = is_facilitated && sabotage.is_none();
        Self {
            rail,
            response,
            facilitators: if can_be_ours { one_of(&[0, 0, 0, 0, 1, 2]) as usize } else { 0 },
            gates: one_of(&[1, 2, 3]) as usize,
            purchases: one_of(&[1, 1, 2, 3]) as usize,
            flow: ["upfront", "authorization"][one_of(&[0, 1]) as usize],
            fault_percent: one_of(&[0, 2, 5, 10, 20, 40]) as u8,
            stumble_percent: one_of(&[0, 10, 40, 80]) as u8,
            tool_failure_percent: one_of(&[0, 0, 30, 90]) as u8,
            hang_up_percent: one_of(&[0, 0, 20, 40]) as u8,
            longest_run: one_of(&[10, 2_000, 3 * LEASE]),
            validity_seconds: one_of(&[20, 60, 300]),
            confirmations: one_of(&[1, 1, 3]),
            storm: one_of(&[10_000, 60_000, 400_000]),
            repeats_success: one_of(&[0, 0, 1]) == 1,
            resolves_within: Some(one_of(&[0, 2_000, 10_000, 60_000]))
                .filter(|pause| *pause > 0 && sabotage.is_none()),
            skews: {
                let (behind, spread) = (one_of(&[0, 1, 2]), one_of(&[4_000, SKEW, SKEW]));
                let least = -((spread * behind / 2) as i64);
                (least, least + spread as i64)
            },
            token: match rail {
                Rail::Eip3009 | Rail::Eip3009Relayed if one_of(&[0, 0, 1]) == 1 => LENIENT_TOKEN,
                _ => TOKEN,
            },
            sabotage,
        }
    }

    pub fn has_evm_relayer(&self) -> bool {
        self.rail.is_relayed_on_evm() || self.facilitators > 0
    }

    /// The token's EIP-712 name.
    pub fn token_name(&self) -> &'static str {
        if self.token == LENIENT_TOKEN { "Global Dollar" } else { "USDC" }
    }

    fn token_option(&self) -> Value {
        json!({"address": self.token, "decimals": 6, "name": self.token_name(), "version": "2"})
    }

    pub fn facilitator_options(&self) -> Value {
        json!({
            "chain": "base-sepolia",
            "rpcUrl": RPC_URL,
            "payTo": SELLER,
            "token": self.token_option(),
            "relayer": RELAYER_KEY,
            "leaseSeconds": LEASE / 1000,
            "minConfirmations": self.confirmations,
        })
    }

    pub fn gate_options(&self) -> Value {
        let mut options = json!({
            "chain": "base-sepolia",
            "token": if self.rail.is_signed_on_evm() { self.token_option() } else { "USDC".into() },
            "amount": "0.05",
            "payTo": SELLER,
            "facilitator": FACILITATOR_URL,
            "rpcUrl": RPC_URL,
            "flow": self.flow,
            "leaseSeconds": LEASE / 1000,
            "maxTimeoutSeconds": self.validity_seconds,
            "minConfirmations": self.confirmations,
        });
        options.as_object_mut().unwrap().append(self.rail.options().as_object_mut().unwrap());
        options
    }
}
