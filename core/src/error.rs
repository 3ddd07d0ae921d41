//! Errors that a binding throws.

use crate::prelude::*;

/// An error for the programmer or operator. A buyer's bad input is a verdict, never one of these.
#[derive(Debug, Clone, PartialEq, Display, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "EngineError"))]
#[display("{message}")]
pub struct Error {
    /// The class that bindings throw.
    pub name: &'static str,
    /// A stable identifier.
    pub code: String,
    /// It has the names of options in backticks, as the caller spells them.
    pub message: String,
    /// Further properties of the thrown object.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub fields: BTreeMap<&'static str, Value>,
}

impl Error {
    /// An error of the class `name`, with no further properties.
    pub fn new(name: &'static str, code: &str, message: impl Into<String>) -> Self {
        Self { name, code: code.into(), message: message.into(), fields: BTreeMap::new() }
    }

    /// Bad configuration. Put option names in backticks, so that each caller sees its own spelling.
    pub fn config(message: impl Into<String>) -> Self {
        Self::new("ConfigError", "INVALID_CONFIG", message)
    }

    /// A function was called with arguments of the wrong shape.
    pub fn argument(message: impl Into<String>) -> Self {
        Self::new("FareboxError", "INVALID_ARGUMENT", message)
    }

    /// What was asked for could not be done, for the reason that `code` names.
    pub fn fault(code: &str, message: impl Into<String>) -> Self {
        Self::new("FareboxError", code, message)
    }

    /// Adds a property to the thrown object.
    pub fn with(mut self, field: &'static str, value: impl Into<Value>) -> Self {
        self.fields.insert(field, value.into());
        self
    }

    pub(crate) fn spelt(self, spelling: &Spelling) -> Self {
        Self { message: spelling.write(&self.message), ..self }
    }
}

impl core::error::Error for Error {}

/// How a caller spells the names of options. The core's messages have them in camelCase and in
/// backticks, and are written for the caller once, as they leave.
#[derive(Debug, Clone)]
pub(crate) enum Spelling {
    CamelCase,
    SnakeCase,
    /// Each option's path, and what the user of a command types for it.
    Flags(Arc<[(String, String)]>),
}

impl Spelling {
    pub fn write(&self, message: &str) -> String {
        let mut written = String::new();
        let mut rest = message;
        while let Some((before, after)) = rest.split_once('`')
            && let Some((path, after)) = after.split_once('`')
        {
            written.extend([before, &self.option(path)]);
            rest = after;
        }
        written + rest
    }

    fn option(&self, path: &str) -> String {
        let quoted = format!("`{path}`");
        let snake = |c: char| {
            c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()])
        };
        match self {
            Self::CamelCase => quoted,
            Self::SnakeCase if path.split('.').next() == Some("pass") => {
                quoted.replacen("pass", "pass_", 1)
            }
            Self::SnakeCase => quoted.chars().flat_map(snake).collect(),
            Self::Flags(flags) => flag_for(flags, path).map_or(quoted, String::from),
        }
    }
}

/// A list's item or an object's member has the flag of the whole, unless other members have flags.
fn flag_for<'a>(flags: &'a [(String, String)], path: &str) -> Option<&'a str> {
    let find = |path| flags.iter().find(|(name, _)| name == path).map(|(_, flag)| flag.as_str());
    find(path).or_else(|| {
        let end = path.rfind(['.', '['])?;
        find(&path[..end])
            .filter(|_| !flags.iter().any(|(name, _)| name.starts_with(&path[..=end])))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_caller_reads_its_own_spelling() {
        let message =
            "`policy.maxTotal`, `policy.hosts[1]` and `policy.perDay` cost USDC, as ` does.";
        let flags = [
            ("policy", "--policy"),
            ("policy.maxTotal", "--max-total"),
            ("policy.hosts", "--hosts"),
        ];
        let flags = Spelling::Flags(flags.map(|(path, flag)| (path.into(), flag.into())).into());
        assert_eq!(Spelling::CamelCase.write(message), message);
        assert_eq!(
            Spelling::SnakeCase.write(message),
            "`policy.max_total`, `policy.hosts[1]` and `policy.per_day` cost USDC, as ` does."
        );
        assert_eq!(
            flags.write(message),
            "--max-total, --hosts and `policy.perDay` cost USDC, as ` does."
        );
    }
}
