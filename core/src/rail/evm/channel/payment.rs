//! Reads and checks what a buyer sends on a channel.

use super::ChannelRail;
use crate::chain::evm::channel::{
    ChannelConfig, ChannelMessage, Deposit, DepositAuthorization, SignedVoucher, contract,
};
use crate::chain::evm::permit2::{PERMIT2, allowanceCall};
use crate::chain::evm::signature::{self, Recovery};
use crate::chain::evm::{BlockTag, balanceOfCall};
use crate::chain::presets::evm_chain_id;
use crate::channel::{ChannelRecord, Voucher};
use crate::common::*;
use crate::rail::evm::signed::{SettledBy, SignedRail};
use crate::rail::{Checked, Draft, Escrow, Identity, Intent, Payment, Prepaid};
use crate::settle::{Attempt, ChannelJob, Sent, Settlement};
use crate::terms::SETTLING_SECONDS;
use crate::wire::FacilitatorRequest;
use crate::wire::channel::BATCH_SETTLEMENT;

pub struct VoucherPayment<'a> {
    rail: &'a ChannelRail,
    credential: &'a Credential,
    parsed: Parsed,
}

struct Parsed {
    config: ChannelConfig,
    voucher: SignedVoucher,
    deposit: Option<Deposit>,
    /// Its channel is that of `config`, whatever the voucher names.
    draft: Draft,
}

pub fn identify(credential: &Credential) -> Option<Identity> {
    let network = Some(&credential.network).filter(|_| credential.scheme == BATCH_SETTLEMENT)?;
    let chain_id = evm_chain_id(network)?;
    Some(Parsed::read(credential, chain_id)?.identity())
}

impl Parsed {
    fn read(credential: &Credential, chain_id: u64) -> Option<Self> {
        let purchase = |deposit| Intent::Purchase { deposit };
        let (config, voucher, intent, deposit) = match credential.payload()? {
            ChannelMessage::Voucher { channel_config, voucher } => {
                (channel_config, voucher, purchase(U256::ZERO), None)
            }
            ChannelMessage::Deposit { channel_config, voucher, deposit }
                if !deposit.amount.is_zero() =>
            {
                (channel_config, voucher, purchase(deposit.amount), Some(deposit))
            }
            ChannelMessage::Refund(it) if it.amount != Some(U256::ZERO) => {
                (it.channel_config, it.voucher, Intent::Refund { amount: it.amount }, None)
            }
            _ => return None,
        };
        let voucher = voucher.with_standard_v();
        let kept =
            Voucher { max: voucher.max_claimable_amount, signature: voucher.signature.clone() };
        let draft = Draft { channel: config.id(chain_id), voucher: kept, intent };
        Some(Self { config, voucher, deposit, draft })
    }

    /// It covers the whole signature, since a known payment's voucher is kept without a new check.
    fn identity(&self) -> Identity {
        let Draft { channel, voucher: Voucher { max, signature }, .. } = &self.draft;
        let id = hash_parts(&[
            BATCH_SETTLEMENT.as_bytes(),
            &channel[..],
            &B256::from(*max)[..],
            signature,
        ]);
        Identity { id, digest: id }
    }
}

impl<'a> VoucherPayment<'a> {
    pub fn read(rail: &'a ChannelRail, credential: &'a Credential) -> Option<Self> {
        Some(Self { rail, credential, parsed: Parsed::read(credential, rail.base.chain.id)? })
    }

    async fn check_channel(&self, host: &dyn Host, terms: &Terms) -> Result<(), PaymentError> {
        let (Parsed { config, voucher, draft, .. }, rail) = (&self.parsed, self.rail);
        // A channel from before the delay was changed can still be emptied.
        let is_refund = matches!(draft.intent, Intent::Refund { .. });
        let faults = [
            (voucher.channel_id != draft.channel, Reason::WrongChannelId),
            (terms.pay_to.parse() != Ok(config.receiver), Reason::WrongReceiver),
            (config.token != rail.base.token.address, Reason::WrongChannelToken),
            (
                config.receiver_authorizer != rail.authorizer.signer(host).await?.address(),
                Reason::WrongAuthorizer,
            ),
            (config.withdraw_delay != rail.delay_seconds && !is_refund, Reason::WrongDelay),
            (config.payer_authorizer.is_zero(), Reason::NoVoucherKey),
        ];
        match faults.into_iter().find(|(is_found, _)| *is_found) {
            Some((_, reason)) => Err(reason.into()),
            None if voucher.is_signed_by(rail.base.chain.id, config.payer_authorizer) => Ok(()),
            None => Err(Reason::VoucherSignature.into()),
        }
    }

    /// Anyone can name a stranger as a channel's payer, so only this shows that the payer agreed.
    async fn check_deposit(&self, host: &dyn Host, terms: &Terms) -> Result<(), PaymentError> {
        let Some((deposit, hash)) = self.signed_deposit(terms) else { return Ok(()) };
        deposit.check_window(host.now(), SETTLING_SECONDS)?;
        let (node, payer, signature) =
            (&self.rail.base.chain.node, self.parsed.config.payer, deposit.signature());
        let is_signed = match signature::recover(hash, &signature, payer) {
            Recovery::Signer => true,
            Recovery::Malleated => false,
            Recovery::Unrecognised => signature::wallet_accepts(host, node, payer, hash, signature)
                .await
                .reported(host)?,
        };
        if is_signed { Ok(()) } else { Err(Reason::SignatureInvalid.into()) }
    }

    /// The deposit in the spelling that the token takes, and what was signed.
    fn signed_deposit(&self, terms: &Terms) -> Option<(Deposit, B256)> {
        let (mut deposit, config) = (self.parsed.deposit.clone()?, &self.parsed.config);
        let hash = deposit.typed_data(config, &self.rail.base.domain_in(terms)).hash;
        *deposit.signature_mut() =
            signature::with_standard_v(hash, deposit.signature(), config.payer);
        Some((deposit, hash))
    }

    /// Why a deposit reverts, if the payer's account shows that.
    async fn diagnose(&self, host: &dyn Host, deposit: &Deposit) -> Option<Reason> {
        let SignedRail { chain, token, .. } = &self.rail.base;
        let (node, owner, at) = (&chain.node, self.parsed.config.payer, BlockTag::Latest);
        if node.call(host, token.address, balanceOfCall { owner }, at).await.ok()? < deposit.amount
        {
            return Some(Reason::InsufficientFunds);
        }
        let DepositAuthorization::Permit(_) = deposit.authorization else { return None };
        let allowed = node.call(host, token.address, allowanceCall { owner, spender: PERMIT2 }, at);
        (allowed.await.ok()? < deposit.amount).then_some(Reason::AllowanceRequired)
    }
}

#[async_trait]
impl Payment for VoucherPayment<'_> {
    async fn identity(&self, _: &dyn Host) -> Result<Identity, PaymentError> {
        Ok(self.parsed.identity())
    }

    fn prepaid(&self) -> Option<&dyn Prepaid> {
        Some(self)
    }

    async fn check(&self, host: &dyn Host, terms: &Terms) -> Result<Checked, PaymentError> {
        self.check_channel(host, terms).await?;
        self.check_deposit(host, terms).await?;
        // A voucher never expires. It is the channel's total that keeps it from buying twice.
        let valid_until = host.now() + terms.max_timeout_seconds * 1000;
        Ok(Checked { payer: self.parsed.config.payer.to_string(), valid_until, evidence: None })
    }

    async fn verify(&self, _: &dyn Host, _: &Terms) -> Result<(), PaymentError> {
        Err(Reason::UnsupportedScheme.into())
    }

    async fn settle(&self, _: &dyn Host, _: &Terms, _: &Attempt<'_>) -> Settlement {
        Settlement::Failed(Reason::UnsupportedScheme.into())
    }
}

#[async_trait]
impl Prepaid for VoucherPayment<'_> {
    fn draft(&self) -> &Draft {
        &self.parsed.draft
    }

    fn escrow(&self) -> &dyn Escrow {
        self.rail
    }

    fn new_record(&self) -> ChannelRecord {
        let config = &self.parsed.config;
        ChannelRecord {
            setup: crate::json::Opaque::new(config),
            pay_to: config.receiver.to_string(),
            delay: Millis::from(config.withdraw_delay) * 1000,
            ..ChannelRecord::default()
        }
    }

    async fn deposit(&self, host: &dyn Host, terms: &Terms) -> Sent {
        let Parsed { config, voucher, .. } = &self.parsed;
        let Some((deposit, _)) = self.signed_deposit(terms) else {
            return Sent::Refused(Reason::PayloadMalformed.into());
        };
        match &self.rail.base.settler {
            SettledBy::Relayer(relayer) => {
                let call = contract::deposit(config, &deposit);
                let job = ChannelJob {
                    blamed: Some(config.payer),
                    draws: Some((config.token, deposit.amount)),
                    ..ChannelJob::new(keccak256(&call.data), call)
                };
                match relayer.run_on_channels(host, &job).await {
                    Sent::Refused(PaymentError::Refused(_))
                        if let Some(cause) = self.diagnose(host, &deposit).await =>
                    {
                        Sent::Refused(cause.into())
                    }
                    sent => sent,
                }
            }
            SettledBy::Facilitator(facilitator) => {
                let (channel_config, voucher) = (config.clone(), voucher.clone());
                let payload = to_raw(&ChannelMessage::Deposit { channel_config, voucher, deposit });
                facilitator
                    .send_to_channels(
                        host,
                        &FacilitatorRequest::new(self.credential, terms, &payload),
                    )
                    .await
            }
        }
    }
}
