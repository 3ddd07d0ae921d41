//! The shape of a message that crosses to a binding and has no type in the core.

use crate::prelude::*;
use schemars::JsonSchema;

/// What the `signJwt` callback and function take. They give the signature in base64.
#[derive(JsonSchema)]
#[allow(dead_code)]
struct SigningJob {
    #[schemars(extend("enum" = ["EdDSA", "ES256"]))]
    algorithm: String,
    /// PKCS#8, in base64.
    key: String,
    message: String,
}

pub(super) fn list_types(catalog: &mut crate::schema::Catalog) {
    catalog.sends::<SigningJob>();
}
