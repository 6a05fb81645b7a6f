//! The findings of docs/findings.md, for a terminal.

use std::sync::LazyLock;

use regex::Regex;

use super::wrap;

const PAGE: &str = include_str!("../../docs/findings.md");
/// What `muster doc` takes for the list of them all.
pub const LIST: &str = "findings";
/// Of the lines of a step after its first.
const STEP_INDENT: &str = "   ";

struct Finding {
    name: &'static str,
    kinds: &'static str,
    /// Markdown, starting with the meaning.
    body: &'static str,
}

/// Each section's title and its findings.
fn sections() -> impl Iterator<Item = (&'static str, impl Iterator<Item = Finding>)> {
    PAGE.split("\n## ").skip(1).map(|section| {
        let findings = section.split("\n### ").skip(1).filter_map(|text| {
            let (name, rest) = text.split_once("\n\nKind: ")?;
            let (kinds, body) = rest.split_once("\n\n")?;
            Some(Finding { name, kinds, body })
        });
        (section.lines().next().unwrap_or_default(), findings)
    })
}

fn findings() -> impl Iterator<Item = Finding> {
    sections().flat_map(|(_, findings)| findings)
}

pub fn names() -> impl Iterator<Item = &'static str> {
    findings().map(|finding| finding.name).chain([LIST])
}

/// Every name, with the first sentence of its meaning.
pub fn listing(width: usize) -> String {
    let mut text =
        String::from("`muster doc NAME` explains a finding, with the steps that clear it.\n");
    for (title, findings) in sections() {
        text += &format!("\n{title}\n");
        for Finding { name, body, .. } in findings {
            let body = body.replace('\n', " ");
            let sentence = body.split_inclusive(". ").next().unwrap_or_default();
            text += &format!("  {name}\n{}", wrap(sentence, "      ", width));
        }
    }
    text
}

pub fn plain_text(name: &str, width: usize) -> Option<String> {
    let finding = findings().find(|finding| finding.name == name)?;
    let mut text = format!("{name}\n");
    for paragraph in finding.body.split("\n\n") {
        text += "\n";
        text += &match paragraph.starts_with("1. ") {
            true => steps(paragraph, width),
            false => wrap(&without_links(paragraph), "", width),
        };
    }
    for kind in finding.kinds.split(" or ") {
        let row = format!("| {kind} | ");
        let legend = PAGE.lines().find_map(|line| line.strip_prefix(&row)?.strip_suffix(" |"))?;
        text += &format!("\n{}", wrap(&format!("{kind}: {legend}"), "", width));
    }
    Some(text)
}

/// A numbered list, wrapped anew. Its commands stay whole, so that they can be pasted.
fn steps(list: &str, width: usize) -> String {
    let (mut text, mut prose, mut is_code) = (String::new(), String::new(), false);
    let flush = |prose: &mut String, text: &mut String| {
        let step = wrap(&without_links(&std::mem::take(prose)), STEP_INDENT, width);
        text.push_str(step.trim_start());
    };
    for line in list.lines() {
        if line.trim_start().starts_with("```") {
            flush(&mut prose, &mut text);
            is_code = !is_code;
        } else if is_code {
            text += &format!("{STEP_INDENT}{line}\n");
        } else {
            if !line.starts_with(STEP_INDENT) {
                flush(&mut prose, &mut text);
            }
            prose += line;
        }
    }
    flush(&mut prose, &mut text);
    text
}

fn without_links(markdown: &str) -> String {
    static LINK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[([^\]]+)\]\([^)]+\)").expect("a valid pattern"));
    LINK.replace_all(markdown, "$1").into_owned()
}
