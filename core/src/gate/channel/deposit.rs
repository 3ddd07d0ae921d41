//! A deposit lands before its call runs. It stays the payer's money, so it is no sale, and a doubt
//! about it costs nobody anything.

use super::{ChannelPart, quota};
use crate::channel::ChannelRecord;
use crate::common::*;
use crate::gate::record::PaymentRecord;
use crate::gate::visit::Visit;
use crate::rail::{Intent, Prepaid};
use crate::settle::Sent;
use crate::terms::ChannelTransfer;

impl Visit<'_> {
    /// `record` is the channel, whose turn the payment has.
    pub(super) async fn deposit(
        &self,
        prepaid: &dyn Prepaid,
        payment: &PaymentRecord,
        mut record: ChannelRecord,
        is_earned: bool,
    ) -> Result<ChannelPart, PaymentError> {
        let (host, channel, draft) = (self.host, self.channel(prepaid), prepaid.draft());
        let Intent::Purchase { deposit: amount } = draft.intent else {
            return Err(Reason::PayloadMalformed.into());
        };
        // A known payment is not checked as it arrives, and may bring another deposit this time.
        let payer = self.matched()?.payment.check(host, &payment.terms).await?.payer;
        let (is_skipped, before) =
            (record.awaits_other_deposit(self.id, host.now()), record.chain.balance);
        if !is_earned && !is_skipped {
            quota::spend(host, prepaid.escrow().route(), &payer).await?;
        }
        let sent = if is_skipped {
            Sent::Unknown(None)
        } else {
            prepaid.deposit(host, &payment.terms).await
        };
        let sent_at = (!is_skipped && !matches!(sent, Sent::Refused(_))).then(|| host.now());
        let is_covered = |it: &ChannelRecord| draft.voucher.max <= it.cover();
        let has_landed = channel
            .await_chain(&mut record, &sent, |it| it.chain.balance > before && is_covered(it))
            .await;
        let note = |it: &mut ChannelRecord| {
            it.may_be_misjudged |= is_skipped || !has_landed;
            if let Some(at) = sent_at.filter(|_| !has_landed) {
                it.awaited_deposit = Some((self.id, at));
            }
        };
        let record = channel.update(&record, note).await.reported(host)?;
        match sent {
            _ if record.is_withdrawing() => Err(Reason::Withdrawing.into()),
            _ if is_covered(&record) => {
                let transaction = sent.transaction().unwrap_or_default().into();
                let deposit = (has_landed && !is_skipped).then_some(ChannelTransfer {
                    transaction,
                    amount,
                    is_refund: false,
                });
                let before = payment.channel.as_ref().map_or(record.charged, |it| it.before);
                Ok(ChannelPart { deposit, before, ..self.part_of(prepaid, &record) })
            }
            Sent::Refused(error) => Err(error),
            _ => {
                let message = "The deposit may have landed, and nothing was charged. Send the same payment again.".into();
                Err(Problem { message, ..ProblemKind::Pending.into() }.into())
            }
        }
    }
}
