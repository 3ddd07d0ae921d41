//! The EVM chains and tokens that can be named.

use crate::common::*;
use Transfers::{Eip3009, Plain};
use alloy_primitives::{Address, address};

pub struct ChainPreset {
    pub name: &'static str,
    pub id: u64,
    pub testnet: bool,
    /// The symbol of the coin that pays for gas.
    pub coin: &'static str,
    /// A public, rate-limited endpoint.
    pub rpc_url: &'static str,
    pub tokens: &'static [TokenPreset],
}

pub struct TokenPreset {
    pub symbol: &'static str,
    pub address: Address,
    pub decimals: u8,
    pub transfers: Transfers,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transfers {
    /// With the EIP-712 name and version, where confirmed. The rest is read from the chain.
    Eip3009(Option<&'static str>, Option<&'static str>),
    /// An ERC-20 without transfers by signature.
    Plain,
}

pub const SOLANA: &str = "solana:5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp";
pub const SOLANA_DEVNET: &str = "solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1";

/// The networks that x402 v1 has a name for. The name is the preset's.
const V1_NAMES: &[&str] = &[
    "avalanche",
    "base",
    "base-sepolia",
    "celo",
    "ethereum",
    "monad",
    "monad-testnet",
    "polygon",
    "sei",
    "sei-testnet",
    "solana",
    "solana-devnet",
];

pub fn by_id(id: u64) -> Option<&'static ChainPreset> {
    CHAINS.iter().find(|chain| chain.id == id)
}

/// Takes a CAIP-2 id.
pub fn by_network(network: &str) -> Option<&'static ChainPreset> {
    by_id(evm_chain_id(network)?)
}

/// The number in an EVM chain's CAIP-2 id.
pub fn evm_chain_id(network: &str) -> Option<u64> {
    network.strip_prefix("eip155:")?.parse().ok()
}

/// Ignores letter case, spaces, hyphens and underscores.
pub fn by_name(name: &str) -> Option<&'static ChainPreset> {
    let name = fold(name);
    CHAINS.iter().find(|chain| fold(chain.name) == name)
}

/// The CAIP-2 id of a network that may be given by its v1 name.
pub fn caip2(network: &str) -> String {
    match CHAINS.iter().find(|chain| chain.name == network) {
        Some(chain) => format!("eip155:{}", chain.id),
        None if network == "solana" => SOLANA.into(),
        None if network == "solana-devnet" => SOLANA_DEVNET.into(),
        None => network.to_owned(),
    }
}

pub fn v1_name(network: &str) -> Option<&'static str> {
    V1_NAMES.iter().copied().find(|name| caip2(name) == network)
}

const fn chain(
    name: &'static str,
    id: u64,
    coin: &'static str,
    rpc_url: &'static str,
    tokens: &'static [TokenPreset],
) -> ChainPreset {
    ChainPreset { name, id, testnet: false, coin, rpc_url, tokens }
}

const fn testnet(chain: ChainPreset) -> ChainPreset {
    ChainPreset { testnet: true, ..chain }
}

const fn token(
    symbol: &'static str,
    address: Address,
    decimals: u8,
    transfers: Transfers,
) -> TokenPreset {
    TokenPreset { symbol, address, decimals, transfers }
}

#[rustfmt::skip]
pub static CHAINS: &[ChainPreset] = &[
    chain("ethereum", 1, "ETH", "https://ethereum.reth.rs/rpc", &[
        token("USDC", address!("0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"), 6, Eip3009(Some("USD Coin"), Some("2"))),
        token("USDT", address!("0xdAC17F958D2ee523a2206206994597C13D831ec7"), 6, Plain),
        token("EURC", address!("0x1aBaEA1f7C830bD89Acc67eC4af516284b1bC33c"), 6, Eip3009(Some("Euro Coin"), None)),
    ]),
    chain("base", 8453, "ETH", "https://mainnet.base.org", &[
        token("USDC", address!("0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"), 6, Eip3009(Some("USD Coin"), Some("2"))),
        token("EURC", address!("0x60a3E35Cc302bFA44Cb288Bc5a4F316Fdb1adb42"), 6, Eip3009(Some("EURC"), None)),
    ]),
    testnet(chain("base-sepolia", 84532, "ETH", "https://sepolia.base.org", &[
        token("USDC", address!("0x036CbD53842c5426634e7929541eC2318f3dCF7e"), 6, Eip3009(Some("USDC"), Some("2"))),
    ])),
    chain("arbitrum", 42161, "ETH", "https://arb1.arbitrum.io/rpc", &[
        token("USDC", address!("0xaf88d065e77c8cC2239327C5EDb3A432268e5831"), 6, Eip3009(Some("USD Coin"), Some("2"))),
        token("USDT", address!("0xFd086bC7CD5C481DCC9C85ebE478A1C0b69FCbb9"), 6, Plain),
    ]),
    testnet(chain("arbitrum-sepolia", 421614, "ETH", "https://sepolia-rollup.arbitrum.io/rpc", &[
        token("USDC", address!("0x75faf114eafb1BDbe2F0316DF893fd58CE46AA4d"), 6, Eip3009(Some("USD Coin"), Some("2"))),
    ])),
    chain("optimism", 10, "ETH", "https://mainnet.optimism.io", &[
        token("USDC", address!("0x0b2C639c533813f4Aa9D7837CAf62653d097Ff85"), 6, Eip3009(None, Some("2"))),
        token("USDT", address!("0x94b008aA00579c1307B0EF2c499aD98a8ce58e58"), 6, Plain),
    ]),
    chain("polygon", 137, "POL", "https://polygon.drpc.org", &[
        token("USDC", address!("0x3c499c542cEF5E3811e1192ce70d8cC03d5c3359"), 6, Eip3009(Some("USD Coin"), Some("2"))),
        token("USDT", address!("0xc2132D05D31c914a87C6611C10748AEb04B58e8F"), 6, Plain),
    ]),
    // All have 18 decimals here, USDC and USDT too.
    chain("bnb", 56, "BNB", "https://56.rpc.thirdweb.com", &[
        token("USDC", address!("0x8AC76a51cc950d9822D68b83fE1Ad97B32Cd580d"), 18, Plain),
        token("USDT", address!("0x55d398326f99059fF775485246999027B3197955"), 18, Plain),
        token("FDUSD", address!("0xc5f0f7b66764F6ec8C8Dff7BA683102295E16409"), 18, Eip3009(None, Some("1"))),
        token("USD1", address!("0x8d0D000Ee44948FC98c9B98A4FA4921476f08B0d"), 18, Eip3009(None, Some("1"))),
        token("U", address!("0xcE24439F2D9C6a2289F741120FE202248B666666"), 18, Eip3009(Some("United Stables"), Some("1"))),
    ]),
    chain("avalanche", 43114, "AVAX", "https://api.avax.network/ext/bc/C/rpc", &[
        token("USDC", address!("0xB97EF9Ef8734C71904D8002F8b6Bc66Dd9c48a6E"), 6, Eip3009(Some("USD Coin"), Some("2"))),
        token("USDT", address!("0x9702230A8Ea53601f5cD2dc00fDBc13d4dF4A8c7"), 6, Plain),
        token("EURC", address!("0xC891EB4cbdEFf6e073e859e987815Ed1505c2ACD"), 6, Eip3009(Some("Euro Coin"), None)),
    ]),
    chain("mantle", 5000, "MNT", "https://rpc.mantle.xyz", &[
        token("USDC", address!("0x09Bc4E0D864854c6aFB6eB9A9cdF58aC190D0dF9"), 6, Plain),
        token("USDT", address!("0x201EBa5CC46D216Ce6DC03F6a759e8E766e956aE"), 6, Plain),
    ]),
    chain("sonic", 146, "S", "https://rpc.soniclabs.com", &[
        token("USDC", address!("0x29219dd400f2Bf60E5a23d13Be72B486D4038894"), 6, Eip3009(None, Some("2"))),
        token("USDT", address!("0x6047828dc181963ba44974801FF68e538dA5eaF9"), 6, Plain),
    ]),
    chain("linea", 59144, "ETH", "https://rpc.linea.build", &[
        token("USDC", address!("0x176211869cA2b568f2A7D4EE941E073a821EE1ff"), 6, Eip3009(None, Some("2"))),
        token("USDT", address!("0xA219439258ca9da29E9Cc4cE5596924745e12B93"), 6, Plain),
    ]),
    chain("scroll", 534352, "ETH", "https://rpc.scroll.io", &[
        token("USDC", address!("0x06eFdBFf2a14a7c8E15944D1F4A48F9F95F663A4"), 6, Plain),
        token("USDT", address!("0xf55BEC9cafDbE8730f096Aa55dad6D22d44099Df"), 6, Plain),
    ]),
    chain("celo", 42220, "CELO", "https://forno.celo.org", &[
        token("USDC", address!("0xcebA9300f2b948710d2653dD7B07f33A8B32118C"), 6, Eip3009(Some("USDC"), Some("2"))),
        token("USDT", address!("0x48065fbBE25f71C9282ddf5e1cD6D6A887483D5e"), 6, Eip3009(Some("Tether USD"), Some("1"))),
    ]),
    testnet(chain("celo-sepolia", 11142220, "CELO", "https://forno.celo-sepolia.celo-testnet.org", &[
        token("USDC", address!("0x01C5C0122039549AD1493B8220cABEdD739BC44E"), 6, Eip3009(Some("USDC"), Some("2"))),
    ])),
    chain("zksync", 324, "ETH", "https://mainnet.era.zksync.io", &[
        token("USDC", address!("0x1d17CBcF0D6D143135aE902365D2E5e2A16538D4"), 6, Eip3009(None, Some("2"))),
        token("USDT", address!("0x493257fD37EDB34451f62EDf8D2a0C418852bA4C"), 6, Plain),
    ]),
    chain("unichain", 130, "ETH", "https://mainnet.unichain.org", &[
        token("USDC", address!("0x078D782b760474a361dDA0AF3839290b0EF57AD6"), 6, Eip3009(None, Some("2"))),
        token("USDT", address!("0x9151434b16b9763660705744891fA906F660EcC5"), 6, Plain),
    ]),
    chain("worldchain", 480, "ETH", "https://worldchain-mainnet.g.alchemy.com/public", &[
        token("USDC", address!("0x79A02482A880bCE3F13e09Da970dC34db4CD24d1"), 6, Eip3009(None, Some("2"))),
    ]),
    chain("sei", 1329, "SEI", "https://evm-rpc.sei-apis.com", &[
        token("USDC", address!("0xe15fC38F6D8c56aF07bbCBe3BAf5708A2Bf42392"), 6, Eip3009(Some("USDC"), Some("2"))),
    ]),
    testnet(chain("sei-testnet", 1328, "SEI", "https://evm-rpc-testnet.sei-apis.com", &[
        token("USDC", address!("0x4fCF1784B31630811181f670Aea7A7bEF803eaED"), 6, Eip3009(Some("USDC"), Some("2"))),
    ])),
    chain("injective", 1776, "INJ", "https://sentry.evm-rpc.injective.network", &[
        token("USDC", address!("0xa00C59fF5a080D2b954d0c75e46E22a0c371235a"), 6, Eip3009(None, Some("2"))),
        token("USDT", address!("0x88f7F2b685F9692caf8c478f5BADF09eE9B1Cc13"), 6, Plain),
    ]),
    chain("hyperevm", 999, "HYPE", "https://rpc.hyperliquid.xyz/evm", &[
        token("USDC", address!("0xb88339CB7199b77E23DB6E890353E22632Ba630f"), 6, Eip3009(None, Some("2"))),
    ]),
    chain("monad", 143, "MON", "https://rpc.monad.xyz", &[
        token("USDC", address!("0x754704Bc059F8C67012fEd69BC8A327a5aafb603"), 6, Eip3009(Some("USDC"), Some("2"))),
    ]),
    testnet(chain("monad-testnet", 10143, "MON", "https://testnet-rpc.monad.xyz", &[
        token("USDC", address!("0x534b2f3A21130d7a60830c2Df862319e593943A3"), 6, Eip3009(Some("USDC"), Some("2"))),
    ])),
    chain("kaia", 8217, "KAIA", "https://public-en.node.kaia.io", &[
        token("USDT", address!("0xd077A400968890Eacc75cdc901F0356c943e4fDb"), 6, Plain),
    ]),
    chain("robinhood", 4663, "ETH", "https://rpc.mainnet.chain.robinhood.com", &[
        token("USDG", address!("0x5fc5360D0400a0Fd4f2af552ADD042D716F1d168"), 6, Eip3009(Some("Global Dollar"), None)),
    ]),
    chain("xdc", 50, "XDC", "https://rpc.xdcrpc.com", &[
        token("USDC", address!("0xfA2958CB79b0491CC627c1557F441eF849Ca8eb1"), 6, Eip3009(Some("USDC"), Some("2"))),
    ]),
    testnet(chain("xdc-testnet", 51, "XDC", "https://erpc.apothem.network", &[
        token("USDC", address!("0xb5AB69F7bBada22B28e79C8FFAECe55eF1c771D4"), 6, Eip3009(Some("USDC"), Some("2"))),
    ])),
    chain("arc", 5042, "USDC", "https://rpc.mainnet.arc.io", &[
        token("USDC", address!("0x3600000000000000000000000000000000000000"), 6, Eip3009(Some("USDC"), Some("2"))),
    ]),
    testnet(chain("arc-testnet", 5042002, "USDC", "https://rpc.testnet.arc.io", &[
        token("USDC", address!("0x3600000000000000000000000000000000000000"), 6, Eip3009(Some("USDC"), Some("2"))),
    ])),
];
