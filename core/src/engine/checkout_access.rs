//! The operations of the `checkoutAccess` service, with which an operator admits callers.

use super::{Environment, Operations, Outcome, parse_input, unknown};
use crate::checkout::access::keys::{self, Key};
use crate::checkout::access::password::{self, Password};
use crate::checkout::access::{self, Holder};
use crate::clock::iso_time;
use crate::error::Error;
use crate::host::Host;
use crate::json::to_json;
use crate::options::Options;
use crate::prelude::*;
use crate::store::{DataFile, StoreError};
use serde::Deserialize;
use serde_json::{Value, json};

const MAX_LABEL_CHARS: usize = 100;

pub(super) struct CheckoutAccess;

pub(super) fn create(options: Options, environment: &Environment) -> Result<CheckoutAccess, Error> {
    options.finish()?;
    if environment.default_store { Err(DataFile::Checkout.required()) } else { Ok(CheckoutAccess) }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    buyer: Option<String>,
    platform: Option<bool>,
    label: Option<String>,
    key: Option<String>,
    password: Option<String>,
}

impl Input {
    fn buyer(&self) -> Result<String, Error> {
        let name = self.buyer.as_deref().and_then(access::buyer_name);
        name.ok_or_else(|| Error::argument(access::BUYER_NAME_RULE))
    }

    fn holder(&self) -> Result<Holder, Error> {
        match (self.buyer.is_some(), self.platform == Some(true)) {
            (true, false) => Ok(Holder::Buyer { buyer: self.buyer()? }),
            (false, true) => Ok(Holder::Platform),
            _ => Err(Error::argument("A key is either a buyer's or the platform's. Name one.")),
        }
    }

    fn label(&self) -> Result<Option<String>, Error> {
        let label = self.label.as_deref().map(str::trim).filter(|label| !label.is_empty());
        let text = label.unwrap_or_default();
        if text.chars().count() > MAX_LABEL_CHARS || text.contains(char::is_control) {
            let rule = format!("A label is one line of at most {MAX_LABEL_CHARS} characters.");
            return Err(Error::argument(rule));
        }
        Ok(label.map(str::to_owned))
    }

    fn password(&self) -> Result<Password, Error> {
        self.password.as_deref().and_then(Password::parse).ok_or_else(|| {
            let (least, most) = password::LENGTH.into_inner();
            Error::argument(format!("A password is one line of {least} to {most} characters."))
        })
    }

    fn key(&self) -> &str {
        self.key.as_deref().unwrap_or_default()
    }
}

impl Operations for CheckoutAccess {
    async fn run(&self, host: &dyn Host, operation: &str, input: &str) -> Outcome {
        let input: Input = parse_input(input)?;
        let value = match operation {
            "createKey" => create_key(host, input.holder()?, input.label()?).await,
            "listKeys" => list_keys(host).await,
            "revokeKey" => match keys::revoke(host, input.key()).await {
                Ok(Some(revoked)) => describe(host, &revoked).await,
                Ok(None) => return Err(Error::argument("No key has that id.")),
                Err(error) => Err(error),
            },
            "setPassword" => {
                let (buyer, password) = (input.buyer()?, input.password()?);
                password::enrol(host, &buyer, &password).await.map(|()| json!({ "buyer": buyer }))
            }
            "identify" => keys::authenticate(host, input.key()).await.map(|found| json!(found)),
            _ => return Err(unknown("operation", operation)),
        };
        value.map(|value| to_json(&value)).map_err(|error| store_failed(host, error))
    }
}

async fn create_key(
    host: &dyn Host,
    holder: Holder,
    label: Option<String>,
) -> Result<Value, StoreError> {
    let (key, text) = keys::create(host, holder, label).await?;
    let mut description = describe(host, &key).await?;
    description["key"] = text.into();
    Ok(description)
}

async fn list_keys(host: &dyn Host) -> Result<Value, StoreError> {
    let mut descriptions = Vec::new();
    for key in keys::list(host).await? {
        descriptions.push(describe(host, &key).await?);
    }
    Ok(descriptions.into())
}

async fn describe(host: &dyn Host, key: &Key) -> Result<Value, StoreError> {
    let (role, buyer, enrolled) = match &key.holder {
        Holder::Platform => ("platform", None, None),
        Holder::Buyer { buyer } => {
            ("buyer", Some(buyer), Some(password::is_enrolled(host, buyer).await?))
        }
    };
    Ok(json!({
        "id": key.id,
        "role": role,
        "buyer": buyer,
        "label": key.label,
        "enrolled": enrolled,
        "createdAt": iso_time(key.created_at),
        "revokedAt": key.revoked_at.map(iso_time),
    }))
}

fn store_failed(host: &dyn Host, error: StoreError) -> Error {
    host.report(error.report());
    Error::new("FareboxError", "STORE_UNAVAILABLE", "The store could not be used.")
}

#[cfg(feature = "schema")]
pub(super) fn list_types(_: &mut crate::schema::Catalog) {}
