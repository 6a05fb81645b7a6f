use std::ops::Range;
use std::path::PathBuf;

use serde::Deserialize;

use super::editing::{self, Editing, Reading, Step};
use crate::sys::Encoding;
use crate::value::pattern::{Flags, Pattern};
use crate::{Failure, Module, Node, NodePath, Plan, Report, Result, Traits};

/// Replace every match of a regular expression in a file.
///
/// ```yaml
/// - replace:
///     path: /etc/fstab
///     regexp: ^([^#].*\sswap\s.*)$
///     replace: '# \1'
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Replace {
    /// The file to edit.
    #[serde(alias = "dest", alias = "destfile", alias = "name")]
    path: NodePath,
    /// A Python regular expression, in which `^` and `$` match at every line.
    regexp: String,
    /// What each match becomes; `\1` and `\g<name>` stand for groups. By default it is removed.
    #[serde(default)]
    replace: String,
    /// Replace only after the first match of this expression.
    #[serde(default)]
    after: String,
    /// Replace only before this expression: its first match past `after`, or else its last.
    #[serde(default)]
    before: String,
    /// The file's encoding; by default `utf-8`.
    #[serde(default)]
    encoding: Encoding,
    #[serde(rename = "*editing")]
    editing: Editing,
}

const SECTION: &str = "subsection";

impl Module for Replace {
    const TRAITS: Traits = Traits::EDITOR;

    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![self.path.to_path_buf()]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let report = Report::new().with("rc", 0);
        let mut edit = Reading(Some(self.encoding)).open(&self.path)?;
        if edit.before.is_none() {
            return Err(editing::missing("Path", &self.path));
        }
        let mut text = edit.exact_text().to_owned();
        let section = match self.section_pattern() {
            None => 0..text.len(),
            Some(source) => match section(&source, &text)? {
                Some(range) => range,
                None => {
                    let message = format!(
                        "Pattern for before/after params did not match the given file: {source}"
                    );
                    return Ok(Plan::unchanged(report.with("msg", message)));
                }
            },
        };
        let pattern =
            Pattern::with_flags(&self.regexp, Flags { multiline: true, ..Flags::default() })?;
        let (replaced, count) = pattern
            .substitute(&text[section.clone()], &self.replace, 0)
            .map_err(|error| Failure::because("Unable to process replace due to error", error))?;
        let mut message = String::new();
        if replaced != text[section.clone()] {
            text.replace_range(section, &replaced);
            edit = edit.to(text);
            message = format!("{count} replacements made");
        }
        let mut plan = self.editing.plan(node, edit, &message, report)?;
        keep_content_diff(node, &mut plan.report);
        Ok(plan)
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let backup = self.editing.apply(step, node, report)?;
        report.set_if_some("backup_file", backup);
        keep_content_diff(node, report);
        Ok(())
    }
}

impl Replace {
    fn section_pattern(&self) -> Option<String> {
        let (after, before) = (&self.after, &self.before);
        if after.is_empty() && before.is_empty() {
            return None;
        }
        let reach = if after.is_empty() || before.is_empty() { "*" } else { "*?" };
        Some(format!("{after}(?P<{SECTION}>.{reach}){before}"))
    }
}

fn section(source: &str, text: &str) -> Result<Option<Range<usize>>> {
    let pattern = Pattern::with_flags(source, Flags { dot_all: true, ..Flags::default() })?;
    Ok(pattern.search(text)?.and_then(|found| found.group_range(pattern.group_index(SECTION)?)))
}

/// Unlike its kin, this module returns one diff, and only when asked.
fn keep_content_diff(node: &Node, report: &mut Report) {
    let content = report.take("diff").and_then(|both| both.as_list()?.first().cloned());
    if node.job().diff {
        report.set_if_some("diff", content);
    }
}
