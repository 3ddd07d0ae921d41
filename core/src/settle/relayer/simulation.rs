//! Everything that is found out before any gas is spent.

use super::{Sender, Submission, fault, node_fault};
use crate::chain::RpcError;
use crate::chain::evm::contracts::multicall3;
use crate::chain::evm::permit2::{PERMIT2, allowanceCall};
use crate::chain::evm::reuse::OnReuse;
use crate::chain::evm::signature::{is_wrapped, wallet_accepts};
use crate::chain::evm::transaction::{Call, Transaction};
use crate::chain::evm::wallet::{self, FactoryCall};
use crate::chain::evm::{BlockTag, Node, balanceOfCall};
use crate::common::*;
use crate::settle::in_flight::Outgoing;
use alloy_primitives::Address;

impl Submission<'_> {
    /// Judges a signature that is not a plain key's.
    pub async fn check_wallet(&self) -> Result<(), PaymentError> {
        let (host, it) = (self.host, self.transfer);
        let (node, wallet) = (&self.node, it.payer());
        let is_accepted = match self.unwrap_signature().await? {
            (Some(deployment), own) => {
                deployment.would_accept(host, node, wallet, it.hash, own).await
            }
            (None, own) => wallet_accepts(host, node, wallet, it.hash, own).await,
        };
        if is_accepted.reported(host)? { Ok(()) } else { Err(Reason::SignatureInvalid.into()) }
    }

    /// The transaction that would settle now and that we can pay for. Its nonce is not chosen yet.
    pub async fn simulate(&self) -> Result<Transaction, PaymentError> {
        let simulated = async {
            let (call, gas) = self.estimate_gas().await?;
            // After the simulation, so that a payment which has been spent is still known as such.
            self.sender().check_waste(self.transfer.payer()).await?;
            self.sender().price(call, gas).await
        };
        // A settlement has one code for all of the seller's faults.
        simulated.await.map_err(|error| match error {
            PaymentError::Problem(problem) if problem.kind == ProblemKind::ChainUnavailable => {
                ProblemKind::SettlementFailed.into()
            }
            error => error,
        })
    }

    /// Simulates, and waits until the payer's other transactions leave room for this one.
    pub(super) async fn prepare(&self, id: B256) -> Result<Transaction, PaymentError> {
        let (host, it) = (self.host, self.transfer);
        let transaction = self.simulate().await?;
        let (payer, source) =
            (it.payer().into_word(), keccak256([&it.payer()[..], &it.token[..]].concat()));
        let outgoing = Outgoing { id, payer, source, amount: it.amount(), cost: transaction.gas };
        let balance = || async {
            self.payers_balance(&self.shared).await.map_err(|error| node_fault(host, &error))
        };
        match self.in_flight.add(host, outgoing, self.policy.timeout, balance).await? {
            true => Ok(transaction),
            false => self.simulate().await,
        }
    }

    async fn estimate_gas(&self) -> Result<(Call, u64), PaymentError> {
        let (host, it) = (self.host, self.transfer);
        let (deployment, signature) = self.unwrap_signature().await?;
        let call = it.call(signature);
        self.sender().require_code(call.to).await?;
        let call = deployment
            .iter()
            .fold(call, |call, deployment| deployment.then(self.node.chain_id(), call));
        let gas = match self.node.gas_for(host, self.address(), &call).await {
            // The node's newest block may be too old to show that the time is up.
            Ok(gas) if it.grant.check_window(host.now(), 0) != Err(Reason::Expired) => gas,
            Err(error) if !error.is_revert() => return Err(error.report(host).into()),
            _ => return Err(self.diagnose().await.reported(host)?.into()),
        };
        if it.on_reuse != OnReuse::Reverts
            && self.inquiry().is_spent(BlockTag::Latest).await.reported(host)?
        {
            return Err(Reason::AlreadyUsed.into());
        }
        self.sender().check_gas(gas)?;
        Ok((call, gas))
    }

    /// The wallet's own signature, and its deployment if that is needed and allowed.
    async fn unwrap_signature(&self) -> Result<(Option<FactoryCall>, Bytes), PaymentError> {
        let (host, it) = (self.host, self.transfer);
        if !is_wrapped(&it.signature) {
            return Ok((None, it.signature.clone()));
        }
        let (deployment, own) = wallet::unwrap(&it.signature).ok_or(Reason::SignatureInvalid)?;
        if self.node.has_code(host, it.payer()).await.reported(host)? {
            return Ok((None, own));
        }
        if it.is_permit() {
            // A wallet that does not exist has approved nothing.
            return Err(Reason::AllowanceRequired.into());
        }
        if !self.policy.factories.contains(&deployment.factory) {
            return Err(Reason::FactoryNotAllowed.into());
        }
        self.sender().require_code(multicall3(self.node.chain_id())).await?;
        Ok((Some(deployment), own))
    }

    /// Why the transfer reverts. Revert texts differ between tokens, so the state is read instead.
    pub(super) async fn diagnose(&self) -> Result<Reason, RpcError> {
        let (host, it) = (self.host, self.transfer);
        let (node, owner, at) = (&self.node, it.payer(), BlockTag::Latest);
        let balance = self.payers_balance(node).await?;
        let allowance = match it.is_permit() {
            true => {
                node.call(host, it.token, allowanceCall { owner, spender: PERMIT2 }, at).await?
            }
            false => U256::MAX,
        };
        // Asked last, since spending it may be what emptied the other two.
        if self.inquiry().is_spent(at).await? {
            return Ok(Reason::AlreadyUsed);
        }
        if let Err(reason) = it.grant.check_window(host.now(), 2) {
            return Ok(reason);
        }
        if balance < it.amount() {
            return Ok(Reason::InsufficientFunds);
        }
        if allowance < it.amount() {
            return Ok(Reason::AllowanceRequired);
        }
        // An account with code, as under EIP-7702, is judged by that code and not by its key.
        let own = wallet::unwrap(&it.signature).map_or(it.signature.clone(), |(_, own)| own);
        if node.has_code(host, owner).await?
            && !wallet_accepts(host, node, owner, it.hash, own).await?
        {
            return Ok(Reason::SignatureInvalid);
        }
        // The fault may be the seller's, who would otherwise see only buyers being refused.
        let message = format!(
            "A transfer from {owner} reverts, though it is signed and funded. The token may be \
             paused, may bar the payer or `payTo`, or may have another EIP-712 name or version."
        );
        host.report(Report::new("transfer_reverts", message));
        Ok(Reason::SettlementRefused)
    }

    async fn payers_balance(&self, node: &Node) -> Result<U256, RpcError> {
        let question = balanceOfCall { owner: self.transfer.payer() };
        node.call(self.host, self.transfer.token, question, BlockTag::Latest).await
    }
}

impl Sender<'_> {
    pub(super) async fn price(&self, call: Call, gas: u64) -> Result<Transaction, PaymentError> {
        let transaction = self.at_market(self.host, call, gas).await?;
        let balance = self.shared.balance(self.host, self.address()).await.reported(self.host)?;
        if balance < transaction.greatest_cost() {
            return Err(self.unfunded().into());
        }
        Ok(transaction)
    }

    /// A call of an address without code succeeds, costs gas and moves nothing.
    pub(super) async fn require_code(&self, contract: Address) -> Result<(), Problem> {
        if self.deployed.lock().contains(&contract) {
            return Ok(());
        }
        if !self.node.has_code(self.host, contract).await.reported(self.host)? {
            let chain = self.node.chain_id();
            let message = format!("No contract is deployed at {contract} on eip155:{chain}.");
            return Err(fault(self.host, Report::new("contract_missing", message)));
        }
        self.deployed.lock().push(contract);
        Ok(())
    }

    pub(super) fn check_gas(&self, gas: u64) -> Result<(), Reason> {
        if gas > self.policy.max_gas {
            let message = format!("A settlement needs {gas} gas, more than `relaying.maxGas`.");
            self.host.report(Report::new(Reason::TooMuchGas.code(), message));
            return Err(Reason::TooMuchGas);
        }
        Ok(())
    }
}
