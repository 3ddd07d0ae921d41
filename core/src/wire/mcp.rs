//! Where x402 messages sit in MCP tool calls and results. Foreign JSON is passed through untouched.

use crate::common::*;

pub fn text_content(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}

pub fn error_result(text: &str) -> RawObject {
    RawObject::default().with("isError", &true).with("content", &text_content(text))
}

/// `challenge` is JSON text, as `JSON.stringify` prints it.
pub fn challenge_result(challenge: &RawValue) -> RawObject {
    RawObject::default()
        .with("isError", &true)
        .with("structuredContent", challenge)
        .with("content", &text_content(challenge.get()))
}

/// Reads what a tool returned: an object, or a list of content blocks.
pub fn read_result(text: &str) -> Option<RawObject> {
    match text.trim_start().starts_with('[') {
        true => Some(
            RawObject::default().with("content", serde_json::from_str::<&RawValue>(text).ok()?),
        ),
        false => RawObject::parse(text),
    }
}

/// Gives `structuredContent` an empty `content` beside it. `None` for what is no tool result.
pub fn with_content(result: RawObject) -> Option<RawObject> {
    match result.get("content") {
        Some(content) => content.get().starts_with('[').then_some(result),
        None => {
            result.get("structuredContent").is_some().then(|| result.with("content", &json!([])))
        }
    }
}

/// Whether every content block has the members without which runtimes refuse the whole result.
pub fn has_whole_blocks(result: &RawObject) -> bool {
    let is_whole = |block: &RawObject| {
        let starts = |key, first| block.get(key).is_some_and(|raw| raw.get().starts_with(first));
        match block.read("type") {
            Some("text") => starts("text", '"'),
            Some("image" | "audio") => starts("data", '"') && starts("mimeType", '"'),
            Some("resource_link") => starts("uri", '"') && starts("name", '"'),
            Some("resource") => starts("resource", '{'),
            other => other.is_some(),
        }
    };
    result.read::<Vec<&RawValue>>("content").is_some_and(|blocks| {
        blocks.iter().all(|block| RawObject::parse(block.get()).as_ref().is_some_and(is_whole))
    })
}

pub fn asks_for_input(result: &RawObject) -> bool {
    result.read("resultType") == Some("input_required")
}

/// A handle by which the client fetches the result later, as MCP 2025-11-25 or its successor has it.
pub fn is_task(result: &RawObject) -> bool {
    let has_id = |task: &RawObject| task.read::<String>("taskId").is_some();
    result.read("task").as_ref().is_some_and(has_id)
        || (result.read("resultType") == Some("task") && has_id(result))
}

pub fn is_error(result: &RawObject) -> bool {
    result.read("isError") == Some(true)
}

/// Adds to a result's `_meta`, keeping what the tool put there.
pub fn edit_meta(result: RawObject, edit: impl FnOnce(&mut RawObject)) -> RawObject {
    let mut meta = result.read("_meta").unwrap_or_default();
    edit(&mut meta);
    result.with("_meta", &meta)
}

/// A member of the `_meta` of a call's params or of a result.
pub fn meta_member(holder: &RawObject, key: &str) -> Option<Box<RawValue>> {
    holder.read::<RawObject>("_meta")?.get(key).map(ToOwned::to_owned)
}

/// The challenge in an error result: in `structuredContent`, or else in the first block's text.
pub fn challenge_in(result: &RawObject) -> Option<RawObject> {
    let is_challenge =
        |object: &RawObject| object.read::<serde_json::Number>("x402Version").is_some();
    let from_text = || {
        let blocks: Vec<&RawValue> = result.read("content")?;
        RawObject::parse(&RawObject::parse(blocks.first()?.get())?.read::<String>("text")?)
    };
    let structured = result.read("structuredContent").filter(is_challenge);
    structured.or_else(from_text).filter(|found| is_error(result) && is_challenge(found))
}
