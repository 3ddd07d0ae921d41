//! An agent that repeats its call until it has a result, and the binding that it calls through.

use crate::process::Call;
use crate::scenario::{Body, Item, Protocol, Rail, Sabotage};
use crate::scheduler::Latch;
use crate::seller::{self, Answer, Content, Reply};
use crate::world::Sim;
use farebox_core::error::Error;
use farebox_core::internals::payer::{PayCall, ReplyHead};
use futures_lite::future::{or, pending};
use serde_json::{Value, json};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

const MAX_REDIRECTS: usize = 3;

/// The binding's side of a call.
pub struct Request {
    pub item: usize,
    url: String,
    latest: Option<Reply>,
    /// The seller has replied to a payment.
    pub is_answered: bool,
}

impl Request {
    pub fn new(item: usize) -> Self {
        Self { item, url: format!("https://shop.invalid/{item}"), latest: None, is_answered: false }
    }
}

#[derive(Debug, Clone)]
enum Outcome {
    /// The latest reply, if one came.
    Returned(Option<Reply>),
    Thrown(Error),
    Died,
    /// The buyer canceled, and did not wait for the call to end, as in Python.
    Abandoned,
}

pub async fn buy(sim: Sim, index: usize) {
    let (item, mut pause) = {
        let world = &mut *sim.world();
        (world.scenario.items[index], world.rng.u64(..world.scenario.spread))
    };
    // How often it calls once the faults have ended. A lost transfer takes minutes to rule out.
    let mut calm_tries = if item.conduct.would_serve() { 12 } else { 2 };
    while calm_tries > 0 {
        sim.sleep(pause).await;
        calm_tries -= usize::from(!sim.world().is_stormy());
        let call = Call::new(&sim, index);
        let outcome = attempt(&call, item).await;
        let world = &mut *sim.world();
        world.note(format_args!("#{} ends: {outcome:?}", call.id));
        if !matches!(outcome, Outcome::Abandoned) {
            world.channels.ended_calls.insert(call.id);
        }
        match outcome {
            Outcome::Returned(Some(reply)) if reply.is_cut => {
                world.history.count("cut bodies handed over");
                // A stream counts as delivered once it begins.
                world.history.items[index].repurchases += usize::from(item.body == Body::Stream);
            }
            Outcome::Returned(Some(reply)) if reply.is_result => {
                return world.history.count("results");
            }
            Outcome::Returned(Some(reply)) if reply.is_challenge => {
                return world.history.count("challenges handed over unpaid");
            }
            Outcome::Thrown(error) => {
                let rule = error.fields.get("rule").and_then(Value::as_str);
                world.history.count(rule.unwrap_or(&error.code));
                if error.fields.get("retryable") != Some(&json!(true)) {
                    // A payment that expired on its way has cost nothing.
                    let is_late = error.fields.get("reason") == Some(&json!("payment_expired"));
                    world.history.items[index].was_turned_away |= rule.is_none() && !is_late;
                    return;
                }
            }
            _ => {}
        }
        let longest = world.rng.choice([50, 3_000, 30_000, 150_000]).unwrap();
        let longest = if world.scenario.is_hasty && world.is_stormy() { 50 } else { longest };
        pause = world.rng.u64(..longest);
    }
    sim.world().history.items[index].was_turned_away = true;
}

/// Runs one call as a task of its own, since it may outlive its buyer's wait.
async fn attempt(call: &Arc<Call>, item: Item) -> Outcome {
    let outcome = Arc::new(Latch::default());
    let (running, ending) = (call.clone(), outcome.clone());
    call.sim.spawn(async move {
        let death = async {
            running.process.death.wait().await;
            Outcome::Died
        };
        let outcome = or(death, running.run(item)).await;
        // Without a key, nothing can tell that the end of a purchase never reached its buyer.
        let is_unheard =
            running.cancellation.get() == Some(false) || matches!(outcome, Outcome::Died);
        if is_unheard && running.has_detached.load(Relaxed) {
            running.count_repurchase();
        }
        ending.set(outcome);
    });
    let abandoned =
        async { if call.cancellation.wait().await { pending().await } else { Outcome::Abandoned } };
    or(abandoned, outcome.wait()).await
}

impl Call {
    async fn run(&self, item: Item) -> Outcome {
        let mut paid = false;
        for _ in 0..=MAX_REDIRECTS {
            let reply = self.send(None).await;
            if paid && self.request.lock().unwrap().latest.is_none() {
                // A paid redirect counts as delivered, whatever comes of following it.
                self.has_detached.store(false, Relaxed);
                self.count_repurchase();
            }
            paid &= !self.sim.world().is_sabotaged(Sabotage::ForgottenRedirects);
            paid = match self.process.payer.pay(self, &self.describe(item, reply, paid)).await {
                Ok(paid) => {
                    if let Some(stream) = paid.stream {
                        self.sim.world().history.count("streams");
                        let (sim, call) = (self.sim.clone(), Call::new(&self.sim, 0));
                        sim.spawn(async move {
                            or(
                                call.process.death.wait(),
                                call.process.payer.end_stream(&*call, &stream),
                            )
                            .await
                        });
                    }
                    paid.is_sent
                }
                Err(error) => return Outcome::Thrown(error),
            };
            let mut request = self.request.lock().unwrap();
            match request.latest.as_ref().and_then(|reply| reply.location.clone()) {
                Some(location) => request.url = location,
                None => break,
            }
        }
        Outcome::Returned(self.request.lock().unwrap().latest.clone())
    }

    fn count_repurchase(&self) {
        let index = self.request.lock().unwrap().item;
        self.sim.world().history.items[index].repurchases += 1;
    }

    pub fn describe(&self, item: Item, reply: Value, paid_before: bool) -> PayCall {
        let Request { item: index, url, .. } = &*self.request.lock().unwrap();
        let request = match item.protocol {
            Protocol::Mcp => {
                json!({"mcp": {"name": "forecast", "arguments": "{}", "metaKeys": []}})
            }
            Protocol::Http => json!({"http": {"method": "GET", "bodyHash": "", "headerNames": []}}),
            Protocol::A2a => json!({"a2a": {"message": r#"{"parts":[]}"#}}),
        };
        let call = json!({
            "request": request,
            "reply": reply,
            "seller": url,
            "idempotencyKey": item.has_key.then(|| format!("order-{index}")),
            "paidBefore": paid_before,
            "cancelable": true,
        });
        serde_json::from_value(call).unwrap()
    }

    /// Sends the request, with whatever the payer adds to it, and reports what came back.
    pub async fn send(&self, resend: Option<Value>) -> Value {
        let resend = resend.unwrap_or_default();
        let (index, url) = {
            let mut request = self.request.lock().unwrap();
            request.latest = None;
            (request.item, resend["url"].as_str().unwrap_or(&request.url).to_owned())
        };
        let message = seller::message_in(&resend["attach"]);
        let (payment, is_paid) = (message.as_ref().and_then(seller::payment_in), message.is_some());
        match (&payment, &message) {
            (Some(payment), _) => self.sim.world().check_recorded(index, payment.id()),
            (_, Some(message)) => self.sim.world().check_voucher(self.id, index, message),
            _ => {}
        }
        let (id, timeout) = (self.id, resend["timeoutMs"].as_u64().unwrap_or(10_000));
        let reply = self.remote(timeout, move |world| {
            let item = world.scenario.items[index];
            let (reply, work) = if item.rail == Rail::Channel && payment.is_none() {
                let (mut reply, cost) = world.sell_on_channel(index, message.as_ref());
                message.iter().for_each(|message| world.note_cost(message, cost));
                if is_paid && reply.is_challenge && world.is_sabotaged(Sabotage::UnheardRefusals) {
                    reply = seller::reply_with(item, Answer::Result(Default::default()), None);
                }
                (reply, if is_paid { world.rng.choice([10, 10, 2_000, 7_000]).unwrap() } else { 0 })
            } else {
                world.sell(index, &url, payment)
            };
            world.note(format_args!("#{id} calls {url}, paying: {is_paid}: {reply:?}"));
            (reply, work)
        });
        let Ok(reply) = reply.await else { return json!({"error": "{}"}) };
        let excerpt = excerpt_of(&reply, is_paid);
        let reads = !self.sim.world().is_sabotaged(Sabotage::UnreadBodies);
        if reply.is_cut && excerpt["maxLength"] != 0 && reads {
            self.sim.world().history.count("cut bodies taken for lost replies");
            return json!({"error": "{}"});
        }
        let observed = reply.observed(&excerpt);
        let mut request = self.request.lock().unwrap();
        request.is_answered |= is_paid;
        request.latest = Some(reply);
        observed
    }
}

/// Asks the payer how much of a reply to read.
fn excerpt_of(reply: &Reply, is_paid: bool) -> Value {
    let head = match &reply.content {
        Content::Response(it) => {
            json!({"http": {"status": it["status"], "headers": it["headers"], "isPaid": is_paid}})
        }
        Content::ToolResult(it) => json!({"toolError": it["isError"] == true}),
        Content::Task(_) => return Value::Null,
    };
    json!(serde_json::from_value::<ReplyHead>(head).unwrap().excerpt())
}

impl Reply {
    /// What a binding reports, given what the payer has asked for.
    fn observed(&self, excerpt: &Value) -> Value {
        let (Content::Response(whole) | Content::ToolResult(whole) | Content::Task(whole)) =
            &self.content;
        let mut seen = whole.clone();
        if excerpt["withDetails"] == false {
            seen.as_object_mut()
                .unwrap()
                .retain(|key, _| key != "body" && key != "structuredContent");
        }
        if let Some(Value::String(text)) = seen.pointer_mut("/content/0/text") {
            text.truncate(excerpt["maxLength"].as_u64().unwrap() as usize);
        }
        match self.content {
            Content::Response(_) => seen,
            _ => json!({"result": seen.to_string()}),
        }
    }
}
