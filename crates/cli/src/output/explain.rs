//! Errors and failures for a person to read: the cause, the line, and what to do.

use std::borrow::Cow;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::{LazyLock, OnceLock};

use regex::Regex;

use super::style::{Palette, Tone};
use crate::diagnostic::{Diagnostic, Reason};
use crate::event::{Report, Status};
use crate::playbook::embedded;
use crate::sys::shell_quote;
use crate::value::{Map, Position, Value};

const LAST_LINES: usize = 20;
const WIDEST_SOURCE_LINE: usize = 200;
const WIDEST_OUTPUT_LINE: usize = 1000;

static COMMAND_WORDS: OnceLock<CommandWords> = OnceLock::new();

/// What the commands in hints take over from this run's own. Flags are quoted for a shell, and start
/// with a space.
#[derive(Default)]
pub struct CommandWords {
    /// The flags that name the inventory and the variables.
    pub sources: String,
    /// The flags that say how to log in.
    pub login: String,
    pub playbooks: Vec<String>,
}

pub fn set_command_words(words: CommandWords) {
    COMMAND_WORDS.get_or_init(|| words);
}

pub fn print_error(error: &Diagnostic) {
    let palette = Palette::for_stream(io::stderr().is_terminal(), None);
    let text = described(error, "ERROR!", Tone::Failed, palette);
    // There is nowhere left to report a failure to write.
    drop(io::stderr().write_all(text.as_bytes()));
}

pub fn print_warning(warning: &Diagnostic) {
    write_warning(warning, Palette::for_stream(io::stderr().is_terminal(), None));
}

pub fn write_warning(warning: &Diagnostic, palette: Palette) {
    let warning =
        Diagnostic { position: warning.position.as_ref().map(shortened), ..warning.redacted() };
    let text = palette.paint(Tone::Warning, &format!("[WARNING]: {warning}"));
    drop(writeln!(io::stderr(), "{text}"));
}

/// The message after `label`, then the source line and the hint.
pub fn described(problem: &Diagnostic, label: &str, tone: Tone, palette: Palette) -> String {
    let problem = problem.redacted();
    let mut details = problem.position.as_ref().map(|it| excerpt(it, true)).unwrap_or_default();
    details.extend(problem.hint.as_ref().map(|hint| format!("  hint: {hint}\n")));
    let headline = palette.paint(tone, &format!("{label} {}", problem.message));
    format!("{headline}\n{}", palette.paint(Tone::Plain, &details))
}

/// What a failed result says: its message, its command and the last of that command's output.
pub fn what_happened(result: &Map, cause: Option<&str>) -> String {
    let mut given = ["msg", "reason", "censored"].iter().filter_map(|key| result.get(key));
    let message =
        cause.map(String::from).or(given.find(|it| it.is_truthy()).map(|it| joined(it, "\n")));
    let message = message.unwrap_or_else(|| match result.flag("failed_when_result") {
        true => "'failed_when' holds".into(),
        false if result.contains("attempts") => "'until' never held".into(),
        false => "the module gave no reason".into(),
    });
    let mut text = indented(&message, "");
    for key in ["assertion", "cmd", "rc", "attempts"] {
        match result.get(key).map(|value| joined(value, " ")).as_deref().map(str::trim) {
            Some(lines) if lines.contains('\n') => {
                text += &format!("{key}:\n{}", indented(lines, "  "))
            }
            Some(line) => text += &format!("{key}: {line}\n"),
            None => {}
        }
    }
    for stream in ["stdout", "stderr", "module_stderr"] {
        let output = result.get(stream).and_then(Value::as_str).unwrap_or_default().trim_end();
        // Some modules quote the output in their message.
        if !message.contains(output) {
            text += &last_lines(stream, output);
        }
    }
    text
}

fn last_lines(stream: &str, output: &str) -> String {
    let lines: Vec<_> = output.lines().collect();
    let skipped = lines.len().saturating_sub(LAST_LINES);
    let mut text = match skipped {
        0 => format!("{stream}:\n"),
        _ => format!("{stream} (last {LAST_LINES} of {} lines):\n", lines.len()),
    };
    for line in &lines[skipped..] {
        let end = line.floor_char_boundary(WIDEST_OUTPUT_LINE);
        text.extend(["  ", &line[..end], if end < line.len() { "…\n" } else { "\n" }]);
    }
    text
}

/// What a `debug` or an `assert` shows, if it reads better as text than as JSON.
pub fn prose(result: &Map) -> Option<String> {
    let mut entries = result.named().filter(|(name, _)| !matches!(*name, "changed" | "failed"));
    let ((name, value), None) = (entries.next()?, entries.next()) else { return None };
    let lines = value.one_or_many().iter().map(|line| line.as_str().map(str::trim_end));
    let text = lines.collect::<Option<Vec<_>>>()?.join("\n");
    match name {
        "msg" if text.is_empty() => None,
        "msg" => Some(text),
        _ if value.as_str().is_some() && text.contains('\n') => {
            Some(format!("{name}:\n{}", indented(&text, "  ")))
        }
        _ => None,
    }
}

/// Where a task failed, how the run came there, and what to try.
pub struct Explanation {
    pub place: Position,
    shows_line: bool,
    /// Innermost first.
    chain: Vec<Position>,
    hint: Option<String>,
    /// The operator can mend nothing in muster's own roles, so those are named only under `-v`.
    names_embedded: bool,
}

impl Explanation {
    pub fn of(report: &Report, verbosity: u8) -> Self {
        let task = report.task;
        let place = report.cause.and_then(|it| it.position.as_ref()).unwrap_or(&task.position);
        // A few lines below its start, the place is plainly inside the task.
        let is_inside = place.file == task.position.file
            && (task.position.line..task.position.line + 10).contains(&place.line);
        let own = if is_inside { None } else { Some(&task.position) };
        let hint = report.cause.and_then(|cause| cause.hint.clone());
        Self {
            place: place.clone(),
            names_embedded: verbosity > 0,
            shows_line: !report.is_censored,
            chain: own.into_iter().chain(task.included_from.iter().rev()).cloned().collect(),
            hint: hint.or_else(|| next_step(report, verbosity)),
        }
    }

    pub fn text(&self) -> String {
        let places = [&self.place].into_iter().chain(&self.chain);
        let mut places = places.filter(|it| self.names_embedded || !embedded::holds(&it.file));
        let mut text = places.next().map(|it| excerpt(it, self.shows_line)).unwrap_or_default();
        text.extend(places.map(|step| format!("  from {}\n", short_position(step))));
        text.extend(self.hint.as_ref().map(|hint| format!("  hint: {hint}\n")));
        text
    }
}

fn next_step(report: &Report, verbosity: u8) -> Option<String> {
    let message = report.result.get("msg").and_then(Value::as_str).unwrap_or_default();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    let CommandWords { sources, login, playbooks } = COMMAND_WORDS.get_or_init(Default::default);
    Some(match report.status {
        Status::Unreachable { .. } => {
            let host = shell_quote(report.delegate.unwrap_or(report.host));
            format!("`muster exec {host}{sources}{login} -m ping -vvv` tries the connection alone")
        }
        // The embedded roles say what to do in their own messages.
        _ if report.cause.is_none() && embedded::holds(&report.task.position.file) => return None,
        _ if report.task.has_rescue => "the block's 'rescue' takes it from here".into(),
        _ if report.is_censored => {
            "to see the result, secrets and all, run the task once without no_log".into()
        }
        _ if report.cause.is_some_and(|cause| cause.reason == Some(Reason::UndefinedName)) => {
            let (name, host) = (variable_to_explain(report.cause?)?, shell_quote(report.host));
            let outermost = report.task.included_from.first().unwrap_or(&report.task.position);
            let playbook = playbooks.iter().find(|name| outermost.file.ends_with(name));
            let playbook = playbook.or(playbooks.first()).map(|name| shell_quote(name));
            let playbook = playbook.map(|name| format!(" --playbook {name}")).unwrap_or_default();
            format!(
                "`muster explain {name} --host {host}{sources}{playbook}` shows where it is defined"
            )
        }
        // Ansible's fixed wording. A result, from a Python module or a native one, has no other sign.
        _ if says(&["Unsupported parameters", "missing required arguments", "must be one of"]) => {
            format!("`muster doc {}` lists the parameters", report.task.module)
        }
        _ if verbosity == 0 && report.cause.is_none() => "-v shows the whole result".into(),
        _ => return None,
    })
}

/// The variable that is undefined, or the one that lacks an attribute, if its line names that.
fn variable_to_explain(cause: &Diagnostic) -> Option<String> {
    let captured = |pattern: &str, text: &str| {
        Some(Regex::new(pattern).ok()?.captures(text)?.get(1)?.as_str().to_owned())
    };
    captured(r"'(\w+)' is undefined", &cause.message).or_else(|| {
        let attribute = captured(r"has no attribute '(\w+)'", &cause.message)?;
        let owner = format!(r#"\b([A-Za-z_][\w.]*)(?:\.|\[['"]){attribute}\b"#);
        captured(&owner, &source_line(cause.position.as_ref()?)?)
    })
}

fn joined(value: &Value, separator: &str) -> String {
    value.one_or_many().iter().map(Value::to_string).collect::<Vec<_>>().join(separator)
}

pub fn indented(text: &str, margin: &str) -> String {
    text.lines().flat_map(|line| [margin, line, "\n"]).collect()
}

/// Relative to the current folder, if it lies inside. An embedded file is not named by its copy in the cache.
pub fn short_path(path: &str) -> Cow<'_, str> {
    if let Some(inner) = embedded::inner_path(path) {
        return format!("<embedded>/{inner}").into();
    }
    static HERE: LazyLock<Option<std::path::PathBuf>> =
        LazyLock::new(|| std::env::current_dir().ok().filter(|folder| folder.parent().is_some()));
    let inside = HERE.as_ref().and_then(|here| Path::new(path).strip_prefix(here).ok()?.to_str());
    inside.filter(|rest| !rest.is_empty()).unwrap_or(path).into()
}

pub fn short_position(position: &Position) -> String {
    shortened(position).to_string()
}

fn shortened(position: &Position) -> Position {
    let file = Path::new(&*short_path(&position.file.to_string_lossy())).into();
    Position { file, ..*position }
}

fn excerpt(position: &Position, with_line: bool) -> String {
    let mut text = format!("  --> {}\n", short_position(position));
    if with_line && let Some(line) = source_line(position) {
        let number = position.line.to_string();
        text += &format!("  {number} | {line}\n");
        if position.column > 0 {
            let before: String = line.chars().take(position.column as usize - 1).collect();
            let margin = " ".repeat(number.len());
            let indent = " ".repeat(::console::measure_text_width(&before));
            text += &format!("  {margin} | {indent}^\n");
        }
    }
    text
}

/// Whether a name, or a line of source, suggests that a secret is near.
pub fn hints_at_secret(text: &str) -> bool {
    let lower = text.to_lowercase();
    ["pass", "secret", "token", "_key", "credential"].iter().any(|word| lower.contains(word))
}

/// `None` for a line that may hold a secret, as well as for one that cannot be read.
fn source_line(position: &Position) -> Option<String> {
    // Reading a pipe again could wait for ever.
    if !position.file.is_file() {
        return None;
    }
    let bytes = std::fs::read(&position.file).ok()?;
    if crate::vault::is_encrypted(&bytes) {
        return None;
    }
    let text = crate::loader::decode(&bytes, &position.file).ok()?;
    let line = text.lines().nth((position.line as usize).checked_sub(1)?)?.replace('\t', " ");
    if hints_at_secret(&line) || line.len() > WIDEST_SOURCE_LINE {
        return None;
    }
    Some(line)
}
