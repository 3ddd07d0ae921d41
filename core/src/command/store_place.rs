//! What `--store` names.

use crate::common::*;
use percent_encoding::percent_decode_str;

/// Where a store is.
#[apply(to_binding!)]
pub struct StorePlace {
    kind: StoreKind,
    /// A path, or a URL with its password.
    address: String,
    /// For people. It holds no password. Null for a path that can be shown as it is.
    name: Option<String>,
    /// What to strike from a driver's messages.
    secrets: Vec<String>,
}

#[apply(to_binding!)]
enum StoreKind {
    Sqlite,
    Redis,
    Postgres,
}

impl StorePlace {
    pub fn read(typed: &str) -> Result<Self, Error> {
        let typed = typed.trim().trim_matches(['"', '\'']);
        let wrong = || {
            Error::config(
                "--store must be a SQLite file's path, or a redis://, rediss:// or postgres:// URL.",
            )
        };
        let Some((scheme, rest)) = typed.split_once("://") else {
            let may_be_secret = typed.contains("password=")
                || typed.split_once('@').is_some_and(|(before, _)| before.contains(':'));
            let name = may_be_secret.then(|| "the file that --store names".into());
            let file =
                Self { kind: StoreKind::Sqlite, address: typed.into(), name, secrets: vec![] };
            return if typed.is_empty() { Err(wrong()) } else { Ok(file) };
        };
        let scheme = scheme.to_ascii_lowercase();
        let (kind, product) = match scheme.as_str() {
            "redis" | "rediss" => (StoreKind::Redis, "Redis"),
            "postgres" | "postgresql" => (StoreKind::Postgres, "PostgreSQL"),
            _ => return Err(wrong()),
        };
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (user, server) = authority.rsplit_once('@').unwrap_or(("", authority));
        let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
        let has_bad_port = server
            .rsplit_once(':')
            .is_some_and(|(_, port)| !port.ends_with(']') && port.parse::<u16>().is_err());
        // A driver would take part of such a password for the server, and name it in its errors.
        if has_bad_port || user.contains('@') || path.contains('@') {
            return Err(Error::config(
                "--store is not a well-formed URL. Check its port, and in a password write / as \
                 %2F, ? as %3F, # as %23 and @ as %40.",
            ));
        }
        let in_query = query.split('&').filter_map(|pair| Some(pair.split_once("password=")?.1));
        let passwords = user.split_once(':').map(|it| it.1).into_iter().chain(in_query);
        let spellings = |it: &str| [it.into(), percent_decode_str(it).decode_utf8_lossy().into()];
        Ok(Self {
            kind,
            address: format!("{scheme}://{rest}"),
            name: Some(format!("{product} at {server}{}", path.trim_end_matches('/'))),
            secrets: passwords.filter(|it| !it.is_empty()).flat_map(spellings).collect(),
        })
    }
}
