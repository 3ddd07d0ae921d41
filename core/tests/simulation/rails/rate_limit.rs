//! A node's rate limit, which comes in spells and in each provider's form.

use crate::effects::http_reply;
use crate::steps::Reply;
use crate::world::World;
use serde_json::json;

impl World {
    /// The refusal of a request that comes during a spell.
    pub fn limit_rate(&mut self) -> Option<Reply> {
        if self.pool.limited_until <= self.now && self.goes_wrong() && self.chance(10) {
            let longest = self.rng.choice([300, 3_000, 20_000]).unwrap();
            self.pool.limited_until = self.now + self.rng.u64(1..longest);
            self.history.count("rate limits");
        }
        let left = self.pool.limited_until.checked_sub(self.now).filter(|left| *left > 0)?;
        let error = |code: i64, message| json!({"error": {"code": code, "message": message}});
        Some(match self.rng.u8(..4) {
            0 => http_reply(200, &error(-32016, "over rate limit")),
            1 => http_reply(429, &error(429, "Your app has exceeded its capacity.")),
            2 => Ok(json!({"status": 429, "body": "Slow down"}).to_string()),
            _ => {
                let headers = [("retry-after", left.div_ceil(1000).to_string())];
                Ok(json!({"status": 429, "headers": headers, "body": ""}).to_string())
            }
        })
    }
}
