//! Rails on which a buyer locks money first, and then pays by voucher with no transaction.

use super::Route;
use crate::channel::{ChannelRecord, Reading, Voucher};
use crate::common::*;
use crate::options::Money;
use crate::settle::Sent;

options! {
    /// Payment channels: a buyer deposits once, and its calls then need no transaction.
    pub struct ChannelOptions {
        /// How long a buyer must wait to take its money out by itself. Vouchers are safe for as long
        /// as the seller is never down for half of it. Default: a day.
        withdraw_delay_seconds: Option<Whole<900, 2_592_000>>,
        /// How long a voucher waits to be claimed with others. Default: 3600.
        claim_every_seconds: Option<Whole<1, 2_592_000>>,
        /// The deposit that buyers are asked for, in whole tokens. Default: ten times the price, and
        /// at least $1 of a dollar token.
        min_deposit: Option<Money>,
    }
}

/// What a credential asks of a channel. Nothing in it is believed before [`super::Payment::check`].
pub struct Draft {
    pub channel: B256,
    pub voucher: Voucher,
    pub intent: Intent,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Intent {
    /// `deposit` is zero if none comes with it.
    Purchase { deposit: U256 },
    /// `None` asks for all that is left.
    Refund { amount: Option<U256> },
}

/// The contract that holds one token's channels. Every call of it is safe to repeat.
#[async_trait]
pub trait Escrow: Send + Sync {
    fn route(&self) -> &Route;

    /// How long a voucher may wait to be claimed with others.
    fn claim_every(&self) -> Millis;

    /// Adds what depends on the price to an offer's `extra`.
    fn price_offer(&self, price: U256, extra: &mut Object);

    /// Adds how a channel stands to an offer's `extra`. Its last voucher is only for one who `is_payer`.
    fn correct_offer(&self, id: B256, record: &ChannelRecord, is_payer: bool, extra: &mut Object);

    /// One reading for each channel, all of one block.
    async fn read(
        &self,
        host: &dyn Host,
        channels: &[&ChannelRecord],
    ) -> Result<Vec<Reading>, Problem>;

    /// Claims what is claimable on each, in one transaction.
    async fn claim(&self, host: &dyn Host, channels: &[&ChannelRecord]) -> Sent;

    /// Sends `pay_to` all that has been claimed for it. `occasion` is the same until that has landed.
    async fn pay_out(&self, host: &dyn Host, pay_to: &str, occasion: B256) -> Sent;

    /// Claims what is claimable, and sends the record's refund.
    async fn refund(&self, host: &dyn Host, record: &ChannelRecord) -> Sent;
}

/// A [`super::Payment`] by voucher. The gate charges it in its store, and never asks it to settle.
#[async_trait]
pub trait Prepaid: Send + Sync {
    fn draft(&self) -> &Draft;

    fn escrow(&self) -> &dyn Escrow;

    /// The record of its channel, if there is none yet.
    fn new_record(&self) -> ChannelRecord;

    /// Sends the deposit that came with it, which has passed `check`.
    async fn deposit(&self, host: &dyn Host, terms: &Terms) -> Sent;
}
