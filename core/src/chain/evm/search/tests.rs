//! Inquiries at a model of a node, with the limits that real providers have.

use super::MAX_REQUESTS;
use crate::chain::Confirmations;
use crate::chain::evm::authorization::Authorization;
use crate::chain::evm::evidence::{AuthorizationCanceled, AuthorizationUsed, Fate, Inquiry};
use crate::chain::evm::grant::Grant;
use crate::chain::evm::permit_evidence::{Draw, UnorderedNonceInvalidation};
use crate::chain::evm::permit2::{EXACT_PROXY, PERMIT2, Permit, Permitted, Witness};
use crate::chain::evm::{Node, Transfer};
use crate::clock::HOUR;
use crate::host::{BoxFuture, Effect, Host, HttpRequest, HttpResponse, Millis, Report, Stored};
use crate::prelude::*;
use crate::store::MemoryStore;
use alloy_primitives::{Address, B256, Bytes, LogData, U64, U256};
use alloy_sol_types::SolEvent;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use serde_json::value::RawValue;
use serde_json::{Value, json};

const TOKEN: Address = Address::repeat_byte(1);
const PAYER: Address = Address::repeat_byte(2);
const SELLER: Address = Address::repeat_byte(3);
const PRICE: U256 = U256::from_limbs([50_000, 0, 0, 0]);

/// The payment is claimed at this block and time.
const CLAIM_BLOCK: u64 = 40_000_000;
const CLAIMED: Millis = 1_800_000_000_000;

/// The payment's nonce. A transaction's hash is its place in `Model::acts`.
const OURS: u8 = 7;

#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Archive,
    Pruned,
    /// The newest state, whichever block is named.
    Latest,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Act {
    Pays(u8),
    /// Through another contract.
    PaysIndirectly,
    Reverts,
    Cancels,
}

#[derive(Debug, Clone)]
struct Model {
    is_permit: bool,
    block_time: Millis,
    /// How much slower the chain became, ten minutes after the claim.
    slowing_percent: u64,
    range: u64,
    states_range: bool,
    state: State,
    hides_logs: bool,
    confirmations: u64,
    /// The time from the claim to the newest block.
    age: Millis,
    /// Each with its time from the claim.
    acts: Vec<(i64, Act)>,
}

fn paid_after(delay: i64) -> Model {
    Model {
        is_permit: false,
        block_time: 100,
        slowing_percent: 3,
        range: 5,
        states_range: true,
        state: State::Archive,
        hides_logs: false,
        confirmations: 1,
        age: 5 * HOUR,
        acts: vec![(delay, Act::Pays(OURS))],
    }
}

fn hash(index: usize) -> B256 {
    U256::from(index).into()
}

fn permit(nonce: u8) -> Permit {
    Permit {
        from: PAYER,
        permitted: Permitted { token: TOKEN, amount: PRICE },
        spender: EXACT_PROXY,
        nonce: U256::from(nonce),
        deadline: U256::from(CLAIMED / 1000 + 600),
        witness: Witness { to: SELLER, facilitator: None, valid_after: U256::ZERO },
    }
}

impl Model {
    fn block_at(&self, delay: i64) -> u64 {
        CLAIM_BLOCK.saturating_add_signed(delay.div_euclid(self.block_time as i64))
    }

    fn seconds_of(&self, block: u64) -> u64 {
        let slowed = block.saturating_sub(self.block_at(600_000)) * self.block_time;
        let steady = CLAIMED + block * self.block_time - CLAIM_BLOCK * self.block_time;
        (steady + slowed * self.slowing_percent / 100) / 1000
    }

    fn logs_of(&self, index: usize) -> Vec<Value> {
        let (delay, act) = self.acts[index];
        let log = |address: Address, event: LogData| {
            let block = U64::from(self.block_at(delay));
            json!({"address": address, "topics": event.topics(), "data": event.data,
                "transactionHash": hash(index), "blockNumber": block})
        };
        let (authorizer, word) = (PAYER, U256::ZERO);
        let nonce = B256::with_last_byte(if let Act::Pays(nonce) = act { nonce } else { OURS });
        let paid = log(TOKEN, Transfer { from: PAYER, to: SELLER, value: PRICE }.encode_log_data());
        let invalidation =
            UnorderedNonceInvalidation { owner: PAYER, word, mask: U256::ONE << OURS };
        match (act, self.is_permit) {
            (Act::Reverts, _) => vec![],
            (Act::Cancels, true) => vec![log(PERMIT2, invalidation.encode_log_data())],
            (Act::Cancels, false) => {
                vec![log(TOKEN, AuthorizationCanceled { authorizer, nonce }.encode_log_data())]
            }
            (_, true) => vec![paid],
            (_, false) => {
                vec![log(TOKEN, AuthorizationUsed { authorizer, nonce }.encode_log_data()), paid]
            }
        }
    }

    fn answer(&self, method: &str, params: &Value) -> Result<Value, String> {
        let head = self.block_at(self.age as i64);
        let number = |tag: &Value| tag.as_str().unwrap().parse::<U64>().map_or(head, |n| n.to());
        let state_at = |tag| match self.state {
            State::Pruned if number(tag) + 128 < head => Err(String::from("missing trie node")),
            State::Latest => Ok(head),
            _ => Ok(number(tag)),
        };
        let named = (0..self.acts.len()).find(|index| json!(hash(*index)) == params[0]);
        Ok(match method {
            "eth_chainId" => json!("0x1"),
            "eth_getBlockByNumber" => {
                let number = number(&params[0]);
                json!({"number": U64::from(number), "timestamp": U64::from(self.seconds_of(number))})
            }
            "eth_getCode" => json!(if state_at(&params[1])? < 1_000 { "0x" } else { "0x60" }),
            "eth_call" => {
                let at = state_at(&params[1])?;
                let is_spent = self.acts.iter().any(|(delay, act)| {
                    matches!(act, Act::Pays(OURS) | Act::PaysIndirectly | Act::Cancels)
                        && self.block_at(*delay) <= at
                });
                json!(B256::with_last_byte(u8::from(is_spent) << (u8::from(self.is_permit) * OURS)))
            }
            "eth_getLogs" => {
                let blocks = number(&params[0]["fromBlock"])..=number(&params[0]["toBlock"]);
                assert!(!blocks.is_empty() && *blocks.end() <= head, "{blocks:?}");
                if blocks.end() - blocks.start() >= self.range {
                    return Err(match self.states_range {
                        true => format!("eth_getLogs is limited to a {} range", self.range),
                        false => "block range too high".into(),
                    });
                }
                let is_shown = |index: &usize| {
                    blocks.contains(&self.block_at(self.acts[*index].0)) && !self.hides_logs
                };
                (0..self.acts.len()).filter(is_shown).flat_map(|it| self.logs_of(it)).collect()
            }
            "eth_getTransactionReceipt" => json!(named.map(|index| {
                let (delay, act) = self.acts[index];
                json!({"status": U64::from(act != Act::Reverts), "logs": self.logs_of(index),
                    "blockNumber": U64::from(self.block_at(delay))})
            })),
            "eth_getTransactionByHash" => json!(named.map(|index| {
                let act = self.acts[index].1;
                let nonce = if let Act::Pays(nonce) = act { nonce } else { OURS };
                let call = permit(nonce).settlement(Bytes::new(), PRICE);
                let is_direct = matches!(act, Act::Pays(_) | Act::Reverts);
                json!({"to": if is_direct { call.to } else { PAYER }, "input": call.data})
            })),
            _ => panic!("the model has no {method}"),
        })
    }

    /// One inquiry by a new process, and the number of its requests.
    fn inquire(&self, store: &MemoryStore, known: Option<B256>, seed: u64) -> (Fate, u32) {
        let host = Counting { model: self, store, seed, requests: 0.into() };
        let draw = Draw { permit: permit(OURS), amount: PRICE };
        let signed = Authorization {
            from: PAYER,
            to: SELLER,
            value: PRICE,
            valid_after: U256::ZERO,
            valid_before: draw.permit.deadline,
            nonce: B256::with_last_byte(OURS),
        };
        let authorization =
            &if self.is_permit { Grant::Permit(draw) } else { Grant::Authorization(signed) };
        let (node, confirmations) =
            (&Node::new("http://node.invalid", 1), Confirmations::Blocks(self.confirmations));
        let inquiry = Inquiry { host: &host, node, token: TOKEN, authorization, confirmations };
        let fate = pollster::block_on(inquiry.fate(CLAIMED - 30_000, known)).unwrap();
        // The one more is for the chain's id, which a process asks once.
        let requests = host.requests.into_inner() - 1;
        assert!(requests <= MAX_REQUESTS, "{requests} requests at {self:?}");
        (fate, requests)
    }

    /// The first verdict within so many inquiries.
    fn fate_within(&self, inquiries: u64, known: Option<B256>) -> Fate {
        let store = MemoryStore::new(usize::MAX);
        let mut fates = (0..inquiries).map(|seed| self.inquire(&store, known, seed).0);
        fates.find(|fate| *fate != Fate::Undecided).unwrap_or(Fate::Undecided)
    }
}

struct Counting<'a> {
    model: &'a Model,
    store: &'a MemoryStore,
    seed: u64,
    requests: AtomicU32,
}

impl Counting<'_> {
    fn count<T: Send + 'static>(&self, reply: T) -> Effect<'_, T> {
        self.requests.fetch_add(1, Relaxed);
        Box::pin(async { Ok(reply) })
    }
}

impl Host for Counting<'_> {
    fn now(&self) -> Millis {
        CLAIMED + self.model.age
    }

    fn random(&self) -> [u8; 32] {
        alloy_primitives::keccak256(self.seed.to_be_bytes()).0
    }

    fn sleep(&self, _: Millis) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }

    fn http(&self, request: HttpRequest) -> Effect<'_, HttpResponse> {
        let call: Value = request.body.unwrap().parse().unwrap();
        let (status, body) =
            match self.model.answer(call["method"].as_str().unwrap(), &call["params"]) {
                Ok(result) => (200, json!({"result": result})),
                Err(message) => (400, json!({"error": {"code": -32600, "message": message}})),
            };
        self.count(HttpResponse { status, headers: Vec::new(), body: body.to_string() })
    }

    fn get(&self, key: &str) -> Effect<'_, Option<Stored>> {
        self.count(self.store.get(key, 0))
    }

    fn swap(&self, key: &str, version: u64, value: &str, _: Option<Millis>) -> Effect<'_, bool> {
        self.count(self.store.swap(key, version, value.into(), None, 0).unwrap())
    }

    fn call(&self, name: &str, _: Box<RawValue>, _: Option<Millis>) -> Effect<'_, String> {
        panic!("an inquiry called {name}")
    }

    fn notify(&self, _: &str, _: Box<RawValue>) {}

    fn report(&self, _: Report) {}
}

const PAID: Fate = Fate::Transferred(B256::ZERO);

#[test]
fn the_known_transaction_decides_without_logs_or_old_state() {
    for is_permit in [false, true] {
        let model = Model { is_permit, range: 0, state: State::Pruned, ..paid_after(400_000) };
        let (fate, requests) = model.inquire(&MemoryStore::new(0), Some(hash(0)), 0);
        assert_eq!((fate, requests), (PAID, 4 + u32::from(is_permit)));
    }
}

#[test]
fn a_wrong_reverted_or_foreign_transaction_decides_nothing() {
    for (is_permit, known) in [false, true].into_iter().flat_map(|it| [(it, 1), (it, 2), (it, 9)]) {
        let mut model = Model { is_permit, ..paid_after(3_000) };
        model.acts.extend([(60_000, Act::Reverts), (70_000, Act::Pays(OURS + 1))]);
        assert_eq!(model.fate_within(2, Some(hash(known))), PAID);
        model.hides_logs = true;
        assert_eq!(model.fate_within(3, Some(hash(known))), Fate::Undecided);
    }
}

#[test]
fn the_known_transaction_must_be_confirmed_and_no_older_than_the_claim() {
    for state in [State::Archive, State::Latest] {
        let early = Model { state, ..paid_after(-31_000) };
        assert_eq!(early.fate_within(1, Some(hash(0))), Fate::SpentOtherwise);
        let fresh = Model { state, age: 3_100, confirmations: 3, ..paid_after(3_000) };
        assert_eq!(fresh.fate_within(1, Some(hash(0))), Fate::Undecided);
        assert_eq!(Model { age: 3_200, ..fresh }.fate_within(1, Some(hash(0))), PAID);
    }
}

#[test]
fn a_prompt_transfer_is_found_by_one_inquiry_and_any_by_two_where_state_is_kept() {
    for (block_time, range, is_permit) in [100, 250, 400, 2_000, 12_000]
        .into_iter()
        .flat_map(|time| [5, 10, 50, 10_000].map(|range| (time, range)))
        .flat_map(|(time, range)| [false, true].map(|is_permit| (time, range, is_permit)))
    {
        for age in [20_000, HOUR / 6, 5 * HOUR, 72 * HOUR] {
            let model = |delay| Model { is_permit, block_time, range, age, ..paid_after(delay) };
            for delay in [0, 1_500, 4_000] {
                assert_eq!(model(delay).fate_within(1, None), PAID, "{:?}", model(delay));
            }
            for delay in
                [-20_000, 19_000, 95_000, 599_000].into_iter().filter(|it| *it < age as i64)
            {
                assert_eq!(model(delay).fate_within(2, None), PAID, "{:?}", model(delay));
            }
        }
    }
}

#[test]
fn a_node_that_gives_the_newest_state_for_any_block_does_not_make_a_payment_look_old() {
    let model =
        |delay| Model { block_time: 1_000, range: 50, state: State::Latest, ..paid_after(delay) };
    assert_eq!(model(2_000).fate_within(1, None), PAID);
    assert_eq!(model(590_000).fate_within(3, None), PAID);
    assert_eq!(Model { hides_logs: true, ..model(2_000) }.fate_within(9, None), Fate::Undecided);
}

#[test]
fn a_log_that_a_node_hid_is_found_once_it_shows() {
    for state in [State::Archive, State::Pruned] {
        let model = Model { block_time: 2_000, range: 50, state, ..paid_after(2_000) };
        let (store, hiding) =
            (MemoryStore::new(usize::MAX), Model { hides_logs: true, ..model.clone() });
        assert_eq!(hiding.inquire(&store, None, 0).0, Fate::Undecided);
        assert!((0..4).any(|seed| model.inquire(&store, None, seed).0 == PAID), "{state:?}");
    }
}

#[test]
fn a_permit_is_found_among_hundreds_of_its_payers_others() {
    for (apart, inquiries) in [(300, 3), (0, 60)] {
        let mut model =
            Model { is_permit: true, range: 10_000, block_time: 2_000, ..paid_after(9_000) };
        model.acts.extend((-100..100).map(|n| (9_000 + n * apart, Act::Pays(OURS + 1))));
        assert_eq!(model.fate_within(inquiries, None), PAID, "{apart} ms apart");
    }
}

#[test]
fn a_permit_that_was_invalidated_after_its_use_is_not_canceled() {
    for (state, range) in [State::Archive, State::Pruned, State::Latest]
        .into_iter()
        .flat_map(|state| [(state, 5), (state, 10_000)])
    {
        let base = Model {
            is_permit: true,
            block_time: 2_000,
            age: HOUR / 6,
            state,
            range,
            ..paid_after(0)
        };
        for canceled in [-20_000, 4_000, 500_000] {
            let model = |act| Model {
                acts: vec![(-20_000, act), (canceled, Act::Cancels)],
                ..base.clone()
            };
            assert_eq!(model(Act::Pays(OURS)).fate_within(9, None), PAID);
            assert_eq!(model(Act::PaysIndirectly).fate_within(9, None), Fate::Undecided);
            if state == State::Archive || range > 5 {
                assert_eq!(model(Act::Reverts).fate_within(2, None), Fate::Canceled);
            }
        }
    }
}

#[test]
fn every_doubt_ends_rightly_on_any_node() {
    let mut rng = fastrand::Rng::with_seed(10);
    for _ in 0..300 {
        let is_permit = rng.bool();
        let (delay, act, fate) = match rng.u8(..6) {
            0 => (rng.i64(-120_000..-45_000), Act::Pays(OURS), Fate::SpentOtherwise),
            1 if !is_permit => (rng.i64(0..100_000), Act::Cancels, Fate::Canceled),
            _ => (rng.i64(-18_000..100_000), Act::Pays(OURS), PAID),
        };
        let model = Model {
            is_permit,
            block_time: rng.choice([100, 250, 1_000, 2_000, 12_000]).unwrap(),
            slowing_percent: rng.choice([0, 3, 40]).unwrap(),
            range: rng.choice([5, 10, 50, 100, 10_000]).unwrap(),
            states_range: rng.bool(),
            state: rng.choice([State::Archive, State::Pruned, State::Latest]).unwrap(),
            hides_logs: false,
            confirmations: rng.choice([1, 3]).unwrap(),
            age: rng.u64(130_000..24 * HOUR),
            acts: vec![(delay, act)],
        };
        let inquiries = if model.state == State::Archive { 3 } else { 400 };
        assert_eq!(model.fate_within(inquiries, None), fate, "{model:?}");
    }
}
