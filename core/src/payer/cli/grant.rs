//! Finds the faults of a signed permission to move tokens on an EVM chain, by EIP-3009 or Permit2.

use super::Explanation;
use crate::chain::evm::evidence::{Inquiry, Need};
use crate::chain::evm::grant::Grant;
use crate::chain::evm::permit2::{Permit, allowanceCall};
use crate::chain::evm::signature::{self, Recovery};
use crate::chain::evm::{BlockTag, Domain, Node, balanceOfCall};
use crate::chain::presets::{self, TokenPreset, Transfers};
use crate::chain::{Confirmations, RpcError};
use crate::common::*;
use crate::payer::Offer;
use crate::payer::errors::quoted;
use crate::terms::{MAX_EXTRA_VALIDITY, SETTLING_SECONDS};
use alloy_primitives::Address;

const INVALID: &str = Reason::SignatureInvalid.code();

pub(super) struct GrantCheck<'a> {
    pub host: &'a dyn Host,
    pub grant: Grant,
    pub signature: Bytes,
    pub chain: u64,
    /// A v1 payment by EIP-3009 does not name its token.
    pub token: Option<Address>,
    pub out: &'a mut Explanation,
}

impl GrantCheck<'_> {
    /// `extra` is the offer's. Without `node`, only what needs no chain is checked.
    pub async fn run(mut self, offer: Option<&Offer>, extra: &Value, node: Option<Node>) {
        let start = match &self.grant {
            Grant::Authorization(it) => it.valid_after,
            Grant::Permit(draw) => {
                self.token.get_or_insert(draw.permit.permitted.token);
                draw.permit.witness.valid_after
            }
        };
        let (now, to) = (self.host.now(), self.grant.transfer().to);
        let Need { payer, amount, .. } = self.grant.need();
        self.out.fact("From", payer.to_string());
        self.out.fact("To", to.to_string());
        self.out.fact("Amount", self.figure(amount));
        self.out.fact("Valid until", iso_time(self.grant.expires_at()));
        if let Some(offer) = offer {
            self.check_terms(to, amount, offer);
        }
        if let Err(reason) = self.grant.check_window(now, SETTLING_SECONDS) {
            let (start, now) =
                (iso_time(start.saturating_to::<u64>().saturating_mul(1000)), iso_time(now));
            let message = match reason {
                Reason::NotYetValid => format!("It starts at {start}, and this clock says {now}."),
                _ => format!("{} This clock says {now}.", reason.detail()),
            };
            self.out.defect(reason.code(), message);
        }
        let mut doubted = self.check_signature(payer, extra);
        let mut unless = ", unless that is a smart wallet";
        match node.zip(self.token) {
            Some((node, token)) => match self.ask(&node, token, &mut doubted).await {
                Ok(()) => unless = "",
                Err(error) => {
                    self.out.note(format!("The balance and the nonce were not checked. {error}"))
                }
            },
            None => self.out.note("The balance and the nonce are checked only with `rpcUrl`."),
        }
        if doubted.is_some() {
            self.out.defect(INVALID, format!("{payer} did not sign this{unless}."));
        }
    }

    fn check_terms(&mut self, to: Address, amount: U256, offer: &Offer) {
        if offer.pay_to.parse() != Ok(to) {
            let message = format!("It pays {to}, and the seller is {}.", offer.pay_to);
            self.out.defect(Reason::WrongRecipient.code(), message);
        }
        if amount != offer.amount {
            let reason =
                if amount < offer.amount { Reason::AmountTooLow } else { Reason::AmountTooHigh };
            let (signed, price) = (self.figure(amount), self.figure(offer.amount));
            self.out
                .defect(reason.code(), format!("It is for {signed}, and the price is {price}."));
        }
        let longest = offer.timeout_seconds.saturating_mul(1000).saturating_add(MAX_EXTRA_VALIDITY);
        if self.grant.expires_at() > self.host.now().saturating_add(longest) {
            self.out.defect(Reason::ValidityTooLong.code(), Reason::ValidityTooLong.detail());
        }
    }

    /// Gives the signed hash if only a smart wallet could vouch for the signature.
    fn check_signature(&mut self, payer: Address, extra: &Value) -> Option<B256> {
        let hash = match self.grant.clone() {
            Grant::Authorization(it) => self.domain(extra).map(|domain| it.signing_hash(&domain)),
            Grant::Permit(draw) => Some(self.check_permit(&draw.permit)),
        };
        match hash.map(|hash| signature::recover(hash, &self.signature, payer)) {
            None => {
                self.out.note("The signature was not checked: the token's domain is not known.")
            }
            // Permit2 takes either form.
            Some(Recovery::Malleated) if matches!(self.grant, Grant::Authorization(_)) => {
                self.out.defect(INVALID, "The signature has a high s, which the token refuses.");
            }
            Some(_) if signature::is_wrapped(&self.signature) => {
                self.out
                    .note("The signature was not checked: it is a new smart wallet's (ERC-6492).");
            }
            Some(Recovery::Unrecognised) => return hash,
            Some(_) => {}
        }
        None
    }

    /// Gives the hash that was to be signed.
    fn check_permit(&mut self, permit: &Permit) -> B256 {
        if self.token != Some(permit.permitted.token) {
            let message =
                format!("It permits {}, which is not the offer's.", permit.permitted.token);
            self.out.defect(Reason::WrongAsset.code(), message);
        }
        if permit.spender != permit.proxy() {
            self.out
                .defect(INVALID, format!("Its spender must be x402's proxy, {}.", permit.proxy()));
        }
        permit.signing_hash(self.chain)
    }

    /// The domain in which the buyer was told to sign.
    fn domain(&mut self, extra: &Value) -> Option<Domain> {
        let transfers = self.preset().map_or(Transfers::Eip3009(None, None), |it| it.transfers);
        let Transfers::Eip3009(name, version) = transfers else {
            self.out.defect(Reason::UnsupportedScheme.code(), "This token does not have EIP-3009.");
            return None;
        };
        let mut member = |key: &str, known: Option<&str>| {
            let offered = extra[key].as_str();
            if let Some((offered, known)) = offered.zip(known).filter(|(it, known)| it != known) {
                let offered = quoted(offered);
                let message = format!(
                    "The offer's EIP-712 {key} is \"{offered}\", and the token's is \"{known}\"."
                );
                self.out.defect(INVALID, message);
            }
            offered.or(known).map(String::from)
        };
        let (name, version) = member("name", name).zip(member("version", version))?;
        Some(Domain { name, version, chain_id: self.chain, verifying_contract: self.token? })
    }

    /// Clears `doubted` if a smart wallet accepts that hash's signature.
    async fn ask(
        &mut self,
        node: &Node,
        token: Address,
        doubted: &mut Option<B256>,
    ) -> Result<(), RpcError> {
        let (host, authorization, at) = (self.host, &self.grant, BlockTag::Latest);
        let Need { payer: owner, amount, spender } = authorization.need();
        node.check_chain_id(host).await?;
        if let Some(hash) = *doubted
            && signature::wallet_accepts(host, node, owner, hash, self.signature.clone()).await?
        {
            *doubted = None;
        }
        let confirmations = Confirmations::Blocks(1);
        if (Inquiry { host, node, token, authorization, confirmations }).is_spent(at).await? {
            let message =
                "It has been settled or canceled. It can only collect a result it paid for.";
            self.out.defect(Reason::AlreadyUsed.code(), message);
            return Ok(());
        }
        let balance = node.call(host, token, balanceOfCall { owner }, at).await?;
        if balance < amount {
            let message = format!("The payer has {}.", self.figure(balance));
            self.out.defect(Reason::InsufficientFunds.code(), message);
        }
        if let Some(spender) = spender
            && let allowed = node.call(host, token, allowanceCall { owner, spender }, at).await?
            && allowed < amount
        {
            let message = format!("The payer allows Permit2 {}.", self.figure(allowed));
            self.out.defect(Reason::AllowanceRequired.code(), message);
        }
        Ok(())
    }

    fn preset(&self) -> Option<&'static TokenPreset> {
        presets::by_id(self.chain)?.tokens.iter().find(|it| Some(it.address) == self.token)
    }

    fn figure(&self, units: U256) -> String {
        match (self.preset(), self.token) {
            (Some(it), _) => format!("{} {}", amount::format(units, it.decimals), it.symbol),
            (None, Some(address)) => format!("{units} units of {address}"),
            (None, None) => format!("{units} units"),
        }
    }
}
