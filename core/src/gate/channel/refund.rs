//! Gives a payer back what is left in its channel. Nothing runs, and there is no sale.

use super::quota;
use crate::channel::{ChannelRecord, SignedRefund};
use crate::common::*;
use crate::gate::Answer;
use crate::gate::visit::Visit;
use crate::rail::Prepaid;
use crate::settle::Sent;
use crate::terms::{ChannelTransfer, ReceiptChannel};

const MAX_RACES: usize = 8;

impl Visit<'_> {
    /// `asked` is `None` for all that is left.
    pub(in crate::gate) async fn refund_channel(
        &self,
        prepaid: &dyn Prepaid,
        asked: Option<U256>,
    ) -> Result<Answer, PaymentError> {
        let (host, channel, route) = (self.host, self.channel(prepaid), prepaid.escrow().route());
        let terms = route.terms(U256::ZERO, self.gate.max_timeout_seconds, false, Object::new());
        let payer = self.matched()?.payment.check(host, &terms).await?.payer;
        let (mut record, refund) = self.set_aside(prepaid, &payer, asked).await?;
        let (sent, before) = (channel.escrow.refund(host, &record).await, record.chain.balance);
        let has_landed = channel
            .await_chain(&mut record, &sent, |it| it.chain.refund_nonce > refund.nonce)
            .await;
        // If this fails, the reconciler's next reading comes to the same.
        let _ = channel.update(&record, |_| {}).await.reported(host);
        if !has_landed {
            let message =
                "The refund is signed, and has not landed. The seller will send it again.".into();
            let kind = if matches!(sent, Sent::Refused(_)) {
                ProblemKind::SettlementFailed
            } else {
                ProblemKind::Pending
            };
            return Err(Problem { message, ..kind.into() }.into());
        }
        let transfer = Some(ChannelTransfer {
            transaction: sent.transaction().unwrap_or_default().into(),
            amount: before.saturating_sub(record.chain.balance).min(refund.amount),
            is_refund: true,
        });
        let part = ReceiptChannel {
            id: channel.id.to_string(),
            total: record.charged,
            state: record.chain,
            transfer,
        };
        let receipt =
            Receipt { channel: Some(part.into()), ..Receipt::new(&terms, &payer, host.now()) };
        Ok(Answer::Unserved {
            receipt: Some(receipt),
            output: None,
            problem: ProblemKind::ChannelRefunded.into(),
        })
    }

    /// Records the refund before it is signed, so that no voucher can spend the same money.
    async fn set_aside(
        &self,
        prepaid: &dyn Prepaid,
        payer: &str,
        asked: Option<U256>,
    ) -> Result<(ChannelRecord, SignedRefund), PaymentError> {
        let (host, channel, voucher) = (self.host, self.channel(prepaid), &prepaid.draft().voucher);
        for _ in 0..MAX_RACES {
            let mut found = self.await_turn(prepaid).await?;
            let record = &mut found.record;
            channel.read_chain(record).await?;
            let left = record.chain.balance.saturating_sub(record.charged);
            if voucher.max != record.charged {
                return Err(Reason::WrongTotal.into());
            } else if left.is_zero() {
                return Err(Reason::NothingLeft.into());
            } else if !record.has_earned_transfer() {
                quota::spend(host, channel.escrow.route(), payer).await?;
            }
            // An earlier refund at this nonce may still land, and only one of the two can.
            let earlier = record.refund.as_ref().map_or(U256::ZERO, |it| it.amount);
            let amount = asked.unwrap_or(left).min(left).max(earlier);
            let refund = SignedRefund {
                nonce: record.chain.refund_nonce,
                amount,
                signed_at: host.now(),
                voucher: voucher.clone(),
            };
            (record.refund, record.used_at) = (Some(refund.clone()), host.now());
            record
                .last
                .as_ref()
                .map(|it| it.voucher.max)
                .into_iter()
                .for_each(|max| record.publish(max));
            if channel.save(&mut found).await.reported(host)? {
                return Ok((found.record, refund));
            }
        }
        Err(Reason::ChannelBusy.into())
    }
}
