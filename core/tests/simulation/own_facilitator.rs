//! Our own facilitator in the model's place. Its effects go wrong as the gates' do.

use crate::effects::{Exchange, http_reply};
use crate::http::FIRST_STREAM_END;
use crate::world::World;
use serde_json::{Value, json};

/// Above the number of any buyer's request.
const FIRST_REQUEST: usize = 1_000_000;

impl World {
    pub fn call_own_facilitator(&mut self, exchange: Exchange, url: &str, body: &Value) {
        let request = FIRST_REQUEST + self.errands.len();
        let process = self.scenario.gates + self.rng.usize(..self.scenario.facilitators);
        self.note(format_args!("#{request} from #{} calls {url}", exchange.caller.request));
        self.errands.insert(request, exchange);
        let call = json!({"method": "POST", "target": url, "body": body.to_string()});
        self.begin(request, process, "http", &call);
    }

    pub fn hear_own_facilitator(&mut self, exchange: Exchange, reply: Option<&Value>) {
        let Some(reply) = reply else { return self.answer(exchange, Err("other")) };
        let verdict: Value = serde_json::from_str(reply["body"].as_str().unwrap()).unwrap();
        if verdict["success"] == true && self.chore_of(exchange.caller.request).is_none() {
            let nonce =
                self.history.requests[exchange.caller.request % FIRST_STREAM_END].sender.nonce;
            self.history.successes.push(nonce);
            self.history.count("settled by our facilitator");
        }
        self.answer(exchange, http_reply(reply["status"].as_u64().unwrap() as u16, &verdict));
    }
}
