//! The `payload` of a payment on a channel, and of what a seller asks its facilitator to send.

use super::{ChannelConfig, Deposit, SignedVoucher, uint128};
use crate::amount::decimal;
use crate::chain::evm::checksummed::{self, hex_text};
use crate::common::*;
use alloy_primitives::Address;

/// Buyers send the first three. It has no `Debug`, so that no signature is logged by accident.
#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum ChannelMessage {
    Voucher {
        channel_config: ChannelConfig,
        voucher: SignedVoucher,
    },
    Deposit {
        channel_config: ChannelConfig,
        voucher: SignedVoucher,
        deposit: Deposit,
    },
    Refund(RefundMessage),
    Claim {
        claims: Vec<ClaimRow>,
        claim_authorizer_signature: Option<Bytes>,
    },
    Settle {
        #[serde(with = "checksummed")]
        receiver: Address,
        #[serde(with = "checksummed")]
        token: Address,
    },
}

/// A buyer sends the channel, a voucher for what it has been charged, and perhaps an amount. The
/// seller adds the rest.
#[skip_serializing_none]
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RefundMessage {
    pub channel_config: ChannelConfig,
    pub voucher: SignedVoucher,
    /// `None` asks for all that is left.
    #[serde(default, with = "decimal::optional")]
    pub amount: Option<U256>,
    #[serde(default, with = "decimal::optional")]
    pub refund_nonce: Option<U256>,
    pub claims: Option<Vec<ClaimRow>>,
    pub refund_authorizer_signature: Option<Bytes>,
    pub claim_authorizer_signature: Option<Bytes>,
}

/// Raises what one channel's receiver has claimed, to at most its voucher's total.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimRow {
    pub voucher: ClaimedVoucher,
    #[serde(deserialize_with = "hex_text")]
    pub signature: Bytes,
    #[serde(with = "uint128")]
    pub total_claimed: U256,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ClaimedVoucher {
    pub channel: ChannelConfig,
    #[serde(with = "uint128")]
    pub max_claimable_amount: U256,
}

impl RefundMessage {
    /// As a buyer sends it.
    pub fn new(
        channel_config: ChannelConfig,
        voucher: SignedVoucher,
        amount: Option<U256>,
    ) -> Self {
        Self {
            channel_config,
            voucher,
            amount,
            refund_nonce: None,
            claims: None,
            refund_authorizer_signature: None,
            claim_authorizer_signature: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    fn hex_of(rng: &mut Rng, bytes: usize) -> String {
        hex::encode_prefixed(Vec::from_iter((0..bytes).map(|_| rng.u8(..))))
    }

    /// Any of the messages, as the official SDKs write it.
    fn message(rng: &mut Rng) -> Value {
        let [a, b, c, d, e] =
            [(); 5].map(|()| hex_of(rng, 20).parse::<Address>().unwrap().to_string());
        let [most, less] = [(); 2].map(|()| (rng.u128(..) >> rng.u8(..128)).to_string());
        let (word, signature) = (hex_of(rng, 32), hex_of(rng, 65));
        let config = json!({
            "payer": a, "payerAuthorizer": b, "receiver": c, "receiverAuthorizer": d, "token": e,
            "withdrawDelay": rng.u32(900..=2_592_000), "salt": word,
        });
        let voucher =
            json!({"channelId": word, "maxClaimableAmount": most, "signature": signature});
        let claims = json!([{
            "voucher": {"channel": config, "maxClaimableAmount": most},
            "signature": signature, "totalClaimed": less,
        }]);
        let receive =
            json!({"validAfter": "0", "validBefore": less, "salt": word, "signature": signature});
        let permit = json!({
            "from": a, "permitted": {"token": e, "amount": less}, "spender": b, "nonce": most,
            "deadline": less, "witness": {"channelId": word}, "signature": signature,
        });
        let deposit = |it| json!({"deposit": {"amount": less, "authorization": it}});
        let (kind, mut message) = match rng.u8(..7) {
            0 => return json!({"type": "settle", "receiver": c, "token": e}),
            1 => {
                return json!({"type": "claim", "claims": claims, "claimAuthorizerSignature": signature});
            }
            2 => ("deposit", deposit(json!({"erc3009Authorization": receive}))),
            3 => ("deposit", deposit(json!({"permit2Authorization": permit}))),
            4 => ("refund", json!({})),
            5 => ("refund", json!({"amount": less, "refundNonce": "3", "claims": claims})),
            _ => ("voucher", json!({})),
        };
        (message["type"], message["channelConfig"], message["voucher"]) =
            (kind.into(), config, voucher);
        message
    }

    fn any_leaf<'a>(rng: &mut Rng, value: &'a mut Value) -> &'a mut Value {
        match value {
            Value::Object(members) => {
                let member = rng.choice(members.values_mut()).unwrap();
                any_leaf(rng, member)
            }
            Value::Array(items) => any_leaf(rng, &mut items[0]),
            leaf => leaf,
        }
    }

    fn read(message: &Value) -> Option<Value> {
        serde_json::from_str::<ChannelMessage>(&message.to_string()).ok().map(|it| json!(it))
    }

    #[test]
    fn every_message_reads_back_as_it_was_written() {
        let mut rng = Rng::with_seed(1);
        for _ in 0..300 {
            let message = message(&mut rng);
            assert_eq!(read(&message), Some(message));
        }
    }

    #[test]
    fn a_member_of_the_wrong_form_is_refused_and_never_guessed() {
        let wrong = json!([
            true,
            -1,
            1.5,
            1e40,
            [1],
            {},
            "-1",
            "1.5",
            "1e3",
            "0xzz",
            "0x123",
            "9".repeat(79)
        ]);
        let mut rng = Rng::with_seed(2);
        for _ in 0..3_000 {
            let mut message = message(&mut rng);
            let leaf = any_leaf(&mut rng, &mut message);
            let is_signature = leaf.as_str().is_some_and(|it| it.len() == 2 + 2 * 65);
            *leaf = rng.choice(wrong.as_array().unwrap()).unwrap().clone();
            // A signature's bytes are judged where it is checked.
            if !(is_signature && leaf.is_array()) {
                assert_eq!(read(&message), None, "{message}");
            }
        }
    }

    #[test]
    fn a_total_that_the_contract_cannot_hold_is_refused() {
        let mut rng = Rng::with_seed(3);
        let mut message = core::iter::repeat_with(|| message(&mut rng))
            .find(|it| it["type"] == "voucher")
            .unwrap();
        let most = U256::from(u128::MAX);
        for (total, fits) in [(most, true), (most + U256::ONE, false)] {
            message["voucher"]["maxClaimableAmount"] = total.to_string().into();
            assert_eq!(read(&message).is_some(), fits);
        }
    }
}
