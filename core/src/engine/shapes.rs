//! The JSON shapes of types that cross to a binding and do not derive `JsonSchema` themselves.

use crate::prelude::*;
use crate::terms::Receipt;
use alloc::borrow::Cow;
use schemars::{JsonSchema, Schema, SchemaGenerator};

/// A member marked with `?` may be left out.
macro_rules! shapes {
    ($($real:ty as $name:ident { $($field:ident: $kind:ty),* $(; $($optional:ident?: $some:ty),*)? })*) => {$(
        #[derive(JsonSchema)]
        #[schemars(rename_all = "camelCase")]
        #[allow(dead_code)]
        struct $name {
            $($field: $kind,)*
            $($(#[schemars(default, skip_serializing_if = "Option::is_none")] $optional: Option<$some>,)*)?
        }

        impl JsonSchema for $real {
            fn schema_name() -> Cow<'static, str> {
                $name::schema_name()
            }

            fn json_schema(generator: &mut SchemaGenerator) -> Schema {
                $name::json_schema(generator)
            }
        }
    )*};
}

type Headers = Vec<(String, String)>;

shapes! {
    crate::host::HttpRequest as HttpRequest {
        method: String, url: String, headers: Headers, timeout_ms: u64, max_bytes: u64;
        body?: String, public_only?: bool
    }
    crate::host::HttpResponse as HttpResponse { status: u16, headers: Headers, body: String }
    crate::host::Stored as Stored { value: String, version: u64 }
    crate::host::Report as Report { code: String, message: String; cause?: u32, original?: bool }
    crate::gate::RunContext as RunContext {
        receipt: Option<Receipt>, idempotency_key: String, attempt: u32; max_amount?: String
    }
    crate::store::conformance::StoreCheck as StoreCheck { ok: bool, checks: Vec<Check> }
    crate::store::conformance::Check as Check { name: String, ok: bool; detail?: String }
    crate::facilitator::HttpCall as FacilitatorCall {
        method: String, target: String; authorization?: String, body?: String
    }
    crate::facilitator::HttpReply as FacilitatorReply { status: u16, headers: Headers, body: String }
}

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
