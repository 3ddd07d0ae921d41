//! The transaction of the `exact` scheme: a buyer's transfer, whose fee someone else signs for.

use super::programs::{self, LIGHTHOUSE, MEMO, token_account};
use super::{Address, Hash, Mint, Signature, Transaction, is_signed_by};
use crate::common::*;
use solana_instruction::Instruction;

/// The member of an offer's `extra`.
pub const FEE_PAYER: &str = "feePayer";

/// The specification's limit, in millionths of a lamport.
const MAX_UNIT_PRICE: u64 = 5_000_000;

/// The most that a buyer can make our own fee payer spend, in lamports.
const MAX_OWN_FEE: u64 = 40_000;

pub const LAMPORTS_PER_SIGNATURE: u64 = 5_000;

/// What a transaction of the right form would do.
pub struct Sponsored {
    /// Without the fee payer's signature, so that every copy has one spelling.
    pub transaction: Transaction,
    pub payer: Address,
    pub source: Address,
    pub destination: Address,
    pub amount: u64,
    pub program: Address,
    pub mint: Address,
    /// In lamports.
    pub fee: u64,
    decimals: u8,
}

impl Sponsored {
    /// How much arrived of the payment that a transaction made.
    pub fn arrived(executed: &super::Executed) -> Option<u64> {
        let payment =
            Self::read(executed.transaction.clone()).ok().filter(|_| executed.succeeded())?;
        Some(executed.tokens_gained(executed.index_of(payment.destination)?).min(payment.amount))
    }

    /// Checks the form, on which the fee payer's safety rests, and not the signatures.
    pub fn read(transaction: Transaction) -> Result<Self, Reason> {
        // Wallets keep changing how many guards they add, and where. The fee bounds what they cost.
        let calls: Vec<_> = transaction.calls().filter(|it| it.program != LIGHTHOUSE).collect();
        let [limit, price, transfer, memos @ ..] = &calls[..] else {
            return Err(Reason::TransactionInvalid);
        };
        let (Some(units), Some(price), Some(movement)) =
            (limit.unit_limit(), price.unit_price(), transfer.token_transfer())
        else {
            return Err(Reason::TransactionInvalid);
        };
        let (mint, decimals) = movement.checked.ok_or(Reason::TransactionInvalid)?;
        let signers = transaction.signatures().len();
        let is_sound = transaction.is_self_contained()
            && memos.iter().all(|call| call.program == MEMO)
            // Any other instruction that names the fee payer could spend with its signature.
            && transaction.calls().all(|call| !call.names_fee_payer() || call.is_assertion())
            && usize::from(movement.authority) < signers
            && movement.source != movement.destination;
        if !is_sound {
            return Err(Reason::TransactionInvalid);
        }
        if price > MAX_UNIT_PRICE {
            return Err(Reason::FeeTooHigh);
        }
        let account =
            |index: u8| transaction.accounts().get(usize::from(index)).copied().unwrap_or_default();
        let fee_payer = transaction.fee_payer();
        Ok(Self {
            payer: account(movement.authority),
            source: account(movement.source),
            destination: account(movement.destination),
            amount: movement.amount,
            fee: signers as u64 * LAMPORTS_PER_SIGNATURE
                + (u64::from(units) * price).div_ceil(1_000_000),
            program: transfer.program,
            mint: account(mint),
            decimals,
            transaction: transaction.with_signature(fee_payer, Signature::default()),
        })
    }

    pub fn check_route(&self, mint: &Mint, recipient: Address) -> Result<(), Reason> {
        let program = mint.program.unwrap_or(self.program);
        if (self.mint, self.decimals, self.program) != (mint.address, mint.decimals, program) {
            return Err(Reason::WrongAsset);
        }
        let is_ours = self.destination == token_account(recipient, mint.address, program);
        if is_ours { Ok(()) } else { Err(Reason::WrongRecipient) }
    }

    /// Whether our own fee payer may sign it.
    pub fn check_fee(&self, fee_payer: Address) -> Result<(), Reason> {
        if self.transaction.fee_payer() != fee_payer {
            return Err(Reason::WrongFeePayer);
        }
        if self.fee > MAX_OWN_FEE { Err(Reason::FeeTooHigh) } else { Ok(()) }
    }

    /// Whether Lighthouse is handed the fee payer's signature, as Phantom's guards do.
    pub fn guards_fee_payer(&self) -> bool {
        self.transaction.calls().any(|call| call.names_fee_payer())
    }

    /// A seller that names a memo finds its payments by it.
    pub fn check_memo(&self, wanted: Option<&str>) -> Result<(), Reason> {
        let memos = self.transaction.calls().filter(|call| call.program == MEMO);
        let is_only = |text: &str| memos.map(|call| &call.data).eq([text.as_bytes()]);
        let fits = wanted.filter(|text| !text.is_empty()).is_none_or(is_only);
        if fits { Ok(()) } else { Err(Reason::WrongMemo) }
    }

    /// Whether everyone but the fee payer has signed.
    pub fn is_signed(&self) -> bool {
        let it = &self.transaction;
        let mut signers = it.signatures().iter().zip(it.accounts()).skip(1);
        signers.all(|(signature, signer)| is_signed_by(it.message(), signature, *signer))
    }
}

/// A transfer with the budget that the official buyers set. The memo makes it unique.
pub fn compose(
    fee_payer: Address,
    transfer: Instruction,
    memo: &str,
    spare_units: u16,
    blockhash: Hash,
) -> Option<Transaction> {
    // The memo program's cost grows with its text.
    let units = 20_000 + 400 * u32::try_from(memo.len().saturating_sub(32)).ok()?;
    let budget =
        [programs::set_unit_limit(units + u32::from(spare_units)), programs::set_unit_price(1)];
    let calls = [&budget[..], &[transfer, programs::memo(memo)]].concat();
    Transaction::compile(fee_payer, &calls, blockhash)
}

#[cfg(test)]
mod tests {
    use super::*;
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;
    use ed25519_dalek::{Signer, SigningKey};

    const FEE_PAYER_KEY: Address = Address::new_from_array([1; 32]);

    fn guard(tag: u8, target: Address) -> Instruction {
        let accounts = vec![solana_instruction::AccountMeta::new_readonly(target, false)];
        Instruction { program_id: LIGHTHOUSE, accounts, data: vec![tag, 0, 0] }
    }

    fn plain_calls() -> Vec<Instruction> {
        let [payer, seller, address] = [2, 3, 4].map(|byte| Address::from([byte; 32]));
        let mint = Mint { address, decimals: 6, symbol: None, program: None };
        vec![
            programs::set_unit_limit(20_000),
            programs::set_unit_price(1),
            programs::transfer_tokens(&mint, programs::TOKEN, payer, seller, 50_000),
            programs::memo("memo"),
        ]
    }

    fn read(calls: &[Instruction]) -> Result<(u64, u64), Reason> {
        let transaction = Transaction::compile(FEE_PAYER_KEY, calls, Hash::default()).unwrap();
        Sponsored::read(transaction).map(|it| (it.amount, it.fee))
    }

    #[test]
    fn guards_in_any_place_change_nothing_and_hide_nothing() {
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..300 {
            let mut calls = plain_calls();
            for _ in 0..rng.usize(1..8) {
                let target = rng.choice([FEE_PAYER_KEY, Address::from([2; 32])]).unwrap();
                calls.insert(rng.usize(..=calls.len()), guard(rng.u8(2..=6), target));
            }
            assert_eq!(read(&calls), Ok((50_000, 10_001)));

            let theft = programs::transfer_coins(FEE_PAYER_KEY, Address::from([2; 32]), 1);
            let extra = rng.choice([&plain_calls()[..3], &[theft]].concat()).unwrap();
            calls.insert(rng.usize(..=calls.len()), extra);
            assert_eq!(read(&calls), Err(Reason::TransactionInvalid));
        }
    }

    #[test]
    fn only_an_assertion_may_name_the_fee_payer() {
        let is_read = |call| read(&[plain_calls(), vec![call]].concat()).is_ok();
        let allowed: Vec<u8> =
            (0..=255).filter(|tag| is_read(guard(*tag, FEE_PAYER_KEY))).collect();
        assert_eq!(allowed, [2, 3, 4, 5, 6]);
        assert!(!is_read(Instruction { data: Vec::new(), ..guard(5, FEE_PAYER_KEY) }));
        assert!(!is_read(Instruction { program_id: MEMO, ..guard(5, FEE_PAYER_KEY) }));
    }

    #[test]
    fn no_changed_byte_leaves_a_payment_signed() {
        let key = SigningKey::from_bytes(&[7; 32]);
        let payer = Address::from(key.verifying_key().to_bytes());
        let [fee_payer, seller, address] = [1, 2, 3].map(|byte| Address::from([byte; 32]));
        let mint = Mint { address, decimals: 6, symbol: None, program: None };
        let transfer = programs::transfer_tokens(&mint, programs::TOKEN, payer, seller, 50_000);
        let unsigned = compose(fee_payer, transfer, "memo", 0, Hash::default()).unwrap();
        let signature = key.sign(unsigned.message()).to_bytes().into();
        let encoded = unsigned.with_signature(payer, signature).encode();
        let read = |text: &str| Sponsored::read(Transaction::decode(text)?).ok();

        let payment = read(&encoded).unwrap();
        assert!(payment.is_signed());
        assert_eq!((payment.payer, payment.amount, payment.fee), (payer, 50_000, 10_001));
        assert_eq!(payment.check_route(&mint, seller), Ok(()));

        let mut rng = fastrand::Rng::with_seed(5);
        for _ in 0..3_000 {
            let mut bytes = STANDARD.decode(&encoded).unwrap();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..bytes.len());
                match rng.u8(..4) {
                    0 => bytes.insert(at, rng.u8(..)),
                    1 => bytes.truncate(at + 1),
                    _ => bytes[at] = rng.u8(..),
                }
            }
            // Only the fee payer's own slot may differ, and that is blanked.
            if let Some(changed) = read(&STANDARD.encode(bytes)).filter(Sponsored::is_signed) {
                assert_eq!(changed.transaction.encode(), encoded);
            }
        }
    }
}
