//! Keeps the ledger's channels in step with the chain, and with their payments' records.

use super::{ChannelRecord, wallet_of};
use crate::common::*;
use crate::limits::{Amount, Channel, LedgerRecord, Reading, Standing, Suspect};
use crate::payer::errors::payment_error;
use crate::payer::journal::{Journal, Scope};
use crate::payer::{Delivery, Funds, SignedPayment, SpendRecord};

impl SignedPayment {
    /// Takes in what the ledger has decided of a voucher, and says whether that is anything.
    pub(in crate::payer) fn learn_fate(&mut self, ledger: &LedgerRecord) -> bool {
        let (Some(fate), asset) = (ledger.fate_of(self.number), self.asset()) else { return false };
        if let Some(note) = self.voucher.as_mut().filter(|_| self.funds == Funds::Held) {
            note.is_guess = fate.is_guess;
            self.funds = match fate.charge > 0 || self.delivery == Delivery::Delivered {
                true => Funds::Spent { amount: asset.units_in(fate.charge), transaction: None },
                false => Funds::Released("unused".into()),
            };
        }
        true
    }
}

impl Journal<'_> {
    pub(super) fn channel_key(&self, salt: B256) -> String {
        format!("{}:channel:{salt:x}", self.payer.prefix)
    }

    pub(super) async fn read_channel(&self, salt: B256) -> Result<ChannelRecord, Error> {
        let found = store::read(self.host, &self.channel_key(salt)).await;
        found.and_then(|it| it.ok_or(StoreError::Unreadable)).map_err(|error| self.error(error))
    }

    /// As [`Journal::conclude`], with `also` in the ledger's write. Says whether that was made.
    pub(super) async fn conclude_voucher(
        &self,
        learnt: SignedPayment,
        also: impl Fn(&mut LedgerRecord),
    ) -> (SignedPayment, bool) {
        let stored = self.write_down(&learnt).await;
        let end = |ledger: &mut LedgerRecord| {
            stored.iter().for_each(|payment| end_draw(ledger, payment));
            also(ledger);
            has_news(ledger).then(|| ledger.clone())
        };
        let news = self.edit(end).await;
        if let Ok(Some(ledger)) = &news {
            self.tell_fates(ledger).await;
        }
        (stored.unwrap_or(learnt), news.is_ok())
    }

    /// Takes in a seller's total, as far as the channel's calls but `innocent` allow.
    pub(super) async fn correct(
        &self,
        salt: B256,
        (base, asker): (Amount, Option<u64>),
        total: Amount,
        innocent: Option<u64>,
    ) -> Result<LedgerRecord, Error> {
        let (suspects, ended) = self.suspects(salt, innocent).await?;
        let correct = |ledger: &mut LedgerRecord| {
            ended.iter().for_each(|payment| end_draw(ledger, payment));
            ledger.correct(salt, (base, asker), total, &suspects, self.host.now());
            ledger.clone()
        };
        self.edit(correct).await
    }

    /// A channel's calls that were sent and have no final answer, and those that have one which the
    /// ledger has yet to hear.
    async fn suspects(
        &self,
        salt: B256,
        innocent: Option<u64>,
    ) -> Result<(Vec<Suspect>, Vec<SignedPayment>), Error> {
        let (ledger, mut suspects, mut ended) = (self.read_ledger().await?, Vec::new(), Vec::new());
        for number in ledger.draws_on(salt).map(|it| it.number).filter(|it| Some(*it) != innocent) {
            match self.read_payment(number).await? {
                Some(SignedPayment { funds: Funds::Held, delivery, .. }) => {
                    suspects
                        .push(Suspect { number, is_delivered: delivery == Delivery::Delivered });
                }
                other => ended.extend(other),
            }
        }
        Ok((suspects, ended))
    }

    /// Writes each fate that the ledger has decided into its payment's record.
    pub(super) async fn tell_fates(&self, ledger: &LedgerRecord) {
        for open in ledger.reservations.iter().filter(|it| ledger.fate_of(it.number).is_some()) {
            let tell = |record: &mut SpendRecord| {
                if let SpendRecord::Signed(payment) = record {
                    payment.learn_fate(ledger);
                }
            };
            if let Ok(SpendRecord::Signed(payment)) = self.update(open.number, tell).await {
                let _ = self.edit(|ledger| end_draw(ledger, &payment)).await;
            }
        }
    }

    /// Asks the chain about the channels, and says whether any budget came back.
    pub(in crate::payer) async fn reconcile_channels(
        &self,
        ledger: &LedgerRecord,
        scope: Scope,
    ) -> bool {
        let (now, mut has_changed, mut unreachable) = (self.host.now(), false, Vec::new());
        for channel in &ledger.channels {
            let is_overdue = channel.cover < channel.outlay()
                && channel.deposits.iter().any(|it| it.expires_at <= now);
            if scope == Scope::Idle && !is_overdue && channel.standing != Standing::Closing {
                continue;
            }
            if channel.outlay() == 0 {
                has_changed |= self.retire(channel).await.unwrap_or(false);
                continue;
            }
            let Ok(record) = self.read_channel(channel.salt).await else { continue };
            if unreachable.contains(&record.network) {
                continue;
            }
            match self.look_at(channel, &record).await {
                Ok((seen, _)) => {
                    has_changed |= self.retire(&seen).await.unwrap_or(false)
                        || seen.outlay() < channel.outlay();
                }
                Err(_) => unreachable.push(record.network),
            }
        }
        has_changed
    }

    /// Reads a channel from the chain into the ledger. Gives it, and the newest reading.
    pub(super) async fn look_at(
        &self,
        channel: &Channel,
        record: &ChannelRecord,
    ) -> Result<(Channel, Reading), Error> {
        let chain = self.payer.chain(&record.network).ok_or_else(|| {
            Error::config(format!("{} is not in `policy.chains`.", record.network))
        })?;
        let reading = wallet_of(chain)?.read_channel(
            self.host,
            (&record.setup, &record.asset),
            &channel.deposits,
        );
        let mut readings = reading.await.map_err(|error| {
            drop(error.report(self.host));
            payment_error("CHAIN_UNAVAILABLE", true, format!("{error} Check `rpcUrl`."))
        })?;
        let see = |it: &mut Channel| readings.iter().for_each(|reading| it.see(reading));
        let seen = self.edit_channel(channel, see).await?;
        Ok((seen, readings.pop().unwrap_or_default()))
    }

    /// Gives the channel as changed, even if it has meanwhile been retired.
    pub(super) async fn edit_channel(
        &self,
        channel: &Channel,
        change: impl Fn(&mut Channel),
    ) -> Result<Channel, Error> {
        let edit = |ledger: &mut LedgerRecord| {
            ledger.change_channel(channel.salt, &change);
            ledger.channel(channel.salt).cloned()
        };
        Ok(self.edit(edit).await?.unwrap_or_else(|| {
            let mut copy = channel.clone();
            change(&mut copy);
            copy
        }))
    }

    /// Takes a channel out of the ledger if it is finished, and says whether it is out.
    pub(super) async fn retire(&self, channel: &Channel) -> Result<bool, Error> {
        if !channel.is_finished(self.host.now()) {
            return Ok(false);
        }
        let (suspects, ended) = self.suspects(channel.salt, None).await?;
        let retire = |ledger: &mut LedgerRecord| {
            ended.iter().for_each(|payment| end_draw(ledger, payment));
            ledger.retire_channel(channel.salt, &suspects, self.host.now());
            ledger.clone()
        };
        let ledger = self.edit(retire).await?;
        self.tell_fates(&ledger).await;
        Ok(ledger.channel(channel.salt).is_none())
    }
}

fn has_news(ledger: &LedgerRecord) -> bool {
    ledger.reservations.iter().any(|it| it.draw.is_some_and(|draw| draw.fate.is_some()))
}

fn end_draw(ledger: &mut LedgerRecord, payment: &SignedPayment) {
    match payment.funds {
        Funds::Held => {}
        Funds::Released(_) => ledger.release(&payment.reservation),
        Funds::Spent { amount, .. } => {
            ledger.commit(&payment.reservation, Some(payment.asset().weigh(amount)));
        }
    }
}
