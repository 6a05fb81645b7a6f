//! What a check found, and the text that says so.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use crate::diagnostic::{Diagnostic, Reason, redaction};
use crate::output::record::{Problem, Source, VERSION};
use crate::output::{Palette, Tone, counted, described, short_position};
use crate::sys::printable;
use crate::value::Position;

/// Stands for a message that could repeat a secret.
pub const HIDDEN: &str = "the task fails, and why is hidden because of no_log";
/// How many further places the text names for one finding. JSON has them all.
const WARNING_PLACES: usize = 4;
const ERROR_PLACES: usize = 20;
const NOTE_PLACES: usize = 5;

#[derive(Default)]
pub struct Findings {
    pub(super) errors: IndexSet<Diagnostic>,
    pub(super) warnings: IndexSet<Diagnostic>,
    /// By what needs it, such as `the module 'x'`: each place, with its task's title.
    pub(super) bridged: BTreeMap<String, IndexSet<(Position, String)>>,
    /// Includes whose target only a run can tell.
    pub(super) unfollowed: IndexSet<(Position, String)>,
    pub(super) plays: usize,
    pub(super) tasks: HashSet<Position>,
    pub(super) templates: HashSet<PathBuf>,
    /// How many a baseline took out, and how many of its own were not found.
    pub(super) excused: usize,
    pub(super) mended: usize,
    pub shows_errors_only: bool,
}

impl Findings {
    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// A problem is either an error or a warning, never both.
    pub fn add(&mut self, problem: Diagnostic, is_error: bool) {
        if is_error {
            self.warnings.shift_remove(&problem);
            self.errors.insert(problem);
        } else if !self.errors.contains(&problem) {
            self.warnings.insert(problem);
        }
    }

    /// An error that a rehearsal met. Its place may have been reported in other words.
    pub(super) fn add_certain(&mut self, error: Diagnostic) {
        let line = |it: &Diagnostic| it.position.as_ref().map(|it| it.at(it.line, 0));
        if self.errors.iter().all(|known| line(known) != line(&error)) {
            self.warnings.retain(|known| known.position != error.position);
            self.errors.insert(error);
        }
    }

    /// Errors come last, where a terminal leaves them in sight.
    pub fn text(&self, palette: Palette) -> String {
        let (warnings, errors) = (grouped(&self.warnings), grouped(&self.errors));
        let mut text = String::new();
        if !self.shows_errors_only {
            text += &palette.paint(Tone::Plain, &self.notes());
            text.extend(
                warnings
                    .iter()
                    .map(|it| paragraph(it, "warning:", Tone::Warning, WARNING_PLACES, palette)),
            );
        }
        text.extend(
            errors.iter().map(|it| paragraph(it, "error:", Tone::Failed, ERROR_PLACES, palette)),
        );
        let summary = format!(
            "Checked {}, {} and {}: {}, {}.",
            counted(self.plays, "play"),
            counted(self.tasks.len(), "task"),
            counted(self.templates.len(), "template file"),
            counted(errors.len(), "error"),
            counted(warnings.len(), "warning"),
        );
        text += &palette.paint(if self.has_errors() { Tone::Failed } else { Tone::Ok }, &summary);
        if self.excused + self.mended > 0 {
            text += &format!("\nThe baseline leaves out {}.", counted(self.excused, "finding"));
        }
        if self.mended > 0 {
            text +=
                &format!(" It lists {} more than the project has; write it again.", self.mended);
        }
        if self.bridged.is_empty() && !self.has_errors() && self.excused == 0 {
            text += "\nNo task needs the Python bridge.";
        }
        text + "\n"
    }

    /// One object, whose problems and sources are as in a run's events.
    pub fn json(&self) -> String {
        let listed = |groups: Vec<Vec<&Diagnostic>>| -> Vec<Problem> {
            groups.concat().into_iter().map(Into::into).collect()
        };
        let places = |places: &IndexSet<(Position, String)>| -> Vec<Source> {
            places.iter().map(|(place, _)| place.into()).collect()
        };
        let bridged: BTreeMap<_, _> =
            self.bridged.iter().map(|(needer, at)| (needer, places(at))).collect();
        let all = json!({
            "version": VERSION,
            "errors": listed(grouped(&self.errors)),
            "warnings": listed(grouped(&self.warnings)),
            "bridged": bridged,
            "unfollowed": places(&self.unfollowed),
        });
        format!("{}\n", printable(&all.to_string()))
    }

    fn notes(&self) -> String {
        let list = |places: &IndexSet<(Position, String)>| -> String {
            let line = |(place, what): &(Position, String)| {
                format!("  {}  {}\n", short_position(place), redaction::masked(what))
            };
            let shown: String = places.iter().take(NOTE_PLACES).map(line).collect();
            shown + &more_places(places.len().saturating_sub(NOTE_PLACES)) + "\n"
        };
        let mut text = String::new();
        for (needer, places) in &self.bridged {
            text += &format!("note: {needer} runs through the Python bridge\n{}", list(places));
        }
        if !self.unfollowed.is_empty() {
            text += "note: only a run can tell what these include, so that is not checked\n";
            text += &list(&self.unfollowed);
        }
        text
    }
}

/// By file and line. Problems that differ only in their place are one, and so are those that have
/// one cause.
fn grouped(problems: &IndexSet<Diagnostic>) -> Vec<Vec<&Diagnostic>> {
    let mut problems = Vec::from_iter(problems);
    problems
        .sort_by_key(|problem| problem.position.as_ref().map(|it| (&it.file, it.line, it.column)));
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for problem in problems {
        groups.entry((cause(problem), &problem.hint)).or_default().push(problem);
    }
    groups.into_values().collect()
}

/// The message, without the name of a pattern or a module where many such names fail alike.
fn cause(problem: &Diagnostic) -> &str {
    let message = &problem.message;
    let common = match problem.reason {
        Some(Reason::UnmatchedPattern) => message.split_once(": ").map(|(start, _)| start),
        Some(Reason::MissingCollection) => message.rsplit_once('\'').map(|(_, end)| end),
        _ => None,
    };
    common.unwrap_or(message)
}

fn paragraph(
    group: &[&Diagnostic],
    label: &str,
    tone: Tone,
    most: usize,
    palette: Palette,
) -> String {
    let (first, others) = (group[0], &group[1..]);
    let line = |other: &&Diagnostic| {
        let place = other
            .position
            .as_ref()
            .map(|it| format!(" at {}", short_position(it)))
            .unwrap_or_default();
        let own = other.redacted().message.replace(cause(other), "");
        let own = own.trim_start_matches(": ");
        format!("  also{place}{}{own}\n", if own.is_empty() { "" } else { ": " })
    };
    let places: String = others.iter().take(most).map(line).collect();
    let places = places + &more_places(others.len().saturating_sub(most)) + "\n";
    described(first, label, tone, palette) + &palette.paint(Tone::Plain, &places)
}

fn more_places(count: usize) -> String {
    if count == 0 { String::new() } else { format!("  and in {}\n", counted(count, "more place")) }
}
