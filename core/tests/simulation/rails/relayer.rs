//! A node's pool of the relayer's and the refund wallet's transactions. Fees jump, and the node
//! forgets what it was sent, or refuses one payment for good.

use super::permit::bytes_in;
use crate::chain::block_at;
use crate::channels::contract::Call;
use crate::checks::TransferLog;
use crate::refunds::refund_address;
use crate::world::World;
use alloy_primitives::{Address, B256, Bytes, U64, U256, keccak256};
use alloy_rlp::{Header, PayloadView, decode_exact};
use alloy_sol_types::SolCall;
use farebox_core::chain::evm::Signer;
use farebox_core::chain::evm::authorization::Authorization;
use farebox_core::internals::channel::CHANNELS;
use farebox_core::internals::proof::transferCall;
use farebox_core::internals::signature::address_of;
use k256::ecdsa::{RecoveryId, Signature, VerifyingKey};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::LazyLock;

pub const RELAYER_KEY: B256 = B256::repeat_byte(9);

const GWEI: u64 = 1_000_000_000;

pub fn relayer_address() -> Address {
    static ADDRESS: LazyLock<Address> =
        LazyLock::new(|| Signer::from_key(&RELAYER_KEY).unwrap().address());
    *ADDRESS
}

/// What a transaction does.
enum Act {
    FillsNonce,
    Settles(Authorization, TransferLog),
    /// The refund wallet's plain transfer, which no contract would refuse a second time.
    Transfers(transferCall),
    CallsChannels(Vec<Call>),
}

struct Waiting {
    hash: B256,
    fee: u64,
    act: Act,
    /// As a block lists it.
    shown: Value,
}

struct Mined {
    hash: B256,
    block: u64,
    shown: Value,
    receipt: Value,
}

#[derive(Default)]
struct Account {
    /// By nonce.
    waiting: BTreeMap<u64, Waiting>,
    /// One for each nonce.
    mined: Vec<Mined>,
}

const RELAYER: usize = 0;
const WALLET: usize = 1;

#[derive(Default)]
pub struct Pool {
    accounts: [Account; 2],
    /// Until the refund wallet has asked for a nonce, no signer need be recovered.
    has_wallet_asked: bool,
    /// How far the base fee is above one gwei.
    surge: u64,
    is_mining: bool,
    /// The nonce of a payment that the node no longer takes.
    screened: Option<B256>,
    /// Until then the node refuses every request for its rate.
    pub(super) limited_until: u64,
}

impl Pool {
    fn base_fee(&self) -> u64 {
        GWEI + self.surge
    }

    fn mined(&self) -> impl Iterator<Item = &Mined> {
        self.accounts.iter().flat_map(|account| &account.mined)
    }
}

impl Account {
    fn next_to_mine(&self) -> u64 {
        self.mined.len() as u64
    }

    fn next(&self) -> Option<&Waiting> {
        self.waiting.get(&self.next_to_mine())
    }
}

/// Who signed the EIP-1559 transaction that has these fields.
fn signer_of(fields: &[&[u8]]) -> Address {
    let (mut signed, unsigned) = (vec![2], fields[..9].concat());
    Header { list: true, payload_length: unsigned.len() }.encode(&mut signed);
    signed.extend(unsigned);
    let [parity, r, s] = [9, 10, 11].map(|at| decode_exact::<U256>(fields[at]).unwrap());
    let signature = Signature::from_scalars(r.to_be_bytes::<32>(), s.to_be_bytes::<32>()).unwrap();
    let id = RecoveryId::from_byte(parity.to()).unwrap();
    address_of(&VerifyingKey::recover_from_prehash(&keccak256(signed)[..], &signature, id).unwrap())
}

fn number_in(tag: &Value) -> Option<u64> {
    tag.as_str()?.parse::<U64>().ok().map(|number| number.to())
}

fn refusal(message: &str) -> Value {
    json!({"error": {"code": -32000, "message": message}})
}

impl World {
    /// `None` for a question that is not about sending.
    pub(super) fn answer_for_relayer(
        &mut self,
        cause: (usize, u64),
        request: &Value,
    ) -> Option<Value> {
        let (params, lags) = (&request["params"], self.goes_wrong());
        let result = match request["method"].as_str().unwrap() {
            "eth_estimateGas" => {
                let payment = self.payment_in(&bytes_in(&params[0]["data"]));
                if payment.is_some_and(|it| self.chain.reverts(&it, self.now).is_some()) {
                    return Some(refusal("execution reverted"));
                }
                json!(U64::from(100_000))
            }
            "eth_getBlockByNumber" => {
                let mut block = self.answer_rpc(request);
                block["result"]["baseFeePerGas"] = json!(U64::from(self.pool.base_fee()));
                if params[1] == true {
                    let mined =
                        self.pool.mined().filter(|it| Some(it.block) == number_in(&params[0]));
                    block["result"]["transactions"] = mined.map(|it| it.shown.clone()).collect();
                }
                return Some(block);
            }
            "eth_maxPriorityFeePerGas" => json!(U64::from(GWEI / 10)),
            "eth_getBalance" => json!(if lags && self.chance(30) { U256::ZERO } else { U256::MAX }),
            "eth_getTransactionCount" => {
                let is_wallet = params[0].as_str().unwrap().parse() == Ok(refund_address());
                self.pool.has_wallet_asked |= is_wallet;
                let account = &self.pool.accounts[if is_wallet { WALLET } else { RELAYER }];
                if let Some(block) = number_in(&params[1]) {
                    let count = account.mined.iter().filter(|it| it.block <= block).count();
                    return Some(json!({"result": U64::from(count)}));
                }
                let mut count = account.next_to_mine();
                while params[1] == "pending" && account.waiting.contains_key(&count) {
                    count += 1;
                }
                json!(U64::from(count.saturating_sub(lags.into())))
            }
            "eth_sendRawTransaction" if lags && self.chance(30) => {
                return Some(refusal("insufficient funds for gas * price + value"));
            }
            "eth_sendRawTransaction" => return Some(self.accept(cause, &bytes_in(&params[0]))),
            "eth_getTransactionReceipt" if !lags => {
                let hash: B256 = params[0].as_str().unwrap().parse().unwrap();
                self.pool.mined().find(|it| it.hash == hash)?.receipt.clone()
            }
            _ => return None,
        };
        Some(json!({"result": result}))
    }

    /// The payment or the refund that a call settles, with the amount that it moves.
    fn payment_in(&self, data: &[u8]) -> Option<Authorization> {
        let words: Vec<_> = data.get(4..)?.chunks_exact(32).map(B256::from_slice).collect();
        if data.starts_with(&transferCall::SELECTOR) {
            return None;
        } else if words[0] == refund_address().into_word() {
            return Some(Authorization {
                from: refund_address(),
                to: Address::from_word(words[1]),
                value: words[2].into(),
                valid_after: words[3].into(),
                valid_before: words[4].into(),
                nonce: words[5],
            });
        }
        let mut found = words.iter().find_map(|word| self.chain.signed.get(word)).unwrap().clone();
        if self.scenario.rail.is_metered() {
            found.value = words[4].into();
        }
        Some(found)
    }

    fn accept(&mut self, (request, sent_at): (usize, u64), raw: &Bytes) -> Value {
        let Ok(PayloadView::List(fields)) = Header::decode_raw(&mut &raw[1..]) else {
            panic!("not a transaction")
        };
        let [nonce, fee, gas] = [1, 3, 4].map(|index| decode_exact::<u64>(fields[index]).unwrap());
        let (hash, data) = (keccak256(raw), decode_exact::<Bytes>(fields[7]).unwrap());
        let is_wallet = self.pool.has_wallet_asked && signer_of(&fields) == refund_address();
        let (sender, from) =
            if is_wallet { (WALLET, refund_address()) } else { (RELAYER, relayer_address()) };
        let to = decode_exact::<Address>(fields[5]).unwrap();
        let act = if to == CHANNELS {
            Act::CallsChannels(Call::read(&data))
        } else if let Some(it) = self.payment_in(&data) {
            Act::Settles(it.clone(), TransferLog { nonce: it.nonce, request, sent_at })
        } else {
            transferCall::abi_decode(&data).map_or(Act::FillsNonce, Act::Transfers)
        };
        if nonce < self.pool.accounts[sender].next_to_mine() {
            return refusal("nonce too low");
        }
        if let (Act::Settles(authorization, _), RELAYER) = (&act, sender) {
            if self.pool.screened.is_none() && self.is_stormy() && self.chance(8) {
                self.pool.screened = Some(authorization.nonce);
                self.history.count("screened");
            }
            if self.pool.screened == Some(authorization.nonce) {
                return refusal("transaction rejected by policy");
            }
        }
        match self.pool.accounts[sender].waiting.get(&nonce) {
            Some(rival) if rival.hash == hash => return refusal("already known"),
            Some(rival) if fee < rival.fee + rival.fee / 10 => {
                return refusal("replacement transaction underpriced");
            }
            Some(_) => self.history.count("replacements"),
            None => {}
        }
        if let Act::Settles(authorization, cause) = &act {
            self.tempt_front_runner(authorization, *cause);
        }
        let shown = json!({
            "hash": hash,
            "from": from,
            "nonce": U64::from(nonce),
            "gas": U64::from(gas),
            "to": to,
            "input": data,
        });
        self.pool.accounts[sender].waiting.insert(nonce, Waiting { hash, fee, act, shown });
        self.keep_mining();
        json!({"result": hash})
    }

    /// After the storm the fee stays as it is, so a block would change nothing for a cheap transaction.
    fn keep_mining(&mut self) {
        let least = if self.is_stormy() { 0 } else { self.pool.base_fee() };
        let mut next = self.pool.accounts.iter().filter_map(Account::next);
        if !self.pool.is_mining && next.any(|it| it.fee >= least) {
            self.pool.is_mining = true;
            self.mine(0, Self::mine_pool);
        }
    }

    fn mine_pool(&mut self) {
        if self.is_stormy() && self.chance(30) {
            match self.rng.u8(..3) {
                0 => self.pool.accounts.iter_mut().for_each(|it| drop(it.waiting.pop_first())),
                _ => self.pool.surge = self.rng.choice([0, 2, 9]).unwrap() * GWEI,
            }
        }
        let (base_fee, block) = (self.pool.base_fee(), block_at(self.now));
        for sender in [RELAYER, WALLET] {
            while self.pool.accounts[sender].next().is_some_and(|next| next.fee >= base_fee) {
                let account = &mut self.pool.accounts[sender];
                let Waiting { hash, act, shown, .. } =
                    account.waiting.remove(&account.next_to_mine()).unwrap();
                let logs = self.execute(act, hash);
                let receipt = json!({
                    "status": U64::from(logs.is_some()),
                    "blockNumber": U64::from(block),
                    "logs": logs.unwrap_or_default(),
                });
                self.pool.accounts[sender].mined.push(Mined { hash, block, shown, receipt });
            }
        }
        self.pool.is_mining = false;
        self.keep_mining();
    }

    /// A transaction's logs. `None` if it reverts.
    fn execute(&mut self, act: Act, hash: B256) -> Option<Vec<Value>> {
        match act {
            Act::Settles(it, cause) => self
                .transfer(&it, cause, hash)
                .then(|| self.chain.spendings.last().unwrap().logs())
                .or_else(|| self.skip(&it, hash)),
            Act::Transfers(_) if self.is_wallet_empty() => None,
            Act::Transfers(transferCall { to, value }) => {
                self.history.count("refunds by the wallet's own transfer");
                self.repay(hash.to_string(), to.to_string(), value.to());
                let event = keccak256("Transfer(address,address,uint256)");
                Some(vec![json!({
                    "address": self.chain.token,
                    "topics": [event, refund_address().into_word(), to.into_word()],
                    "data": B256::from(value),
                    "transactionHash": hash,
                })])
            }
            Act::CallsChannels(calls) => self.mine_calls(&calls).then(Vec::new),
            Act::FillsNonce => {
                self.history.count("filled nonces");
                Some(Vec::new())
            }
        }
    }
}
