//! Carries on the transactions that nobody is asking about.

use super::leased::LeasedTransaction;
use super::{request, schedule};
use crate::checkout::CheckoutContext;
use crate::checkout::error::{ErrorCode, Result};
use crate::common::*;
use crate::host::all;

/// These bound a pass, so that a merchant that hangs cannot put off the next one for long. What is
/// left over comes first in the next.
const MAX_PER_SHARD: usize = 16;
const START_WITHIN: Millis = 10_000;

/// One pass, which any number of replicas may make at once. Gives how many it checked.
pub async fn reconcile(context: CheckoutContext<'_>) -> usize {
    let mut shards: Vec<BoxFuture<usize>> = Vec::new();
    for shard in schedule::SHARDS.chars() {
        let due =
            schedule::due(context.host, shard).await.inspect_err(|it| it.report(context.host));
        let Ok(ids) = due else { break };
        shards.push(Box::pin(check_each(context, ids)));
    }
    // Shards run side by side, so that a slow merchant holds up few others.
    all(shards).await.into_iter().sum()
}

async fn check_each(context: CheckoutContext<'_>, ids: Vec<String>) -> usize {
    let (host, mut checked) = (context.host, 0);
    let last_start = host.now() + START_WITHIN;
    for id in ids.iter().take(MAX_PER_SHARD).take_while(|_| host.now() <= last_start) {
        let outcome = check(context, id).await.inspect_err(|error| error.report(host));
        checked += usize::from(outcome == Ok(true));
    }
    checked
}

async fn check(context: CheckoutContext<'_>, id: &str) -> Result<bool> {
    let CheckoutContext { service, host } = context;
    match LeasedTransaction::acquire(context, id, 0).await {
        Ok(leased) => leased.run(Box::pin(request::advance(&leased, false))).await.map(|_| true),
        Err(error) if error.code == ErrorCode::TransactionBusy => Ok(false),
        Err(error) if error.code == ErrorCode::TransactionNotFound => {
            schedule::set(host, id, None).await.map(|()| false)
        }
        Err(error) => {
            // A record that cannot be read would otherwise stay first, and starve those behind it.
            let _ = schedule::set(host, id, Some(host.now() + service.lease)).await;
            Err(error)
        }
    }
}
