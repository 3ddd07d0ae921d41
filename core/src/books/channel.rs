//! How much of a voucher's sale has reached the seller. One claim covers many sales, so that is
//! worked out from the channel when a sale is read, and never written into the sale.

use super::Sale;
use crate::amount::decimal;
use crate::channel::{self, ChannelRecord};
use crate::common::*;
use crate::host::all;

/// The payment channel on which a sale was paid. Amounts are in the token's smallest unit.
#[apply(to_binding!)]
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[cfg_attr(feature = "schema", schemars(extend("x-ours" = true)))]
pub struct SaleChannel {
    /// As the contract knows it.
    pub id: String,
    /// All that the channel had been charged, up to this sale and with it.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub total: U256,
    /// How much of this sale is earned, and has yet to reach `payTo`.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub unclaimed: U256,
    /// How much of it the payer withdrew before it was claimed.
    #[serde(with = "decimal")]
    #[cfg_attr(feature = "schema", schemars(with = "String"))]
    pub lost: U256,
}

/// Each channel is read once, so that its sales are told as of one moment.
#[derive(Default)]
pub struct Claims(BTreeMap<String, Option<ChannelRecord>>);

impl Claims {
    const MAX_KEPT: usize = 4_096;
    const READ_AT_ONCE: usize = 16;

    pub async fn apply(&mut self, host: &dyn Host, sales: &mut [Sale]) -> Result<(), StoreError> {
        if self.0.len() > Self::MAX_KEPT {
            self.0.clear();
        }
        let named = sales.iter().filter_map(|sale| Some(sale.channel.as_ref()?.id.clone()));
        let unread =
            Vec::from_iter(BTreeSet::from_iter(named.filter(|id| !self.0.contains_key(id))));
        for ids in unread.chunks(Self::READ_AT_ONCE) {
            let read = |id: &String| {
                let key = channel::key(id.parse().unwrap_or_default());
                Box::pin(async move { store::read(host, &key).await }) as BoxFuture<_>
            };
            for (id, record) in ids.iter().zip(all(ids.iter().map(read).collect()).await) {
                self.0.insert(id.clone(), record?);
            }
        }
        for sale in sales.iter_mut().filter(|sale| sale.state.is_paid()) {
            if let Some(it) = &mut sale.channel
                && let Some(Some(record)) = self.0.get(&it.id)
            {
                (it.unclaimed, it.lost) = record.outstanding(it.total, sale.amount);
            }
        }
        Ok(())
    }

    /// The same, for one sale.
    pub async fn of(host: &dyn Host, sale: Sale) -> Result<Sale, StoreError> {
        let mut sales = [sale];
        Self::default().apply(host, &mut sales).await?;
        let [sale] = sales;
        Ok(sale)
    }
}
