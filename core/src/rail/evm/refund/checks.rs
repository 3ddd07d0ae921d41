//! What is found out before a refund is signed: that the payment is real, and the wallet can repay it.

use super::EvmRefunder;
use crate::chain::RpcError;
use crate::chain::evm::proof::{Destination, transferCall};
use crate::chain::evm::signature::is_crash;
use crate::chain::evm::transaction::{Call, Transaction};
use crate::chain::evm::{BlockTag, Log, TransactionReceipt, Transfer, balanceOfCall};
use crate::common::*;
use crate::rail::evm::mined::Mined;
use crate::rail::refund::{PAUSES_FOR_PAYMENT, lacks_tokens, not_shown};
use crate::rail::{RefundFault, RefundOrder};
use crate::settle::Relayer;
use alloy_primitives::Address;

/// About what an authorization's transaction takes, and more than a plain transfer.
const USUAL_GAS: u64 = 120_000;

impl EvmRefunder {
    pub(super) async fn check_payment(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
        payer: Address,
    ) -> Result<(), RefundFault> {
        let node = &self.chain.node;
        let Some(transaction) = order.transaction else { return Ok(()) };
        let hash = transaction.parse().map_err(|_| not_shown(order))?;
        let mut fault = not_shown(order);
        for pause in PAUSES_FOR_PAYMENT {
            host.sleep(pause).await;
            let Some(receipt) = node.receipt(host, hash).await.reported(host)? else { continue };
            if !self.shows_payment(host, order, payer, hash, &receipt).await.reported(host)? {
                return Err(not_shown(order));
            }
            let is_confirmed = node.is_confirmed(host, receipt.block_number, self.confirmations);
            if is_confirmed.await.reported(host)? {
                return Ok(());
            }
            let why = format!("Its payment, {hash}, lacks its confirmations. Try again shortly.");
            fault = RefundFault::Refused(why);
        }
        Err(fault)
    }

    async fn shows_payment(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
        payer: Address,
        hash: B256,
        receipt: &TransactionReceipt,
    ) -> Result<bool, RpcError> {
        let (node, confirmations) = (&self.chain.node, self.confirmations);
        let (Ok(recipient), 1) = (order.terms.pay_to.parse(), receipt.status) else {
            return Ok(false);
        };
        let Some(token) = self.token.as_ref().map(|it| it.address) else {
            let to = Destination { node: node.clone(), token: None, recipient, confirmations };
            return Ok(to.transfer(host, hash).await?.is_some_and(|it| {
                it.sender.parse() == Ok(payer)
                    && it.received.is_ok_and(|it| it >= order.terms.amount)
            }));
        };
        let arrived = Log::events::<Transfer>(&receipt.logs, token)
            .filter(|it| (it.from, it.to) == (payer, recipient))
            .fold(U256::ZERO, |sum, it| sum.saturating_add(it.value));
        let mined = Mined { hash, token, logs: &receipt.logs };
        Ok(arrived >= order.terms.amount
            && mined.may_carry(host, node, order.terms, order.sale).await?)
    }

    pub(super) async fn check_transfer(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
        payer: Address,
    ) -> Result<(), RefundFault> {
        self.check_balance(host, order.amount).await?;
        if self.domain(host).await.reported(host)?.is_none() {
            return self.own_transfer(host, order, payer).await.map(drop);
        }
        if !self.would_succeed(host, &self.plain_transfer(payer, order.amount)).await? {
            return Err(self.reverts(payer));
        }
        self.check_gas(host).await
    }

    pub(super) async fn check_wallet(&self, host: &dyn Host) -> Result<(), RefundFault> {
        self.check_balance(host, U256::from(1)).await?;
        self.check_gas(host).await
    }

    pub(super) async fn check_balance(
        &self,
        host: &dyn Host,
        amount: U256,
    ) -> Result<(), RefundFault> {
        let (node, owner) = (&self.chain.node, self.signer.address());
        let balance = match &self.token {
            Some(it) => {
                node.call(host, it.address, balanceOfCall { owner }, BlockTag::Latest).await
            }
            None => node.balance(host, owner).await,
        };
        match balance.reported(host)? {
            held if held < amount => Err(lacks_tokens(&self.route, owner, held, amount)),
            _ => Ok(()),
        }
    }

    /// That someone can pay for a usual refund's gas.
    async fn check_gas(&self, host: &dyn Host) -> Result<(), RefundFault> {
        if self.settler.is_some() && self.domain(host).await.reported(host)?.is_some() {
            return Ok(());
        }
        self.priced(host, self.plain_transfer(Address::ZERO, U256::ZERO), USUAL_GAS).await.map(drop)
    }

    /// The wallet as the sender of an authorization that nobody else will send.
    pub(super) async fn sender_for(
        &self,
        host: &dyn Host,
        call: &Call,
    ) -> Result<&Relayer, RefundFault> {
        let unsent = "Whoever settles for this gate has not sent it.";
        match self.priced(host, call.clone(), USUAL_GAS).await {
            Err(RefundFault::Unfunded(why)) if self.settler.is_some() => {
                Err(RefundFault::Unfunded(format!("{unsent} {why}")))
            }
            Err(RefundFault::Refused(why)) if self.settler.is_some() => {
                Err(RefundFault::Refused(format!("{unsent} {why}")))
            }
            priced => Ok(priced?.0),
        }
    }

    /// The wallet's own transaction, with no nonce yet. Two equal refunds must not be mistaken for
    /// each other, so it carries the refund's id, or where that is refused, a gas limit made from it.
    pub(super) async fn own_transfer(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
        payer: Address,
    ) -> Result<(&Relayer, Transaction), RefundFault> {
        let plain = self.plain_transfer(payer, order.amount);
        let marked =
            Call { data: [&plain.data[..], &order.id[..]].concat().into(), ..plain.clone() };
        let mark = u64::from(u16::from_be_bytes([order.id[0], order.id[1]]));
        for (call, more_gas) in [(marked, 0), (plain, mark)] {
            if self.would_succeed(host, &call).await? {
                let gas = match self.chain.node.gas_for(host, self.signer.address(), &call).await {
                    Err(error) if error.says("funds") || error.says("allowance") => {
                        return Err(self.lacks_gas());
                    }
                    gas => gas.reported(host)?,
                };
                return self.priced(host, call, gas.saturating_add(more_gas)).await;
            }
        }
        Err(self.reverts(payer))
    }

    async fn priced(
        &self,
        host: &dyn Host,
        call: Call,
        gas: u64,
    ) -> Result<(&Relayer, Transaction), RefundFault> {
        let (node, wallet) = (&self.chain.node, self.signer.address());
        let sender = self.sender.as_ref().ok_or_else(|| {
            RefundFault::Refused(format!(
                "The refund wallet {wallet} must send a transaction. Give its signer \
                 `signTransaction` or `sign`."
            ))
        })?;
        if !sender.allows_gas(gas) {
            return Err(RefundFault::Refused(format!(
                "It needs {gas} gas, more than `relaying.maxGas`."
            )));
        }
        let transaction = sender.at_market(host, call, gas).await?;
        match node.balance(host, wallet).await.reported(host)? < transaction.greatest_cost() {
            true => Err(self.lacks_gas()),
            false => Ok((sender, transaction)),
        }
    }

    fn plain_transfer(&self, to: Address, value: U256) -> Call {
        match &self.token {
            Some(token) => Call::contract(token.address, &transferCall { to, value }),
            None => Call { to, value, data: Bytes::new() },
        }
    }

    async fn would_succeed(&self, host: &dyn Host, call: &Call) -> Result<bool, RefundFault> {
        match self.chain.node.simulate(host, self.signer.address(), call).await {
            // A token answers `true`, or with no bytes as USDT does.
            Ok(said) => {
                Ok(self.token.is_none() || said.is_empty() || said.iter().any(|it| *it != 0))
            }
            Err(error) if error.is_revert() || is_crash(&error) => Ok(false),
            Err(error) => Err(error.report(host).into()),
        }
    }

    fn lacks_gas(&self) -> RefundFault {
        let coin = self.chain.preset.map_or("the chain's coin", |it| it.coin);
        RefundFault::Unfunded(format!(
            "The refund wallet {} cannot pay for gas on {}. Send it {coin}.",
            self.signer.address(),
            self.route.network
        ))
    }

    fn reverts(&self, payer: Address) -> RefundFault {
        RefundFault::Refused(format!(
            "A transfer from the refund wallet {} to {payer} would fail. The token may be paused \
             or may bar one of them, or the payer may refuse it.",
            self.signer.address()
        ))
    }
}
