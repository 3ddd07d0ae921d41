//! A model of a chain with an EIP-3009 token, and of an RPC node that may lag, be pruned, or
//! allow only a few blocks of logs.

use crate::answers::Obstacle;
use crate::refunds::refund_address;
use crate::world::{START, World};
use alloy_primitives::{Address, B256, Bytes, U64, U256, address, keccak256};
use farebox_core::chain::evm::authorization::Authorization;
use farebox_core::internals::channel::CHANNELS;
use farebox_core::internals::permit2::{EXACT_PROXY, PERMIT2, UPTO_PROXY};
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub const RPC_URL: &str = "http://rpc.invalid";
pub const CHAIN_ID: u64 = 84532;
pub const TOKEN: Address = address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e");
/// A token that succeeds on a used nonce and moves nothing, as Paxos's do.
pub const LENIENT_TOKEN: Address = Address::repeat_byte(0x22);
pub const SELLER: Address = Address::repeat_byte(0x11);
pub const NEXT_SELLER: Address = Address::repeat_byte(0xab);
pub const PRICE: u64 = 50_000;

const BLOCK_TIME: u64 = 2_000;
const GENESIS: u64 = START - 1_000 * BLOCK_TIME;

/// The use or cancellation of a nonce.
pub struct Spending {
    token: Address,
    pub authorization: Authorization,
    pub transaction: B256,
    pub block: u64,
    pub canceled: bool,
}

/// What a node answers when it is asked for the state of an old block.
#[derive(Debug, Clone, Copy, PartialEq)]
enum OldState {
    Kept,
    Pruned,
    /// That of the newest block.
    Ignored,
}

pub struct Chain {
    pub token: Address,
    /// The receipts of transactions whose nonce the token passed over.
    skips: BTreeMap<B256, Value>,
    /// The most blocks in one query for logs.
    log_range: u64,
    old_state: OldState,
    pub spendings: Vec<Spending>,
    /// What buyers have signed, by nonce.
    pub signed: BTreeMap<B256, Authorization>,
    pub unfunded: BTreeSet<Address>,
    /// Some payer has been without funds.
    pub was_unfunded: bool,
}

pub fn until_next_block(now: u64) -> u64 {
    BLOCK_TIME - now % BLOCK_TIME
}

pub fn block_at(time: u64) -> u64 {
    (time - GENESIS) / BLOCK_TIME
}

pub fn transaction_of(authorization: &Authorization) -> B256 {
    keccak256(authorization.nonce)
}

impl Chain {
    pub fn draw(seed: u64, token: Address) -> Self {
        use OldState::*;
        let mut rng = Rng::with_seed(!seed);
        Self {
            token,
            skips: BTreeMap::new(),
            log_range: rng.choice([5, 10, 50, 10_000]).unwrap(),
            old_state: rng.choice([Kept, Kept, Pruned, Ignored]).unwrap(),
            spendings: Vec::new(),
            signed: BTreeMap::new(),
            unfunded: BTreeSet::new(),
            was_unfunded: false,
        }
    }

    /// Whether the token would accept the authorization at `now`.
    pub fn simulate(&self, authorization: &Authorization, now: u64) -> Result<(), Obstacle> {
        if authorization.valid_before <= U256::from(now / 1000) {
            Err(Obstacle::Expired)
        } else if self.find(authorization.nonce).is_some() {
            Err(Obstacle::Spent)
        } else if self.unfunded.contains(&authorization.from) {
            Err(Obstacle::Unfunded)
        } else {
            Ok(())
        }
    }

    /// Why a call of the token would revert at `now`.
    pub fn reverts(&self, authorization: &Authorization, now: u64) -> Option<Obstacle> {
        let obstacle = self.simulate(authorization, now).err();
        obstacle.filter(|it| !(matches!(it, Obstacle::Spent) && self.token == LENIENT_TOKEN))
    }

    /// Spends the nonce in the block being mined at `now`, unless it is spent already.
    pub fn spend(
        &mut self,
        authorization: &Authorization,
        transaction: B256,
        canceled: bool,
        now: u64,
    ) {
        if self.find(authorization.nonce).is_none() {
            let (authorization, block) = (authorization.clone(), block_at(now));
            self.spendings.push(Spending {
                token: self.token,
                authorization,
                transaction,
                block,
                canceled,
            });
        }
    }

    /// Whether the payer invalidated a permit, and nothing need show that it was unused till then.
    /// That takes old state, and a block with no other transfer of that payer's.
    pub fn is_obscurely_invalidated(&self, nonce: B256) -> bool {
        let Some(own) = self.find(nonce).filter(|it| it.canceled) else { return false };
        let place = |it: &Spending| (it.block, it.authorization.from);
        self.old_state != OldState::Kept
            || self.spendings.iter().any(|it| !it.canceled && place(it) == place(own))
    }

    pub fn find(&self, nonce: B256) -> Option<&Spending> {
        self.spendings.iter().find(|spending| spending.authorization.nonce == nonce)
    }
}

impl Spending {
    pub fn logs(&self) -> Vec<Value> {
        let Authorization { from, to, value, nonce, .. } = self.authorization;
        let log = |event: &str, last: B256, data: Bytes| {
            json!({
                "address": self.token,
                "topics": [keccak256(event), from.into_word(), last],
                "data": data,
                "transactionHash": self.transaction,
                "blockNumber": U64::from(self.block),
            })
        };
        if self.canceled {
            return vec![log("AuthorizationCanceled(address,bytes32)", nonce, Bytes::new())];
        }
        vec![
            log("AuthorizationUsed(address,bytes32)", nonce, Bytes::new()),
            log("Transfer(address,address,uint256)", to.into_word(), B256::from(value).into()),
        ]
    }
}

impl World {
    /// The logs of a transaction that moved nothing, if it succeeded all the same.
    pub fn skip(&mut self, it: &Authorization, transaction: B256) -> Option<Vec<Value>> {
        if self.chain.reverts(it, self.now).is_some() {
            return None;
        }
        self.history.count("used nonces passed over");
        let event = keccak256("AuthorizationAlreadyUsed(address,bytes32)");
        let logs = vec![json!({
            "address": self.chain.token,
            "topics": [event, it.from.into_word(), it.nonce],
            "data": "0x",
            "transactionHash": transaction,
        })];
        let block = U64::from(block_at(self.now));
        let receipt = json!({"status": "0x1", "blockNumber": block, "logs": logs});
        self.chain.skips.insert(transaction, receipt);
        Some(logs)
    }

    /// `None` for any question but an account's balance or allowance, or its plain transfer.
    pub fn answer_for_funds(&self, request: &Value) -> Option<Value> {
        let data: Bytes = request["params"][0]["data"].as_str()?.parse().ok()?;
        let calls = |function: &str| data.starts_with(&keccak256(function)[..4]);
        if calls("transfer(address,uint256)") && request["method"] == "eth_call" {
            return Some(match self.is_wallet_empty() {
                true => json!({"error": {"code": 3, "message": "execution reverted"}}),
                false => json!({"result": B256::with_last_byte(1)}),
            });
        }
        let is_enough = if calls("balanceOf(address)") {
            !self.chain.unfunded.contains(&Address::from_slice(&data[16..]))
        } else {
            calls("allowance(address,address)").then_some(true)?
        };
        Some(json!({"result": B256::repeat_byte(is_enough.into())}))
    }

    /// Applies the node's lasting limits: gives its refusal, or the request as it will read it.
    pub fn within_limits(&mut self, request: &Value) -> Result<Value, Value> {
        let (head, mut request) = (block_at(self.now - 1), request.clone());
        let block = |tag: &Value| tag.as_str()?.parse::<U64>().ok().map(|n| n.to::<u64>());
        let refusal = |message: String| Err(json!({"error": {"code": -32602, "message": message}}));
        let (params, range) = (&request["params"], self.chain.log_range);
        if let Some((from, to)) = block(&params[0]["fromBlock"]).zip(block(&params[0]["toBlock"]))
            && to - from >= range
        {
            self.history.count("refused ranges of logs");
            return refusal(match range {
                10 => "block range too high".into(),
                _ => format!("query exceeds max block range {range}"),
            });
        }
        if block(&params[1]).is_some_and(|number| number + 16 < head) {
            match self.chain.old_state {
                OldState::Kept => {}
                OldState::Pruned => return refusal("missing trie node".into()),
                OldState::Ignored => request["params"][1] = json!(U64::from(head)),
            }
        }
        Ok(request)
    }

    pub fn answer_rpc(&mut self, request: &Value) -> Value {
        let (params, is_ailing) = (&request["params"], self.goes_wrong());
        // A block is visible only after the instant in which it is mined.
        let head = block_at(self.now - 1);
        let block = |tag: &Value| tag.as_str().unwrap().parse::<U64>().map_or(head, |n| n.to());
        let word = |hex: &str| hex[hex.len() - 64..].parse::<B256>().unwrap();
        let result = match request["method"].as_str().unwrap() {
            "eth_chainId" => json!(U64::from(CHAIN_ID)),
            "eth_getCode" => {
                let mut contracts =
                    vec![self.chain.token, PERMIT2, EXACT_PROXY, UPTO_PROXY, CHANNELS];
                contracts.extend(
                    self.scenario.books.refunds.filter(|it| it.has_code).map(|_| refund_address()),
                );
                json!(if contracts.iter().any(|it| json!(it) == params[0]) { "0x60" } else { "0x" })
            }
            "eth_getBlockByNumber" => {
                let number = block(&params[0]);
                let timestamp = (GENESIS + number * BLOCK_TIME) / 1000;
                json!({"number": U64::from(number), "timestamp": U64::from(timestamp)})
            }
            "eth_call" if is_ailing => {
                return json!({"error": {"code": -32000, "message": "missing trie node"}});
            }
            "eth_call" => {
                let spending = self.chain.find(word(params[0]["data"].as_str().unwrap()));
                let spent = spending.is_some_and(|spending| spending.block <= block(&params[1]));
                json!(B256::with_last_byte(spent.into()))
            }
            "eth_getLogs" => {
                let blocks = block(&params[0]["fromBlock"])..=block(&params[0]["toBlock"]);
                let spending = self.chain.find(word(params[0]["topics"][2].as_str().unwrap()));
                let seen =
                    spending.filter(|spending| blocks.contains(&spending.block) && !is_ailing);
                seen.iter().map(|spending| spending.logs().remove(0)).collect()
            }
            "eth_getTransactionReceipt"
                if !is_ailing
                    && let Some(receipt) =
                        self.chain.skips.get(&word(params[0].as_str().unwrap())) =>
            {
                receipt.clone()
            }
            "eth_getTransactionReceipt" => {
                let hash = word(params[0].as_str().unwrap());
                let mut spendings = self.chain.spendings.iter().filter(|_| !is_ailing);
                json!(spendings.find(|it| it.transaction == hash).map(|it| {
                    json!({"status": "0x1", "blockNumber": U64::from(it.block), "logs": it.logs()})
                }))
            }
            method => panic!("the model has no {method}"),
        };
        json!({"result": result})
    }
}
