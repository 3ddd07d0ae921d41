//! Limits how often each client may do something, in bounded memory.

use crate::common::*;

/// In each of two generations. A client who is forgotten starts with a full allowance.
const MAX_CLIENTS: usize = 50_000;

/// The generic cell rate algorithm: a client has one number, the time at which its allowance is
/// whole again. Times are in microseconds.
pub struct Limiter {
    /// Zero for no limit.
    cost: u64,
    period: u64,
    generations: Mutex<[BTreeMap<String, u64>; 2]>,
}

impl Limiter {
    /// A `count` of zero allows any number.
    pub fn new(count: u64, period: Millis) -> Self {
        let period = period * 1000;
        let cost = period.checked_div(count).unwrap_or(0);
        Self { cost, period, generations: Mutex::default() }
    }

    /// The error is how many seconds to wait.
    pub fn take(&self, client: &str, now: Millis) -> Result<(), u64> {
        if self.cost == 0 {
            return Ok(());
        }
        let now = now.saturating_mul(1000);
        let mut generations = self.generations.lock();
        let [recent, older] = &mut *generations;
        let known = recent.get(client).copied().or_else(|| older.remove(client));
        let whole_at = known.unwrap_or(0).max(now);
        let excess = (whole_at - now + self.cost).saturating_sub(self.period);
        if recent.len() >= MAX_CLIENTS {
            *older = core::mem::take(recent);
        }
        let spent = if excess == 0 { self.cost } else { 0 };
        recent.insert(client.into(), whole_at.saturating_add(spent));
        if excess == 0 { Ok(()) } else { Err(excess.div_ceil(1_000_000)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_allowance_comes_back_evenly() {
        let limiter = Limiter::new(3, MINUTE);
        assert_eq!([(); 4].map(|()| limiter.take("a", 5)), [Ok(()), Ok(()), Ok(()), Err(20)]);
        assert_eq!(limiter.take("b", 5), Ok(()));
        assert_eq!(limiter.take("a", 19_005), Err(1));
        assert_eq!([(); 2].map(|()| limiter.take("a", 20_005)), [Ok(()), Err(20)]);
    }

    #[test]
    fn a_crowd_neither_fills_memory_nor_frees_a_client_who_keeps_asking() {
        let limiter = Limiter::new(1, HOUR);
        assert_eq!(limiter.take("a", 0), Ok(()));
        for client in 0..3 * MAX_CLIENTS {
            assert_eq!(limiter.take(&client.to_string(), 0), Ok(()));
            assert!(client % 10_000 > 0 || limiter.take("a", 0).is_err());
        }
        assert!(limiter.generations.lock().iter().all(|it| it.len() <= MAX_CLIENTS));
    }
}
