//! Whether a call's caller has given up.

use crate::common::*;
use core::future::{pending, poll_fn};
use core::sync::atomic::{AtomicBool, Ordering};
use core::task::Poll;
use futures_lite::future::or;

#[derive(Default)]
pub(super) struct Cancellation(AtomicBool);

impl Cancellation {
    /// Never ends. It must be polled beside the call's work, and first: that wakes
    /// [`Cancellation::interrupts`].
    pub async fn watch<T>(&self, host: &dyn Host, cancelable: bool) -> T {
        if cancelable {
            let _ = host.call("canceled", to_raw(&()), None).await;
            self.0.store(true, Ordering::Relaxed);
        }
        pending().await
    }

    pub fn has_happened(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// `None` if the caller gives up first. `work` is then dropped wherever it has got to.
    pub async fn interrupts<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let left = poll_fn(|_| if self.has_happened() { Poll::Ready(None) } else { Poll::Pending });
        or(left, async { Some(work.await) }).await
    }
}
