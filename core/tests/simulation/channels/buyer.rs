//! Buyers with a channel. A stock one is as the official buyers are: it believes the last receipt,
//! never resends, takes one correction, and signs the same voucher for concurrent calls.

use super::contract::{Call, Voucher, hash_of};
use super::{Account, DELAY, Presented};
use crate::buyer::{Role, Sender, signature_by};
use crate::chain::{CHAIN_ID, PRICE};
use crate::checks::{Heard, Violation};
use crate::seller::{Chore, Ending};
use crate::world::World;
use alloy_primitives::{Address, B256, U256, keccak256};
use alloy_sol_types::{Eip712Domain, SolStruct, sol};
use farebox_core::internals::channel::{ChannelConfig, EIP3009_COLLECTOR};
use farebox_core::internals::signature::address_of;
use k256::ecdsa::SigningKey;
use serde_json::{Value, json};

/// A stock buyer whose calls keep failing gives up in the end.
const MAX_PURCHASES: usize = 12;

sol! {
    struct ReceiveWithAuthorization {
        address from;
        address to;
        uint256 value;
        uint256 validAfter;
        uint256 validBefore;
        bytes32 nonce;
    }
}

pub struct Holder {
    pub key: SigningKey,
    pub is_stock: bool,
    /// Each of its deposits.
    deposit: u64,
}

/// The `extra` that tells of the channel, in an answer's receipt or its challenge.
pub fn shown_in(receipt: &Value, challenge: &Value) -> Value {
    let mut all = challenge["accepts"]
        .as_array()
        .into_iter()
        .flatten()
        .chain([receipt])
        .map(|it| &it["extra"]);
    all.find(|extra| extra.get("channelState").is_some()).cloned().unwrap_or_default()
}

pub fn units_in(decimal: &Value) -> u64 {
    decimal.as_str().unwrap().parse().unwrap()
}

impl World {
    pub fn start_holder(&mut self, key: SigningKey) {
        let (holder, is_latecomer) =
            (self.channels.holders.len(), self.history.latecomer.is_some());
        let (is_stock, deposit) = (!is_latecomer && self.chance(60), self.rng.u64(1..=5) * PRICE);
        self.channels.holders.push(Holder { key, is_stock, deposit });
        match is_latecomer {
            true => self.call_on_channel(holder, None),
            false => self.ask_for_offer(holder),
        }
    }

    fn ask_for_offer(&mut self, holder: usize) {
        self.later(1, move |world| {
            let process = world.any_gate();
            world.begin_chore(Chore::Challenge(holder), process, &json!({}));
        });
    }

    /// Gates that start together race to make the key that the offer names.
    pub fn hear_offer(&mut self, holder: usize, ending: Ending) {
        let challenge = ending.and_then(Result::ok).unwrap_or_default();
        let mut offers = challenge["challenge"]["accepts"].as_array().into_iter().flatten();
        let Some(key) = offers.find_map(|it| it["extra"]["receiverAuthorizer"].as_str()) else {
            return self.later(3_000, move |world| world.ask_for_offer(holder));
        };
        let key: Address = key.parse().unwrap();
        let is_another = *self.channels.authorizer.get_or_insert(key) != key;
        self.history.violations.extend(is_another.then_some(Violation::TwoAuthorizers));
        self.plan_calls(holder);
    }

    fn plan_calls(&mut self, holder: usize) {
        let mut delay = 1;
        for _ in 0..self.rng.usize(2..=4) {
            self.later(delay, move |world| world.call_on_channel(holder, None));
            let longest = self.rng.choice([1, 50, 8_000, 8_000, 30_000]).unwrap();
            delay += self.rng.u64(..longest);
        }
        // By then only the reconciler can have kept the channel fresh.
        if self.is_tended() || self.chance(3) {
            self.later(delay + DELAY / 3, move |world| world.call_on_channel(holder, None));
        }
        if self.chance(self.scenario.channels.unwrap().refund_percent) {
            let delay = self.rng.u64(3_000..delay + 20_000);
            self.later(delay, move |world| world.ask_for_rest(holder, true));
        }
        if self.chance(10) {
            let delay = self.rng.u64(3_000..delay + 20_000);
            self.later(delay, move |world| world.withdraw(holder));
        }
    }

    /// The holder's channel to the address that the gates now name.
    fn channel_of(&mut self, holder: usize) -> B256 {
        let payer = address_of(self.channels.holders[holder].key.verifying_key());
        let config = ChannelConfig {
            payer,
            payer_authorizer: payer,
            receiver: self.scenario.pay_to,
            receiver_authorizer: self.channels.authorizer.unwrap(),
            token: self.chain.token,
            withdraw_delay: (DELAY / 1000) as u32,
            salt: B256::with_last_byte(holder as u8),
        };
        let id = config.id(CHAIN_ID);
        self.channels.accounts.entry(id).or_insert_with(|| Account::new(config));
        id
    }

    /// A voucher for one more call, with a deposit if the buyer believes that it needs one.
    pub fn sign_voucher(&mut self, holder: usize) -> (B256, Value) {
        let channel = self.channel_of(holder);
        let (charged, balance) = self.channels.accounts[&channel].believed;
        let (nonce, mut payment) = self.voucher_for(holder, charged + PRICE);
        if charged + PRICE > balance {
            payment["payload"]["type"] = "deposit".into();
            payment["payload"]["deposit"] = self.sign_deposit(holder, channel);
            self.channels.presented.get_mut(&nonce).unwrap().has_deposit = true;
        }
        (nonce, payment)
    }

    /// The model names a payment by a nonce of its own, since a voucher has none.
    fn voucher_for(&mut self, holder: usize, max: u64) -> (B256, Value) {
        let (channel, ticket) = (self.channel_of(holder), format!("{:032x}", self.rng.u128(..)));
        let (key, account) =
            (&self.channels.holders[holder].key, self.channels.accounts.get_mut(&channel).unwrap());
        let sign = || {
            signature_by(
                key,
                hash_of(&Voucher { channelId: channel, maxClaimableAmount: max.into() }),
            )
        };
        let signature = account.signatures.entry(max).or_insert_with(sign);
        let payment = json!({
            "x402Version": 2,
            "accepted": {
                "scheme": "batch-settlement",
                "network": format!("eip155:{CHAIN_ID}"),
                "asset": self.chain.token,
                "extra": {"ticket": ticket},
            },
            "payload": {
                "type": "voucher",
                "channelConfig": account.config,
                "voucher": {"channelId": channel, "maxClaimableAmount": max.to_string(), "signature": signature},
            },
        });
        let nonce = keccak256(&ticket);
        self.tickets.push(ticket);
        self.channels.presented.insert(nonce, Presented { channel, max, has_deposit: false });
        (nonce, payment)
    }

    fn sign_deposit(&mut self, holder: usize, channel: B256) -> Value {
        let Holder { key, deposit, .. } = &self.channels.holders[holder];
        let (salt, until) = (
            B256::from(U256::from(self.rng.u128(..))),
            self.now / 1000 + self.scenario.validity_seconds,
        );
        let message = ReceiveWithAuthorization {
            from: address_of(key.verifying_key()),
            to: EIP3009_COLLECTOR,
            value: U256::from(*deposit),
            validAfter: U256::ZERO,
            validBefore: U256::from(until),
            nonce: keccak256([channel, salt].concat()),
        };
        let (name, version, chain) =
            (Some("USDC".into()), Some("2".into()), Some(U256::from(CHAIN_ID)));
        let domain = Eip712Domain::new(name, version, chain, Some(self.chain.token), None);
        let signature = signature_by(key, message.eip712_signing_hash(&domain));
        let authorization = json!({"validAfter": "0", "validBefore": until.to_string(), "salt": salt, "signature": signature});
        json!({"amount": deposit.to_string(), "authorization": {"erc3009Authorization": authorization}})
    }

    fn ask_for_rest(&mut self, holder: usize, takes_correction: bool) {
        let channel = self.channel_of(holder);
        let (nonce, mut payment) =
            self.voucher_for(holder, self.channels.accounts[&channel].believed.0);
        payment["payload"]["type"] = "refund".into();
        if self.chance(40) {
            payment["payload"]["amount"] = (PRICE / 2).to_string().into();
        }
        let role = Role::AsksForRest { holder, takes_correction };
        let (purchase, asks_for, is_stock) = (usize::MAX, 0, true);
        let sender = Sender {
            purchase,
            asks_for,
            nonce,
            role,
            is_anonymous: false,
            collects_once: false,
            is_stock,
        };
        self.send(sender, &payment);
    }

    /// It takes all that is not claimed, as soon as it may, and perhaps comes back afterwards.
    pub(super) fn withdraw(&mut self, holder: usize) {
        let channel = self.channel_of(holder);
        self.channels.busy_until = self.channels.busy_until.max(self.now + 2_000);
        self.mine(0, move |world| {
            let all = world.channels.contract.latest().channel(channel).unclaimed();
            if all == 0 || !world.mine_calls(&[Call::BeginWithdrawal(channel, all)]) {
                return;
            }
            let finish = [Call::FinishWithdrawal(world.channels.accounts[&channel].config.clone())];
            world.later(DELAY, move |world| _ = world.mine_calls(&finish));
            for _ in 0..world.rng.usize(..3) {
                let delay = DELAY + world.rng.u64(2_000..30_000);
                world.later(delay, move |world| world.call_on_channel(holder, None));
            }
        });
    }

    /// Takes in what an answer shows of the channel, and does what a stock buyer would next.
    pub fn heed(&mut self, request: usize, heard: &Heard) {
        let log = &self.history.requests[request];
        let (Sender { purchase, asks_for, nonce, role, is_stock, .. }, state) =
            (log.sender, &log.shown["channelState"]);
        if log.arrived && !state.is_null() && role != Role::Thief {
            let account =
                self.channels.accounts.get_mut(&self.channels.presented[&nonce].channel).unwrap();
            account.believed =
                (units_in(&state["chargedCumulativeAmount"]), units_in(&state["balance"]));
        }
        match (role, heard) {
            (Role::AsksForRest { holder, takes_correction: true }, _) if heard.is_correction() => {
                self.later(1, move |world| world.ask_for_rest(holder, false));
            }
            (Role::Buyer, Heard::Output(_)) => {}
            (Role::Buyer, _)
                if is_stock
                    && heard.is_correction()
                    && self.purchases[purchase].payments.len() == 1 =>
            {
                self.pay(purchase);
            }
            // Its user, or the SDK around it, makes the same call again.
            (Role::Buyer, _)
                if is_stock && self.purchases.len() < MAX_PURCHASES && self.chance(70) =>
            {
                let (holder, delay) =
                    (self.purchases[purchase].holder.unwrap(), self.rng.u64(1..10_000));
                self.later(delay, move |world| world.call_on_channel(holder, Some(asks_for)));
            }
            _ => {}
        }
    }
}
