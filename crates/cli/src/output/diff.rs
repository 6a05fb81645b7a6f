//! What `--diff` shows.

use super::style::{Palette, Tone};
use crate::diagnostic::redaction;
use crate::event::{Report, Status};
use crate::value::{JsonStyle, Map, Value};

pub fn of_report(report: &Report, context: usize, palette: Palette) -> String {
    let mut shown = String::new();
    for line in text(report, context).split_terminator('\n') {
        let tone = match line.as_bytes().first() {
            Some(b'+') => Tone::Ok,
            Some(b'-') => Tone::Failed,
            Some(b'@') => Tone::Skipped,
            _ => Tone::Plain,
        };
        shown += &palette.paint(tone, line.trim_end_matches('\r'));
        shown.push('\n');
    }
    shown
}

/// A result's `diff` is one mapping, or a list of them.
pub fn text(report: &Report, context: usize) -> String {
    let diffs = report.diff.filter(|_| report.status == Status::Changed);
    diffs.into_iter().flat_map(Value::one_or_many).map(|diff| unified(diff, context)).collect()
}

/// Lends the report as it may be stored. Masking a diff would not do: beside a vault's new content
/// it has the old, which nothing here knows.
pub fn without_vault_content<T>(report: &Report, read: impl FnOnce(&Report) -> T) -> T {
    let stored = |diff: &Value| {
        let mut sides =
            ["before", "after", "prepared"].into_iter().filter_map(|side| diff.get(side));
        if !sides.any(|side| redaction::is_in(&as_text(side))) {
            return diff.clone();
        }
        let name = diff.get("before_header").or(diff.get("after_header"));
        let name = name.map_or("it".into(), Value::to_string);
        Map::new()
            .with("prepared", format!("diff not stored: {name} holds text from a vault"))
            .into()
    };
    let diff: Option<Value> = report.diff.map(|all| all.one_or_many().iter().map(stored).collect());
    read(&Report { diff: diff.as_ref(), ..*report })
}

fn unified(diff: &Value, context: usize) -> String {
    let mut text = String::new();
    for (key, side) in [("dst", "destination"), ("src", "source")] {
        if diff.get(&format!("{key}_binary")).is_some() {
            text += &format!("diff skipped: {side} file appears to be binary\n");
        }
        if let Some(limit) = diff.get(&format!("{key}_larger")) {
            text += &format!("diff skipped: {side} file size is greater than {limit}\n");
        }
    }
    if let Some((before, after)) = diff.get("before").zip(diff.get("after")) {
        let header = |side| {
            diff.get(&format!("{side}_header"))
                .map_or(String::from(side), |name| format!("{side}: {name}"))
        };
        let (before, after) = (as_text(before), as_text(after));
        let hunks = super::hunks::between(&before, &after, context);
        if !hunks.is_empty() {
            text += &format!("--- {}\n+++ {}\n{hunks}\n", header("before"), header("after"));
        }
    }
    text.extend(
        diff.get("prepared")
            .filter(|prepared| prepared.is_truthy())
            .map(|prepared| format!("{prepared}\n")),
    );
    text
}

fn as_text(side: &Value) -> String {
    match side {
        Value::Null => String::new(),
        Value::Map(_) | Value::List(_) => side.to_json(&JsonStyle::pretty()) + "\n",
        other => other.to_string(),
    }
}
