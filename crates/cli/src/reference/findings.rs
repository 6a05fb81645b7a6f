//! One finding's row of docs/findings.md, for a terminal.

use super::wrap;

const PAGE: &str = include_str!("../../docs/findings.md");

/// The cells of every row of the page's tables.
fn rows() -> impl Iterator<Item = Vec<&'static str>> {
    let rows = PAGE.lines().filter_map(|line| line.strip_prefix("| ")?.strip_suffix(" |"));
    rows.map(|row| row.split(" |").map(str::trim).collect())
}

/// Only a finding's row starts with a word in backticks.
fn name_in(row: &[&'static str]) -> Option<&'static str> {
    row.first()?.strip_prefix('`')?.strip_suffix('`')
}

pub fn names() -> impl Iterator<Item = &'static str> {
    rows().filter_map(|row| name_in(&row))
}

pub fn plain_text(name: &str, width: usize) -> Option<String> {
    let row = rows().find(|row| name_in(row) == Some(name))?;
    let mut text = format!("{name}\n\n{}", wrap(row[2], "", width));
    for kind in row[1].split(" or ") {
        let legend = rows().find(|row| row[0] == kind)?;
        text += &format!("\n{}", wrap(&format!("{kind}: {}", legend[1]), "", width));
    }
    if let [_name, _kind, _meaning, repair, _lab] = row[..] {
        text += &format!("\n{}", wrap(&format!("What muster does: {repair}"), "", width));
    }
    Some(text)
}
