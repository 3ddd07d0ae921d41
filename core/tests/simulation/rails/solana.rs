//! A Solana cluster, and a node that may fail, lag or drop what it is sent.

use super::{Cheque, Execution};
use crate::answers::Obstacle;
use crate::checks::TransferLog;
use crate::scenario::Rail;
use crate::world::World;
use alloy_primitives::{B256, keccak256};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::{Signer, SigningKey};
use farebox_core::internals::presets::SOLANA_DEVNET;
use farebox_core::internals::svm::programs::{
    LIGHTHOUSE, TOKEN, memo, set_unit_limit, set_unit_price, token_account, transfer_tokens,
};
use farebox_core::internals::svm::{Address, Hash, Mint, Signature, Transaction, proof, sponsored};
use farebox_core::internals::transfer::SIGNED_PROOF;
use serde_json::{Value, json};
use std::sync::LazyLock;

const SLOT: u64 = 200;
const FINALITY: u64 = 32 * SLOT;
const SELLER: Address = Address::new_from_array([0x11; 32]);
const USDC: Address = Address::from_str_const("4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU");
const FIXED_LOADER: &str = "BPFLoader2111111111111111111111111111111111";

static BUYER: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_bytes(&[1; 32]));
static SPONSOR: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_bytes(&[2; 32]));
static WALLET: LazyLock<SigningKey> = LazyLock::new(|| SigningKey::from_bytes(&[3; 32]));
static WALLETS_TOKENS: LazyLock<String> =
    LazyLock::new(|| token_account(address(&WALLET), USDC, TOKEN).to_string());

fn address(key: &SigningKey) -> Address {
    key.verifying_key().to_bytes().into()
}

fn sign(key: &SigningKey, message: &[u8]) -> Signature {
    key.sign(message).to_bytes().into()
}

fn signed(transaction: &Transaction, key: &SigningKey) -> Transaction {
    transaction.clone().with_signature(address(key), sign(key, transaction.message()))
}

pub fn options(rail: Rail) -> Value {
    let relayer = (rail == Rail::SolanaRelayed).then(|| SPONSOR.to_keypair_bytes().to_vec());
    json!({"chain": SOLANA_DEVNET, "payTo": SELLER.to_string(), "relayer": relayer})
}

pub fn refund_key() -> Value {
    json!(WALLET.to_keypair_bytes().to_vec())
}

pub fn supported() -> Value {
    let extra = json!({"feePayer": address(&SPONSOR).to_string()});
    json!({"kinds": [{"x402Version": 2, "scheme": "exact", "network": SOLANA_DEVNET, "extra": extra}]})
}

pub fn nonce_of(transaction: &Value) -> B256 {
    keccak256(Transaction::decode(transaction.as_str().unwrap()).unwrap().message())
}

/// The model's blockhashes begin with the time at which they end.
fn blockhash_until(expires_at: u64) -> Hash {
    let mut blockhash = [0; 32];
    blockhash[..8].copy_from_slice(&expires_at.to_be_bytes());
    blockhash.into()
}

fn end_of(blockhash: &Hash) -> u64 {
    u64::from_be_bytes(*blockhash.as_ref().first_chunk().unwrap())
}

/// The transaction, if it is the refund wallet's.
fn as_refund(encoded: &Value) -> Option<Transaction> {
    Transaction::decode(encoded.as_str().unwrap()).filter(|it| it.fee_payer() == address(&WALLET))
}

pub fn issue(rail: Rail, ticket: &str, expires_at: u64) -> (Cheque, Value) {
    let blockhash = blockhash_until(expires_at);
    let mint = Mint { address: USDC, decimals: 6, symbol: None, program: None };
    let transfer = transfer_tokens(&mint, TOKEN, address(&BUYER), SELLER, 50_000);
    let (destination, note) = (transfer.accounts[2].pubkey, format!("{:x}", keccak256(ticket)));

    let (scheme, whole, payload, expires_at) = if rail == Rail::SolanaProof {
        let calls = [transfer, memo(&note)];
        let unsigned = Transaction::compile(address(&BUYER), &calls, blockhash).unwrap();
        let whole = signed(&unsigned, &BUYER);
        let id = whole.signatures()[0].to_string();
        let signature = sign(&BUYER, proof::message(SOLANA_DEVNET, &id, SELLER, ticket).as_bytes());
        (SIGNED_PROOF, whole, json!({"txHash": id, "signature": signature.to_string()}), u64::MAX)
    } else {
        let unsigned = if note.ends_with(['0', '1', '2', '3']) {
            // As Phantom does, with a guard on the fee payer's balance.
            let mut guard = memo("\u{5}");
            guard.program_id = LIGHTHOUSE;
            guard.accounts.push(transfer.accounts[1].clone());
            guard.accounts[0].pubkey = address(&SPONSOR);
            let calls = [set_unit_limit(30_000), set_unit_price(1), guard, transfer, memo(&note)];
            Transaction::compile(address(&SPONSOR), &calls, blockhash)
        } else {
            sponsored::compose(address(&SPONSOR), transfer, &note, 0, blockhash)
        };
        let partial = signed(&unsigned.unwrap(), &BUYER);
        ("exact", signed(&partial, &SPONSOR), json!({"transaction": partial.encode()}), expires_at)
    };
    let index = whole.accounts().iter().position(|account| *account == destination);
    let shown = json!({
        "transaction": [whole.encode(), "base64"],
        "meta": {
            "preBalances": [],
            "postBalances": [],
            "postTokenBalances": [{"accountIndex": index, "uiTokenAmount": {"amount": "50000"}}],
        },
    });
    let (nonce, transaction) = (keccak256(whole.message()), whole.signatures()[0].to_string());
    let accepted = json!({"scheme": scheme, "network": SOLANA_DEVNET, "asset": USDC.to_string()});
    (
        Cheque { nonce, transaction, expires_at, shown },
        json!({"accepted": accepted, "payload": payload}),
    )
}

fn show(execution: &Execution) -> Value {
    let mut shown = execution.cheque.shown.clone();
    shown["blockTime"] = (execution.at / 1000).into();
    shown["meta"]["err"] = json!((!execution.succeeded).then_some("InstructionError"));
    shown
}

impl World {
    fn note_refund(&mut self, nonce: B256, refund: &Transaction) {
        // The transfer comes last: its tag, the amount and the decimals.
        let transfer = refund.message().windows(10).rfind(|it| (it[0], it[9]) == (12, 6)).unwrap();
        let amount = u64::from_le_bytes(transfer[1..9].try_into().unwrap());
        assert!(refund.accounts().contains(&token_account(address(&BUYER), USDC, TOKEN)));
        let cheque = Cheque {
            nonce,
            transaction: refund.signatures()[0].to_string(),
            expires_at: end_of(refund.blockhash()),
            shown: json!({
                "transaction": [refund.encode(), "base64"],
                "meta": {"preBalances": [], "postBalances": [], "postTokenBalances": []},
            }),
        };
        self.ledger.issued.insert(nonce, cheque);
        self.ledger.refunds.insert(nonce, (address(&BUYER).to_string(), amount));
    }

    pub(super) fn answer_for_solana(
        &mut self,
        (request, sent_at): (usize, u64),
        call: &Value,
    ) -> Value {
        let (params, is_ailing) = (&call["params"], self.goes_wrong());
        let seen_until =
            self.now - if params[1]["commitment"] == "finalized" { FINALITY } else { 0 };
        let in_context = |value| json!({"context": {"slot": seen_until / SLOT}, "value": value});
        let result = match call["method"].as_str().unwrap() {
            "getGenesisHash" => json!(SOLANA_DEVNET.strip_prefix("solana:")),
            "getFirstAvailableBlock" => json!(0),
            "getSlot" => json!((self.now - FINALITY) / SLOT),
            "getBlockTime" => json!(params[0].as_u64().unwrap() * SLOT / 1000),
            "getLatestBlockhash" => {
                let blockhash = blockhash_until(self.now + self.scenario.validity_seconds * 1000);
                in_context(json!({"blockhash": blockhash.to_string()}))
            }
            "isBlockhashValid" => {
                let ends_at = end_of(&params[0].as_str().unwrap().parse().unwrap());
                // A finalized slot has not heard of the newest blockhashes either.
                let made_at = ends_at - self.scenario.validity_seconds * 1000;
                in_context(json!((made_at..ends_at).contains(&seen_until)))
            }
            "getSignaturesForAddress" if is_ailing => {
                return json!({"error": {"code": -32016, "message": "slot not reached"}});
            }
            "getSignaturesForAddress" => (self.ledger.executions.iter().rev())
                .map(|Execution { cheque, at, .. }| {
                    json!({"signature": cheque.transaction, "slot": at / SLOT, "blockTime": at / 1000})
                })
                .collect(),
            "getAccountInfo" if params[0] == LIGHTHOUSE.to_string() => {
                in_context(json!({"owner": FIXED_LOADER, "data": ["", "base64"]}))
            }
            "getAccountInfo" => {
                // The refund wallet's token account, or the buyer's, which at times has enough for only one payment.
                let balance: u64 = match is_ailing {
                    _ if self.is_wallet_empty() && params[0] == *WALLETS_TOKENS => 0,
                    true => 50_000,
                    false => 1 << 40,
                };
                let data = STANDARD.encode([&[0; 64][..], &balance.to_le_bytes()].concat());
                in_context(json!({"owner": TOKEN.to_string(), "data": [data, "base64"]}))
            }
            "getTransaction" => {
                let found = self.ledger.find_transaction(&params[0]);
                json!(found.filter(|it| it.at <= seen_until && !is_ailing).map(show))
            }
            "simulateTransaction" if as_refund(&params[0]).is_some() => {
                let error = self.is_wallet_empty().then(|| json!({"InstructionError": [4, {"Custom": 1}]}));
                in_context(json!({"err": error}))
            }
            "simulateTransaction" => {
                let error = self.obstacle(nonce_of(&params[0])).map(|obstacle| match obstacle {
                    Obstacle::Spent => json!("AlreadyProcessed"),
                    Obstacle::Expired => json!("BlockhashNotFound"),
                    Obstacle::Unfunded => json!({"InstructionError": [2, {"Custom": 1}]}),
                });
                in_context(json!({"err": error}))
            }
            "sendTransaction" => {
                let nonce = nonce_of(&params[0]);
                as_refund(&params[0]).into_iter().for_each(|it| self.note_refund(nonce, &it));
                if !is_ailing {
                    self.broadcast(TransferLog { nonce, request, sent_at }, |_, _| {});
                }
                json!(self.ledger.issued[&nonce].transaction)
            }
            method => panic!("the model has no {method}"),
        };
        json!({"result": result})
    }
}
