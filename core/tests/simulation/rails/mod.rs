//! The rails other than EIP-3009 through a facilitator. Permit2 and the relayer share its chain. To
//! the rest, a chain is a list of executed payments.

mod evm_proof;
mod foreign;
pub mod permit;
mod rate_limit;
pub mod relayer;
mod solana;

use crate::answers::Obstacle;
use crate::audit::Payment;
use crate::chain::PRICE;
use crate::checks::TransferLog;
use crate::effects::{Exchange, http_reply};
use crate::refunds::{REFUND_KEY, refund_address};
use crate::scenario::Rail;
use crate::world::World;
use alloy_primitives::B256;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// A payment, as a chain knows it.
#[derive(Clone)]
pub struct Cheque {
    pub nonce: B256,
    pub transaction: String,
    pub expires_at: u64,
    /// What a node shows of the transaction, apart from its block and outcome.
    shown: Value,
}

struct Execution {
    cheque: Cheque,
    at: u64,
    succeeded: bool,
}

#[derive(Default)]
pub struct Ledger {
    issued: BTreeMap<B256, Cheque>,
    /// The payer and the amount of each cheque that is a refund.
    refunds: BTreeMap<B256, (String, u64)>,
    executions: Vec<Execution>,
}

impl Ledger {
    fn find(&self, nonce: B256) -> Option<&Execution> {
        self.executions.iter().find(|it| it.cheque.nonce == nonce)
    }

    fn find_transaction(&self, id: &Value) -> Option<&Execution> {
        self.executions.iter().find(|it| *id == it.cheque.transaction)
    }
}

impl Rail {
    /// What replaces the options of an EIP-3009 gate.
    pub fn options(self) -> Value {
        let mut options = match self {
            Self::Eip3009
            | Self::Eip3009Relayed
            | Self::Channel
            | Self::ChannelRelayed
            | Self::EvmProof => json!({}),
            Self::Permit2 | Self::Permit2Relayed => json!({"exact": {"method": "permit2"}}),
            Self::Upto | Self::UptoRelayed => {
                json!({"upto": {"facilitatorAddress": relayer::relayer_address()}})
            }
            Self::Solana | Self::SolanaRelayed | Self::SolanaProof => solana::options(self),
            Self::Foreign | Self::Driver => foreign::options(self),
        };
        if self.is_relayed_on_evm() {
            options["relayer"] = json!(relayer::RELAYER_KEY);
        }
        if self.is_proof() {
            options["onchainProof"] = true.into();
            // A gate that is down for longer than this refuses the transfer, as it must.
            options["maxTimeoutSeconds"] = 900.into();
        }
        options
    }

    pub fn refund_key(self) -> Value {
        if self.is_on_evm() { json!(REFUND_KEY) } else { solana::refund_key() }
    }
}

impl World {
    /// A new payment and its nonce. It will first be presented by the request after the last.
    pub fn issue(&mut self) -> (B256, Value) {
        let (rail, ticket) = (self.scenario.rail, format!("{:032x}", self.rng.u128(..)));
        let expires_at = self.now + self.scenario.validity_seconds * 1000;
        let (cheque, mut payment) = match rail {
            Rail::EvmProof => evm_proof::issue(&ticket),
            Rail::Foreign | Rail::Driver => foreign::issue(self.rng.u64(..), expires_at),
            _ => solana::issue(rail, &ticket, expires_at),
        };
        self.tickets.push(ticket.clone());
        payment["x402Version"] = 2.into();
        payment["accepted"]["extra"] = json!({"ticket": ticket});
        let nonce = cheque.nonce;
        if rail.is_proof() {
            let request = self.history.requests.len();
            self.broadcast(TransferLog { nonce, request, sent_at: self.now }, |_, _| {});
        }
        self.ledger.issued.insert(nonce, cheque);
        (nonce, payment)
    }

    /// The transfer that a payment has made.
    pub fn payment_with_nonce(&self, nonce: B256) -> Option<Payment> {
        if let Some(Execution { cheque, .. }) = self.ledger.find(nonce).filter(|it| it.succeeded) {
            let transaction = Some(cheque.transaction.clone());
            return Some(Payment { transaction, amount: PRICE, accounts: None });
        } else if self.scenario.rail.is_channel() {
            let amount = *self.history.amounts.get(&nonce)?;
            return Some(Payment { transaction: None, amount, accounts: None });
        }
        let spending = self.chain.find(nonce).filter(|it| !it.canceled)?;
        let moved = &spending.authorization;
        Some(Payment {
            transaction: Some(spending.transaction.to_string()),
            amount: moved.value.to(),
            accounts: Some([moved.from, moved.to].map(|it| it.to_string())),
        })
    }

    pub fn answer_node(&mut self, cause: (usize, u64), request: &Value) -> Value {
        if let Some(answer) = self.answer_for_funds(request) {
            return answer;
        } else if self.scenario.rail.is_channel()
            && let Some(answer) = self.answer_for_channels(request)
        {
            return answer;
        }
        let request = &match self.scenario.rail.is_signed_on_evm() {
            true => match self.within_limits(request) {
                Ok(request) => request,
                Err(refusal) => return refusal,
            },
            false => request.clone(),
        };
        let has_wallet = self.scenario.rail.is_on_evm() && self.scenario.books.refunds.is_some();
        if (has_wallet || self.scenario.has_evm_relayer())
            && let Some(answer) = self.answer_for_relayer(cause, request)
        {
            return answer;
        }
        match self.scenario.rail {
            // A refund is an authorization, however the sale was paid.
            _ if has_wallet
                && request["params"].to_string().contains(&format!("{:x}", refund_address())) =>
            {
                self.answer_rpc(request)
            }
            rail if rail.is_permit() => self.answer_for_permits(request),
            rail if rail.is_signed_on_evm() => self.answer_rpc(request),
            Rail::EvmProof => self.answer_for_evm_proof(request),
            _ => self.answer_for_solana(cause, request),
        }
    }

    /// Answers as the facilitator or the driver: `function` is an endpoint's name, or a method's.
    pub fn facilitate(&mut self, exchange: Exchange, sent_at: u64, function: &str, body: &Value) {
        assert!(!body.to_string().contains("ticket"), "a ticket reached {function}");
        let rail = self.scenario.rail;
        let say = move |world: &mut World, value: Value| {
            let is_call = rail == Rail::Driver;
            world.answer(
                exchange,
                if is_call { Ok(value.to_string()) } else { http_reply(200, &value) },
            );
        };
        let payload = &body["paymentPayload"]["payload"];
        let nonce = match (function, rail) {
            ("supported", Rail::Solana) => return say(self, solana::supported()),
            ("supported", _) => return say(self, foreign::supported()),
            ("identify", _) => return say(self, body["number"].clone()),
            (_, Rail::Solana) => solana::nonce_of(&payload["transaction"]),
            _ => payload["number"].as_str().unwrap().parse().unwrap(),
        };
        let Cheque { transaction, expires_at, .. } = self.ledger.issued[&nonce].clone();
        let is_paid = self.ledger.find(nonce).is_some_and(|it| it.succeeded);
        let obstacle = self.obstacle(nonce);
        let failure = |reason: &str| json!({"success": false, "errorReason": reason});
        let answer = match (function, obstacle) {
            // A chain that takes a transaction twice as a success verifies it twice too.
            ("verify", Some(Obstacle::Spent)) if self.scenario.repeats_success => {
                json!({"isValid": true})
            }
            ("verify", _) => {
                json!({"isValid": obstacle.is_none(), "invalidReason": obstacle.map(|it| self.name(it))})
            }
            ("status", _) if is_paid => json!({"state": "paid", "transaction": transaction}),
            ("status", _) if self.now >= expires_at => json!({"state": "failed"}),
            ("status", _) => json!({"state": "unknown"}),
            // With no chain to ask, only a facilitator that repeats its success can end a doubt.
            _ if is_paid && (rail == Rail::Foreign || self.scenario.repeats_success) => {
                self.history.count("repeated successes");
                json!({"success": true, "transaction": transaction})
            }
            (_, Some(obstacle)) if rail == Rail::Driver => failure(self.name(obstacle)),
            (_, Some(obstacle)) => {
                let said = self.refusal(obstacle);
                return self.say(exchange, said);
            }
            (_, None) => {
                let waits = match rail {
                    // A driver has promised to throw, or to say "pending", when it does not know.
                    Rail::Driver if self.goes_wrong() => {
                        let reason = self.rng.choice(["settlement_pending", "transaction_failed"]);
                        say(self, failure(reason.unwrap()));
                        self.chance(75).then_some(false)
                    }
                    Rail::Driver => Some(true),
                    _ => self.stumble(exchange, &transaction),
                };
                let Some(waits) = waits else { return };
                let cause = TransferLog { nonce, request: exchange.caller.request, sent_at };
                return self.broadcast(cause, move |world, success| {
                    let reason = (!success).then_some("transaction_failed");
                    if waits {
                        say(world, json!({"success": success, "errorReason": reason, "transaction": transaction}));
                    }
                });
            }
        };
        say(self, answer);
    }

    fn obstacle(&self, nonce: B256) -> Option<Obstacle> {
        if self.ledger.find(nonce).is_some() {
            Some(Obstacle::Spent)
        } else if self.now >= self.ledger.issued[&nonce].expires_at {
            Some(Obstacle::Expired)
        } else {
            self.chain
                .unfunded
                .iter()
                .any(|it| *it != refund_address())
                .then_some(Obstacle::Unfunded)
        }
    }

    /// `then` hears whether the payment has succeeded, by this broadcast or by another.
    fn broadcast(&mut self, cause: TransferLog, then: impl FnOnce(&mut World, bool) + 'static) {
        let congestion = if self.goes_wrong() { self.rng.u64(..20) } else { 0 };
        self.mine(congestion, move |world| {
            let cheque = world.ledger.issued[&cause.nonce].clone();
            if world.ledger.find(cause.nonce).is_none() && world.now < cheque.expires_at {
                let can_revert = !matches!(world.scenario.rail, Rail::Foreign | Rail::Driver);
                let is_forked = world.has_forks() && world.is_stormy() && world.chance(50);
                let refund = world.ledger.refunds.get(&cause.nonce).cloned();
                let is_unfunded = refund.is_some() && world.is_wallet_empty();
                let transaction = cheque.transaction.clone();
                let succeeded = !(is_forked
                    || is_unfunded
                    || can_revert && world.goes_wrong() && world.chance(30));
                world.note(format_args!("executed {}: {succeeded}", cause.nonce));
                world.ledger.executions.push(Execution { cheque, at: world.now, succeeded });
                if let Some((payer, amount)) = refund.filter(|_| succeeded) {
                    world.repay(transaction, payer, amount);
                } else if succeeded {
                    world.history.transfers.push((world.now, cause));
                    world.history.count(&format!("paid by {:?}", world.scenario.rail));
                    world.tempt_thief(cause.nonce);
                }
            }
            let succeeded = world.ledger.find(cause.nonce).is_some_and(|it| it.succeeded);
            then(world, succeeded);
        });
    }
}
