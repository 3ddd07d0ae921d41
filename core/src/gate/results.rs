//! Stored results. Each run has its own key, so a stale holder cannot replace the result that counts.

use crate::common::*;
use crate::store::RESULT_PREFIX;

const MAX_RESULT_BYTES: usize = 1 << 20;

/// The format version. The result follows as it is, since quoting it as JSON could double its size.
const HEADER: &str = "{\"v\":1}\n";

const SAVE_TRIES: u64 = 3;

fn key(id: B256, run: u32) -> String {
    format!("{RESULT_PREFIX}{id:x}:{run}")
}

pub(super) async fn load(host: &dyn Host, id: B256, run: u32) -> Result<Option<String>, Problem> {
    let stored =
        host.get(&key(id, run)).await.map_err(|failure| store_problem(host, failure.into()))?;
    let read = |value: String| match decode(&value) {
        Some(text) => Ok(text.to_owned()),
        None => Err(store_problem(host, StoreError::Unreadable)),
    };
    stored.map(|stored| read(stored.value)).transpose()
}

fn decode(value: &str) -> Option<&str> {
    value.strip_prefix(HEADER)
}

/// A result that cannot be stored is still delivered, and is collected again by running again.
pub(super) async fn save(host: &dyn Host, id: B256, run: u32, text: &str, keep_until: Millis) {
    if text.is_empty() || text.len() > MAX_RESULT_BYTES {
        let message = "A result is over the limit of 1 MiB as stored, so collecting it again will run the tool again.";
        return host.report(Report::new("result_too_large", message));
    }
    let (key, value) = (key(id, run), [HEADER, text].concat());
    for tries in 1..=SAVE_TRIES {
        match host.swap(&key, 0, &value, Some(store::keep_for(host, keep_until))).await {
            Ok(_) => return,
            Err(failure) => match StoreError::from(failure) {
                StoreError::Unavailable(_) if tries < SAVE_TRIES => host.sleep(100 * tries).await,
                error => return drop(store_problem(host, error)),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_releases_have_stored_still_opens() {
        for line in store::released::lines_of("gate-result") {
            let value: String = serde_json::from_str(&line).unwrap();
            assert_eq!(decode(&value), value.split_once('\n').map(|(_, result)| result));
            assert_eq!(decode(&value.replacen('1', "2", 1)), None);
        }
    }
}
