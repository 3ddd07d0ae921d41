//! A payer's options.

use super::{PaymentEntry, Quote};
use crate::chain::options::{
    Account, ChainOption, Key, Keys, MinConfirmations, ProofOptions, TokenOption,
};
use crate::common::*;
use crate::options::{List, Money, Switch, Text, Url};

const YEAR_SECONDS: u64 = 366 * 24 * 60 * 60;

options! {
    /// Everything that a payer can be told.
    pub struct PayerOptions {
        /// It needs no key, and only quotes and reports.
        read_only: Option<bool>,
        /// A private key or a signer; or a list with one for EVM and one for Solana.
        key: Option<Keys>,
        /// Another name for `key`.
        signer: Option<Key>,
        policy: Option<PaymentPolicy>,
        /// For every chain that names none. Default: the preset's public endpoint.
        rpc_url: Option<Url>,
        /// Pay by transferring first, which spends gas.
        onchain_proof: Option<Switch<ProofOptions>>,
        /// Prefer a payment channel, which locks a deposit so that calls need no transaction.
        channels: Option<Switch<PayerChannels>>,
        min_confirmations: Option<MinConfirmations>,
        /// Give Permit2 an allowance when an offer needs one, which spends gas.
        approve_permit2: Option<bool>,
        /// When `policy.ttlSeconds` starts, by the binding's clock.
        created_at: Option<Whole<0, { u64::MAX }>>,
        on_before_pay: Option<BeforePay>,
        /// Payers with one store and one ledger name share a budget. Default: the key's address.
        ledger: Option<Text>,
        /// The longest wait for the answer to a payment. Default: 600.
        timeout_seconds: Option<Whole<1, 86_400>>,
        /// How long a dead process's payment is left alone. Default: 10.
        lease_seconds: Option<Whole<1, 600>>,
        /// How often one call sends its payment again. Default: 4.
        max_retries: Option<Whole<0, 100>>,
        /// Hears of each payment that got its result. It is not awaited.
        on_paid: Option<Function<PaymentEntry>>,
    }

    /// What the payer may lock in payment channels.
    pub struct PayerChannels {
        /// The most that one channel holds unspent. Default: what the seller asks for, up to ten times
        /// `policy.maxAmount` and a quarter of what is left of the budget.
        deposit: Option<PolicyAmount>,
        /// The longest that a seller may make a withdrawal wait. Default: a day.
        max_withdraw_delay_seconds: Option<Whole<900, 2_592_000>>,
    }

    /// Whom the payer may pay, until when, and how much.
    pub struct PaymentPolicy {
        /// The most that one transaction's gas may cost, in the chain's own coin. Default: 0.002.
        max_gas_fee: Option<Money>,
        /// In order of preference. Default: Base and Base Sepolia.
        chains: Option<List<ChainOption>>,
        /// Default: USDC. Among several chains, a token of your own names its `chain`.
        tokens: Option<List<TokenOption>>,
        /// PipRail's, which is refused.
        allow_unknown_tokens: Option<Setting>,
        /// The longest that a signature stays valid. Default: 600.
        max_validity_seconds: Option<Whole<10, 86_400>>,
        /// From the payer's creation.
        ttl_seconds: Option<Whole<1, { 100 * YEAR_SECONDS }>>,
        /// The length of the rolling window.
        window_seconds: Option<Setting<Whole<1, YEAR_SECONDS>>>,
        /// For each payment. Default: $0.10.
        max_amount: Option<PolicyAmount>,
        /// For the ledger's whole life, across chains and tokens. Default: $1.
        max_total: Option<PolicyAmount>,
        /// As `maxTotal`, under PipRail's name.
        max_total_per_denom: Option<PolicyAmount>,
        max_payments: Option<Count>,
        window_total: Option<PolicyAmount>,
        max_payments_per_window: Option<Count>,
        /// `api.example.com`, or `*.example.com`, which includes `example.com`. Default: any.
        hosts: Option<List<Text>>,
        /// The addresses that may be paid. Default: any.
        recipients: Option<List<Account>>,
        expires_at: Option<Expiry>,
        on_before_pay: Option<BeforePay>,
    }
}

forms! {
    /// Whole tokens, as in `"0.10"`; or, for tokens of several kinds, `{"USD": "5", "ETH": "0.01"}`.
    pub type PolicyAmount = Money | BTreeMap<String, Money>;
    /// A number of payments.
    pub type Count = u64;
    /// A number is Unix milliseconds.
    pub type Expiry = u64;
    /// Asked before anything is signed. Only `true` approves.
    pub type BeforePay = Function<Quote, bool>;
}
