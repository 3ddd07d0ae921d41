//! What Solana's rails look at in a self-test.

use super::Target;
use crate::chain::RpcError;
use crate::chain::svm::programs::token_account;
use crate::chain::svm::{Address, Mint, Node};
use crate::common::*;

/// The endpoint's cluster and, for a token, its mint and the recipient's account.
pub async fn cluster(host: &dyn Host, target: &Target) -> Vec<Check> {
    let identified = target.cluster.node.check_cluster(host).await;
    let mut checks = vec![Check::new("rpc", identified.as_ref().err().map(RpcError::to_string))];
    if let Some(mint) = target.mint.as_ref().filter(|_| identified.is_ok()) {
        checks.push(checked("token", token_fault(host, target, mint).await));
    }
    checks
}

async fn token_fault(
    host: &dyn Host,
    target: &Target,
    mint: &Mint,
) -> Result<Option<String>, RpcError> {
    let (node, recipient, address) = (&target.cluster.node, target.recipient, mint.address);
    let Some((program, decimals)) = node.mint(host, address).await? else {
        return Ok(Some(format!("The token {address} is not a mint. Check its address.")));
    };
    if decimals != mint.decimals {
        return Ok(Some(format!("The token {address} has {decimals} decimals.")));
    }
    if node.keeps_fee(host, address).await? {
        return Ok(Some(format!("The token {address} keeps a transfer fee out of the price.")));
    }
    let has_account = node.exists(host, token_account(recipient, address, program)).await?;
    Ok((!has_account).then(|| {
        format!(
            "The recipient {recipient} has no account for the token {address}. Send it any amount of \
             the token once. It must be a wallet's address, not a token account's."
        )
    }))
}

/// An account with no lamports does not exist.
pub async fn fee_payer(host: &dyn Host, node: &Node, address: Address) -> Check {
    let empty = || format!("The relayer {address} has no SOL to pay fees with.");
    checked("relayer", node.exists(host, address).await.map(|exists| (!exists).then(empty)))
}

fn checked(name: &'static str, fault: Result<Option<String>, RpcError>) -> Check {
    Check::new(name, fault.unwrap_or_else(|error| Some(error.to_string())))
}
