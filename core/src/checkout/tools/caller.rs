//! Who is calling, and for whom.

use crate::checkout::access::{self, KeyHolder, keys};
use crate::checkout::error::{ErrorCode, Result};
use crate::common::*;

pub struct ToolCaller {
    /// The operator's own backend. Otherwise it is a buyer's agent.
    is_platform: bool,
    /// The platform may name none.
    buyer: Option<String>,
}

impl ToolCaller {
    /// `named` is the buyer that was named beside the key, if any was.
    pub async fn authenticate(host: &dyn Host, key: &str, named: Option<&str>) -> Result<Self> {
        let holder = keys::authenticate(host, key).await?.ok_or_else(|| {
            ErrorCode::Unauthorized.error("The key is missing, unknown or revoked.")
        })?;
        let bad_name = || ErrorCode::BuyerRequired.error(access::BUYER_NAME_RULE);
        let named = named.map(|name| access::buyer_name(name).ok_or_else(bad_name)).transpose()?;
        let KeyHolder::Buyer { buyer } = holder else {
            return Ok(Self { is_platform: true, buyer: named });
        };
        if named.is_some_and(|named| named != buyer) {
            let message = "A buyer's key cannot act for another buyer.";
            return Err(ErrorCode::Forbidden.error(message));
        }
        Ok(Self { is_platform: false, buyer: Some(buyer) })
    }

    /// A buyer's key lacks only the permissions for limits.
    pub fn require_platform(&self, permission: &str) -> Result<()> {
        let message = "A buyer's key can neither read nor set limits.";
        let forbidden = ErrorCode::Forbidden.error(message);
        if self.is_platform { Ok(()) } else { Err(forbidden.with("permission", permission)) }
    }

    /// The buyer whose cards and transactions the call is about.
    pub fn buyer(&self) -> Result<&str> {
        let message =
            "This tool acts for a buyer, and the platform key was sent without naming one.";
        self.buyer.as_deref().ok_or_else(|| ErrorCode::BuyerRequired.error(message))
    }

    /// Whether this caller may use something of `owner`'s.
    pub fn may_act_for(&self, owner: &str) -> bool {
        self.buyer.as_ref().is_none_or(|buyer| buyer == owner)
    }
}
