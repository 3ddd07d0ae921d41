//! The user's `isUsed` and `markUsed`: a list of spent payments, kept beside the store.

use crate::common::*;

const CALLBACK_TIMEOUT: Millis = 5_000;

options! {
    /// A set of spent payments. Asking and marking are two steps, so two processes can both hear
    /// "unused": it promises less than a store.
    pub struct UsedList {
        is_used: Option<Function<String>>,
        mark_used: Option<Function<String>>,
        release_used: Option<Function<String>>,
    }
}

impl UsedList {
    pub(super) fn checked(self) -> Result<Self, Error> {
        match (&self.is_used, &self.mark_used, &self.release_used) {
            (None, None, None) | (Some(_), Some(_), _) => Ok(self),
            _ => Err(Error::config("`isUsed` and `markUsed` work only as a pair. Give both.")),
        }
    }

    pub(super) async fn is_used(&self, host: &dyn Host, id: B256) -> Result<bool, Problem> {
        let Some(function) = &self.is_used else { return Ok(false) };
        let reply = host.call(function, to_raw(&id), Some(CALLBACK_TIMEOUT)).await;
        let reply =
            reply.map_err(|failure| store_problem(host, StoreError::Unavailable(failure)))?;
        // People return what their database gave them: 0 or 1, a value or nothing.
        Ok(!matches!(reply.as_str(), "false" | "null" | "0"))
    }

    /// The money has moved, so a failure here changes nothing for the buyer.
    pub(super) async fn mark(&self, host: &dyn Host, id: B256) {
        let Some(function) = &self.mark_used else { return };
        if let Err(failure) = host.call(function, to_raw(&id), Some(CALLBACK_TIMEOUT)).await {
            let message = "A settled payment could not be marked as used.";
            host.report(Report::thrown("mark_used_failed", message, failure));
        }
    }

    pub(super) fn release(&self, host: &dyn Host, id: B256) {
        if let Some(release_used) = &self.release_used {
            host.notify(release_used, to_raw(&id));
        }
    }
}
