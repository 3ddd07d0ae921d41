//! What is particular to each chain: presets, addresses, signatures and RPC.

pub(crate) mod confirmations;
pub mod evm;
pub(crate) mod keys;
pub(crate) mod options;
pub(crate) mod presets;
mod rpc;
pub(crate) mod sign_in;
#[cfg(feature = "solana")]
pub(crate) mod svm;
pub(crate) mod transfer;

pub(crate) use confirmations::Confirmations;
pub(crate) use rpc::RpcError;

use crate::common::*;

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

/// The chain's name or id, with a CAIP-2 namespace in lower case.
pub(crate) fn name_of(chain: &Setting) -> String {
    let name = chain.value.get("id").unwrap_or(&chain.value).as_str().unwrap_or_default().trim();
    let (namespace, reference) = name.split_at(name.find(':').unwrap_or(name.len()));
    namespace.to_ascii_lowercase() + reference
}

/// A name that is no CAIP-2 id, and begins with no namespace, is left to the EVM to know or refuse.
pub(crate) fn namespace_of(name: &str, known: impl Iterator<Item = &'static str>) -> &str {
    // A build without Solana must not take it for an EVM chain.
    let mut known = known.chain([SOLANA]);
    let given = name.split_once(':').filter(|_| is_caip2(name));
    given.map(|it| it.0).or_else(|| known.find(|it| fold(name).starts_with(it))).unwrap_or(EVM)
}
