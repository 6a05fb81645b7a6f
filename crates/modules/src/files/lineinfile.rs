use std::path::PathBuf;

use serde::Deserialize;

use super::editing::{self, Editing, Reading, State, Step};
use crate::sys::Encoding;
use crate::value::pattern::{Pattern, Replacement};
use crate::{Failure, Module, Node, NodePath, Plan, Report, Result, Traits, mutually_exclusive};

/// Make sure that a file has a line, or lacks it.
///
/// ```yaml
/// - lineinfile:
///     path: /etc/ssh/sshd_config
///     regexp: ^#?PasswordAuthentication
///     line: PasswordAuthentication no
///     validate: sshd -t -f %s
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lineinfile {
    /// The file to edit.
    #[serde(alias = "dest", alias = "destfile", alias = "name")]
    path: NodePath,
    /// `absent` removes every line that matches.
    #[serde(default)]
    state: State,
    /// The line, without its end.
    #[serde(alias = "value")]
    line: Option<String>,
    /// A Python regular expression. The last line that it matches is replaced.
    #[serde(alias = "regex")]
    regexp: Option<String>,
    /// Plain text to look for, instead of `regexp`.
    search_string: Option<String>,
    /// Let `line` use the groups of `regexp`, and change nothing if it does not match.
    #[serde(default)]
    backrefs: bool,
    /// A new line goes after the last match of this expression, or at `EOF`, the default.
    insertafter: Option<String>,
    /// A new line goes before the last match of this expression, or at `BOF`.
    insertbefore: Option<String>,
    /// Take the first match rather than the last.
    #[serde(default)]
    firstmatch: bool,
    /// Create the file and its folders if they are missing.
    #[serde(default)]
    create: bool,
    /// The file's encoding. By default the file is edited as bytes, and a new line is UTF-8.
    encoding: Option<Encoding>,
    #[serde(rename = "*editing")]
    editing: Editing,
}

const MATCHES_ALL: &str = "is an empty string, which will match every line in the file. This may \
    have unintended consequences, such as replacing the last line in the file rather than appending.";
const AVOID_WARNING: &str =
    "If this is desired, use '^' to match every line in the file and avoid this warning.";

/// How the line to replace or remove is recognised.
enum Search {
    Pattern(Box<Pattern>),
    Text(String),
}

impl Search {
    fn finds(&self, line: &str) -> Result<bool> {
        match self {
            Self::Pattern(pattern) => Ok(pattern.is_found(line)?),
            Self::Text(text) => Ok(line.contains(text)),
        }
    }
}

impl Module for Lineinfile {
    const TRAITS: Traits = Traits::EDITOR;

    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![self.path.to_path_buf()]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        self.check_parameters()?;
        let mut report = Report::new();
        if self.regexp.as_deref() == Some("") {
            report.warn(format!("The regular expression {MATCHES_ALL} {AVOID_WARNING}"));
        } else if self.search_string.as_deref() == Some("") {
            report.warn(format!("The search string {MATCHES_ALL}"));
        }
        let mut edit = self.reading().open(&self.path)?;
        if edit.before.is_none() {
            if self.state == State::Absent {
                return Ok(Plan::unchanged(report.with("msg", "file not present")));
            }
            if !self.create {
                return Err(editing::missing("Destination", &self.path));
            }
        }
        let mut lines: Vec<_> =
            edit.exact_text().split_inclusive('\n').map(str::to_owned).collect();
        let line = self.reading().text(self.line.as_deref().unwrap_or_default());
        let message = match self.state {
            State::Present => self.place(&mut lines, &line)?.map(str::to_owned),
            State::Absent => {
                let removed = self.remove(&mut lines, &line)?;
                report.set("found", removed);
                (removed > 0).then(|| format!("{removed} line(s) removed"))
            }
        };
        if message.is_some() {
            edit = edit.to(lines.concat());
        }
        self.editing.plan(node, edit, &message.unwrap_or_default(), report.with("backup", ""))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let backup = self.editing.apply(step, node, report)?;
        report.set("backup", backup.unwrap_or_default());
        Ok(())
    }
}

impl Lineinfile {
    fn reading(&self) -> Reading {
        Reading(self.encoding)
    }

    fn check_parameters(&self) -> Result<()> {
        let search_string = ("search_string", self.search_string.is_some());
        mutually_exclusive(&[
            ("insertbefore", self.insertbefore.is_some()),
            ("insertafter", self.insertafter.is_some()),
        ])?;
        mutually_exclusive(&[("regexp", self.regexp.is_some()), search_string])?;
        mutually_exclusive(&[("backrefs", self.backrefs), search_string])?;
        Err(Failure::new(match (self.state, &self.line, &self.regexp, &self.search_string) {
            (State::Present, _, None, _) if self.backrefs => {
                "regexp is required with backrefs=true"
            }
            (State::Present, None, ..) => "line is required with state=present",
            (State::Absent, None, None, None) => {
                "one of line, search_string, or regexp is required with state=absent"
            }
            _ => return Ok(()),
        }))
    }

    fn search(&self) -> Result<Option<Search>> {
        Ok(match &self.regexp {
            Some(source) => Some(Search::Pattern(Box::new(self.reading().pattern(source)?))),
            None => self.search_string.as_ref().map(|text| Search::Text(self.reading().text(text))),
        })
    }

    fn remove(&self, lines: &mut Vec<String>, line: &str) -> Result<usize> {
        let (search, count) = (self.search()?, lines.len());
        for current in std::mem::take(lines) {
            if !search
                .as_ref()
                .map_or(Ok(is_line(&current, line)), |search| search.finds(&current))?
            {
                lines.push(current);
            }
        }
        Ok(count - lines.len())
    }

    /// Says what it did, if anything.
    fn place(&self, lines: &mut Vec<String>, line: &str) -> Result<Option<&'static str>> {
        let anchor = self.anchor()?;
        if let Some((index, text)) = self.matched(lines, line)? {
            return Ok(overwrite(&mut lines[index], text));
        }
        let (mut same, mut anchored) = (None, None);
        for (index, current) in lines.iter().enumerate() {
            if is_line(current, line) {
                same = Some(index);
            } else if anchor.as_ref().map_or(Ok(false), |anchor| anchor.is_found(current))? {
                anchored = Some(index);
                if self.firstmatch {
                    break;
                }
            }
        }
        if let Some(index) = same {
            return Ok(overwrite(&mut lines[index], line.to_owned()));
        }
        let at_start =
            [&self.insertbefore, &self.insertafter].iter().any(|at| at.as_deref() == Some("BOF"));
        let position = match anchored {
            _ if self.backrefs => return Ok(None),
            _ if at_start => 0,
            Some(index) if self.insertbefore.is_some() => index,
            Some(index) if lines.get(index + 1).is_some_and(|next| is_line(next, line)) => {
                return Ok(None);
            }
            Some(index) => index + 1,
            None => lines.len(),
        };
        let above = lines[..position].last_mut();
        if let Some(unended) = above.filter(|above| !above.ends_with(['\n', '\r'])) {
            unended.push('\n');
        }
        lines.insert(position, format!("{line}\n"));
        Ok(Some("line added"))
    }

    /// The line that the search finds, and what it must become.
    fn matched(&self, lines: &[String], line: &str) -> Result<Option<(usize, String)>> {
        let Some(search) = self.search()? else { return Ok(None) };
        for step in 0..lines.len() {
            let index = if self.firstmatch { step } else { lines.len() - 1 - step };
            if let (Search::Pattern(pattern), true) = (&search, self.backrefs) {
                if let Some(found) = pattern.search(&lines[index])? {
                    return Ok(Some((index, Replacement::new(line, pattern)?.expand(&found))));
                }
            } else if search.finds(&lines[index])? {
                return Ok(Some((index, line.to_owned())));
            }
        }
        Ok(None)
    }

    fn anchor(&self) -> Result<Option<Pattern>> {
        match (self.insertafter.as_deref(), self.insertbefore.as_deref()) {
            (Some("" | "BOF" | "EOF"), _) | (None, None | Some("" | "BOF")) => Ok(None),
            (Some(source), _) | (None, Some(source)) => self.reading().pattern(source).map(Some),
        }
    }
}

fn is_line(current: &str, line: &str) -> bool {
    current.trim_end_matches(['\r', '\n']) == line
}

fn overwrite(current: &mut String, mut line: String) -> Option<&'static str> {
    if !line.ends_with('\n') {
        line.push('\n');
    }
    if *current == line {
        return None;
    }
    *current = line;
    Some("line replaced")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::parameters;
    use crate::value::Map;

    #[test]
    fn a_new_line_is_not_joined_to_a_last_line_that_has_no_end() {
        for anchor in ["^last", "nowhere", "EOF"] {
            let args = Map::new().with("path", "file").with("insertafter", anchor);
            let task: Lineinfile = parameters("lineinfile", &args).unwrap();
            let mut lines = vec!["first\n".to_owned(), "last".to_owned()];
            task.place(&mut lines, "new").unwrap();
            assert_eq!(lines.concat(), "first\nlast\nnew\n", "{anchor}");
        }
    }
}
