//! What a check found, and the text that says so.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use indexmap::{IndexMap, IndexSet};
use serde_json::json;

use crate::diagnostic::{Diagnostic, redaction};
use crate::output::record::{Problem, Source, VERSION};
use crate::output::{Palette, Tone, counted, described, short_position};
use crate::sys::printable;
use crate::value::Position;

const WARNING_PLACES: usize = 4;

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
}

impl Findings {
    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    pub fn add_warnings(&mut self, warnings: Vec<Diagnostic>) {
        self.warnings.extend(warnings);
    }

    /// Something that is missing stops only a run that comes to it.
    pub(super) fn lack(&mut self, problem: Diagnostic, is_reached: bool) {
        if is_reached { &mut self.errors } else { &mut self.warnings }.insert(problem);
    }

    /// Errors come last, where a terminal leaves them in sight.
    pub fn text(&self, palette: Palette) -> String {
        let warnings = self.warnings.iter().filter(|warning| !self.errors.contains(*warning));
        let (warnings, errors) = (grouped(warnings), grouped(self.errors.iter()));
        let mut text = palette.paint(Tone::Plain, &self.notes());
        for (groups, label, tone, most_places) in [
            (&warnings, "warning:", Tone::Warning, WARNING_PLACES),
            (&errors, "error:", Tone::Failed, usize::MAX),
        ] {
            for group in groups {
                text += &described(group[0], label, tone, palette);
                text += &palette.paint(Tone::Plain, &(other_places(group, most_places) + "\n"));
            }
        }
        let summary = format!(
            "Checked {}, {} and {}: {}, {}.",
            counted(self.plays, "play"),
            counted(self.tasks.len(), "task"),
            counted(self.templates.len(), "template file"),
            counted(errors.len(), "error"),
            counted(warnings.len(), "warning"),
        );
        text += &palette.paint(if self.has_errors() { Tone::Failed } else { Tone::Ok }, &summary);
        if self.bridged.is_empty() && !self.has_errors() {
            text += "\nNo task needs the Python bridge.";
        }
        text + "\n"
    }

    /// One object, whose problems and sources are as in a run's events.
    pub fn json(&self) -> String {
        let warnings = self.warnings.iter().filter(|warning| !self.errors.contains(*warning));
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
            "errors": listed(grouped(self.errors.iter())),
            "warnings": listed(grouped(warnings)),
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
            places.iter().map(line).collect::<String>() + "\n"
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

/// By file and line. Problems that differ only in their place are one, with the places.
fn grouped<'a>(problems: impl Iterator<Item = &'a Diagnostic>) -> Vec<Vec<&'a Diagnostic>> {
    let mut problems: Vec<_> = problems.collect();
    problems
        .sort_by_key(|problem| problem.position.as_ref().map(|it| (&it.file, it.line, it.column)));
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for problem in problems {
        groups.entry((&problem.message, &problem.hint)).or_default().push(problem);
    }
    groups.into_values().collect()
}

fn other_places(group: &[&Diagnostic], most: usize) -> String {
    let places: Vec<_> = group[1..].iter().filter_map(|it| it.position.as_ref()).collect();
    let mut text: String =
        places.iter().take(most).map(|it| format!("  also at {}\n", short_position(it))).collect();
    let more = places.len().saturating_sub(most);
    if more > 0 {
        text += &format!("  and in {}\n", counted(more, "more place"));
    }
    text
}
