//! What is particular to each chain: presets, addresses, signatures and RPC.

pub(crate) mod confirmations;
pub mod evm;
pub(crate) mod keys;
pub(crate) mod options;
pub(crate) mod presets;
mod rpc;
#[cfg(feature = "solana")]
pub(crate) mod svm;
pub(crate) mod transfer;

pub(crate) use confirmations::Confirmations;
pub(crate) use rpc::Reported;
pub(crate) use rpc::RpcError;

/// The CAIP-2 namespaces of the families that the core can read.
pub(crate) const EVM: &str = "eip155";
pub(crate) const SOLANA: &str = "solana";

/// By the grammar of CAIP-2, except that some chains' references are longer or hold base64.
pub(crate) fn is_caip2(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    text.split_once(':').is_some_and(|(namespace, reference)| {
        (3..=16).contains(&namespace.len())
            && namespace.bytes().all(is_plain)
            && (1..=64).contains(&reference.len())
            && reference
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"-_+/=".contains(&byte))
    })
}
