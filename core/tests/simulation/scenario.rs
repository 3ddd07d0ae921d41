//! What a seed decides before the clock starts.

use crate::chain::{LENIENT_TOKEN, PRICE, RPC_URL, SELLER, TOKEN};
use crate::channels::Plan;
use crate::facilitator::FACILITATOR_URL;
use crate::listeners::WEBHOOK_URL;
use crate::rails::relayer::{RELAYER_KEY, relayer_address};
use alloy_primitives::Address;
use farebox_core::host::Bookkeeping;
use fastrand::Rng;
use serde_json::{Value, json};

pub const LEASE: u64 = 20_000;

/// How far the manual lets the clocks of replicas and the chain differ.
pub const SKEW: u64 = 30_000;
/// A seed with channels takes several times as long as another.
const CHANNELS_ONE_IN: u8 = 18;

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
    /// A binding never runs the sweep that it is asked for.
    Wake,
    /// Separate books drop the mark that comes before a write.
    Mark,
    /// A binding drops what a request could not record of a delivery.
    Correction,
    /// A listener that failed is reported as having heard.
    Listener,
    /// The write that begins a refund ignores the expected version.
    RefundClaim,
    /// The store forgets what has been refunded today.
    RefundLedger,
    /// A write of a channel ignores the expected version.
    Turn,
    /// A binding never runs the sweep that a gate with channels asks for.
    Round,
    /// The store forgets a channel's signed refund.
    SetAside,
    /// A binding does not wait for a handler that is still running.
    LateCharge,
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
            Some(Sabotage::Holding | Sabotage::Body | Sabotage::HangUpOverHttp) => Some(Held),
            Some(Sabotage::StreamEnd) => Some(Stream),
            Some(Sabotage::LateCharge) => rng.choice([Held, Stream]),
            Some(_) => None,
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
    Channel,
    ChannelRelayed,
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
        matches!(self, Self::Eip3009 | Self::Channel)
            || self.is_permit()
            || self.is_relayed_on_evm()
    }

    pub fn is_relayed_on_evm(self) -> bool {
        matches!(
            self,
            Self::Eip3009Relayed | Self::Permit2Relayed | Self::UptoRelayed | Self::ChannelRelayed
        )
    }

    pub fn is_permit(self) -> bool {
        self.is_metered() || matches!(self, Self::Permit2 | Self::Permit2Relayed)
    }

    pub fn is_metered(self) -> bool {
        matches!(self, Self::Upto | Self::UptoRelayed)
    }

    pub fn is_channel(self) -> bool {
        matches!(self, Self::Channel | Self::ChannelRelayed)
    }

    pub fn is_proof(self) -> bool {
        matches!(self, Self::EvmProof | Self::SolanaProof)
    }

    pub fn is_on_evm(self) -> bool {
        self.is_signed_on_evm() || self == Self::EvmProof
    }

    fn can_refund(self) -> bool {
        !matches!(self, Self::Foreign | Self::Driver)
    }
}

/// What may run once a request has been answered.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Runtime {
    Node,
    /// Work for half a minute, and a cron trigger.
    Workerd,
    /// Nothing but the seller's calls of `reconcile`.
    Other,
}

#[derive(Debug, Clone, Copy)]
pub struct Refunds {
    pub after_seconds: u64,
    /// `maxPerDay`, as a number of whole payments.
    pub prices_per_day: Option<u64>,
    /// An EVM wallet that has code cannot authorize a transfer, and sends its own.
    pub has_code: bool,
    /// The wallet is empty for a while.
    pub runs_dry: bool,
    /// Of a hundred paid sales, how many the seller calls `refund` for.
    pub call_percent: u8,
}

/// The seller's books, and all that works on them.
#[derive(Debug)]
pub struct Books {
    pub keeping: Bookkeeping,
    pub runtime: Runtime,
    pub refunds: Option<Refunds>,
    pub has_on_event: bool,
    pub has_webhook: bool,
    /// `onPaid` and `onFailed`.
    pub has_observers: bool,
    pub listener_failure_percent: u8,
    /// Of a hundred writes that go wrong, how many begin an outage of the store. So do some
    /// that record a delivery.
    pub outage_percent: u8,
    /// The seller calls `reconcile` now and then.
    pub reconciles: bool,
    /// The gates restart with another `payTo`.
    pub moves_pay_to: bool,
}

impl Books {
    fn draw(
        rng: &mut Rng,
        rail: Rail,
        has_own_facilitator: bool,
        sabotage: Option<Sabotage>,
    ) -> Self {
        use Sabotage::*;
        let mut one_of = |values: &[u64]| values[rng.usize(..values.len())];
        let runtime = match one_of(&[0, 0, 0, 0, 0, 0, 1, 2]) {
            1 if sabotage.is_none() => Runtime::Workerd,
            2 if sabotage.is_none() => Runtime::Other,
            _ => Runtime::Node,
        };
        let refunds = Refunds {
            after_seconds: one_of(&[0, 0, 5, 60]),
            // A channel has too many sales to repay at one a day.
            prices_per_day: Some(one_of(&[0, 0, 0, 0, 1, 2]))
                .filter(|prices| *prices > 0 && !rail.is_channel()),
            has_code: one_of(&[0, 0, 0, 1]) == 1,
            runs_dry: one_of(&[0, 0, 0, 1]) == 1,
            call_percent: one_of(&[0, 25, 50]) as u8,
        };
        let has_refunds = match sabotage {
            None | Some(Correction) => one_of(&[0, 1]) == 1,
            Some(sabotage) => matches!(sabotage, RefundClaim | RefundLedger),
        };
        Self {
            keeping: match one_of(&[0, 0, 0, 0, 1, 2]) {
                _ if sabotage == Some(Mark) => Bookkeeping::Separate,
                1 => Bookkeeping::Separate,
                2 => Bookkeeping::None,
                _ => Bookkeeping::Atomic,
            },
            runtime,
            refunds: (has_refunds && rail.can_refund()).then_some(refunds),
            has_on_event: one_of(&[0, 0, 0, 1]) == 1,
            has_webhook: one_of(&[0, 0, 0, 0, 0, 1]) == 1,
            has_observers: one_of(&[0, 0, 1]) == 1,
            listener_failure_percent: one_of(&[0, 30, 80]) as u8,
            outage_percent: one_of(&[0, 0, 10, 50]) as u8,
            reconciles: runtime != Runtime::Node || one_of(&[0, 0, 0, 0, 1]) == 1,
            moves_pay_to: rail.is_signed_on_evm()
                && !has_own_facilitator
                && sabotage.is_none()
                && one_of(&[0, 0, 0, 0, 0, 0, 0, 1]) == 1,
        }
    }

    pub fn environment(&self) -> Value {
        let runtime = match self.runtime {
            Runtime::Node => Some("node"),
            Runtime::Workerd => Some("workerd"),
            Runtime::Other => None,
        };
        json!({"runtime": runtime, "bookkeeping": format!("{:?}", self.keeping).to_lowercase()})
    }

    fn options(&self, rail: Rail) -> Value {
        let function = |name: &str, is_given: bool| is_given.then(|| json!({"$call": name}));
        let webhook = json!({"url": WEBHOOK_URL, "secret": format!("whsec_{}", "A".repeat(32))});
        let refunds = self.refunds.map(|it| {
            let most = it.prices_per_day.map(|prices| format!("0.{:06}", prices * PRICE));
            json!({"key": rail.refund_key(), "afterSeconds": it.after_seconds, "maxPerDay": most})
        });
        json!({
            "refunds": refunds,
            "webhook": self.has_webhook.then_some(webhook),
            "onEvent": function("onEvent", self.has_on_event),
            "onPaid": function("onPaid", self.has_observers),
            "onFailed": function("onFailed", self.has_observers),
            // The model's settled payments are never reorganised.
            "watchSeconds": 0,
        })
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
    /// That of a gate that starts now.
    pub pay_to: Address,
    /// Of a hundred buyers, how many send a payment once and never return.
    pub stock_percent: u8,
    pub channels: Option<Plan>,
    pub books: Books,
    pub sabotage: Option<Sabotage>,
}

impl Scenario {
    pub fn draw(rng: &mut Rng, sabotage: Option<Sabotage>) -> Self {
        // Its draws leave the others as they are, so that a seed which once found a fault still would.
        let mut aside = Rng::with_seed(rng.get_seed().rotate_left(32));
        let rail = match sabotage {
            None if aside.u8(..CHANNELS_ONE_IN) == 0 => {
                aside.choice([Rail::Channel, Rail::Channel, Rail::ChannelRelayed]).unwrap()
            }
            None => Rail::draw(rng),
            Some(Sabotage::Turn | Sabotage::Round | Sabotage::SetAside) => Rail::Channel,
            Some(Sabotage::LateCharge) => Rail::Upto,
            Some(_) => Rail::Eip3009,
        };
        let response = Response::draw(rng, sabotage);
        let is_facilitated = rail.is_signed_on_evm() && !rail.is_relayed_on_evm();
        let can_be_ours = is_facilitated && !rail.is_channel() && sabotage.is_none();
        let facilitators = if can_be_ours { rng.choice([0, 0, 0, 0, 1, 2]).unwrap() } else { 0 };
        let books = Books::draw(rng, rail, facilitators > 0, sabotage);
        let mut one_of = |values: &[u64]| values[rng.usize(..values.len())];
        Self {
            rail,
            response,
            facilitators,
            gates: one_of(&[1, 2, 3]) as usize,
            purchases: one_of(if rail.is_channel() { &[1, 1, 2] } else { &[1, 1, 2, 3] }) as usize,
            flow: ["upfront", "authorization"][one_of(&[0, 1]) as usize],
            fault_percent: one_of(if sabotage == Some(Sabotage::Round) {
                &[0]
            } else {
                &[0, 2, 5, 10, 20, 40]
            }) as u8,
            stumble_percent: one_of(&[0, 10, 40, 80]) as u8,
            tool_failure_percent: one_of(&[0, 0, 30, 90]) as u8,
            hang_up_percent: one_of(&[0, 0, 20, 40]) as u8,
            longest_run: one_of(&[10, 2_000, 3 * LEASE]),
            validity_seconds: one_of(&[20, 60, 300]),
            confirmations: one_of(&[1, 1, 3]),
            storm: one_of(&[10_000, 60_000, 400_000]),
            repeats_success: one_of(&[0, 0, 1]) == 1,
            resolves_within: Some(one_of(&[0, 0, 0, 2_000, 10_000]))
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
            pay_to: SELLER,
            // A stock buyer cannot make a proof.
            stock_percent: if rail.is_proof() { 0 } else { one_of(&[0, 0, 50, 100]) as u8 },
            channels: rail.is_channel().then(|| Plan::draw(&mut aside, sabotage)),
            books,
            sabotage,
        }
    }

    /// No effect goes wrong, and no process stops. A facilitator may still stumble.
    pub fn is_calm(&self) -> bool {
        let has_stops = self.books.moves_pay_to || self.channels.is_some_and(|it| it.downtime > 0);
        self.fault_percent == 0 && self.books.outage_percent == 0 && !has_stops
    }

    /// A run is asked what it used.
    pub fn is_metered(&self) -> bool {
        self.rail.is_metered() || self.rail.is_channel()
    }

    /// A metered body of unknown length that is too large to hold goes out as a stream.
    pub fn has_streams(&self) -> bool {
        self.response
            .is_some_and(|it| it.is_streamed() || it == Response::Large && self.is_metered())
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
            "payTo": self.pay_to,
            "facilitator": FACILITATOR_URL,
            "rpcUrl": RPC_URL,
            "flow": self.flow,
            "leaseSeconds": LEASE / 1000,
            "maxTimeoutSeconds": self.validity_seconds,
            "minConfirmations": self.confirmations,
        });
        if let Some(plan) = self.channels {
            options["channels"] = plan.options();
            options["upto"] =
                json!(plan.has_upto.then(|| json!({"facilitatorAddress": relayer_address()})));
        }
        for mut more in [self.rail.options(), self.books.options(self.rail)] {
            options.as_object_mut().unwrap().append(more.as_object_mut().unwrap());
        }
        options
    }
}
