//! The `pass` option: for how long one payment opens which tools.

use crate::common::*;
use crate::options::Switch;

const YEAR_SECONDS: u64 = 366 * 24 * 60 * 60;

options! {
    /// One payment buys a period, in which its wallet calls by signing in.
    pub struct PassOptions {
        seconds: Whole<1, YEAR_SECONDS> = "how long a pass lasts, such as 86400 for a day",
        /// The most calls in that time, the first included. Default: any number.
        calls: Option<Whole<2, 1_000_000_000>>,
        /// Tools whose passes have one name share them.
        name: Option<String>,
    }
}

/// The option as a gate or a tool has it.
pub type PassOption = Setting<Switch<PassOptions>>;

#[derive(Clone)]
pub struct PassPlan {
    pub seconds: u64,
    pub calls: Option<u64>,
    pub(super) reach: Reach,
}

/// The tools that share a pass.
#[derive(Clone)]
pub(super) enum Reach {
    Named(String),
    /// Those of a gate, which is known only by a hash of what it sells.
    Gate(B256),
    OneTool,
}

impl PassPlan {
    /// `gate` is that hash, if the option is a gate's. `None` for `false`.
    pub(crate) fn read(given: &PassOption, gate: Option<B256>) -> Result<Option<Self>, Error> {
        let Some(PassOptions { seconds, calls, name }) = &given.value.0 else { return Ok(None) };
        if seconds.0 == 0 {
            return Err(given.error("needs its length, as in { \"seconds\": 86400 }"));
        }
        let reach = match name.clone().filter(|name| !name.is_empty()) {
            Some(name) => Reach::Named(name),
            None => gate.map_or(Reach::OneTool, Reach::Gate),
        };
        Ok(Some(Self { seconds: seconds.0, calls: calls.map(|it| it.0), reach }))
    }

    /// Whether the tool's own name is all that tells its passes from others.
    pub(crate) fn is_for_one_tool(&self) -> bool {
        matches!(self.reach, Reach::OneTool)
    }
}
