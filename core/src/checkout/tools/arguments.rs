//! Reads a tool's arguments, with errors that name the argument and its bounds.

use crate::checkout::error::{CheckoutError, ErrorCode, Result};
use crate::common::*;
use crate::json::depth;
use core::fmt::Display;
use serde_json::Map;

const MAX_BYTES: usize = 64 << 10;
const MAX_DEPTH: usize = 32;

/// Each argument is taken once, and [`Arguments::finish`] refuses any left over.
pub struct Arguments {
    prefix: String,
    values: Map<String, Value>,
    known: Vec<&'static str>,
}

impl Arguments {
    /// `text` is JSON, in which `null` stands for no arguments.
    pub fn parse(text: Option<&str>) -> Result<Self> {
        let text = text.filter(|text| text.len() <= MAX_BYTES);
        let value = text.and_then(|text| serde_json::from_str(text).ok());
        match value.filter(|value| depth(value) <= MAX_DEPTH) {
            Some(Value::Object(values)) => Ok(Self::new(String::new(), values)),
            Some(Value::Null) => Ok(Self::new(String::new(), Map::new())),
            _ => Err(ErrorCode::InvalidArgument
                .error("The arguments must be a JSON object of at most 64 KiB and 32 levels.")),
        }
    }

    fn new(prefix: String, values: Map<String, Value>) -> Self {
        Self { prefix, values, known: Vec::new() }
    }

    /// An error that reads "`name` {why}."
    pub fn invalid(&self, name: &str, why: impl Display) -> CheckoutError {
        let name = format!("{}{name}", self.prefix);
        ErrorCode::InvalidArgument.error(format!("`{name}` {why}.")).with("argument", name)
    }

    fn take(&mut self, name: &'static str) -> Option<Value> {
        self.known.push(name);
        self.values.shift_remove(name)
    }

    pub fn missing(&self, name: &str, advice: &str) -> CheckoutError {
        match self.values.keys().any(|key| fold(key) == fold(name)) {
            true => self.invalid(name, "is misspelt. Argument names are case-sensitive"),
            false => self.invalid(name, format!("is required{advice}")),
        }
    }

    /// Trimmed. Models often send `null` or `""` for an argument that they mean to leave out.
    pub fn optional_text(
        &mut self,
        name: &'static str,
        max_chars: usize,
    ) -> Result<Option<String>> {
        match self.take(name) {
            None | Some(Value::Null) => Ok(None),
            Some(Value::String(text)) if text.trim().chars().count() <= max_chars => {
                Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty()))
            }
            Some(Value::String(_)) => {
                Err(self.invalid(name, format!("must be at most {max_chars} characters")))
            }
            Some(_) => Err(self.invalid(name, "must be a string")),
        }
    }

    pub fn text(&mut self, name: &'static str, max_chars: usize) -> Result<String> {
        self.optional_text(name, max_chars)?.ok_or_else(|| self.missing(name, ""))
    }

    /// A UUID, in the spelling under which it is stored.
    pub fn optional_id(&mut self, name: &'static str) -> Result<Option<String>> {
        let Some(text) = self.optional_text(name, 64)? else { return Ok(None) };
        let id = uuid::Uuid::try_parse(&text).map_err(|_| self.invalid(name, "must be a UUID"))?;
        Ok(Some(id.to_string()))
    }

    pub fn id(&mut self, name: &'static str) -> Result<String> {
        self.optional_id(name)?.ok_or_else(|| self.missing(name, ""))
    }

    /// A whole number, however JSON spells it, or the digits of one in a string.
    pub fn optional_integer(&mut self, name: &'static str, max: u32) -> Result<Option<u64>> {
        let Some(value) = self.take(name).filter(|value| !value.is_null()) else { return Ok(None) };
        let whole = |number: f64| Some(number as u64).filter(|whole| *whole as f64 == number);
        let number = value.as_f64().and_then(whole).or_else(|| value.as_str()?.trim().parse().ok());
        match number.filter(|number| *number <= max.into()) {
            None => Err(self.invalid(name, format!("must be a whole number from 0 to {max}"))),
            number => Ok(number),
        }
    }

    pub fn integer(&mut self, name: &'static str, max: u32) -> Result<u64> {
        self.optional_integer(name, max)?.ok_or_else(|| self.missing(name, ""))
    }

    pub fn object(&mut self, name: &'static str) -> Result<Map<String, Value>> {
        match self.take(name) {
            Some(Value::Object(members)) => Ok(members),
            None | Some(Value::Null) => Err(self.missing(name, "")),
            Some(_) => Err(self.invalid(name, "must be an object")),
        }
    }

    /// An argument that may be `null`, but not absent.
    pub fn object_or_null(&mut self, name: &'static str) -> Result<Option<Self>> {
        match self.take(name) {
            Some(Value::Object(members)) => Ok(Some(Self::new(format!("{name}."), members))),
            Some(Value::Null) => Ok(None),
            Some(_) => Err(self.invalid(name, "must be an object or null")),
            None => Err(self.missing(name, ". Send null for none")),
        }
    }

    pub fn finish(self) -> Result<()> {
        let Some(key) = self.values.keys().next() else { return Ok(()) };
        let advice = match self.known.as_slice() {
            [] => "This tool takes none".into(),
            known => format!("The names, which are case-sensitive, are `{}`", known.join("`, `")),
        };
        let key: String = key.chars().take(64).collect();
        Err(self.invalid(&key, format!("is not an argument. {advice}")))
    }
}
