//! API keys. A key reads `fbx_<role>_<id>_<secret>`, and only its digest is stored.

use super::KeyHolder;
use crate::checkout::records::{self, SecretHash};
use crate::common::*;

const INDEX_KEY: &str = "farebox:checkout:keys";
const ID_BYTES: usize = 8;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeyRecord {
    pub id: String,
    pub holder: KeyHolder,
    pub label: Option<String>,
    pub created_at: Millis,
    pub revoked_at: Option<Millis>,
    digest: SecretHash,
}

store::record!(KeyRecord, fixture = checkout_key);

/// The store cannot list, so this names every key, oldest first.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct KeyIndexRecord(Vec<String>);

store::record!(KeyIndexRecord, fixture = checkout_key_index);

fn record_key(id: &str) -> String {
    records::key("key", id)
}

/// Gives the key's record, and its text, which cannot be had again.
pub async fn create(
    host: &dyn Host,
    holder: KeyHolder,
    label: Option<String>,
) -> Result<(KeyRecord, String), StoreError> {
    let role = if holder == KeyHolder::Platform { "platform" } else { "buyer" };
    loop {
        let id = hex::encode(&host.random()[..ID_BYTES]);
        let text = format!("fbx_{role}_{id}_{}", hex::encode(host.random()));
        // The index comes first, so that no working key can be missing from the list.
        let list = |index: &mut KeyIndexRecord| index.0.push(id.clone());
        Update::at_most_once(host, INDEX_KEY).change(list).await?;
        let (holder, label, digest) = (holder.clone(), label.clone(), SecretHash::of(&text));
        let key = KeyRecord { id, holder, label, created_at: host.now(), revoked_at: None, digest };
        if store::save(host, &record_key(&key.id), 0, &key, None).await? {
            return Ok((key, text));
        }
    }
}

/// Every key, revoked ones too, oldest first.
pub async fn list(host: &dyn Host) -> Result<Vec<KeyRecord>, StoreError> {
    let index = store::read::<KeyIndexRecord>(host, INDEX_KEY).await?;
    let mut keys = Vec::new();
    for id in index.unwrap_or_default().0 {
        keys.extend(store::read::<KeyRecord>(host, &record_key(&id)).await?);
    }
    Ok(keys)
}

/// Takes a key's id, or the whole key. Gives `None` if there is no such key.
pub async fn revoke(host: &dyn Host, id_or_key: &str) -> Result<Option<KeyRecord>, StoreError> {
    let text = normalize(id_or_key);
    let id = id_in(&text).unwrap_or(&text);
    if !is_id(id) {
        return Ok(None);
    }
    let revoke = |found: &mut Option<KeyRecord>| {
        found.iter_mut().for_each(|key| _ = key.revoked_at.get_or_insert(host.now()));
        Ok(found.clone())
    };
    Update::idempotent(host, &record_key(id)).try_change(revoke).await
}

/// Whom `presented` speaks for, unless it is unknown or revoked. It may start with `Bearer`.
pub async fn authenticate(
    host: &dyn Host,
    presented: &str,
) -> Result<Option<KeyHolder>, StoreError> {
    let text = normalize(presented);
    let Some(id) = id_in(&text) else { return Ok(None) };
    let key = store::read::<KeyRecord>(host, &record_key(id)).await?;
    let is_valid =
        |key: &KeyRecord| key.digest == SecretHash::of(&text) && key.revoked_at.is_none();
    Ok(key.filter(is_valid).map(|key| key.holder))
}

fn normalize(presented: &str) -> String {
    let text = presented.trim().to_ascii_lowercase();
    text.strip_prefix("bearer ").unwrap_or(&text).trim_start().to_owned()
}

fn id_in(key: &str) -> Option<&str> {
    key.strip_prefix("fbx_")?.split('_').nth(1).filter(|id| is_id(id))
}

fn is_id(text: &str) -> bool {
    text.len() == 2 * ID_BYTES && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
