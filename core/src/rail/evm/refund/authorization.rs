//! Refunds by EIP-3009. The nonce comes from the refund's id, so the token takes at most one of
//! all the authorizations that a wallet signs for it, and none need be stored.
//!
//! Nonces belong to a wallet, so another wallet signs only once the last authorization has expired.

use super::{Entry, PAUSES_FOR_BLOCK, Refund};
use crate::chain::RpcError;
use crate::chain::evm::authorization::Authorization;
use crate::chain::evm::evidence::{Fate, Inquiry, Standing};
use crate::chain::evm::grant::{Grant, SignedTransfer};
use crate::chain::evm::reuse::OnReuse;
use crate::chain::evm::{BlockTag, Domain};
use crate::common::*;
use crate::rail::RefundFault;
use crate::rail::evm::signed::SettledBy;
use crate::rail::refund::Progress;
use crate::settle::{Attempt, CLOCK_SKEW, Handover, History, Relayer, Settlement};
use crate::wire::{EIP3009, EXACT, FacilitatorRequest, TRANSFER_METHOD};
use alloy_primitives::Address;

/// It is also how long a new refund key waits for the old one's authorization.
const VALID_SECONDS: u64 = 180;

/// With less than this left, an authorization may not reach a block in time.
const LEAST_SECONDS: u64 = 20;

/// The last authorization that a wallet may have signed. Earlier ones expire sooner.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Issued {
    from: Address,
    /// Unix seconds.
    valid_before: u64,
    /// How many of the refund's nonces have been cancelled. Each leads to a new one.
    #[serde(default)]
    pub cancellations: u32,
    /// A transaction that is said to carry it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    transaction: Option<B256>,
}

/// What the chain shows of it.
enum Seen {
    Unused,
    Expired,
    Used(Progress),
}

impl Refund<'_> {
    /// Records an authorization by our wallet, which may then be signed.
    pub(super) async fn issue(&self, cancellations: u32) -> Result<Issued, RefundFault> {
        let head = self.chain.node.block(self.host, BlockTag::Latest).await.reported(self.host)?;
        let earlier = match self.journal.read().and_then(|it| it.read()) {
            Some(Entry::Authorization(it)) if it.from == self.signer.address() => it.valid_before,
            _ => 0,
        };
        let valid_before = earlier.max(head.timestamp.max(self.host.now() / 1000) + VALID_SECONDS);
        let issued =
            Issued { from: self.signer.address(), valid_before, cancellations, transaction: None };
        self.record(Entry::Authorization(issued.clone())).await?;
        Ok(issued)
    }

    pub(super) async fn follow_authorization(
        &self,
        issued: &mut Issued,
        is_new: bool,
    ) -> Result<Progress, RefundFault> {
        let host = self.host;
        if !is_new {
            match self.look(issued).await? {
                Seen::Used(progress) => return Ok(progress),
                Seen::Expired if issued.from != self.signer.address() => return Ok(Progress::Dead),
                Seen::Unused if issued.from != self.signer.address() => {
                    return Ok(Progress::Waiting);
                }
                Seen::Expired if self.domain(host).await.reported(host)?.is_none() => {
                    return Ok(Progress::Dead);
                }
                Seen::Unused if issued.valid_before > host.now() / 1000 + LEAST_SECONDS => {}
                Seen::Unused | Seen::Expired => *issued = self.issue(issued.cancellations).await?,
            }
            self.check_balance(host, self.order.amount).await?;
        }
        let Some(domain) = self.domain(host).await.reported(host)? else {
            return Ok(Progress::Waiting);
        };
        let transfer = self.sign(issued, domain).await?;

        let mut is_refused = true;
        if let Some(settler) = &self.settler {
            let handover = match settler {
                SettledBy::Relayer(relayer) => self.relay(relayer, &transfer, issued).await,
                SettledBy::Facilitator(facilitator) => {
                    let (terms, payload) = (self.terms(domain), transfer.payload());
                    facilitator.hand_over(host, &FacilitatorRequest::bare(&terms, &payload)).await
                }
            };
            is_refused = handover == Handover::Refused;
            if let Some(progress) = self.after(handover, issued).await? {
                return Ok(progress);
            }
        }
        // One that was taken gets until the next try to show on the chain.
        if is_new && !is_refused {
            return Ok(Progress::Waiting);
        }
        let sender = self.sender_for(host, &transfer.call(transfer.signature.clone())).await?;
        let handover = self.relay(sender, &transfer, issued).await;
        Ok(self.after(handover, issued).await?.unwrap_or(Progress::Waiting))
    }

    /// Waits for the chain to bear out what a sender said. `None` if the nonce stays unused.
    async fn after(
        &self,
        handover: Handover,
        issued: &mut Issued,
    ) -> Result<Option<Progress>, RefundFault> {
        let (named, looks) = match handover {
            Handover::Taken(Some(hash)) => (hash.parse().ok(), PAUSES_FOR_BLOCK.len()),
            Handover::Taken(None) => (None, 3),
            Handover::Refused => (None, 1),
        };
        issued.transaction = named.or(issued.transaction);
        let mut found = None;
        for pause in PAUSES_FOR_BLOCK.into_iter().take(looks) {
            self.host.sleep(pause).await;
            match self.look(issued).await? {
                Seen::Used(Progress::Waiting) => found = Some(Progress::Waiting),
                Seen::Used(progress) => return Ok(Some(progress)),
                Seen::Unused | Seen::Expired => found = None,
            }
        }
        if named.is_some() {
            self.record(Entry::Authorization(issued.clone())).await?;
        }
        Ok(found)
    }

    async fn look(&self, issued: &mut Issued) -> Result<Seen, RefundFault> {
        let (host, node, confirmations) = (self.host, &self.chain.node, self.confirmations);
        let token = self.token.as_ref().map(|it| it.address).unwrap_or_default();
        let grant = Grant::Authorization(self.authorization(issued));
        let inquiry = Inquiry { host, node, token, authorization: &grant, confirmations };
        let head = match inquiry.standing().await.reported(host)? {
            Standing::Unspent(Fate::Expired) => return Ok(Seen::Expired),
            Standing::Unspent(_) => return Ok(Seen::Unused),
            Standing::Spent(head) => head,
        };
        let (began_at, known) = (self.order.began_at, issued.transaction);
        let since = |time| inquiry.spending(head, time, began_at, known);
        let fate = match since(began_at.saturating_sub(CLOCK_SKEW)).await.reported(host)? {
            // A store that was restored from a backup has forgotten a refund that it made.
            Fate::SpentOtherwise => since(0).await.reported(host)?,
            fate => fate,
        };
        Ok(Seen::Used(match fate {
            Fate::Transferred(hash) if self.is_confirmed(hash).await.reported(host)? => {
                Progress::Landed(hash.to_string())
            }
            Fate::Canceled => {
                issued.cancellations += 1;
                Progress::Dead
            }
            Fate::SpentOtherwise => {
                return Err(RefundFault::Refused(format!(
                    "The wallet {} has used this refund's nonce for another transfer, which may \
                     have repaid the buyer. Nothing more is sent.",
                    issued.from
                )));
            }
            _ => Progress::Waiting,
        }))
    }

    async fn is_confirmed(&self, hash: B256) -> Result<bool, RpcError> {
        let (host, node) = (self.host, &self.chain.node);
        if self.confirmations.is_immediate_on(self.chain.id) {
            return Ok(true);
        }
        let Some(receipt) = node.receipt(host, hash).await? else { return Ok(false) };
        node.is_confirmed(host, receipt.block_number, self.confirmations).await
    }

    fn authorization(&self, issued: &Issued) -> Authorization {
        let nonce = match issued.cancellations {
            0 => self.order.id,
            count => hash_parts(&[&self.order.id[..], &count.to_be_bytes()]),
        };
        Authorization {
            from: issued.from,
            to: self.payer,
            value: self.order.amount,
            valid_after: U256::ZERO,
            valid_before: U256::from(issued.valid_before),
            nonce,
        }
    }

    async fn sign(&self, issued: &Issued, domain: &Domain) -> Result<SignedTransfer, RefundFault> {
        let authorization = self.authorization(issued);
        let data = authorization.typed_data(domain);
        let signature = self.signer.sign_typed_data(self.host, &data).await.map_err(|error| {
            self.host.report(error.to_report());
            RefundFault::Unavailable
        })?;
        let on_reuse = self.token.as_ref().map(|it| OnReuse::of(&self.chain, it, &domain.name));
        Ok(SignedTransfer {
            grant: Grant::Authorization(authorization),
            token: domain.verifying_contract,
            hash: data.hash,
            signature,
            on_reuse: on_reuse.unwrap_or(OnReuse::Unknown),
        })
    }

    /// The refund as a facilitator sees it: a payment to the buyer.
    fn terms(&self, domain: &Domain) -> Terms {
        let extra =
            [("name", &*domain.name), ("version", &*domain.version), (TRANSFER_METHOD, EIP3009)];
        let mut terms = Terms {
            scheme: EXACT.into(),
            network: self.route.network.clone(),
            amount: self.order.amount,
            asset: self.route.asset.clone(),
            pay_to: self.payer.to_string(),
            max_timeout_seconds: VALID_SECONDS,
            extra: Object::new(),
        };
        terms.extra.extend(extra.map(|(key, text)| (key.into(), text.into())));
        terms
    }

    async fn relay(&self, by: &Relayer, transfer: &SignedTransfer, issued: &Issued) -> Handover {
        let attempt = Attempt {
            id: self.order.id,
            first_claimed_at: self.order.began_at,
            // The chain is asked afterwards, whatever the relayer says.
            history: History::Fresh,
            valid_until: issued.valid_before * 1000,
            known_transaction: None,
            shared_store: false,
            lease: self.journal,
        };
        match by.submission(self.host, transfer).settle(&attempt).await {
            Settlement::Paid { transaction } => Handover::Taken(Some(transaction)),
            Settlement::Short { transaction } | Settlement::Pending { transaction, .. } => {
                Handover::Taken(transaction)
            }
            Settlement::Failed(_) => Handover::Refused,
        }
    }
}
