//! The options that say who moves the money.

use crate::chain::options::{Account, Id, Keys, MinConfirmations};
use crate::common::*;
use crate::options::Url;
use crate::wire::{FacilitatorRequest, SettleOutcome, VerifyResponse};

/// One of a facilitator's endpoints as a function, from the request's body to the response's.
pub type FacilitatorFunction<Reply> = Function<FacilitatorRequest<'static>, Reply>;

type HeaderMap = BTreeMap<String, String>;

/// Given to a function that makes a facilitator's headers.
#[apply(to_binding!)]
pub struct HeadersRequest {
    /// `verify`, `settle` or `supported`.
    pub endpoint: String,
}

forms! {
    /// Who settles payments on chain: a URL, or an object.
    pub type FacilitatorOption = &str | RemoteFacilitator | OwnFacilitator;
    /// A function is called for each request, so it can mint a token.
    pub type FacilitatorHeaders = HeaderMap | Function<HeadersRequest, HeaderMap>;
}

options! {
    /// A facilitator's service.
    pub struct RemoteFacilitator {
        /// With `coinbase`, the default is Coinbase's own.
        url: Option<Url>,
        headers: Option<FacilitatorHeaders>,
        coinbase: Option<CoinbaseKey>,
        /// Default: 40.
        timeout_seconds: Option<Whole<1, 600>>,
    }

    /// A secret API key: Ed25519 in base64, or P-256 in PEM.
    pub struct CoinbaseKey {
        api_key_id: Setting<String> = "the id of a Coinbase secret API key",
        api_key_secret: Setting<String> = "that key's secret",
    }

    /// Each function gets the facilitator API's request body, and returns its response body.
    pub struct OwnFacilitator: open {
        settle: FacilitatorFunction<SettleOutcome> = "a function",
        verify: Option<FacilitatorFunction<VerifyResponse>>,
        supported: Option<Function<(), Object>>,
        timeout_seconds: Option<Whole<1, 600>>,
    }

    /// How a gate or a facilitator settles from an account of its own, and when that counts.
    pub struct RelayerOptions {
        /// The account that sends settlements and pays their gas.
        relayer: Option<Keys>,
        relaying: Option<Setting<RelayingOptions>>,
        /// The ERC-6492 factories from which the relayer may deploy a buyer's wallet.
        wallet_factories: Option<Setting<Vec<Account>>>,
        /// Default: what suits the chain.
        min_confirmations: Option<MinConfirmations>,
        /// How long a settled payment is watched for a reorganisation. Default: 1200.
        watch_seconds: Option<Whole<0, 86_400>>,
    }

    /// What a relayer may spend, and how long it waits.
    pub struct RelayingOptions {
        /// The most to pay for a unit of gas. Default: no limit.
        max_fee_gwei: Option<Id>,
        /// The most gas for one settlement. Default: 2,000,000.
        max_gas: Option<Whole<1, { 1 << 50 }>>,
        /// The most gas that one payer may have in flight, or waste in an hour. Default: 4,000,000.
        max_gas_per_payer: Option<Whole<1, { 1 << 50 }>>,
        /// The same on Solana, where it counts fees. Default: 400,000.
        max_lamports_per_payer: Option<Whole<1, { 1 << 50 }>>,
        /// How long a transaction waits before its fee is raised. Default: 15.
        reprice_seconds: Option<Whole<1, 3_600>>,
        /// How long to wait for a block before answering "pending". Default: 30.
        timeout_seconds: Option<Whole<1, 600>>,
    }
}
