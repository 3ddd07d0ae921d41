//! Recognises a rate limit, and decides how long to wait for it.

use crate::common::*;
use crate::host::random_below;
use core::sync::atomic::{AtomicUsize, Ordering};

const FIRST_PAUSE: Millis = 250;
const LONGEST_PAUSE: Millis = 2_000;

/// How long a request waits for an endpoint that is answering others.
pub(super) const PATIENCE: Millis = 30_000;

/// The same for one that answers nobody. Solana's public endpoints limit each ten seconds.
const PATIENCE_IN_SILENCE: Millis = 12_000;

/// Providers share no code for a limit, and some send it with status 200.
const WORDS: [&str; 8] = [
    "rate limit",
    "rate-limit",
    "ratelimit",
    "rate exceeded",
    "too many requests",
    "request limit",
    "credits limited",
    "per second",
];

/// EIP-1474's "limit exceeded". It also refuses too wide a query for logs, which no wait mends.
const LIMIT_EXCEEDED: i64 = -32005;

/// `error` is the JSON-RPC error, or all of a reply that is not JSON-RPC.
pub(super) fn is_limit(method: &str, status: u16, error: &Value) -> bool {
    let words = [error, &error["message"]].into_iter().find_map(Value::as_str);
    let words = words.unwrap_or_default().to_lowercase();
    // A contract chooses the words of its revert.
    let is_revert = error["code"] == 3 || words.contains("revert");
    let is_said = WORDS.iter().any(|it| words.contains(it))
        || (error["code"] == LIMIT_EXCEEDED && words.contains("limit") && method != "eth_getLogs");
    status == 429 || error["code"] == 429 || (is_said && !is_revert)
}

/// `Retry-After` in seconds. Its other form, a date, would need our clock to agree.
pub(super) fn retry_after(response: &HttpResponse) -> Millis {
    let seconds = response.header("retry-after").and_then(|it| it.trim().parse::<u64>().ok());
    seconds.unwrap_or(0).saturating_mul(1000)
}

/// What all of a process's requests have seen of one endpoint.
#[derive(Default)]
pub(super) struct Traffic {
    answers: AtomicUsize,
    /// `answers` plus one, as of the last request that gave up with no answer to anyone. While the
    /// two still agree, the quota is taken to be used up.
    exhausted_at: AtomicUsize,
}

impl Traffic {
    pub fn note_answer(&self) {
        self.answers.fetch_add(1, Ordering::Relaxed);
    }

    pub fn start_wait(&self) -> RateLimitWait<'_> {
        let answers = self.answers.load(Ordering::Relaxed);
        RateLimitWait { traffic: self, answers, ceiling: FIRST_PAUSE, waited: 0 }
    }
}

/// One request's wait. It counts its pauses, because an injected clock may stand still.
pub(super) struct RateLimitWait<'a> {
    traffic: &'a Traffic,
    /// The endpoint's answers when the request was first made.
    answers: usize,
    ceiling: Millis,
    waited: Millis,
}

impl RateLimitWait<'_> {
    /// The pause before the next try, random so that a burst spreads out. `None` to give up.
    pub fn next_pause(&mut self, host: &dyn Host, asked_for: Millis) -> Option<Millis> {
        let Traffic { answers, exhausted_at } = self.traffic;
        let answers = answers.load(Ordering::Relaxed);
        // A quota that is used up must not cost each later request the whole wait.
        if exhausted_at.load(Ordering::Relaxed) == answers.wrapping_add(1) {
            return None;
        }
        let spread = random_below(host, self.ceiling / 2);
        let pause = asked_for.max(self.ceiling / 2).saturating_add(spread);
        self.ceiling = (self.ceiling * 2).min(LONGEST_PAUSE);
        self.waited = self.waited.saturating_add(pause);
        if answers == self.answers && self.waited > PATIENCE_IN_SILENCE {
            exhausted_at.store(answers.wrapping_add(1), Ordering::Relaxed);
            return None;
        }
        (self.waited <= PATIENCE).then_some(pause)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_limit_is_known_in_each_providers_words() {
        for (code, message) in [
            (429, "Your app has exceeded its compute units per second capacity."),
            (429, "Too many requests for a specific RPC call"),
            (-32005, "daily request count exceeded, request rate limited"),
            (-32005, "limit exceeded"),
            (-32007, "100/second request limit reached - reduce calls per second"),
            (-32012, "credits limited to 6000/sec"),
            (-32016, "over rate limit"),
        ] {
            let error = json!({"code": code, "message": message});
            assert!(is_limit("eth_call", 200, &error), "{message}");
        }
        assert!(is_limit("eth_call", 429, &Value::Null));
        assert!(is_limit("eth_call", 200, &json!("Rate limited")));
    }

    #[test]
    fn an_answer_that_resembles_a_limit_is_not_waited_for() {
        for (method, code, message) in [
            ("eth_call", 3, "execution reverted: rate limit"),
            ("eth_estimateGas", -32000, "execution reverted: too many requests"),
            ("eth_getLogs", -32005, "limit exceeded"),
            ("eth_getLogs", -32005, "query returned more than 10000 results"),
            ("getSlot", -32005, "Node is behind by 42 slots"),
        ] {
            assert!(
                !is_limit(method, 200, &json!({"code": code, "message": message})),
                "{message}"
            );
        }
    }
}
