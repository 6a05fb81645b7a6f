//! Writes the reference's pages, and fails when the committed ones differ.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::FAMILIES;
use super::source::{Description, Parameter, Sources};
use crate::loader::key_value::FREE_FORM;
use crate::reference::catalog::TASKS;

pub const UPDATE: &str = "UPDATE_DOCS=1 cargo test --lib reference";

const INTRODUCTION: &str = "\
# Modules

These are built in, and need no Python on a node. `muster doc NAME` shows the same text. A name may
also be written with its collection, and a parameter that is not listed is an error.

A boolean is false, and a list or a text empty, unless its entry says otherwise. A list may be
written `a,b`. In a path, `~` and `$NAME` are expanded on the node.
";

struct Task {
    collection: &'static str,
    /// The path of its parameter struct.
    source: &'static str,
    accepted: Option<Vec<&'static str>>,
}

fn tasks() -> BTreeMap<&'static str, Task> {
    let actions = TASKS.actions().map(|action| (action.collection, action.name));
    let all = TASKS.modules.all().map(|entry| (entry.collection, entry.name)).chain(actions);
    let described = all.filter_map(|(collection, name)| {
        let signature = TASKS.signature(name)?;
        let source = (signature.type_name)().strip_prefix("muster_")?;
        Some((name, Task { collection, source, accepted: signature.names() }))
    });
    described.collect()
}

fn row(parameter: &Parameter) -> String {
    let names = parameter
        .names
        .iter()
        .map(|name| if name == FREE_FORM { "free-form".into() } else { format!("`{name}`") });
    let need = match &parameter.default {
        _ if parameter.is_required => "; required".into(),
        Some(default) => format!("; `{default}` by default"),
        None => String::new(),
    };
    let (names, meaning) =
        (names.collect::<Vec<_>>().join(", "), parameter.meaning.replace('|', "\\|"));
    format!("| {names} | {}{need} | {meaning} |\n", parameter.kind)
}

fn section(name: &str, task: &Task, Description { text, parameters }: &Description) -> String {
    let mut section =
        format!("\n## {name}\n\n{text}\n\nIts full name is `{}.{name}`.\n", task.collection);
    if !parameters.is_empty() {
        section += "\n| Parameter | Type | Meaning |\n| --- | --- | --- |\n";
        section.extend(parameters.iter().map(row));
    }
    section
}

/// Each file under `docs/`, with its text.
fn pages(sources: &Sources) -> Vec<(String, String)> {
    let notice = format!("\n<!-- Written from the parameter structs by `{UPDATE}`. -->\n");
    let mut tasks = tasks();
    let (mut index, mut pages) = (format!("{INTRODUCTION}{notice}"), Vec::new());
    for family in &FAMILIES {
        let mut page = format!(
            "# Modules: {}\n\n[All modules](../modules.md)\n{notice}",
            family.title.to_lowercase()
        );
        index += &format!("\n## {}\n\n| Module | What it does |\n| --- | --- |\n", family.title);
        let belongs = |_: &&str, task: &mut Task| {
            family.sources.iter().any(|source| task.source.starts_with(source))
        };
        for (name, task) in tasks.extract_if(.., belongs) {
            let description = sources.describe(task.source);
            let summary =
                description.text.split("\n\n").next().unwrap_or_default().replace('\n', " ");
            index += &format!("| [{name}](modules/{}#{name}) | {summary} |\n", family.file);
            page += &section(name, &task, &description);
        }
        pages.push((format!("modules/{}", family.file), page));
    }
    pages.push(("modules.md".into(), index));
    pages.push(("settings.md".into(), super::settings::page()));
    pages.push(("findings.md".into(), super::findings_page::page()));
    pages
}

pub fn project() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

#[test]
fn the_committed_pages_are_current() {
    for (name, text) in pages(&Sources::read(&project().join("crates"))) {
        let file = project().join("docs").join(&name);
        if fs::read_to_string(&file).ok().as_ref() != Some(&text) {
            assert!(
                std::env::var_os("UPDATE_DOCS").is_some(),
                "docs/{name} is stale; run: {UPDATE}"
            );
            fs::write(file, text).unwrap();
        }
    }
}

#[test]
fn every_accepted_parameter_is_explained() {
    let sources = Sources::read(&project().join("crates"));
    let mut faults = Vec::new();
    for (name, task) in tasks() {
        let Description { text, parameters } = sources.describe(task.source);
        faults.extend((!text.contains("```yaml")).then(|| format!("{name} has no example")));
        let explained = parameters.iter().filter(|parameter| !parameter.meaning.is_empty());
        let explained: Vec<_> = explained.flat_map(|parameter| &parameter.names).collect();
        let unexplained = task
            .accepted
            .iter()
            .flatten()
            .filter(|accepted| !explained.iter().any(|name| name == accepted));
        faults
            .extend(unexplained.map(|parameter| format!("{name}: {parameter} has no doc comment")));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn every_module_refuses_parameters_that_it_does_not_know() {
    // `package` passes the rest to the package manager's module, which refuses them.
    let open = TASKS.modules.all().filter(|entry| entry.signature.names().is_none());
    assert_eq!(open.map(|entry| entry.name).collect::<Vec<_>>(), ["package"]);
}
