//! The payer's side of x402's channels contract: what it signs, reads and sends.

use super::EvmWallet;
use crate::chain::RpcError;
use crate::chain::evm::channel::{
    ChannelConfig, ChannelMessage, Deposit, DepositAuthorization, DepositPermit, DepositWitness,
    PERMIT2_COLLECTOR, ReceiveAuthorization, RefundMessage, SignedVoucher, WITHDRAW_DELAYS,
    contract,
};
use crate::chain::evm::contracts::absence;
use crate::chain::evm::evidence::authorizationStateCall;
use crate::chain::evm::permit2::{self, PERMIT2, Permitted, nonceBitmapCall};
use crate::chain::evm::{Block, BlockTag, Domain, Token, TypedData, balanceOfCall};
use crate::common::*;
use crate::limits::{self, Amount, Reading};
use crate::payer::errors::{chain_error, signer_error, unsupported, unsupported_rail};
use crate::payer::{Allowed, Asset, Offer};
use crate::wire::TRANSFER_METHOD;
use crate::wire::channel::{BATCH_SETTLEMENT, RECEIVER_AUTHORIZER, WITHDRAW_DELAY};
use alloy_primitives::Address;

/// One channel, and how deposits reach it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(in crate::payer) struct ChannelSetup {
    config: ChannelConfig,
    by_permit: bool,
}

impl ChannelSetup {
    pub fn with_salt(&self, salt: B256) -> Self {
        Self { config: ChannelConfig { salt, ..self.config.clone() }, ..*self }
    }

    pub fn payer(&self) -> String {
        self.config.payer.to_string()
    }

    pub fn receiver(&self) -> String {
        self.config.receiver.to_string()
    }

    pub fn delay_seconds(&self) -> u64 {
        self.config.withdraw_delay.into()
    }

    /// The token, if it goes by Permit2.
    pub(super) fn permitted(&self) -> Option<Address> {
        self.by_permit.then_some(self.config.token)
    }

    /// Whether the offer is its receiver's, in its token.
    pub fn is_named_by(&self, offer: &Offer) -> bool {
        offer.scheme == BATCH_SETTLEMENT
            && offer.pay_to.parse() == Ok(self.config.receiver)
            && offer.asset.parse() == Ok(self.config.token)
    }
}

impl EvmWallet {
    /// The channel that an offer asks for, with a salt of zero.
    pub(in crate::payer) fn channel_for(&self, offer: &Offer) -> Allowed<ChannelSetup> {
        let lacks = |member| unsupported(format!("The offer lacks a valid extra.{member}."));
        let token = self.token_of(offer).ok_or_else(|| unsupported_rail(BATCH_SETTLEMENT))?;
        let by_permit = match offer.extra_text(TRANSFER_METHOD) {
            None | Some("eip3009") => false,
            Some(permit2::METHOD) => true,
            Some(other) => return Err(unsupported_rail(&format!("{BATCH_SETTLEMENT} by {other}"))),
        };
        if !by_permit && self.domain(offer, token).is_none() {
            return Err(lacks("name or extra.version"));
        }
        let authorizer = offer.extra_text(RECEIVER_AUTHORIZER).and_then(|it| it.parse().ok());
        let delay = offer.extra[WITHDRAW_DELAY].as_u64().and_then(|it| it.try_into().ok());
        // A payer without a key only quotes.
        let payer = self.signer.as_ref().map_or(Address::ZERO, |it| it.address());
        let config = ChannelConfig {
            payer,
            payer_authorizer: payer,
            receiver: offer.recipient()?,
            receiver_authorizer: (authorizer.filter(|it: &Address| !it.is_zero()))
                .ok_or_else(|| lacks(RECEIVER_AUTHORIZER))?,
            token: token.address,
            withdraw_delay: (delay.filter(|it| WITHDRAW_DELAYS.contains(it)))
                .ok_or_else(|| lacks(WITHDRAW_DELAY))?,
            salt: B256::ZERO,
        };
        Ok(ChannelSetup { config, by_permit })
    }

    pub(in crate::payer) fn channel_id(&self, setup: &ChannelSetup) -> B256 {
        setup.config.id(self.chain.id)
    }

    /// The most that a deposit could take from the account now.
    pub(in crate::payer) async fn depositable(
        &self,
        host: &dyn Host,
        setup: &ChannelSetup,
    ) -> Result<U256, Error> {
        let missing =
            self.proxies.missing_channels(host, &self.chain).await.map_err(chain_error)?;
        if let Some(contract) = missing {
            let message = format!("{} A channel needs it.", absence(&self.chain, contract));
            return Err(unsupported(message).into());
        }
        let ChannelConfig { payer: owner, token, .. } = setup.config;
        let balance = self.chain.node.call(host, token, balanceOfCall { owner }, BlockTag::Latest);
        let balance = balance.await.map_err(chain_error)?;
        Ok(if setup.by_permit { balance.min(self.allowance(host, token).await?) } else { balance })
    }

    /// Gives Permit2 the allowance that a deposit needs, if it lacks that.
    pub(in crate::payer) async fn allow_deposit(
        &self,
        host: &dyn Host,
        setup: &ChannelSetup,
        needed: U256,
        budget: U256,
    ) -> Result<(), Error> {
        self.approve(host, setup.config.token, needed, budget).await
    }

    /// The newest confirmed block's reading, and then the newest block's if that is another.
    pub(in crate::payer) async fn read_channel(
        &self,
        host: &dyn Host,
        (setup, asset): (&ChannelSetup, &Asset),
        deposits: &[limits::Deposit],
    ) -> Result<Vec<Reading>, RpcError> {
        let (node, confirmations) = (&self.chain.node, self.rails.confirmations);
        let mut blocks = vec![(node.confirmed_block(host, confirmations).await?, true)];
        if !confirmations.is_immediate_on(self.chain.id) {
            let newest = node.block(host, BlockTag::Latest).await?;
            blocks.extend((newest.number > blocks[0].0.number).then_some((newest, false)));
        }
        let mut readings = Vec::new();
        for (Block { number: block, timestamp }, is_confirmed) in blocks {
            let (at, config) = (BlockTag::Number(block), core::slice::from_ref(&setup.config));
            let views = contract::views(host, node, config, at).await?;
            let state = views.first().ok_or(RpcError::Malformed)?.state;
            let mut nonces = Vec::new();
            for &limits::Deposit { nonce, .. } in deposits {
                nonces.push((nonce, self.is_deposited(host, setup, nonce, at).await?));
            }
            let since = state.withdraw_requested_at.saturating_mul(1000);
            readings.push(Reading {
                block,
                time: timestamp.saturating_mul(1000),
                is_confirmed,
                balance: asset.weigh(state.balance),
                claimed: asset.weigh(state.total_claimed),
                withdrawing_since: (since > 0).then_some(since),
                nonces,
            });
        }
        Ok(readings)
    }

    async fn is_deposited(
        &self,
        host: &dyn Host,
        setup: &ChannelSetup,
        nonce: B256,
        at: BlockTag,
    ) -> Result<bool, RpcError> {
        let (node, ChannelConfig { payer, token, .. }) = (&self.chain.node, &setup.config);
        if setup.by_permit {
            let question =
                nonceBitmapCall { owner: *payer, word: U256::from_be_bytes(nonce.0) >> 8 };
            return Ok(node.call(host, PERMIT2, question, at).await?.bit(nonce[31].into()));
        }
        let nonce = unsigned(nonce, 0).nonce(self.channel_id(setup));
        node.call(host, *token, authorizationStateCall { authorizer: *payer, nonce }, at).await
    }

    /// The payload of a call whose voucher is for `max`.
    pub(in crate::payer) async fn sign_voucher(
        &self,
        host: &dyn Host,
        (setup, asset): (&ChannelSetup, &Asset),
        offer: &Offer,
        max: Amount,
        deposit: Option<limits::Deposit>,
    ) -> Result<Value, Error> {
        let channel_config = setup.config.clone();
        let voucher = self.voucher(host, setup, asset.units_in(max)).await?;
        let Some(limits::Deposit { nonce, amount, expires_at, .. }) = deposit else {
            return Ok(json!(ChannelMessage::Voucher { channel_config, voucher }));
        };
        let (amount, end) = (asset.units_in(amount), expires_at / 1000);
        let authorization = match setup.by_permit {
            false => DepositAuthorization::Receive(unsigned(nonce, end)),
            true => DepositAuthorization::Permit(DepositPermit {
                from: channel_config.payer,
                permitted: Permitted { token: channel_config.token, amount },
                spender: PERMIT2_COLLECTOR,
                nonce: nonce.into(),
                // Permit2 still takes it in the second that it names.
                deadline: U256::from(end - 1),
                witness: DepositWitness { channel_id: voucher.channel_id },
                signature: Bytes::new(),
            }),
        };
        // A permit is signed in Permit2's domain, which takes only the chain from the token's.
        let domain = self.token_of(offer).and_then(|token| self.domain(offer, token));
        let domain = domain.unwrap_or_else(|| Domain {
            name: String::new(),
            version: String::new(),
            chain_id: self.chain.id,
            verifying_contract: channel_config.token,
        });
        let mut deposit = Deposit { amount, authorization };
        let data = deposit.typed_data(&channel_config, &domain);
        *deposit.signature_mut() = self.sign_data(host, &data).await?;
        Ok(json!(ChannelMessage::Deposit { channel_config, voucher, deposit }))
    }

    /// The payload that asks for all but `total`, which is no more than was signed for already.
    pub(in crate::payer) async fn sign_refund(
        &self,
        host: &dyn Host,
        setup: &ChannelSetup,
        total: U256,
    ) -> Result<Value, Error> {
        let voucher = self.voucher(host, setup, total).await?;
        Ok(json!(ChannelMessage::Refund(RefundMessage::new(setup.config.clone(), voucher, None))))
    }

    /// Begins to withdraw `amount`, or with `None` finishes. It waits for the transaction's block.
    pub(in crate::payer) async fn withdraw(
        &self,
        host: &dyn Host,
        ChannelSetup { config, .. }: &ChannelSetup,
        amount: Option<U256>,
    ) -> Result<(), Error> {
        let call = match amount {
            Some(amount) => contract::begin_withdrawal(config, amount),
            None => contract::finish_withdrawal(config),
        };
        self.transact(host, call, ("WITHDRAWAL_FAILED", "The withdrawal")).await
    }

    async fn voucher(
        &self,
        host: &dyn Host,
        setup: &ChannelSetup,
        max: U256,
    ) -> Result<SignedVoucher, Error> {
        let channel_id = self.channel_id(setup);
        let data = SignedVoucher::typed_data(self.chain.id, channel_id, max);
        let signature = self.sign_data(host, &data).await?;
        Ok(SignedVoucher { channel_id, max_claimable_amount: max, signature })
    }

    async fn sign_data(&self, host: &dyn Host, data: &TypedData) -> Result<Bytes, Error> {
        self.signer()?.sign_typed_data(host, data).await.map_err(|error| signer_error(host, error))
    }

    fn token_of(&self, offer: &Offer) -> Option<&Token> {
        self.tokens.iter().find(|token| offer.asset.parse() == Ok(token.address))
    }
}

/// An unsigned leave to receive a deposit until `end`, in Unix seconds.
fn unsigned(salt: B256, end: u64) -> ReceiveAuthorization {
    let (valid_after, valid_before) = (U256::ZERO, U256::from(end));
    ReceiveAuthorization { valid_after, valid_before, salt, signature: Bytes::new() }
}
