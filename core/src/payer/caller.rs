//! Whether a call's caller is still waiting for it.

use crate::host::Host;
use crate::json::to_raw;
use core::future::{pending, poll_fn};
use core::sync::atomic::{AtomicBool, Ordering};
use core::task::Poll;
use futures_lite::future::or;

/// The name under which a binding supplies the function that returns once the caller has given up.
const CANCELED: &str = "canceled";

#[derive(Default)]
pub struct Caller {
    has_left: AtomicBool,
}

impl Caller {
    /// Never ends. It must be polled beside the call's work, and first: that wakes
    /// [`Caller::unless_left`].
    pub async fn watch<T>(&self, host: &dyn Host, cancelable: bool) -> T {
        if cancelable {
            let _ = host.call(CANCELED, to_raw(&()), None).await;
            self.has_left.store(true, Ordering::Relaxed);
        }
        pending().await
    }

    pub fn has_left(&self) -> bool {
        self.has_left.load(Ordering::Relaxed)
    }

    /// `None` if the caller gives up first. `work` is then dropped wherever it has got to.
    pub async fn unless_left<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let left = poll_fn(|_| if self.has_left() { Poll::Ready(None) } else { Poll::Pending });
        or(left, async { Some(work.await) }).await
    }
}
