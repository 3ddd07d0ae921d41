//! Calls the channels contract, in the same queue of nonces as the account's settlements.

use super::follow::SendOutcome;
use super::{LONGEST_DELAY, MAX_SUBMISSIONS, RelayError, Relayer, Sender, node_fault};
use crate::chain::evm::transaction::{Call, Transaction};
use crate::common::*;
use crate::settle::Sent;
use crate::store::NoFence;

impl Relayer {
    /// Has one transaction at a time in flight for a call and its `occasion`, which tells it from
    /// an equal call that was needed earlier.
    pub async fn send_to_channels(&self, host: &dyn Host, call: Call, occasion: B256) -> Sent {
        match (Sender { relayer: self, host }).carry(call, occasion).await {
            Ok(sent) => sent,
            Err(RelayError::Failed(error)) => Sent::Refused(error),
            Err(RelayError::InDoubt) => Sent::Unknown(None),
        }
    }

    /// The transaction that would succeed now and that we can pay for. Nothing is sent.
    pub async fn try_on_channels(
        &self,
        host: &dyn Host,
        call: Call,
    ) -> Result<Transaction, PaymentError> {
        let sender = Sender { relayer: self, host };
        sender.require_code(call.to).await?;
        let gas = match self.node.gas_for(host, self.address(), &call).await {
            Err(error) if error.is_revert() => return Err(Reason::SettlementRefused.into()),
            gas => gas.map_err(|error| node_fault(host, &error))?,
        };
        sender.check_gas(gas)?;
        sender.price(call, gas).await
    }
}

impl Sender<'_> {
    async fn carry(&self, call: Call, occasion: B256) -> Result<Sent, RelayError> {
        let host = self.host;
        let send_by = host.now() + self.policy.timeout + LONGEST_DELAY;
        let id = hash_parts(&[&call.data, &occasion[..]]);
        let (mut job, mut inherited) = self.nonces.open_job(host, id).await?;
        for _ in 0..MAX_SUBMISSIONS {
            let is_new = inherited.is_none();
            let nonce = match inherited.take() {
                Some(nonce) => nonce,
                None => {
                    let unsigned = self.try_on_channels(host, call.clone()).await?;
                    self.sign_and_record(unsigned, &mut job, &NoFence, send_by).await?
                }
            };
            match self.follow(nonce, is_new).await {
                SendOutcome::Mined(hash, receipt) if receipt.status == 1 => {
                    return Ok(Sent::Mined(hash.to_string()));
                }
                SendOutcome::Mined(hash, _) if is_new => {
                    let message = format!(
                        "Transaction {hash} for a channel reverted, at the relayer's cost."
                    );
                    host.report(Report::new("gas_wasted", message));
                    return Err(Reason::SettlementRefused.into());
                }
                SendOutcome::Withdrawn => return Err(self.unfunded().into()),
                SendOutcome::Waiting(hash) => {
                    return Ok(Sent::Unknown(hash.map(|it| it.to_string())));
                }
                SendOutcome::Mined(..) | SendOutcome::Displaced => {}
            }
        }
        Err(RelayError::InDoubt)
    }
}
