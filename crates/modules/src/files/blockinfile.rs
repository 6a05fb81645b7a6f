use std::path::PathBuf;

use serde::Deserialize;

use super::editing::{self, Editing, Reading, State, Step};
use crate::sys::Encoding;
use crate::{Module, Node, NodePath, Plan, Report, Result, Traits, mutually_exclusive};

/// Keep a block of lines in a file, between two marker lines.
///
/// ```yaml
/// - blockinfile:
///     path: /etc/hosts
///     marker: "# {mark} cluster nodes"
///     block: |
///       10.0.0.11 cp-1
///       10.0.0.21 worker-1
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Blockinfile {
    /// The file to edit.
    #[serde(alias = "dest", alias = "destfile", alias = "name")]
    path: NodePath,
    /// `absent` removes the block and its markers.
    #[serde(default)]
    state: State,
    /// The lines between the markers. An empty block is removed.
    #[serde(default, alias = "content")]
    block: String,
    /// The marker line; by default `# {mark} ANSIBLE MANAGED BLOCK`.
    marker: Option<String>,
    /// What replaces `{mark}` above the block; by default `BEGIN`.
    marker_begin: Option<String>,
    /// What replaces `{mark}` below the block; by default `END`.
    marker_end: Option<String>,
    /// A new block goes after the last line that this expression matches, or at `EOF`, the default.
    /// With `(?m)`, the expression may span lines, and its first match counts.
    insertafter: Option<String>,
    /// A new block goes before the last line that this expression matches, or at `BOF`.
    insertbefore: Option<String>,
    /// Keep a blank line above the block.
    #[serde(default)]
    prepend_newline: bool,
    /// Keep a blank line below the block.
    #[serde(default)]
    append_newline: bool,
    /// Create the file and its folders if they are missing.
    #[serde(default)]
    create: bool,
    /// The file's encoding. By default the file is edited as bytes, and the block is UTF-8.
    encoding: Option<Encoding>,
    #[serde(rename = "*editing")]
    editing: Editing,
}

impl Module for Blockinfile {
    const TRAITS: Traits = Traits::EDITOR;

    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![self.path.to_path_buf()]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        mutually_exclusive(&[
            ("insertbefore", self.insertbefore.is_some()),
            ("insertafter", self.insertafter.is_some()),
        ])?;
        let edit = self.reading().open(&self.path)?;
        if edit.before.is_none() {
            if !self.create {
                return Err(editing::missing("Path", &self.path));
            }
            if self.state == State::Absent {
                let message = format!("File {} not present", self.path);
                return Ok(Plan::unchanged(Report::new().with("msg", message)));
            }
        }
        let after = self.edited(edit.exact_text())?;
        let message = match &edit.before {
            Some(before) if *before == after => "",
            Some(_) if self.has_block() => "Block inserted",
            Some(_) => "Block removed",
            None => "File created",
        };
        self.editing.plan(node, edit.to(after), message, Report::new())
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let backup = self.editing.apply(step, node, report)?;
        report.set_if_some("backup_file", backup);
        Ok(())
    }
}

impl Blockinfile {
    fn reading(&self) -> Reading {
        Reading(self.encoding)
    }

    fn has_block(&self) -> bool {
        self.state == State::Present && !self.block.is_empty()
    }

    fn marker_line(&self, mark: Option<&str>, default: &str) -> String {
        let marker = self.marker.as_deref().unwrap_or("# {mark} ANSIBLE MANAGED BLOCK");
        self.reading().text(&marker.replace("{mark}", mark.unwrap_or(default))) + "\n"
    }

    fn edited(&self, text: &str) -> Result<String> {
        let begin = self.marker_line(self.marker_begin.as_deref(), "BEGIN");
        let end = self.marker_line(self.marker_end.as_deref(), "END");
        let lines = split_lines(text);
        let last = |marker: &str| lines.iter().rposition(|line| *line == marker);
        let (above, below) = match (last(&begin), last(&end)) {
            (Some(first), Some(second)) => {
                (&lines[..first.min(second)], &lines[first.max(second) + 1..])
            }
            _ => lines.split_at(self.insertion_point(text, &lines)?.min(lines.len())),
        };
        let is_spaced = |wanted: bool, neighbour: Option<&&str>| {
            wanted && self.state == State::Present && neighbour.is_some_and(|line| *line != "\n")
        };
        let mut edited = above.concat();
        end_line(&mut edited);
        if is_spaced(self.prepend_newline, above.last()) {
            edited.push('\n');
        }
        if self.has_block() {
            edited += &(begin + &self.reading().text(&self.block));
            end_line(&mut edited);
            edited += &end;
        }
        if is_spaced(self.append_newline, below.first()) {
            edited.push('\n');
        }
        Ok(edited + &below.concat())
    }

    fn insertion_point(&self, text: &str, lines: &[&str]) -> Result<usize> {
        let (source, is_after) = match (self.insertafter.as_deref(), self.insertbefore.as_deref()) {
            (Some("EOF"), _) | (None, None) => return Ok(lines.len()),
            (None, Some("BOF")) => return Ok(0),
            (Some(source), _) => (source, true),
            (None, Some(source)) => (source, false),
        };
        let anchor = self.reading().pattern(source)?;
        let mut anchored = None;
        if is_multiline(source) {
            anchored = anchor.search(text)?.map(|found| {
                let edge = if is_after { found.range().end } else { found.range().start };
                text[..edge].matches('\n').count()
            });
        } else {
            for (index, line) in lines.iter().enumerate() {
                if anchor.is_found(line)? {
                    anchored = Some(index);
                }
            }
        }
        Ok(anchored.map_or(lines.len(), |index| index + usize::from(is_after)))
    }
}

/// Whether the pattern starts with flags among which is `m`.
fn is_multiline(source: &str) -> bool {
    let Some((flags, rest)) = source.strip_prefix("(?").and_then(|rest| rest.split_once(')'))
    else {
        return false;
    };
    flags.chars().all(|flag| "aiLmsux".contains(flag))
        && (flags.contains('m') || is_multiline(rest))
}

fn end_line(text: &mut String) {
    if !text.is_empty() && !text.ends_with('\n') {
        text.push('\n');
    }
}

/// Lines with their ends, of which a lone carriage return is one.
fn split_lines(text: &str) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let end = rest.find(['\r', '\n']);
        let end =
            end.map_or(rest.len(), |at| at + if rest[at..].starts_with("\r\n") { 2 } else { 1 });
        lines.push(&rest[..end]);
        rest = &rest[end..];
    }
    lines
}
