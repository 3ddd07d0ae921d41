//! Buyers who resend until they are served and sign anew whenever they are challenged, and a
//! thief who watches the chain.

use crate::chain::{CHAIN_ID, PRICE, SELLER, transaction_of};
use crate::checks::Heard;
use crate::rails::permit::permit_for;
use crate::world::World;
use alloy_primitives::{B256, U256, hex};
use farebox_core::chain::evm::Domain;
use farebox_core::chain::evm::authorization::Authorization;
use farebox_core::chain::evm::signature::address_of;
use farebox_core::json::to_json;
use k256::ecdsa::SigningKey;
use serde_json::{Value, json};
use std::collections::BTreeSet;
use std::sync::LazyLock;

const MAX_PAYMENTS: usize = 3;

static KEYS: LazyLock<[SigningKey; 3]> =
    LazyLock::new(|| [1, 2, 3].map(|byte| SigningKey::from_slice(&[byte; 32]).unwrap()));

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sender {
    pub purchase: usize,
    /// The payment's nonce.
    pub nonce: B256,
    pub is_thief: bool,
}

pub struct Purchase {
    key: SigningKey,
    /// The last is the current one.
    payments: Vec<(B256, Value)>,
    /// Requests that have been scheduled and not answered.
    outstanding: usize,
    served: bool,
}

impl World {
    pub fn start_purchase(&mut self) {
        let purchase = self.purchases.len();
        // Some purchases share a payer. The latecomer must not be held to another's unpaid runs.
        let payer = if self.history.latecomer.is_some() { 3 } else { self.rng.usize(1..=2) };
        let key = KEYS[payer - 1].clone();
        if self.is_stormy() && self.chance(15) {
            let payer = address_of(key.verifying_key());
            self.chain.unfunded.insert(payer);
            self.within(60_000, move |world| {
                world.chain.unfunded.remove(&payer);
            });
        }
        self.purchases.push(Purchase { key, payments: Vec::new(), outstanding: 0, served: false });
        self.pay(purchase);
    }

    fn pay(&mut self, purchase: usize) {
        if self.scenario.rail.is_signed_on_evm() {
            let payment = self.authorize(purchase);
            self.purchases[purchase].payments.push(payment);
        } else {
            let (nonce, payment) = self.issue();
            self.purchases[purchase].payments.push((nonce, payment.clone()));
            self.purchases[purchase].outstanding += 1;
            self.call(Sender { purchase, nonce, is_thief: false }, &payment);
        }
        for _ in 0..self.rng.usize(1..=4) {
            let spread = [5, 100, 5_000][self.rng.usize(..3)];
            self.present(purchase, spread);
        }
    }

    fn authorize(&mut self, purchase: usize) -> (B256, Value) {
        let key = self.purchases[purchase].key.clone();
        let authorization = Authorization {
            from: address_of(key.verifying_key()),
            to: SELLER,
            value: U256::from(PRICE),
            valid_after: U256::ZERO,
            valid_before: U256::from(self.now / 1000 + self.scenario.validity_seconds),
            nonce: U256::from(self.rng.u128(..)).into(),
        };
        let payment = (authorization.nonce, self.sign(&key, &authorization));
        self.chain.signed.insert(authorization.nonce, authorization.clone());
        if self.is_stormy() && self.chance(5) {
            let blocks_late = self.rng.u64(..5);
            self.mine(blocks_late, move |world| {
                world.chain.spend(&authorization, transaction_of(&authorization), true, world.now);
            });
        }
        payment
    }

    fn sign(&mut self, key: &SigningKey, authorization: &Authorization) -> Value {
        let domain = Domain {
            name: self.scenario.token_name().into(),
            version: "2".into(),
            chain_id: CHAIN_ID,
            verifying_contract: self.chain.token,
        };
        let (rail, permit) = (self.scenario.rail, permit_for(self.scenario.rail, authorization));
        let (hash, mut payload) = match rail.is_permit() {
            true => (permit.signing_hash(CHAIN_ID), json!({"permit2Authorization": permit})),
            false => (authorization.signing_hash(&domain), json!({"authorization": authorization})),
        };
        let (signature, id) = key.sign_prehash_recoverable(&hash[..]);
        let signature =
            hex::encode_prefixed([&signature.to_bytes()[..], &[27 + id.to_byte()]].concat());
        payload["signature"] = signature.into();
        let scheme = if rail.is_metered() { "upto" } else { "exact" };
        let mut payment = json!({
            "x402Version": 2,
            "accepted": {"scheme": scheme, "network": format!("eip155:{CHAIN_ID}"), "asset": self.chain.token},
            "payload": payload,
        });
        let secret = format!("{:032x}", self.rng.u128(..));
        match self.chance(80) {
            true => payment["accepted"]["extra"] = json!({"ticket": secret}),
            false => {
                payment["extensions"] = json!({"payment-identifier": {"info": {"id": secret}}})
            }
        }
        payment
    }

    fn present(&mut self, purchase: usize, longest_delay: u64) {
        let (nonce, payment) = self.purchases[purchase].payments.last().unwrap().clone();
        self.purchases[purchase].outstanding += 1;
        let sender = Sender { purchase, nonce, is_thief: false };
        self.within(longest_delay, move |world| world.call(sender, &payment));
    }

    pub fn replay_served_payments(&mut self) {
        let served = self.history.requests.iter().filter(|it| it.arrived && it.output().is_some());
        let served: BTreeSet<_> = served.map(|it| (it.sender.purchase, it.sender.nonce)).collect();
        for (purchase, nonce) in served {
            let state = &mut self.purchases[purchase];
            state.outstanding += 1;
            let (_, payment) = state.payments.iter().find(|(it, _)| *it == nonce).unwrap().clone();
            self.call(Sender { purchase, nonce, is_thief: false }, &payment);
        }
    }

    fn call(&mut self, sender: Sender, payment: &Value) {
        let input = json!({
            "name": json!("forecast").to_string(),
            "arguments": json!({"purchase": sender.purchase}).to_string(),
            "meta": format!(r#"{{"x402/payment":{}}}"#, to_json(payment)),
        });
        self.send(sender, &input);
    }

    /// Someone rebuilds the payment from the chain, and even guesses the request.
    pub fn tempt_thief(&mut self, nonce: B256) {
        let (purchase, mut payment) = (self.purchases.iter().enumerate())
            .find_map(|(index, purchase)| {
                let (_, payment) = purchase.payments.iter().find(|(it, _)| *it == nonce)?;
                Some((index, payment.clone()))
            })
            .unwrap();
        payment["extensions"] = Value::Null;
        payment["accepted"]["extra"] = json!(self.rng.bool().then(|| json!({"ticket": "my own"})));
        let (sender, delay) =
            (Sender { purchase, nonce, is_thief: true }, self.rng.choice([20, 90_000]));
        self.within(delay.unwrap(), move |world| world.call(sender, &payment));
    }

    pub fn hear(&mut self, request: usize, result: Option<&Value>) {
        let heard = result.map_or(Heard::Nothing, Heard::from);
        let arrives = !self.goes_wrong();
        let log = &mut self.history.requests[request];
        (log.answer, log.arrived, log.ended_at) = (heard.clone(), arrives, self.now);
        log.died = result.is_none();
        let Sender { purchase, is_thief: false, .. } = log.sender else { return };
        let heard = if arrives { heard } else { Heard::Nothing };

        let state = &mut self.purchases[purchase];
        state.outstanding -= 1;
        let was_served = state.served;
        state.served |= matches!(heard, Heard::Output(_));
        if was_served || state.outstanding > 0 {
            return;
        }
        match heard {
            Heard::Output(_) => self.present(purchase, 60_000),
            Heard::Challenge(_) if state.payments.len() < MAX_PAYMENTS => self.pay(purchase),
            Heard::Challenge(_) => {}
            _ if heard.is_out_of_tries() => {}
            Heard::Status(_) | Heard::Nothing => self.present(purchase, 30_000),
        }
    }
}
