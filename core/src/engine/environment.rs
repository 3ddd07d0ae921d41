//! What a binding knows about where it runs.

use crate::common::*;
use crate::error::Spelling;
#[cfg(feature = "seller")]
use crate::rail::Background;

/// What a binding knows about where it runs.
#[apply(from_binding!)]
#[derive(Default)]
#[serde(default)]
pub(super) struct Environment {
    /// Absent for a host that is not one of our bindings.
    pub runtime: Option<Runtime>,
    /// The user named no store, and the binding has opened no data file.
    pub default_store: bool,
    /// When the store was created, if replicas elsewhere cannot see it: memory, or the data file.
    pub memory_since: Option<Millis>,
    /// The store is the data file that a `ConfigError` named.
    pub data_file: bool,
    /// How the store keeps books.
    pub bookkeeping: crate::host::Bookkeeping,
    /// The binding starts no background work, as for a command that ends when it has answered.
    pub foreground: bool,
    /// The user gave an HTTP client, whose connections the binding cannot see.
    #[cfg_attr(not(feature = "checkout"), allow(dead_code))]
    pub own_http: bool,
    /// For a command: each option's path, and the flag that messages name in its place.
    pub option_names: Option<Vec<(String, String)>>,
}

#[apply(from_binding!)]
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "schema", schemars(rename = "RuntimeName"))]
pub(super) enum Runtime {
    Node,
    Workerd,
    Browser,
    Python,
    Component,
}

impl Environment {
    pub fn deployment(&self) -> Deployment {
        let Self { memory_since, default_store, data_file, .. } = *self;
        Deployment {
            memory_since,
            default_store,
            data_file,
            workerd: self.runtime == Some(Runtime::Workerd),
        }
    }

    /// Only our own bindings know how to start `watch`, `follow` and `sweep`.
    #[cfg(feature = "seller")]
    pub fn background(&self) -> Background {
        match self.runtime.filter(|_| !self.foreground) {
            Some(Runtime::Node | Runtime::Browser | Runtime::Python) => Background::Lasting,
            Some(Runtime::Workerd) => Background::Brief,
            Some(Runtime::Component) | None => Background::None,
        }
    }

    /// The engine applies it to errors and warnings. A service applies it to messages in a value.
    pub fn spelling(&self) -> Spelling {
        match (&self.option_names, self.runtime) {
            (Some(names), _) => Spelling::Flags(names.as_slice().into()),
            (None, Some(Runtime::Python)) => Spelling::SnakeCase,
            (None, _) => Spelling::CamelCase,
        }
    }
}
