//! Reads a seller's channels from the chain, and has claims, payouts and refunds sent.

use super::ChannelRail;
use crate::chain::evm::BlockTag;
use crate::chain::evm::channel::contract::ChannelView;
use crate::chain::evm::channel::{
    ChannelConfig, ChannelMessage, ClaimRow, ClaimedVoucher, RefundMessage, SignedVoucher,
    claims_typed_data, contract, refund_typed_data,
};
use crate::chain::evm::transaction::Call;
use crate::chain::{Confirmations, RpcError};
use crate::channel::{ChannelRecord, Reading, Voucher};
use crate::common::*;
use crate::rail::evm::signed::{SettledBy, SignedRail};
use crate::rail::{Escrow, Route};
use crate::settle::Sent;
use crate::terms::ChannelState;
use crate::wire::FacilitatorRequest;
use crate::wire::channel::{
    CHANNEL_STATE, ChannelStatus, MIN_DEPOSIT, VOUCHER_STATE, VoucherState,
};

/// The terms of a request that sells nothing still need a time limit.
const TIMEOUT_SECONDS: u64 = 600;

#[async_trait]
impl Escrow for ChannelRail {
    fn route(&self) -> &Route {
        &self.base.route
    }

    fn claim_every(&self) -> Millis {
        self.claim_every
    }

    fn price_offer(&self, price: U256, extra: &mut Object) {
        // Each deposit is a transaction, and ten calls of a cheap tool would not pay for one.
        let usual = || {
            price.saturating_mul(U256::from(10)).max(self.base.route.dollar().unwrap_or_default())
        };
        extra.insert(
            MIN_DEPOSIT.into(),
            self.min_deposit.unwrap_or_else(usual).max(price).to_string().into(),
        );
    }

    fn correct_offer(&self, id: B256, record: &ChannelRecord, is_payer: bool, extra: &mut Object) {
        let (state, charged) = (record.chain, record.charged);
        let status = ChannelStatus {
            channel_id: id.to_string(),
            state,
            charged_cumulative_amount: Some(charged),
        };
        extra.insert(CHANNEL_STATE.into(), json!(status));
        if let Some(last) = record.last.as_ref().filter(|it| is_payer && it.voucher.max >= charged)
        {
            let Voucher { max, signature } = last.voucher.clone();
            extra.insert(
                VOUCHER_STATE.into(),
                json!(VoucherState { signed_max_claimable: max, signature }),
            );
        }
    }

    async fn read(
        &self,
        host: &dyn Host,
        channels: &[&ChannelRecord],
    ) -> Result<Vec<Reading>, Problem> {
        let configs =
            channels.iter().map(|it| config_of(host, it)).collect::<Result<Vec<_>, _>>()?;
        let at = host.now();
        let (block, latest, confirmed) = self.views(host, &configs).await.reported(host)?;
        // A deposit counts once it is confirmed. All that takes money out counts at once.
        let reading = |(latest, confirmed): (ChannelView, ChannelView)| {
            let balance =
                latest.state.balance.min(confirmed.state.balance).max(latest.state.total_claimed);
            Reading {
                state: ChannelState { balance, ..latest.state },
                unconfirmed: latest.state.balance.saturating_sub(balance),
                is_paid_out: latest.awaits_payout.is_zero(),
                block,
                at,
            }
        };
        Ok(latest.into_iter().zip(confirmed).map(reading).collect())
    }

    async fn claim(&self, host: &dyn Host, channels: &[&ChannelRecord]) -> Sent {
        let signed = async {
            let (claims, signature) = self.signed_claims(host, channels).await?;
            let call = contract::claim(&claims, signature.clone());
            Ok((
                call,
                ChannelMessage::Claim { claims, claim_authorizer_signature: Some(signature) },
            ))
        };
        self.send(host, signed.await, B256::ZERO).await
    }

    async fn pay_out(&self, host: &dyn Host, pay_to: &str, occasion: B256) -> Sent {
        let token = self.base.token.address;
        let receiver = pay_to.parse().map_err(|_| store_problem(host, StoreError::Unreadable));
        let both = |receiver| {
            (contract::pay_out(receiver, token), ChannelMessage::Settle { receiver, token })
        };
        self.send(host, receiver.map(both), occasion).await
    }

    async fn refund(&self, host: &dyn Host, record: &ChannelRecord) -> Sent {
        let Some(refund) = record.refund.clone() else {
            return Sent::Refused(Reason::NothingLeft.into());
        };
        let signed = async {
            let (config, chain_id) = (config_of(host, record)?, self.base.chain.id);
            let (channel_id, Voucher { max, signature }) = (config.id(chain_id), refund.voucher);
            let voucher = SignedVoucher { channel_id, max_claimable_amount: max, signature };
            let data = refund_typed_data(chain_id, channel_id, refund.nonce, refund.amount);
            let signature = self.authorizer.sign(host, &data).await?;
            let (claims, claims_signature) = self.signed_claims(host, &[record]).await?;
            let claims_signature = Some(claims_signature).filter(|_| !claims.is_empty());
            let first = claims_signature.clone().map(|it| contract::claim(&claims, it));
            let call =
                contract::refund(&config, refund.amount, refund.nonce, signature.clone(), first);
            let message = RefundMessage {
                refund_nonce: Some(refund.nonce),
                claims: Some(claims),
                refund_authorizer_signature: Some(signature),
                claim_authorizer_signature: claims_signature,
                ..RefundMessage::new(config, voucher, Some(refund.amount))
            };
            Ok((call, ChannelMessage::Refund(message)))
        };
        self.send(host, signed.await, B256::ZERO).await
    }
}

impl ChannelRail {
    /// The newest block's number, and the channels in that block and in the newest confirmed one.
    async fn views(
        &self,
        host: &dyn Host,
        configs: &[ChannelConfig],
    ) -> Result<(u64, Vec<ChannelView>, Vec<ChannelView>), RpcError> {
        let SignedRail { chain, confirmations, .. } = &self.base;
        let head = chain.node.block(host, BlockTag::Latest).await?;
        // A node that has fallen behind would hide a withdrawal. A local chain may mine only on demand.
        if !chain.is_local {
            RpcError::if_stalled(host, head.timestamp)?;
        }
        let views = |number| contract::views(host, &chain.node, configs, BlockTag::Number(number));
        let latest = views(head.number).await?;
        let confirmed = match confirmations {
            Confirmations::Usual | Confirmations::Blocks(1) => latest.clone(),
            chosen => views(chain.node.confirmed_block(host, *chosen).await?.number).await?,
        };
        Ok((head.number, latest, confirmed))
    }

    async fn signed_claims(
        &self,
        host: &dyn Host,
        channels: &[&ChannelRecord],
    ) -> Result<(Vec<ClaimRow>, Bytes), Problem> {
        let mut rows = Vec::new();
        for record in channels.iter().filter(|it| !it.claimable().is_zero()) {
            let Some(Voucher { max, signature }) = record.last.clone().map(|it| it.voucher) else {
                continue;
            };
            let voucher =
                ClaimedVoucher { channel: config_of(host, record)?, max_claimable_amount: max };
            rows.push(ClaimRow { voucher, signature, total_claimed: record.claim_to() });
        }
        let signature =
            self.authorizer.sign(host, &claims_typed_data(self.base.chain.id, &rows)).await?;
        Ok((rows, signature))
    }

    /// A relayer takes the call, and a facilitator the message that stands for it.
    async fn send(
        &self,
        host: &dyn Host,
        signed: Result<(Call, ChannelMessage), Problem>,
        occasion: B256,
    ) -> Sent {
        match (signed, &self.base.settler) {
            (Err(problem), _) => Sent::Refused(problem.into()),
            (Ok((call, _)), SettledBy::Relayer(relayer)) => {
                relayer.send_to_channels(host, call, occasion).await
            }
            (Ok((_, message)), SettledBy::Facilitator(facilitator)) => {
                let terms =
                    self.base.route.terms(U256::ZERO, TIMEOUT_SECONDS, false, Object::new());
                facilitator
                    .send_to_channels(host, &FacilitatorRequest::bare(&terms, &to_raw(&message)))
                    .await
            }
        }
    }
}

fn config_of(host: &dyn Host, record: &ChannelRecord) -> Result<ChannelConfig, Problem> {
    record.setup.read().ok_or_else(|| store_problem(host, StoreError::Unreadable))
}
