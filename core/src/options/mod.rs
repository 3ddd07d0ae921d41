//! Reads a user's options, in either language's spelling, with errors that name the fix.

mod declare;
mod values;

pub(crate) use declare::{forms, options};
pub use values::{Function, List, Money, RawUrl, Switch, Text, Url, Whole};
pub(crate) use values::{Group, Read, read_by};

use crate::error::Error;
use crate::json::to_json;
use crate::prelude::*;
use serde_json::Map;

/// Bindings replace each function in the options with `{"$call": name}`.
const CALLBACK_MARK: &str = "$call";

/// An object of options, as the user gave it.
pub struct Options {
    prefix: String,
    values: Map<String, Value>,
    known: Vec<String>,
}

/// One option's value, and its full name for messages.
#[derive(Clone, Default, Serialize)]
#[serde(transparent)]
pub struct Setting<T = Value> {
    #[serde(skip)]
    /// Its path among the options. It is filled in as they are read.
    pub name: String,
    /// What the user gave.
    pub value: T,
}

impl<T> From<T> for Setting<T> {
    fn from(value: T) -> Self {
        Self { name: String::new(), value }
    }
}

impl<T> Setting<T> {
    /// An error that reads "`name` {problem}."
    pub(crate) fn error(&self, problem: impl core::fmt::Display) -> Error {
        Error::config(format!("`{}` {problem}.", self.name))
    }
}

/// `example` completes the message "Set it to …".
pub(crate) fn missing(name: &str, example: &str) -> Error {
    Error::config(format!("`{name}` is missing. Set it to {example}."))
}

impl Options {
    /// Reads the JSON form of the TypeScript options, with `{"$call": name}` for a function.
    pub fn parse(json: &str) -> Result<Self, Error> {
        match serde_json::from_str(json) {
            Ok(Value::Object(values)) => {
                Ok(Self { prefix: String::new(), values, known: Vec::new() })
            }
            _ => Err(Error::config("The options must be an object of JSON values and functions.")),
        }
    }

    /// Typed options take the same way in as JSON does, so both meet the same checks.
    pub fn of(typed: &impl Serialize) -> Result<Self, Error> {
        Self::parse(&to_json(typed))
    }

    /// Reads them all, and refuses any that `T` does not declare.
    pub fn whole<T: Group>(mut self) -> Result<T, Error> {
        let group = T::take(&mut self)?;
        if T::IS_OPEN { Ok(group) } else { self.finish().map(|()| group) }
    }

    /// Takes the member of a [`Group`] that has the name `field` in Rust, in either spelling.
    /// `null` counts as absent, and `example` completes the message "Set it to …".
    pub(crate) fn member<T: Read>(&mut self, field: &str, example: &str) -> Result<T, Error> {
        let key = camel_case(field);
        let name = format!("{}{key}", self.prefix);
        let value = self.values.shift_remove(&key).or_else(|| self.values.shift_remove(field));
        // Python cannot have a keyword for a name.
        let value = value.or_else(|| (key == "pass").then(|| self.values.shift_remove("pass_"))?);
        self.known.push(key.clone());
        if let Some(value) = value.filter(|value| !value.is_null()) {
            return Setting { name, value }.read();
        }
        T::absent().ok_or_else(|| match self.values.keys().find(|it| resembles(it, &key)) {
            Some(given) => self.misspelt(given, &key),
            None => missing(&name, example),
        })
    }

    /// An option as it was given, even if that is `null`.
    pub(crate) fn peek(&self, name: &str) -> Option<Setting> {
        Some(Setting { name: name.into(), value: self.values.get(name)?.clone() })
    }

    /// Refuses any option that was not taken.
    pub(crate) fn finish(self) -> Result<(), Error> {
        let Some(key) = self.values.keys().next() else { return Ok(()) };
        Err(match self.known.iter().find(|known| resembles(key, known)) {
            Some(known) => self.misspelt(key, known),
            None => Error::config(format!(
                "Unknown option \"{}{key}\". The options include `{}`.",
                self.prefix,
                self.known.join("`, `")
            )),
        })
    }

    fn misspelt(&self, key: &str, name: &str) -> Error {
        let prefix = &self.prefix;
        Error::config(format!("Unknown option \"{prefix}{key}\". Did you mean `{prefix}{name}`?"))
    }
}

impl Setting {
    pub(crate) fn read<T: Read>(&self) -> Result<T, Error> {
        T::read(self)
    }

    /// Text, without the spaces and line ends that copying and `.env` files leave around it.
    pub(crate) fn text(&self) -> Result<String, Error> {
        let text = self.value.as_str().ok_or_else(|| self.error("must be a string"))?;
        Ok(text.trim().to_owned())
    }

    pub(crate) fn flag(&self) -> Result<bool, Error> {
        self.value.as_bool().ok_or_else(|| self.error("must be true or false"))
    }

    /// A whole number, or the digits of one as an environment variable would give them.
    pub(crate) fn integer(&self, min: u64, max: u64) -> Result<u64, Error> {
        let number = self.value.as_u64().or_else(|| self.value.as_str()?.trim().parse().ok());
        number
            .filter(|number| (min..=max).contains(number))
            .ok_or_else(|| self.error(format!("must be a whole number from {min} to {max}")))
    }

    /// An absolute HTTP or HTTPS URL. Messages leave it out, since it may hold an API key.
    pub fn url(&self) -> Result<String, Error> {
        let text = self.text()?;
        let is_web = fluent_uri::Iri::parse(text.as_str()).is_ok_and(|url| {
            ["http", "https"].iter().any(|web| url.scheme().as_str().eq_ignore_ascii_case(web))
                && url.authority().is_some_and(|authority| !authority.host().is_empty())
        });
        if is_web {
            Ok(text)
        } else {
            Err(self.error("must be a URL that starts with https:// or http://"))
        }
    }

    pub(crate) fn is_callback(&self) -> bool {
        self.value.get(CALLBACK_MARK).is_some()
    }

    /// The name under which [`crate::host::Host::call`] reaches this function.
    pub(crate) fn callback(&self) -> Result<String, Error> {
        let name = self.value.get(CALLBACK_MARK).and_then(Value::as_str);
        name.map(str::to_owned).ok_or_else(|| self.error("must be a function"))
    }

    pub(crate) fn options(&self) -> Result<Options, Error> {
        let values = self.value.as_object().filter(|_| !self.is_callback());
        let values = values.ok_or_else(|| self.error("must be an object"))?.clone();
        Ok(Options { prefix: format!("{}.", self.name), values, known: Vec::new() })
    }

    pub(crate) fn list(&self) -> Result<Vec<Setting>, Error> {
        let items = self.value.as_array().ok_or_else(|| self.error("must be a list"))?;
        let setting = |(index, value): (usize, &Value)| Setting {
            name: format!("{}[{index}]", self.name),
            value: value.clone(),
        };
        Ok(items.iter().enumerate().map(setting).collect())
    }
}

pub(crate) fn is_absent(member: &impl Serialize) -> bool {
    to_json(member) == "null"
}

/// Whether a URL names this machine.
pub(crate) fn is_loopback(url: &str) -> bool {
    let authority = fluent_uri::Iri::parse(url).ok().and_then(|url| url.authority());
    let host = authority.map_or("", |authority| authority.host()).trim_matches(['[', ']']);
    host.eq_ignore_ascii_case("localhost")
        || host.parse().is_ok_and(|ip: core::net::IpAddr| ip.is_loopback() || ip.is_unspecified())
}

/// Lower case without separators: how names that people type are compared.
pub(crate) fn fold(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect()
}

fn resembles(key: &str, name: &str) -> bool {
    fold(key) == fold(name)
}

fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let first = words.next().unwrap_or_default().to_owned();
    words.fold(first, |name, word| name + &word[..1].to_ascii_uppercase() + &word[1..])
}
