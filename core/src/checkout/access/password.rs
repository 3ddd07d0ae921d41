//! Buyers' passwords: Argon2id hashes, and a count of wrong attempts that all replicas share.

use crate::checkout::records;
use crate::common::*;
use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use unicode_normalization::UnicodeNormalization;

/// In characters.
pub const LENGTH: RangeInclusive<usize> = 12..=256;
/// Wrong attempts in a row before the first lock.
const ATTEMPTS: u32 = 5;
/// Each further wrong attempt doubles it.
const FIRST_LOCK: Millis = 15 * 60_000;
const LONGEST_LOCK: Millis = 24 * 3_600_000;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct PasswordRecord {
    /// A PHC string, which names its own parameters.
    hash: String,
    failures: u32,
    locked_until: Millis,
}

store::record!(PasswordRecord, fixture = checkout_password);

/// One line of an allowed length, spelt the same whichever keyboard typed it.
pub struct Password(String);

impl Password {
    pub fn parse(typed: &str) -> Option<Self> {
        let text: String = typed.trim().nfkc().take(LENGTH.end() + 1).collect();
        // No form could send a second line.
        let fits = LENGTH.contains(&text.chars().count()) && !text.contains(char::is_control);
        fits.then_some(Self(text))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PasswordCheck {
    Right,
    Wrong {
        attempts_left: u32,
    },
    /// No password is accepted until then.
    Locked {
        until: Millis,
    },
    NotEnrolled,
}

fn record_key(buyer: &str) -> String {
    records::key("password", buyer)
}

/// Sets or replaces a password, which also ends a lock.
pub async fn enrol(host: &dyn Host, buyer: &str, password: &Password) -> Result<(), StoreError> {
    let hash = Argon2::default()
        .hash_password_with_salt(password.0.as_bytes(), &host.random()[..16])
        .expect("the salt and the password have lengths that Argon2 allows");
    let record = PasswordRecord { hash: hash.to_string(), failures: 0, locked_until: 0 };
    Update::at_most_once(host, &record_key(buyer)).replace(record).await
}

pub async fn is_enrolled(host: &dyn Host, buyer: &str) -> Result<bool, StoreError> {
    Ok(host.get(&record_key(buyer)).await?.is_some())
}

/// Checks one attempt. Right or wrong, the outcome is given only once it has been written over an
/// unlocked record, so attempts made all at once are counted as if they had come one by one.
pub async fn check(host: &dyn Host, buyer: &str, typed: &str) -> Result<PasswordCheck, StoreError> {
    let password = Password::parse(typed);
    // Hashing is slow, so a lost race repeats it only if the password has been replaced.
    let (mut compared_with, mut is_right) = (String::new(), false);
    let mut decide = |found: Option<PasswordRecord>| {
        let Some(mut record) = found else { return Decision::Leave(PasswordCheck::NotEnrolled) };
        if host.now() < record.locked_until {
            return Decision::Leave(PasswordCheck::Locked { until: record.locked_until });
        }
        if compared_with != record.hash {
            compared_with.clone_from(&record.hash);
            is_right = password.as_ref().is_some_and(|password| record.matches(password));
        }
        let outcome = record.count(is_right, host.now());
        Decision::Write(record, outcome)
    };
    Update::at_most_once(host, &record_key(buyer)).decide(|found| ready(Ok(decide(found)))).await
}

impl PasswordRecord {
    fn matches(&self, password: &Password) -> bool {
        Argon2::default().verify_password(password.0.as_bytes(), self.hash.as_str()).is_ok()
    }

    fn count(&mut self, is_right: bool, now: Millis) -> PasswordCheck {
        if is_right {
            self.failures = 0;
            return PasswordCheck::Right;
        }
        self.failures = self.failures.saturating_add(1);
        let Some(earlier_locks) = self.failures.checked_sub(ATTEMPTS) else {
            return PasswordCheck::Wrong { attempts_left: ATTEMPTS - self.failures };
        };
        let lock = FIRST_LOCK.saturating_mul(2u64.saturating_pow(earlier_locks));
        self.locked_until = now.saturating_add(lock.min(LONGEST_LOCK));
        PasswordCheck::Locked { until: self.locked_until }
    }
}
