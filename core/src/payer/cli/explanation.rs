//! One explanation, for a terminal or as JSON.

use crate::payer::Quote;
use crate::prelude::*;

/// It holds neither a signature nor a ticket, so it can be pasted into a bug report.
#[derive(Serialize)]
pub(crate) struct Explanation {
    kind: &'static str,
    title: String,
    facts: Vec<Fact>,
    verdict: &'static str,
    #[serde(rename = "problems")]
    defects: Vec<Defect>,
    /// What was not checked, or is odd and harmless.
    pub(super) notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) quote: Option<Quote>,
}

#[derive(Serialize)]
struct Fact {
    label: String,
    value: String,
}

#[derive(Serialize)]
struct Defect {
    code: String,
    message: String,
}

impl Explanation {
    pub(super) fn new(kind: &'static str, title: impl Into<String>) -> Self {
        let (facts, defects, notes) = Default::default();
        Self { kind, title: title.into(), facts, verdict: "", defects, notes, quote: None }
    }

    pub(super) fn fact(&mut self, label: &str, value: impl Into<Option<String>>) {
        let value = value.into().filter(|value| !value.is_empty());
        self.facts.extend(value.map(|value| Fact { label: label.into(), value }));
    }

    pub(super) fn defect(&mut self, code: &str, message: impl Into<String>) {
        self.defects.push(Defect { code: code.into(), message: message.into() });
    }

    pub(super) fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    pub(super) fn conclude(self, if_sound: &'static str, if_not: &'static str) -> Self {
        Self { verdict: if self.is_sound() { if_sound } else { if_not }, ..self }
    }

    pub fn is_sound(&self) -> bool {
        self.defects.is_empty()
    }

    pub fn text(&self) -> String {
        let width = self.facts.iter().map(|fact| fact.label.len()).max().unwrap_or(0);
        let mut lines = vec![self.title.clone()];
        lines.extend(self.facts.iter().map(|it| format!("  {:width$}  {}", it.label, it.value)));
        lines.push(format!("\n{}", self.verdict));
        lines.extend(self.defects.iter().map(|it| format!("  {}: {}", it.code, it.message)));
        lines.extend(self.notes.iter().map(|note| format!("Note: {note}")));
        lines.join("\n")
    }
}
