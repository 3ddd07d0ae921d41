//! Generates the TypeScript and Python types from the core's JSON Schemas, and the stores' scripts.

mod natives;
mod options;
mod python;
mod schema;
mod scripts;
mod typescript;

use anyhow::{Context, Result, ensure};
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fs};

const NOTICE: &str = "Generated from the Rust types by `cargo xtask types`. Do not edit.";

pub fn write() -> Result<()> {
    for (path, text) in generate()? {
        fs::write(root().join(&path), text).with_context(|| format!("Cannot write {path}"))?;
    }
    Ok(())
}

pub fn check() -> Result<()> {
    for (path, text) in generate()? {
        let written = fs::read_to_string(root().join(&path)).unwrap_or_default();
        ensure!(written.lines().eq(text.lines()), "{path} is stale. Run `cargo xtask types`.");
    }
    Ok(())
}

fn generate() -> Result<Vec<(String, String)>> {
    let printed = Command::new(env::var_os("CARGO").unwrap_or("cargo".into()))
        .args("run --quiet --package farebox-core --features schema --example schema".split(' '))
        .current_dir(root())
        .stderr(Stdio::inherit())
        .output()?;
    ensure!(printed.status.success(), "The core did not print its schemas.");
    let catalog = schema::read(&serde_json::from_slice(&printed.stdout)?)?;
    natives::check(&catalog.options)?;
    let types = [
        ("bindings-js/src/wire.generated.ts", typescript::exported(&catalog)),
        ("bindings-js/src/boundary.generated.ts", typescript::boundary(&catalog)),
        ("bindings-js/src/options.generated.ts", options::typescript(&catalog)),
        ("bindings-python/python/farebox/_engine/options.py", options::python(&catalog)),
        ("bindings-python/python/farebox/wire.py", python::exported(&catalog)),
        ("bindings-python/python/farebox/_engine/boundary.py", python::boundary(&catalog)),
        ("bindings-python/python/farebox/_engine/services.py", python::services(&catalog)),
        ("bindings-python/python/farebox/_engine/functions.py", python::functions(&catalog)),
    ];
    let types = types.into_iter().map(|(path, text)| (path.into(), text));
    Ok(types.chain(scripts::modules(root())?).collect())
}

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// Breaks a description into lines that fit the formatters' width once indented.
fn wrap(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        match lines.last_mut().filter(|line| line.len() + word.len() < 88) {
            Some(line) => line.extend([" ", word]),
            None => lines.push(word.into()),
        }
    }
    lines
}
