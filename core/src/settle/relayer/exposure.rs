//! Bounds the gas that one payer can make the relayer waste.
//!
//! A simulation does not foretell the block: one balance passes it for any number of payments, and
//! a contract wallet can tell it from the real thing.

use super::simulation::payers_balance;
use super::{Relayer, failed};
use crate::chain::evm::grant::SignedTransfer;
use crate::chain::evm::transaction::Transaction;
use crate::codes::{PaymentError, ProblemKind, Reason};
use crate::host::{Host, Millis, Report};
use crate::prelude::*;
use crate::store::{self, StoreError, store_problem};
use alloy_primitives::{Address, B256, U256};
use serde::{Deserialize, Serialize};
use spin::Mutex;

/// How long reverted transactions count against their payer, from the first.
const WASTE_COUNTS_FOR: Millis = 60 * 60 * 1000;

/// How long a transaction counts as on its way, if this process never hears of its end.
const STAKE_COUNTS_FOR: Millis = 2 * 60 * 1000;

const RACES: u32 = 8;

/// This process's transactions that are on their way, oldest first. In the store, a busy payer's
/// settlements would queue for one key.
#[derive(Default)]
pub(super) struct Stakes(Mutex<Vec<Stake>>);

#[derive(Clone, Copy)]
struct Stake {
    job: B256,
    payer: Address,
    token: Address,
    amount: U256,
    gas: u64,
    until: Millis,
}

/// The gas limits of a payer's reverted transactions.
#[derive(Default, Serialize, Deserialize)]
struct Waste {
    gas: u64,
    until: Millis,
}

impl store::Record for Waste {
    const FORMAT: u32 = 1;
}

store::fixtures!(Waste: "relayer-waste");

impl Stakes {
    /// Joins the payer's queue, and gives how much of the token those ahead will take. `None` if
    /// they leave too little of `max_gas`.
    fn join(&self, stake: Stake, max_gas: u64, now: Millis) -> Option<U256> {
        let mut all = self.0.lock();
        all.retain(|it| it.until > now);
        let position = all.iter().position(|it| it.job == stake.job);
        let ahead = all[..position.unwrap_or(all.len())].iter();
        let ahead = ahead.filter(|it| it.payer == stake.payer);
        let gas: u64 = ahead.clone().map(|it| it.gas).sum();
        let amounts = ahead.filter(|it| it.token == stake.token).map(|it| it.amount);
        let owed = amounts.fold(U256::ZERO, U256::saturating_add);
        if position.is_none() {
            if gas > 0 && gas + stake.gas > max_gas {
                return None;
            }
            all.push(Stake { until: now + STAKE_COUNTS_FOR, ..stake });
        }
        Some(owed)
    }

    pub fn leave(&self, job: B256) {
        self.0.lock().retain(|it| it.job != job);
    }
}

impl Relayer {
    /// Simulates, and waits until the payer's other transactions leave room for this one.
    pub(super) async fn simulate_in_turn(
        &self,
        host: &dyn Host,
        it: &SignedTransfer,
        job: B256,
    ) -> Result<Transaction, PaymentError> {
        let transaction = self.simulate(host, it).await?;
        let (payer, amount) = (it.payer(), it.amount());
        let stake = Stake { job, payer, token: it.token, amount, gas: transaction.gas, until: 0 };
        let mut slept = 0;
        loop {
            match self.stakes.join(stake, self.policy.max_gas_per_payer, host.now()) {
                Some(owed) if owed.is_zero() => break,
                Some(owed) => {
                    let balance = payers_balance(host, &self.shared, it).await;
                    let balance = balance.map_err(|error| failed(error.report(host)))?;
                    // Once too little is left, the second simulation says why.
                    if balance >= owed.saturating_add(amount) || (slept > 0 && balance < amount) {
                        break;
                    }
                }
                None => {}
            }
            if slept >= self.policy.timeout {
                return Err(ProblemKind::TooManyUnsettled.into());
            }
            let pause = (slept / 2).clamp(50, 1_000);
            slept += pause;
            host.sleep(pause).await;
        }
        if slept == 0 { Ok(transaction) } else { self.simulate(host, it).await }
    }

    pub(super) async fn check_waste(
        &self,
        host: &dyn Host,
        payer: Address,
    ) -> Result<(), PaymentError> {
        let loaded = self.load_waste(host, payer).await;
        let (waste, _) = loaded.map_err(|error| store_problem(host, error))?;
        match waste.gas < self.policy.max_gas_per_payer {
            true => Ok(()),
            false => Err(Reason::TooManyReverts.into()),
        }
    }

    /// Counts a reverted transaction against its payer. If the store fails, the payer gains one.
    pub(super) async fn note_waste(&self, host: &dyn Host, payer: Address, gas: u64, hash: B256) {
        let message = format!("Transaction {hash} for {payer} reverted, at the relayer's cost.");
        host.report(Report::new("gas_wasted", message));
        let noted = async {
            for race in 0..RACES {
                let (mut waste, version) = self.load_waste(host, payer).await?;
                waste.gas = waste.gas.saturating_add(gas);
                let key = self.waste_key(payer);
                if store::save(host, &key, version, &waste, Some(waste.until)).await? {
                    break;
                }
                store::back_off(host, race + 3).await;
            }
            Ok(())
        };
        if let Err(error) = noted.await {
            store_problem(host, error);
        }
    }

    /// With the version of its key.
    async fn load_waste(
        &self,
        host: &dyn Host,
        payer: Address,
    ) -> Result<(Waste, u64), StoreError> {
        let known = store::load::<Waste>(host, &self.waste_key(payer)).await?;
        let (waste, version) = known.map(|known| (known.record, known.version)).unwrap_or_default();
        let now = host.now();
        let fresh = Waste { gas: 0, until: now + WASTE_COUNTS_FOR };
        Ok((if waste.until > now { waste } else { fresh }, version))
    }

    fn waste_key(&self, payer: Address) -> String {
        self.key(&format!("waste:{payer:x}"))
    }
}
