//! Transactions as they travel: base64 of the wire format.

use super::layout::{self, Invocation, Message};
use super::{Address, Hash, Signature};
use crate::prelude::*;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use ed25519_dalek::VerifyingKey;
use solana_instruction::Instruction;

/// The most that a legacy or version 0 transaction can take on the wire.
const PACKET_BYTES: usize = 1232;

/// A transaction whose indices and counts agree. It has no `Debug`, since it holds signatures.
#[derive(Clone)]
pub struct Transaction {
    signatures: Vec<Signature>,
    message: Message,
}

impl Transaction {
    pub fn decode(base64: &str) -> Option<Self> {
        let bytes = STANDARD_PAD_INDIFFERENT.decode(base64.trim()).ok()?;
        layout::read(&bytes).map(|(signatures, message)| Self { signatures, message })
    }

    /// A version 0 transaction that nobody has signed.
    pub fn compile(fee_payer: Address, calls: &[Instruction], blockhash: Hash) -> Option<Self> {
        let message = Message::compile(fee_payer, calls, &blockhash)?;
        Some(Self { signatures: vec![Signature::default(); message.signers], message })
    }

    pub fn encode(&self) -> String {
        STANDARD.encode(layout::write(&self.signatures, &self.message))
    }

    /// What is signed. A cluster executes a message at most once.
    pub fn message(&self) -> &[u8] {
        &self.message.bytes
    }

    pub fn blockhash(&self) -> &Hash {
        &self.message.blockhash
    }

    /// Without those that lookup tables add.
    pub fn accounts(&self) -> &[Address] {
        &self.message.accounts
    }

    pub fn fee_payer(&self) -> Address {
        self.accounts().first().copied().unwrap_or_default()
    }

    /// In the order of the accounts. The first is the transaction's id.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// Whether its accounts and its fee can all be read from the instructions, and it can be sent.
    pub fn is_self_contained(&self) -> bool {
        let is_plain = self.message.looked_up == 0 && !self.message.is_version_1();
        is_plain && 1 + 64 * self.signatures().len() + self.message().len() <= PACKET_BYTES
    }

    pub fn calls(&self) -> impl Iterator<Item = &Invocation> {
        self.message.calls.iter()
    }

    /// With every signature blank, so that it can be stored and looked for, and not sent.
    pub fn unsigned(&self) -> Self {
        let signatures = vec![Signature::default(); self.signatures.len()];
        Self { signatures, message: self.message.clone() }
    }

    /// Does nothing if `signer` is not one of the transaction's.
    pub fn with_signature(mut self, signer: Address, signature: Signature) -> Self {
        let index = self.accounts().iter().position(|account| *account == signer);
        if let Some(slot) = index.and_then(|index| self.signatures.get_mut(index)) {
            *slot = signature;
        }
        self
    }
}

/// By the validators' strict rules, under which a signature has no second form.
pub fn is_signed_by(message: &[u8], signature: &Signature, signer: Address) -> bool {
    let signature = ed25519_dalek::Signature::from_bytes(signature.as_array());
    VerifyingKey::from_bytes(signer.as_array())
        .is_ok_and(|key| key.verify_strict(message, &signature).is_ok())
}
