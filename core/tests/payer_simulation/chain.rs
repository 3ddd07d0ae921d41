//! A model of a chain with one token and Permit2, and of a node that may lag.

use crate::scenario::Sabotage;
use crate::world::{START, World};
use alloy_primitives::{Address, B256, Bytes, U64, U256, address, keccak256};
use alloy_rlp::{Header, PayloadView};
use alloy_sol_types::{SolCall, SolEvent, sol};
use farebox_core::chain::evm::authorization::Authorization;
use farebox_core::host::Millis;
use farebox_core::internals::permit2::{Permit, UPTO_PROXY};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::BTreeMap;

pub const RPC_URL: &str = "http://rpc.invalid";
pub const CHAIN_ID: u64 = 84532;
pub const TOKEN: Address = address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e");
pub const SELLER: Address = Address::repeat_byte(0x11);
/// The account of the key 1.
const PAYER: Address = address!("0x7E5F4552091A69125d5DfCb7b8C2659029395Bdf");

const BLOCK_TIME: Millis = 2_000;
const GENESIS: Millis = START - 1_000 * BLOCK_TIME;

sol! {
    function authorizationState(address authorizer, bytes32 nonce) returns (bool);
    function nonceBitmap(address owner, uint256 word) returns (uint256);
    event AuthorizationUsed(address indexed authorizer, bytes32 indexed nonce);
    event Transfer(address indexed from, address indexed to, uint256 value);
}

#[derive(Clone)]
pub enum Payment {
    Authorization(Authorization),
    Permit(Permit),
    /// The hash of the payer's own transaction.
    Proof(B256),
}

impl Payment {
    pub fn id(&self) -> B256 {
        match self {
            Self::Authorization(authorization) => authorization.nonce,
            Self::Permit(permit) => permit.nonce.into(),
            Self::Proof(hash) => *hash,
        }
    }
}

/// Money that has left the payer.
pub struct Movement {
    pub payment: Payment,
    pub amount: u64,
    transaction: B256,
    block: u64,
}

#[derive(Default)]
pub struct Chain {
    pub movements: Vec<Movement>,
    /// The payer's own transactions that wait for an earlier one: by nonce, the hash and amount.
    queued: BTreeMap<u64, (B256, u64)>,
}

/// The block that is being made at `time`. A node shows it once the next has begun.
pub fn block_at(time: Millis) -> u64 {
    (time - GENESIS) / BLOCK_TIME + 1
}

pub fn seconds_at(block: u64) -> u64 {
    (GENESIS + block * BLOCK_TIME) / 1000
}

/// The transaction in a request to broadcast one.
pub fn broadcast_in(request: &Value) -> Option<Bytes> {
    let is_broadcast = request["method"] == "eth_sendRawTransaction";
    is_broadcast.then(|| Bytes::deserialize(&request["params"][0]).unwrap())
}

impl Chain {
    pub fn find(&self, id: B256) -> Option<&Movement> {
        self.movements.iter().find(|movement| movement.payment.id() == id)
    }

    pub fn any_transaction(&self) -> B256 {
        self.movements.first().map_or(B256::repeat_byte(7), |movement| movement.transaction)
    }

    pub fn nonce_at(&self, block: u64) -> u64 {
        let is_own = |it: &&Movement| matches!(it.payment, Payment::Proof(_)) && it.block <= block;
        self.movements.iter().filter(is_own).count() as u64
    }

    /// Of two transactions with one nonce, the first to arrive is mined.
    fn accept(&mut self, raw: &[u8], now: Millis) {
        let Ok(PayloadView::List(fields)) = Header::decode_raw(&mut &raw[1..]) else { panic!() };
        let nonce: u64 = alloy_rlp::decode_exact(fields[1]).unwrap();
        let amount = U256::from_be_slice(fields[7].last_chunk::<32>().unwrap()).to();
        self.queued.entry(nonce).or_insert((keccak256(raw), amount));
        while let Some((transaction, amount)) = self.queued.remove(&self.nonce_at(u64::MAX)) {
            let payment = Payment::Proof(transaction);
            self.movements.push(Movement { payment, amount, transaction, block: block_at(now) });
        }
    }
}

impl Movement {
    fn logs(&self) -> Vec<Value> {
        let transfer = Transfer { from: PAYER, to: SELLER, value: U256::from(self.amount) };
        let mut events = vec![transfer.encode_log_data()];
        if let Payment::Authorization(Authorization { nonce, .. }) = self.payment {
            events.insert(0, AuthorizationUsed { authorizer: PAYER, nonce }.encode_log_data());
        }
        let log = |event: alloy_primitives::LogData| {
            json!({
                "address": TOKEN,
                "topics": event.topics(),
                "data": event.data,
                "transactionHash": self.transaction,
                "blockNumber": U64::from(self.block),
            })
        };
        events.into_iter().map(log).collect()
    }
}

impl World {
    /// Gives the transaction that moved the payment's money, now or earlier, if one has.
    pub fn settle(&mut self, payment: &Payment) -> Option<B256> {
        if let Some(movement) = self.chain.find(payment.id()) {
            return Some(movement.transaction);
        }
        let (expires_at, amount) = match payment {
            Payment::Authorization(it) => (it.expires_at(), it.value.to()),
            Payment::Permit(it) => (it.expires_at(), self.rng.u64(1..=it.permitted.amount.to())),
            Payment::Proof(_) => return None,
        };
        let (block, transaction) = (block_at(self.now), keccak256(payment.id()));
        if seconds_at(block) * 1000 >= expires_at {
            return None;
        }
        self.note(format_args!("{amount} move for {}", payment.id()));
        self.chain.movements.push(Movement {
            payment: payment.clone(),
            amount,
            transaction,
            block,
        });
        Some(transaction)
    }

    pub fn answer_rpc(&mut self, request: &Value) -> Value {
        if let Some(raw) = broadcast_in(request).filter(|_| self.scenario.market.is_none()) {
            self.chain.accept(&raw, self.now);
            return json!({"result": keccak256(raw)});
        }
        let lags = self.scenario.node_lags && self.is_stormy() && self.rng.bool();
        let head = block_at(self.now) - 1 - if lags { self.rng.u64(1..5) } else { 0 };
        let params = &request["params"];
        let number = |tag: &Value| U64::deserialize(tag).map_or(head, |number| number.to());
        if number(&params[1]) > head {
            return json!({"error": {"code": -32000, "message": "header not found"}});
        }
        if let Some(result) = self.answer_for_channels(request, number(&params[1])) {
            return json!({"result": result});
        }
        let is_hidden = self.is_sabotaged(Sabotage::HiddenTransfers);
        let until =
            |block| self.chain.movements.iter().filter(move |it| it.block <= block && !is_hidden);
        let named =
            || until(head).find(|it| B256::deserialize(&params[0]).unwrap() == it.transaction);
        let result = match request["method"].as_str().unwrap() {
            "eth_chainId" => json!(U64::from(CHAIN_ID)),
            "eth_getCode" => json!("0x60"),
            "eth_estimateGas" => json!("0xc350"),
            "eth_maxPriorityFeePerGas" => json!("0x1"),
            "eth_getBalance" => json!(U256::from(u64::MAX)),
            "eth_getBlockByNumber" => {
                let [number, timestamp] =
                    [number(&params[0]), seconds_at(number(&params[0]))].map(U64::from);
                json!({"number": number, "timestamp": timestamp, "baseFeePerGas": "0x64"})
            }
            "eth_getTransactionCount" => {
                let is_pending = params[1] == "pending" && !lags;
                let block = if is_pending { u64::MAX } else { number(&params[1]) };
                json!(U64::from(self.chain.nonce_at(block)))
            }
            "eth_call" => {
                let data = Bytes::deserialize(&params[0]["data"]).unwrap();
                json!(B256::from(call(&data, until(number(&params[1])))))
            }
            "eth_getLogs" => {
                let (filter, first) = (&params[0], number(&params[0]["fromBlock"]));
                let movements = until(number(&filter["toBlock"]).min(head));
                let logs = movements.filter(|it| it.block >= first).flat_map(Movement::logs);
                logs.filter(|log| matches(&filter["topics"], &log["topics"])).collect()
            }
            "eth_getTransactionReceipt" => json!(named().map(|it| {
                json!({"status": "0x1", "blockNumber": U64::from(it.block), "logs": it.logs()})
            })),
            "eth_getTransactionByHash" => json!(named().map(|it| match &it.payment {
                Payment::Permit(permit) => {
                    let call = permit.settlement(Bytes::new(), U256::from(it.amount));
                    json!({"to": UPTO_PROXY, "input": call.data})
                }
                _ => json!({"to": TOKEN, "input": "0x"}),
            })),
            method => panic!("the model has no {method}"),
        };
        json!({"result": result})
    }
}

/// The payer's balance and allowance are ample, so only a nonce's state needs looking up.
fn call<'a>(data: &[u8], mut movements: impl Iterator<Item = &'a Movement>) -> U256 {
    if let Ok(call) = authorizationStateCall::abi_decode(data) {
        return U256::from(movements.any(|it| it.payment.id() == call.nonce));
    }
    let Ok(call) = nonceBitmapCall::abi_decode(data) else { return U256::MAX };
    let nonces = movements.map(|it| U256::from_be_bytes(it.payment.id().0));
    let bits = nonces.filter(|nonce| *nonce >> 8 == call.word);
    bits.map(|nonce| U256::ONE << nonce.byte(0)).sum()
}

fn matches(filter: &Value, topics: &Value) -> bool {
    filter.as_array().unwrap().iter().enumerate().all(|(index, wanted)| {
        wanted.as_array().map_or(*wanted == topics[index], |any| any.contains(&topics[index]))
    })
}
