//! The calls that a platform makes to a merchant.

use super::operation::{Action, Operation};
use super::origin::is_safe_link;
use super::sender::Sender;
use super::settings::Settings;
use super::{
    CallError, Checkout, CheckoutRequest, Discovery, Instrument, MAX_REPLY_DEPTH, Merchant, Order,
    Origin, Refusal, Transport, discovery, drop_nulls, items, mcp, platform, rest,
};
use crate::error::Error;
use crate::host::Host;
use crate::json::{depth, to_json};
use crate::options::Options;
use crate::prelude::*;
use crate::store::StoreError;
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// It never repeats a call that may have arrived: not every merchant honours idempotency keys.
///
/// Each write takes a `key`: any text that is unique to that write among all buyers. The same key
/// and arguments send the same body under the same `Idempotency-Key`.
pub struct Client {
    settings: Settings,
    /// The `payment_handlers` of our profile.
    handlers: Map<String, Value>,
}

impl Client {
    /// Takes `allowPrivateAddresses`, `profileUrl`, `signingKey`, `merchantHeaders` and
    /// `merchantTimeoutSeconds`. [`Client::profile`] must be served under `public_url`.
    pub fn from_options(options: &mut Options, public_url: &str) -> Result<Self, Error> {
        Ok(Self { settings: Settings::from_options(options, public_url)?, handlers: Map::new() })
    }

    /// Lists a payment handler in our profile, since a merchant may offer only those it finds there.
    pub fn advertise(&mut self, name: &str, entry: Value) {
        self.handlers.insert(name.into(), json!([entry]));
    }

    /// For the operator, at startup. `own_http` says that they gave their own HTTP client.
    pub fn warnings(&self, own_http: bool) -> Vec<String> {
        self.settings.guard.warning(own_http).into_iter().collect()
    }

    /// Reads a bare domain or an origin. An error completes a sentence about the argument.
    pub fn origin(&self, text: &str) -> Result<Origin, &'static str> {
        Origin::parse(text, &self.settings.guard)
    }

    /// Our profile as JSON, if `path` is `/.well-known/ucp` or `/ucp/<version>.json`. Serve it with
    /// [`super::PROFILE_CACHE_CONTROL`].
    pub async fn profile(&self, host: &dyn Host, path: &str) -> Result<Option<String>, StoreError> {
        let Some(version) = platform::version_at(path) else { return Ok(None) };
        let key = self.settings.key(host).await?;
        Ok(Some(to_json(&platform::profile(version, key.public_jwk(), &self.handlers))))
    }

    pub async fn discover(&self, host: &dyn Host, origin: &Origin) -> Discovery {
        discovery::discover(host, &self.settings, origin).await
    }

    pub async fn create(
        &self,
        host: &dyn Host,
        merchant: &Merchant,
        request: &CheckoutRequest,
        key: &str,
    ) -> Result<Checkout, CallError> {
        let body = Some(request.body(merchant.version, None));
        self.checkout(host, merchant, Operation::write(Action::Create, None, body, key)).await
    }

    pub async fn get(
        &self,
        host: &dyn Host,
        merchant: &Merchant,
        id: &str,
    ) -> Result<Checkout, CallError> {
        self.checkout(host, merchant, Operation::read(Action::Get, id)).await
    }

    /// Replaces `current`, which supplies the ids that `request` leaves out.
    pub async fn update(
        &self,
        host: &dyn Host,
        merchant: &Merchant,
        current: &Checkout,
        request: &CheckoutRequest,
        key: &str,
    ) -> Result<Checkout, CallError> {
        let body = Some(request.body(merchant.version, Some(current)));
        let operation = Operation::write(Action::Update, Some(&current.id), body, key);
        self.checkout(host, merchant, operation).await
    }

    /// `Ok` is not yet an order: a decline may come as a checkout with an error message.
    pub async fn complete(
        &self,
        host: &dyn Host,
        merchant: &Merchant,
        id: &str,
        instrument: &Instrument,
        key: &str,
    ) -> Result<Checkout, CallError> {
        let body = Some(instrument.body(merchant.version));
        let operation = Operation::write(Action::Complete, Some(id), body, key);
        let secret = instrument.credential["token"].as_str();
        self.checkout(host, merchant, Operation { secret, ..operation }).await
    }

    pub async fn cancel(
        &self,
        host: &dyn Host,
        merchant: &Merchant,
        id: &str,
        key: &str,
    ) -> Result<Checkout, CallError> {
        self.checkout(host, merchant, Operation::write(Action::Cancel, Some(id), None, key)).await
    }

    /// Gives [`CallError::Unsent`] unless the order capability was agreed.
    pub async fn order(
        &self,
        host: &dyn Host,
        merchant: &Merchant,
        id: &str,
    ) -> Result<Order, CallError> {
        if !merchant.supports(platform::ORDER) {
            return Err(CallError::Unsent);
        }
        let body = self.call(host, merchant, &Operation::read(Action::GetOrder, id)).await?;
        let mut order = Order::deserialize(&body).map_err(|_| CallError::UNREADABLE)?;
        order.permalink_url.take_if(|url| !is_safe_link(url, &self.settings.guard));
        Ok(order)
    }

    async fn checkout(
        &self,
        host: &dyn Host,
        merchant: &Merchant,
        operation: Operation<'_>,
    ) -> Result<Checkout, CallError> {
        let body = self.call(host, merchant, &operation).await?;
        Checkout::read(&body, merchant, &self.settings.guard).ok_or(CallError::UNREADABLE)
    }

    /// Gives the resource that was asked for, and never another.
    async fn call(
        &self,
        host: &dyn Host,
        merchant: &Merchant,
        operation: &Operation<'_>,
    ) -> Result<Value, CallError> {
        let sender = Sender::new(host, &self.settings, merchant, operation.secret)
            .await
            .ok_or(CallError::Unsent)?;
        let reply = match merchant.transport {
            Transport::Rest => rest::call(&sender, operation).await,
            Transport::Mcp => mcp::call(&sender, operation).await,
        };
        let mut resource = reply.and_then(resource_in);
        if let Err(CallError::Refused(refusal) | CallError::Conflict(refusal)) = &mut resource {
            refusal.continue_url.take_if(|url| !is_safe_link(url, &self.settings.guard));
        }
        let resource = resource?;
        let is_wanted = operation.id.is_none_or(|id| resource["id"] == id);
        if is_wanted { Ok(resource) } else { Err(CallError::UNREADABLE) }
    }
}

/// A commercial failure comes as a success that holds messages and no resource.
fn resource_in(mut body: Value) -> Result<Value, CallError> {
    if depth(&body) > MAX_REPLY_DEPTH {
        return Err(CallError::UNREADABLE);
    }
    drop_nulls(&mut body);
    // The MCP examples of 2026-01-23 wrap the resource.
    if body.get("id").is_none()
        && let Some(wrapped) = body.get_mut("checkout")
    {
        return Ok(wrapped.take());
    }
    let has_error = items(&body["messages"]).iter().any(|message| message["type"] == "error");
    if body.get("id").is_none() && (has_error || body["ucp"]["status"] == "error") {
        return Err(Refusal::read(200, &body).judge_by_code());
    }
    Ok(body)
}
