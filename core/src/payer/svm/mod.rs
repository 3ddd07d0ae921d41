//! The payer's account on Solana.

mod sign;

use super::keys::WalletFamily;
use super::policy::read_decimal;
use super::wallet::CLOCK_SKEW;
use super::{
    Allowed, AllowedChain, Asset, Choice, Funds, Offer, RailRank, Rails, SignedPayload,
    SignedPayment, Wallet,
};
use crate::chain::RpcError;
use crate::chain::evm::SignError;
use crate::chain::svm::evidence::{Fate, Inquiry, Seen};
use crate::chain::svm::{Address, Cluster, Commitment, Mint, Signer, Transaction, read_address};
use crate::chain::transfer::NATIVE;
use crate::common::*;

pub(super) const FAMILY: WalletFamily = WalletFamily {
    namespace: crate::chain::SOLANA,
    default_chains: ["solana", "solana-devnet"],
    address_of: |key| Ok(Signer::read(key)?.address().to_string()),
    open,
};

struct SvmWallet {
    cluster: Cluster,
    signer: Option<Signer>,
    rails: Rails,
    /// In lamports.
    max_fee: U256,
    mints: Vec<Mint>,
}

fn open(chain: &Setting, key: Option<&Setting>, rails: Rails) -> Result<AllowedChain, Error> {
    let cluster = Cluster::read(chain, rails.rpc_url.clone())?;
    let signer = key.map(Signer::read).transpose()?;
    let max_fee = read_decimal(&rails.max_gas_fee, Mint::COIN, Mint::COIN_DECIMALS)?;
    Ok(AllowedChain {
        network: cluster.network.clone(),
        is_testnet: cluster.is_testnet(),
        address: signer.as_ref().map(|signer| signer.address().to_string()),
        assets: Vec::new(),
        wallet: Box::new(SvmWallet { cluster, signer, rails, max_fee, mints: Vec::new() }),
    })
}

fn transaction_of(payment: &SignedPayment) -> Option<Transaction> {
    let SignedPayload { transfer, payload, .. } = &payment.signed;
    Transaction::decode(transfer.as_ref().unwrap_or(&payload["transaction"]).as_str()?)
}

/// `mint` is `None` for SOL.
fn describe(mint: Option<&Mint>) -> Asset {
    Asset {
        address: mint.map_or(NATIVE.into(), |mint| mint.address.to_string()),
        symbol: mint.map_or(Some(Mint::COIN.into()), |mint| mint.symbol.clone()),
        decimals: mint.map_or(Mint::COIN_DECIMALS, |mint| mint.decimals),
    }
}

#[async_trait]
impl Wallet for SvmWallet {
    fn is_named(&self, chain: Value) -> bool {
        let named = chain.as_str().and_then(|name| Cluster::network_named(name.trim()));
        named.as_ref() == Some(&self.cluster.network)
    }

    fn add_token(&mut self, token: &Setting) -> Result<Asset, Error> {
        let mint = Mint::read(token, &self.cluster)?;
        self.mints.extend(mint.clone());
        Ok(describe(mint.as_ref()))
    }

    fn preset(&self, address: &str) -> Option<Asset> {
        let mint = self.cluster.mints().find(|mint| address.parse() == Ok(mint.address));
        (mint.is_some() || address == NATIVE).then(|| describe(mint.as_ref()))
    }

    fn spell(&self, address: &str) -> Option<String> {
        let is_account = address.parse().is_ok_and(|it: Address| it != Address::default());
        (is_account || address == NATIVE).then(|| address.into())
    }

    fn read_account(&self, account: &Setting) -> Result<String, Error> {
        read_address(account).map(|address| address.to_string())
    }

    fn rank(&self, offer: &Offer) -> Allowed<RailRank> {
        self.terms(offer).map(|terms| terms.rank)
    }

    async fn sign(&self, host: &dyn Host, choice: Choice<'_>) -> Result<SignedPayload, Error> {
        self.sign_payment(host, choice).await
    }

    async fn sign_message(&self, host: &dyn Host, text: &str) -> Result<String, SignError> {
        let signer = self.signer.as_ref().ok_or(SignError::Unsupported("signMessages"))?;
        Ok(signer.sign(host, text.as_bytes()).await?.to_string())
    }

    async fn broadcast(&self, host: &dyn Host, payment: &SignedPayment) {
        if let Some(transfer) = payment.signed.transfer.as_ref().and(transaction_of(payment)) {
            let _ = self.cluster.node.send(host, &transfer).await;
        }
    }

    async fn resolve(&self, host: &dyn Host, payment: &SignedPayment) -> Result<Funds, RpcError> {
        let Some(transaction) = &transaction_of(payment) else { return Ok(Funds::Held) };
        // We are the last signer on both rails, whichever key this payer has now.
        let mut signers = transaction.signatures().iter().zip(transaction.accounts());
        let Some((_, &account)) = signers.next_back() else { return Ok(Funds::Held) };
        let commitment = Commitment::for_confirmations(self.rails.confirmations);
        let inquiry = Inquiry { host, node: &self.cluster.node, transaction, account, commitment };
        let around = payment.signed_at.saturating_sub(CLOCK_SKEW)..=payment.signed_at + CLOCK_SKEW;
        let seen = payment.signed.slot.map_or(Seen::Between(around), Seen::InSlot);
        Ok(match inquiry.fate(&seen).await? {
            Fate::Executed(id, it) if it.succeeded() => payment.spent_in_full(Some(id.to_string())),
            Fate::Executed(..) => Funds::Released("reverted".into()),
            Fate::Expired => Funds::Released("expired".into()),
            Fate::Undecided => Funds::Held,
        })
    }
}
