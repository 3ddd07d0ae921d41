//! Whether an account signed a hash, by the rules of USDC's `SignatureChecker`.

use super::Node;
use crate::chain::RpcError;
use crate::common::*;
use alloy_primitives::Address;
use alloy_sol_types::SolCall;
use k256::ecdsa::{Signature, VerifyingKey};

sol! {
    function isValidSignature(bytes32 hash, bytes signature) returns (bytes4);
}

/// What a signature shows without asking the chain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovery {
    Signer,
    /// The account's own signature with a high `s`, which the token refuses.
    Malleated,
    /// Someone else's, or a contract wallet's.
    Unrecognised,
}

pub fn recover(hash: B256, signature: &[u8], account: Address) -> Recovery {
    match signer_of(hash, signature) {
        Some((signer, false)) if signer == account => Recovery::Signer,
        Some((signer, true)) if signer == account => Recovery::Malleated,
        _ => Recovery::Unrecognised,
    }
}

/// The signer of 65 bytes `r ‖ s ‖ v`, and whether `s` was high.
fn signer_of(hash: B256, signature: &[u8]) -> Option<(Address, bool)> {
    let (v, rs) = signature.split_last()?;
    let y_is_odd = match v {
        0 | 27 => false,
        1 | 28 => true,
        _ => return None,
    };
    let given = Signature::from_slice(rs).ok()?;
    let low = given.normalize_s();
    let high_s = low != given;
    Some((recover_address(hash, &low, y_is_odd != high_s)?, high_s))
}

#[cfg(not(feature = "libsecp256k1"))]
fn recover_address(hash: B256, signature: &Signature, y_is_odd: bool) -> Option<Address> {
    let id = k256::ecdsa::RecoveryId::new(y_is_odd, false);
    Some(address_of(&VerifyingKey::recover_from_prehash(hash.as_slice(), signature, id).ok()?))
}

#[cfg(feature = "libsecp256k1")]
fn recover_address(hash: B256, signature: &Signature, y_is_odd: bool) -> Option<Address> {
    use secp256k1::ecdsa::{RecoverableSignature, RecoveryId};

    let id = if y_is_odd { RecoveryId::One } else { RecoveryId::Zero };
    let signature = RecoverableSignature::from_compact(&signature.to_bytes(), id).ok()?;
    let key = signature.recover(secp256k1::Message::from_digest(hash.0)).ok()?;
    Some(Address::from_raw_public_key(&key.serialize_uncompressed()[1..]))
}

pub fn address_of(key: &VerifyingKey) -> Address {
    Address::from_raw_public_key(&key.to_sec1_point(false).as_bytes()[1..])
}

/// Turns a `v` of 0 or 1, which some signers give and the token refuses, into 27 or 28.
/// A contract wallet's 65 bytes may mean something else, so those are left alone.
pub fn with_standard_v(hash: B256, signature: Bytes, account: Address) -> Bytes {
    match signature.split_last() {
        Some((v @ (0 | 1), rs)) if recover(hash, &signature, account) == Recovery::Signer => {
            [rs, &[v + 27]].concat().into()
        }
        _ => signature,
    }
}

/// Turns a key's 64 bytes (EIP-2098), which Permit2 takes too, into the usual 65.
pub fn expanded(hash: B256, signature: Bytes, account: Address) -> Bytes {
    if signature.len() != 64 {
        return signature;
    }
    let mut long = [&signature[..], &[27 + (signature[32] >> 7)]].concat();
    long[32] &= 0x7f;
    if recover(hash, &long, account) == Recovery::Signer { long.into() } else { signature }
}

/// An ERC-6492 wrapper, from a wallet that may not be deployed yet.
pub fn is_wrapped(signature: &[u8]) -> bool {
    signature.ends_with(&[0x64, 0x92].repeat(16))
}

/// The called code failed otherwise than by reverting, in the words of geth, reth or anvil.
pub fn is_crash(error: &RpcError) -> bool {
    let crashes = [
        "invalid opcode",
        "invalid jump",
        "out of gas",
        "stack underflow",
        "write protection",
        "evm error",
    ];
    crashes.iter().any(|words| error.says(words))
}

/// Asks a contract wallet, by EIP-1271.
pub async fn wallet_accepts(
    host: &dyn Host,
    node: &Node,
    wallet: Address,
    hash: B256,
    signature: Bytes,
) -> Result<bool, RpcError> {
    if !node.has_code(host, wallet).await? {
        return Ok(false);
    }
    // Only the wallet's own bytes or its failure are a refusal. Anything else is the node's fault.
    let question = Bytes::from(isValidSignatureCall { hash, signature }.abi_encode());
    let params = json!([{"to": wallet, "data": question}, "latest"]);
    match node.request::<Bytes>(host, "eth_call", params).await {
        Ok(output) => {
            let magic = isValidSignatureCall::abi_decode_returns(&output);
            Ok(magic.is_ok_and(|magic| magic == isValidSignatureCall::SELECTOR))
        }
        Err(error) if error.is_revert() || is_crash(&error) => Ok(false),
        Err(error) => Err(error),
    }
}
