//! One spelling for all texts of the same JSON value. Stored payments hold hashes of it, so it must
//! never change. It is written while it is read: a tree of values can be a hundred times larger.

use super::print_string;
use crate::json::reserved::RESERVED_KEY;
use crate::prelude::*;
use core::fmt::{self, Write};
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

/// A value that has no others inside it.
#[derive(Clone, Copy)]
pub enum Leaf<'a> {
    Text(&'a str),
    Number(f64),
}

/// Text that cannot be read stands for itself.
pub fn canonical(text: &str) -> String {
    canonical_without(text, &|_| false)
}

/// As [`canonical`], with a question mark for each value that `is_left_out`.
pub fn canonical_without(text: &str, is_left_out: &dyn Fn(Leaf) -> bool) -> String {
    let write = |json: &str, mark: &str| {
        let mut writer = Writer { text: String::with_capacity(json.len() + 1), is_left_out };
        writer.text += mark;
        let mut reader = serde_json::Deserializer::from_str(json);
        (&mut writer).deserialize(&mut reader).and_then(|()| reader.end()).ok()?;
        Some(writer.text)
    };
    // The space keeps a respelt text apart from any that was read as it is.
    let respelt = || write(&respell_lone_surrogates(text), " ");
    write(text, "").or_else(respelt).unwrap_or_else(|| text.to_owned())
}

/// A Rust string cannot hold a lone surrogate, so each becomes a NUL and its code, as does a NUL.
fn respell_lone_surrogates(mut rest: &str) -> String {
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let mut text = String::new();
    while let Some(at) = rest.find('\\') {
        text += &rest[..at];
        rest = &rest[at..];
        let (length, code) = match (unit(rest), rest.get(6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, None),
            (Some(code @ (0 | 0xd800..0xe000)), _) => (6, Some(code)),
            _ => (rest.chars().take(2).map(char::len_utf8).sum(), None),
        };
        text += &code.map_or_else(|| rest[..length].into(), |code| format!("\\u0000{code:04x}"));
        rest = &rest[length..];
    }
    text + rest
}

struct Writer<'a> {
    text: String,
    is_left_out: &'a dyn Fn(Leaf) -> bool,
}

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl Writer<'_> {
    fn string<E: Error>(&mut self, string: &str) -> Result<(), E> {
        if string == RESERVED_KEY {
            return Err(E::custom("a reserved key"));
        }
        print_string(string, &mut self.text);
        Ok(())
    }

    fn number<E: Error>(&mut self, value: f64, spelling: &dyn fmt::Display) -> Result<(), E> {
        let spelling = if (self.is_left_out)(Leaf::Number(value)) { &'?' } else { spelling };
        write!(self.text, "{spelling}").map_err(E::custom)
    }

    /// Every item is written with a comma after it.
    fn close(&mut self, bracket: char) {
        if self.text.ends_with(',') {
            self.text.pop();
        }
        self.text.push(bracket);
    }
}

impl<'de> DeserializeSeed<'de> for &mut Writer<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for &mut Writer<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.text += "null";
        Ok(())
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.text += if flag { "true" } else { "false" };
        Ok(())
    }

    // Python hands a tool all 64 bits of an id, so a float must not make two requests alike.
    fn visit_u64<E: Error>(self, number: u64) -> Result<(), E> {
        self.number(number as f64, &number)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<(), E> {
        self.number(number as f64, &number)
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<(), E> {
        self.number(number, &ryu_js::Buffer::new().format(number))
    }

    fn visit_str<E: Error>(self, string: &str) -> Result<(), E> {
        if (self.is_left_out)(Leaf::Text(string)) {
            self.text.push('?');
            return Ok(());
        }
        self.string(string)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.text.push('[');
        while items.next_element_seed(&mut *self)?.is_some() {
            self.text.push(',');
        }
        self.close(']');
        Ok(())
    }

    /// Members are written as they come, and put in order afterwards.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        self.text.push('{');
        let (start, mut members) = (self.text.len(), Vec::new());
        while let Some(Key(key)) = map.next_key()? {
            let from = self.text.len() - start;
            self.string(&key)?;
            self.text.push(':');
            map.next_value_seed(&mut *self)?;
            self.text.push(',');
            members.push((key, from..self.text.len() - start));
        }
        if !members.is_sorted_by(|a, b| a.0 < b.0) {
            members.sort_by(|a, b| a.0.cmp(&b.0));
            let written = self.text.split_off(start);
            // A repeated key has its last value.
            for (_, place) in members.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last) {
                self.text += &written[place.clone()];
            }
        }
        self.close('}');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::Value;

    #[test]
    fn canonical_text_ignores_order_and_spelling() {
        assert_eq!(
            canonical(r#"{"b": {"y":1.0,"x":"\u00e9"}, "a":0}"#),
            r#"{"a":0,"b":{"x":"é","y":1}}"#
        );
        assert_eq!(canonical(r#"["\uD800", 1e-05]"#), canonical(r#"["\ud800",0.00001]"#));
    }

    #[test]
    fn a_lone_surrogate_is_like_no_other_text() {
        let pieces = [r"\ud800", r"\udc00", r"\u0000d800", r"\\ud800", r"\ufffd", r"\ud800\udc00"];
        let pairs = pieces.iter().flat_map(|a| pieces.map(|b| format!(r#"["{a}","{b}"]"#)));
        let spellings: alloc::collections::BTreeSet<_> = pairs.map(|it| canonical(&it)).collect();
        assert_eq!(spellings.len(), pieces.len() * pieces.len());
    }

    #[test]
    fn the_reserved_key_passes_for_no_other_value() {
        for key in [RESERVED_KEY, r"\u0024serde_json::private::Raw\u0056alue"] {
            let text = format!(r#"{{ "{key}":"1"}}"#);
            assert_eq!(canonical(&text), text);
        }
        assert_eq!(canonical(r#"{ "$schema": "$0.05" }"#), r#"{"$schema":"$0.05"}"#);
    }

    /// The spelling that stored fingerprints were made from, by way of a tree.
    fn spelling_of(value: &Value) -> String {
        match value {
            Value::Number(number) if number.is_f64() => {
                ryu_js::Buffer::new().format(number.as_f64().unwrap()).into()
            }
            Value::Array(items) => {
                format!("[{}]", items.iter().map(spelling_of).collect::<Vec<_>>().join(","))
            }
            Value::Object(object) => {
                let sorted: alloc::collections::BTreeMap<_, _> = object.iter().collect();
                let spell = |(key, member): (&String, _)| {
                    format!("{}:{}", Value::from(key.as_str()), spelling_of(member))
                };
                format!("{{{}}}", sorted.into_iter().map(spell).collect::<Vec<_>>().join(","))
            }
            plain => plain.to_string(),
        }
    }

    fn random_json(rng: &mut fastrand::Rng, levels: u8) -> String {
        const STRINGS: &str =
            r#""" "a" "\u0061" "a," "a!" "10" "2" "é" "\uffff" "😀" "\"" "\n\u007f""#;
        const OTHERS: &str =
            "null true 0 -0 1.0 1e21 1e-7 -5 18446744073709551615 18446744073709551616";
        let pick = |rng: &mut fastrand::Rng, words: &'static str| {
            rng.choice(words.split(' ').collect::<Vec<_>>()).unwrap()
        };
        let (kind, length) = (rng.u8(..if levels == 0 { 2 } else { 5 }), rng.usize(..5));
        let mut join = |item: &dyn Fn(&mut fastrand::Rng) -> String| {
            (0..length).map(|_| item(rng)).collect::<Vec<_>>().join(" , ")
        };
        match kind {
            0 => pick(rng, STRINGS).into(),
            1 => pick(rng, OTHERS).into(),
            2 => format!("[{}]", join(&|rng| random_json(rng, levels - 1))),
            _ => {
                let member = |rng: &mut fastrand::Rng| {
                    format!("{}: {}", pick(rng, STRINGS), random_json(rng, levels - 1))
                };
                format!("{{{}}}", join(&member))
            }
        }
    }

    #[test]
    fn the_spelling_is_that_of_stored_fingerprints() {
        let mut rng = fastrand::Rng::with_seed(11);
        let nested = |levels| "[ ".repeat(levels) + &"]".repeat(levels);
        let edges = [nested(127), nested(128), "1e999".into(), "{} 1".into(), String::new()];
        for text in (0..5_000).map(|_| random_json(&mut rng, 4)).chain(edges) {
            let expected = serde_json::from_str(&text).map_or(text.clone(), |it| spelling_of(&it));
            assert_eq!(canonical(&text), expected);
        }
    }
}
