//! `batch-settlement`: judges buyers' vouchers, and sends deposits, claims, payouts and refunds.
//! Only a seller knows what a channel has been charged, so all that we keep is counts.

mod calls;
mod codes;
mod quota;
mod rules;
mod sending;
mod vouchers;

use super::request::{Asked, SellerRequest};
use super::response::{ServiceError, Success};
use super::{Caller, FacilitatorService};
use crate::chain::evm::channel::{ChannelConfig, ChannelMessage, contract};
use crate::chain::evm::{BlockTag, Signer};
use crate::chain::presets::caip2;
use crate::common::*;
use crate::rail::RelayedChannels;
use crate::terms::ChannelState;
use crate::wire::channel::{BATCH_SETTLEMENT, ChannelStatus, RECEIVER_AUTHORIZER};
use alloy_primitives::Address;

#[derive(Deref)]
pub struct ServedChannels {
    #[deref]
    pub contract: RelayedChannels,
    pub min_amount: U256,
}

/// One request, on a token that we serve.
#[derive(Deref)]
struct Errand<'a> {
    #[deref(forward)]
    served: &'a ServedChannels,
    service: &'a FacilitatorService,
    host: &'a dyn Host,
    asked: &'a Asked,
    caller: Caller,
}

impl ServedChannels {
    /// Whether we take the caller's word as a seller's. On a testnet nothing is at stake.
    fn trusts(&self, caller: Caller) -> bool {
        caller == Caller::Seller || self.route().testnet
    }

    /// Our key, for sellers that have none. A buyer who could have a refund signed would take back
    /// all that it had spent since the last claim.
    fn authorizer(&self, caller: Caller) -> Option<&Signer> {
        self.relayer.typed_data_signer().filter(|_| self.trusts(caller))
    }
}

impl FacilitatorService {
    /// A chain that lacks the contract, or cannot be asked, is left out.
    pub(super) async fn channel_kinds(&self, host: &dyn Host, caller: Caller) -> Vec<Value> {
        let mut kinds = Vec::new();
        for chain in self.channels.chunk_by(|a, b| a.route().network == b.route().network) {
            let (served, network) = (&chain[0], &chain[0].route().network);
            let mut kind =
                json!({"x402Version": 2, "scheme": BATCH_SETTLEMENT, "network": network});
            if let Some(signer) = served.authorizer(caller) {
                kind["extra"][RECEIVER_AUTHORIZER] = signer.address().to_string().into();
            }
            if served.has_contract(host).await == Ok(true) {
                kinds.push(kind);
            }
        }
        kinds
    }

    pub(super) async fn judge_voucher(
        &self,
        host: &dyn Host,
        request: &SellerRequest,
        caller: Caller,
    ) -> Result<Success, ServiceError> {
        let (errand, message) = self.admit_errand(host, request, caller).await?;
        let (config, voucher, price, deposit) = match message {
            ChannelMessage::Voucher { channel_config, voucher } => {
                (channel_config, voucher, Some(request.asked.amount), None)
            }
            ChannelMessage::Deposit { channel_config, voucher, deposit } => {
                (channel_config, voucher, Some(request.asked.amount), Some(deposit))
            }
            ChannelMessage::Refund(it) => (it.channel_config, it.voucher, None, None),
            _ => return Err(codes::WRONG_TYPE),
        };
        errand.check_voucher(&config, &voucher).await?;
        let state = match deposit {
            Some(deposit) => errand.judge_deposit(&config, &voucher, deposit).await?,
            None => {
                let state = errand.state(&config, BlockTag::Latest).await?;
                rules::check_cover(&state, U256::ZERO, voucher.max_claimable_amount, price)?;
                state
            }
        };
        let (payer, extra) = (config.payer.to_string(), errand.status(&config, state));
        Ok(Success { payer: Some(payer), extra: Some(extra), ..Success::default() })
    }

    pub(super) async fn call_channels(
        &self,
        host: &dyn Host,
        request: &SellerRequest,
        caller: Caller,
    ) -> Result<Success, ServiceError> {
        let (errand, message) = self.admit_errand(host, request, caller).await?;
        match message {
            ChannelMessage::Deposit { channel_config, voucher, deposit } => {
                errand.deposit(&channel_config, &voucher, deposit).await
            }
            ChannelMessage::Claim { claims, claim_authorizer_signature } => {
                errand.claim(&claims, claim_authorizer_signature).await
            }
            ChannelMessage::Settle { receiver, token } => errand.pay_out(receiver, token).await,
            ChannelMessage::Refund(refund) => errand.refund(refund).await,
            ChannelMessage::Voucher { .. } => Err(codes::WRONG_TYPE),
        }
    }

    async fn admit_errand<'a>(
        &'a self,
        host: &'a dyn Host,
        SellerRequest { credential, asked }: &'a SellerRequest,
        caller: Caller,
    ) -> Result<(Errand<'a>, ChannelMessage), ServiceError> {
        let network = caip2(&asked.network);
        if credential.network != network
            || self.rails.iter().all(|it| it.rail.route().network != network)
        {
            return Err(Reason::WrongNetwork.into());
        }
        let on_chain =
            Vec::from_iter(self.channels.iter().filter(|it| it.route().network == network));
        if on_chain.is_empty() || credential.scheme != asked.scheme {
            return Err(Reason::UnsupportedScheme.into());
        }
        let served = on_chain.into_iter().find(|it| it.route().has_asset(&asked.asset));
        let served = served.ok_or(ServiceError::UNLISTED_TOKEN)?;
        let pay_to: Address = asked.pay_to.parse().map_err(|_| ServiceError::BAD_REQUIREMENTS)?;
        self.require_listed(&pay_to.to_string())?;
        let message = credential.payload().ok_or(codes::WRONG_TYPE)?;
        match served.has_contract(host).await? {
            true => Ok((Errand { served, service: self, host, asked, caller }, message)),
            false => Err(Reason::UnsupportedScheme.into()),
        }
    }
}

impl Errand<'_> {
    fn is_trusted(&self) -> bool {
        self.trusts(self.caller)
    }

    fn chain_id(&self) -> u64 {
        self.node().chain_id()
    }

    /// The requirements have been admitted, but it is the payload that says where money goes.
    fn require_served(&self, receiver: Address, token: Address) -> Result<(), ServiceError> {
        self.service.require_listed(&receiver.to_string())?;
        (token == self.token()).then_some(()).ok_or(Reason::WrongChannelToken.into())
    }

    async fn states(
        &self,
        configs: &[ChannelConfig],
        at: BlockTag,
    ) -> Result<Vec<ChannelState>, Problem> {
        let views =
            contract::views(self.host, self.node(), configs, at).await.reported(self.host)?;
        Ok(views.into_iter().map(|view| view.state).collect())
    }

    async fn state(&self, config: &ChannelConfig, at: BlockTag) -> Result<ChannelState, Problem> {
        Ok(self.states(core::slice::from_ref(config), at).await?[0])
    }

    fn status(&self, config: &ChannelConfig, state: ChannelState) -> Value {
        let channel_id = config.id(self.chain_id()).to_string();
        json!(ChannelStatus { channel_id, state, charged_cumulative_amount: None })
    }
}

#[cfg(test)]
mod tests;
