//! Refunds on EVM chains: by an authorization where the token has EIP-3009, and otherwise by the
//! wallet's own transaction.

mod authorization;
mod checks;
mod transaction;

use super::Target;
use super::setup::refund_settler;
use super::signed::SettledBy;
use crate::chain::evm::{Chain, Domain, Signer, Token, public_accounts};
use crate::chain::{Confirmations, EVM, RpcError};
use crate::common::*;
use crate::rail::refund::{self, MAX_ROUNDS, Progress};
use crate::rail::{Evidence, Journal, RefundFault, RefundOrder, Refunder, Route, Setup};
use crate::settle::{Payout, Relayer};
use alloy_primitives::Address;
use authorization::Issued;
use spin::Once;

const PAUSES_FOR_BLOCK: [Millis; 6] = [0, 250, 750, 2_000, 3_000, 4_000];

struct EvmRefunder {
    route: Route,
    chain: Chain,
    /// `None` for the chain's own coin.
    token: Option<Token>,
    signer: Signer,
    /// Sends at the wallet's own cost. `None` if its signer signs no transactions.
    sender: Option<Relayer>,
    /// Sends an authorization at its own cost.
    settler: Option<SettledBy>,
    confirmations: Confirmations,
    domain: Once<Option<Domain>>,
}

/// The one thing that can still repay the buyer.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Entry {
    Authorization(Issued),
    Transaction(Payout),
}

/// The work on one refund.
#[derive(Deref)]
struct Refund<'a> {
    #[deref(forward)]
    wallet: &'a EvmRefunder,
    host: &'a dyn Host,
    order: &'a RefundOrder<'a>,
    journal: &'a dyn Journal,
    payer: Address,
}

pub fn read(target: &Target, setup: &Setup, keys: &Setting) -> Result<Box<dyn Refunder>, Error> {
    let (chain, route) = (target.chain.clone(), target.route(""));
    let key = refund::key_for(EVM, keys, &route, "an EVM private key or signer")?;
    let signer = Signer::read(&key)?;
    let is_remote = setup.facilitator.as_ref().is_some_and(|it| it.is_remote());
    public_accounts::refuse(&key, signer.address(), &chain, chain.is_local && !is_remote)?;
    let settler = refund_settler(setup, &chain)?;
    let may_authorize = settler.is_some() && target.token.as_ref().is_some_and(|it| it.eip3009);
    let sender = (signer.signs_transactions() || !may_authorize)
        .then(|| Relayer::read(&key, chain.node.clone(), setup.confirmations, setup.policy.clone()))
        .transpose()?;
    Ok(Box::new(EvmRefunder {
        route,
        chain,
        token: target.token.clone(),
        signer,
        sender,
        settler,
        confirmations: setup.confirmations,
        domain: Once::new(),
    }))
}

#[async_trait]
impl Refunder for EvmRefunder {
    fn account(&self) -> String {
        self.signer.address().to_string()
    }

    async fn check(&self, host: &dyn Host, order: &RefundOrder<'_>) -> Result<(), RefundFault> {
        let unknown = |_| RefundFault::Refused("Its payer is not an EVM address.".into());
        let payer = order.payer.parse().map_err(unknown)?;
        self.check_payment(host, order, payer).await?;
        self.check_transfer(host, order, payer).await
    }

    async fn send(
        &self,
        host: &dyn Host,
        order: &RefundOrder<'_>,
        journal: &dyn Journal,
    ) -> Result<Option<String>, RefundFault> {
        let Ok(payer) = order.payer.parse() else { return Ok(None) };
        Refund { wallet: self, host, order, journal, payer }.send().await
    }

    async fn self_test(&self, host: &dyn Host) -> Vec<Check> {
        vec![refund::self_test(self.check_wallet(host).await)]
    }
}

impl EvmRefunder {
    /// The domain in which the wallet authorizes transfers. `None` if it must send them itself.
    async fn domain(&self, host: &dyn Host) -> Result<Option<&Domain>, RpcError> {
        let token = self.token.as_ref().filter(|it| it.eip3009 && self.signer.signs_typed_data());
        let Some(token) = token else { return Ok(None) };
        if let Some(known) = self.domain.get() {
            return Ok(known.as_ref());
        }
        let (chain, node) = (&self.chain, &self.chain.node);
        let is_preset = chain.tokens().iter().any(|it| it.address == token.address);
        // A token asks an account that has code about its signature, and the code may not answer.
        let can_authorize = (is_preset || node.has_authorizations(host, token.address).await?)
            && !(self.sender.is_some() && node.has_code(host, self.signer.address()).await?);
        let domain = match Domain::known(chain, token) {
            _ if !can_authorize => None,
            Some(domain) => Some(domain),
            None => match Domain::confirm(host, chain, token).await {
                Err(error) if error.is_revert() => None,
                found => found?,
            },
        };
        Ok(self.domain.call_once(|| domain).as_ref())
    }
}

impl Refund<'_> {
    async fn send(&self) -> Result<Option<String>, RefundFault> {
        let mut entry = refund::read_entry::<Entry>(self.journal)?;
        let mut cancellations = 0;
        for _ in 0..MAX_ROUNDS {
            let is_new = entry.is_none();
            let current = match entry.take() {
                Some(entry) => entry,
                None => self.begin(cancellations).await?,
            };
            let progress = match current {
                Entry::Authorization(mut issued) => {
                    let progress = self.follow_authorization(&mut issued, is_new).await?;
                    cancellations = issued.cancellations;
                    progress
                }
                Entry::Transaction(payout) => self.follow_transaction(&payout, is_new).await?,
            };
            match progress {
                Progress::Landed(transaction) => return Ok(Some(transaction)),
                Progress::Waiting => return Ok(None),
                Progress::Dead => {}
            }
        }
        Ok(None)
    }

    /// Nothing earlier can land.
    async fn begin(&self, cancellations: u32) -> Result<Entry, RefundFault> {
        match self.domain(self.host).await.reported(self.host)? {
            Some(_) => self.issue(cancellations).await.map(Entry::Authorization),
            None => self.sign_transaction().await.map(Entry::Transaction),
        }
    }

    async fn record(&self, entry: Entry) -> Result<(), RefundFault> {
        let is_stored = self.journal.write(Evidence::new(&entry)).await;
        if is_stored { Ok(()) } else { Err(RefundFault::Unavailable) }
    }
}
