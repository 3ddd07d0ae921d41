//! The `exact` scheme on Solana.

use super::{Target, checks};
use crate::chain::svm::sponsored::{FEE_PAYER, Sponsored};
use crate::chain::svm::{Address, Cluster, Mint, Transaction};
use crate::common::*;
use crate::rail::supported::Supported;
use crate::rail::{self, Checked, Evidence, Identity, Payment, Rail, Route};
use crate::settle::{
    Attempt, ChainView, Settlement, Sponsor, Sponsorship, count_once, require_uncounted,
    settle_through,
};
use crate::wire::FacilitatorRequest;

/// A blockhash lasts 150 blocks, which is under a minute unless the cluster stalls.
const LONGEST_VALIDITY: Millis = 30 * 60 * 1000;

pub struct SponsoredRail {
    pub route: Route,
    pub target: Target,
    pub mint: Mint,
    pub fee_payer: FeePayer,
}

#[allow(clippy::large_enum_variant, reason = "There is one for each offer.")]
pub enum FeePayer {
    Own(Arc<Sponsor>),
    /// `named` is its account, if the user gave that.
    Facilitator {
        supported: Supported,
        named: Option<Address>,
    },
}

#[derive(Serialize, Deserialize)]
struct Payload {
    transaction: String,
}

fn read(credential: &Credential, network: &str) -> Option<(Identity, Transaction)> {
    let transaction = Transaction::decode(&credential.payload::<Payload>()?.transaction)?;
    let signatures: Vec<&[u8]> =
        transaction.signatures().iter().skip(1).map(AsRef::as_ref).collect();
    let id = payment_id(network, &transaction);
    Some((Identity { id, digest: hash_parts(&signatures) }, transaction))
}

pub fn payment_id(network: &str, transaction: &Transaction) -> B256 {
    hash_parts(&[b"svm", network.as_bytes(), transaction.message()])
}

pub fn identify(credential: &Credential) -> Option<Identity> {
    Some(read(credential, &Cluster::network_named(&credential.network)?)?.0)
}

/// What a facilitator is sent. It may have several fee payers and name another each time it is
/// asked, so it is left to say whether the transaction's is one of them.
fn for_facilitator(terms: &Terms, transfer: &Sponsored) -> (Terms, Box<RawValue>) {
    let mut terms = terms.clone();
    terms.extra.insert(FEE_PAYER.into(), transfer.transaction.fee_payer().to_string().into());
    (terms, to_raw(&Payload { transaction: transfer.transaction.encode() }))
}

/// A facilitator that has changed its key refuses the old one, which must not be offered again.
fn note_refusal(supported: &Supported, error: &PaymentError) {
    if matches!(error, PaymentError::Refused(refusal) if refusal.code.contains("fee_payer")) {
        supported.expire();
    }
}

impl SponsoredRail {
    fn sponsorship<'a>(&'a self, host: &'a dyn Host, payment: &'a Sponsored) -> Sponsorship<'a> {
        let Target { cluster, commitment, .. } = &self.target;
        Sponsorship { host, node: &cluster.node, payment, commitment: *commitment }
    }

    /// A facilitator may repeat a success for ever, so each is marked as counted.
    async fn count(&self, host: &dyn Host, attempt: &Attempt<'_>, it: Settlement) -> Settlement {
        match (&self.fee_payer, &it) {
            (FeePayer::Facilitator { .. }, Settlement::Paid { .. }) => {
                count_once(host, attempt.id, attempt, it).await
            }
            _ => it,
        }
    }
}

#[async_trait]
impl Rail for SponsoredRail {
    fn route(&self) -> &Route {
        &self.route
    }

    async fn extra(&self, host: &dyn Host) -> Result<Object, Problem> {
        let address = match &self.fee_payer {
            FeePayer::Own(sponsor) => sponsor.address(),
            FeePayer::Facilitator { named: Some(address), .. } => *address,
            FeePayer::Facilitator { supported, .. } => {
                let account = |it: &Object| it.get(FEE_PAYER)?.as_str()?.parse().ok();
                supported.read(host, &self.route, account).await?
            }
        };
        Ok(Object::from_iter([(FEE_PAYER.into(), address.to_string().into())]))
    }

    async fn self_test(&self, host: &dyn Host) -> Vec<Check> {
        let node = &self.target.cluster.node;
        let mut found = checks::cluster(host, &self.target).await;
        found.extend(match &self.fee_payer {
            FeePayer::Own(sponsor) => Some(checks::fee_payer(host, node, sponsor.address()).await),
            FeePayer::Facilitator { supported, .. } => {
                rail::checks::facilitator(host, &supported.facilitator, &self.route).await
            }
        });
        found
    }

    fn read<'a>(&'a self, credential: &'a Credential) -> Option<Box<dyn Payment + 'a>> {
        let (identity, transaction) = read(credential, &self.route.network)?;
        let transfer = Sponsored::read(transaction);
        Some(Box::new(SponsoredPayment { rail: self, credential, identity, transfer }))
    }

    async fn resolve(
        &self,
        host: &dyn Host,
        _: &Terms,
        evidence: &Evidence,
        attempt: &Attempt<'_>,
    ) -> Option<Settlement> {
        let unsigned = Transaction::decode(&evidence.read::<String>()?)?;
        let transfer = Sponsored::read(unsigned).ok()?;
        let chain = self.sponsorship(host, &transfer);
        let found = chain.look_up(attempt.counts_from(), attempt.known_transaction);
        Some(self.count(host, attempt, found.await?).await)
    }

    async fn received(
        &self,
        host: &dyn Host,
        _: &Terms,
        id: B256,
        _: &str,
        transaction: &str,
    ) -> Option<U256> {
        let Target { cluster, commitment, .. } = &self.target;
        let executed = cluster.node.executed(host, &transaction.parse().ok()?, *commitment).await;
        let executed = executed.reported(host).ok()??;
        let is_its_own = payment_id(&cluster.network, &executed.transaction) == id;
        Sponsored::arrived(&executed).filter(|_| is_its_own).map(U256::from)
    }
}

struct SponsoredPayment<'a> {
    rail: &'a SponsoredRail,
    credential: &'a Credential,
    identity: Identity,
    /// A transaction of the wrong form is still a payment, and is refused with the reason.
    transfer: Result<Sponsored, Reason>,
}

#[async_trait]
impl Payment for SponsoredPayment<'_> {
    async fn identity(&self, _: &dyn Host) -> Result<Identity, PaymentError> {
        Ok(self.identity)
    }

    async fn check(&self, host: &dyn Host, terms: &Terms) -> Result<Checked, PaymentError> {
        let transfer = self.transfer.as_ref().map_err(|reason| *reason)?;
        let recipient = terms.pay_to.parse().map_err(|_| Reason::WrongRecipient)?;
        transfer.check_route(&self.rail.mint, recipient)?;
        transfer.check_memo(terms.extra_text("memo"))?;
        terms.check_amount(U256::from(transfer.amount))?;
        if let FeePayer::Own(sponsor) = &self.rail.fee_payer {
            transfer.check_fee(sponsor.address())?;
        }
        if !transfer.is_signed() {
            return Err(Reason::SignatureInvalid.into());
        }
        Ok(Checked {
            payer: transfer.payer.to_string(),
            valid_until: host.now() + LONGEST_VALIDITY,
            evidence: Some(Evidence::new(&transfer.transaction.unsigned().encode())),
        })
    }

    async fn verify(&self, host: &dyn Host, terms: &Terms) -> Result<(), PaymentError> {
        let transfer = self.transfer.as_ref().map_err(|reason| *reason)?;
        let supported = match &self.rail.fee_payer {
            FeePayer::Own(sponsor) => {
                return sponsor.simulate(&self.rail.sponsorship(host, transfer)).await.map(drop);
            }
            FeePayer::Facilitator { supported, .. } => supported,
        };
        require_uncounted(host, self.identity.id).await?;
        let (terms, payload) = for_facilitator(terms, transfer);
        let request = FacilitatorRequest::new(self.credential, &terms, &payload);
        let verified = supported.facilitator.verify(host, &request).await;
        verified.inspect_err(|error| note_refusal(supported, error))
    }

    async fn settle(&self, host: &dyn Host, terms: &Terms, attempt: &Attempt<'_>) -> Settlement {
        let Ok(transfer) = &self.transfer else { return Settlement::pending(None) };
        let chain = self.rail.sponsorship(host, transfer);
        let supported = match &self.rail.fee_payer {
            FeePayer::Own(sponsor) => return sponsor.settle(&chain, attempt).await,
            FeePayer::Facilitator { supported, .. } => supported,
        };
        let (terms, payload) = for_facilitator(terms, transfer);
        let request = FacilitatorRequest::new(self.credential, &terms, &payload);
        let said = settle_through(host, &supported.facilitator, &request, attempt, &chain).await;
        if let Settlement::Failed(error) = &said {
            note_refusal(supported, error);
        }
        self.rail.count(host, attempt, said).await
    }
}
