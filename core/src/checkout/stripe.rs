//! Stripe as a vault. Card numbers go from the buyer's browser to Stripe, and we hold only ids.

use super::cards::VaultedCard;
use super::records;
use crate::common::*;
use crate::guard::WebUrl;
use crate::options::Text;

const API_URL: &str = "https://api.stripe.com";
const SCRIPT_URL: &str = "https://js.stripe.com/v3/";
/// Without one, replies take the shape that the account's settings choose.
const API_VERSION: &str = "2024-06-20";
const TIMEOUT: Millis = 20_000;

options! {
    /// A Stripe account.
    pub struct StripeOptions {
        secret_key: Text = "your key that starts with sk_",
        publishable_key: Text = "your key that starts with pk_",
        api_url: Option<Text>,
        script_url: Option<Text>,
        /// Pays merchants that take Stripe's shared payment tokens. Not tried against live Stripe.
        experimental_shared_tokens: Option<bool>,
    }
}

#[derive(Clone)]
pub struct Stripe {
    secret_key: String,
    pub publishable_key: String,
    /// Without a final slash.
    pub api_url: String,
    pub script_url: String,
}

/// A call that failed. The operator has been told why.
#[derive(Debug, Clone, PartialEq)]
pub struct StripeError {
    /// `None` if no answer could be read.
    pub status: Option<u16>,
}

type StripeResult<T> = Result<T, StripeError>;

#[derive(Deserialize)]
pub struct SetupIntent {
    pub id: String,
    pub status: IntentStatus,
    pub client_secret: String,
    customer: String,
    payment_method: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum IntentStatus {
    Succeeded,
    Processing,
    Canceled,
    /// It waits for a card, or for the buyer to answer their bank.
    #[serde(other)]
    Open,
}

#[derive(Deserialize)]
struct StripeMethod {
    id: String,
    customer: Option<String>,
    card: CardDetails,
}

#[derive(Deserialize)]
struct CardDetails {
    brand: String,
    last4: String,
    exp_month: u8,
    exp_year: i32,
}

#[derive(Serialize, Deserialize)]
struct CustomerRecord {
    id: String,
}

store::record!(CustomerRecord, fixture = checkout_customer);

impl Stripe {
    pub fn new(given: StripeOptions) -> Result<Self, Error> {
        let url = |it: Option<Text>, usual: &str| it.map_or(Ok(usual.into()), |it| secure_url(&it));
        let secret = given.secret_key;
        let stripe = Self {
            api_url: url(given.api_url, API_URL)?.trim_end_matches('/').into(),
            secret_key: api_key(&secret, &["sk_", "rk_"])?,
            // It is written into a page, so a secret key in its place would be published.
            publishable_key: api_key(&given.publishable_key, &["pk_"])?,
            script_url: url(given.script_url, SCRIPT_URL)?,
        };
        if stripe.secret_key.contains("_live_") != stripe.publishable_key.contains("_live_") {
            return Err(secret.error("and the publishable key must both be live, or both be test"));
        }
        Ok(stripe)
    }

    /// Takes a card out of the vault. It may be repeated.
    pub async fn detach(&self, host: &dyn Host, card: &VaultedCard) -> StripeResult<()> {
        let path = format!("/v1/payment_methods/{}", card.payment_method);
        // Stripe refuses to detach a card twice.
        match self.call::<StripeMethod>(host, &path, None).await {
            Ok(StripeMethod { customer: Some(_), .. }) => {
                self.call::<Value>(host, &format!("{path}/detach"), Some(&[])).await.map(drop)
            }
            Ok(_) | Err(StripeError { status: Some(404) }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub async fn create_intent(
        &self,
        host: &dyn Host,
        buyer: &str,
        link_id: &str,
    ) -> StripeResult<SetupIntent> {
        let customer = self.customer(host, buyer).await?;
        let form = [
            ("customer", customer.as_str()),
            ("usage", "off_session"),
            ("payment_method_types[]", "card"),
            ("metadata[farebox_setup_link]", link_id),
        ];
        self.call(host, "/v1/setup_intents", Some(&form)).await
    }

    pub async fn intent(&self, host: &dyn Host, id: &str) -> StripeResult<SetupIntent> {
        self.call(host, &format!("/v1/setup_intents/{id}"), None).await
    }

    pub async fn card_of(
        &self,
        host: &dyn Host,
        intent: &SetupIntent,
    ) -> StripeResult<VaultedCard> {
        let id = intent.payment_method.as_deref().ok_or(StripeError { status: None })?;
        let path = format!("/v1/payment_methods/{id}");
        let mut method: StripeMethod = self.call(host, &path, None).await?;
        // A card that no customer holds can be used only once.
        if intent.status == IntentStatus::Succeeded && method.customer.is_none() {
            let form = [("customer", intent.customer.as_str())];
            method = self.call(host, &format!("{path}/attach"), Some(&form)).await?;
        }
        let CardDetails { brand, last4, exp_month, exp_year } = method.card;
        let (customer, payment_method) = (intent.customer.clone(), method.id);
        Ok(VaultedCard { customer, payment_method, brand, last4, exp_month, exp_year })
    }

    /// A card records its own customer, so losing this record or a race costs only a spare one.
    async fn customer(&self, host: &dyn Host, buyer: &str) -> StripeResult<String> {
        // Test and live mode, like two accounts, do not share customers.
        let key = records::key("customer", &records::derived_id(&[&self.publishable_key, buyer]));
        if let Ok(Some(CustomerRecord { id })) = store::read(host, &key).await {
            return Ok(id);
        }
        let form = [("metadata[farebox_buyer]", buyer)];
        let customer: CustomerRecord = self.call(host, "/v1/customers", Some(&form)).await?;
        let _ = store::save(host, &key, 0, &customer, None).await;
        Ok(customer.id)
    }

    /// A POST of `form`, or without one a GET.
    async fn call<T: DeserializeOwned>(
        &self,
        host: &dyn Host,
        path: &str,
        form: Option<&[(&str, &str)]>,
    ) -> StripeResult<T> {
        let request = form.map_or(HttpRequest::get(path, TIMEOUT), |form| Self::form(path, form));
        let call = format!("{} {path}", request.method);
        self.send(host, request, &call).await
    }

    /// A POST for [`Stripe::send`].
    pub fn form(path: &str, fields: &[(&str, &str)]) -> HttpRequest {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        HttpRequest {
            method: "POST".into(),
            headers: vec![("content-type".into(), "application/x-www-form-urlencoded".into())],
            body: Some(body),
            ..HttpRequest::get(path, TIMEOUT)
        }
    }

    /// The request's `url` is a path, and it may name its own `stripe-version`. A report names
    /// the request as `call`.
    pub async fn send<T: DeserializeOwned>(
        &self,
        host: &dyn Host,
        mut request: HttpRequest,
        call: &str,
    ) -> StripeResult<T> {
        request.url.insert_str(0, &self.api_url);
        request.headers.push(("authorization".into(), format!("Bearer {}", self.secret_key)));
        if request.headers.iter().all(|(name, _)| name != "stripe-version") {
            request.headers.push(("stripe-version".into(), API_VERSION.into()));
        }
        let fault = |what: &str| Report::new("stripe_failed", format!("Stripe {what} {call}."));
        let response = host.http(request).await.map_err(|failure| {
            host.report(fault("did not answer").caused_by(failure));
            StripeError { status: None }
        })?;
        if response.status != 200 {
            // Stripe's message is left out, because it may quote the key.
            let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
            let error = &body["error"];
            let code = error["code"].as_str().or(error["type"].as_str()).unwrap_or("no code");
            host.report(fault(&format!("answered {} ({code}) to", response.status)));
            return Err(StripeError { status: Some(response.status) });
        }
        serde_json::from_str(&response.body).map_err(|_| {
            host.report(fault("gave an unreadable answer to"));
            StripeError { status: None }
        })
    }
}

fn api_key(setting: &Setting, prefixes: &[&str]) -> Result<String, Error> {
    let key = setting.text()?;
    let is_key = prefixes.iter().any(|prefix| key.starts_with(prefix))
        && key.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let rule = format!("must be a Stripe key that starts with {}", prefixes.join(" or "));
    if is_key { Ok(key) } else { Err(setting.error(rule)) }
}

fn secure_url(setting: &Setting) -> Result<String, Error> {
    let url = WebUrl::parse(&setting.text()?).filter(|url| url.is_https || url.is_loopback());
    let url = url.ok_or_else(|| setting.error("must be an HTTPS URL, or an HTTP one on localhost"));
    Ok(url?.to_string())
}
