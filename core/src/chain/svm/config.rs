//! Solana's clusters and tokens, and reading them from a user's options.

use super::programs::{TOKEN, TOKEN_2022};
use super::{Address, Node};
use crate::chain::options::{CustomChain, CustomToken};
use crate::chain::presets::{SOLANA, SOLANA_DEVNET};
use crate::chain::transfer::NATIVE;
use crate::common::*;

struct Preset {
    names: &'static [&'static str],
    network: &'static str,
    testnet: bool,
    /// A public, rate-limited endpoint.
    rpc_url: &'static str,
    /// Each one's symbol, mint and program. All have 6 decimals.
    tokens: &'static [(&'static str, &'static str, Address)],
}

static PRESETS: &[Preset] = &[
    Preset {
        names: &["solana", "solana-mainnet", "solana-mainnet-beta"],
        network: SOLANA,
        testnet: false,
        rpc_url: "https://api.mainnet-beta.solana.com",
        tokens: &[
            ("USDC", "EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v", TOKEN),
            ("USDT", "Es9vMFrzaCERmJfrF4H2FYD4KCoNkY11McCe8BenwNYB", TOKEN),
            ("USDG", "2u1tszSeqZ3qBWF3uNGPFc8TzMk2tdiwknnRMWGWjGWH", TOKEN_2022),
            ("PYUSD", "2b1kV6DkPAnxd5ixfnxCpjxmKwqjjaYmCZfHsFu24GXo", TOKEN_2022),
        ],
    },
    Preset {
        names: &["solana-devnet"],
        network: SOLANA_DEVNET,
        testnet: true,
        rpc_url: "https://api.devnet.solana.com",
        tokens: &[
            ("USDC", "4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU", TOKEN),
            ("USDG", "4F6PM96JJxngmHnZLBh9n58RH4aTVNWvDs2nuwrT5BP7", TOKEN_2022),
            ("PYUSD", "CXk2AMBfi3TwaEL2468s6zP8xq9NxTXjp9gjMgzeUynM", TOKEN_2022),
        ],
    },
];

const NAMESPACE: &str = "solana:";

#[derive(Clone)]
pub struct Cluster {
    pub network: String,
    pub node: Node,
    preset: Option<&'static Preset>,
}

#[derive(Debug, Clone)]
pub struct Mint {
    pub address: Address,
    pub decimals: u8,
    pub symbol: Option<String>,
    /// Token or Token-2022, if that is known without asking the chain.
    pub program: Option<Address>,
}

impl Cluster {
    /// Reads a preset's name, a CAIP-2 id or `{ id, rpcUrl }`.
    pub fn read(chain: &Setting, rpc_url: Option<String>) -> Result<Self, Error> {
        let (id, rpc_url) = CustomChain::split(chain, rpc_url)?;
        let network = Self::network_named(&id.text()?).ok_or_else(|| {
            id.error(
                "is not a known Solana cluster. Use \"solana\", \"solana-devnet\", or \"solana:\" \
                 and the first 32 characters of a genesis hash",
            )
        })?;
        Self::at(&network, rpc_url.as_deref())
            .ok_or_else(|| chain.error("has no preset, so `rpcUrl` is needed too"))
    }

    /// The CAIP-2 id for a preset's name or an id, as people type them.
    pub fn network_named(name: &str) -> Option<String> {
        let is_named = |preset: &&Preset| {
            preset.network.eq_ignore_ascii_case(name)
                || preset.names.iter().any(|known| fold(known) == fold(name))
        };
        if let Some(preset) = PRESETS.iter().find(is_named) {
            return Some(preset.network.into());
        }
        let (namespace, reference) = name.split_at_checked(NAMESPACE.len())?;
        let is_id = namespace.eq_ignore_ascii_case(NAMESPACE)
            && reference.len() == 32
            && reference.bytes().all(|byte| byte.is_ascii_alphanumeric());
        is_id.then(|| format!("{NAMESPACE}{reference}"))
    }

    /// `None` for another family's network, or one with neither a preset nor an endpoint.
    pub fn at(network: &str, rpc_url: Option<&str>) -> Option<Self> {
        let preset = PRESETS.iter().find(|preset| preset.network == network);
        let url = rpc_url.or(preset.map(|preset| preset.rpc_url))?;
        let node = Node::new(url, network.strip_prefix(NAMESPACE)?);
        Some(Self { network: network.into(), node, preset })
    }

    /// A cluster without a preset may hold real money.
    pub fn is_testnet(&self) -> bool {
        self.preset.is_some_and(|preset| preset.testnet)
    }

    pub fn mints(&self) -> impl Iterator<Item = Mint> {
        let tokens = self.preset.map_or(&[][..], |preset| preset.tokens);
        tokens.iter().map(|&(symbol, address, program)| Mint {
            address: Address::from_str_const(address),
            decimals: 6,
            symbol: Some(symbol.into()),
            program: Some(program),
        })
    }
}

impl Mint {
    pub const COIN: &str = "SOL";
    pub const COIN_DECIMALS: u8 = 9;

    /// Reads a preset's symbol or address, or `{ address, decimals, symbol }`. `None` for SOL.
    pub fn read(token: &Setting, cluster: &Cluster) -> Result<Option<Self>, Error> {
        if token.value.is_object() {
            return Self::read_custom(token, cluster).map(Some);
        }
        let text = token.text()?;
        if [NATIVE, Self::COIN].map(fold).contains(&fold(&text)) {
            return Ok(None);
        }
        let is_named = |mint: &Self| {
            mint.symbol.as_deref().map(fold) == Some(fold(&text))
                || text.parse() == Ok(mint.address)
        };
        cluster.mints().find(is_named).map(Some).ok_or_else(|| {
            let symbols = cluster.mints().filter_map(|mint| mint.symbol);
            let symbols: String = symbols.map(|symbol| format!("\"{symbol}\", ")).collect();
            token.error(format!(
                "is not a known token on {}. Use {symbols}\"SOL\" or an object with `address` \
                 and `decimals`",
                cluster.network
            ))
        })
    }

    fn read_custom(token: &Setting, cluster: &Cluster) -> Result<Self, Error> {
        let given = CustomToken::read_with(token, &[])?;
        let address = read_address(&given.address)?;
        let known = cluster.mints().find(|mint| mint.address == address);
        if given.decimals.value.0 > 19 {
            return Err(given.decimals.error("must be a whole number from 0 to 19"));
        }
        Ok(Self {
            address,
            decimals: given.decimals(known.as_ref().map(|it| it.decimals))?,
            program: known.as_ref().and_then(|it| it.program),
            symbol: given.symbol.or(known.and_then(|it| it.symbol)),
        })
    }
}

/// The text is never quoted back, because it may be a private key pasted in the wrong place.
pub fn read_address(setting: &Setting) -> Result<Address, Error> {
    let text = setting.text()?;
    let address: Address = text.parse().map_err(|_| {
        setting.error(match text.starts_with("0x") {
            true => "is an EVM address, but the chain is Solana. Use a Solana address",
            false => "must be a Solana address: 32 to 44 base58 characters, in their own case",
        })
    })?;
    if address == Address::default() {
        return Err(setting.error("is the system program, where money is lost. Use a real address"));
    }
    Ok(address)
}
