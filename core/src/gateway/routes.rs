//! Finds the rule for a method and a path.
//!
//! A rule grants only the spelling that it names. It forbids every spelling that some server might
//! take for its own, wherever a broader rule would grant that for less.

use super::denial::GatewayDenial;
use super::path::{Path, Segment};
use super::rule::{Cost, GatewayRule, Subject};
use crate::common::*;

pub struct Pattern {
    /// `None` for any.
    pub method: Option<String>,
    /// `None` stands for any one segment.
    pub parts: Vec<Option<Segment>>,
    /// The name of each of those, in order.
    pub parameters: Vec<String>,
    /// It ends in `*`: any number of further segments, or none.
    pub has_tail: bool,
}

struct Route {
    rule: usize,
    pattern: Arc<Pattern>,
    /// Lower for a more specific path.
    rank: Vec<u8>,
    cost: Cost,
}

/// The most specific first.
pub struct Routes(Vec<Route>);

impl Pattern {
    /// The error completes a sentence about the rule.
    pub fn parse(method: Option<String>, text: &str) -> Result<Self, String> {
        if text.contains(['?', '#']) {
            return Err(
                "has a query. Rules match the path alone: price by the query with a function"
                    .into(),
            );
        }
        let path = Path::parse(text).map_err(|problem| format!("has a path that {problem}"))?;
        let mut segments = path.segments;
        let has_tail = segments.pop_if(|it| matches!(it.spelling.as_str(), "*" | "**")).is_some();
        let mut pattern = Self { method, parts: Vec::new(), parameters: Vec::new(), has_tail };
        for segment in segments {
            let text = segment.text.as_str();
            let name = text.strip_prefix(':').or_else(|| text.strip_prefix('{')?.strip_suffix('}'));
            let is_word =
                |it: &&str| it.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
            if let Some(name) = name.filter(is_word).or((text == "*").then_some("")) {
                let place = pattern.parts.len() + 1;
                let is_taken = name.is_empty() || pattern.parameters.iter().any(|it| it == name);
                pattern.parameters.push(if is_taken {
                    format!("segment{place}")
                } else {
                    name.into()
                });
                pattern.parts.push(None);
            } else if name.is_some() || text.contains(['*', '{', '}', '<', '>', '[', ']']) {
                return Err(format!(
                    "has the segment \"{text}\". A wildcard is a whole segment, as in /users/:id or /reports/*"
                ));
            } else if segment.is_elastic() {
                return Err(format!(
                    "has the segment \"{text}\", which servers read in different ways. Cover it with *"
                ));
            } else {
                pattern.parts.push(Some(segment));
            }
        }
        Ok(pattern)
    }

    /// Equal for two patterns that some server could not tell apart.
    pub fn identity(&self) -> String {
        let parts = self.parts.iter().map(|it| it.as_ref().map(|it| &it.folded));
        to_json(&(&self.method, Vec::from_iter(parts), self.has_tail))
    }

    pub fn is_literal(&self) -> bool {
        !self.has_tail && self.parameters.is_empty()
    }

    pub fn takes(&self, method: &str) -> bool {
        self.method.as_deref().is_none_or(|own| own == method || (own, method) == ("GET", "HEAD"))
    }

    pub fn matches(&self, path: &Path) -> bool {
        let fits = |(part, segment): (&Option<Segment>, &Segment)| {
            part.as_ref().is_none_or(|it| it.text == segment.text)
        };
        let (count, fixed) = (path.segments.len(), self.parts.len());
        (count == fixed || (count > fixed && self.has_tail))
            && self.parts.iter().zip(&path.segments).all(fits)
    }

    /// Whether a path that it matches stays within it, however a server reads that.
    fn contains_every_reading(&self, path: &Path) -> bool {
        let mut fixed = path.segments.iter().enumerate().take(self.parts.len());
        fixed.all(|(at, it)| {
            !it.is_elastic() || (at + 1 == path.segments.len() && it.is_one_if_last())
        })
    }

    /// Whether some server may read the path as one that this matches.
    fn may_match(&self, path: &Path) -> bool {
        for (at, part) in self.parts.iter().enumerate() {
            let Some(segment) = path.segments.get(at) else {
                return at + 1 == self.parts.len() && part.as_ref().is_some_and(Segment::is_index);
            };
            if segment.is_elastic() {
                return true;
            }
            let is_last = at + 1 == path.segments.len();
            if part.as_ref().is_some_and(|name| !segment.resembles(name, is_last)) {
                return false;
            }
        }
        // A script is run for any path beneath it.
        let is_file = matches!(self.parts.last(), Some(Some(name)) if name.folded.contains('.'));
        let next = path.segments.get(self.parts.len());
        self.has_tail || is_file || next.is_none_or(|it| it.is_elastic() || it.is_index())
    }

    fn rank(&self) -> Vec<u8> {
        let parts = self.parts.iter().map(|it| if it.is_some() { 1 } else { 2 });
        parts.chain([if self.has_tail { 3 } else { 0 }]).collect()
    }
}

impl Routes {
    pub fn new(rules: &[GatewayRule]) -> Self {
        let route = |(rule, it): (usize, &GatewayRule)| match &it.subject {
            Subject::Route(pattern) => {
                Some(Route { rule, rank: pattern.rank(), pattern: pattern.clone(), cost: it.cost })
            }
            _ => None,
        };
        let mut routes: Vec<_> = rules.iter().enumerate().filter_map(route).collect();
        routes.sort_by_key(|it| {
            let method = it.pattern.method.as_deref();
            (it.rank.clone(), method.is_none(), method == Some("GET"))
        });
        Self(routes)
    }

    /// Gives the rule's place in the plan.
    pub fn find(&self, method: &str, path: &Path) -> Result<usize, GatewayDenial> {
        let found = self.0.iter().find(|it| it.pattern.takes(method) && it.pattern.matches(path));
        let route = found.ok_or_else(no_rule)?;
        // Many handlers ignore the method, and a rule for any method has not said that this is safe.
        let is_rival = |other: &Route| {
            other.rank < route.rank
                && (other.pattern.takes(method) || route.pattern.method.is_none())
                && !route.cost.covers(other.cost)
                && other.pattern.may_match(path)
        };
        let is_sure = route.pattern.contains_every_reading(path) && !self.0.iter().any(is_rival);
        if is_sure || route.pattern.is_literal() {
            return Ok(route.rule);
        }
        let message = "The server could take this request for another, which has another price. \
                       Spell its method and path as they are published.";
        Err(GatewayDenial::new(400, "ambiguous_path", message))
    }
}

pub fn no_rule() -> GatewayDenial {
    GatewayDenial::new(404, "no_rule", "Nothing is offered for this method and path.")
}
