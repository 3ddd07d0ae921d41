//! From an offer of a channel to a stored voucher, with a deposit if it needs one.

use super::{ChannelChoice, ChannelRecord, wallet_of, why_no_more};
use crate::common::*;
use crate::limits::{Channel, Funding, LedgerError, LedgerRecord, Turn, Want};
use crate::payer::errors::{canceled, chain_error, lacks_funds, payment_error};
use crate::payer::policy::over_limit;
use crate::payer::purchase::Purchase;
use crate::payer::record::VoucherNote;
use crate::payer::seats::HeldSeat;
use crate::payer::{Choice, PolicyRule, SignedPayload, SignedPayment};
use crate::store::{HolderWatch, LeaseTerms};

/// Most calls end sooner than a deposit lands, so a busy channel is waited for this long.
const BEFORE_DEPOSITING: Millis = 250;

impl Purchase<'_> {
    /// The inner error says why no channel can be used. Nothing has been signed then, so another
    /// offer may be paid. `has_other` says that there is one.
    pub(in crate::payer) async fn issue_voucher(
        &self,
        (choice, channel): (Choice<'_>, ChannelChoice),
        seat: &HeldSeat<'_>,
        has_other: bool,
    ) -> Result<Result<SignedPayment, Error>, Error> {
        let (payer, host, wallet) = (self.payer, self.host, wallet_of(choice.chain)?);
        let setup = wallet.channel_for(choice.offer)?;
        if choice.spends_gas {
            let approval = wallet.allow_deposit(host, &setup, choice.offer.amount, choice.budget);
            let sender = self.take_sender(choice.chain).await?;
            let approved = sender.renewing(approval).await;
            sender.leave(false).await;
            approved?;
        }
        let spend = choice.spend(&hex::encode(&host.random()[..12]));
        let limits = payer.policy.limits_for(&spend.unit);
        let mut want = Want {
            spend: &spend,
            limits: &limits,
            terms: channel.terms,
            seller: channel.seller,
            holder: seat.holder,
            until: 0,
            salt: B256::ZERO,
            is_patient: true,
            may_deposit: true,
        };
        // Long enough for a dead holder's lease to lapse.
        let patience =
            if has_other { payer.lease * 3 / 2 } else { payer.timeout.max(2 * payer.lease) };
        let (mut watch, mut obstacle) =
            (HolderWatch::<()>::new(LeaseTerms::lasting(payer.lease)), None);
        let mut refused_after = 0;
        let (number, salt, base, deposit) = loop {
            payer.policy.check_time(host.now())?;
            want.salt = host.random().into();
            (want.until, want.is_patient) =
                (host.now() + payer.lease, watch.slept() < BEFORE_DEPOSITING);
            let mut turn = self
                .take_turn(choice, seat, &want, |it| it.take_channel(&want, host.now()))
                .await?;
            if let Turn::Unfunded(unfunded) = &turn {
                match self.fund((choice, channel), seat, &want, unfunded).await? {
                    Ok(funded) => turn = funded,
                    // Another channel may hold enough, once its call has ended.
                    Err(error) => {
                        (obstacle, want.may_deposit) = (Some(error), false);
                        refused_after = watch.slept();
                        seat.release_channel().await;
                        continue;
                    }
                }
            }
            match turn {
                Turn::Drawn { number, salt, base, deposit } => break (number, salt, base, deposit),
                Turn::Busy if watch.slept() < patience => {
                    self.cancellation.interrupts(watch.pause(host)).await.ok_or_else(canceled)?;
                }
                Turn::Busy => {
                    let message = "Every channel to this seller is busy, so nothing was paid.";
                    return Ok(Err(payment_error("PAYMENT_IN_PROGRESS", true, message)));
                }
                // The channels that it waited for are used up, which may have made room for a deposit.
                _ if !want.may_deposit && watch.slept() > refused_after => want.may_deposit = true,
                _ if let Some(error) = obstacle => return Ok(Err(error)),
                _ => {
                    let why = why_no_more(&self.journal().read_ledger().await?, channel.seller);
                    return Ok(Err(PolicyRule::Channels.refuses(why).into()));
                }
            }
        };

        let signing = async {
            let (setup, max) = (setup.with_salt(salt), base + spend.amount);
            let signing =
                wallet.sign_voucher(host, (&setup, choice.asset), choice.offer, max, deposit);
            let (payload, valid_until) = (signing.await?, host.now() + choice.valid_seconds * 1000);
            let signed = SignedPayload { payload, valid_until, transfer: None, slot: None };
            let id = wallet.channel_id(&setup);
            let note = VoucherNote { salt, id, base, deposits: deposit.is_some(), is_guess: false };
            let payment = self.describe_payment(choice, signed, number, &spend.id);
            Ok(SignedPayment { voucher: Some(note), ..payment })
        };
        self.keep(signing.await, &spend.id, seat).await.map(Ok)
    }

    /// Asks the chain, since a seller that understates a balance would otherwise get deposit after
    /// deposit.
    async fn fund(
        &self,
        (choice, allowed): (Choice<'_>, ChannelChoice),
        seat: &HeldSeat<'_>,
        want: &Want<'_>,
        channel: &Channel,
    ) -> Result<Result<Turn, Error>, Error> {
        let (host, journal, wallet) = (self.host, self.journal(), wallet_of(choice.chain)?);
        let setup = wallet.channel_for(choice.offer)?.with_salt(channel.salt);
        let ask_chain = async {
            let mut readings = Vec::new();
            if channel.outlay() > 0 {
                let reading = wallet.read_channel(host, (&setup, choice.asset), &channel.deposits);
                readings = reading.await.map_err(chain_error)?;
            }
            Ok::<_, Error>((readings, wallet.depositable(host, &setup).await?))
        };
        let (readings, balance) = match ask_chain.await {
            Ok(answers) => answers,
            Err(error) => return Ok(Err(error)),
        };
        let record = ChannelRecord {
            id: wallet.channel_id(&setup),
            network: choice.chain.network.clone(),
            asset: choice.asset.clone(),
            setup: setup.clone(),
            seller: self.seller.label.clone(),
            methods: self.request.harmless_methods(),
        };
        let key = journal.channel_key(channel.salt);
        Update::idempotent(host, &key)
            .insert(record)
            .await
            .map_err(|error| journal.error(error))?;

        let funding = Funding {
            target: allowed.target,
            least: allowed.least,
            is_modest: allowed.is_modest,
            wallet: choice.asset.weigh(balance),
            nonce: host.random().into(),
            expires_at: (host.now() / 1000 + choice.valid_seconds) * 1000,
        };
        let fund = |ledger: &mut LedgerRecord| {
            ledger.change_channel(channel.salt, |it| readings.iter().for_each(|seen| it.see(seen)));
            ledger.fund_channel(channel.salt, want, &funding, host.now())
        };
        match self.take_turn(choice, seat, want, fund).await {
            Ok(Turn::Unavailable) if allowed.least > 0 => {
                let least =
                    amount::format(choice.asset.units_in(allowed.least), choice.asset.decimals);
                let message = format!(
                    "The seller takes no deposit below its `minDeposit` of {least}, which is more \
                     than `channels.deposit`, the policy or the wallet allows."
                );
                Ok(Err(PolicyRule::Channels.refuses(message).into()))
            }
            Ok(Turn::Unavailable) => {
                let lack = "holds too little for a deposit";
                Ok(Err(lacks_funds(setup.payer(), &choice.chain.network, lack)))
            }
            Err(error) if error.code == "PAYMENT_DECLINED" => Ok(Err(error)),
            turn => turn.map(Ok),
        }
    }

    async fn take_turn(
        &self,
        choice: Choice<'_>,
        seat: &HeldSeat<'_>,
        want: &Want<'_>,
        take: impl Fn(&mut LedgerRecord) -> Result<Turn, LedgerError>,
    ) -> Result<Turn, Error> {
        let turn = self.journal().ledger().change(want.limits, take).await;
        if !matches!(turn, Ok(Turn::Busy | Turn::Unavailable) | Err(LedgerError::Refused(_))) {
            seat.note_channel(true);
        }
        turn.map_err(|error| match error {
            LedgerError::Refused(limit) => over_limit(&limit, &choice).into(),
            LedgerError::Store(error) => self.journal().error(error),
            LedgerError::VersionConflict { .. } => unreachable!("no limits are saved"),
        })
    }
}
