//! A token's EIP-712 domain.

use super::{BlockTag, Chain, Token};
use crate::chain::RpcError;
use crate::common::*;
use alloy_primitives::Address;
use alloy_sol_types::Eip712Domain;
use serde::Deserializer;
use serde::de::Error;

sol! {
    function name() returns (string);
    function version() returns (string);
    function DOMAIN_SEPARATOR() returns (bytes32);
}

/// A token's EIP-712 domain.
#[allow(missing_docs, reason = "The members are those of EIP-712.")]
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Domain {
    pub name: String,
    pub version: String,
    #[serde(deserialize_with = "number_or_digits")]
    pub chain_id: u64,
    pub verifying_contract: Address,
}

/// A BigInt crosses from JavaScript as digits.
fn number_or_digits<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let id = Value::deserialize(deserializer)?;
    let id = id.as_u64().or_else(|| id.as_str()?.parse().ok());
    id.ok_or_else(|| D::Error::custom("not a chain id"))
}

impl Domain {
    /// The domain, if the options or a preset gave all of it.
    pub(crate) fn known(chain: &Chain, token: &Token) -> Option<Self> {
        Some(Self::of(chain, token, token.name.clone()?, token.version.clone()?))
    }

    /// Reads what is not known from the token. `None` if no reading gives the token's own
    /// separator: a domain is never guessed.
    pub(crate) async fn confirm(
        host: &dyn Host,
        chain: &Chain,
        token: &Token,
    ) -> Result<Option<Self>, RpcError> {
        let (node, at) = (&chain.node, BlockTag::Latest);
        let separator = node.call(host, token.address, DOMAIN_SEPARATORCall {}, at).await?;
        let name = match &token.name {
            Some(name) => name.clone(),
            None => node.call(host, token.address, nameCall {}, at).await?,
        };
        let versions = match &token.version {
            Some(version) => vec![version.clone()],
            None => match node.call(host, token.address, versionCall {}, at).await {
                Ok(version) => vec![version],
                // Not every token has version().
                Err(error) if error.is_revert() => vec!["1".into(), "2".into()],
                Err(error) => return Err(error),
            },
        };
        let domain = |version| Self::of(chain, token, name.clone(), version);
        Ok(versions.into_iter().map(domain).find(|domain| domain.eip712().separator() == separator))
    }

    fn of(chain: &Chain, token: &Token, name: String, version: String) -> Self {
        Self { name, version, chain_id: chain.id, verifying_contract: token.address }
    }

    pub(crate) fn eip712(&self) -> Eip712Domain {
        Eip712Domain::new(
            Some(self.name.clone().into()),
            Some(self.version.clone().into()),
            Some(U256::from(self.chain_id)),
            Some(self.verifying_contract),
            None,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::options::Setting;
    use alloy_primitives::b256;

    #[test]
    fn the_monad_preset_gives_the_separator_of_the_deployed_token() {
        let setting = |value: &str| Setting { name: String::new(), value: value.into() };
        let chain = Chain::read(&setting("monad"), None).unwrap();
        let token = Token::read(&setting("usdc"), &chain).unwrap();
        assert_eq!(
            Domain::known(&chain, &token).unwrap().eip712().separator(),
            b256!("0xfe22123edc0dd4aeb912eb7948c5f0e531592c2053b3067612f427db342c93c6")
        );
    }
}
