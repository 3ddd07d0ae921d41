//! What `std`'s prelude would supply, and the libraries' types that the whole crate is written in.

pub use alloc::borrow::{Cow, ToOwned};
pub use alloc::boxed::Box;
pub use alloc::collections::{BTreeMap, BTreeSet};
pub use alloc::string::{String, ToString};
pub use alloc::sync::Arc;
pub use alloc::vec::Vec;
pub use alloc::{format, vec};
pub use alloy_primitives::{B256, Bytes, U256, hex, keccak256};
pub use alloy_sol_types::sol;
pub use async_trait::async_trait;
pub use base64::Engine;
pub use core::future::ready;
pub use core::ops::RangeInclusive;
pub use derive_more::{Deref, Display, From};
pub use macro_rules_attribute::apply;
pub use serde::{Deserialize, Serialize, de::DeserializeOwned};
pub use serde_json::{Value, json, value::RawValue};
pub use serde_with::skip_serializing_none;
pub use spin::Mutex;

// The attributes of a type that crosses to a binding, whose types are generated from its schema.
macro_rules_attribute::attribute_alias! {
    #[apply(to_binding!)] = #[derive(serde::Serialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")];
    #[apply(from_binding!)] = #[derive(serde::Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")];
}
