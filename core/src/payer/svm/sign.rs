//! Signs a payment on each of Solana's rails.

use super::SvmWallet;
use super::terms::{Method, Terms};
use crate::amount;
use crate::chain::svm::sponsored::{self, LAMPORTS_PER_SIGNATURE};
use crate::chain::svm::{Address, Mint, Simulation, Transaction, programs, proof};
use crate::error::Error;
use crate::host::{Host, Millis};
use crate::payer::errors::{Declined, Rule, chain_failure, failure, signer_failure};
use crate::payer::wallet::{Intent, Signed, unsupported};
use crate::prelude::*;
use alloy_primitives::{U256, hex};
use serde_json::json;

/// A guess at how long 150 blocks take. Only the node says when a blockhash has ended.
const BLOCKHASH_LIFE: Millis = 40_000;

/// The budget of a transfer whose fee we pay. The price is in millionths of a lamport.
const UNITS: u32 = 50_000;
const UNIT_PRICE: u64 = 20_000;
const FEE: u64 = LAMPORTS_PER_SIGNATURE + UNITS as u64 * UNIT_PRICE / 1_000_000;

impl SvmWallet {
    pub(super) async fn sign_payment(
        &self,
        host: &dyn Host,
        Intent { offer, valid_seconds, .. }: Intent<'_>,
    ) -> Result<Signed, Error> {
        let signer = self.signer.as_ref().ok_or_else(|| Error::config("`key` is missing."))?;
        let (from, Terms { mint, recipient, amount, method }) =
            (signer.address(), self.terms(offer)?);
        let transfer = match mint {
            Some(mint) => {
                let program = self.program_of(host, mint).await?;
                programs::transfer_tokens(mint, program, from, recipient, amount)
            }
            None => programs::transfer_coins(from, recipient, amount),
        };
        // Never the seller's: only our own node's blockhash tells us when the payment ends.
        let latest = self.cluster.node.latest_blockhash(host).await.map_err(chain_failure)?;
        let (blockhash, slot) = (latest.0, Some(latest.1));
        let random = host.random();
        let note = hex::encode(&random[..16]);
        let malformed = || Error::from(unsupported("The offer makes no valid transaction."));
        let failed = |error| signer_failure(host, error);

        match method {
            Method::Exact { fee_payer, memo } => {
                // With the seller's memo, equal payments would be one transaction but for this.
                let spare = memo.map_or(0, |_| u16::from_le_bytes([random[16], random[17]]));
                let memo = memo.unwrap_or(&note);
                let unsigned = sponsored::compose(fee_payer, transfer, memo, spare, blockhash);
                let unsigned = unsigned.ok_or_else(malformed)?;
                let signed = signer.sign_transaction(host, &unsigned).await.map_err(failed)?;
                let payload = json!({"transaction": signed.encode()});
                let valid_until = host.now() + BLOCKHASH_LIFE;
                Ok(Signed { payload, valid_until, transfer: None, slot })
            }
            Method::Proof { ticket } => {
                let budget =
                    [programs::set_unit_limit(UNITS), programs::set_unit_price(UNIT_PRICE)];
                let calls = [budget, [transfer, programs::memo(&note)]].concat();
                let unsigned =
                    Transaction::compile(from, &calls, blockhash).ok_or_else(malformed)?;
                self.check_affordable(host, &unsigned).await?;
                let signed = signer.sign_transaction(host, &unsigned).await.map_err(failed)?;
                let id = signed.signatures().first().ok_or_else(malformed)?.to_string();
                let payload = match ticket {
                    Some(ticket) => {
                        let text = proof::message(&self.cluster.network, &id, recipient, ticket);
                        let signature = signer.sign(host, text.as_bytes()).await.map_err(failed)?;
                        json!({"txHash": id, "signature": signature.to_string()})
                    }
                    None => {
                        json!({"nonce": offer.extra_text("nonce").unwrap_or_default(), "txHash": id})
                    }
                };
                let valid_until = host.now() + valid_seconds * 1000;
                Ok(Signed { payload, valid_until, transfer: Some(signed.encode().into()), slot })
            }
        }
    }

    async fn program_of(&self, host: &dyn Host, mint: &Mint) -> Result<Address, Error> {
        if let Some(program) = mint.program {
            return Ok(program);
        }
        match self.cluster.node.mint(host, mint.address).await.map_err(chain_failure)? {
            Some((program, decimals)) if decimals == mint.decimals => Ok(program),
            _ => Err(Error::config(format!(
                "`policy.tokens` lists {}, which is no mint of {} decimals on {}.",
                mint.address, mint.decimals, self.cluster.network
            ))),
        }
    }

    /// A transfer that fails still costs its fee.
    async fn check_affordable(&self, host: &dyn Host, transfer: &Transaction) -> Result<(), Error> {
        if U256::from(FEE) > self.max_fee {
            let [fee, max] = [U256::from(FEE), self.max_fee]
                .map(|lamports| amount::format(lamports, Mint::COIN_DECIMALS));
            let message = format!("The fee is {fee} SOL, and `policy.maxGasFee` is {max} SOL.");
            return Err(Declined::new(Rule::MaxGasFee, message).into());
        }
        let (outcome, _) =
            self.cluster.node.simulate(host, transfer).await.map_err(chain_failure)?;
        let lack = match outcome {
            // An endpoint of several nodes may not know its own newest blockhash.
            Simulation::Succeeds | Simulation::BlockhashUnknown => return Ok(()),
            Simulation::FeePayerEmpty => "has too little SOL",
            Simulation::InsufficientFunds => "holds less than the price",
            Simulation::Fails | Simulation::AlreadyExecuted => {
                "cannot make this transfer. It, or the seller, may have no account for the token"
            }
        };
        let message = format!("{} on {} {lack}.", transfer.fee_payer(), self.cluster.network);
        Err(failure("INSUFFICIENT_FUNDS", false, message))
    }
}
