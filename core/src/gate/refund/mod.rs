//! Begins a refund, in the one write that also ends collecting, and sees it through.

mod options;
#[cfg(feature = "cli")]
mod preview;
mod sending;

pub use options::{RefundArguments, RefundOptions, RefundRequest, Refunds, Wallet};

use super::booking::{FIRST_PAUSE, RefundRecord};
use super::claim::Claim;
use super::record::{Money, PaymentRecord};
use super::subject::Subject;
use super::{Gate, Patience};
use crate::books::{self, Claims, Sale};
use crate::common::*;
use crate::limits::{Ledger, LedgerError, Limit, Span, Spend};
use crate::rail::RefundFault;
use crate::store::{HolderWatch, Liveness};

/// It bounds the size of a record.
const MAX_REFUNDS: usize = 16;

/// Why no refund began.
#[derive(From)]
pub enum RefundError {
    #[from]
    Store(StoreError),
    /// The sale needs none, or not this one.
    Needless(Error),
    /// The sale is being worked on, or was refused a short while ago.
    Later(Millis),
    /// The wallet is empty, or has sent all that it may today.
    Wallet(Error),
    Refused(Error),
    Unavailable(Error),
}

enum Plan {
    Begin(U256),
    /// This very refund has begun before.
    Resume,
    Done,
}

impl Gate {
    /// The sale that has this id, read from its record.
    pub(crate) async fn sale(host: &dyn Host, id: B256) -> Result<Sale, Error> {
        let mut record = record_of(host, id).await?;
        if record.booking.state.is_none() {
            record.book(&super::booking::Bookkeeper {
                id,
                now: host.now(),
                listeners: 0,
                keep_for: None,
                redelivery: 0,
            });
        }
        let sale = record.sale().ok_or_else(|| no_sale(id))?;
        Claims::of(host, sale).await.map_err(|it| books::store_error(host, it))
    }

    /// Repays a sale, in whole or in part, and gives it as `refunded`, or as `refunding` if the
    /// transfer has not yet landed. The reconciler then sees it through.
    pub async fn refund(
        &self,
        host: &dyn Host,
        id: B256,
        given: RefundArguments,
    ) -> Result<Sale, Error> {
        let (subject, request) =
            (Subject::new(self, host, id), RefundRequest::read(given).map_err(books::as_argument)?);
        if self.refunds.is_none() && request.made_in.is_none() {
            return Err(missing(
                "refunds",
                "an object with the `key` of the wallet that pays refunds",
            ));
        }
        let record = subject.refund(&request).await.map_err(|error| match error {
            RefundError::Store(error) => {
                let message = format!("The store failed, and the refund of sale {id} may have begun. Look at the sale before you repeat a part refund that has no `idempotencyKey`.");
                Error { message, ..books::store_error(host, error) }
            }
            RefundError::Later(_) => Error::fault(
                "sale_busy",
                format!("Sale {id} is being worked on. Try again in a moment."),
            ),
            RefundError::Needless(error)
            | RefundError::Wallet(error)
            | RefundError::Refused(error)
            | RefundError::Unavailable(error) => error,
        })?;
        subject.follow_up(&record).await;
        let sale = record.sale().ok_or_else(|| no_sale(id))?;
        Ok(Claims::of(host, sale.clone()).await.unwrap_or(sale))
    }
}

impl Subject<'_> {
    /// Gives the record once the refund has begun, and gone as far as it can for now.
    pub async fn refund(&self, request: &RefundRequest) -> Result<PaymentRecord, RefundError> {
        let (host, id) = (self.host, self.id);
        let (mut patience, mut watch) = (Patience::default(), HolderWatch::new(self.gate.lease));
        let mut first = None;
        loop {
            let found = self.load().await?.ok_or_else(|| RefundError::Needless(no_sale(id)))?;
            let (record, holder) = (&found.record, watch.judge(&found, host.now()));
            if first.is_none() && !self.gate.is_seller_of(host, record).await? {
                let (to, advice) = (
                    &record.terms.pay_to,
                    "Refund it with that seller's gate, or with: farebox refund",
                );
                let message = format!(
                    "Sale {id} was paid to {to}, which is another seller's address. {advice}"
                );
                return Err(RefundError::Needless(Error::fault("sale_of_another", message)));
            }
            let first = first.get_or_insert_with(|| record.clone());
            let request = &request.beside(record.transaction()).map_err(RefundError::Needless)?;
            let wallet = self.gate.wallet_for(&record.terms.network, &record.terms.asset);
            if wallet.is_none() && request.made_in.is_none() {
                return Err(RefundError::Needless(no_wallet(record)));
            }
            let plan = plan(id, first, record, request).map_err(RefundError::Needless)?;
            let refused_until = record.booking.refund_after.filter(|_| !request.is_insistent);
            // Only time tells a stream that died with its process from one that is read slowly.
            let streams = record.streams.values().filter(|_| request.if_owed);
            let put_off = streams
                .map(|began_at| began_at + DAY)
                .chain(refused_until)
                .max()
                .filter(|at| *at > host.now());
            let sent = match (plan, holder) {
                (Plan::Done, _) => Some(found.record),
                (_, Liveness::Unknown) => {
                    watch.pause(host).await;
                    continue;
                }
                (Plan::Resume, Liveness::Alive) if patience.is_spent() => Some(found.record),
                (_, Liveness::Alive) => None,
                _ if let Some(at) = put_off => return Err(RefundError::Later(at)),
                (Plan::Resume, _) => self.resume_refund(found, true).await?,
                (Plan::Begin(amount), _) => match wallet.filter(|_| request.made_in.is_none()) {
                    Some(wallet) => self.begin_refund(found, wallet, amount, request).await?,
                    None => {
                        self.note_refund(found, request.record(amount, host.now(), None)).await?
                    }
                },
            };
            if let Some(record) = sent {
                return Ok(record);
            }
            if request.is_automatic || !patience.wait(host).await {
                return Err(RefundError::Later(host.now() + FIRST_PAUSE));
            }
        }
    }

    async fn as_read(&self, record: &PaymentRecord) -> Result<Option<Sale>, StoreError> {
        let Some(sale) = record.sale() else { return Ok(None) };
        Claims::of(self.host, sale).await.map(Some)
    }

    /// Records a refund that the seller has made itself. It takes the lease, to shut out a stalled run.
    async fn note_refund(
        &self,
        found: Versioned<PaymentRecord>,
        refund: RefundRecord,
    ) -> Result<Option<PaymentRecord>, StoreError> {
        let Some(claim) = Claim::hold(*self, found, |it| it.add_refund(refund)).await? else {
            return Ok(None);
        };
        Ok(Some(claim.end_refund(None).await))
    }

    /// `None` if someone else has written the record since it was read, as a collecting buyer does.
    async fn begin_refund(
        &self,
        found: Versioned<PaymentRecord>,
        wallet: &Wallet,
        amount: U256,
        request: &RefundRequest,
    ) -> Result<Option<PaymentRecord>, RefundError> {
        let (host, id) = (self.host, self.id);
        let refund = request.record(amount, host.now(), Some(wallet));
        let (terms, number) =
            (sending::paid_terms(&found.record), found.record.booking.refunds.len());
        let order = sending::order(id, &found.record, &terms, number, &refund);
        let not_sent =
            |code, why: &str| Error::fault(code, format!("Sale {id} was not refunded. {why}"));
        // Until its voucher is claimed, the payer could take the same money out of the channel too.
        let channel = self.as_read(&found.record).await?.and_then(|sale| sale.channel);
        match channel {
            Some(it) if !it.lost.is_zero() => {
                return Err(RefundError::Refused(voucher_lost(id)));
            }
            Some(it) if !it.unclaimed.is_zero() && request.is_automatic => {
                return Err(RefundError::Later(host.now() + MINUTE));
            }
            _ => {}
        }
        wallet.refunder.check(host, &order).await.map_err(|fault| match fault {
            RefundFault::Unfunded(why) => {
                RefundError::Wallet(not_sent("refund_wallet_empty", &why))
            }
            RefundFault::Refused(why) => RefundError::Refused(not_sent("refund_refused", &why)),
            RefundFault::Unavailable => RefundError::Unavailable(not_sent(
                ProblemKind::ChainUnavailable.code(),
                "The chain could not be asked.",
            )),
        })?;

        let Terms { network, asset, .. } = &terms;
        let ledger_key = format!("farebox:refunds:{network}:{asset}:{}", refund.account);
        let ledger = Ledger::new(host, &ledger_key);
        // Refunds are counted even with no limit, since another gate may have one.
        let max = wallet.max_per_day.unwrap_or(U256::MAX).saturating_to();
        let limits = [Limit::money("maxPerDay", max, asset, Span::Rolling(DAY))];
        let spend =
            Spend { id: random_id(host), unit: asset.clone(), amount: amount.saturating_to() };
        match ledger.reserve(&spend, &limits).await {
            Ok(_) => {}
            Err(LedgerError::Store(error)) => return Err(error.into()),
            Err(_) => {
                let why = "It would take the last 24 hours' refunds past `refunds.maxPerDay`.";
                return Err(RefundError::Wallet(not_sent("refund_limit_reached", why)));
            }
        }
        let begin = |record: &mut PaymentRecord| record.add_refund(refund.clone());
        let claim = Claim::hold(*self, found, begin).await?;
        // A reservation that stays open counts just as a committed one does, and lapses with it.
        let _ = match claim {
            Some(_) => ledger.commit(&spend.id, None, &limits).await,
            None => ledger.release(&spend.id).await,
        };
        let Some(claim) = claim else { return Ok(None) };
        Ok(Some(claim.send_refund(wallet).await))
    }
}

/// `first` is the record as this call first found it.
fn plan(
    id: B256,
    first: &PaymentRecord,
    record: &PaymentRecord,
    request: &RefundRequest,
) -> Result<Plan, Error> {
    let (booking, (symbol, decimals)) = (&record.booking, record.token());
    let route = &crate::rail::Route { symbol, decimals, ..Default::default() };
    let refuse = |code, why: &str| Err(Error::fault(code, format!("Sale {id} {why}.")));
    let asked = request.amount.as_ref().map(|it| options::read_amount(it, route));
    let asked = asked.transpose().map_err(books::as_argument)?;
    let left = record.received().saturating_sub(booking.refunded());
    let tokens = |units| route.tokens(units);
    // A call that is repeated, because the first failed or is slow, must not repay twice.
    let is_repeat = |it: &RefundRecord| match request.key {
        Some(key) => it.key == Some(key),
        None => asked.map_or(left.is_zero(), |asked| asked == it.amount),
    };
    let already_landed = first.booking.refunds.iter().filter(|it| it.transaction.is_some()).count();
    let repeatable = &booking.refunds
        [if request.key.is_some() { 0 } else { already_landed.min(booking.refunds.len()) }..];
    match (repeatable.iter().rfind(|it| is_repeat(it)), &record.money) {
        (Some(_), _) if request.is_automatic => refuse("already_refunded", "has its refund"),
        (Some(same), _) if request.made_in.is_some() && same.transaction != request.made_in => {
            refuse("refund_conflict", "has another refund under this `idempotencyKey`")
        }
        (Some(same), _) if asked.is_some_and(|asked| asked != same.amount) => refuse(
            "refund_conflict",
            &format!("has a refund of {} under this `idempotencyKey`", tokens(same.amount)),
        ),
        (Some(same), _) => Ok(if same.transaction.is_some() { Plan::Done } else { Plan::Resume }),
        _ if booking.refund_under_way().is_some() => {
            refuse("refund_in_progress", "has another refund on its way. Wait for that to land")
        }
        (_, Money::Pending) => refuse(
            "sale_pending",
            "is pending, so its money may never arrive. Wait until it is resolved",
        ),
        _ if record.is_unpaid() || booking.is_reversed || record.received().is_zero() => refuse(
            "sale_not_paid",
            "is not known to have brought any money, so there is nothing to refund",
        ),
        _ if record.is_served() && (request.if_owed || !first.is_served()) => {
            refuse("sale_collected", "is not owed: its buyer has collected the result")
        }
        _ if left.is_zero() => refuse("already_refunded", "has been refunded in whole"),
        _ if asked.is_some_and(|asked| asked > left) => refuse(
            "refund_too_large",
            &format!("has {} left to refund. `amount` is in whole tokens", tokens(left)),
        ),
        _ if booking.refunds.len() + 1 >= MAX_REFUNDS
            && asked.is_some_and(|asked| asked < left) =>
        {
            refuse(
                "too_many_refunds",
                "can have 16 refunds, and the last must be of all that is left",
            )
        }
        _ => Ok(Plan::Begin(asked.unwrap_or(left))),
    }
}

async fn record_of(host: &dyn Host, id: B256) -> Result<PaymentRecord, Error> {
    let found = store::read(host, &super::record::key(id)).await;
    found.map_err(|it| books::store_error(host, it))?.ok_or_else(|| no_sale(id))
}

fn voucher_lost(id: B256) -> Error {
    let why = "Its payer withdrew the money before it was claimed.";
    Error::fault("refund_refused", format!("Sale {id} was not refunded. {why}"))
}

fn no_sale(id: B256) -> Error {
    Error::fault("sale_not_found", format!("The store holds no sale with the id {id}."))
}

fn no_wallet(record: &PaymentRecord) -> Error {
    let Terms { network, asset, .. } = &*record.terms;
    Error::fault(
        "refund_unsupported",
        format!(
            "This gate cannot refund {asset} on {network}. It refunds the tokens that it accepts on EVM chains and Solana. Repay the buyer yourself, and record that with `transaction`."
        ),
    )
}
