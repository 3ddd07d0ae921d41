//! The programs that a payment calls, and the few instructions of theirs that we read and write.

use super::layout::Invocation;
use super::{Address, Mint};
use crate::prelude::*;
use ed25519_dalek::VerifyingKey;
use sha2::{Digest, Sha256};
use solana_instruction::{AccountMeta, Instruction};

pub const SYSTEM: Address = Address::new_from_array([0; 32]);
pub const TOKEN: Address = Address::from_str_const("TokenkegQfeZyiNwAJbNbGKPFXCWuBvf9Ss623VQ5DA");
pub const TOKEN_2022: Address =
    Address::from_str_const("TokenzQdBNbLqP5VEhdkAS6EPFLC1PHnBqCXEpPxuEb");
pub const MEMO: Address = Address::from_str_const("MemoSq4gqABAXKb96qnH8TysNcWxMyWCqXgDLGmfcHr");
/// Wallets add its instructions, called guards, to what they sign.
pub const LIGHTHOUSE: Address =
    Address::from_str_const("L2TExMFKdjpN9kozasaurPirfHy9P8sbXoAN1qA3S95");
const COMPUTE_BUDGET: Address =
    Address::from_str_const("ComputeBudget111111111111111111111111111111");
const ASSOCIATED_TOKEN: Address =
    Address::from_str_const("ATokenGPvbdGVxr1b2hvZbsiqW5xWH25efTNsLJA8knL");
pub(super) const FIXED_LOADER: Address =
    Address::from_str_const("BPFLoader2111111111111111111111111111111111");
pub(super) const UPGRADEABLE_LOADER: Address =
    Address::from_str_const("BPFLoaderUpgradeab1e11111111111111111111111");

/// Lighthouse's assertions about a plain account. Its instruction 0 has a signer pay rent.
const ACCOUNT_ASSERTIONS: core::ops::RangeInclusive<u8> = 2..=6;
const SET_UNIT_LIMIT: u8 = 2;
const SET_UNIT_PRICE: u8 = 3;
const CREATE_IDEMPOTENT: u8 = 1;
const TRANSFER: u8 = 3;
const TRANSFER_CHECKED: u8 = 12;
const SYSTEM_TRANSFER: [u8; 4] = [2, 0, 0, 0];
const EXTENSIONS_START: usize = 166;
const TRANSFER_FEE_CONFIG: [u8; 2] = [1, 0];

/// The associated token account: where wallets keep `owner`'s tokens of one mint.
pub fn token_account(owner: Address, mint: Address, program: Address) -> Address {
    let candidate = |bump: u8| -> [u8; 32] {
        let seeds = [owner, program, mint].map(|seed| seed.to_bytes());
        let hash = Sha256::new().chain_update(seeds.as_flattened()).chain_update([bump]);
        hash.chain_update(ASSOCIATED_TOKEN).chain_update("ProgramDerivedAddress").finalize().into()
    };
    let has_no_key = |bytes: &[u8; 32]| VerifyingKey::from_bytes(bytes).is_err();
    (1..=u8::MAX).rev().map(candidate).find(has_no_key).unwrap_or_default().into()
}

/// Whether the newest fee that a Token-2022 mint has set is more than nothing.
pub fn has_transfer_fee(mint: &[u8]) -> bool {
    // Each extension is a type, a length and a value.
    let mut rest = mint.get(EXTENSIONS_START..).unwrap_or_default();
    while let Some((&[kind @ .., low, high], tail)) = rest.split_first_chunk::<4>()
        && let Some((value, tail)) = tail.split_at_checked(u16::from_le_bytes([low, high]).into())
    {
        if kind == TRANSFER_FEE_CONFIG {
            // It ends with the fee's ceiling and its basis points.
            return value
                .last_chunk::<10>()
                .is_some_and(|it| it[..8] != [0; 8] && it[8..] != [0; 2]);
        }
        rest = tail;
    }
    false
}

/// A transfer of tokens or of SOL. Accounts are given by their index.
#[derive(Debug, Clone, Copy)]
pub struct Movement {
    pub source: u8,
    pub destination: u8,
    pub authority: u8,
    pub amount: u64,
    /// The mint and its decimals, which only `TransferChecked` states.
    pub checked: Option<(u8, u8)>,
}

impl Invocation {
    pub fn unit_limit(&self) -> Option<u32> {
        self.budget(SET_UNIT_LIMIT).map(u32::from_le_bytes)
    }

    /// In millionths of a lamport.
    pub fn unit_price(&self) -> Option<u64> {
        self.budget(SET_UNIT_PRICE).map(u64::from_le_bytes)
    }

    fn budget<const N: usize>(&self, tag: u8) -> Option<[u8; N]> {
        self.data.strip_prefix(&[tag]).filter(|_| self.program == COMPUTE_BUDGET)?.try_into().ok()
    }

    /// A guard that only reads the accounts which it names.
    pub fn is_assertion(&self) -> bool {
        let tag = self.data.first().filter(|_| self.program == LIGHTHOUSE);
        tag.is_some_and(|tag| ACCOUNT_ASSERTIONS.contains(tag))
    }

    pub fn names_fee_payer(&self) -> bool {
        self.accounts.contains(&0)
    }

    pub fn token_transfer(&self) -> Option<Movement> {
        let is_token = [TOKEN, TOKEN_2022].contains(&self.program);
        let (tag, data) = self.data.split_first().filter(|_| is_token)?;
        let (amount, rest) = data.split_first_chunk()?;
        let amount = u64::from_le_bytes(*amount);
        match (*tag, &self.accounts[..], rest) {
            (TRANSFER, &[source, destination, authority, ..], []) => {
                Some(Movement { source, destination, authority, amount, checked: None })
            }
            (TRANSFER_CHECKED, &[source, mint, destination, authority, ..], &[decimals]) => {
                let checked = Some((mint, decimals));
                Some(Movement { source, destination, authority, amount, checked })
            }
            _ => None,
        }
    }

    pub fn coin_transfer(&self) -> Option<Movement> {
        let data = self.data.strip_prefix(&SYSTEM_TRANSFER).filter(|_| self.program == SYSTEM)?;
        let &[source, destination] = self.accounts.first_chunk()?;
        let amount = u64::from_le_bytes(data.try_into().ok()?);
        Some(Movement { source, destination, authority: source, amount, checked: None })
    }
}

fn instruction(program_id: Address, data: &[&[u8]], accounts: Vec<AccountMeta>) -> Instruction {
    Instruction { program_id, accounts, data: data.concat() }
}

pub fn set_unit_limit(units: u32) -> Instruction {
    instruction(COMPUTE_BUDGET, &[&[SET_UNIT_LIMIT], &units.to_le_bytes()], Vec::new())
}

pub fn set_unit_price(microlamports: u64) -> Instruction {
    instruction(COMPUTE_BUDGET, &[&[SET_UNIT_PRICE], &microlamports.to_le_bytes()], Vec::new())
}

pub fn memo(text: &str) -> Instruction {
    instruction(MEMO, &[text.as_bytes()], Vec::new())
}

/// Opens `owner`'s associated token account at `funder`'s cost, unless it exists.
pub fn open_token_account(
    funder: Address,
    owner: Address,
    mint: Address,
    program: Address,
) -> Instruction {
    let mut accounts = vec![
        AccountMeta::new(funder, true),
        AccountMeta::new(token_account(owner, mint, program), false),
    ];
    accounts.extend([owner, mint, SYSTEM, program].map(|it| AccountMeta::new_readonly(it, false)));
    instruction(ASSOCIATED_TOKEN, &[&[CREATE_IDEMPOTENT]], accounts)
}

/// Between the two wallets' associated token accounts.
pub fn transfer_tokens(
    mint: &Mint,
    program: Address,
    from: Address,
    to: Address,
    amount: u64,
) -> Instruction {
    let accounts = vec![
        AccountMeta::new(token_account(from, mint.address, program), false),
        AccountMeta::new_readonly(mint.address, false),
        AccountMeta::new(token_account(to, mint.address, program), false),
        AccountMeta::new_readonly(from, true),
    ];
    instruction(program, &[&[TRANSFER_CHECKED], &amount.to_le_bytes(), &[mint.decimals]], accounts)
}

pub fn transfer_coins(from: Address, to: Address, lamports: u64) -> Instruction {
    let accounts = vec![AccountMeta::new(from, true), AccountMeta::new(to, false)];
    instruction(SYSTEM, &[&SYSTEM_TRANSFER, &lamports.to_le_bytes()], accounts)
}
