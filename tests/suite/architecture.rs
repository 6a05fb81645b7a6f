//! Holds the imports between top-level modules against the table in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

/// The table says that any later module may import these.
const COMMON: [&str; 3] = ["value", "sys", "diagnostic"];

struct Row {
    name: String,
    folder: PathBuf,
    imports: BTreeSet<String>,
}

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

fn table() -> Vec<Row> {
    let page = fs::read_to_string(project().join("docs/architecture.md")).unwrap();
    let row = Regex::new(r"(?m)^\| \[`(\w+)`\]\(\.\./(.+?)\) \|.*\|(.*)\|$").unwrap();
    let rows = row.captures_iter(&page).map(|found| Row {
        name: found[1].to_owned(),
        folder: project().join(&found[2]),
        imports: words(&found[3]).collect(),
    });
    rows.collect()
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words.filter(|word| !word.is_empty()).map(str::to_owned)
}

fn matching(folder: &Path, pattern: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let folder = glob::Pattern::escape(&folder.to_string_lossy());
    glob::glob(&format!("{folder}/{pattern}")).unwrap().map(Result::unwrap)
}

/// The first name of each path that starts at a crate's root, or at another of muster's crates.
fn named_in(source: &str) -> BTreeSet<String> {
    let path = r"\b(?:crate|muster_\w+)(?:::| as )(\w+|\{[^;]*\})";
    let rest = Regex::new(r"::(\w+|\{[^}]*\})").unwrap();
    let mut names = BTreeSet::new();
    for found in Regex::new(path).unwrap().captures_iter(source) {
        names.extend(words(&rest.replace_all(&found[1], "")));
    }
    names
}

#[test]
fn paths_are_read_in_every_spelling() {
    let source = "use crate::a::b; use crate::{c, d::{e, f}}; crate::g::h(); use muster_x as i;";
    assert_eq!(Vec::from_iter(named_in(source)), ["a", "c", "d", "g", "i"]);
}

#[test]
fn the_table_has_every_top_level_module() {
    let listed = BTreeSet::from_iter(table().into_iter().map(|row| row.folder));
    let mut present = BTreeSet::new();
    for source in matching(project(), "crates/*/src") {
        // A crate is either one module, or a folder for each of several.
        if listed.contains(&source) {
            present.insert(source);
        } else {
            present.extend(matching(&source, "*").filter(|path| !path.ends_with("lib.rs")));
        }
    }
    assert_eq!(listed, present);
}

#[test]
fn each_module_imports_what_the_table_says() {
    let table = table();
    let known = BTreeSet::from_iter(table.iter().map(|row| row.name.clone()));
    let (mut said, mut found) = (BTreeMap::new(), BTreeMap::new());
    for (index, row) in table.iter().enumerate() {
        // A crate that is one module brings in others in its lib.rs, by these same names.
        let files = if row.folder.ends_with("src") { "lib.rs" } else { "**/*.rs" };
        let sources = matching(&row.folder, files).map(|file| fs::read_to_string(file).unwrap());
        let mut imports = &named_in(&String::from_iter(sources)) & &known;
        imports.remove(&row.name);
        for later in &table[index..] {
            assert!(!imports.contains(&later.name), "{} imports {} below it", row.name, later.name);
        }
        imports.retain(|name| !COMMON.contains(&name.as_str()));
        if imports != row.imports {
            said.insert(&row.name, &row.imports);
            found.insert(&row.name, imports);
        }
    }
    assert!(found.is_empty(), "the table says {said:?}, but the code imports {found:?}");
}
