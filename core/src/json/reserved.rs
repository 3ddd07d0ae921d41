//! serde_json keeps one key for itself: `Value` takes an object that starts with it for the JSON in
//! its string, and `RawValue` refuses to hold one. So that a buyer's or a tool's JSON may use that
//! key, it carries a mark while it is in the engine.

use crate::prelude::*;

pub(crate) const RESERVED_KEY: &str = "$serde_json::private::RawValue";

/// It ends in a noncharacter, which JSON writes as it is, however often the text is quoted.
const MARKED_KEY: &str = "$serde_json::private::RawValue\u{fdd0}";

/// For JSON on its way in. It knows the spelling of every binding's encoder.
pub fn mark(json: &str) -> Cow<'_, str> {
    match json.contains(RESERVED_KEY) {
        true => json.replace(&format!("{RESERVED_KEY}\""), &format!("{MARKED_KEY}\"")).into(),
        false => json.into(),
    }
}

/// For text on its way out.
pub fn unmark(text: String) -> String {
    if text.contains(MARKED_KEY) { text.replace(MARKED_KEY, RESERVED_KEY) } else { text }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::{RawObject, to_json};

    #[test]
    fn a_marked_key_can_be_held_and_comes_out_as_it_went_in() {
        let text = r#"{"KEY":{"KEY":"KEY"},"text":"{\"KEY\":1}"}"#.replace("KEY", RESERVED_KEY);
        let held = RawObject::parse(&mark(&mark(&text))).unwrap();
        assert_eq!(unmark(to_json(&held)), text);
    }
}
