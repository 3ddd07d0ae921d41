//! The types of which options are made, each read as people really write it.

use super::{Options, Setting, forms};
use crate::error::Error;
use crate::json::Object;
use crate::prelude::*;
use core::marker::PhantomData;
use serde::Serializer;

/// A type that an option can have.
pub trait Read: Sized {
    /// The error names the option and the fix.
    fn read(setting: &Setting) -> Result<Self, Error>;

    /// Its value when the option is left out. `None` if it is required.
    fn absent() -> Option<Self> {
        None
    }
}

/// An object of options.
pub trait Group: Sized {
    /// It may be the user's own object, whose other members are its state.
    const IS_OPEN: bool = false;

    /// Takes its own members, and leaves the rest.
    fn take(from: &mut Options) -> Result<Self, Error>;
}

impl<T: Group> Read for T {
    fn read(setting: &Setting) -> Result<Self, Error> {
        setting.options()?.whole()
    }
}

impl<T: Read> Read for Option<T> {
    fn read(setting: &Setting) -> Result<Self, Error> {
        T::read(setting).map(Some)
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

impl<T: Read> Read for Vec<T> {
    fn read(setting: &Setting) -> Result<Self, Error> {
        setting.list()?.iter().map(T::read).collect()
    }
}

impl<T: Read> Read for Setting<T> {
    fn read(setting: &Setting) -> Result<Self, Error> {
        Ok(Self { name: setting.name.clone(), value: T::read(setting)? })
    }
}

/// Implements [`Read`] by a function of the setting.
macro_rules! read_by {
    ($($type:ty => $read:expr;)*) => {$(
        impl $crate::options::Read for $type {
            fn read(setting: &$crate::options::Setting) -> Result<Self, $crate::error::Error> {
                let read: fn(&$crate::options::Setting) -> _ = $read;
                read(setting)
            }
        }
    )*};
}
pub(crate) use read_by;

read_by! {
    bool => Setting::flag;
    String => Setting::text;
    Url => |it| it.url().map(Url);
    Value => |it| Ok(it.value.clone());
    Object => |it| it.value.as_object().cloned().ok_or_else(|| it.error("must be an object"));
}

/// An absolute HTTP or HTTPS URL.
#[derive(Clone, Default, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Url(pub String);

forms! {
    /// Text, which the code that knows its purpose checks.
    pub type Text = &str;
    /// A URL, which the code that knows its purpose checks.
    pub type RawUrl = Url;
    /// In whole tokens, such as `0.05` or `$0.05`.
    pub type Money = &str;
}

/// A list, or one item by itself. An empty list would read as "any" to some and "none" to others.
#[derive(Clone, Default, Serialize)]
pub struct List<T>(pub Vec<T>);

impl<T: Read> Read for List<T> {
    fn read(setting: &Setting) -> Result<Self, Error> {
        match &setting.value {
            Value::Array(items) if items.is_empty() => {
                Err(setting.error("is empty. List some, or leave it out"))
            }
            Value::Array(_) => setting.read().map(Self),
            Value::String(text) if text.contains(',') => {
                Err(setting.error("has a comma. Give a list, with one string for each"))
            }
            _ => Ok(Self(vec![setting.read()?])),
        }
    }
}

/// A whole number from `MIN` to `MAX`.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Whole<const MIN: u64, const MAX: u64>(pub u64);

impl<const MIN: u64, const MAX: u64> Read for Whole<MIN, MAX> {
    fn read(setting: &Setting) -> Result<Self, Error> {
        setting.integer(MIN, MAX).map(Self)
    }
}

/// `false`, `true`, or an object of settings, which also turns the feature on.
#[derive(Clone, Default)]
pub struct Switch<T>(pub Option<T>);

impl<T: Default> From<bool> for Switch<T> {
    fn from(is_on: bool) -> Self {
        Self(is_on.then(T::default))
    }
}

impl<T: Read + Default> Read for Switch<T> {
    fn read(setting: &Setting) -> Result<Self, Error> {
        match setting.value.is_object() {
            true => T::read(setting).map(|settings| Self(Some(settings))),
            false => {
                let flag = setting.value.as_bool().map(Self::from);
                flag.ok_or_else(|| setting.error("must be true or false, or an object of settings"))
            }
        }
    }
}

impl<T: Serialize> Serialize for Switch<T> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(settings) => settings.serialize(to),
            None => to.serialize_bool(false),
        }
    }
}

/// One of the user's functions, by the name under which [`crate::host::Host::call`] reaches it.
/// Its types describe it to TypeScript and Python.
#[derive(Serialize, Deref)]
pub struct Function<Argument, Reply = Value> {
    #[serde(rename = "$call")]
    #[deref(forward)]
    name: String,
    #[serde(skip)]
    types: PhantomData<fn(Argument) -> Reply>,
}

impl<A, R> From<&str> for Function<A, R> {
    fn from(name: &str) -> Self {
        Self { name: name.into(), types: PhantomData }
    }
}

impl<A, R> Default for Function<A, R> {
    fn default() -> Self {
        "".into()
    }
}

impl<A, R> Clone for Function<A, R> {
    fn clone(&self) -> Self {
        Self::from(&**self)
    }
}

impl<A, R> Read for Function<A, R> {
    fn read(setting: &Setting) -> Result<Self, Error> {
        Ok(setting.callback()?.as_str().into())
    }
}
