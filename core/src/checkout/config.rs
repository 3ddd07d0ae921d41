//! The configured service.

use super::handlers::{OwnHandler, PaymentHandler, stripe_tokens};
use super::stripe::Stripe;
use super::ucp::UcpClient;
use crate::error::Error;
use crate::guard::WebUrl;
use crate::host::Millis;
use crate::options::{Options, Setting};
use crate::prelude::*;
use crate::store::DataFile;

const DEFAULT_TOOL_PREFIX: &str = "farebox_";
const DEFAULT_LEASE_SECONDS: u64 = 15;
/// Leaves the longest name within the 64 characters that most models allow.
const MAX_PREFIX_LENGTH: usize = 32;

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

impl CheckoutService {
    pub fn new(mut options: Options, default_store: bool, own_http: bool) -> Result<Self, Error> {
        let example = "the URL at which buyers reach this server, such as \"https://pay.example\"";
        let public_url = public_url(&options.require("publicUrl", example)?)?;
        let mut payment_handlers = Vec::new();
        for setting in options.read("paymentHandlers", Setting::list)?.unwrap_or_default() {
            payment_handlers.push(PaymentHandler::Own(OwnHandler::from_setting(&setting)?));
        }
        let lease_seconds = options.read("leaseSeconds", |setting| setting.integer(1, 3_600))?;
        let mut ucp = UcpClient::from_options(&mut options, &public_url)?;
        let mut warnings = Vec::from_iter(ucp.guard.warning(own_http));
        let stripe = Stripe::from_options(&mut options)?;
        if let Some(stripe) = stripe.as_ref().filter(|stripe| stripe.shares_tokens) {
            payment_handlers.push(PaymentHandler::StripeTokens(stripe.clone()));
            ucp.handlers.insert(stripe_tokens::NAME.into(), stripe_tokens::advertisement());
            warnings.push(stripe_tokens::WARNING.into());
        }
        let checkout = Self {
            tool_prefix: tool_prefix(options.take("toolPrefix").as_ref())?,
            stripe,
            ucp,
            public_url,
            payment_handlers,
            lease: lease_seconds.unwrap_or(DEFAULT_LEASE_SECONDS) * 1_000,
            warnings,
        };
        options.finish()?;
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
