//! Settles on Solana with our own fee payer.
//!
//! A cluster executes a message at most once, so sending it again is always safe, and replicas need
//! no record of what was sent.

use super::{POLL_INTERVAL, Sponsorship};
use crate::chain::RpcError;
use crate::chain::svm::evidence::{Fate, Seen};
use crate::chain::svm::programs::LIGHTHOUSE;
use crate::chain::svm::sponsored::Sponsored;
use crate::chain::svm::{Address, Signature, Signer, Transaction};
use crate::common::*;
use crate::settle::in_flight::{InFlight, Outgoing};
use crate::settle::relayer::fault;
use crate::settle::{Attempt, ChainView, History, RelayerPolicy, Settlement};
use core::sync::atomic::{AtomicBool, Ordering};

/// Long enough to see a blockhash end, and within the 60 seconds that MCP clients wait by default.
const TIMEOUT: Millis = 45_000;
const RESEND_AFTER: Millis = 2_000;
const LONGEST_PAUSE: Millis = 4_000;

/// Our own fee payer on one cluster.
pub struct Sponsor {
    signer: Signer,
    pub(super) network: String,
    /// Bounds a payer's fees on their way, and also those lately wasted.
    pub(super) max_lamports_per_payer: u64,
    in_flight: InFlight,
    timeout: Millis,
    lighthouse_is_immutable: AtomicBool,
}

impl Sponsor {
    /// Reads the `relayer` option.
    pub fn read(key: &Setting, network: &str, policy: &RelayerPolicy) -> Result<Self, Error> {
        Ok(Self {
            signer: Signer::read(key)?,
            network: network.into(),
            max_lamports_per_payer: policy.max_lamports_per_payer,
            in_flight: InFlight::new(policy.max_lamports_per_payer, 100),
            timeout: policy.given_timeout.unwrap_or(TIMEOUT),
            lighthouse_is_immutable: AtomicBool::new(false),
        })
    }

    /// The account that pays the fees.
    pub fn address(&self) -> Address {
        self.signer.address()
    }

    /// Finds out whether we would sign the payment, and it would settle. It costs nothing.
    pub async fn simulate(&self, it: &Sponsorship<'_>) -> Result<Seen, PaymentError> {
        // The payment may have been admitted by a gate that leaves the fee to a facilitator.
        it.payment.check_fee(self.address())?;
        self.check_waste(it.host, it.payment).await?;
        self.check_guards(it).await?;
        it.simulate().await
    }

    /// Whoever could replace Lighthouse's code could make an assertion spend with our signature.
    async fn check_guards(&self, it: &Sponsorship<'_>) -> Result<(), PaymentError> {
        if !it.payment.guards_fee_payer() || self.lighthouse_is_immutable.load(Ordering::Relaxed) {
            return Ok(());
        }
        if !it.node.is_immutable(it.host, LIGHTHOUSE).await.reported(it.host)? {
            let message = "A wallet's guard names the relayer, and was refused: Lighthouse is \
                           absent from this cluster, or its code can be replaced.";
            it.host.report(Report::new("relayer_error", message));
            return Err(Reason::TransactionInvalid.into());
        }
        self.lighthouse_is_immutable.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Signs the payment, and sends it until it lands or can no longer land.
    pub async fn settle(&self, it: &Sponsorship<'_>, attempt: &Attempt<'_>) -> Settlement {
        let message = keccak256(it.payment.transaction.message());
        let settlement = self.send_or_look_up(it, attempt, message).await;
        if settlement == Settlement::Failed(Reason::Reverted.into()) {
            self.note_waste(it.host, it.payment, message).await;
        }
        if !matches!(settlement, Settlement::Pending { .. }) {
            self.in_flight.remove(message);
        }
        settlement
    }

    async fn send_or_look_up(
        &self,
        it: &Sponsorship<'_>,
        attempt: &Attempt<'_>,
        message: B256,
    ) -> Settlement {
        let (host, deadline) = (it.host, it.host.now() + self.timeout);
        let in_doubt = attempt.history == History::InDoubt;
        let ask_chain = || it.look_up(attempt.counts_from(), attempt.known_transaction);
        let pending = Settlement::pending(None);
        if in_doubt && let Some(settlement) = ask_chain().await {
            return settlement;
        }
        match self.prepare(it, message).await {
            Ok(_) if !attempt.lease.confirm().await => pending,
            Ok((signed, seen)) => {
                // Sent with no time to see it land, it would charge a buyer who is then not served.
                let deadline = deadline.max(host.now() + self.timeout / 2);
                send_until_decided(it, &signed, &seen, deadline).await
            }
            Err(_) if in_doubt => ask_chain().await.unwrap_or(pending),
            // Only we can sign it. If it has executed, that was for an earlier claim, now expired.
            Err(error) => Settlement::Failed(error),
        }
    }

    async fn prepare(
        &self,
        it: &Sponsorship<'_>,
        id: B256,
    ) -> Result<(Transaction, Seen), PaymentError> {
        let Sponsored { payer, source, amount, fee: cost, .. } = *it.payment;
        let host = it.host;
        let balance =
            || async { it.node.token_balance(host, source).await.map(U256::from).reported(host) };
        let [payer, source] = [payer, source].map(|address| B256::from(address.to_bytes()));
        let outgoing = Outgoing { id, payer, source, amount: U256::from(amount), cost };
        let simulated = async {
            self.in_flight.add(host, outgoing, self.timeout / 2, balance).await?;
            self.simulate(it).await
        };
        let seen = simulated.await.map_err(|error| match error {
            PaymentError::Problem(problem) if problem.kind != ProblemKind::TooManyUnsettled => {
                ProblemKind::SettlementFailed.into()
            }
            error => error,
        })?;
        let signed = self.signer.sign_transaction(host, &it.payment.transaction).await;
        Ok((signed.map_err(|error| fault(host, error.to_report()))?, seen))
    }
}

/// Leaders drop transactions under load, so it is sent until it is seen or its blockhash has ended.
async fn send_until_decided(
    it: &Sponsorship<'_>,
    signed: &Transaction,
    seen: &Seen,
    deadline: Millis,
) -> Settlement {
    let host = it.host;
    let id = signed.signatures().first().copied().unwrap_or_default();
    // Pauses are counted too, for a clock that stands still.
    let patience = deadline.saturating_sub(host.now());
    let (mut waited, mut send_at, mut last_error) = (0, 0, None);
    loop {
        let is_due = waited >= send_at;
        if is_due {
            last_error = it.node.send(host, signed).await.err().or(last_error);
            send_at = waited + RESEND_AFTER;
        }
        let may_have_ended = Some(seen).filter(|_| is_due && waited > 0);
        match poll(it, id, may_have_ended).await {
            Ok(Some(settlement)) => return settlement,
            Ok(None) => {}
            Err(error) => last_error = Some(error),
        }
        if waited >= patience || host.now() >= deadline {
            break;
        }
        let pause = (waited / 3).clamp(POLL_INTERVAL, LONGEST_PAUSE).min(patience - waited);
        waited += pause;
        host.sleep(pause).await;
    }
    if let Some(error) = last_error {
        error.report(host);
    }
    Settlement::pending(Some(id.to_string()))
}

/// With `seen`, it also asks whether the transaction can no longer land.
async fn poll(
    it: &Sponsorship<'_>,
    id: Signature,
    seen: Option<&Seen>,
) -> Result<Option<Settlement>, RpcError> {
    let fate = match (it.node.executed(it.host, &id, it.commitment).await?, seen) {
        (Some(executed), _) => Fate::Executed(id, executed.into()),
        (None, Some(seen)) if it.inquiry().life(seen).await?.is_some() => {
            it.inquiry().fate(seen).await?
        }
        (None, _) => Fate::Undecided,
    };
    Ok(it.settlement_of(fate))
}
