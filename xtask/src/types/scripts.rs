//! Turns the stores' SQL and Lua into constants. `store-scripts/README.md` has the notation.

use std::collections::BTreeMap;
use std::io::{Error, Result};
use std::{fs, path::Path};

const FOLDER: &str = "store-scripts";

/// Each file, and whether Python runs it too. A module for each keeps a Worker's bundle small.
const FILES: [(&str, bool); 5] = [
    ("durable-books.sql", false),
    ("postgres.sql", true),
    ("redis.lua", true),
    ("sqlite-file.sql", true),
    ("sqlite-sales.sql", true),
];

/// The path and text of each module.
pub fn modules(root: &Path) -> Result<Vec<(String, String)>> {
    let mut modules = Vec::new();
    for (file, is_for_python) in FILES {
        let source = fs::read_to_string(root.join(FOLDER).join(file))?;
        let constants = constants(&source)
            .map_err(|fault| Error::other(format!("{FOLDER}/{file}: {fault}")))?;
        let notice = format!("Generated from {FOLDER}/{file} by `cargo xtask types`. Do not edit.");
        let (mut typescript, mut python) = (format!("// {notice}\n"), format!("# {notice}\n"));
        for (name, text) in constants {
            typescript += &format!("\nexport const {name} = `\n{text}`\n");
            python += &format!("\n{name} = \"\"\"\n{text}\"\"\"\n");
        }
        let stem = file.split('.').next().unwrap_or(file);
        modules.push((format!("bindings-js/src/stores/scripts/{stem}.generated.ts"), typescript));
        if is_for_python {
            let stem = stem.replace('-', "_");
            modules.push((format!("bindings-python/python/farebox/_scripts/{stem}.py"), python));
        }
    }
    Ok(modules)
}

fn constants(source: &str) -> std::result::Result<Vec<(&str, String)>, String> {
    let (mut texts, mut exported, mut current) = (BTreeMap::<_, String>::new(), Vec::new(), "");
    for line in source.lines() {
        let directive = |word| line.trim().strip_prefix("-- ")?.strip_prefix(word);
        if let Some(name) = directive("name: ") {
            exported.push(name);
            current = name;
        } else if let Some(name) = directive("fragment: ") {
            current = name;
        } else if let Some(name) = directive("include: ") {
            let text = texts.get(name).ok_or(format!("`{name}` is not defined above"))?.clone();
            *texts.entry(current).or_default() += &text;
        } else if !line.trim().is_empty() && !line.trim().starts_with("--") {
            if ["\\", "`", "${", "\"\"\""].iter().any(|special| line.contains(special)) {
                return Err(format!("TypeScript or Python would misread this line: {line}"));
            }
            texts.entry(current).or_default().extend([line, "\n"]);
        }
    }
    let with_text = |name| Ok((name, texts.remove(name).ok_or(format!("`{name}` is empty"))?));
    exported.into_iter().map(with_text).collect()
}
