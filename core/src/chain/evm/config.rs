//! Reads a chain, a token and an address from a user's options.

use super::Node;
use crate::chain::options::{CustomChain, CustomToken, Id};
use crate::chain::presets::{self, ChainPreset, TokenPreset, Transfers};
use crate::chain::transfer::NATIVE;
use crate::common::*;
use crate::options::is_loopback;
use alloy_primitives::Address;

#[derive(Clone)]
pub struct Chain {
    pub id: u64,
    pub preset: Option<&'static ChainPreset>,
    pub node: Node,
    /// The user named the endpoint, so it may be asked about any payment that arrives.
    pub own_node: bool,
    /// The endpoint is on this machine.
    pub is_local: bool,
}

#[derive(Debug, Clone)]
pub struct Token {
    pub address: Address,
    pub decimals: u8,
    pub symbol: Option<String>,
    /// False only where a preset says so.
    pub eip3009: bool,
    /// The EIP-712 name and version, as far as they are known without asking the chain.
    pub name: Option<String>,
    pub version: Option<String>,
}

impl Chain {
    /// Reads a preset's name, a chain id, a CAIP-2 id or `{ id, rpcUrl }`.
    pub fn read(chain: &Setting, rpc_url: Option<String>) -> Result<Self, Error> {
        let (id, rpc_url) = CustomChain::split(chain, rpc_url)?;
        let id = read_id(&id)?;
        let preset = presets::by_id(id);
        let Some(url) = rpc_url.as_deref().or(preset.map(|preset| preset.rpc_url)) else {
            return Err(chain.error("has no preset, so `rpcUrl` is needed too"));
        };
        Ok(Self {
            id,
            preset,
            node: Node::new(url, id),
            own_node: rpc_url.is_some(),
            is_local: is_loopback(url),
        })
    }

    pub fn network(&self) -> String {
        format!("eip155:{}", self.id)
    }

    /// A chain without a preset may hold real money.
    pub fn is_testnet(&self) -> bool {
        self.preset.is_some_and(|preset| preset.testnet)
    }

    pub fn tokens(&self) -> &'static [TokenPreset] {
        self.preset.map_or(&[], |preset| preset.tokens)
    }
}

fn read_id(chain: &Setting) -> Result<u64, Error> {
    let Some(text) = chain.value.as_str() else { return chain.integer(1, (1 << 53) - 1) };
    let text = text.trim().to_ascii_lowercase();
    let id = text.strip_prefix("eip155:").unwrap_or(&text).parse().ok().filter(|id| *id > 0);
    id.or(presets::by_name(&text).map(|preset| preset.id)).ok_or_else(|| {
        let names: Vec<_> = presets::CHAINS.iter().map(|preset| preset.name).collect();
        chain.error(format!(
            "is not a known chain. Use a CAIP-2 id such as \"eip155:8453\", an object with `id` \
             and `rpcUrl`, or one of {}",
            names.join(", ")
        ))
    })
}

impl Token {
    /// Reads a preset's symbol or address, or `{ address, decimals, name, version, symbol }`.
    pub fn read(token: &Setting, chain: &Chain) -> Result<Self, Error> {
        if token.value.is_object() {
            return Self::read_custom(token, chain);
        }
        let text = token.text()?;
        let is_named = |preset: &&TokenPreset| {
            fold(preset.symbol) == fold(&text) || text.parse() == Ok(preset.address)
        };
        chain.tokens().iter().find(is_named).map(Self::from).ok_or_else(|| {
            let symbols: String =
                chain.tokens().iter().map(|preset| format!("\"{}\" or ", preset.symbol)).collect();
            token.error(format!(
                "is not a known token on {}. Use {symbols}an object with `address` and `decimals`",
                chain.network()
            ))
        })
    }

    /// As [`Token::read`], but `None` for "native" or the symbol of the chain's own coin.
    pub fn read_or_native(token: &Setting, chain: &Chain) -> Result<Option<Self>, Error> {
        let is_coin = |name: String| {
            name == NATIVE || chain.preset.is_some_and(|preset| fold(preset.coin) == name)
        };
        match Self::read(token, chain) {
            Err(_) if token.value.as_str().map(fold).is_some_and(is_coin) => Ok(None),
            read => read.map(Some),
        }
    }

    fn read_custom(token: &Setting, chain: &Chain) -> Result<Self, Error> {
        let given = CustomToken::read_with(token, &["name", "version"])?;
        let address = read_address(&given.address)?;
        let known = chain.tokens().iter().find(|preset| preset.address == address).map(Self::from);
        let known = known.as_ref();
        Ok(Self {
            address,
            decimals: given.decimals(known.map(|it| it.decimals))?,
            symbol: given.symbol.or_else(|| known?.symbol.clone()),
            eip3009: known.is_none_or(|it| it.eip3009),
            name: agree(given.name, known.and_then(|it| it.name.clone()))?,
            version: agree(given.version, known.and_then(|it| it.version.clone()))?,
        })
    }
}

/// A wrong EIP-712 name or version makes every signature fail, so a known one is enforced.
fn agree(given: Option<Id>, known: Option<String>) -> Result<Option<String>, Error> {
    let Some(given) = given else { return Ok(known) };
    let text = given.to_text()?;
    match known {
        Some(known) if known != text => {
            Err(given.error(format!("must be \"{known}\", as in this token's EIP-712 domain")))
        }
        _ => Ok(Some(text)),
    }
}

impl From<&TokenPreset> for Token {
    fn from(preset: &TokenPreset) -> Self {
        let (name, version) = match preset.transfers {
            Transfers::Eip3009(name, version) => (name, version),
            Transfers::Plain => (None, None),
        };
        Self {
            address: preset.address,
            decimals: preset.decimals,
            symbol: Some(preset.symbol.into()),
            eip3009: preset.transfers != Transfers::Plain,
            name: name.map(Into::into),
            version: version.map(Into::into),
        }
    }
}

/// Reads an address. Mixed case is a checksum, and must be right. The text is never quoted back,
/// because it may be a private key pasted in the wrong place.
pub fn read_address(setting: &Setting) -> Result<Address, Error> {
    let text = setting.text()?;
    let digits = text.strip_prefix("0x").or(text.strip_prefix("0X")).unwrap_or(&text);
    let address: Address =
        digits.parse().map_err(|_| setting.error("must be an address: 0x and 40 hex digits"))?;
    let has = |case: fn(&u8) -> bool| digits.as_bytes().iter().any(case);
    let mixed_case = has(u8::is_ascii_lowercase) && has(u8::is_ascii_uppercase);
    if mixed_case && address.to_string()[2..] != *digits {
        return Err(setting.error(
            "has a wrong EIP-55 checksum, so it may hold a typo. Copy the address again from its source",
        ));
    }
    if address.is_zero() {
        return Err(setting.error("is the zero address, where money is lost. Use a real address"));
    }
    Ok(address)
}
