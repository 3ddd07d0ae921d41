//! Tells which family a user's key or signer is meant for.

use super::{EVM, SOLANA};
use crate::common::*;

/// The keys in an option that holds one, or a list with one for each family.
pub fn keys_in(setting: &Setting) -> Vec<Setting> {
    // A Solana key file is itself a list, of numbers.
    let is_several = setting.value.get(0).is_some_and(|first| !first.is_number());
    setting.list().ok().filter(|_| is_several).unwrap_or_else(|| vec![setting.clone()])
}

/// The family's own key. A key of no known form is given to every family, to be refused.
pub fn key_for(namespace: &str, setting: &Setting) -> Result<Option<Setting>, Error> {
    let mut keys = keys_in(setting);
    keys.retain(|key| namespace_of(&key.value).is_none_or(|it| it == namespace));
    let unknown = keys.iter().position(|key| namespace_of(&key.value).is_none());
    if unknown.is_none() && keys.len() > 1 {
        return Err(setting.error("has two keys of one kind. Give one for EVM and one for Solana"));
    }
    Ok(keys.into_iter().nth(unknown.unwrap_or(0)))
}

fn namespace_of(value: &Value) -> Option<&'static str> {
    let members = ["address", "key", "privateKey", "private_key"];
    let value = members.iter().find_map(|name| value.get(name)).unwrap_or(value);
    let Some(text) = value.as_str() else { return value.is_array().then_some(SOLANA) };
    let text = text.trim().trim_matches(['"', '\'']).to_ascii_lowercase();
    let digits = text.strip_prefix("0x").unwrap_or(&text);
    if digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return match digits.len() {
            40 | 64 => Some(EVM),
            128 => Some(SOLANA),
            _ => None,
        };
    }
    let is_base58 = matches!(text.len(), 32..=44 | 67..)
        && !text.contains('0')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric());
    (is_base58 || text.starts_with('[')).then_some(SOLANA)
}
