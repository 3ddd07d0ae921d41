//! JSON as JavaScript prints it, and as it travels in headers.

mod canonical;
pub mod reserved;

pub use canonical::{Leaf, canonical, canonical_without};

use crate::prelude::*;
use base64::engine::general_purpose::{STANDARD, STANDARD_PAD_INDIFFERENT};
use reserved::RESERVED_KEY;
use serde::de::{Error, MapAccess, Visitor};
use serde::{Deserializer, Serializer};

pub type Object = serde_json::Map<String, Value>;

/// Compact JSON text of one of our own types.
pub fn to_json<T: Serialize + ?Sized>(value: &T) -> String {
    serde_json::to_string(value).expect("our types have string keys and infallible serializers")
}

/// As [`to_json`], ready to be embedded in another message.
pub fn to_raw<T: Serialize + ?Sized>(value: &T) -> Box<RawValue> {
    serde_json::value::to_raw_value(value)
        .expect("our types have string keys and infallible serializers")
}

/// Prints a value as `JSON.stringify` would print it after `JSON.parse`.
pub fn stringify<T: Serialize>(value: &T) -> Box<RawValue> {
    let mut text = String::with_capacity(1024);
    print(&serde_json::to_value(value).unwrap_or_default(), &mut text);
    RawValue::from_string(text).expect("a printed value is valid JSON")
}

fn print(value: &Value, text: &mut String) {
    match value {
        Value::Number(number) => {
            *text += ryu_js::Buffer::new().format(number.as_f64().unwrap_or_default());
        }
        Value::Array(items) => {
            text.push('[');
            for (index, item) in items.iter().enumerate() {
                *text += if index > 0 { "," } else { "" };
                print(item, text);
            }
            text.push(']');
        }
        Value::Object(object) => {
            let mut members: Vec<_> = object.iter().collect();
            // JavaScript lists array indices first, in ascending order, then the rest as inserted.
            members.sort_by_key(|(key, _)| array_index(key).unwrap_or(u32::MAX));
            text.push('{');
            for (index, (key, member)) in members.into_iter().enumerate() {
                *text += if index > 0 { "," } else { "" };
                print_string(key, text);
                text.push(':');
                print(member, text);
            }
            text.push('}');
        }
        Value::String(string) => print_string(string, text),
        plain => *text += &to_json(plain),
    }
}

/// Most strings need no escape, and so no buffer of their own.
fn print_string(string: &str, text: &mut String) {
    match string.bytes().any(|byte| matches!(byte, ..0x20 | b'"' | b'\\')) {
        true => *text += &to_json(string),
        false => text.extend(["\"", string, "\""]),
    }
}

fn array_index(key: &str) -> Option<u32> {
    key.parse::<u32>().ok().filter(|index| index.to_string() == key)
}

pub fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(members) => 1 + members.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// Whether `whole` holds everything in `part`, objects being free to gain members.
pub fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => part
            .iter()
            .all(|(key, member)| whole.get(key).is_some_and(|found| contains(found, member))),
        _ => canonical(stringify(whole).get()) == canonical(stringify(part).get()),
    }
}

pub fn to_base64(text: &str) -> String {
    STANDARD.encode(text)
}

pub fn from_base64(encoded: &str) -> Option<String> {
    String::from_utf8(STANDARD_PAD_INDIFFERENT.decode(encoded.trim()).ok()?).ok()
}

/// JSON that only its writer reads.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Opaque(Box<RawValue>);

impl Opaque {
    /// Writes `facts` as JSON.
    pub fn new(facts: &impl Serialize) -> Self {
        Self(to_raw(facts))
    }

    /// `None` if it is not of this form.
    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_str(self.0.get()).ok()
    }
}

impl PartialEq for Opaque {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

/// A JSON object whose members stay as they were written, in their order.
#[derive(Debug, Clone, Default)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(inline, description = ""))]
pub struct RawObject(
    #[cfg_attr(feature = "schema", schemars(with = "Object"))] Vec<(String, Box<RawValue>)>,
);

impl RawObject {
    /// `None` unless the text is an object.
    pub fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    /// A member, unless it is `null`.
    pub fn get(&self, key: &str) -> Option<&RawValue> {
        let (_, value) = self.0.iter().find(|(name, _)| name == key)?;
        (value.get() != "null").then_some(value)
    }

    /// A member, if it has the type `T`. For strangers' JSON, where a wrong type means nothing.
    pub fn read<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        serde_json::from_str(self.get(key)?.get()).ok()
    }

    /// Adds a member at the end, or replaces one in its place.
    pub fn set<T: Serialize + ?Sized>(&mut self, key: &str, value: &T) {
        self.set_raw(key, to_raw(value));
    }

    /// Not generic, so that the wasm holds one copy.
    fn set_raw(&mut self, key: &str, value: Box<RawValue>) {
        match self.0.iter_mut().find(|(name, _)| name == key) {
            Some((_, slot)) => *slot = value,
            None => self.0.push((key.to_owned(), value)),
        }
    }

    /// As [`RawObject::set`].
    pub fn with<T: Serialize + ?Sized>(mut self, key: &str, value: &T) -> Self {
        self.set(key, value);
        self
    }

    /// As [`Self::with`], if there is a value.
    pub fn with_some(self, key: &str, value: Option<impl Serialize>) -> Self {
        value.iter().fold(self, |object, value| object.with(key, value))
    }

    /// Removes a member.
    pub fn without(mut self, key: &str) -> Self {
        self.0.retain(|(name, _)| name != key);
        self
    }

    /// Whether it has no members.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for RawObject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl<'de> Deserialize<'de> for RawObject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(MembersVisitor)
    }
}

struct MembersVisitor;

impl<'de> Visitor<'de> for MembersVisitor {
    type Value = RawObject;

    fn expecting(&self, f: &mut core::fmt::Formatter) -> core::fmt::Result {
        f.write_str("an object")
    }

    /// As in JavaScript and Python, a repeated key keeps its first place and its last value.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<RawObject, A::Error> {
        let mut members: Vec<(String, Box<RawValue>)> = Vec::new();
        let mut places = BTreeMap::new();
        while let Some((key, value)) = map.next_entry::<String, Box<RawValue>>()? {
            if key == RESERVED_KEY {
                return Err(A::Error::custom("a reserved key"));
            }
            let place = *places.entry(key.clone()).or_insert(members.len());
            match members.get_mut(place) {
                Some((_, slot)) => *slot = value,
                None => members.push((key, value)),
            }
        }
        Ok(RawObject(members))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stringify_follows_javascript() {
        let text =
            r#"{"b":1.0,"10":1e21,"2":-0.0,"01":1e-7,"a":[12345678901234567890,"\u007f\u0001é"]}"#;
        let printed = "{\"2\":0,\"10\":1e+21,\"b\":1,\"01\":1e-7,\"a\":[12345678901234567000,\"\u{7f}\\u0001é\"]}";
        assert_eq!(stringify(&serde_json::from_str::<Value>(text).unwrap()).get(), printed);
    }

    #[test]
    fn the_reserved_key_does_not_enter_an_object() {
        for key in [RESERVED_KEY, r"\u0024serde_json::private::Raw\u0056alue"] {
            let text = format!(r#"{{"{key}":"1"}}"#);
            assert!(RawObject::parse(&text).is_none());
        }
    }

    #[test]
    fn raw_members_are_left_alone() {
        let object = RawObject::parse(r#"{"a":1,"b":[1.50, "\ud800"],"a":2}"#).unwrap();
        assert_eq!(to_json(&object.with("c", "x")), r#"{"a":2,"b":[1.50, "\ud800"],"c":"x"}"#);
    }
}
