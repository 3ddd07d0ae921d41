//! A sign-in opens one call.

use crate::chain::sign_in::SignIn;
use crate::common::*;
use alloy_primitives::B64;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

/// As the official servers allow.
const MAX_AGE: Millis = 5 * MINUTE;
/// How far ahead the clock may be that dated a sign-in.
const MAX_LEAD: Millis = MINUTE;
/// Outlasts a sign-in on any replica's clock.
const KEEP: Millis = MAX_AGE + 3 * MAX_LEAD;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct NonceRecord {
    /// The request that has used it. `None` once that has given it back.
    holder: Option<B64>,
}

store::record!(NonceRecord, fixture = gate_sign_in);

pub(super) fn check_time(sign_in: &SignIn, now: Millis) -> Result<(), Reason> {
    let read = |text: &String| {
        let at = OffsetDateTime::parse(text, &Rfc3339).ok();
        let millis =
            at.and_then(|at| Millis::try_from(at.unix_timestamp()).ok()?.checked_mul(1000));
        millis.ok_or(Reason::SignInInvalid)
    };
    let issued_at = read(&sign_in.issued_at)?;
    let from = sign_in.not_before.as_ref().map_or(Ok(0), read)?.max(issued_at);
    let until = sign_in.expiration_time.as_ref().map_or(Ok(Millis::MAX), read)?;
    let is_in_time = from <= now + MAX_LEAD && now < until.min(issued_at + MAX_AGE);
    if is_in_time { Ok(()) } else { Err(Reason::SignInExpired) }
}

pub(super) struct UsedNonce {
    key: String,
    holder: B64,
}

impl UsedNonce {
    pub async fn take(host: &dyn Host, account: &str, nonce: &str) -> Result<Self, PaymentError> {
        let key = format!("farebox:sign-in:{:x}", hash_parts(&[account, nonce].map(str::as_bytes)));
        let used = Self { key, holder: B64::from_slice(&host.random()[..8]) };
        let take = |record: &mut NonceRecord| *record.holder.get_or_insert(used.holder);
        match used.update(host).change(take).await.reported(host)? == used.holder {
            true => Ok(used),
            false => Err(Reason::SignInUsed.into()),
        }
    }

    /// For a request that has not had its call, and that its client may repeat.
    pub async fn give_back(self, host: &dyn Host) {
        let free = |record: &mut NonceRecord| record.holder.take_if(|it| *it == self.holder);
        let _ = self.update(host).change(free).await.reported(host);
    }

    fn update<'a>(&'a self, host: &'a dyn Host) -> Update<'a, NonceRecord> {
        Update::idempotent(host, &self.key).keep_until(|_| Some(host.now() + KEEP))
    }
}
