//! Checks that what releases have stored still opens. The records are in `core/tests/records`, one
//! to a line, and `tests/released/README.md` says how they were written.

use super::{Record, decode, encode};
use crate::prelude::*;
use alloc::collections::BTreeSet;
use serde_json::Value;
use std::fs;
use std::path::{Path, PathBuf};

fn in_crate(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn lines_of(name: &str) -> Vec<String> {
    let text = fs::read_to_string(in_crate(&format!("tests/records/{name}.jsonl")));
    let text = text.unwrap_or_else(|_| panic!("core/tests/records/{name}.jsonl is missing."));
    text.lines().map(String::from).collect()
}

pub fn check<T: Record>(name: &str) {
    let mut formats = BTreeSet::new();
    for line in lines_of(name) {
        let record: T = decode(&line).unwrap_or_else(|| panic!("{name} does not open: {line}"));
        let rewritten = encode(&record);
        assert_eq!(decode::<T>(&rewritten).as_ref().map(encode), Some(rewritten.clone()));

        let [stored, today] = [&line, &rewritten].map(|text| text.parse::<Value>().unwrap());
        formats.extend(stored["v"].as_u64());
        if stored["v"] == T::FORMAT {
            assert!(is_within(&stored, &today), "{name} does not open whole:\n{line}\n{rewritten}");
        }
        let later = rewritten.replacen(&T::FORMAT.to_string(), &(T::FORMAT + 1).to_string(), 1);
        assert!(decode::<T>(&later).is_none());
    }
    assert!(formats.into_iter().eq(1..=T::FORMAT.into()), "{name} needs a line in each format.");
}

/// Whether `new` has all that `old` had. It may have more members.
fn is_within(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(_)) => {
            old.iter().all(|(name, old)| is_within(old, &new[name]))
        }
        (Value::Array(old), Value::Array(new)) => {
            old.len() == new.len() && old.iter().zip(new).all(|(old, new)| is_within(old, new))
        }
        _ => old == new,
    }
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// The types that a source makes records of, by hand, and does not give to [`check`].
fn without_fixture(source: &str) -> Vec<&str> {
    let records = source.lines().filter(|line| line.trim_start().starts_with("impl"));
    let records = records.filter_map(|line| {
        let (before, name) = line.split_once("Record for ")?;
        before.ends_with([' ', ':']).then(|| name.split([' ', '<']).next())?
    });
    records.filter(|name| !source.contains(&format!("check::<{name}>("))).collect()
}

#[test]
fn every_type_of_record_has_a_fixture_and_every_fixture_is_read() {
    let mut sources = String::new();
    let is_source = |path: &PathBuf| path.extension().is_some_and(|kind| kind == "rs");
    // These tests have records that are never stored.
    let is_example = |path: &PathBuf| {
        let files = ["store/released.rs", "store/format.rs", "store/tests/mod.rs"];
        files.iter().any(|file| path.ends_with(file))
    };
    for path in files_in(&in_crate("src")).into_iter().filter(|it| is_source(it) && !is_example(it))
    {
        let source = fs::read_to_string(&path).unwrap();
        let missing = without_fixture(&source);
        assert!(
            missing.is_empty(),
            "{missing:?} in {} needs a file in core/tests/records, and a test that checks it.",
            path.display()
        );
        sources += &source;
    }
    for path in files_in(&in_crate("tests/records")) {
        let name = path.file_stem().unwrap().to_string_lossy();
        let readers = [format!("\"{name}\""), format!("fixture = {})", name.replace('-', "_"))];
        assert!(readers.iter().any(|it| sources.contains(it)), "Nothing reads {}.", path.display());
    }
}

#[test]
fn a_record_without_a_fixture_is_found() {
    let source = "impl store::Record for Slot {}\nimpl Record for Mark {}\n\
                  impl<T> Record for Page<T> {}\ncheck::<Slot>(\"a\"); check::<BookMark>(\"b\");";
    assert_eq!(without_fixture(source), ["Mark", "Page"]);
}

#[test]
fn a_member_that_is_lost_or_changed_is_found() {
    let old = serde_json::json!({"holds": [{"amount": 5}], "edition": 1});
    for (new, is_whole) in [
        (r#"{"holds": [{"amount": 5, "note": "x"}], "edition": 1}"#, true),
        (r#"{"holds": [{"amount": 0}], "edition": 1}"#, false),
        (r#"{"holds": [], "edition": 1}"#, false),
        (r#"{"holds": [{"amount": 5}]}"#, false),
    ] {
        assert_eq!(is_within(&old, &new.parse().unwrap()), is_whole, "{new}");
    }
}
