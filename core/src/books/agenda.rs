//! The unfinished sales of a store that has only `get` and `swap`, which cannot be searched.

use super::{Due, Filing, Sale, SaleState, from_each_part, part_of};
use crate::common::*;
use crate::store::{Entry, PAYMENT_PREFIX};

/// Sales that are due, and those that are owed. The second list can grow for good, so it is kept
/// out of the way of other payments.
const DUE: &str = "due";
const OWED: &str = "owed";

/// Each sale's revision, and when it is due.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct AgendaRecord(BTreeMap<B256, (u64, Millis)>);

store::record!(AgendaRecord, fixture = books_agenda);

fn key(list: &str, part: u8) -> String {
    format!("farebox:books:{list}:{part:x}")
}

pub async fn put(host: &dyn Host, filing: &Filing, revision: u64) -> Result<(), StoreError> {
    // In this order, a crash leaves the sale due.
    if filing.was_owed {
        let is_owed = filing.sale.state == SaleState::Owed;
        set(host, OWED, filing.id, revision, is_owed.then_some(0)).await?;
    }
    set(host, DUE, filing.id, revision, filing.due_at).await
}

async fn set(
    host: &dyn Host,
    list: &str,
    id: B256,
    revision: u64,
    at: Option<Millis>,
) -> Result<(), StoreError> {
    let change = |AgendaRecord(sales): &mut AgendaRecord| match at {
        _ if sales.get(&id).is_some_and(|(listed, _)| *listed > revision) => {}
        Some(at) => _ = sales.insert(id, (revision, at)),
        None => _ = sales.remove(&id),
    };
    Update::idempotent(host, &key(list, part_of(id))).change(change).await
}

pub async fn remove(host: &dyn Host, id: B256, due_at: Millis) -> Result<(), StoreError> {
    let change = |AgendaRecord(sales): &mut AgendaRecord| {
        sales.retain(|listed, (_, at)| (*listed, *at) != (id, due_at));
    };
    Update::idempotent(host, &key(DUE, part_of(id))).change(change).await
}

/// Earliest first.
pub async fn due(host: &dyn Host, part: u8) -> Result<Vec<Due>, StoreError> {
    read(host, DUE, part).await
}

async fn read(host: &dyn Host, list: &str, part: u8) -> Result<Vec<Due>, StoreError> {
    let AgendaRecord(sales) = store::read(host, &key(list, part)).await?.unwrap_or_default();
    let mut listed: Vec<_> = sales.into_iter().map(|(id, (_, at))| Due { at, id }).collect();
    listed.sort_unstable();
    Ok(listed)
}

/// The sales in an open `state`, among others, as their records have them.
pub async fn open_sales(
    host: &dyn Host,
    state: Option<SaleState>,
) -> Result<Vec<Sale>, StoreError> {
    let list = if state == Some(SaleState::Owed) { OWED } else { DUE };
    let read_part = |part| async move {
        let mut sales = Vec::new();
        for Due { id, .. } in read(host, list, part).await? {
            let stored = host.get(&format!("{PAYMENT_PREFIX}{id:x}")).await?;
            sales
                .extend(stored.and_then(|it| Entry::<Sale>::in_value(&it.value)).map(|it| it.sale));
        }
        Ok(sales)
    };
    Ok(from_each_part(host, read_part).await?.into_iter().flatten().collect())
}
