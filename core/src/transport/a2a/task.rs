//! The task that answers a message, in the buyer's version of A2A.

use super::conversation::Conversation;
use crate::common::*;
use crate::json::reserved::mark;
use crate::wire::a2a::EXTENSION_URIS;

/// A name in A2A 0.3, and in 1.0.
type Name = (&'static str, &'static str);

/// The states of a task.
pub(super) const WORKING: Name = ("working", "TASK_STATE_WORKING");
pub(super) const INPUT_REQUIRED: Name = ("input-required", "TASK_STATE_INPUT_REQUIRED");
pub(super) const COMPLETED: Name = ("completed", "TASK_STATE_COMPLETED");
pub(super) const FAILED: Name = ("failed", "TASK_STATE_FAILED");

impl Conversation {
    pub fn task(
        &self,
        host: &dyn Host,
        state: Name,
        text: &str,
        metadata: &RawObject,
    ) -> RawObject {
        let message = self
            .object("message")
            .with("messageId", &random_id(host))
            .with("taskId", &self.task_id)
            .with("contextId", &self.context_id)
            .with("role", self.spell(("agent", "ROLE_AGENT")))
            .with("parts", &self.text_parts(text))
            .with("extensions", &EXTENSION_URIS)
            .with("metadata", metadata);
        let status = RawObject::default()
            .with("state", self.spell(state))
            .with("message", &message)
            .with("timestamp", &iso_time(host.now()));
        self.object("task")
            .with("id", &self.task_id)
            .with("contextId", &self.context_id)
            .with("status", &status)
            .with("history", &self.history())
    }

    /// Reads what `fulfill` returned: text, or a list of artifacts. `None` if it is neither.
    pub fn artifacts(&self, returned: &str) -> Option<Vec<RawObject>> {
        let artifacts = match serde_json::from_str::<String>(returned) {
            Ok(text) => vec![RawObject::default().with("parts", &self.text_parts(&text))],
            Err(_) => serde_json::from_str(&mark(returned)).ok()?,
        };
        let complete = |(index, artifact): (usize, RawObject)| {
            artifact.get("parts").filter(|parts| parts.get().starts_with('['))?;
            Some(match artifact.read::<String>("artifactId") {
                Some(id) if !id.is_empty() => artifact,
                _ => artifact.with("artifactId", &format!("result-{}", index + 1)),
            })
        };
        artifacts.into_iter().enumerate().map(complete).collect()
    }

    fn text_parts(&self, text: &str) -> Vec<RawObject> {
        vec![self.object("text").with("text", text)]
    }

    /// Only A2A 0.3 has a `kind`.
    fn object(&self, kind: &str) -> RawObject {
        RawObject::default().with_some("kind", (!self.is_a2a_1).then_some(kind))
    }

    fn spell(&self, (old, new): Name) -> &'static str {
        if self.is_a2a_1 { new } else { old }
    }
}
