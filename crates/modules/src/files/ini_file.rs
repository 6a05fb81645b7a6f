use std::ops::Range;
use std::path::PathBuf;

use serde::Deserialize;

use super::editing::State;
use crate::sys::{create_parents, path, read_text_if_present};
use crate::value::Map;
use crate::{
    Attributes, Failure, Module, Node, NodePath, Plan, Replacement, Report, Result, Traits,
    mutually_exclusive, yes,
};

/// Set or remove an option, or a section, of an INI file.
///
/// A file that it changes is written with `\n` line ends and no byte order mark, as under Ansible.
///
/// ```yaml
/// - ini_file: { path: /etc/dnf/dnf.conf, section: main, option: ip_resolve, value: 4 }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IniFile {
    /// The file to edit.
    #[serde(alias = "dest")]
    path: NodePath,
    /// The section, which is added if it is missing. Without one, the lines above all sections.
    #[serde(default)]
    section: String,
    /// Among sections of one name, take the first that has these: each an `option`, with its
    /// `value` or one of its `values` if that matters.
    #[serde(default)]
    section_has_values: Vec<Condition>,
    /// The option's name. Without one, `absent` removes the section.
    #[serde(default)]
    option: String,
    /// The option's value.
    value: Option<String>,
    /// Several values, each on a line of its own.
    #[serde(default)]
    values: Vec<String>,
    /// Whether the option, or the section, must be there.
    #[serde(default)]
    state: State,
    /// Remove the option's other values.
    #[serde(default = "yes")]
    exclusive: bool,
    /// Write `option=value`, without spaces.
    #[serde(default)]
    no_extra_spaces: bool,
    /// Leave a line that differs only in the spaces around `=`.
    #[serde(default)]
    ignore_spaces: bool,
    /// Allow an option with no value and no `=`.
    #[serde(default)]
    allow_no_value: bool,
    /// Take over a line on which the option is commented out.
    #[serde(default = "yes")]
    modify_inactive_option: bool,
    /// Create the file and its folders if they are missing.
    #[serde(default = "yes")]
    create: bool,
    /// Edit what a link points to, instead of replacing the link.
    #[serde(default)]
    follow: bool,
    /// Keep a copy of the old file beside it, with the time in its name.
    #[serde(default)]
    backup: bool,
    #[serde(rename = "*attributes")]
    attributes: Attributes,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Condition {
    option: String,
    value: Option<String>,
    #[serde(default)]
    values: Vec<String>,
}

impl Condition {
    fn values(&self) -> &[String] {
        self.value.as_ref().map_or(&self.values, std::slice::from_ref)
    }
}

pub enum Step {
    Write(String),
    Settle,
}

/// A line that sets an option.
struct Setting<'a> {
    is_commented: bool,
    value: &'a str,
}

fn setting<'a>(line: &'a str, option: &str) -> Option<Setting<'a>> {
    const BLANKS: [char; 2] = [' ', '\t'];
    let value = |text: &'a str| match text
        .trim_start_matches(BLANKS)
        .strip_prefix(option)?
        .trim_start_matches(BLANKS)
    {
        "" => Some(""),
        rest => Some(rest.strip_prefix('=')?.trim_start_matches(BLANKS)),
    };
    let commented = line.trim_start_matches(BLANKS).strip_prefix(['#', ';']).and_then(value);
    Some(Setting { is_commented: commented.is_some(), value: commented.or_else(|| value(line))? })
}

impl Module for IniFile {
    const TRAITS: Traits = Traits::EDITOR;

    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![self.path.to_path_buf()]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        mutually_exclusive(&[
            ("value", self.value.is_some()),
            ("values", !self.values.is_empty()),
        ])?;
        if self.state == State::Present && !self.allow_no_value && self.wanted_values().is_empty() {
            return Err(Failure::new(
                "Parameter 'value(s)' must be defined if state=present and allow_no_value=False.",
            ));
        }
        let target = self.target();
        let old = read_text_if_present(&target)?;
        if old.is_none() && !self.create {
            return Err(Failure::new(format!("Destination {} does not exist!", target.display()))
                .with("rc", 257));
        }
        let before = old
            .as_deref()
            .unwrap_or_default()
            .trim_start_matches('\u{feff}')
            .replace("\r\n", "\n")
            .replace('\r', "\n");
        let mut lines: Vec<String> =
            before.strip_suffix('\n').unwrap_or(&before).split('\n').map(str::to_owned).collect();
        let message = self.edit(&mut lines);
        let after: String = lines.iter().flat_map(|line| [line, "\n"]).collect();

        let header = format!("{} (content)", self.path);
        let shown = |text: &str| if node.job().diff { text.to_owned() } else { String::new() };
        let diff = Map::new().with("before", shown(&before)).with("after", shown(&after));
        let diff = diff.with("before_header", &header).with("after_header", header);
        let report = Report::new()
            .with("msg", message.unwrap_or("OK"))
            .with("path", &self.path)
            .with("diff", diff);
        let step = if message.is_some() || !before.is_empty() && !before.ends_with('\n') {
            Some(Step::Write(after))
        } else if old.is_some() && !self.attributes.differences(node, &target)?.is_empty() {
            Some(Step::Settle)
        } else {
            None
        };
        Ok(Plan::new(step.into_iter().collect(), report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let target = self.target();
        let Step::Write(text) = step else {
            return self.attributes.enforce(node, &target).map(drop);
        };
        create_parents(&target)?;
        let backup = Replacement::new(&target)
            .attributes(&self.attributes)
            .backup(self.backup)
            .write(node, text)?;
        report.set_if_some("backup_file", backup);
        Ok(())
    }
}

impl IniFile {
    fn target(&self) -> PathBuf {
        if self.follow { path::resolve(&self.path) } else { self.path.to_path_buf() }
    }

    fn wanted_values(&self) -> Vec<&str> {
        let unique: indexmap::IndexSet<_> =
            self.value.iter().chain(&self.values).map(String::as_str).collect();
        unique.into_iter().collect()
    }

    fn assignment(&self, option: &str, value: &str) -> String {
        format!("{option}{}{value}", if self.no_extra_spaces { "=" } else { " = " })
    }

    /// The lines for an option: one for each value, or the bare name where that is allowed.
    fn lines_for(&self, option: &str, values: &[impl AsRef<str>]) -> Vec<String> {
        match values {
            _ if option.is_empty() => Vec::new(),
            [] if self.allow_no_value => vec![option.to_owned()],
            _ => values.iter().map(|value| self.assignment(option, value.as_ref())).collect(),
        }
    }

    /// Says what it did, if anything.
    fn edit(&self, lines: &mut Vec<String>) -> Option<&'static str> {
        let Some(range) = self.find_section(lines) else {
            if self.state != State::Present {
                return None;
            }
            return Some(self.add_section(lines));
        };
        let mut section = lines[range.clone()].to_vec();
        let message = match self.state {
            State::Present => self.set(&mut section),
            State::Absent => self.remove(&mut section),
        };
        lines.splice(range, section);
        message
    }

    /// The section's lines, with its heading.
    fn find_section(&self, lines: &[String]) -> Option<Range<usize>> {
        let is_heading = |line: &str| {
            let rest = line
                .strip_prefix('[')
                .and_then(|rest| rest.trim_start().strip_prefix(self.section.trim()));
            rest.is_some_and(|rest| rest.trim_start().starts_with(']'))
        };
        let end = |from: usize| {
            (from..lines.len()).find(|index| lines[*index].starts_with('[')).unwrap_or(lines.len())
        };
        let is_met = |range: &Range<usize>, condition: &Condition| {
            let mut settings =
                lines[range.clone()].iter().filter_map(|line| setting(line, &condition.option));
            settings.any(|found| {
                condition.values().is_empty()
                    || condition.values().iter().any(|value| value == found.value)
            })
        };
        let headings =
            (0..lines.len()).filter(|index| !self.section.is_empty() && is_heading(&lines[*index]));
        let mut candidates = headings
            .map(|start| start..end(start + 1))
            .chain(self.section.is_empty().then(|| 0..end(0)));
        candidates.find(|range| {
            self.section.is_empty()
                || self.section_has_values.iter().all(|condition| is_met(range, condition))
        })
    }

    fn add_section(&self, lines: &mut Vec<String>) -> &'static str {
        lines.push(format!("[{}]", self.section));
        let mut values = self.wanted_values();
        for condition in &self.section_has_values {
            if condition.option != self.option {
                lines.extend(self.lines_for(&condition.option, condition.values()));
            } else if !self.exclusive {
                let more: Vec<_> = condition
                    .values()
                    .iter()
                    .map(String::as_str)
                    .filter(|value| !values.contains(value))
                    .collect();
                values.extend(more);
            }
        }
        let added = self.lines_for(&self.option, &values);
        let message =
            if added.is_empty() { "only section added" } else { "section and option added" };
        lines.extend(added);
        message
    }

    fn set(&self, section: &mut Vec<String>) -> Option<&'static str> {
        if self.option.is_empty() {
            return None;
        }
        let (original, mut missing) = (section.clone(), self.wanted_values());
        let (mut others, mut has_bare_name) = (Vec::new(), false);
        for (index, line) in original.iter().enumerate() {
            let Some(found) = setting(line, &self.option)
                .filter(|found| self.modify_inactive_option || !found.is_commented)
            else {
                continue;
            };
            if let Some(position) = missing.iter().position(|value| *value == found.value) {
                let is_bare = missing.remove(position).is_empty() && self.allow_no_value;
                has_bare_name |= is_bare;
                self.rewrite(&mut section[index], if is_bare { None } else { Some(found.value) });
            } else if missing.is_empty() && self.allow_no_value {
                self.rewrite(&mut section[index], None);
                has_bare_name = true;
                break;
            } else {
                others.push(index);
            }
        }
        if self.exclusive && !self.allow_no_value {
            let (reused, surplus) = others.split_at(others.len().min(missing.len()));
            for (index, value) in reused.iter().zip(missing.drain(..reused.len())) {
                self.rewrite(&mut section[*index], Some(value));
            }
            surplus.iter().rev().for_each(|index| _ = section.remove(*index));
        }
        let added = if missing.is_empty() && has_bare_name {
            Vec::new()
        } else {
            self.lines_for(&self.option, &missing)
        };
        if added.is_empty() {
            return (*section != original).then_some("option changed");
        }
        let is_content = |line: &String| {
            !matches!(line.trim_start_matches([' ', '\t']).chars().next(), None | Some('#' | ';'))
        };
        let end = section.iter().rposition(is_content).map_or(0, |last| last + 1);
        section.splice(end..end, added);
        Some("option added")
    }

    fn rewrite(&self, line: &mut String, value: Option<&str>) {
        let is_alike = setting(line, &self.option).is_some_and(|old| {
            !old.is_commented && old.value == value.unwrap_or_default().trim_start()
        });
        if !(self.ignore_spaces && is_alike) {
            *line = value
                .map_or_else(|| self.option.clone(), |value| self.assignment(&self.option, value));
        }
    }

    fn remove(&self, section: &mut Vec<String>) -> Option<&'static str> {
        let (count, values) = (section.len(), self.wanted_values());
        let is_unwanted = |found: Setting<'_>| {
            !found.is_commented && (self.exclusive || values.contains(&found.value))
        };
        section.retain(|line| {
            !self.option.is_empty() && !setting(line, &self.option).is_some_and(is_unwanted)
        });
        if section.len() == count {
            return None;
        }
        Some(if self.option.is_empty() { "section removed" } else { "option changed" })
    }
}
