//! Keeps a message that is past the limits from being taken apart.

use super::AgentCall;
use crate::common::*;
use crate::json::reserved::mark;
use crate::wire::arguments::{A2A_MESSAGE, A2A_TASK};

/// What a refusal needs of a message or a task.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Outline<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    task_id: Option<&'a RawValue>,
    context_id: Option<&'a RawValue>,
    role: Option<&'a RawValue>,
    /// Only a task has one. It says whether a payment is under way.
    status: Option<&'a RawValue>,
}

/// The message and the task as far as they may be read, and why they are refused if they are.
pub(super) fn within_limits(call: &AgentCall) -> ([Option<Cow<'_, str>>; 2], Option<Problem>) {
    let texts @ [message, task] = [call.message.as_deref(), call.task.as_deref()];
    if !call.is_oversized && A2A_MESSAGE.allows(message) && A2A_TASK.allows(task) {
        return (texts.map(|text| text.map(mark)), None);
    }
    let outline = |text| {
        let mut outline = serde_json::from_str::<Outline>(text).ok()?;
        outline.status = outline.status.filter(|status| A2A_MESSAGE.allows(Some(status.get())));
        Some(mark(&to_json(&outline)).into_owned().into())
    };
    let message = "A message is at most 4 MiB of JSON, 1024 levels deep and 10000 parts and members, \
                   and its task at most twice that. This call charged nothing.";
    let problem = Problem { message: message.into(), ..ProblemKind::ArgumentsTooLarge.into() };
    (texts.map(|text| text.and_then(outline)), Some(problem))
}
