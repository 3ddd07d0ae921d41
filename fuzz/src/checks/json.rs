//! A request's fingerprint ignores spelling and nothing else, and raw members stay as written.

use farebox_core::internals::json::{
    RawObject, canonical, from_base64, stringify, to_base64, to_raw,
};
use serde_json::Value;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

pub fn check(text: &str) -> bool {
    assert_eq!(from_base64(&to_base64(text)).as_deref(), Some(text));
    let spelling = canonical(text);
    if let Some(object) = RawObject::parse(text) {
        assert_eq!(members(to_raw(&object).get()), members(text));
    }
    let Ok(value) = serde_json::from_str::<Value>(text) else { return false };
    let printed = stringify(&value);
    // A text that stands for itself is like no other.
    if spelling != text {
        assert_same_value(text.trim(), &spelling);
        assert_eq!(canonical(&spelling), spelling);
        assert_same_value(text.trim(), printed.get());
        assert_eq!(canonical(&format!("{value:#}")), spelling);
    }
    true
}

fn members(text: &str) -> Option<BTreeMap<String, &str>> {
    let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
    Some(members.into_iter().map(|(key, raw)| (key, raw.get())).collect())
}

/// Walks the texts themselves, since the core reads them through `Value`.
fn assert_same_value(given: &str, printed: &str) {
    if let Some(given) = members(given) {
        let printed = members(printed).expect("an object stays an object");
        assert!(given.keys().eq(printed.keys()));
        given.values().zip(printed.values()).for_each(|(a, b)| assert_same_value(a, b));
    } else if let Ok(given) = serde_json::from_str::<Vec<&RawValue>>(given) {
        let printed: Vec<&RawValue> = serde_json::from_str(printed).unwrap();
        assert_eq!(given.len(), printed.len());
        given.iter().zip(printed).for_each(|(a, b)| assert_same_value(a.get(), b.get()));
    } else if let Ok(number) = given.parse::<f64>() {
        assert_eq!(printed.parse(), Ok(number));
    } else {
        assert_eq!(given.parse::<Value>().ok(), printed.parse().ok());
    }
}
