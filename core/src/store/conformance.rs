//! The checks that any store must pass, run through the host like any other operation.

use crate::host::random_id;
use crate::host::{BoxFuture, Effect, FailureKind, Host, Millis, Report, Stored, all};
use crate::prelude::*;

/// How long the checks' keys stay in the store.
const KEEP: Option<Millis> = Some(120_000);
const RACERS: usize = 16;
/// How far a store's clock may lag behind ours.
const CLOCK_ALLOWANCE: Millis = 2_000;
const POLL: Millis = 100;

/// What [`check_store`] found.
#[apply(to_binding!)]
#[derive(Debug)]
pub struct StoreCheck {
    /// Every check passed.
    pub ok: bool,
    /// In the order in which they ran.
    pub checks: Vec<Check>,
}

/// The outcome of one check.
#[apply(to_binding!)]
#[derive(Debug)]
pub struct Check {
    /// What was checked.
    pub name: &'static str,
    /// It passed.
    pub ok: bool,
    /// What went wrong.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

impl Check {
    /// A check that passed unless it has a `fault`.
    pub fn new(name: &'static str, fault: Option<String>) -> Self {
        Self { name, ok: fault.is_none(), detail: fault }
    }
}

/// The error says what the store did wrong.
type Finding<T = ()> = Result<T, String>;

/// Uses only fresh keys under `farebox:check:`, so it is safe on a store that is in service.
pub async fn check_store(host: &dyn Host) -> StoreCheck {
    let key = || Key::fresh(host);
    let suite: [(_, BoxFuture<'_, Finding>); 9] = [
        ("absent keys", Box::pin(absent_keys(key()))),
        ("versions", Box::pin(versions(key()))),
        ("stale swaps", Box::pin(stale_swaps(key()))),
        ("concurrent swaps", Box::pin(concurrent_swaps(key()))),
        ("distinct keys", Box::pin(distinct_keys(key()))),
        ("expiry", Box::pin(expiry(key(), key()))),
        ("no expiry", Box::pin(no_expiry(key(), key()))),
        ("large values", Box::pin(round_trip(key(), "0123456789abcdé".repeat(1 << 16)))),
        ("non-ASCII values", Box::pin(round_trip(key(), r#" {"é":"日本語 🚌 \" ' %s"} "#.into()))),
    ];
    let mut checks = Vec::new();
    for (name, check) in suite {
        checks.push(Check::new(name, check.await.err()));
    }
    StoreCheck { ok: checks.iter().all(|check| check.ok), checks }
}

/// One quick check from the suite, which writes, reads and has a stale swap refused.
pub async fn probe_store(host: &dyn Host) -> Check {
    let fault = stale_swaps(Key::fresh(host)).await.err();
    Check::new("store", fault.map(|fault| format!("The store does not work: {fault}.")))
}

async fn absent_keys(key: Key<'_>) -> Finding {
    demand(key.get().await?.is_none(), "get found a key that was never written")?;
    demand(!key.swap(1, "a", KEEP).await?, "swap accepted version 1 for an absent key")?;
    demand(key.get().await?.is_none(), "a refused swap created the key")
}

async fn versions(key: Key<'_>) -> Finding {
    for (version, value) in (0..).zip(["a", "b", "b"]) {
        key.write(version, value, KEEP).await?;
        key.holds(version + 1, value).await?;
    }
    Ok(())
}

async fn stale_swaps(key: Key<'_>) -> Finding {
    key.write(0, "a", KEEP).await?;
    key.write(1, "b", KEEP).await?;
    for stale in [0, 1, 3] {
        if key.swap(stale, "c", KEEP).await? {
            return Err(format!("swap accepted version {stale} for a key at version 2"));
        }
    }
    key.holds(2, "b").await
}

async fn concurrent_swaps(key: Key<'_>) -> Finding {
    let values: Vec<_> = (0..RACERS).map(|racer| racer.to_string()).collect();
    for version in 0..3 {
        let race = |value| -> BoxFuture<'_, _> {
            Box::pin(key.swap(version, String::as_str(value), KEEP))
        };
        let swapped = all(values.iter().map(race).collect()).await;
        let swapped = swapped.into_iter().collect::<Finding<Vec<_>>>()?;
        let winners: Vec<_> = values.iter().zip(swapped).filter(|(_, won)| *won).collect();
        let [(winner, _)] = winners[..] else {
            let count = winners.len();
            return Err(format!(
                "{count} of {RACERS} simultaneous swaps won, and exactly one must"
            ));
        };
        key.holds(version + 1, winner).await?;
    }
    Ok(())
}

/// SQL collations often ignore case, and short columns cut keys off.
async fn distinct_keys(key: Key<'_>) -> Finding {
    let ending = |end| Key { host: key.host, name: format!("{:-<200}{end}", key.name) };
    ending("a").write(0, "a", KEEP).await?;
    demand(ending("b").get().await?.is_none(), "long keys are cut short")?;
    demand(ending("A").get().await?.is_none(), "keys that differ in case are treated as one")
}

async fn expiry(read: Key<'_>, unread: Key<'_>) -> Finding {
    for key in [&unread, &read] {
        key.write(0, "a", KEEP).await?;
        key.write(1, "b", Some(POLL)).await?;
    }
    let mut waited = 0;
    while read.get().await?.is_some() {
        demand(waited < CLOCK_ALLOWANCE, "get still finds a key after its expiry")?;
        read.host.sleep(POLL).await;
        waited += POLL;
    }
    // This key was not read, so a store that expires keys only in `get` still has it.
    demand(!unread.swap(2, "c", KEEP).await?, "swap accepted the version of an expired key")?;
    demand(unread.swap(0, "c", KEEP).await?, "swap refused version 0 for an expired key")?;
    unread.holds(1, "c").await
}

/// A later swap replaces the expiry, with none or with a later one.
async fn no_expiry(endless: Key<'_>, extended: Key<'_>) -> Finding {
    let mut longest = 0;
    for (key, keep) in [(&endless, None), (&extended, KEEP)] {
        longest = longest.max(replace_expiry(key, keep).await?);
    }
    endless.host.sleep(longest + POLL).await;
    demand(endless.get().await?.is_some(), "a key written with no expiry is gone")?;
    demand(extended.get().await?.is_some(), "a key whose expiry was put off is gone")?;
    endless.write(2, "c", Some(POLL)).await
}

/// Gives the expiry that was replaced. A slow store may need a longer one to get there in time.
async fn replace_expiry(key: &Key<'_>, keep: Option<Millis>) -> Finding<Millis> {
    for brief in [300, 2_000, 10_000] {
        key.write(0, "a", Some(brief)).await?;
        if key.swap(1, "b", keep).await? {
            return Ok(brief);
        }
    }
    Err("a key was gone before its expiry".into())
}

async fn round_trip(key: Key<'_>, value: String) -> Finding {
    key.write(0, &value, KEEP).await?;
    key.holds(1, &value).await
}

fn demand(holds: bool, otherwise: &str) -> Finding {
    if holds { Ok(()) } else { Err(otherwise.into()) }
}

struct Key<'a> {
    host: &'a dyn Host,
    name: String,
}

impl<'a> Key<'a> {
    fn fresh(host: &'a dyn Host) -> Self {
        Self { host, name: format!("farebox:check:{}", random_id(host)) }
    }

    async fn get(&self) -> Finding<Option<Stored>> {
        self.reply("get", "{ value, version } or null", self.host.get(&self.name)).await
    }

    async fn swap(&self, version: u64, value: &str, keep: Option<Millis>) -> Finding<bool> {
        self.reply("swap", "true or false", self.host.swap(&self.name, version, value, keep)).await
    }

    async fn write(&self, version: u64, value: &str, keep: Option<Millis>) -> Finding {
        let swapped = self.swap(version, value, keep).await?;
        demand(swapped, &format!("swap refused version {version}, which was the current one"))
    }

    async fn holds(&self, version: u64, value: &str) -> Finding {
        let stored = self.get().await?.ok_or("get did not find a key that was just written")?;
        demand(stored.value == value, "get did not give the value that was last written")?;
        let found = stored.version;
        demand(found == version, &format!("get gave version {found} in place of {version}"))
    }

    async fn reply<T>(&self, method: &str, shape: &str, effect: Effect<'_, T>) -> Finding<T> {
        effect.await.map_err(|failure| match (failure.kind, failure.cause) {
            (FailureKind::Timeout, _) => format!("{method} did not answer in time"),
            (FailureKind::Full, _) => "the store is full".into(),
            (_, None) => format!("{method} must return {shape}"),
            (_, Some(_)) => {
                let detail = format!("{method} failed");
                let message = format!("The store's {detail}.");
                self.host.report(Report::new("store_unavailable", message).caused_by(failure));
                detail
            }
        })
    }
}
