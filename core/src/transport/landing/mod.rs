//! The pages that a person sees at a paid URL, and what the gate tells their script.
//!
//! The script holds no terms. It names the offer that was shown, and gets all that the wallet is to
//! sign (`signing`). Each reply to it then says what to do next (`note`).

mod command;
mod layout;
mod note;
mod offer;
mod page;
mod signing;
mod words;

pub use layout::Page;
pub use note::Note;
pub use page::{Visit, of_challenge, of_gate, of_problem, of_visit};
pub use signing::answer_script;

use crate::common::*;

/// Marks a request as the script's, and holds the [`Note`] of its reply.
pub const HEADER_PAGE: &str = "farebox-page";

/// JSON in printable ASCII with no apostrophe, which is safe in a header and in a shell's quotes.
fn plain_json(value: &impl Serialize) -> String {
    let mut plain = String::new();
    for unit in to_json(value).encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ b' '..=b'~') if byte != b'\'' => plain.push(byte.into()),
            _ => plain += &format!("\\u{unit:04x}"),
        }
    }
    plain
}

#[test]
fn plain_json_reads_back_the_same() {
    let text = "it's \\' \"$(id)\" \n\u{7f}\u{202e}é🎫";
    let plain = plain_json(&text);
    assert!(plain.bytes().all(|byte| (b' '..=b'~').contains(&byte) && byte != b'\''));
    assert_eq!(serde_json::from_str::<String>(&plain).unwrap(), text);
}
