//! Turns a program's real options into a test's, which reach no service and no real books.

use super::URL;
use crate::common::*;

const PAY_TO: &str = "0x000000000000000000000000000000000005e11e";

/// Each names a chain, a service or a store.
const REPLACED: [&str; 17] = [
    "chain",
    "token",
    "rpcurl",
    "facilitator",
    "exact",
    "relayer",
    "relaying",
    "walletfactories",
    "onchainproof",
    "drivers",
    "webhook",
    "store",
    "isused",
    "markused",
    "releaseused",
    "http",
    "minconfirmations",
];

/// Take out the options in `remove`, and add those in `add`.
#[apply(to_binding!)]
pub struct Substitution {
    remove: Vec<String>,
    add: Object,
    /// Requests to it are for the test network.
    url: &'static str,
}

/// `names` are those of the options that were given.
pub fn for_gate(names: Vec<String>) -> Result<Substitution, Error> {
    let fix = |name: &str| match fold(name).as_str() {
        "accept" => Some("A test gate sells for test USDC alone, so give it one `amount`"),
        "channels" | "refunds" => Some("It needs a chain: leave it out, or use farebox sandbox"),
        _ => None,
    };
    if let Some((name, fix)) = names.iter().find_map(|name| Some((name, fix(name)?))) {
        return Err(Error::config(format!("`{name}` cannot be given to a test gate. {fix}.")));
    }
    let fixed =
        json!({"chain": "base-sepolia", "token": "USDC", "facilitator": URL, "rpcUrl": URL});
    let usual =
        [(&["amount", "price"][..], "amount", json!("0.01")), (&["payto"], "payTo", json!(PAY_TO))];
    Ok(substitute(names, fixed, &usual))
}

/// `key` is used unless the options have their own.
pub fn for_buyer(names: Vec<String>, key: String) -> Substitution {
    let policy =
        json!({"chains": "base-sepolia", "maxAmount": "1000000", "maxTotal": "1000000000"});
    let usual = [
        (&["key", "signer"][..], "key", json!(key)),
        (&["policy"], "policy", policy),
        (&["maxretries"], "maxRetries", json!(0)),
    ];
    substitute(names, json!({"rpcUrl": URL}), &usual)
}

/// Each of `usual` is added unless one of its spellings was given.
fn substitute(
    mut names: Vec<String>,
    fixed: Value,
    usual: &[(&[&str], &str, Value)],
) -> Substitution {
    let mut add = fixed.as_object().cloned().unwrap_or_default();
    for (spellings, name, value) in usual {
        if !names.iter().any(|given| spellings.contains(&fold(given).as_str())) {
            add.insert((*name).into(), value.clone());
        }
    }
    names.retain(|name| REPLACED.contains(&fold(name).as_str()));
    Substitution { remove: names, add, url: URL }
}
