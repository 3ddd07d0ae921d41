//! Waits for a recorded transaction to be mined, and unblocks the nonces before it.

use super::nonces::{Nonce, NonceRecord};
use super::{Sender, fault};
use crate::chain::evm::TransactionReceipt;
use crate::chain::evm::transaction::{Call, Fees, Transaction};
use crate::chain::{Confirmations, RpcError};
use crate::common::*;

const FIRST_PAUSE: Millis = 50;
const LONGEST_PAUSE: Millis = 1_000;

/// How often a waiting settlement looks at the nonces before its own, and at how many.
const UNBLOCK_EVERY: Millis = 2_000;
const UNBLOCK_AT_ONCE: usize = 8;

/// How often a mined nonce may lack our receipt before we take it for someone else's.
const MAX_MISSES: u32 = 5;

/// A fee this many times the market's is not what keeps a transaction out.
const MAX_OVERBID: u64 = 4;

/// The owner of a filler: an empty transaction that uses a nonce up, to let later ones through.
const FILLER: B256 = B256::ZERO;

pub(super) enum SendOutcome {
    /// With enough confirmations.
    Mined(B256, TransactionReceipt),
    Waiting(Option<B256>),
    /// The nonce is spent, and no receipt of ours can be found.
    Displaced,
    /// The node turned it away for lack of gas money, and the nonce has been given back.
    Withdrawn,
}

impl Sender<'_> {
    /// `is_new` says that the transaction has never been sent.
    pub(super) async fn follow(&self, mut nonce: Nonce, is_new: bool) -> SendOutcome {
        let host = self.host;
        let started_at = host.now();
        let mut send_error = self.send(&nonce).await.err();
        if is_new
            && send_error.as_ref().is_some_and(lacks_funds)
            && self.nonces.release(host, nonce.clone()).await
        {
            return SendOutcome::Withdrawn;
        }
        let (mut slept, mut unblock_at, mut misses) =
            (0, if is_new { UNBLOCK_EVERY } else { 0 }, 0);
        loop {
            // Sleep is counted too, because an injected clock may stand still.
            let waited = host.now().saturating_sub(started_at).max(slept);
            let mut read_error = None;
            let is_late = waited >= self.policy.timeout;
            let mined = self.shared.mined_nonce(host, self.address()).await;
            match mined.inspect(|mined| self.nonces.forget_before(*mined)) {
                Ok(mined) if mined > nonce.number => {
                    send_error = None;
                    match self.find_receipt(&mut nonce).await {
                        Ok(Some((hash, receipt))) if self.is_confirmed(&receipt, is_late).await => {
                            return SendOutcome::Mined(hash, receipt);
                        }
                        Ok(Some(_)) => {}
                        Ok(None) if misses == MAX_MISSES => return SendOutcome::Displaced,
                        Ok(None) => misses += 1,
                        Err(error) => read_error = Some(error),
                    }
                }
                Ok(mined) if waited >= unblock_at => {
                    unblock_at = waited + UNBLOCK_EVERY;
                    self.unblock(mined, &mut nonce).await;
                }
                Ok(_) if send_error.is_some() => send_error = self.send(&nonce).await.err(),
                Ok(_) => {}
                Err(error) => read_error = Some(error),
            }
            if is_late {
                match send_error.or(read_error) {
                    Some(error) if lacks_funds(&error) => drop(self.unfunded()),
                    Some(error) => drop(error.report(host)),
                    None => {}
                }
                return SendOutcome::Waiting(nonce.hash());
            }
            let pause = slept.clamp(FIRST_PAUSE, LONGEST_PAUSE);
            slept += pause;
            host.sleep(pause).await;
        }
    }

    /// One round of what [`Self::follow`] does, with no wait. `false` if the nonce was used already.
    pub(super) async fn push(&self, mut nonce: Nonce) -> bool {
        let mined = self.node.mined_nonce(self.host, self.address()).await.reported(self.host);
        let Some(mined) = mined.ok().filter(|mined| *mined <= nonce.number) else { return false };
        self.unblock(mined, &mut nonce).await;
        match self.send(&nonce).await {
            Err(error) if lacks_funds(&error) => drop(self.unfunded()),
            _ => {}
        }
        true
    }

    async fn send(&self, nonce: &Nonce) -> Result<(), RpcError> {
        let Some(sent) = &nonce.record.sent else { return Ok(()) };
        match self.node.send(self.host, &sent.signed).await {
            Err(error) if error.says("already") || error.says("known transaction") => Ok(()),
            sent => sent,
        }
    }

    async fn find_receipt(
        &self,
        nonce: &mut Nonce,
    ) -> Result<Option<(B256, TransactionReceipt)>, RpcError> {
        for hash in nonce.record.sent.iter().flat_map(|sent| sent.hashes.iter().rev()) {
            if let Some(receipt) = self.node.receipt(self.host, *hash).await? {
                return Ok(Some((*hash, receipt)));
            }
        }
        self.nonces.refresh(self.host, nonce).await;
        Ok(None)
    }

    /// Confirmations that the seller did not ask for are waived once the time is up, since a charged
    /// buyer would otherwise go unserved.
    async fn is_confirmed(&self, receipt: &TransactionReceipt, is_late: bool) -> bool {
        let (block, confirmations) = (receipt.block_number, self.confirmations);
        (is_late && confirmations == Confirmations::Usual)
            || self.shared.is_confirmed(self.host, block, confirmations).await == Ok(true)
    }

    /// Resends, reprices or fills the first nonces that are not mined, and our own.
    async fn unblock(&self, mined: u64, own: &mut Nonce) {
        for number in (mined..own.number).take(UNBLOCK_AT_ONCE).chain([own.number]) {
            if self.unblock_one(number, number == mined).await.is_err() {
                break;
            }
        }
        self.nonces.refresh(self.host, own).await;
    }

    async fn unblock_one(&self, number: u64, is_next: bool) -> Result<(), Problem> {
        let host = self.host;
        let mut nonce = self.nonces.load(host, number).await?;
        if !self.nonces.is_neglected(&nonce, is_next, host.now()) {
            return Ok(());
        }
        if nonce.record.sent.is_none() {
            // A transaction at a nonce without a record was sent from elsewhere, and is left alone.
            // One at a nonce that we gave back is likely ours, and nobody else will raise its fee.
            if nonce.version == 0
                && number < self.node.next_nonce(host, self.address()).await.reported(host)?
            {
                return Ok(());
            }
            nonce.record.owner = Some(FILLER);
        }
        // Written first, so that only one of the waiting settlements goes on to the signer.
        if !self.nonces.save(host, &mut nonce).await? {
            return Ok(());
        }
        let market = self.shared.fees(host).await.reported(host)?.capped(self.policy.max_fee);
        let replacement = match &nonce.record.sent {
            Some(sent) => self.repriced(&sent.transaction, market, is_next),
            None => Some(self.filler(number, market).await.reported(host)?),
        };
        if let Some(transaction) = replacement
            && !self.replace(&mut nonce, transaction).await?
        {
            return Ok(());
        }
        // Sent even if unchanged, since a node may have dropped it. A failure is tried again later.
        match self.send(&nonce).await {
            Err(error) if is_refusal(&error) && is_next => {
                self.replace_refused(nonce, market, &error).await
            }
            // Some nodes refuse whatever is not next, so it is tried once more when it is.
            Err(error) if is_refusal(&error) => {
                self.nonces.note_refusal(&nonce, host.now());
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Fills the nonce of a transaction that the node will not take, as when it screens the payer.
    /// It would hold up every later one for good. Its payment stays pending, and the chain decides.
    async fn replace_refused(
        &self,
        mut nonce: Nonce,
        market: Fees,
        refusal: &RpcError,
    ) -> Result<(), Problem> {
        let number = nonce.number;
        let Some(sent) = nonce.record.sent.as_ref().filter(|_| nonce.record.owner != Some(FILLER))
        else {
            return Ok(());
        };
        let is_taken =
            number < self.node.next_nonce(self.host, self.address()).await.reported(self.host)?;
        // The node may hold a cheaper version that it will neither mine nor let us reprice.
        let is_outbid = refusal.says("underpriced") || refusal.says("replace");
        if is_taken && (is_outbid || sent.hashes.len() == 1) {
            return Ok(());
        }
        // A lagging node may hold our transaction and not say so, so the filler always outbids it.
        let fees = sent.transaction.fees.raised(market).capped(self.policy.max_fee);
        let filler = self.filler(number, fees).await.reported(self.host)?;
        nonce.record = NonceRecord { owner: Some(FILLER), ..NonceRecord::default() };
        if self.replace(&mut nonce, filler).await? {
            let message = format!("The node refuses the transaction at nonce {number}.");
            self.host.report(Report::new("transaction_refused", message));
            let _ = self.send(&nonce).await;
        }
        Ok(())
    }

    /// Signs and records. `false` if someone else has written the record.
    async fn replace(&self, nonce: &mut Nonce, transaction: Transaction) -> Result<bool, Problem> {
        let signed = self.signer.sign_transaction(self.host, &transaction).await;
        nonce.assign(transaction, signed.map_err(|error| fault(self.host, error.to_report()))?);
        self.nonces.save(self.host, nonce).await
    }

    /// A transaction that only queues behind another is not stuck on its fee.
    fn repriced(&self, stuck: &Transaction, market: Fees, is_next: bool) -> Option<Transaction> {
        let fees = stuck.fees.raised(market);
        let ceiling = self.policy.max_fee.min(market.max.saturating_mul(MAX_OVERBID));
        ((is_next || stuck.fees.max < market.max) && fees.max <= ceiling)
            .then(|| Transaction { fees, ..stuck.clone() })
    }

    /// A transfer of zero to ourselves.
    async fn filler(&self, number: u64, fees: Fees) -> Result<Transaction, RpcError> {
        let call = Call { to: self.address(), value: U256::ZERO, data: Bytes::new() };
        let gas = self.node.gas_for(self.host, self.address(), &call).await?;
        Ok(Transaction { chain_id: self.node.chain_id(), nonce: number, gas, fees, call })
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
