//! The limits on what a buyer sends with a request, in every transport that reads it.

/// What the official MCP servers accept as a whole HTTP request.
const MAX_BYTES: usize = 4 << 20;
const MAX_DEPTH: usize = 1024;
/// Of the objects and lists that the engine takes apart, at some cost for each member.
const MAX_MEMBERS: usize = 10_000;

pub struct SizeLimit {
    bytes: usize,
    depth: usize,
    /// Counted in the outermost `levels`.
    members: usize,
    levels: usize,
}

pub const ARGUMENTS: SizeLimit =
    SizeLimit { bytes: MAX_BYTES, depth: MAX_DEPTH, members: MAX_MEMBERS, levels: 0 };
pub const META: SizeLimit = SizeLimit { levels: 1, ..ARGUMENTS };
/// Two levels reach a message's parts and metadata.
pub const A2A_MESSAGE: SizeLimit = SizeLimit { levels: 2, ..ARGUMENTS };
/// A task's history may hold the request twice, two levels further in.
pub const A2A_TASK: SizeLimit =
    SizeLimit { bytes: 2 * MAX_BYTES, depth: 2 * MAX_DEPTH, members: 2 * MAX_MEMBERS, levels: 4 };

impl SizeLimit {
    /// One pass that needs no memory. The text need not be valid JSON.
    pub fn allows(&self, json: Option<&str>) -> bool {
        let json = json.unwrap_or_default().as_bytes();
        if json.len() > self.bytes {
            return false;
        }
        let (mut at, mut in_string, mut depth, mut members) = (0, false, 0_usize, 1);
        while at < json.len() && depth <= self.depth && members <= self.members {
            match json[at] {
                b'"' => in_string = !in_string,
                b'\\' => at += 1,
                _ if in_string => {}
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth = depth.saturating_sub(1),
                b',' if depth <= self.levels => members += 1,
                _ => {}
            }
            at += 1;
        }
        depth <= self.depth && members <= self.members
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::prelude::*;

    #[test]
    fn each_limit_is_exact() {
        let long = |bytes: usize| format!(r#""{}""#, "x".repeat(bytes - 2));
        let deep = |levels| "[".repeat(levels) + &"]".repeat(levels);
        let wide = |members: usize| format!("[{}[0,0]]", "0,".repeat(members - 1));
        type Make = fn(usize) -> String;
        let cases: [(SizeLimit, Make, usize); 3] =
            [(ARGUMENTS, long, 4 << 20), (ARGUMENTS, deep, 1024), (META, wide, 10_000)];
        for (limit, make, most) in cases {
            assert!(limit.allows(Some(&make(most))));
            assert!(!limit.allows(Some(&make(most + 1))));
        }
    }

    #[test]
    fn what_is_in_a_string_is_not_counted() {
        let text = format!(r#"["\\", "\"{}"]"#, "[,".repeat(20_000));
        assert!(A2A_MESSAGE.allows(Some(&text)));
    }
}
