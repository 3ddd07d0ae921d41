//! What a metered handler says and when, and a binding's side of a stream that is charged at its end.

use crate::chain::PRICE;
use crate::channels::DELAY;
use crate::checks::{Heard, History, Violation};
use crate::http::FIRST_STREAM_END;
use crate::scenario::{Response, Sabotage};
use crate::world::{Caller, World};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

/// A charge that comes this soon after the response counts. The manual allows 5 seconds, or a
/// quarter of one where the price is fixed.
const LATE: u64 = 3_000;
const LATE_AT_FIXED_PRICE: u64 = 200;
const TOO_LATE: u64 = 8_000;
/// Longer than it takes to notice a new total or a stream's end, and to record that.
const CHECKPOINT: u64 = 600;

/// What one run passes to `charge`.
pub struct Usage {
    /// Each running total, with the time at which it is given.
    totals: Vec<(u64, u64)>,
    /// When its response ends, and when the handler does.
    ends_at: u64,
    returns_at: u64,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Stop {
    Complete,
    Left,
    Failed,
    Cut,
}

/// A metered stream whose head has left.
pub struct Tab {
    opened_at: u64,
    /// As it was then: a latecomer's payment is valid for longer.
    shortest_sample: u64,
    stop: Option<(u64, Stop)>,
    /// The gate's call of `ended`.
    waiter: Option<Caller>,
    /// When the task that meters it ended, and whether that was by its death.
    closed: Option<(u64, bool)>,
}

impl Usage {
    fn said_by(&self, at: u64) -> Option<u64> {
        self.totals.iter().rfind(|(said_at, _)| *said_at <= at).map(|(_, total)| *total)
    }

    fn due_by(&self, at: u64) -> u64 {
        self.said_by(at).unwrap_or(0).min(PRICE)
    }
}

impl World {
    fn has_fixed_price(&self) -> bool {
        self.scenario.channels.is_some_and(|plan| !plan.has_upto)
    }

    /// No charge that is fixed sooner than this may stand for a whole run.
    fn shortest_sample(&self) -> u64 {
        self.scenario.validity_seconds * 100
    }

    /// For a run that begins now, and whose result or head is ready at `ready_at`.
    pub fn plan_usage(&mut self, ready_at: u64) -> Usage {
        // After a fault in so long a time, little could be said of its charge.
        let is_endless =
            self.is_stormy() && self.chance(if self.scenario.is_calm() { 50 } else { 5 });
        let flows_for = match self.rng.u8(..100) {
            _ if !self.scenario.has_streams() => 0,
            _ if is_endless && self.scenario.channels.is_some() => DELAY,
            _ if is_endless => 60_000,
            0..50 => 400,
            50..85 => 3_000,
            _ => 20_000,
        };
        let (now, ends_at) = (self.now, ready_at + self.rng.u64(flows_for * 4 / 5..=flows_for));
        let (is_silent, total) = (
            self.has_fixed_price() && self.chance(40),
            self.rng.choice([0, 1, 1_858, 20_000, PRICE]).unwrap(),
        );
        // Only an HTTP handler can go on after its response.
        let can_be_late = self.scenario.response.is_some();
        let running = |last: u64| {
            Vec::from_iter((1..=5).map(|step| (now + (ends_at - now) * step / 5, last * step / 5)))
        };
        let totals = match self.rng.u8(..16) {
            style if style == 0 || is_silent => Vec::new(),
            1 | 2 => vec![(now, total)],
            3..6 if is_endless => vec![(now, total)],
            3..6 if can_be_late => {
                let longest = self.rng.choice([LATE_AT_FIXED_PRICE, LATE]).unwrap();
                vec![(ends_at + self.rng.u64(1..longest), total)]
            }
            6 if can_be_late && self.is_stormy() => vec![(ends_at + TOO_LATE, total)],
            7 if self.is_stormy() => running(2 * PRICE),
            8.. => running(total),
            _ => vec![(ends_at, total)],
        };
        let returns_at = totals.last().map_or(ends_at, |(at, _)| ends_at.max(*at));
        Usage { totals, ends_at, returns_at }
    }

    /// Gives what the run has said, once it has returned or `wait` has passed.
    pub fn tell_charge(&mut self, caller: Caller, wait: u64) {
        let run = self.history.run_of(caller.request % FIRST_STREAM_END);
        let left =
            self.history.runs[run].usage.as_ref().unwrap().returns_at.saturating_sub(self.now);
        let is_hasty = self.scenario.sabotage == Some(Sabotage::LateCharge);
        self.after(if is_hasty { 0 } else { wait.min(left) }, move |world| {
            let usage = world.history.runs[run].usage.as_ref().unwrap();
            let (said, is_running) =
                (usage.said_by(world.now), world.now < usage.returns_at && !is_hasty);
            if caller.request < FIRST_STREAM_END {
                world.expect_charge(run, said, is_running);
            }
            world.reply(
                caller,
                Ok(said.map_or(json!(is_running.then_some(true)), Value::from).to_string()),
            );
        });
    }

    /// Notes what a run that is not a stream is to cost.
    fn expect_charge(&mut self, run: usize, said: Option<u64>, is_running: bool) {
        let (is_fixed, sample) = (self.has_fixed_price(), self.shortest_sample());
        let log = &mut self.history.runs[run];
        let usage = log.usage.as_ref().unwrap();
        if !log.is_ready {
            log.charge = said.map(|so_far| so_far.min(PRICE));
            let is_early = self.now < log.began_at + sample;
            self.history.violations.extend(is_early.then_some(Violation::Discounted));
            return self.history.count("metered runs past their deadline");
        }
        let in_time =
            usage.said_by(usage.ends_at + if is_fixed { LATE_AT_FIXED_PRICE } else { LATE });
        let is_late = in_time.is_some() && usage.returns_at > usage.ends_at;
        let unsaid = (is_fixed || !is_running).then_some(PRICE);
        log.charge = in_time.or(said).or(unsaid).filter(|charge| *charge <= PRICE);
        if log.charge.is_none() {
            (log.is_final, log.has_failed) = (false, true);
        } else if is_late {
            self.history.count("late charges");
        }
    }

    pub fn open_tab(&mut self, request: usize, process: usize, handle: &Value) {
        let run = self.history.run_of(request);
        let left =
            self.history.runs[run].usage.as_ref().unwrap().ends_at.saturating_sub(self.now).max(1);
        self.history.runs[run].is_final = true;

        let (opened_at, shortest_sample) = (self.now, self.shortest_sample());
        let tab = Tab { opened_at, shortest_sample, stop: None, waiter: None, closed: None };
        self.history.tabs.insert(request, tab);
        self.after(left, move |world| world.stop_tab(request, Stop::Complete));
        let scenario = &self.scenario;
        for (percent, stop) in [
            (scenario.hang_up_percent, Stop::Left),
            (scenario.tool_failure_percent / 2, Stop::Failed),
        ] {
            if self.is_early() && self.chance(percent) {
                self.within(left, move |world| world.stop_tab(request, stop));
            }
        }
        if self.is_early()
            && self.scenario.fault_percent > 0
            && self.chance(if left > 1_000 { 30 } else { 5 })
        {
            self.within(left, move |world| world.kill(request));
        }
        self.begin(FIRST_STREAM_END + request, process, "meterStream", handle);
    }

    fn stop_tab(&mut self, request: usize, stop: Stop) {
        let (tab, log) =
            (self.history.tabs.get_mut(&request).unwrap(), &mut self.history.requests[request]);
        let Some(stream) = self.streams.get_mut(&request).filter(|_| tab.stop.is_none()) else {
            return;
        };
        let stop = if log.has_left { Stop::Left } else { stop };
        tab.stop = Some((self.now, stop));
        (log.has_left, log.is_handed_over) = (stop == Stop::Left, stop == Stop::Complete);
        if stop != Stop::Complete {
            stream.heard = Heard::Status("cut stream".into());
        }
        let (waiter, is_closed) = (tab.waiter.take(), tab.closed.is_some());
        self.note(format_args!("#{request} stops: {stop:?}"));
        match waiter {
            _ if is_closed => self.close_stream(request),
            Some(caller) if stop != Stop::Cut => self.tell_end(caller),
            _ => {}
        }
    }

    pub fn tell_end(&mut self, caller: Caller) {
        let request = caller.request - FIRST_STREAM_END;
        let (output, tab) = (
            format!("output {}", self.history.run_of(request)),
            self.history.tabs.get_mut(&request).unwrap(),
        );
        let end = match tab.stop {
            None => return tab.waiter = Some(caller),
            Some((_, Stop::Complete)) => {
                let is_kept = self.scenario.response != Some(Response::Large);
                json!({"end": "complete", "body": is_kept.then(|| BASE64_STANDARD.encode(output))})
            }
            Some((_, Stop::Left)) => json!({"end": "left"}),
            Some(_) => json!({"end": "failed"}),
        };
        self.after(0, move |world| world.reply(caller, Ok(end.to_string())));
    }

    pub fn cut_stream(&mut self, caller: Caller) {
        self.stop_tab(caller.request - FIRST_STREAM_END, Stop::Cut);
        self.after(0, move |world| world.reply(caller, Ok("null".into())));
    }

    /// The task that meters a request's stream has ended. Gives whether the response may now be closed.
    pub fn close_tab(&mut self, request: usize, has_died: bool) -> bool {
        let Some(tab) = self.history.tabs.get_mut(&request) else { return true };
        tab.closed = Some((self.now, has_died));
        tab.stop.is_some()
    }

    /// Hears of each write of a tab's charge, which `judge_tabs` holds to what the handler said.
    pub fn note_tab(&mut self, sale: usize) {
        let (nonce, charge) = (self.sales[sale].nonce, self.sales[sale].last().amount.to());
        let (requests, runs) = (&self.history.requests, &mut self.history.runs);
        runs.iter_mut().rfind(|it| requests[it.request].sender.nonce == nonce).unwrap().charge =
            Some(charge);
    }

    pub fn judge_tabs(&mut self) {
        for request in Vec::from_iter(self.history.tabs.keys().copied()) {
            let nonce = self.history.requests[request].sender.nonce;
            let charge = self.sales[self.sale_of(nonce).unwrap()].last().amount.to();
            let (is_right, case) = match self.judge_tab(request, charge) {
                (false, _) if self.may_flow_on(request, charge) => {
                    (true, "flows on past its deadline")
                }
                (false, _) if charge == PRICE && self.has_silent_habit(request) => {
                    (true, "on a route that has shown a fixed price")
                }
                judged => judged,
            };
            self.history.violations.extend((!is_right).then_some(Violation::WrongStreamCharge));
            let rail = if self.scenario.channels.is_some() { "a channel" } else { "upto" };
            if charge == 0 || self.history.amounts.contains_key(&nonce) {
                self.history.count(&format!("tabs on {rail}: {case}"));
            }
        }
    }

    /// Whether `charge` is what the stream used, and the name of its case.
    fn judge_tab(&self, request: usize, charge: u64) -> (bool, &'static str) {
        let Tab { opened_at, stop, closed, .. } = self.history.tabs[&request];
        let usage = self.history.runs[self.history.run_of(request)].usage.as_ref().unwrap();
        let (closed_at, has_died) = closed.unwrap();
        let stop = stop.filter(|(at, _)| *at <= closed_at);
        let is_flat = usage.totals.is_empty() && matches!(stop, Some((_, Stop::Complete)));
        let mut said = usage.totals.iter().filter(|(at, _)| *at <= closed_at);
        let was_said = charge == 0
            || said.any(|(_, total)| charge == PRICE.min(*total))
            || is_flat && charge == PRICE;
        let recorded_by =
            |at: u64| if at > opened_at + CHECKPOINT { usage.due_by(at - CHECKPOINT) } else { 0 };
        let (least, most, case) = match stop {
            _ if self.history.requests[request].disturbed => (0, PRICE, "disturbed"),
            _ if has_died => {
                let least = recorded_by(stop.map_or(closed_at, |(at, _)| at));
                (least, PRICE, if least > 0 { "killed after a checkpoint" } else { "killed" })
            }
            None => return (false, "let go"),
            Some(_) if is_flat => (PRICE, PRICE, "whole, with nothing said"),
            Some((at, Stop::Complete)) => {
                let is_late = usage.returns_at > at && charge > 0;
                (
                    usage.due_by(at + LATE),
                    usage.due_by(at + TOO_LATE),
                    if is_late { "charged late" } else { "whole" },
                )
            }
            Some((at, stop)) => {
                let case = match stop {
                    Stop::Left => "left",
                    Stop::Failed => "failed",
                    _ if usage.said_by(at) > Some(PRICE) => "cut at its ceiling",
                    _ => "cut at its deadline",
                };
                let counts_for = if usage.said_by(at).is_some() { CHECKPOINT } else { TOO_LATE };
                (usage.due_by(at), usage.due_by(at + counts_for), case)
            }
        };
        (was_said && (least..=most).contains(&charge), case)
    }

    /// A stream that stops with nothing said costs the price, if earlier ones have shown that its
    /// route never says: one that was whole, or three that were not, and none that charged.
    fn has_silent_habit(&self, request: usize) -> bool {
        let History { tabs, runs, requests, .. } = &self.history;
        let usage = |request| runs[self.history.run_of(request)].usage.as_ref().unwrap();
        let (Some((stopped_at, Stop::Complete | Stop::Left | Stop::Cut)), Some((closed_at, _))) =
            (tabs[&request].stop, tabs[&request].closed)
        else {
            return false;
        };
        let (mut silence, mut has_charged) = (0, false);
        for (other, tab) in tabs.iter().filter(|(other, _)| **other != request) {
            let Some((at, stop)) = tab.stop.filter(|(at, _)| *at <= closed_at) else { continue };
            match usage(*other).said_by(at) {
                None if stop == Stop::Complete => silence += 3,
                None => silence += 1,
                Some(_) => {
                    let is_noted = tab.closed.is_some_and(|(at, died)| !died && at < stopped_at);
                    has_charged |= is_noted && !requests[*other].disturbed;
                }
            }
        }
        let is_silent = usage(request).said_by(stopped_at + LATE).is_none();
        self.has_fixed_price() && is_silent && silence >= 3 && !has_charged
    }

    /// At its deadline a stream is let go, if it has shown that it was priced once.
    fn may_flow_on(&self, request: usize, charge: u64) -> bool {
        let Tab { opened_at, shortest_sample, .. } = self.history.tabs[&request];
        let usage = self.history.runs[self.history.run_of(request)].usage.as_ref().unwrap();
        let watched_for = if charge == PRICE { 0 } else { shortest_sample };
        let (closed_at, _) = self.history.tabs[&request].closed.unwrap();
        let mut seen = [opened_at + CHECKPOINT, opened_at + watched_for]
            .into_iter()
            .filter_map(|at| usage.said_by(at));
        closed_at >= opened_at + watched_for
            && usage.said_by(closed_at).is_some()
            && seen.all(|total| total == charge)
    }

    /// Where nothing goes wrong, work that began in good time is paid for, however long it takes.
    pub fn judge_earnings(&mut self) {
        let scenario = &self.scenario;
        let is_prompt =
            !scenario.has_evm_relayer() && scenario.skews.0 >= -2_000 && !self.chain.was_unfunded;
        if !(scenario.is_calm() && scenario.stumble_percent == 0 && is_prompt) {
            return;
        }
        let is_unpaid = self.history.runs.iter().any(|run| {
            let log = &self.history.requests[run.request];
            let Some(signed) = self.chain.signed.get(&log.sender.nonce) else { return false };
            let life = scenario.validity_seconds * 1000;
            let is_in_time = run.began_at + life * 3 / 4 <= signed.valid_before.to::<u64>() * 1000;
            let is_owed = run
                .charge
                .map_or(!scenario.rail.is_metered() && !log.has_left, |charge| charge > 0);
            is_in_time && is_owed && !run.has_failed && self.chain.find(signed.nonce).is_none()
        });
        self.history.violations.extend(is_unpaid.then_some(Violation::WorkUnpaid));
    }
}
