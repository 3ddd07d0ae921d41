//! A request's path, in the one spelling that is matched and forwarded, and with what some other
//! server might yet make of it.

use crate::common::*;
use percent_encoding::percent_decode_str;
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Servers in a row may each decode a path once.
const MAX_DECODINGS: usize = 4;

/// Some servers split a path at these, or end it or a segment there.
const SEPARATORS: [char; 5] = ['/', '\\', ';', '?', '#'];

pub struct Path {
    pub segments: Vec<Segment>,
    pub has_trailing_slash: bool,
}

pub struct Segment {
    /// As it is forwarded.
    pub spelling: String,
    /// Decoded once, as a rule names it.
    pub text: String,
    /// What is left of it once all that any server ignores is gone.
    pub folded: String,
}

/// Parts a request's target into its path and its query, which keeps its `?`.
pub fn split_target(target: &str) -> (&str, &str) {
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    let is_web = |scheme: &str| ["http", "https"].iter().any(|it| scheme.eq_ignore_ascii_case(it));
    match path.split_once("://") {
        Some((scheme, rest)) if is_web(scheme) => {
            (rest.find('/').map_or("/", |at| &rest[at..]), query)
        }
        _ => (path, query),
    }
}

impl Path {
    /// The error completes a sentence about the path.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let mut path = Self { segments: Vec::new(), has_trailing_slash: false };
        for piece in text.strip_prefix('/').ok_or("must start with a slash")?.split('/') {
            let spelling = respell(piece).ok_or("has a % that two hex digits do not follow")?;
            path.has_trailing_slash = matches!(spelling.as_str(), "" | "." | "..");
            match spelling.as_str() {
                "" | "." => {}
                ".." => drop(path.segments.pop()),
                _ => path.segments.push(Segment::new(spelling)?),
            }
        }
        Ok(path)
    }

    pub fn spelling(&self) -> String {
        let mut text: String = self.segments.iter().flat_map(|it| ["/", &it.spelling]).collect();
        if self.has_trailing_slash {
            text.push('/');
        }
        text
    }
}

impl Segment {
    fn new(spelling: String) -> Result<Self, &'static str> {
        let text = decode(&spelling)?;
        let mut plain = simplify(&text);
        for decodings in 1.. {
            let next = simplify(&decode(&plain)?);
            if next == plain {
                break;
            } else if decodings == MAX_DECODINGS {
                return Err("is encoded over and over");
            }
            plain = next;
        }
        let climbs = |piece: &str| piece.contains("..") && piece.chars().all(|c| ". ".contains(c));
        if plain.split(SEPARATORS).flat_map(|it| it.split(':')).any(climbs) {
            return Err("hides a .. segment");
        }
        // IIS reads `%u002e` as a dot.
        if plain.split("%u").skip(1).any(|it| it.get(..4).is_some_and(|it| hex::decode(it).is_ok()))
        {
            return Err("has a %u escape");
        }
        // Windows drops the dots and spaces that end a name, and some routers trim a segment.
        let folded = plain.trim_start().trim_end_matches(['.', ' ']).into();
        Ok(Self { spelling, text, folded })
    }

    /// Whether some server may read it as another number of segments.
    pub fn is_elastic(&self) -> bool {
        self.folded.is_empty() || self.folded.contains(SEPARATORS)
    }

    /// Whether every server reads it as one segment, if it is the last.
    pub fn is_one_if_last(&self) -> bool {
        let stem = self.folded.split(SEPARATORS).next().unwrap_or_default();
        !self.folded.contains(['/', '\\']) && !stem.trim_matches(['.', ' ']).is_empty()
    }

    /// Whether some server may take it for `name`: as one of Windows' streams or short names, or at
    /// the path's end with a format such as `.json`.
    pub fn resembles(&self, name: &Self, is_last: bool) -> bool {
        let is_short_name = self.folded.split_once('~').is_some_and(|(start, rest)| {
            let letters = |text: &str| fold(text).chars().take(2).collect::<String>();
            rest.starts_with(|c: char| c.is_ascii_digit())
                && letters(start) == letters(&name.folded)
        });
        is_short_name
            || self.folded.strip_prefix(&name.folded).is_some_and(|rest| {
                rest.is_empty() || rest.starts_with(':') || (is_last && rest.starts_with('.'))
            })
    }

    /// A file server gives this file for its folder.
    pub fn is_index(&self) -> bool {
        matches!(self.folded.split(['.', ':']).next(), Some("index" | "default"))
    }
}

/// RFC 3986's normal form: only what must be escaped is, in upper case.
fn respell(piece: &str) -> Option<String> {
    let (mut spelling, mut bytes) = (String::new(), piece.bytes());
    while let Some(first) = bytes.next() {
        let mut digit = || char::from(bytes.next()?).to_digit(16);
        let byte = if first == b'%' { u8::try_from(digit()? * 16 + digit()?).ok()? } else { first };
        let is_unreserved = byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
        match is_unreserved || b"!$&'()*+,;=:@".contains(&first) {
            true => spelling.push(char::from(byte)),
            false => spelling += &format!("%{byte:02X}"),
        }
    }
    Some(spelling)
}

fn decode(text: &str) -> Result<String, &'static str> {
    let decoded = percent_decode_str(text).decode_utf8().or(Err("is not UTF-8"))?;
    if decoded.contains(char::is_control) {
        Err("has a control character")
    } else {
        Ok(decoded.into())
    }
}

/// Without the letter case, accents, widths and invisible marks that some file systems ignore.
fn simplify(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase().replace('+', " ");
    }
    let is_invisible = |c: char| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{feff}');
    let visible = text.nfkd().filter(|c| !is_combining_mark(*c) && !is_invisible(*c));
    let lookalike = |c| match c {
        '+' => ' ',
        '\u{2044}' | '\u{2215}' | '\u{2216}' => '/',
        c if char::is_whitespace(c) => ' ',
        c => c,
    };
    visible.flat_map(char::to_uppercase).flat_map(char::to_lowercase).map(lookalike).collect()
}
