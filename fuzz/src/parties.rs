//! The accounts and terms for which the seeds were signed.

use alloy_primitives::{Address, address};
use farebox_core::host::Millis;
use farebox_core::internals::svm;

pub const NOW: Millis = 1_800_000_000_000;
pub const PRICE: u64 = 50_000;

pub const CHAIN_ID: u64 = 84532;
pub const TOKEN: Address = address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e");
pub const SELLER: Address = Address::repeat_byte(0x11);
pub const SETTLER: Address = Address::repeat_byte(0x22);

pub const MINT: svm::Address =
    svm::Address::from_str_const("4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU");
pub const SOLANA_SELLER: svm::Address = svm::Address::new_from_array([0x11; 32]);

/// The buyer's, on both families of chains.
pub const KEY: [u8; 32] = [1; 32];

/// Never reached: the scripted host has no network.
pub const URL: &str = "https://fuzz.example";
