//! Who may do what: keys for agents and the platform, and the passwords with which buyers approve.
//!
//! A key lets an agent ask. Only a password, which no tool result or link ever carries, consents.

pub mod keys;
pub mod password;

use crate::prelude::*;

const MAX_NAME_LENGTH: usize = 100;
pub const BUYER_NAME_RULE: &str =
    "A buyer's name has 1 to 100 characters: letters from A to Z, digits, and any of . _ - + @";

/// Whom a key speaks for.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "role")]
pub enum KeyHolder {
    Buyer { buyer: String },
    Platform,
}

/// A buyer's name as it is stored: without outer spaces, in lower case. It is safe in a store key.
pub fn buyer_name(typed: &str) -> Option<String> {
    let name = typed.trim().to_ascii_lowercase();
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-+@".contains(c);
    ((1..=MAX_NAME_LENGTH).contains(&name.len()) && name.chars().all(is_allowed)).then_some(name)
}
