//! The configured service.

use super::handlers::{OwnHandler, PaymentHandler, stripe_tokens};
use super::stripe::{Stripe, StripeOptions};
use super::ucp::{UcpClient, UcpOptions};
use crate::common::*;
use crate::guard::WebUrl;
use crate::options::{RawUrl, Text};
use crate::store::DataFile;

const DEFAULT_TOOL_PREFIX: &str = "farebox_";
const DEFAULT_LEASE_SECONDS: u64 = 15;
/// Leaves the longest name within the 64 characters that most models allow.
const MAX_PREFIX_LENGTH: usize = 32;

options! {
    /// Everything that card checkout can be told.
    pub struct CheckoutOptions {
        /// Where buyers and merchants reach this server: HTTPS, or HTTP for localhost.
        public_url: RawUrl = "the URL at which buyers reach this server, such as \"https://pay.example\"",
        /// The first that a merchant accepts is used.
        payment_handlers: Option<Vec<OwnHandler>>,
        /// How long a dead replica's transactions wait for another. Default: 15.
        lease_seconds: Option<Whole<1, 3_600>>,
        /// Vaults cards at Stripe. Without it, buyers pay at the merchant.
        stripe: Option<StripeOptions>,
        /// Default: `farebox_`.
        tool_prefix: Option<Text>,
        ..ucp: UcpOptions,
    }
}

pub struct CheckoutService {
    /// Without a trailing slash.
    pub(super) public_url: String,
    pub(super) tool_prefix: String,
    pub(super) ucp: UcpClient,
    pub(super) stripe: Option<Stripe>,
    /// The first that a merchant accepts is used.
    pub(super) payment_handlers: Vec<PaymentHandler>,
    pub(super) lease: Millis,
    pub warnings: Vec<String>,
}

/// What every operation works with.
#[derive(Clone, Copy)]
pub struct CheckoutContext<'a> {
    pub service: &'a CheckoutService,
    pub host: &'a dyn Host,
}

impl CheckoutService {
    pub fn new(options: Options, default_store: bool, own_http: bool) -> Result<Self, Error> {
        let given: CheckoutOptions = options.whole()?;
        let public_url = public_url(&given.public_url)?;
        let own_handlers = given.payment_handlers.into_iter().flatten();
        let mut payment_handlers = Vec::from_iter(own_handlers.map(PaymentHandler::Own));
        let mut ucp = UcpClient::new(given.ucp, &public_url)?;
        let mut warnings = Vec::from_iter(ucp.guard.warning(own_http));
        let shares_tokens = given.stripe.as_ref().and_then(|it| it.experimental_shared_tokens);
        let stripe = given.stripe.map(Stripe::new).transpose()?;
        if let Some(stripe) = stripe.as_ref().filter(|_| shares_tokens == Some(true)) {
            payment_handlers.push(PaymentHandler::StripeTokens(stripe.clone()));
            ucp.handlers.insert(stripe_tokens::NAME.into(), stripe_tokens::advertisement());
            warnings.push(stripe_tokens::WARNING.into());
        }
        let checkout = Self {
            tool_prefix: tool_prefix(given.tool_prefix.as_deref())?,
            stripe,
            ucp,
            public_url,
            payment_handlers,
            lease: given.lease_seconds.map_or(DEFAULT_LEASE_SECONDS, |it| it.0) * 1_000,
            warnings,
        };
        if default_store { Err(DataFile::Checkout.required()) } else { Ok(checkout) }
    }
}

fn public_url(setting: &Setting) -> Result<String, Error> {
    let url = WebUrl::parse(&setting.text()?);
    let url = url.filter(|url| (url.is_https || url.is_loopback()) && url.query.is_none());
    let url = url.ok_or_else(|| {
        setting.error("must be an HTTPS URL, or HTTP for localhost, in ASCII and without a query")
    })?;
    Ok(url.to_string().trim_end_matches('/').into())
}

pub fn tool_prefix(setting: Option<&Setting>) -> Result<String, Error> {
    let Some(setting) = setting else { return Ok(DEFAULT_TOOL_PREFIX.into()) };
    let prefix = setting.text()?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if prefix.len() <= MAX_PREFIX_LENGTH && prefix.chars().all(is_allowed) {
        return Ok(prefix);
    }
    Err(setting.error(format!("must be at most {MAX_PREFIX_LENGTH} letters, digits, _, - or .")))
}
