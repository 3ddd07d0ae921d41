//! The promise, judged from outside: by what buyers heard, what ran and what the chain did.

use crate::buyer::{Role, Sender};
use crate::http::FIRST_STREAM_END;
use crate::meter::{Tab, Usage};
use crate::seeds::Coverage;
use alloy_primitives::B256;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};

/// A run of many seeds that never reaches one of these is not testing what it claims to.
pub const EXPECTED: &[&str] = &[
    "deaths",
    "freezes",
    "refused ranges of logs",
    "used nonces passed over",
    "output",
    "settlement_pending",
    "payment_in_progress",
    "store_unavailable",
    "fulfill_failed",
    "input_required",
    "paid_unfulfilled",
    "tx_already_used",
    "payment_expired",
    "tx_reverted",
    "replacements",
    "filled nonces",
    "screened",
    "rate limits",
    "made-up reasons",
    "repeated successes",
    "SETTLEMENT_FAILED",
    "settled by our facilitator",
    "request_incomplete",
    "result_lost",
    "Held from the handler",
    "Held from the store",
    "Large from the handler",
    "Stream from the store",
    "Stream ends: Complete",
    "Stream ends: Failed",
    "Stream ends: Left",
    "Feed from the store",
    "Feed ends: Complete",
    "Feed ends: Failed",
    "Feed ends: Left",
    "failed feeds of anonymous payments",
    "collected once after a hang-up over HTTP",
    "collected once after a hang-up over MCP",
    "paid by Eip3009",
    "paid by Eip3009Relayed",
    "paid by Permit2",
    "paid by Permit2Relayed",
    "paid by Upto",
    "paid by UptoRelayed",
    "paid by EvmProof",
    "paid by Solana",
    "paid by SolanaRelayed",
    "paid by SolanaProof",
    "paid by Foreign",
    "paid by Driver",
    "signatures in a relayer's transaction",
    "resolves that the store failed",
    "resolved as paid on Eip3009",
    "resolved as failed on Eip3009",
    "resolved as paid on Permit2",
    "resolved as failed on Permit2",
    "resolved as paid on Upto",
    "resolved as failed on Upto",
    "resolved as paid on Solana",
    "resolved as failed on Solana",
    "resolved as paid on EvmProof",
    "resolved as failed on EvmProof",
    // A proof fails after its claim only if a block is replaced, and the model's Solana has no forks.
    "resolved as paid on SolanaProof",
    "Owed to Delivered",
    "Owed to Refunding",
    "Delivered to Refunding",
    "payment_refunded",
    "store outages",
    "days waited",
    "corrections: served",
    "corrections: withheld",
    "events heard again by OnEvent",
    "events heard again by Webhook",
    "races: a collection lost to a refund",
    "races: a refund lost to a refund",
    "races: a refund lost to a write of the open sale",
    "refund calls: repeated",
    "refund calls: refund_limit_reached",
    "refund calls: refund_wallet_empty",
    "refunds by the wallet's own transfer",
    "refunded on Eip3009",
    "refunded on Eip3009Relayed",
    "refunded on Permit2",
    "refunded on Upto",
    "refunded on EvmProof",
    "refunded on Solana",
    "refunded on SolanaProof",
    "paid by Channel",
    "paid by ChannelRelayed",
    "invalid_batch_settlement_evm_channel_busy",
    "invalid_batch_settlement_evm_cumulative_amount_mismatch",
    "invalid_batch_settlement_evm_withdrawal_pending",
    "channels: books with unclaimed vouchers",
    "channels: calls that needed no chain",
    "channels: claimed by hand",
    "channels: lies about a deposit",
    "channels: refunds",
    "channels: served beside an identical voucher",
    "channels: top-ups",
    "late charges",
    "metered runs past their deadline",
    "runs paid for before their end",
    "tabs on a channel: whole",
    "tabs on upto: charged late",
    "tabs on upto: whole",
];

/// The same, for what only ten thousand seeds are sure to reach.
pub const RARE: &[&str] = &[
    "channel_refunded",
    "channels: claims during a withdrawal",
    "channels: collected with a new ticket",
    "channels: lies about a claim",
    "channels: losses after a long downtime",
    "channels: withdrawals",
    "refunded on Channel",
    "tabs on a channel: charged late",
    "tabs on a channel: left",
    "tabs on upto: cut at its deadline",
    "tabs on upto: killed after a checkpoint",
    "tabs on upto: left",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    PaidTwice,
    OutputWithoutTransfer,
    RanTwice,
    TwoResults,
    ChargedAndNotServed,
    ServedWithoutTicket,
    /// A payment bought something with other arguments, or another body.
    ServedAnotherRequest,
    /// A payment with no ticket and no identifier was delivered twice.
    CollectedTwice,
    ChallengedWhileInDoubt,
    /// A buyer heard that no money moved, of money that did.
    DeniedWhileInDoubt,
    /// A payment bought another run or result after its record had ended.
    ServedAgain,
    WrongCharge,
    /// Our facilitator reported two successes, and other sellers would have served both.
    SucceededTwice,
    /// What the storm left in the relayer's nonces kept a later buyer from paying.
    RelayerBlocked,
    /// `resolve` sent a transaction, or called a facilitator or one of the seller's functions.
    ResolveActed,
    /// `resolve` or the reconciler recorded a fate that is not the chain's.
    ResolvedWrongly,
    StoredSignature,
    /// A ticket, a signature, an argument or a result is in a sale or an event.
    SecretInBooks,
    /// A transfer has no sale, or a sale has another transaction, amount or fate than the chain's.
    SaleDiffersFromChain,
    BooksDifferFromRecords,
    WrongTotals,
    /// A sale stays `pending` or `refunding`, though its rail can tell.
    LeftOpen,
    LeftDue,
    FalselyDelivered,
    ServedAndOwed,
    DebtNotRepaid,
    /// A transfer out of the refund wallet is not exactly one refund in the books.
    RefundDiffersFromChain,
    RefundedTooMuch,
    OverDailyLimit,
    /// Calls of `refund` that were one order made two refunds, another, or none though they said so.
    RefundOrderMisheard,
    RefundedAndCollected,
    NotToldOfRefund,
    /// A listener did not hear each change of state, or not in order.
    EventMissed,
    EventIdUnstable,
    DebtUnheard,
    PaidHeardTwice,
    /// A metered stream cost more or less than its handler said.
    WrongStreamCharge,
    /// A buyer whose permit expired early got a whole run for the price of its first moments.
    Discounted,
    /// An authorization expired during its run, or before its stream was charged.
    WorkUnpaid,
    /// A voucher was charged that is not for the channel's total plus the price.
    VoucherOutOfTurn,
    FailedRunCharged,
    ClaimedTooMuch,
    /// A seller that was never down for long was left without what it had charged.
    VoucherLost,
    /// A channel's refund gave back money that had been charged.
    ChargeRefunded,
    LeftUnclaimed,
    /// The books' `unclaimed` or `lost` does not account for what `payTo` has.
    WrongUnclaimed,
    /// A receipt, a correction or `claimChannels` said what is not so.
    ChannelMisreported,
    /// A call on a fresh channel made a request to a facilitator or a node.
    VoucherAskedChain,
    /// A buyer who came back for a result that it is owed was told to pay again.
    OwedAndCorrected,
    TwoAuthorizers,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Heard {
    Nothing,
    Output(String),
    /// With the code of the refusal.
    Challenge(String),
    Status(String),
}

impl Heard {
    /// The buyer is told to ask for a refund, and the seller has the receipt.
    pub fn is_out_of_tries(&self) -> bool {
        matches!(self, Self::Status(code) if code == "paid_unfulfilled" || code == "result_lost")
    }

    pub fn is_refunded(&self) -> bool {
        matches!(self, Self::Status(code) if code == "payment_refunded")
    }

    pub fn is_correction(&self) -> bool {
        matches!(self, Self::Challenge(code) if code.ends_with("cumulative_amount_mismatch"))
    }

    /// The number of the run that made a result.
    pub fn run(&self) -> Option<usize> {
        let Self::Output(text) = self else { return None };
        text["output ".len()..].parse().ok()
    }

    pub fn from_challenge(challenge: &Value) -> Self {
        Self::Challenge(challenge["error"].as_str().unwrap().split(':').next().unwrap().into())
    }

    pub fn from_tool_result(result: &Value) -> Self {
        let text = result["content"][0]["text"].as_str().unwrap_or_default();
        if result["structuredContent"]["error"].is_string() {
            Self::from_challenge(&result["structuredContent"])
        } else if result["resultType"] == "input_required" {
            Self::Status("input_required".into())
        } else if text.starts_with("output") {
            Self::Output(text.into())
        } else {
            let code = result["_meta"]["farebox/status"]["code"].as_str();
            assert!(code.is_some() || text.contains("SETTLEMENT_FAILED"), "{result}");
            Self::Status(code.unwrap_or("SETTLEMENT_FAILED").into())
        }
    }
}

pub struct RequestLog {
    pub sender: Sender,
    pub started_at: u64,
    /// When any of a result first left.
    pub first_byte_at: Option<u64>,
    pub answer: Heard,
    /// The text of an answer that tells of a refund.
    pub refund_notice: Option<String>,
    /// The answer reached the sender.
    pub arrived: bool,
    /// The sender has hung up.
    pub has_left: bool,
    /// It did so before the gate had to decide whether the result is delivered.
    pub left_in_time: bool,
    /// A result left, as far as the seller could tell.
    pub is_handed_over: bool,
    pub died: bool,
    /// It was frozen, or the store failed it, so it may have lost its lease or its result.
    pub disturbed: bool,
    /// The `extra` of the answer's receipt or correction, on a channel.
    pub shown: Value,
    /// It made a request to a facilitator or a node, which it must not before `quiet_until`.
    pub has_asked_chain: bool,
    pub quiet_until: u64,
}

impl RequestLog {
    pub fn new(sender: Sender, started_at: u64, quiet_until: u64) -> Self {
        Self {
            sender,
            started_at,
            first_byte_at: None,
            answer: Heard::Nothing,
            refund_notice: None,
            arrived: false,
            has_left: false,
            left_in_time: false,
            is_handed_over: false,
            died: false,
            disturbed: false,
            shown: Value::Null,
            has_asked_chain: false,
            quiet_until,
        }
    }

    pub fn output(&self) -> Option<&String> {
        if let Heard::Output(text) = &self.answer { Some(text) } else { None }
    }
}

pub struct RunLog {
    pub request: usize,
    /// It gave a result that no other run may follow. One that failed did not, nor one whose result
    /// could not be kept: too large, cut short, or never sent as a stream.
    pub is_final: bool,
    /// It gave no result only because it had a question, which uses up no try.
    pub asked: bool,
    /// It gave no result that could be charged for.
    pub has_failed: bool,
    pub began_at: u64,
    /// It has given its result, or its head.
    pub is_ready: bool,
    /// What it says to a gate that meters.
    pub usage: Option<Usage>,
    /// What it is to cost, if the gate has asked.
    pub charge: Option<u64>,
}

/// A transfer, and the settlement request that led to it.
#[derive(Clone, Copy)]
pub struct TransferLog {
    pub nonce: B256,
    pub request: usize,
    pub sent_at: u64,
}

#[derive(Default)]
pub struct History {
    pub requests: Vec<RequestLog>,
    pub runs: Vec<RunLog>,
    /// By request.
    pub tabs: BTreeMap<usize, Tab>,
    /// With the time at which each was mined.
    pub transfers: Vec<(u64, TransferLog)>,
    /// What each signed EVM payment moved, by nonce.
    pub amounts: BTreeMap<B256, u64>,
    /// The nonce of each success that our facilitator reported.
    pub successes: Vec<B256>,
    /// The nonce of each doubt that ended with no request, and whether it found that money had moved.
    pub resolutions: Vec<(B256, bool)>,
    /// A purchase that began long after the last fault.
    pub latecomer: Option<usize>,
    pub digest: u64,
    pub violations: Vec<Violation>,
    counts: Coverage,
}

impl History {
    pub fn count(&mut self, what: &str) {
        *self.counts.entry(what.into()).or_default() += 1;
    }

    /// Our facilitator's requests and chores have no log, since they run no tool.
    pub fn disturb(&mut self, request: usize) {
        if let Some(log) = self.requests.get_mut(request % FIRST_STREAM_END) {
            log.disturbed = true;
        }
    }

    /// Whether a payment has bought a metered stream.
    pub fn has_tab(&self, nonce: B256) -> bool {
        self.tabs.keys().any(|request| self.requests[*request].sender.nonce == nonce)
    }

    /// The number of a request's last run.
    pub fn run_of(&self, request: usize) -> usize {
        self.runs.iter().rposition(|run| run.request == request).unwrap()
    }

    /// Whether a payment that collects once was collected after its buyer had left during a run.
    pub fn has_collected_after_hang_up(&self) -> bool {
        let missed = self.runs.iter().map(|run| &self.requests[run.request]);
        missed.filter(|it| it.sender.is_anonymous && it.left_in_time).any(|missed| {
            let mut same = self.requests.iter().filter(|it| it.sender.nonce == missed.sender.nonce);
            same.any(|it| it.arrived && it.output().is_some())
        })
    }

    pub fn add_to(&self, coverage: &mut Coverage) {
        let answers = self.requests.iter().filter_map(|request| match &request.answer {
            Heard::Nothing => None,
            Heard::Output(_) => Some(("output", 1)),
            Heard::Challenge(code) | Heard::Status(code) => Some((code.as_str(), 1)),
        });
        let counts = self.counts.iter().map(|(what, count)| (what.as_str(), *count));
        let totals = [("transfers", self.transfers.len() as u64), ("runs", self.runs.len() as u64)];
        for (what, count) in answers.chain(counts).chain(totals) {
            *coverage.entry(what.into()).or_default() += count;
        }
    }

    pub fn judge_replays(&mut self, first: usize) {
        let is_served = self.requests[first..].iter().any(|it| it.first_byte_at.is_some());
        let ran = self.runs.iter().any(|run| run.request >= first);
        self.violations.extend((is_served || ran).then_some(Violation::ServedAgain));
    }

    pub fn judge(&mut self) {
        let nonces: BTreeSet<_> =
            self.requests.iter().map(|request| request.sender.nonce).collect();
        // A relayer also sends other requests' transactions.
        let purchase = |(_, transfer): &(u64, TransferLog)| {
            let request = self.requests.iter().find(|it| it.sender.nonce == transfer.nonce);
            request.map(|it| it.sender.purchase)
        };
        let paid: BTreeSet<_> = self.transfers.iter().map(purchase).collect();
        let paid_twice = (paid.len() < self.transfers.len()).then_some(Violation::PaidTwice);
        let is_served = |purchase| {
            let mut own = self.requests.iter().filter(|it| it.sender.purchase == purchase);
            own.any(|it| {
                it.output().is_some() || it.answer.is_refunded() || self.has_tab(it.sender.nonce)
            })
        };
        let blocked =
            self.latecomer.filter(|it| !is_served(*it)).map(|_| Violation::RelayerBlocked);
        let each = nonces.into_iter().flat_map(|nonce| self.violations_of(nonce));
        let found: Vec<_> = each.chain(paid_twice).chain(blocked).collect();
        self.violations.extend(found);
    }

    fn violations_of(&self, nonce: B256) -> Vec<Violation> {
        let all = self.requests.iter().enumerate().filter(|(_, it)| it.sender.nonce == nonce);
        let (own, others): (Vec<_>, Vec<_>) =
            all.partition(|(_, it)| it.sender.role == Role::Buyer);
        let runs: Vec<_> = (self.runs.iter().map(|run| (run, &self.requests[run.request])))
            .filter(|(_, request)| request.sender.nonce == nonce)
            .collect();
        let transfer = self.transfers.iter().find(|(_, transfer)| transfer.nonce == nonce);
        let outputs: BTreeSet<_> = own.iter().filter_map(|(_, it)| it.output()).collect();

        let charges: Vec<_> = runs.iter().filter_map(|(run, _)| run.charge).collect();
        let moved = self.amounts.get(&nonce).copied().unwrap_or(0);
        // A result that was lost after its charge is made again by a run that is not asked for one.
        // A stream's charge is judged with its tab.
        let has_tab = self.has_tab(nonce);
        let wrong_charge = !charges.is_empty()
            && !has_tab
            && own.iter().filter_map(|(_, it)| it.answer.run()).any(|run| {
                self.runs[run].charge.map_or(!charges.contains(&moved), |charge| charge != moved)
            });
        let is_free = transfer.is_none() && charges.contains(&0);
        let unmetered = own.iter().filter(|(index, _)| !self.tabs.contains_key(index));
        let unpaid_output = !is_free
            && (unmetered.filter_map(|(_, it)| it.first_byte_at))
                .any(|left_at| transfer.is_none_or(|(mined_at, _)| *mined_at > left_at));
        let needless_rerun = (runs.iter().rev().skip(1))
            .any(|(run, request)| run.is_final && !request.died && !request.disturbed);
        let unstored_result = runs.iter().any(|(run, request)| {
            request.disturbed || (!run.is_final && request.output().is_some())
        });
        // Each of the five tries must have been lost to a failure, an unkept result, a death or the
        // store. A request that was overtaken can claim again, and so take several.
        let lost_tries = own.iter().map(|(index, it)| {
            let its_runs = runs.iter().filter(|(run, _)| run.request == *index);
            match it.died || it.disturbed {
                true => its_runs.count().max(1),
                false => its_runs.filter(|(run, _)| !run.is_final && !run.asked).count(),
            }
        });
        let is_refund_owed =
            lost_tries.sum::<usize>() >= 5 && own.iter().any(|(_, it)| it.answer.is_out_of_tries());
        let collected = own.iter().any(|(_, it)| it.arrived && it.output().is_some());
        // Once its result may have left, a payment that collects once is owed nothing more.
        let spent_by = (own.iter().filter(|(_, it)| it.sender.collects_once))
            .find(|(_, it)| it.is_handed_over || it.died || it.disturbed)
            .map(|(index, _)| *index);
        let spent_by = own
            .iter()
            .map(|(index, _)| *index)
            .find(|index| self.tabs.contains_key(index))
            .or(spent_by);
        let deliveries = own.iter().filter(|(_, it)| {
            it.sender.is_anonymous && it.is_handed_over && !it.died && !it.disturbed
        });
        let owed =
            own.iter().filter(|(index, _)| spent_by.is_none_or(|spent_by| *index <= spent_by));
        let in_doubt = owed.filter(|(index, it)| {
            transfer.is_some_and(|(_, sent)| sent.request == *index || sent.sent_at < it.started_at)
        });
        let heard_in_doubt: Vec<_> = in_doubt.map(|(_, it)| &it.answer).collect();
        let challenged_in_doubt = heard_in_doubt.iter().any(|it| matches!(it, Heard::Challenge(_)));
        let denied_in_doubt = heard_in_doubt.contains(&&Heard::Status("SETTLEMENT_FAILED".into()));
        let successes = self.successes.iter().filter(|it| **it == nonce).count();
        let is_served = |role| {
            others.iter().any(|(_, it)| it.sender.role == role && it.first_byte_at.is_some())
                || runs.iter().any(|(_, request)| request.sender.role == role)
        };
        let is_misjudged = self.resolutions.contains(&(nonce, transfer.is_none()));
        // The audit sees to those who never ask again, and to those who are refunded.
        let has_given_up = own.iter().any(|(_, it)| it.sender.is_stock || it.answer.is_refunded());
        let is_unserved = !collected && !has_given_up && !is_refund_owed && spent_by.is_none();

        [
            (unpaid_output, Violation::OutputWithoutTransfer),
            (needless_rerun, Violation::RanTwice),
            (outputs.len() > 1 && !unstored_result, Violation::TwoResults),
            (transfer.is_some() && is_unserved, Violation::ChargedAndNotServed),
            (wrong_charge, Violation::WrongCharge),
            (successes > 1, Violation::SucceededTwice),
            (is_served(Role::Thief), Violation::ServedWithoutTicket),
            (is_served(Role::AsksForMore), Violation::ServedAnotherRequest),
            (deliveries.count() > 1, Violation::CollectedTwice),
            (challenged_in_doubt, Violation::ChallengedWhileInDoubt),
            (denied_in_doubt, Violation::DeniedWhileInDoubt),
            (is_misjudged, Violation::ResolvedWrongly),
        ]
        .into_iter()
        .filter_map(|(happened, violation)| happened.then_some(violation))
        .collect()
    }
}
