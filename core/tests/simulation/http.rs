//! A binding's side of a paid HTTP request: its body, the handler's response, and a stream's end.

use crate::buyer::{Role, Sender};
use crate::channels::buyer::shown_in;
use crate::checks::Heard;
use crate::scenario::{Response, SKEW, Sabotage};
use crate::steps::Reply;
use crate::world::{Caller, World};
use base64::prelude::{BASE64_STANDARD, Engine};
use farebox_core::internals::json::to_json;
use serde_json::{Value, json};

/// The task that reports the end of request `n`'s stream has this number plus `n`.
pub const FIRST_STREAM_END: usize = 2_000_000;

/// Longer than the store needs to record a stream's start and its end.
const RECORDING: u64 = 1_000;

/// A response whose head has left, and whose end the buyer has not yet seen.
pub struct Stream {
    pub process: usize,
    /// What the buyer hears when the response is closed.
    pub heard: Heard,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum End {
    Complete,
    Left,
    Failed,
}

pub fn request_with(payment: &Value) -> Value {
    json!({
        "method": "POST",
        "origin": "https://shop.example",
        "target": "/forecast",
        "headers": [["payment-signature", BASE64_STANDARD.encode(to_json(payment))]],
    })
}

fn header<'a>(reply: &'a Value, name: &str) -> Option<&'a str> {
    let headers = reply["headers"].as_array().unwrap();
    headers.iter().find(|pair| pair[0] == name).and_then(|pair| pair[1].as_str())
}

fn decode(text: &str) -> String {
    String::from_utf8(BASE64_STANDARD.decode(text).unwrap()).unwrap()
}

impl World {
    pub fn read_body(&mut self, caller: Caller) {
        self.within(30, move |world| {
            let log = &world.history.requests[caller.request];
            let Sender { asks_for, role, .. } = log.sender;
            let is_other =
                role == Role::AsksForMore && world.scenario.sabotage != Some(Sabotage::Body);
            let body = [asks_for as u8 + if is_other { 100 } else { 0 }; 32];
            let read = match log.has_left {
                true => Value::Null,
                false => json!({"length": 1, "digest": BASE64_STANDARD.encode(body)}),
            };
            world.reply(caller, Ok(read.to_string()));
        });
    }

    /// The head of a handler's response. One that `fails` throws, or has a status of its own.
    pub fn head_of(&mut self, kind: Response, fails: bool, has_left: bool) -> Reply {
        if fails && self.rng.bool() {
            return Err("other");
        }
        let status = if fails { self.rng.choice([402, 404, 500]).unwrap() } else { 200 };
        let content_type = if kind == Response::Feed { "text/event-stream" } else { "text/plain" };
        let head = json!({"status": status, "headers": [["content-type", content_type]]});
        Ok(json!({"head": head, "disconnected": has_left}).to_string())
    }

    /// Keeps the handler's body back, until it ends, grows too large or turns out to be a stream.
    pub fn hold_body(&mut self, caller: Caller) {
        let run = self.history.run_of(caller.request);
        if self.goes_wrong() {
            (self.history.runs[run].is_final, self.history.runs[run].has_failed) = (false, true);
            return self.within(50, move |world| world.reply(caller, Err("other")));
        }
        self.within(50, move |world| {
            world.history.runs[run].is_ready = true;
            let mut held = match world.scenario.response.unwrap() {
                Response::Held => {
                    json!({"until": "end", "body": BASE64_STANDARD.encode(format!("output {run}"))})
                }
                Response::Large => json!({"until": "limit"}),
                Response::Stream | Response::Feed => json!({"until": "gaveUp"}),
            };
            held["disconnected"] = world.is_seen_to_have_left(caller.request).into();
            world.reply(caller, Ok(held.to_string()));
        });
    }

    /// Sends what the gate has decided on.
    pub fn respond(&mut self, request: usize, process: usize, reply: &Value) {
        if self.scenario.rail.is_channel() {
            let [receipt, challenge] = ["payment-response", "payment-required"].map(|name| {
                header(reply, name).map_or(Value::Null, |it| decode(it).parse().unwrap())
            });
            self.history.requests[request].shown = shown_in(&receipt, &challenge);
        }
        let heard = if let Some(code) = header(reply, "farebox-status") {
            assert_ne!(reply["status"], 402, "{reply}");
            let heard = Heard::Status(code.into());
            let notice = heard.is_refunded().then(|| decode(reply["body"].as_str().unwrap()));
            self.history.requests[request].refund_notice = notice;
            heard
        } else if reply["status"] == 402 {
            let challenge = decode(header(reply, "payment-required").unwrap());
            Heard::from_challenge(&challenge.parse().unwrap())
        } else {
            assert!(
                reply["status"] == 200 && header(reply, "payment-response").is_some(),
                "{reply}"
            );
            let own = || format!("output {}", self.history.run_of(request));
            let text = reply["body"].as_str().map_or_else(own, decode);
            let source = if reply["body"].is_null() { "the handler" } else { "the store" };
            self.history.count(&format!("{:?} from {source}", self.scenario.response.unwrap()));
            Heard::Output(text)
        };
        match reply.get("stream") {
            Some(handle) => self.stream(request, process, heard, handle.clone()),
            None => self.hear(request, Some(heard)),
        }
    }

    fn stream(&mut self, request: usize, process: usize, heard: Heard, handle: Value) {
        self.history.requests[request].first_byte_at.get_or_insert(self.now);
        self.streams.insert(request, Stream { process, heard });
        if handle.get("metered").is_some() {
            return self.open_tab(request, process, &handle);
        }
        let longest = self.scenario.longest_run;
        if self.goes_wrong() {
            self.within(longest, move |world| world.kill(request));
        }
        self.maybe_hang_up(request, longest);
        let began_at = self.now;
        self.within(longest, move |world| world.end_stream(request, began_at, &handle));
    }

    fn end_stream(&mut self, request: usize, began_at: u64, handle: &Value) {
        let fails = self.is_early() && self.chance(self.scenario.tool_failure_percent);
        let Some(stream) = self.streams.get_mut(&request) else { return };
        let end = match (self.history.requests[request].has_left, fails) {
            (true, _) => End::Left,
            (_, true) => End::Failed,
            _ => End::Complete,
        };
        let Heard::Output(output) = &stream.heard else { unreachable!("only results stream") };
        let report = match end {
            End::Complete if self.scenario.sabotage != Some(Sabotage::StreamEnd) => {
                json!({"stream": handle, "end": "complete", "body": BASE64_STANDARD.encode(output)})
            }
            End::Failed => json!({"stream": handle, "end": "failed"}),
            _ => json!({"stream": handle, "end": "left"}),
        };
        if end != End::Complete {
            stream.heard = Heard::Status("cut stream".into());
        }
        let process = stream.process;

        // One payment buys one connection to a feed. Any other stream may be run again once it is
        // cut, or has outlasted `maxTimeoutSeconds` by any replica's clock.
        let is_feed = self.scenario.response == Some(Response::Feed);
        let (least, most) = self.scenario.skews;
        let length = self.now - began_at + least.abs_diff(most) + RECORDING;
        let is_given = end == End::Complete || (is_feed && end == End::Left);
        // A gate that was started before the latecomer has the shorter `maxTimeoutSeconds`.
        let added = self.history.latecomer.map_or(0, |_| SKEW);
        let longest = self.scenario.validity_seconds * 1000 - added;
        let run = self.history.run_of(request);
        self.history.runs[run].is_final = is_given && (is_feed || length < longest);
        let log = &mut self.history.requests[request];
        log.is_handed_over = is_given;
        if is_feed && end == End::Failed && log.sender.is_anonymous {
            self.history.count("failed feeds of anonymous payments");
        }
        self.history.count(&format!("{:?} ends: {end:?}", self.scenario.response.unwrap()));
        self.begin(FIRST_STREAM_END + request, process, "endStream", &report);
    }

    /// The gate has heard of the end, so the response can be closed.
    pub fn close_stream(&mut self, request: usize) {
        let stream = self.streams.remove(&request).unwrap();
        self.hear(request, Some(stream.heard));
    }
}
