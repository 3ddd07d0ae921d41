//! The key that signs a seller's claims and refunds.
//!
//! It is made once and kept in the store, beside the vouchers. A channel's id depends on it, so no
//! two stores can ever count the same channel, and no facilitator can give a seller's money back.
//! It can only send a channel's money to that channel's receiver or payer.

use crate::chain::evm::{Signer, TypedData};
use crate::common::*;
use spin::Once;

const KEY: &str = "farebox:channels:authorizer";

#[derive(Clone, Serialize, Deserialize)]
struct AuthorizerRecord {
    key: B256,
}

store::record!(AuthorizerRecord, fixture = channel_authorizer);

#[derive(Default)]
pub struct Authorizer(Once<Signer>);

impl Authorizer {
    pub async fn signer(&self, host: &dyn Host) -> Result<&Signer, Problem> {
        if let Some(signer) = self.0.get() {
            return Ok(signer);
        }
        let found = async {
            let record: AuthorizerRecord = match store::read(host, KEY).await? {
                Some(record) => record,
                None => {
                    Update::idempotent(host, KEY)
                        .insert(AuthorizerRecord { key: host.random().into() })
                        .await?
                }
            };
            Signer::from_key(&record.key).ok_or(StoreError::Unreadable)
        };
        let signer = found.await.reported(host)?;
        Ok(self.0.call_once(|| signer))
    }

    pub async fn sign(&self, host: &dyn Host, data: &TypedData) -> Result<Bytes, Problem> {
        let signed = self.signer(host).await?.sign_typed_data(host, data).await;
        signed.map_err(|_| ProblemKind::SettlementFailed.into())
    }
}

/// Whether any gate on this store has offered channels.
pub async fn store_has_channels(host: &dyn Host) -> Result<bool, StoreError> {
    Ok(host.get(KEY).await?.is_some())
}
