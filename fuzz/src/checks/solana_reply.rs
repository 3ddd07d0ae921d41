//! Every verdict on a Solana payment rests on something that the right cluster's node has shown.

use crate::host::{Script, Scripted};
use crate::parties::{MINT, NOW, SOLANA_SELLER, URL};
use alloy_primitives::U256;
use farebox_core::internals::amount::parse_units;
use farebox_core::internals::presets::SOLANA_DEVNET;
use farebox_core::internals::svm::evidence::{Fate, Inquiry, Seen};
use farebox_core::internals::svm::programs::{TOKEN, TOKEN_2022, token_account};
use farebox_core::internals::svm::proof::Destination;
use farebox_core::internals::svm::{Address, Commitment, Node, Simulation, Transaction};
use pollster::block_on;
use serde_json::Value;
use std::sync::LazyLock;

/// The buyer's own transfer to the seller.
static GENUINE: LazyLock<Transaction> = LazyLock::new(|| {
    let seed: Value = include_str!("../../seeds/solana_reply/proof.json").parse().unwrap();
    transaction_in(&seed["getTransaction"][0]["body"]["result"])
});

static SELLERS_ACCOUNTS: LazyLock<[Address; 2]> =
    LazyLock::new(|| [TOKEN, TOKEN_2022].map(|it| token_account(SOLANA_SELLER, MINT, it)));

pub fn check(text: &str) -> bool {
    let Some(script) = Script::parse(text) else { return false };
    let mut is_believed = false;
    for check in [check_proof, check_fate, check_simulation, check_mint] {
        let (host, genesis) = (Scripted::new(&script), &SOLANA_DEVNET["solana:".len()..]);
        if check(&host, Node::new(URL, genesis)) {
            let shown = host.results("getGenesisHash").pop().unwrap();
            assert!(shown.as_str().unwrap().starts_with(genesis));
            is_believed = true;
        }
    }
    is_believed
}

fn check_proof(host: &Scripted, node: Node) -> bool {
    let (id, commitment) = (GENUINE.signatures()[0], Commitment::Finalized);
    let destination = Destination { node, mint: Some(MINT), recipient: SOLANA_SELLER, commitment };
    let Ok(Some(transfer)) = block_on(destination.transfer(host, &id)) else { return false };
    let shown = host.results("getTransaction").pop().unwrap();
    let transaction = transaction_in(&shown);
    assert_eq!(transaction.signatures()[0], id);
    assert_eq!(transaction.fee_payer().to_string(), transfer.sender);
    let copy = Transaction::decode(&transaction.encode()).unwrap();
    assert_eq!(copy.message(), transaction.message());

    let Some(received) = transfer.received.ok().filter(|it| !it.is_zero()) else { return false };
    let meta = &shown["meta"];
    assert_eq!(meta.get("err"), Some(&Value::Null));
    let listed = transaction.accounts().iter().map(|it| Value::from(it.to_string()));
    let loaded = meta["loadedAddresses"]["writable"].as_array().into_iter().flatten().cloned();
    let accounts: Vec<Value> = listed.chain(loaded).collect();
    let index_of = |account: &Address| accounts.iter().position(|it| *it == account.to_string());
    let index = SELLERS_ACCOUNTS.iter().find_map(index_of).unwrap();
    // An account that the transaction made has no balance before it.
    let balance = |key: &str| -> U256 {
        let entry =
            meta[key].as_array().into_iter().flatten().find(|it| it["accountIndex"] == index);
        let amount = entry.map_or("0", |it| it["uiTokenAmount"]["amount"].as_str().unwrap());
        parse_units(amount).unwrap()
    };
    assert!(received <= balance("postTokenBalances").saturating_sub(balance("preTokenBalances")));
    true
}

fn check_fate(host: &Scripted, node: Node) -> bool {
    let (transaction, commitment) = (&*GENUINE, Commitment::Confirmed);
    let inquiry = Inquiry { host, node: &node, transaction, account: MINT, commitment };
    match block_on(inquiry.fate(&Seen::Between(NOW..=NOW))) {
        Ok(Fate::Executed(id, executed)) => {
            assert_eq!(id, GENUINE.signatures()[0]);
            let shown = host.results("getTransaction").pop().unwrap();
            assert_eq!(executed.succeeded(), shown["meta"].get("err").unwrap().is_null());
        }
        Ok(Fate::Expired) => {
            assert_eq!(host.results("isBlockhashValid")[0]["value"], false);
            assert!(host.results("getBlockTime")[0].as_u64().unwrap() > NOW / 1000);
            let history = host.results("getSignaturesForAddress").remove(0);
            let is_recent =
                |it: &&Value| it["blockTime"].as_u64().is_none_or(|time| time >= NOW / 1000);
            let mut recent = history.as_array().unwrap().iter().take_while(is_recent);
            assert!(recent.all(|it| it["signature"] != GENUINE.signatures()[0].to_string()));
        }
        Ok(Fate::Undecided) | Err(_) => return false,
    }
    true
}

fn check_simulation(host: &Scripted, node: Node) -> bool {
    let Ok((simulation, _)) = block_on(node.simulate(host, &GENUINE)) else { return false };
    let shown = host.results("simulateTransaction").pop().unwrap();
    let has_no_error = shown["value"].get("err") == Some(&Value::Null);
    assert_eq!(simulation == Simulation::Succeeds, has_no_error);
    true
}

fn check_mint(host: &Scripted, node: Node) -> bool {
    let Ok(Some((program, _))) = block_on(node.mint(host, MINT)) else { return false };
    assert!([TOKEN, TOKEN_2022].contains(&program));
    assert_eq!(host.results("getAccountInfo")[0]["value"]["owner"], program.to_string());
    true
}

fn transaction_in(shown: &Value) -> Transaction {
    Transaction::decode(shown["transaction"][0].as_str().unwrap()).unwrap()
}
