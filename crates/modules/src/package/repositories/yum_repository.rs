use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;

use super::yum_options::Options;
use super::{given, joined};
use crate::system::{Presence, single_line};
use crate::value::Value;
use crate::value::ini::{self, Ini};
use crate::{Attributes, Edit, Failure, Module, Node, NodePath, Plan, Report, Result};

type Entries = IndexMap<String, String>;

/// Add, change or remove a repository for dnf.
///
/// ```yaml
/// - yum_repository:
///     name: site
///     description: Our own packages
///     baseurl: https://packages.example.com/el$releasever
///     gpgkey: https://packages.example.com/key.asc
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct YumRepository {
    /// The repository's id.
    name: String,
    /// Whether the file should have it. The file goes with its last repository.
    #[serde(default)]
    state: Presence,
    /// The file, without `.repo`; the id by default.
    file: Option<String>,
    /// The file's folder; `/etc/yum.repos.d` by default.
    reposdir: Option<NodePath>,
    #[serde(rename = "*options")]
    options: Options,
    #[serde(rename = "*attributes")]
    attributes: Attributes,
}

pub enum Step {
    Store(Edit),
    SetAttributes(PathBuf),
}

impl Module for YumRepository {
    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![self.path()]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        single_line("name", &self.name)?;
        let wanted = if self.state.is_present() { Some(self.entries()?) } else { None };
        let folder = self.folder();
        if !folder.is_dir() {
            return Err(Failure::new(format!(
                "Repo directory '{}' does not exist.",
                folder.display()
            )));
        }
        let file = Edit::open(self.path())?;
        let mut report = Report::new().with("repo", &self.name).with("state", self.state.name());
        let step = match with_section(file.text(), &self.name, wanted.as_ref()) {
            Some(text) => {
                let edit = if text.lines().any(|line| ini::heading(line).is_some()) {
                    file.to(text)
                } else {
                    file.removed()
                };
                report.diff(
                    &edit.path.to_string_lossy(),
                    masked(edit.text()),
                    masked(edit.after.as_deref().unwrap_or_default()),
                );
                Some(Step::Store(edit))
            }
            None if file.before.is_none()
                || self.attributes.differences(node, &file.path)?.is_empty() =>
            {
                None
            }
            None => Some(Step::SetAttributes(file.path)),
        };
        Ok(Plan::new(Vec::from_iter(step), report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::Store(edit) => edit.apply_with(node, &self.attributes),
            Step::SetAttributes(path) => self.attributes.enforce(node, &path).map(drop),
        }
    }
}

impl YumRepository {
    fn folder(&self) -> &Path {
        self.reposdir.as_deref().unwrap_or(Path::new("/etc/yum.repos.d"))
    }

    fn path(&self) -> PathBuf {
        self.folder().join(format!("{}.repo", self.file.as_ref().unwrap_or(&self.name)))
    }

    fn entries(&self) -> Result<Entries> {
        let entries = given(&self.options)?.into_iter().map(|(key, value)| {
            let text = match value {
                Value::Bool(flag) => u8::from(flag).to_string(),
                Value::List(items) => joined(
                    &items,
                    if matches!(key.as_str(), "baseurl" | "gpgkey") { "\n" } else { " " },
                ),
                other => other.to_string(),
            };
            (key, text.trim().lines().map(str::trim).collect::<Vec<_>>().join("\n"))
        });
        let entries: Entries = entries.collect();
        let missing = match ["baseurl", "mirrorlist", "metalink"]
            .iter()
            .any(|key| entries.contains_key(*key))
        {
            false => "any of the following are missing: baseurl, mirrorlist, metalink",
            true if !entries.contains_key("name") => {
                "all of the following are missing: description"
            }
            true => return Ok(entries),
        };
        Err(Failure::new(format!("state is present but {missing}")))
    }
}

/// The file's new text, if the section is not as wanted. The other sections stay as they are.
fn with_section(text: &str, name: &str, wanted: Option<&Entries>) -> Option<String> {
    let (mut own, mut others, mut is_own) = (String::new(), String::new(), false);
    for line in text.lines() {
        is_own = ini::heading(line).map_or(is_own, |heading| heading == name);
        (if is_own { &mut own } else { &mut others }).extend([line, "\n"]);
    }
    let present = Ini::parse(&own, ini::Options::default()).map(|ini| {
        let entries = ini.section(name)?.into_iter();
        entries
            .map(|(key, entry)| Some((key.to_owned(), entry.value.clone()?)))
            .collect::<Option<Entries>>()
    });
    if present.is_ok_and(|present| present.as_ref() == wanted) {
        return None;
    }
    if let Some(entries) = wanted {
        let lines =
            entries.iter().map(|(key, value)| format!("{key} = {}\n", value.replace('\n', "\n\t")));
        others += &format!("[{name}]\n{}\n", lines.collect::<String>());
    }
    Some(others)
}

fn masked(text: &str) -> String {
    let mask = |line: &str| match line.split_once('=') {
        Some((key, _)) if key.trim().ends_with("password") => format!("{key}= ********\n"),
        _ => format!("{line}\n"),
    };
    text.lines().map(mask).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_named_section_is_rewritten() {
        let wanted =
            Entries::from([("baseurl".into(), "x\ny".into()), ("name".into(), "A".into())]);
        let section = "[a]\nbaseurl = x\n\ty\nname = A\n\n";
        for (text, wanted, expected) in [
            ("", Some(&wanted), Some(section.to_owned())),
            ("[a]\r\nName=A\r\nbaseurl=x\r\n  y", Some(&wanted), None),
            (
                "[a]\nname=old\n[b]\n# keep\nx=1",
                Some(&wanted),
                Some(format!("[b]\n# keep\nx=1\n{section}")),
            ),
            ("[b]\nx=1\n[a]\nbroken\n", None, Some("[b]\nx=1\n".into())),
            ("[b]\nx=1\n", None, None),
        ] {
            assert_eq!(with_section(text, "a", wanted), expected, "{text}");
        }
        assert_eq!(
            masked("proxy_password = s3\nname = a\n"),
            "proxy_password = ********\nname = a\n"
        );
    }
}
