//! Bounds the fees that one payer can make our fee payer waste.
//!
//! A transaction that fails in its block still costs its fee, and a simulation does not foretell
//! the block: one balance passes it for any number of payments, and a guard can be set to trip later.

use super::Sponsorship;
use crate::chain::svm::Address;
use crate::chain::svm::sponsored::Sponsored;
use crate::codes::{PaymentError, ProblemKind, Reason};
use crate::host::{Host, Millis, Report};
use crate::prelude::*;
use crate::store::{self, store_problem};
use alloy_primitives::{B256, keccak256};
use serde::{Deserialize, Serialize};
use spin::Mutex;

/// How long failed transactions count against their payer, from the first.
const WASTE_COUNTS_FOR: Millis = 60 * 60 * 1000;

/// How long a transaction counts as on its way, if this process never hears of its end.
const STAKE_COUNTS_FOR: Millis = 2 * 60 * 1000;

pub(super) struct Exposure {
    key_prefix: String,
    /// In lamports. It bounds a payer's fees on their way, and also those lately wasted.
    max_per_payer: u64,
    /// This process's transactions that are on their way, oldest first.
    stakes: Mutex<Vec<Stake>>,
}

struct Stake {
    message: B256,
    payer: Address,
    source: Address,
    amount: u64,
    fee: u64,
    until: Millis,
}

/// The fees of a payer's failed transactions.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Waste {
    lamports: u64,
    until: Millis,
    /// The message that was counted last, so that a repeated write does not count it twice.
    last: B256,
}

impl store::Record for Waste {
    const FORMAT: u32 = 1;
}

store::fixtures!(Waste: "sponsor-waste");

fn message_of(payment: &Sponsored) -> B256 {
    keccak256(payment.transaction.message())
}

impl Exposure {
    pub fn new(network: &str, fee_payer: Address, max_per_payer: u64) -> Self {
        let key_prefix = format!("farebox:sponsor:{network}:{fee_payer}:waste:");
        Self { key_prefix, max_per_payer, stakes: Mutex::default() }
    }

    /// Waits until the payer's other transactions leave room for this one, in fees and in tokens.
    pub async fn take_turn(
        &self,
        host: &dyn Host,
        it: &Sponsorship<'_>,
        patience: Millis,
    ) -> Result<(), PaymentError> {
        let Sponsored { source, amount, .. } = *it.payment;
        let mut waited = 0;
        loop {
            match self.join(it.payment, host.now()) {
                Some(0) => return Ok(()),
                Some(owed) => {
                    let balance = it.node.token_balance(host, source).await;
                    let balance = balance.map_err(|error| error.report(host))?;
                    // Once too little is left, the simulation says so.
                    if balance >= owed.saturating_add(amount) || balance < amount {
                        return Ok(());
                    }
                }
                None => {}
            }
            if waited >= patience {
                return Err(ProblemKind::TooManyUnsettled.into());
            }
            let pause = (waited / 2).clamp(100, 2_000);
            waited += pause;
            host.sleep(pause).await;
        }
    }

    /// Joins the queue, and gives how much those ahead will take from the same token account.
    /// `None` if the payer's fees leave no room.
    fn join(&self, payment: &Sponsored, now: Millis) -> Option<u64> {
        let Sponsored { payer, source, amount, fee, .. } = *payment;
        let message = message_of(payment);
        let mut all = self.stakes.lock();
        all.retain(|it| it.until > now);
        let place = all.iter().position(|it| it.message == message);
        let ahead = all[..place.unwrap_or(all.len())].iter();
        let fees: u64 = ahead.clone().filter(|it| it.payer == payer).map(|it| it.fee).sum();
        let amounts = ahead.filter(|it| it.source == source).map(|it| it.amount);
        let owed = amounts.fold(0, u64::saturating_add);
        let until = now + STAKE_COUNTS_FOR;
        match place {
            Some(place) => all[place].until = until,
            None if fees > 0 && fees + fee > self.max_per_payer => return None,
            None => all.push(Stake { message, payer, source, amount, fee, until }),
        }
        Some(owed)
    }

    pub fn leave(&self, payment: &Sponsored) {
        let message = message_of(payment);
        self.stakes.lock().retain(|it| it.message != message);
    }

    pub async fn check_waste(
        &self,
        host: &dyn Host,
        payment: &Sponsored,
    ) -> Result<(), PaymentError> {
        let known = store::load::<Waste>(host, &self.key(payment)).await;
        let waste = known.map_err(|error| store_problem(host, error))?.map(|known| known.record);
        match waste.is_some_and(|it| it.until > host.now() && it.lamports >= self.max_per_payer) {
            true => Err(Reason::TooManyReverts.into()),
            false => Ok(()),
        }
    }

    /// Counts a failed transaction against its payer. If the store fails, the payer gains one.
    pub async fn note_waste(&self, host: &dyn Host, payment: &Sponsored) {
        let Sponsored { payer, fee, .. } = *payment;
        let text =
            format!("A transaction for {payer} failed, and cost the relayer {fee} lamports.");
        host.report(Report::new("gas_wasted", text));
        let (message, now) = (message_of(payment), host.now());
        let count = |waste: &mut Waste| {
            if waste.until <= now {
                *waste = Waste { until: now + WASTE_COUNTS_FOR, ..Waste::default() };
            }
            if waste.last != message {
                (waste.lamports, waste.last) = (waste.lamports.saturating_add(fee), message);
            }
        };
        let keep_for = |waste: &Waste| Some(waste.until.saturating_sub(now));
        if let Err(error) = store::update(host, &self.key(payment), keep_for, count).await {
            store_problem(host, error);
        }
    }

    fn key(&self, payment: &Sponsored) -> String {
        format!("{}{}", self.key_prefix, payment.payer)
    }
}
