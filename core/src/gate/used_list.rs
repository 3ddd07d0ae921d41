//! The user's `isUsed` and `markUsed`: a list of spent payments, kept beside the store.

use crate::codes::Problem;
use crate::error::Error;
use crate::host::{Host, Millis, Report};
use crate::json::to_raw;
use crate::options::{Options, Setting};
use crate::prelude::*;
use crate::store::{StoreError, store_problem};
use alloy_primitives::B256;

const CALLBACK_TIMEOUT: Millis = 5_000;

/// Asking and marking are two steps, so two processes can both hear "unused".
pub struct UsedList {
    is_used: String,
    mark_used: String,
    release_used: Option<String>,
}

impl UsedList {
    pub fn read(options: &mut Options) -> Result<Option<Self>, Error> {
        let mut read = |name| options.read(name, Setting::callback);
        match (read("isUsed")?, read("markUsed")?, read("releaseUsed")?) {
            (None, None, None) => Ok(None),
            (Some(is_used), Some(mark_used), release_used) => {
                Ok(Some(Self { is_used, mark_used, release_used }))
            }
            _ => Err(Error::config("`isUsed` and `markUsed` work only as a pair. Give both.")),
        }
    }

    pub async fn is_used(&self, host: &dyn Host, id: B256) -> Result<bool, Problem> {
        let reply = host.call(&self.is_used, to_raw(&id), Some(CALLBACK_TIMEOUT)).await;
        let reply =
            reply.map_err(|failure| store_problem(host, StoreError::Unavailable(failure)))?;
        // People return what their database gave them: 0 or 1, a value or nothing.
        Ok(!matches!(reply.as_str(), "false" | "null" | "0"))
    }

    /// The money has moved, so a failure here changes nothing for the buyer.
    pub async fn mark(&self, host: &dyn Host, id: B256) {
        if let Err(failure) = host.call(&self.mark_used, to_raw(&id), Some(CALLBACK_TIMEOUT)).await
        {
            let message = "A settled payment could not be marked as used.";
            host.report(Report::thrown("mark_used_failed", message, failure));
        }
    }

    pub fn release(&self, host: &dyn Host, id: B256) {
        if let Some(release_used) = &self.release_used {
            host.notify(release_used, to_raw(&id));
        }
    }
}
