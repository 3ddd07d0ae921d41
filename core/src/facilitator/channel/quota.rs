//! Bounds the transactions that buyers and strangers can have us send in an hour. A deposit comes
//! back as a refund, so unlike a payment it costs its payer nothing.

use super::codes::TOO_MANY;
use crate::chain::evm::channel::ChannelConfig;
use crate::common::*;
use crate::facilitator::response::ServiceError;
use alloy_primitives::Address;

/// One count. Each is named by whoever signed the call, so that nobody can use up another's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Quota {
    /// By the payer.
    Deposits(Address),
    /// By [`refunder`].
    Refunds(Address),
    /// By the authorizer.
    Claims(Address),
    /// By the receiver. Anyone may ask for one, and what is claimed is safe while it waits.
    Payouts(Address),
    /// Deposits and refunds, by the receiver, since new payers cost nothing to make.
    Transfers(Address),
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct QuotaRecord {
    used: u32,
    until: Millis,
}

store::record!(QuotaRecord, fixture = facilitator_quota);

/// Stands for a payer at one seller. Anyone can open a channel in a stranger's name, but not sign
/// its refund with the seller's key.
pub fn refunder(config: &ChannelConfig) -> Address {
    Address::from_word(keccak256([config.payer, config.receiver_authorizer].concat()))
}

impl Quota {
    /// A seller sends a deposit only with a call that it sells.
    pub fn of_deposit(config: &ChannelConfig, is_trusted: bool) -> Vec<Self> {
        let both = [Self::Deposits(config.payer), Self::Transfers(config.receiver)];
        both.into_iter().filter(|_| !is_trusted).collect()
    }

    /// A seller passes on every refund that a buyer asks for, however small.
    pub fn of_refund(config: &ChannelConfig, is_trusted: bool) -> Vec<Self> {
        let shared = (!is_trusted).then_some(Self::Transfers(config.receiver));
        [Self::Refunds(refunder(config))].into_iter().chain(shared).collect()
    }

    fn parts(self) -> (&'static str, Address, u32) {
        match self {
            Self::Deposits(account) => ("deposits", account, 64),
            Self::Refunds(account) => ("refunds", account, 64),
            Self::Claims(account) => ("claims", account, 256),
            Self::Payouts(account) => ("payouts", account, 256),
            Self::Transfers(account) => ("transfers", account, 1024),
        }
    }

    fn key(self, chain_id: u64) -> String {
        let (kind, account, _) = self.parts();
        format!("farebox:facilitated:{chain_id}:{kind}:{account:x}")
    }

    /// Counts one call, if there is room for it.
    pub(super) fn take(self, record: &mut QuotaRecord, now: Millis) -> bool {
        if record.until <= now {
            *record = QuotaRecord { used: 0, until: now + HOUR };
        }
        let has_room = record.used < self.parts().2;
        record.used += u32::from(has_room);
        has_room
    }

    pub async fn check(self, host: &dyn Host, chain_id: u64) -> Result<(), ServiceError> {
        let found = store::read(host, &self.key(chain_id)).await.reported(host)?;
        self.take(&mut found.unwrap_or_default(), host.now()).then_some(()).ok_or(TOO_MANY)
    }

    pub async fn spend(self, host: &dyn Host, chain_id: u64) -> Result<(), ServiceError> {
        let key = self.key(chain_id);
        let update = Update::at_most_once(host, &key).keep_until(|it: &QuotaRecord| Some(it.until));
        let has_room =
            update.change(|record| self.take(record, host.now())).await.reported(host)?;
        has_room.then_some(()).ok_or(TOO_MANY)
    }
}
