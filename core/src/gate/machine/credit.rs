//! The steps of a payment whose charge does not simply follow its run: a voucher, a metered stream,
//! and a run that outlasts its deadline.

use super::{Action, Caller, Delivery, Ending, Machine, is_final};
use crate::common::*;
use crate::gate::channel::ChannelPart;
use crate::gate::record::Work;
use crate::gate::tab::Tab;
use crate::settle::Settlement;

impl Machine<'_> {
    /// A voucher's claim has counted its run already, if it may have one, which saves a write.
    pub(super) fn take_turn(&mut self, part: ChannelPart) -> Action {
        self.record.channel = Some(part);
        match (self.at.caller, self.record.work) {
            (Caller::Bare, _) => self.charge(self.record.terms.amount, Delivery::BARE),
            (_, Work::Running) => Action::Run,
            _ => self.try_to_run(),
        }
    }

    pub(super) fn miss_turn(&mut self, error: PaymentError) -> Action {
        if self.record.work == Work::Running {
            (self.record.work, self.record.runs) =
                (Work::NotStarted, self.record.runs.saturating_sub(1));
        }
        self.withdraw(Ending::Error(error))
    }

    /// This one write is the whole of a voucher's payment.
    pub(super) fn charge(&mut self, charge: U256, delivery: Delivery) -> Action {
        self.record.charge = Some(charge);
        self.note_paid(String::new());
        self.hand_over(delivery)
    }

    /// After a doubt or a failure the run's result is still kept, and is settled for once more.
    pub(super) fn after_early_settlement(&mut self, settlement: Settlement) -> Action {
        match settlement {
            Settlement::Paid { transaction } => self.note_paid(transaction),
            Settlement::Pending { transaction, .. } => self.record.awaited = transaction,
            Settlement::Failed(why) => self.note_failed(&why),
            short => return self.after_settlement(short, None),
        }
        Action::Resume
    }

    /// The lease is kept. The tab opens at zero, since this write may land although no byte leaves.
    pub(super) fn open_tab(&mut self, tab: Tab) -> Action {
        (self.record.tab, self.record.charge) = (Some(tab), Some(U256::ZERO));
        Action::End(Ending::Served)
    }

    /// Its buyer has had what it is charged for, however the stream ended.
    pub(super) fn close_tab(&mut self, charge: U256, is_kept: bool) -> Action {
        let record = &mut self.record;
        (record.charge, record.work) = (Some(charge), Work::finished(!is_kept));
        record.delivered_at.get_or_insert(self.at.now);
        match record.channel {
            Some(_) => self.after_tab_settlement(Settlement::Paid { transaction: String::new() }),
            None => self.settle(),
        }
    }

    /// No buyer will send this payment again, so the tab stays for as long as it could still settle.
    pub(super) fn after_tab_settlement(&mut self, settlement: Settlement) -> Action {
        let is_open = match &settlement {
            Settlement::Pending { .. } => true,
            Settlement::Failed(why) => !is_final(why) && self.at.now < self.record.valid_until,
            Settlement::Paid { .. } | Settlement::Short { .. } => false,
        };
        let action = self.after_settlement(settlement, None);
        self.record.awaits_buyer = false;
        self.record.tab.take_if(|_| !is_open);
        action
    }
}
