//! Performs a gate's effects, and makes some of them go wrong.

use crate::chain::RPC_URL;
use crate::checks::{RunLog, Violation};
use crate::http::FIRST_STREAM_END;
use crate::listeners::{Listener, WEBHOOK_URL};
use crate::scenario::{LEASE, Response, Runtime, Sabotage};
use crate::seller::Chore;
use crate::steps::Reply;
use crate::world::{Caller, World};
use farebox_core::host::BooksRequest;
use farebox_core::internals::json::to_json;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// Any effect. A struct is read much faster than a `Value`, and a seed reads hundreds.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Effect {
    pub id: Option<u32>,
    ms: Option<u64>,
    timeout_ms: Option<u64>,
    name: Option<String>,
    argument: Option<Box<RawValue>>,
    url: Option<String>,
    body: Option<String>,
    pub key: Option<String>,
    pub expected_version: Option<u64>,
    pub value: Option<String>,
    pub keep_ms: Option<u64>,
    pub request: Option<BooksRequest>,
}

impl Effect {
    pub fn is_for_store(&self) -> bool {
        self.key.is_some() || self.request.is_some()
    }

    pub fn is_write(&self) -> bool {
        let is_filing =
            matches!(self.request, Some(BooksRequest::Put { .. } | BooksRequest::Remove { .. }));
        self.value.is_some() || is_filing
    }

    /// Whether it is one of the sixteen that read all parts of the books.
    fn reads_a_part(&self) -> bool {
        let is_list = self.key.as_ref().is_some_and(|key| key.starts_with("farebox:books:"));
        !self.is_write() && (is_list || self.request.is_some())
    }

    fn listener(&self) -> Option<Listener> {
        match (self.name.as_deref(), self.url.as_deref()) {
            (Some("onEvent"), _) => Some(Listener::OnEvent),
            (_, Some(WEBHOOK_URL)) => Some(Listener::Webhook),
            _ => None,
        }
    }

    /// A process checks its node and the contracts there once, whatever it is asked to sell.
    fn asks_chain(&self) -> bool {
        let is_check = |body: &String| body.contains("eth_getCode") || body.contains("eth_chainId");
        self.url.as_ref().is_some_and(|url| url != WEBHOOK_URL)
            && !self.body.as_ref().is_some_and(is_check)
    }

    /// Whether it does more than sleep, use the store or put a question to the node.
    fn acts(&self) -> bool {
        let sends = |body: &String| {
            let call: Value = body.parse().unwrap();
            call["method"].as_str().is_none_or(|method| method.contains("send"))
        };
        self.name.is_some()
            || self.url.as_ref().is_some_and(|url| url != RPC_URL)
            || self.body.as_ref().is_some_and(sends)
    }
}

/// What becomes of an effect on its way there and back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fate {
    Answered,
    NeverSent,
    ReplyLost,
    /// The caller times out. The effect takes place at any time, even after that.
    Hung,
}

#[derive(Clone, Copy)]
pub struct Exchange {
    pub caller: Caller,
    pub fate: Fate,
}

pub fn http_reply(status: u16, body: &Value) -> Reply {
    Ok(format!(r#"{{"status":{status},"body":{}}}"#, to_json(&to_json(body))))
}

impl World {
    pub fn perform(&mut self, request: usize, process: usize, effect: Effect) {
        let Some(id) = effect.id else {
            let notification = effect.name.zip(effect.argument);
            return notification.iter().for_each(|(name, it)| self.notify(process, name, it));
        };
        let caller = Caller { request, effect: id };
        let is_resolve = matches!(self.chore_of(request), Some(Chore::Resolve(_)));
        if is_resolve && effect.listener().is_none() && effect.acts() {
            self.history.violations.push(Violation::ResolveActed);
        }
        if let Some(log) = self.history.requests.get_mut(request % FIRST_STREAM_END)
            && log.quiet_until > 0
        {
            log.has_asked_chain |= effect.asks_chain();
        }
        match (effect.ms, effect.name.as_deref()) {
            (Some(ms), _) => self.after(ms, move |world| world.reply(caller, Ok("null".into()))),
            (_, Some("run")) => self.run_tool(caller, &effect.argument.unwrap()),
            (_, Some("charged")) => {
                self.tell_charge(caller, effect.argument.unwrap().get().parse().unwrap())
            }
            (_, Some("ended")) => self.tell_end(caller),
            (_, Some("cut")) => self.cut_stream(caller),
            (_, Some("body")) => self.read_body(caller),
            (_, Some("hold")) => self.hold_body(caller),
            (_, Some("buyerLeft")) => self.tell_if_left(caller),
            _ => self.exchange(caller, process, effect),
        }
    }

    fn exchange(&mut self, caller: Caller, process: usize, effect: Effect) {
        let (is_store, timeout) = (effect.is_for_store(), effect.timeout_ms.unwrap());
        // Otherwise no pass that reads every part would get through a storm.
        let is_spared = effect.reads_a_part() && !self.chance(12);
        let mut fate = if is_spared { Fate::Answered } else { self.draw_fate(caller.request) };
        if is_store {
            fate = self.with_outages(process, &effect, fate);
        }
        if fate != Fate::Answered && is_store {
            self.history.disturb(caller.request);
            // A Worker has only a few seconds in which to try again.
            if let Some(Chore::Correct(sale)) = self.chore_of(caller.request) {
                self.sales[sale].is_uncorrected |= self.scenario.books.runtime == Runtime::Workerd;
            }
        }
        let exchange = Exchange { caller, fate };
        let is_settlement = effect.url.as_ref().is_some_and(|url| url.ends_with("/settle"));
        let no_verdict = move |world: &mut World, kind| match world.scenario.sabotage {
            Some(Sabotage::Pending) if is_settlement => {
                let refusal = json!({"success": false, "errorReason": "insufficient_funds"});
                world.reply(caller, http_reply(200, &refusal));
            }
            _ => world.reply(caller, Err(kind)),
        };
        let mut journey = 30;
        match exchange.fate {
            Fate::Answered if is_store => {}
            Fate::Answered => self.after(timeout, move |world| no_verdict(world, "timeout")),
            Fate::NeverSent => {
                return self.within(30, move |world| world.reply(caller, Err("unsent")));
            }
            Fate::ReplyLost => {
                self.within(timeout.min(3_000), move |world| no_verdict(world, "other"))
            }
            Fate::Hung => {
                journey = 2 * timeout;
                self.after(timeout, move |world| no_verdict(world, "timeout"));
            }
        }
        let (sent_at, life) = (self.now, self.processes[process].life);
        self.within(journey, move |world| {
            let body =
                || serde_json::from_str::<Value>(effect.body.as_deref().unwrap_or("null")).unwrap();
            let reply = match effect.url.as_deref() {
                _ if let Some(listener) = effect.listener() => {
                    let argument = effect.argument.as_ref().map(|it| it.get());
                    world.listen(listener, argument.or(effect.body.as_deref()).unwrap())
                }
                None if let Some(function) = &effect.name => {
                    let argument: Value = effect.argument.unwrap().get().parse().unwrap();
                    return world.facilitate(exchange, sent_at, function, &argument);
                }
                None => {
                    // If a dead process's write lands after its successor has looked, it waits for
                    // the sweep that any later payment brings.
                    if effect.is_write() && world.processes[process].life != life {
                        world.sweep_after_death(process);
                    }
                    Ok(world.use_store(caller.request, effect))
                }
                Some(RPC_URL) if let Some(refusal) = world.limit_rate() => refusal,
                Some(RPC_URL) => {
                    let errand = world.errands.get(&caller.request);
                    let request = errand.map_or(caller.request, |it| it.caller.request);
                    http_reply(200, &world.answer_node((request, sent_at), &body()))
                }
                Some(url) if world.scenario.facilitators > 0 => {
                    return world.call_own_facilitator(exchange, url, &body());
                }
                Some(url) if !world.scenario.rail.is_on_evm() => {
                    return world.facilitate(
                        exchange,
                        sent_at,
                        url.rsplit('/').next().unwrap(),
                        &body(),
                    );
                }
                Some(_) if is_settlement => return world.settle(exchange, sent_at, &body()),
                Some(_) => http_reply(200, &world.verify(&body())),
            };
            world.answer(exchange, reply);
        });
    }

    pub fn answer(&mut self, exchange: Exchange, reply: Reply) {
        if exchange.fate == Fate::Answered {
            self.within(30, move |world| world.reply(exchange.caller, reply));
        }
    }

    fn draw_fate(&mut self, request: usize) -> Fate {
        if !self.goes_wrong() {
            return Fate::Answered;
        }
        match self.rng.u8(..12) {
            0..3 => return Fate::NeverSent,
            3..6 => return Fate::ReplyLost,
            6..9 => return Fate::Hung,
            9 => {
                let duration = self.rng.u64(..3 * LEASE);
                self.freeze(request, duration);
            }
            10 => {
                self.after(0, move |world| world.kill(request));
                return Fate::NeverSent;
            }
            _ => self.within(60, move |world| world.kill(request)),
        }
        Fate::Answered
    }

    fn tell_if_left(&mut self, caller: Caller) {
        self.after(0, move |world| {
            let has_left = world.is_seen_to_have_left(caller.request);
            world.reply(caller, Ok(has_left.to_string()));
        });
    }

    /// The gate can know of a hang-up from now on, so nothing that it sends counts as delivered.
    pub fn is_seen_to_have_left(&mut self, request: usize) -> bool {
        let log = &mut self.history.requests[request];
        log.left_in_time |= log.has_left;
        let sabotage = self.scenario.sabotage;
        log.has_left
            && !matches!(sabotage, Some(Sabotage::HangUpOverHttp | Sabotage::HangUpOverMcp))
    }

    fn run_tool(&mut self, caller: Caller, context: &RawValue) {
        if self.scenario.rail.is_channel() {
            let context: Value = context.get().parse().unwrap();
            let sale = self.sale_with(context["idempotencyKey"].as_str().unwrap());
            self.attribute(caller.request, self.sales[sale].nonce);
            // Only the gate can tell such a buyer's next call from a new purchase.
            let is_impatient =
                self.history.requests[caller.request].sender.is_stock && self.chance(15);
            self.history.requests[caller.request].has_left |=
                is_impatient && self.scenario.response.is_none();
        }
        let (run, response) = (self.history.runs.len(), self.scenario.response);
        // A binding starts no handler for a buyer who has gone, and that costs a try.
        let is_skipped = response.is_some() && self.is_seen_to_have_left(caller.request);
        let fails =
            is_skipped || self.is_stormy() && self.chance(self.scenario.tool_failure_percent);
        let throws = self.rng.bool();
        let asked = response.is_none() && fails && !throws && run % 2 == 1;
        let is_final = !fails && matches!(response, None | Some(Response::Held));
        self.history.runs.push(RunLog {
            request: caller.request,
            is_final,
            asked,
            has_failed: fails,
            began_at: self.now,
            is_ready: false,
            usage: None,
            charge: None,
        });
        self.maybe_hang_up(caller.request, self.scenario.longest_run);
        if self.goes_wrong() {
            self.within(self.scenario.longest_run, move |world| world.kill(caller.request));
        }
        let length = self.rng.u64(1..=self.scenario.longest_run);
        self.history.runs[run].usage =
            self.scenario.is_metered().then(|| self.plan_usage(self.now + length));
        self.after(length, move |world| {
            world.history.runs[run].is_ready = response.is_none();
            let has_left = world.is_seen_to_have_left(caller.request);
            let reply = match response {
                Some(_) if is_skipped => Ok(json!({"disconnected": true}).to_string()),
                Some(kind) => world.head_of(kind, fails, has_left),
                None if !fails => {
                    Ok(json!([{"type": "text", "text": format!("output {run}")}]).to_string())
                }
                None if asked => Ok(json!({"resultType": "input_required"}).to_string()),
                None if throws => Err("other"),
                None => Ok(json!({"isError": true, "content": []}).to_string()),
            };
            if !fails && world.scenario.sabotage == Some(Sabotage::Holding) {
                world.history.requests[caller.request].first_byte_at = Some(world.now);
            }
            world.reply(caller, reply);
        });
    }
}
