//! Buyers who resend until they are served, sign anew when they are challenged and sometimes hang
//! up, stock buyers who send once, and a thief who watches the chain.

use crate::chain::{CHAIN_ID, PRICE, transaction_of};
use crate::checks::{Heard, History};
use crate::rails::permit::permit_for;
use crate::scenario::Response;
use crate::secrets::signatures_in;
use crate::world::{START, World};
use alloy_primitives::{B256, Bytes, U256};
use farebox_core::books::SaleState;
use farebox_core::chain::evm::Domain;
use farebox_core::chain::evm::authorization::Authorization;
use farebox_core::internals::signature::address_of;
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
    /// The call's arguments. A buyer may make the same call in a later purchase.
    pub asks_for: usize,
    /// The payment's nonce.
    pub nonce: B256,
    pub role: Role,
    /// The payment has neither a ticket nor an identifier, as in x402 v1.
    pub is_anonymous: bool,
    /// It is anonymous or buys a feed, so a result that has left is not promised again.
    pub collects_once: bool,
    /// It sends the payment once, and never returns.
    pub is_stock: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Role {
    Buyer,
    /// A buyer who was served, and sends the payment with other arguments or another body.
    AsksForMore,
    Thief,
    /// A buyer who wants back what is left in its channel.
    AsksForRest {
        holder: usize,
        takes_correction: bool,
    },
}

pub struct Purchase {
    key: SigningKey,
    /// Whose channel pays for it, if any does.
    pub holder: Option<usize>,
    asks_for: usize,
    /// The last is the current one.
    pub payments: Vec<(Sender, Value)>,
    /// Requests that have been scheduled and not answered.
    outstanding: usize,
    served: bool,
}

pub fn signature_by(key: &SigningKey, hash: B256) -> Bytes {
    let (signature, id) = key.sign_prehash_recoverable(&hash[..]);
    [&signature.to_bytes()[..], &[27 + id.to_byte()]].concat().into()
}

impl World {
    pub fn start_purchase(&mut self) {
        // Some purchases share a payer. The latecomer must not be held to another's unpaid runs.
        let payer = if self.history.latecomer.is_some() { 3 } else { self.rng.usize(1..=2) };
        let key = KEYS[payer - 1].clone();
        if self.is_stormy() && self.chance(15) {
            let payer = address_of(key.verifying_key());
            self.chain.unfunded.insert(payer);
            self.chain.was_unfunded = true;
            self.within(60_000, move |world| {
                world.chain.unfunded.remove(&payer);
            });
        }
        match self.scenario.rail.is_channel() {
            true => self.start_holder(key),
            false => self.buy(key, None, None),
        }
    }

    /// `repeats` is the earlier call that this one is the same as.
    pub fn call_on_channel(&mut self, holder: usize, repeats: Option<usize>) {
        self.buy(self.channels.holders[holder].key.clone(), Some(holder), repeats);
    }

    fn buy(&mut self, key: SigningKey, holder: Option<usize>, repeats: Option<usize>) {
        let purchase = self.purchases.len();
        let (asks_for, payments) = (repeats.unwrap_or(purchase), Vec::new());
        self.purchases.push(Purchase {
            key,
            holder,
            asks_for,
            payments,
            outstanding: 0,
            served: false,
        });
        self.pay(purchase);
    }

    pub fn has_requests_left(&self) -> bool {
        self.purchases.iter().any(|it| it.outstanding > 0)
    }

    pub fn pay(&mut self, purchase: usize) {
        let (Purchase { holder, asks_for, .. }, is_signed) =
            (&self.purchases[purchase], self.scenario.rail.is_signed_on_evm());
        let (holder, asks_for) = (*holder, *asks_for);
        let (nonce, payment) = match holder {
            Some(holder) => self.sign_voucher(holder),
            None if is_signed => self.authorize(purchase),
            None => self.issue(),
        };
        self.signatures.extend(signatures_in(&payment["payload"]));
        let is_anonymous =
            payment["accepted"]["extra"].is_null() && payment["extensions"].is_null();
        let collects_once = is_anonymous || self.scenario.response == Some(Response::Feed);
        let is_stock = match holder {
            Some(holder) => self.channels.holders[holder].is_stock,
            None => {
                self.history.latecomer != Some(purchase) && self.chance(self.scenario.stock_percent)
            }
        };
        let sender = Sender {
            purchase,
            asks_for,
            nonce,
            role: Role::Buyer,
            is_anonymous,
            collects_once,
            is_stock,
        };
        self.purchases[purchase].payments.push((sender, payment.clone()));
        if !is_signed {
            self.purchases[purchase].outstanding += 1;
            self.send(sender, &payment);
        }
        // All but one copy of such a payment would be refused.
        let copies =
            if collects_once || is_stock { usize::from(is_signed) } else { self.rng.usize(1..=4) };
        for _ in 0..copies {
            let spread = [5, 100, 5_000][self.rng.usize(..3)];
            self.present(purchase, spread);
        }
    }

    fn authorize(&mut self, purchase: usize) -> (B256, Value) {
        let key = self.purchases[purchase].key.clone();
        // A buyer may hope to be charged only for what is used before its permit expires.
        let is_brief = self.scenario.rail.is_metered() && self.is_stormy() && self.chance(10);
        let validity = if is_brief { 10 } else { self.scenario.validity_seconds };
        let authorization = Authorization {
            from: address_of(key.verifying_key()),
            to: self.scenario.pay_to,
            value: U256::from(PRICE),
            valid_after: U256::ZERO,
            valid_before: U256::from(self.now / 1000 + validity),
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
        payload["signature"] = json!(signature_by(key, hash));
        let scheme = if rail.is_metered() { "upto" } else { "exact" };
        let mut payment = json!({
            "x402Version": 2,
            "accepted": {"scheme": scheme, "network": format!("eip155:{CHAIN_ID}"), "asset": self.chain.token},
            "payload": payload,
        });
        let secret = format!("{:032x}", self.rng.u128(..));
        self.tickets.push(secret.clone());
        match self.rng.u8(..100) {
            ..65 => payment["accepted"]["extra"] = json!({"ticket": secret}),
            65..80 => {
                payment["extensions"] = json!({"payment-identifier": {"info": {"id": secret}}})
            }
            _ => {}
        }
        payment
    }

    fn present(&mut self, purchase: usize, longest_delay: u64) {
        let (sender, payment) = self.purchases[purchase].payments.last().unwrap().clone();
        self.purchases[purchase].outstanding += 1;
        let delay = self.rng.u64(1..=longest_delay);
        if let Some(sale) = self.sale_of(sender.nonce) {
            self.maybe_race_buyer(sale, delay);
        }
        self.after(delay, move |world| {
            if world.is_open {
                world.send(sender, &payment);
            }
        });
    }

    /// A buyer may come back to a sale that is being refunded, or has been.
    pub fn maybe_return(&mut self, sale: usize) {
        let (sender, _) = self.payment_with(self.sales[sale].nonce);
        if !sender.is_stock && self.chance(40) {
            self.present(sender.purchase, 10_000);
        }
    }

    pub fn payment_with(&self, nonce: B256) -> (Sender, Value) {
        let mut payments = self.purchases.iter().flat_map(|purchase| &purchase.payments);
        payments.find(|(sender, _)| sender.nonce == nonce).unwrap().clone()
    }

    pub fn replay_served_payments(&mut self) {
        // A stream's delivery is recorded only at its end. If that fails, the buyer is still owed it.
        let is_streamed = self.scenario.has_streams();
        let History { requests, runs, .. } = &self.history;
        let is_recorded = |request: usize| {
            let is_cut = runs.iter().any(|run| run.request == request && !run.is_final);
            !is_streamed || !(requests[request].disturbed || is_cut)
        };
        let served: BTreeSet<_> = (requests.iter().enumerate())
            .filter(|(request, it)| it.arrived && it.output().is_some() && is_recorded(*request))
            .map(|(_, it)| it.sender.nonce)
            .collect();
        for nonce in served {
            // It can be collected for good. The audit has judged whether it is rightly owed.
            if self.sale_of(nonce).is_some_and(|it| self.sales[it].last().state == SaleState::Owed)
            {
                continue;
            }
            if !self.is_spent(nonce) {
                continue;
            }
            let (sender, payment) = self.payment_with(nonce);
            self.purchases[sender.purchase].outstanding += 1;
            self.send(sender, &payment);
        }
    }

    /// Someone rebuilds the payment from the chain, and even guesses the request.
    pub fn tempt_thief(&mut self, nonce: B256) {
        let (owner, mut payment) = self.payment_with(nonce);
        // Nothing tells its buyer from a thief, as the manual warns.
        if owner.is_anonymous {
            return;
        }
        payment["extensions"] = Value::Null;
        payment["accepted"]["extra"] = json!(self.rng.bool().then(|| json!({"ticket": "my own"})));
        let (sender, delay) =
            (Sender { role: Role::Thief, ..owner }, self.rng.choice([20, 90_000]));
        self.within(delay.unwrap(), move |world| world.send(sender, &payment));
    }

    /// A voucher that was charged nothing is as good as new.
    fn is_spent(&self, nonce: B256) -> bool {
        !self.scenario.rail.is_channel() || self.history.amounts.contains_key(&nonce)
    }

    fn ask_for_more(&mut self, nonce: B256) {
        let (owner, payment) = self.payment_with(nonce);
        let sender = Sender { role: Role::AsksForMore, ..owner };
        self.within(60_000, move |world| world.send(sender, &payment));
    }

    /// Buyers leave and streams fail for a while after the storm, when many are first served.
    pub fn is_early(&self) -> bool {
        self.now < START + self.scenario.storm + 120_000
    }

    pub fn maybe_hang_up(&mut self, request: usize, within: u64) {
        if self.is_early() && self.chance(self.scenario.hang_up_percent) {
            self.within(within, move |world| {
                world.note(format_args!("#{request} hangs up"));
                world.history.requests[request].has_left = true;
            });
        }
    }

    /// A request has ended, with an answer unless its process died.
    pub fn hear(&mut self, request: usize, answer: Option<Heard>) {
        let is_lost = self.goes_wrong();
        let log = &mut self.history.requests[request];
        log.died = answer.is_none();
        log.answer = answer.unwrap_or(Heard::Nothing);
        log.arrived = !is_lost && !log.has_left;
        if log.output().is_some() {
            log.first_byte_at.get_or_insert(self.now);
            log.is_handed_over |= !log.left_in_time;
        }
        let heard = if log.arrived { log.answer.clone() } else { Heard::Nothing };
        if self.scenario.rail.is_channel() {
            self.judge_channel_answer(request);
            self.heed(request, &heard);
        }
        let Sender { purchase, nonce, role: Role::Buyer, collects_once, is_stock, .. } =
            self.history.requests[request].sender
        else {
            return;
        };

        let state = &mut self.purchases[purchase];
        state.outstanding -= 1;
        let was_served = state.served;
        state.served |= matches!(heard, Heard::Output(_));
        if was_served || is_stock || state.outstanding > 0 {
            return;
        }
        // A buyer who collects once may be challenged for a result that was lost on the way.
        // One whose metered stream broke off has had what it paid for.
        let pays_again =
            !collects_once && state.payments.len() < MAX_PAYMENTS && !self.history.has_tab(nonce);
        match heard {
            Heard::Output(_) => {
                self.present(purchase, 60_000);
                if self.chance(25) && self.is_spent(nonce) {
                    self.ask_for_more(nonce);
                }
            }
            Heard::Challenge(_) if pays_again => self.pay(purchase),
            Heard::Challenge(_) => {}
            _ if heard.is_out_of_tries() || heard.is_refunded() => {}
            // A buyer who stays away leaves the doubt to the seller.
            _ if self.sale_of(nonce).is_some_and(|it| self.sales[it].is_in_doubt)
                && self.chance(50) =>
            {
                self.present(purchase, 400_000)
            }
            Heard::Status(_) | Heard::Nothing => self.present(purchase, 30_000),
        }
    }
}
