//! One UCP operation, before a binding gives it a form.

use crate::checkout::records::uuid_from;
use crate::prelude::*;
use sha2::{Digest, Sha256};

/// It is displayed as UCP names it, which is also the name of its MCP tool.
#[derive(Clone, Copy, PartialEq, Display)]
#[display(rename_all = "snake_case")]
pub(super) enum OperationKind {
    CreateCheckout,
    GetCheckout,
    UpdateCheckout,
    CompleteCheckout,
    CancelCheckout,
    GetOrder,
}

pub(super) struct UcpOperation<'a> {
    pub kind: OperationKind,
    pub id: Option<&'a str>,
    pub body: Option<Value>,
    /// A UUID, on every write.
    pub idempotency_key: Option<String>,
    /// A token in the body, which must not come back in the merchant's words.
    pub secret: Option<&'a str>,
}

impl<'a> UcpOperation<'a> {
    pub fn read(kind: OperationKind, id: &'a str) -> Self {
        Self { kind, id: Some(id), body: None, idempotency_key: None, secret: None }
    }

    pub fn write(kind: OperationKind, id: Option<&'a str>, body: Option<Value>, key: &str) -> Self {
        let digest = Sha256::new().chain_update([kind as u8]).chain_update(key).finalize();
        Self { kind, id, body, idempotency_key: Some(uuid_from(digest.into())), secret: None }
    }
}
