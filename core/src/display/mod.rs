//! Shows a stranger's text to a person, as text.

mod table;

pub use table::Table;

use crate::prelude::*;

/// It shows nothing itself, and may hide or reorder what stands near it. The joiners are allowed,
/// since Persian and emoji need them.
pub fn is_hidden(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}' | '\u{200e}' | '\u{200f}'
            | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}'
            | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// A stranger's text, with a mark in place of each hidden character.
pub fn visible(text: &str) -> String {
    text.replace(is_hidden, "\u{fffd}")
}
