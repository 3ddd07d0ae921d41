//! Bounds one payer's transactions that are on their way, on any family of chains.
//!
//! A transaction that fails in its block still costs us its fee, and one balance passes the
//! simulation for any number of payments. The count is this process's alone: in the store, a busy
//! payer's settlements would queue for one key.

use crate::common::*;

/// How long a transaction counts as on its way, if this process never hears of its end.
const COUNTS_FOR: Millis = 2 * 60 * 1000;

pub struct InFlight {
    /// In the unit of [`Outgoing::cost`]. A payer's only transaction may cost more.
    max_per_payer: u64,
    /// The pauses of a wait grow from this to twenty times as long.
    first_pause: Millis,
    /// Oldest first, each with the time at which it stops counting.
    transactions: Mutex<Vec<(Outgoing, Millis)>>,
}

#[derive(Clone, Copy)]
pub struct Outgoing {
    pub id: B256,
    pub payer: B256,
    /// Names the balance from which `amount` is taken.
    pub source: B256,
    pub amount: U256,
    /// What we lose if it fails: gas, or lamports.
    pub cost: u64,
}

impl InFlight {
    pub fn new(max_per_payer: u64, first_pause: Millis) -> Self {
        Self { max_per_payer, first_pause, transactions: Mutex::default() }
    }

    /// Waits until the payer's earlier transactions leave room for this one, in cost and in tokens.
    /// Says whether a simulation made before the wait still stands.
    pub async fn add<F: Future<Output = Result<U256, Problem>>>(
        &self,
        host: &dyn Host,
        it: Outgoing,
        patience: Millis,
        read_balance: impl Fn() -> F,
    ) -> Result<bool, Problem> {
        let mut slept = 0;
        loop {
            match self.join(it, host.now()) {
                Some(U256::ZERO) => return Ok(slept == 0),
                Some(owed) => match read_balance().await? {
                    // No wait mends this, and the next simulation says why.
                    balance if balance < it.amount => return Ok(false),
                    balance if balance - it.amount >= owed => return Ok(slept == 0),
                    _ => {}
                },
                None => {}
            }
            if slept >= patience {
                return Err(ProblemKind::TooManyUnsettled.into());
            }
            let pause = (slept / 2).clamp(self.first_pause, 20 * self.first_pause);
            slept += pause;
            host.sleep(pause).await;
        }
    }

    pub fn remove(&self, id: B256) {
        self.transactions.lock().retain(|(it, _)| it.id != id);
    }

    /// Joins the list, and gives how much those ahead will take from the same balance. `None`,
    /// without joining, if the payer's costs leave no room.
    fn join(&self, ours: Outgoing, now: Millis) -> Option<U256> {
        let mut all = self.transactions.lock();
        all.retain(|(_, until)| *until > now);
        let ahead = all.iter().map(|(it, _)| it).take_while(|it| it.id != ours.id);
        let cost: u64 = ahead.clone().filter(|it| it.payer == ours.payer).map(|it| it.cost).sum();
        let amounts = ahead.filter(|it| it.source == ours.source).map(|it| it.amount);
        let owed = amounts.fold(U256::ZERO, U256::saturating_add);
        match all.iter_mut().find(|(it, _)| it.id == ours.id) {
            Some((_, until)) => *until = now + COUNTS_FOR,
            None if cost > 0 && cost + ours.cost > self.max_per_payer => return None,
            None => all.push((ours, now + COUNTS_FOR)),
        }
        Some(owed)
    }
}
