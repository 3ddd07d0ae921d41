//! Tells which of Solana's rails an offer asks for, and signs a payment on each.

use super::SvmWallet;
use crate::chain::svm::sponsored::{self, FEE_PAYER, LAMPORTS_PER_SIGNATURE};
use crate::chain::svm::{Address, Mint, Simulation, Transaction, programs, proof};
use crate::common::*;
use crate::payer::errors::{
    chain_error, lacks_funds, missing_key, signer_error, unsupported, unsupported_rail,
};
use crate::payer::rails::proof_payload;
use crate::payer::{Allowed, Choice, Offer, PolicyRule, RailRank, SignedPayload};

/// The specification's limit.
const MAX_MEMO_BYTES: usize = 256;

/// A guess at how long 150 blocks take. Only the node says when a blockhash has ended.
const BLOCKHASH_LIFE: Millis = 40_000;

/// The budget of a transfer whose fee we pay. The price is in millionths of a lamport.
const UNITS: u32 = 50_000;
const UNIT_PRICE: u64 = 20_000;
const FEE: u64 = LAMPORTS_PER_SIGNATURE + UNITS as u64 * UNIT_PRICE / 1_000_000;

pub(super) struct SvmTerms<'a> {
    pub rank: RailRank,
    /// `None` for SOL.
    mint: Option<&'a Mint>,
    recipient: Address,
    amount: u64,
    /// For `exact`: who pays the fee, and the memo that the seller asks for.
    sponsor: Option<(Address, Option<&'a str>)>,
}

impl SvmWallet {
    pub(super) fn terms<'a>(&'a self, offer: &'a Offer) -> Allowed<SvmTerms<'a>> {
        let mint = self.mints.iter().find(|mint| offer.asset.parse() == Ok(mint.address));
        let (rank, sponsor) = match self.rails.proof_rank(offer)? {
            Some(rank) => (rank, None),
            None if offer.scheme == "exact" && mint.is_some() => {
                (RailRank::Exact, Some(self.sponsor(offer)?))
            }
            None => return Err(unsupported_rail(&offer.scheme)),
        };
        let (recipient, amount) = (offer.recipient()?, offer.amount.try_into());
        let amount = amount.map_err(|_| unsupported("The amount is too large for Solana."))?;
        Ok(SvmTerms { rank, mint, recipient, amount, sponsor })
    }

    fn sponsor<'a>(&self, offer: &'a Offer) -> Allowed<(Address, Option<&'a str>)> {
        let fee_payer = offer.extra_text(FEE_PAYER).and_then(|text| text.parse().ok());
        let fee_payer = fee_payer.ok_or_else(|| unsupported("The offer lacks extra.feePayer."))?;
        if self.signer.as_ref().is_some_and(|signer| signer.address() == fee_payer) {
            return Err(unsupported("The offer would have the payer pay its fee."));
        }
        let memo = offer.extra_text("memo").filter(|memo| !memo.is_empty());
        if memo.is_some_and(|memo| memo.len() > MAX_MEMO_BYTES) {
            return Err(unsupported("The offer's memo is over 256 bytes."));
        }
        Ok((fee_payer, memo))
    }

    pub(super) async fn sign_payment(
        &self,
        host: &dyn Host,
        Choice { offer, valid_seconds, .. }: Choice<'_>,
    ) -> Result<SignedPayload, Error> {
        let signer = self.signer.as_ref().ok_or_else(missing_key)?;
        let (from, SvmTerms { mint, recipient, amount, sponsor, .. }) =
            (signer.address(), self.terms(offer)?);
        let transfer = match mint {
            Some(mint) => {
                let program = self.program_of(host, mint).await?;
                programs::transfer_tokens(mint, program, from, recipient, amount)
            }
            None => programs::transfer_coins(from, recipient, amount),
        };
        // Never the seller's: only our own node's blockhash tells us when the payment ends.
        let latest = self.cluster.node.latest_blockhash(host).await.map_err(chain_error)?;
        let (blockhash, slot, random) = (latest.0, Some(latest.1), host.random());
        let note = hex::encode(&random[..16]);
        let malformed = || Error::from(unsupported("The offer makes no valid transaction."));
        let failed = |error| signer_error(host, error);

        if let Some((fee_payer, memo)) = sponsor {
            // With the seller's memo, equal payments would be one transaction but for this.
            let spare = memo.map_or(0, |_| u16::from_le_bytes([random[16], random[17]]));
            let unsigned =
                sponsored::compose(fee_payer, transfer, memo.unwrap_or(&note), spare, blockhash);
            let signed = signer.sign_transaction(host, &unsigned.ok_or_else(malformed)?).await;
            let payload = json!({"transaction": signed.map_err(failed)?.encode()});
            let valid_until = host.now() + BLOCKHASH_LIFE;
            return Ok(SignedPayload { payload, valid_until, transfer: None, slot });
        }
        let budget = [programs::set_unit_limit(UNITS), programs::set_unit_price(UNIT_PRICE)];
        let calls = [budget, [transfer, programs::memo(&note)]].concat();
        let unsigned = Transaction::compile(from, &calls, blockhash).ok_or_else(malformed)?;
        self.check_affordable(host, &unsigned).await?;
        let signed = signer.sign_transaction(host, &unsigned).await.map_err(failed)?;
        let id = &signed.signatures().first().ok_or_else(malformed)?.to_string();
        let vouch = |ticket| async move {
            let text = proof::message(&self.cluster.network, id, recipient, ticket);
            signer.sign(host, text.as_bytes()).await.map_err(failed)
        };
        let payload = proof_payload(offer, id, vouch).await?;
        let valid_until = host.now() + valid_seconds * 1000;
        Ok(SignedPayload { payload, valid_until, transfer: Some(signed.encode().into()), slot })
    }

    async fn program_of(&self, host: &dyn Host, mint: &Mint) -> Result<Address, Error> {
        if let Some(program) = mint.program {
            return Ok(program);
        }
        match self.cluster.node.mint(host, mint.address).await.map_err(chain_error)? {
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
            return Err(PolicyRule::MaxGasFee.refuses(message).into());
        }
        let (outcome, _) = self.cluster.node.simulate(host, transfer).await.map_err(chain_error)?;
        let lack = match outcome {
            // An endpoint of several nodes may not know its own newest blockhash.
            Simulation::Succeeds | Simulation::BlockhashUnknown => return Ok(()),
            Simulation::FeePayerEmpty => "has too little SOL",
            Simulation::InsufficientFunds => "holds less than the price",
            Simulation::Fails | Simulation::AlreadyExecuted => {
                "cannot make this transfer. It, or the seller, may have no account for the token"
            }
        };
        Err(lacks_funds(transfer.fee_payer(), &self.cluster.network, lack))
    }
}
