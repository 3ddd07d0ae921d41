//! Sees a recorded transaction into a block, and clears whatever stands in its way.

use super::outbox::{Outbox, Place, Slot};
use super::{Relayer, fault};
use crate::chain::evm::Receipt;
use crate::chain::evm::transaction::{Call, Fees, Transaction};
use crate::chain::{Confirmations, RpcError};
use crate::codes::Problem;
use crate::host::{Host, Millis, Report};
use crate::prelude::*;
use alloy_primitives::{B256, Bytes, U256};

const FIRST_PAUSE: Millis = 50;
const LONGEST_PAUSE: Millis = 1_000;

/// How often a waiting settlement looks at the nonces before its own, and at how many.
const TEND_EVERY: Millis = 2_000;
const TEND_AT_ONCE: usize = 8;

/// How often a mined nonce may lack our receipt before we take it for someone else's.
const MAX_MISSES: u32 = 5;

/// A fee this many times the market's is not what keeps a transaction out.
const MAX_OVERBID: u64 = 4;

/// The owner of a slot that is filled only to let later ones through.
const FILLER: B256 = B256::ZERO;

pub(super) enum Progress {
    /// With enough confirmations.
    Mined(B256, Receipt),
    Waiting(Option<B256>),
    /// The nonce is spent, and no receipt of ours can be found.
    Displaced,
    /// The node turned it away for lack of gas money, and the nonce has been given back.
    Withdrawn,
}

impl Relayer {
    /// `is_new` says that the transaction has never been sent.
    pub(super) async fn follow(
        &self,
        outbox: Outbox<'_>,
        mut place: Place,
        is_new: bool,
    ) -> Progress {
        let (host, started_at) = (outbox.host, outbox.host.now());
        let mut unsent = self.send(host, &place).await.err();
        if is_new && unsent.as_ref().is_some_and(lacks_funds) && outbox.release(place.clone()).await
        {
            return Progress::Withdrawn;
        }
        let (mut slept, mut tend_at, mut misses) = (0, if is_new { TEND_EVERY } else { 0 }, 0);
        loop {
            // Sleep is counted too, because an injected clock may stand still.
            let waited = host.now().saturating_sub(started_at).max(slept);
            let mut fault = None;
            let is_late = waited >= self.policy.timeout;
            let mined = self.shared.mined_nonce(host, self.address()).await;
            match mined.inspect(|mined| self.sightings.forget_before(*mined)) {
                Ok(mined) if mined > place.nonce => {
                    unsent = None;
                    match self.find_receipt(outbox, &mut place).await {
                        Ok(Some((hash, receipt)))
                            if self.is_confirmed(host, &receipt, is_late).await =>
                        {
                            return Progress::Mined(hash, receipt);
                        }
                        Ok(Some(_)) => {}
                        Ok(None) if misses == MAX_MISSES => return Progress::Displaced,
                        Ok(None) => misses += 1,
                        Err(error) => fault = Some(error),
                    }
                }
                Ok(mined) if waited >= tend_at => {
                    tend_at = waited + TEND_EVERY;
                    self.tend(outbox, mined, &mut place).await;
                }
                Ok(_) if unsent.is_some() => unsent = self.send(host, &place).await.err(),
                Ok(_) => {}
                Err(error) => fault = Some(error),
            }
            if is_late {
                match unsent.or(fault) {
                    Some(error) if lacks_funds(&error) => drop(self.unfunded(host)),
                    Some(error) => drop(error.report(host)),
                    None => {}
                }
                return Progress::Waiting(place.hash());
            }
            let pause = slept.clamp(FIRST_PAUSE, LONGEST_PAUSE);
            slept += pause;
            host.sleep(pause).await;
        }
    }

    async fn send(&self, host: &dyn Host, place: &Place) -> Result<(), RpcError> {
        let Some(sent) = &place.slot.sent else { return Ok(()) };
        match self.node.send(host, &sent.signed).await {
            Err(error) if error.says("already") || error.says("known transaction") => Ok(()),
            sent => sent,
        }
    }

    async fn find_receipt(
        &self,
        outbox: Outbox<'_>,
        place: &mut Place,
    ) -> Result<Option<(B256, Receipt)>, RpcError> {
        for hash in place.slot.sent.iter().flat_map(|sent| sent.hashes.iter().rev()) {
            if let Some(receipt) = self.node.receipt(outbox.host, *hash).await? {
                return Ok(Some((*hash, receipt)));
            }
        }
        // Another settlement may have repriced it.
        refresh(outbox, place).await;
        Ok(None)
    }

    /// A default must not leave a charged buyer unserved, so it ends with the buyer's time.
    async fn is_confirmed(&self, host: &dyn Host, receipt: &Receipt, is_late: bool) -> bool {
        let (block, confirmations) = (receipt.block_number, self.confirmations);
        (is_late && confirmations == Confirmations::Usual)
            || self.shared.is_confirmed(host, block, confirmations).await == Ok(true)
    }

    /// Attends to the first nonces that are not mined, and to our own.
    async fn tend(&self, outbox: Outbox<'_>, mined: u64, own: &mut Place) {
        for nonce in (mined..own.nonce).take(TEND_AT_ONCE).chain([own.nonce]) {
            if self.tend_one(outbox, nonce, nonce == mined).await.is_err() {
                break;
            }
        }
        refresh(outbox, own).await;
    }

    async fn tend_one(&self, outbox: Outbox<'_>, nonce: u64, is_next: bool) -> Result<(), Problem> {
        let host = outbox.host;
        let report = |error: RpcError| error.report(host);
        let mut place = outbox.load(nonce).await?;
        if !outbox.is_neglected(&place, is_next) {
            return Ok(());
        }
        if place.slot.sent.is_none() {
            // What the account's owner has sent from elsewhere is not ours to replace. Under a nonce
            // that we gave back, it is more likely ours, and nobody else will raise its fee.
            if place.version == 0
                && nonce < self.node.next_nonce(host, self.address()).await.map_err(report)?
            {
                return Ok(());
            }
            place.slot.owner = Some(FILLER);
        }
        // Touched first, so that only one of those who wait goes on to the signer.
        if !outbox.save(&mut place).await? {
            return Ok(());
        }
        let market = self.shared.fees(host).await.map_err(report)?.capped(self.policy.max_fee);
        let replacement = match &place.slot.sent {
            Some(sent) => self.repriced(&sent.transaction, market, is_next),
            None => Some(self.filler(host, nonce, market).await.map_err(report)?),
        };
        if let Some(transaction) = replacement
            && !self.replace(outbox, &mut place, transaction).await?
        {
            return Ok(());
        }
        // Sent even if unchanged, since a node may have dropped it. A failure is tried again later.
        match self.send(host, &place).await {
            Err(error) if is_refusal(&error) && is_next => {
                self.give_up(outbox, place, market, &error).await
            }
            // Some nodes refuse whatever is not next, so it is tried once more when it is.
            Err(error) if is_refusal(&error) => {
                self.sightings.note_refusal(&place, host.now());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Fills the nonce of a transaction that the node will not take, as when it screens the payer.
    /// It would hold up every later one for good. Its payment stays pending, and the chain decides.
    async fn give_up(
        &self,
        outbox: Outbox<'_>,
        mut place: Place,
        market: Fees,
        refusal: &RpcError,
    ) -> Result<(), Problem> {
        let (host, nonce) = (outbox.host, place.nonce);
        let report = |error: RpcError| error.report(host);
        let Some(sent) = place.slot.sent.as_ref().filter(|_| place.slot.owner != Some(FILLER))
        else {
            return Ok(());
        };
        let is_taken = nonce < self.node.next_nonce(host, self.address()).await.map_err(report)?;
        // The node may hold a cheaper version that it will neither mine nor let us reprice.
        let is_outbid = refusal.says("underpriced") || refusal.says("replace");
        if is_taken && (is_outbid || sent.hashes.len() == 1) {
            return Ok(());
        }
        // A node that lags says that it holds nothing, so the filler outbids us in any case.
        let fees = sent.transaction.fees.raised(market).capped(self.policy.max_fee);
        let filler = self.filler(host, nonce, fees).await.map_err(report)?;
        place.slot = Slot { owner: Some(FILLER), ..Slot::default() };
        if self.replace(outbox, &mut place, filler).await? {
            let message = format!("The node refuses the transaction at nonce {nonce}.");
            host.report(Report::new("transaction_refused", message));
            let _ = self.send(host, &place).await;
        }
        Ok(())
    }

    /// Signs and records. `false` if someone else has touched the slot.
    async fn replace(
        &self,
        outbox: Outbox<'_>,
        place: &mut Place,
        transaction: Transaction,
    ) -> Result<bool, Problem> {
        let signed = self.signer.sign_transaction(outbox.host, &transaction).await;
        place.fill(transaction, signed.map_err(|error| fault(outbox.host, error.to_report()))?);
        outbox.save(place).await
    }

    /// A transaction that only queues behind another is not stuck on its fee.
    fn repriced(&self, stuck: &Transaction, market: Fees, is_next: bool) -> Option<Transaction> {
        let fees = stuck.fees.raised(market);
        let ceiling = self.policy.max_fee.min(market.max.saturating_mul(MAX_OVERBID));
        ((is_next || stuck.fees.max < market.max) && fees.max <= ceiling)
            .then(|| Transaction { fees, ..stuck.clone() })
    }

    /// Sends nothing to ourselves.
    async fn filler(
        &self,
        host: &dyn Host,
        nonce: u64,
        fees: Fees,
    ) -> Result<Transaction, RpcError> {
        let call = Call { to: self.address(), value: U256::ZERO, data: Bytes::new() };
        let gas = self.node.gas_for(host, self.address(), &call).await?;
        Ok(Transaction { chain_id: self.node.chain_id(), nonce, gas, fees, call })
    }
}

fn lacks_funds(error: &RpcError) -> bool {
    error.says("insufficient funds")
}

/// The node will not take this transaction, though it could be paid for and its nonce is open.
fn is_refusal(error: &RpcError) -> bool {
    matches!(error, RpcError::Rejected { .. })
        && !lacks_funds(error)
        && !error.says("nonce too low")
}

async fn refresh(outbox: Outbox<'_>, place: &mut Place) {
    match outbox.load(place.nonce).await {
        Ok(found) if found.slot.owner == place.slot.owner && found.slot.sent.is_some() => {
            *place = found;
        }
        _ => {}
    }
}
