//! Errors and failures for a person to read: the cause, the line, and what to do.

use std::io::{self, IsTerminal, Write};

use super::style::{Palette, Tone};
use crate::diagnostic::Diagnostic;
use crate::event::Report;
use crate::value::{Position, Value};

const LAST_LINES: usize = 20;
const WIDEST_SOURCE_LINE: usize = 200;

pub fn print_error(error: &Diagnostic) {
    let palette = Palette::for_stream(io::stderr().is_terminal(), None);
    let mut text = palette.paint(Tone::Failed, &format!("ERROR! {}", error.message)) + "\n";
    text += &palette
        .paint(Tone::Plain, &place_and_hint(error.position.as_ref(), error.hint.as_deref()));
    // There is nowhere left to report a failure to write.
    drop(io::stderr().write_all(text.as_bytes()));
}

pub fn print_warning(warning: &Diagnostic) {
    let palette = Palette::for_stream(io::stderr().is_terminal(), None);
    let text = palette.paint(Tone::Warning, &format!("[WARNING]: {warning}"));
    drop(writeln!(io::stderr(), "{text}"));
}

/// What follows the headline of a failed task on a terminal.
pub fn failure(report: &Report) -> String {
    let (result, cause) = (report.result, report.cause);
    let mut text = String::new();
    let message = ["msg", "reason", "censored"]
        .iter()
        .find_map(|key| result.get(key).filter(|value| value.is_truthy()));
    let message = cause.map(|cause| cause.message.clone()).or(message.map(lines_of));
    text += &indented(
        &message.unwrap_or_else(|| "the task's own condition says that it failed".into()),
        "  ",
    );
    for key in ["assertion", "cmd", "rc", "attempts"] {
        if let Some(value) = result.get(key) {
            let words: Vec<_> = value.one_or_many().iter().map(Value::to_string).collect();
            text += &indented(&format!("{key}: {}", words.join(" ")), "  ");
        }
    }
    for stream in ["stdout", "stderr"] {
        let output = result.get(stream).and_then(Value::as_str).unwrap_or_default();
        let lines: Vec<_> = output.trim_end().lines().collect();
        if !lines.is_empty() {
            let skipped = lines.len().saturating_sub(LAST_LINES);
            let note = if skipped > 0 {
                format!(" (last {LAST_LINES} of {} lines)", lines.len())
            } else {
                String::new()
            };
            text +=
                &format!("  {stream}{note}:\n{}", indented(&lines[skipped..].join("\n"), "    "));
        }
    }
    let position = cause.and_then(|cause| cause.position.as_ref()).unwrap_or(&report.task.position);
    text += &place_and_hint(Some(position), cause.and_then(|cause| cause.hint.as_deref()));
    let own = Some(&report.task.position).filter(|own| own.file != position.file);
    for step in own.into_iter().chain(report.task.included_from.iter().rev()) {
        text += &format!("  from {step}\n");
    }
    text
}

fn lines_of(message: &Value) -> String {
    message.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>().join("\n")
}

fn indented(text: &str, margin: &str) -> String {
    text.lines().flat_map(|line| [margin, line, "\n"]).collect()
}

fn place_and_hint(position: Option<&Position>, hint: Option<&str>) -> String {
    let mut text = String::new();
    if let Some(position) = position {
        text += &format!("  --> {position}\n");
        if let Some(line) = source_line(position) {
            let number = position.line.to_string();
            text += &format!("  {number} | {line}\n");
            if position.column > 0 {
                let before: String = line.chars().take(position.column as usize - 1).collect();
                let margin = " ".repeat(number.len());
                text += &format!(
                    "  {margin} | {}^\n",
                    " ".repeat(::console::measure_text_width(&before))
                );
            }
        }
    }
    text.extend(hint.map(|hint| format!("  hint: {hint}\n")));
    text
}

/// `None` for a line that may hold a secret, as well as for one that cannot be read.
fn source_line(position: &Position) -> Option<String> {
    // Reading a pipe again could wait for ever.
    let bytes = position.file.is_file().then(|| std::fs::read(&position.file).ok())??;
    let text = crate::loader::decode(&bytes, &position.file)
        .ok()
        .filter(|_| !crate::vault::is_encrypted(&bytes))?;
    let line = text.lines().nth((position.line as usize).checked_sub(1)?)?.replace('\t', " ");
    let lower = line.to_lowercase();
    let may_be_secret =
        ["pass", "secret", "token", "_key", "credential"].iter().any(|word| lower.contains(word));
    (!may_be_secret && line.len() <= WIDEST_SOURCE_LINE).then_some(line)
}
