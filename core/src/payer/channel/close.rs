//! Gets back what is left in each channel: from its seller, or else by the contract's timed
//! withdrawal. Each step is decided by what the chain shows, so a call may be repeated at any point.

use super::refund::Unasked;
use super::report::{ChannelReport, Progress};
use super::{ChannelRecord, wallet_of};
use crate::common::*;
use crate::limits::{Channel, Reading, Standing};
use crate::payer::journal::Journal;
use crate::payer::seats::{HeldSeat, Sharing};
use crate::payer::wallet::{CLOCK_SKEW, mining_pauses};
use crate::payer::{AllowedChain, Payer};
use crate::store::{HolderWatch, LeaseTerms};

/// How long a refund that was promised, or a transaction of our own, is given to show.
const TIME_TO_SHOW: Millis = 30_000;

/// One channel on its way to being closed.
struct Closing<'a> {
    journal: Journal<'a>,
    record: &'a ChannelRecord,
    channel: Channel,
    newest: Reading,
}

impl Payer {
    /// Takes every channel as far towards closed as it can go now, and says how each stands.
    /// `may_be_private` says whether a seller's URL may lead to a private address.
    pub async fn close_channels(
        &self,
        host: &dyn Host,
        may_be_private: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Vec<ChannelReport>, Error> {
        self.check_can_close()?;
        let journal = Journal { payer: self, host };
        // Two at once would each pay for the same transaction.
        let key = format!("{}:closing", self.prefix);
        let seat = HeldSeat::take(journal, key, Sharing::Exclusive).await?;
        let reports = seat.renewing(journal.close_all(may_be_private)).await;
        seat.leave(false).await;
        reports
    }

    pub(super) fn check_can_close(&self) -> Result<(), Error> {
        match self.read_only {
            true => Err(Error::config("`readOnly` is set, so this payer closes no channel.")),
            false => Ok(()),
        }
    }
}

impl<'a> Journal<'a> {
    async fn close_all(
        &self,
        may_be_private: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Vec<ChannelReport>, Error> {
        let (mut reports, mut silent) = (Vec::new(), BTreeMap::new());
        for channel in self.read_ledger().await?.channels {
            if channel.outlay() == 0 && channel.returned == 0 {
                self.retire(&channel).await?;
                continue;
            }
            let record = &self.read_channel(channel.salt).await?;
            let mut closing =
                Closing { journal: *self, record, channel, newest: Reading::default() };
            let progress = closing.advance(may_be_private, &mut silent).await;
            let progress = progress.unwrap_or_else(Progress::Failed);
            reports.push(ChannelReport::new(record, &closing.channel, progress, self.host.now()));
        }
        Ok(reports)
    }

    /// The channel's chain, if this payer has the key that can close it.
    pub(super) fn check_key(&self, record: &ChannelRecord) -> Result<&'a AllowedChain, Error> {
        let (network, owner) = (&record.network, record.setup.payer());
        match self.payer.chain(network) {
            Some(chain) if chain.address.as_ref() == Some(&owner) => Ok(chain),
            Some(_) => Err(Error::config(format!("Only the `key` of {owner} can close it."))),
            None => Err(Error::config(format!("{network} is not in `policy.chains`."))),
        }
    }

    /// Gives no new call the channel, and waits a lease's length for the one that has it.
    pub(super) async fn stop_using(&self, channel: &Channel) -> Result<Channel, Error> {
        let mut watch = HolderWatch::<()>::new(LeaseTerms::lasting(self.payer.lease));
        loop {
            let channel = self.edit_channel(channel, |it| it.standing = Standing::Closing).await?;
            if !channel.is_leased(self.host.now()) || watch.slept() > self.payer.lease {
                return Ok(channel);
            }
            watch.pause(self.host).await;
        }
    }
}

impl Closing<'_> {
    /// `silent` has the routes that have given no challenge, each of which may cost a timeout.
    async fn advance(
        &mut self,
        may_be_private: &(dyn Fn(&str) -> bool + Sync),
        silent: &mut BTreeMap<Option<String>, Unasked>,
    ) -> Result<Progress, Error> {
        let (journal, record, host) = (self.journal, self.record, self.journal.host);
        let chain = journal.check_key(record)?;
        self.channel = journal.stop_using(&self.channel).await?;
        if self.channel.is_leased(host.now()) {
            return Ok(Progress::InUse);
        }
        self.look().await?;
        let is_promised =
            |it: &Channel| it.promised_at.is_some_and(|at| host.now() < at + TIME_TO_SHOW);
        let mut unasked =
            silent.get(&record.seller).copied().filter(|_| !record.methods.is_empty());
        if self.rest() > 0 && !is_promised(&self.channel) && unasked.is_none() {
            match journal.ask_at_route(&self.channel, record, may_be_private).await? {
                Ok(channel) => self.channel = channel,
                Err(why) => {
                    unasked = Some(why);
                    silent.extend((why != Unasked::NoRoute).then(|| (record.seller.clone(), why)));
                }
            }
            self.look().await?;
        }
        if is_promised(&self.channel) {
            self.look_until(|it| it.rest() == 0).await?;
        }

        let delay = record.setup.delay_seconds() * 1000;
        // A chain with no traffic may make no block, so our own clock counts too.
        let time = self.newest.time.max(host.now().saturating_sub(CLOCK_SKEW));
        // A deposit that landed after a withdrawal began needs a second one.
        for _ in 0..2 {
            let since = self.newest.withdrawing_since;
            if self.rest() == 0 || since.is_some_and(|since| time < since + delay) {
                break;
            }
            if since.is_none() && unasked == Some(Unasked::Blocked) {
                return Ok(Progress::Blocked);
            }
            let amount = since.is_none().then(|| record.asset.units_in(self.rest()));
            let sender = HeldSeat::take(journal, chain.sender_key(), Sharing::Exclusive).await?;
            let sent =
                sender.renewing(wallet_of(chain)?.withdraw(host, &record.setup, amount)).await;
            sender.leave(false).await;
            if let Err(error) = sent {
                return Ok(Progress::CannotWithdraw(error, unasked));
            }
            self.look_until(|it| it.newest.withdrawing_since != since).await?;
        }

        if self.rest() == 0 {
            self.look_until(|it| it.channel.rest_of(it.channel.funded, it.channel.claimed) == 0)
                .await?;
        }
        let expiry = self.channel.deposits.iter().map(|it| it.expires_at).max();
        Ok(match (self.newest.withdrawing_since, expiry) {
            _ if journal.retire(&self.channel).await? => Progress::Closed,
            (Some(since), _) if self.rest() > 0 => Progress::Withdrawing(since + delay, unasked),
            (_, Some(expiry)) if self.rest() == 0 => Progress::DepositOpen(expiry),
            _ => Progress::Confirming,
        })
    }

    /// What the newest block leaves to get back.
    fn rest(&self) -> u128 {
        self.channel.rest_of(self.newest.balance, self.newest.claimed)
    }

    async fn look(&mut self) -> Result<(), Error> {
        (self.channel, self.newest) = self.journal.look_at(&self.channel, self.record).await?;
        Ok(())
    }

    async fn look_until(&mut self, is_done: impl Fn(&Self) -> bool) -> Result<(), Error> {
        for (looks, pause) in mining_pauses(TIME_TO_SHOW).enumerate() {
            if is_done(self) {
                break;
            }
            if looks > 0 {
                self.journal.host.sleep(pause).await;
            }
            self.look().await?;
        }
        Ok(())
    }
}
