//! The `checkoutAccess` service, with which an operator admits callers.

use super::{Environment, Returned, Serve};
use crate::checkout::access::keys::{self, KeyRecord};
use crate::checkout::access::password::{self, Password};
use crate::checkout::access::{self, KeyHolder};
use crate::common::*;
use crate::store::DataFile;

const MAX_LABEL_CHARS: usize = 100;

operations! {
    /// The keys and passwords of card checkout.
    enum AccessOperation for "checkoutAccess" {
        CreateKey(KeyRequest) -> NewKey,
        /// Oldest first, the revoked ones too.
        ListKeys() -> Vec<KeyInfo>,
        /// Takes a key's id, or all of it.
        RevokeKey(GivenKey) -> KeyInfo,
        /// It also ends a lock.
        SetPassword(Enrolment) -> Enrolled,
        /// Whom a key speaks for, unless it is unknown or revoked.
        Identify(GivenKey) -> Option<KeyHolder>,
    }
}

/// It names either a buyer or the platform.
#[apply(from_binding!)]
pub(super) struct KeyRequest {
    buyer: Option<String>,
    platform: Option<bool>,
    label: Option<String>,
}

#[apply(from_binding!)]
pub(super) struct GivenKey {
    key: Option<String>,
}

#[apply(from_binding!)]
pub(super) struct Enrolment {
    buyer: Option<String>,
    password: Option<String>,
}

#[apply(to_binding!)]
pub(super) struct KeyInfo {
    id: String,
    #[cfg_attr(feature = "schema", schemars(extend("enum" = ["buyer", "platform"])))]
    role: &'static str,
    buyer: Option<String>,
    label: Option<String>,
    /// Whether the buyer has a password.
    enrolled: Option<bool>,
    created_at: String,
    revoked_at: Option<String>,
}

#[apply(to_binding!)]
pub(super) struct NewKey {
    #[serde(flatten)]
    info: KeyInfo,
    /// Given this once, since only its hash is stored.
    key: String,
}

#[apply(to_binding!)]
pub(super) struct Enrolled {
    buyer: String,
}

pub(super) struct CheckoutAccess;

pub(super) fn create(options: Options, place: &Environment) -> Result<CheckoutAccess, Error> {
    options.finish()?;
    if place.default_store { Err(DataFile::Checkout.required()) } else { Ok(CheckoutAccess) }
}

impl Serve for CheckoutAccess {
    type Operation = AccessOperation;

    async fn serve(&self, host: &dyn Host, operation: Self::Operation) -> Result<Returned, Error> {
        use AccessOperation::*;
        let failed = |error: StoreError| {
            host.report(error.report());
            Error::new("FareboxError", "STORE_UNAVAILABLE", "The store could not be used.")
        };
        Ok(match operation {
            CreateKey(request, returns) => {
                let created = keys::create(host, request.holder()?, request.label()?).await;
                let (record, key) = created.map_err(failed)?;
                returns.value(NewKey { info: describe(host, record).await.map_err(failed)?, key })
            }
            ListKeys(returns) => {
                let mut all = Vec::new();
                for record in keys::list(host).await.map_err(failed)? {
                    all.push(describe(host, record).await.map_err(failed)?);
                }
                returns.value(all)
            }
            RevokeKey(GivenKey { key }, returns) => {
                let revoked = keys::revoke(host, &key.unwrap_or_default()).await.map_err(failed)?;
                let revoked = revoked.ok_or_else(|| Error::argument("No key has that id."))?;
                returns.value(describe(host, revoked).await.map_err(failed)?)
            }
            SetPassword(given, returns) => {
                let buyer = buyer_name(given.buyer.as_deref())?;
                password::enrol(host, &buyer, &given.password()?).await.map_err(failed)?;
                returns.value(Enrolled { buyer })
            }
            Identify(GivenKey { key }, returns) => {
                let holder = keys::authenticate(host, &key.unwrap_or_default()).await;
                returns.value(holder.map_err(failed)?)
            }
        })
    }
}

impl KeyRequest {
    fn holder(&self) -> Result<KeyHolder, Error> {
        match (self.buyer.as_deref(), self.platform == Some(true)) {
            (name @ Some(_), false) => Ok(KeyHolder::Buyer { buyer: buyer_name(name)? }),
            (None, true) => Ok(KeyHolder::Platform),
            _ => Err(Error::argument("A key is either a buyer's or the platform's. Name one.")),
        }
    }

    fn label(&self) -> Result<Option<String>, Error> {
        let label = self.label.as_deref().unwrap_or_default().trim();
        if label.chars().count() > MAX_LABEL_CHARS || label.contains(char::is_control) {
            let rule = format!("A label is one line of at most {MAX_LABEL_CHARS} characters.");
            return Err(Error::argument(rule));
        }
        Ok((!label.is_empty()).then(|| label.into()))
    }
}

impl Enrolment {
    fn password(&self) -> Result<Password, Error> {
        self.password.as_deref().and_then(Password::parse).ok_or_else(|| {
            let (least, most) = password::LENGTH.into_inner();
            Error::argument(format!("A password is one line of {least} to {most} characters."))
        })
    }
}

fn buyer_name(typed: Option<&str>) -> Result<String, Error> {
    typed.and_then(access::buyer_name).ok_or_else(|| Error::argument(access::BUYER_NAME_RULE))
}

async fn describe(host: &dyn Host, key: KeyRecord) -> Result<KeyInfo, StoreError> {
    let (role, enrolled, buyer) = match key.holder {
        KeyHolder::Platform => ("platform", None, None),
        KeyHolder::Buyer { buyer } => {
            ("buyer", Some(password::is_enrolled(host, &buyer).await?), Some(buyer))
        }
    };
    let (created_at, revoked_at) = (iso_time(key.created_at), key.revoked_at.map(iso_time));
    Ok(KeyInfo { id: key.id, role, buyer, label: key.label, enrolled, created_at, revoked_at })
}
