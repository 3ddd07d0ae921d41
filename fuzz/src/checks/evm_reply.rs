//! Every verdict on an EVM payment rests on something that the right chain's node has shown.

use crate::host::{Script, Scripted};
use crate::parties::{CHAIN_ID, NOW, PRICE, SELLER, TOKEN, URL};
use alloy_primitives::{Address, B256, Bytes, U64, U256, keccak256};
use farebox_core::chain::evm::authorization::Authorization;
use farebox_core::internals::evidence::{Fate, Inquiry};
use farebox_core::internals::grant::Grant;
use farebox_core::internals::permit_evidence::Draw;
use farebox_core::internals::permit2::{EXACT_PROXY, Permit};
use farebox_core::internals::proof::Destination;
use farebox_core::internals::{Confirmations, Node};
use pollster::block_on;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::LazyLock;

const TRANSFER: &str = "Transfer(address,address,uint256)";

static AUTHORIZATION: LazyLock<Authorization> =
    LazyLock::new(|| signed_in(include_str!("../../seeds/payment/eip3009.json"), "authorization"));

static PERMIT: LazyLock<Permit> = LazyLock::new(|| {
    signed_in(include_str!("../../seeds/payment/permit2.json"), "permit2Authorization")
});

fn signed_in<T: DeserializeOwned>(payment: &str, key: &str) -> T {
    read(&payment.parse::<Value>().unwrap()["payload"][key]).unwrap()
}

pub fn check(text: &str) -> bool {
    let Some(script) = Script::parse(text) else { return false };
    check_authorization(&script) | check_permit(&script) | check_proof(&script)
}

fn check_authorization(script: &Script) -> bool {
    let (host, Authorization { from, nonce, .. }) = (Scripted::new(script), &*AUTHORIZATION);
    let fate = fate_of(&Grant::Authorization(AUTHORIZATION.clone()), &host);
    let is_ours = |log: &Value, event| is_event(log, event, [from.into_word(), *nonce]);
    match fate {
        Fate::Transferred(_) => {
            let logs = logs_of_success(&host);
            let used = logs.iter().position(|it| is_ours(it, "AuthorizationUsed(address,bytes32)"));
            let next = logs[used.unwrap() + 1..].iter().find(|it| is_from_token(it));
            assert_eq!(paid_in(next.unwrap(), *from), Some(U256::from(PRICE)));
        }
        Fate::Canceled => {
            let event = "AuthorizationCanceled(address,bytes32)";
            assert!(found_logs(&host).iter().any(|log| is_ours(log, event)));
        }
        Fate::Expired => {
            let is_false = |it: &Value| word_in(it) == Some(U256::ZERO);
            assert!(host.results("eth_call").iter().any(is_false));
        }
        Fate::Short(_) | Fate::SpentOtherwise | Fate::Undecided => {}
    }
    fate != Fate::Undecided
}

fn check_permit(script: &Script) -> bool {
    let (host, price) = (Scripted::new(script), U256::from(PRICE));
    let fate = fate_of(&Grant::Permit(Draw { permit: PERMIT.clone(), amount: price }), &host);
    if let Fate::Transferred(hash) = fate {
        assert!(found_logs(&host).iter().any(|log| read(&log["transactionHash"]) == Some(hash)));
        let is_payment = |log: &Value| paid_in(log, PERMIT.from) == Some(price);
        assert!(logs_of_success(&host).iter().any(is_payment));
        let transaction = host.results("eth_getTransactionByHash").pop().unwrap();
        assert_eq!(read(&transaction["to"]), Some(EXACT_PROXY));
        let input: Bytes = read(&transaction["input"]).unwrap();
        assert!(input.windows(32).any(|word| word == B256::from(PERMIT.nonce)));
    }
    fate != Fate::Undecided
}

fn check_proof(script: &Script) -> bool {
    let (host, node) = (Scripted::new(script), Node::new(URL, CHAIN_ID));
    let destination = Destination {
        node,
        token: Some(TOKEN),
        recipient: SELLER,
        confirmations: Confirmations::Blocks(2),
    };
    let Ok(Some(transfer)) = block_on(destination.transfer(&host, B256::ZERO)) else {
        return false;
    };
    assert_is_our_chain(&host);
    let Ok(received) = transfer.received else { return false };
    let sender: Address = transfer.sender.parse().unwrap();
    let transaction = host.results("eth_getTransactionByHash").pop().unwrap();
    assert_eq!([&transaction["from"], &transaction["to"]].map(read), [Some(sender), Some(TOKEN)]);
    let logs = logs_of_success(&host);
    let amounts = logs.iter().filter_map(|log| paid_in(log, sender));
    assert!(amounts.reduce(U256::saturating_add) >= Some(received));
    true
}

fn fate_of(authorization: &Grant, host: &Scripted) -> Fate {
    let node = &Node::new(URL, CHAIN_ID);
    let inquiry = Inquiry {
        host,
        node,
        token: TOKEN,
        authorization,
        confirmations: Confirmations::Blocks(1),
    };
    let fate = block_on(inquiry.fate(NOW, None)).unwrap_or(Fate::Undecided);
    if fate != Fate::Undecided {
        assert_is_our_chain(host);
    }
    if fate == Fate::Expired {
        let blocks = host.results("eth_getBlockByNumber");
        let latest = blocks.iter().filter_map(|block| read::<U64>(&block["timestamp"])).max();
        assert!(latest >= Some(U64::from(authorization.expires_at() / 1000)));
    }
    fate
}

fn assert_is_our_chain(host: &Scripted) {
    assert_eq!(host.results("eth_chainId").last().and_then(read), Some(U64::from(CHAIN_ID)));
}

fn logs_of_success(host: &Scripted) -> Vec<Value> {
    let receipt = host.results("eth_getTransactionReceipt").pop().unwrap();
    assert_eq!(read(&receipt["status"]), Some(U64::ONE));
    read(&receipt["logs"]).unwrap()
}

fn found_logs(host: &Scripted) -> Vec<Value> {
    host.results("eth_getLogs").iter().filter_map(read::<Vec<Value>>).flatten().collect()
}

/// What a log says that `from` has paid the seller. As in the ABI, an address is the end of its word.
fn paid_in(log: &Value, from: Address) -> Option<U256> {
    let [event, parties @ ..]: [B256; 3] = read(&log["topics"])?;
    let is_transfer =
        event == keccak256(TRANSFER) && parties.map(Address::from_word) == [from, SELLER];
    word_in(&log["data"]).filter(|_| is_transfer && is_from_token(log))
}

fn is_event(log: &Value, event: &str, [first, second]: [B256; 2]) -> bool {
    is_from_token(log) && read(&log["topics"]) == Some([keccak256(event), first, second])
}

fn is_from_token(log: &Value) -> bool {
    read(&log["address"]) == Some(TOKEN)
}

fn word_in(data: &Value) -> Option<U256> {
    Some(U256::from_be_bytes::<32>(*read::<Bytes>(data)?.first_chunk()?))
}

fn read<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}
