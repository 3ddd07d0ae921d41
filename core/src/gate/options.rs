//! A gate's options.

pub use super::discovery::{Discovery, DiscoveryOutput};
pub use super::observers::Observers;
pub use super::pass::PassOptions;
pub use super::refund::RefundOptions;
pub use super::used_list::UsedList;
pub use super::webhook::WebhookOptions;

use crate::chain::options::{Account, ChainOption, TokenOption};
use crate::common::*;
use crate::options::{Money, Switch, Url, read_by};
use crate::rail::RailOptions;

options! {
    /// Everything that a gate can be told.
    pub struct GateOptions {
        /// Several ways to pay, in place of `chain`, `token` and `amount`.
        accept: Option<Setting<Vec<Setting<PriceOptions>>>>,
        /// Another name for `amount`, under which `"0"` is free.
        price: Option<PriceOption>,
        /// One payment buys a period, for all of the gate's tools that cost no more.
        pass: Option<Setting<Switch<PassOptions>>>,
        /// Default: `upfront`.
        flow: Option<Flow>,
        redeliver: Option<Redeliver>,
        /// How long a buyer has to pay. Default: 600.
        max_timeout_seconds: Option<Whole<1, 86_400>>,
        /// How long a lease outlives a process that died. A live one renews it. Default: 20.
        lease_seconds: Option<Whole<1, 3_600>>,
        /// How many runs on credit one payer may have that are not yet settled. Default: 8.
        max_unsettled_runs: Option<Whole<1, 1_000>>,
        /// Repays a sale that stays owed, and lets `refund` repay any.
        refunds: Option<RefundOptions>,
        webhook: Option<WebhookOptions>,
        /// How long a finished sale stays in the books. Default: for good.
        keep_sales_days: Option<Whole<0, 36_500>>,
        ..offer: PriceOptions,
        ..rails: RailOptions,
        ..profile: Profile,
        ..observers: Observers,
        ..used_list: UsedList,
    }

    /// One way to pay. An `accept` entry inherits `payTo` and `rpcUrl`.
    pub struct PriceOptions {
        chain: Option<ChainOption>,
        token: Option<TokenOption>,
        amount: Option<PriceOption>,
        /// The address that receives the money.
        pay_to: Option<Account>,
        /// Default: the preset's public endpoint, used only when the chain must be asked.
        rpc_url: Option<Setting<Url>>,
    }

    /// What the seller says of its goods. Each protocol puts it in its own words.
    pub struct Profile {
        /// At most 500 characters.
        description: Option<Setting<String>>,
        mime_type: Option<String>,
        /// Copied into every challenge.
        extensions: Option<Object>,
        /// Offer the `payment-identifier` extension.
        payment_identifier: Option<Switch<IdentifierOptions>>,
        /// Offer the `bazaar` extension, so that facilitators list the resource.
        discovery: Option<Setting<Switch<Discovery>>>,
    }

    /// The buyer's own name for a purchase.
    pub struct IdentifierOptions {
        required: Option<bool>,
    }
}

forms! {
    /// In whole tokens, such as `0.05` or `$0.05`, or a function of the call, which may give `"0"`.
    pub type PriceOption = &str | Money | Function<Object, Money>;
    /// For how many seconds a payment collects its stored result. Default: an hour.
    pub type Redeliver = bool | u64;
}

/// Whether the run comes before the settlement or after it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Flow {
    /// Settle, then run.
    Upfront,
    /// Verify, run, then settle.
    Authorization,
}

read_by! {
    Flow => |it| match it.text()?.to_ascii_lowercase().as_str() {
        "upfront" => Ok(Self::Upfront),
        "authorization" => Ok(Self::Authorization),
        _ => Err(it.error("must be \"upfront\" or \"authorization\"")),
    };
}
