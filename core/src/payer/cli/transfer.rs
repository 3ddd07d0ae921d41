//! A signed permission to move tokens on an EVM chain, by EIP-3009 or Permit2, and its faults.

use super::Report;
use super::payment::Token;
use crate::chain::evm::authorization::{Authorization, SignedAuthorization};
use crate::chain::evm::evidence::Inquiry;
use crate::chain::evm::permit2::{PERMIT2, Permit, SignedPermit, allowanceCall};
use crate::chain::evm::signature::{self, Recovery};
use crate::chain::evm::{BlockTag, Domain, Node};
use crate::chain::presets::Transfers;
use crate::chain::{Confirmations, RpcError};
use crate::clock::iso_time;
use crate::codes::Reason;
use crate::host::{Host, Millis};
use crate::payer::errors::quoted;
use crate::prelude::*;
use crate::rail::SETTLING_SECONDS;
use crate::wire::Payment;
use alloy_primitives::{Address, B256, Bytes, U256};
use serde_json::Value;

alloy_sol_types::sol! {
    function balanceOf(address owner) returns (uint256);
}

const INVALID: &str = Reason::SignatureInvalid.code();

pub struct Transfer {
    pub from: Address,
    pub to: Address,
    pub amount: U256,
    pub expires_at: Millis,
    signature: Bytes,
    form: Form,
}

enum Form {
    Authorization(Authorization),
    Permit(Permit),
}

impl Transfer {
    pub fn read(payment: &Payment) -> Option<Self> {
        if let Some(SignedAuthorization { signature, authorization }) = payment.payload() {
            let Authorization { from, to, value: amount, .. } = authorization;
            let (expires_at, form) =
                (authorization.expires_at(), Form::Authorization(authorization));
            return Some(Self { from, to, amount, expires_at, signature, form });
        }
        let SignedPermit { signature, permit2_authorization: permit, .. } = payment.payload()?;
        Some(Self {
            from: permit.from,
            to: permit.witness.to,
            amount: permit.permitted.amount,
            expires_at: permit.expires_at(),
            signature,
            form: Form::Permit(permit),
        })
    }

    pub fn token(&self) -> Option<Address> {
        match &self.form {
            Form::Authorization(_) => None,
            Form::Permit(permit) => Some(permit.permitted.token),
        }
    }

    pub fn check_window(&self, now: Millis, report: &mut Report) {
        let (window, start) = match &self.form {
            Form::Authorization(it) => (it.check_window(now, SETTLING_SECONDS), it.valid_after),
            Form::Permit(it) => (it.check_window(now, SETTLING_SECONDS), it.witness.valid_after),
        };
        let Err(reason) = window else { return };
        let start = iso_time(start.saturating_to::<u64>().saturating_mul(1000));
        let (detail, now) = (reason.detail(), iso_time(now));
        report.problem(
            reason.code(),
            match reason {
                Reason::NotYetValid => format!("It starts at {start}, and this clock says {now}."),
                _ => format!("{detail} This clock says {now}."),
            },
        );
    }

    /// `extra` is the offer's.
    pub async fn check(
        &self,
        host: &dyn Host,
        token: &Token,
        extra: &Value,
        node: Option<&Node>,
        report: &mut Report,
    ) {
        let hash = match &self.form {
            Form::Authorization(it) => domain(token, extra, report).map(|at| it.signing_hash(&at)),
            Form::Permit(permit) => {
                check_permit(permit, token, report);
                Some(permit.signing_hash(token.chain))
            }
        };
        let recovery = hash.map(|hash| signature::recover(hash, &self.signature, self.from));
        let mut doubted = hash.filter(|_| recovery == Some(Recovery::Unrecognised));
        match recovery {
            None => report.note("The signature was not checked: the token's domain is not known."),
            // Permit2 takes either form.
            Some(Recovery::Malleated) if self.token().is_none() => {
                report.problem(INVALID, "The signature has a high s, which the token refuses.");
            }
            Some(_) if signature::is_wrapped(&self.signature) => {
                doubted = None;
                report
                    .note("The signature was not checked: it is a new smart wallet's (ERC-6492).");
            }
            Some(_) => {}
        }
        let asked = match node.zip(token.address) {
            Some((node, _)) => {
                self.ask(host, node, token, &mut doubted, report).await.map(|()| true)
            }
            None => Ok(false),
        };
        match &asked {
            Ok(true) => {}
            Ok(false) => report.note("The balance and the nonce are checked only with `rpcUrl`."),
            Err(error) => {
                report.note(format!("The balance and the nonce were not checked. {error}"))
            }
        }
        if doubted.is_some() {
            let unless = if asked == Ok(true) { "" } else { ", unless that is a smart wallet" };
            report.problem(INVALID, format!("{} did not sign this{unless}.", self.from));
        }
    }

    /// Clears `doubted` if a smart wallet accepts that hash's signature.
    async fn ask(
        &self,
        host: &dyn Host,
        node: &Node,
        token: &Token,
        doubted: &mut Option<B256>,
        report: &mut Report,
    ) -> Result<(), RpcError> {
        let (owner, address, at) = (self.from, token.address.unwrap_or_default(), BlockTag::Latest);
        node.check_chain_id(host).await?;
        if let Some(hash) = *doubted
            && signature::wallet_accepts(host, node, owner, hash, self.signature.clone()).await?
        {
            *doubted = None;
        }
        let is_spent = match &self.form {
            Form::Authorization(authorization) => {
                let inquiry = Inquiry {
                    host,
                    node,
                    token: address,
                    authorization,
                    confirmations: Confirmations::Blocks(1),
                };
                inquiry.is_spent(at).await?
            }
            Form::Permit(it) => {
                it.is_spent_in(node.call(host, PERMIT2, it.nonce_query(), at).await?)
            }
        };
        if is_spent {
            let message =
                "It has been settled or canceled. It can only collect a result it paid for.";
            report.problem(Reason::AlreadyUsed.code(), message);
            return Ok(());
        }
        let balance = node.call(host, address, balanceOfCall { owner }, at).await?;
        if balance < self.amount {
            report
                .problem("insufficient_funds", format!("The payer has {}.", token.figure(balance)));
        }
        if self.token().is_some() {
            let allowed = node.call(host, address, allowanceCall { owner, spender: PERMIT2 }, at);
            let allowed = allowed.await?;
            if allowed < self.amount {
                let message = format!("The payer allows Permit2 {}.", token.figure(allowed));
                report.problem("permit2_allowance_required", message);
            }
        }
        Ok(())
    }
}

fn check_permit(permit: &Permit, token: &Token, report: &mut Report) {
    if token.address != Some(permit.permitted.token) {
        let message = format!("It permits {}, which is not the offer's.", permit.permitted.token);
        report.problem(Reason::WrongAsset.code(), message);
    }
    if permit.spender != permit.proxy() {
        report.problem(INVALID, format!("Its spender must be x402's proxy, {}.", permit.proxy()));
    }
}

/// The domain in which the buyer was told to sign.
fn domain(token: &Token, extra: &Value, report: &mut Report) -> Option<Domain> {
    let Transfers::Eip3009(name, version) = token.transfers() else {
        report.problem(Reason::UnsupportedScheme.code(), "This token does not have EIP-3009.");
        return None;
    };
    let mut member = |key: &str, known: Option<&str>| {
        let offered = extra[key].as_str();
        if let Some((offered, known)) = offered.zip(known).filter(|(it, known)| it != known) {
            let offered = quoted(offered);
            let message = format!(
                "The offer's EIP-712 {key} is \"{offered}\", and the token's is \"{known}\"."
            );
            report.problem(INVALID, message);
        }
        offered.or(known).map(String::from)
    };
    let (name, version) = member("name", name).zip(member("version", version))?;
    Some(Domain { name, version, chain_id: token.chain, verifying_contract: token.address? })
}
