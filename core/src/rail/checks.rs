//! What rails look at in a self-test. None of it moves money.

use super::Route;
use crate::chain::RpcError;
use crate::chain::evm::{Chain, Domain, Token};
use crate::common::*;
use crate::settle::Facilitator;

/// A facilitator of the user's own that has no `supported` function is not checked.
pub async fn facilitator(host: &dyn Host, it: &Facilitator, route: &Route) -> Option<Check> {
    if !it.can_list() {
        return None;
    }
    let Route { scheme, network, .. } = route;
    let fault = match it.supported(host, scheme, network).await {
        Ok(listed) if !listed.is_empty() => None,
        Ok(_) => {
            Some(format!("The facilitator does not support \"{scheme}\" on {network} in x402 v2."))
        }
        Err(_) => Some(
            "The facilitator did not list what it supports. Check its URL and credentials.".into(),
        ),
    };
    Some(Check::new("facilitator", fault))
}

/// The RPC endpoint's chain id and, for a rail whose buyers sign in it, the token's domain.
pub async fn evm_chain(host: &dyn Host, chain: &Chain, signed_for: Option<&Token>) -> Vec<Check> {
    let identified = chain.node.check_chain_id(host).await;
    let mut checks = vec![Check::new("rpc", identified.as_ref().err().map(RpcError::to_string))];
    if let Some(token) = signed_for.filter(|_| identified.is_ok()) {
        checks.push(Check::new("token", domain_fault(host, chain, token).await));
    }
    checks
}

async fn domain_fault(host: &dyn Host, chain: &Chain, token: &Token) -> Option<String> {
    let fault = match Domain::confirm(host, chain, token).await {
        Ok(Some(_)) => return None,
        Ok(None) => "has another EIP-712 name or version, so every signature would fail",
        // An address without code answers a call with no bytes.
        Err(error) if error.is_revert() || error == RpcError::Malformed => {
            "has no EIP-712 domain. Check its address"
        }
        Err(error) => return Some(error.to_string()),
    };
    Some(format!("The token {} on {} {fault}.", token.address, chain.network()))
}
