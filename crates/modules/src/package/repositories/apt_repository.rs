use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::apt_key::{KEYRINGS, lookup_url};
use super::gpg::Gpg;
use crate::package::apt::cache::{self, Retries};
use crate::package::download;
use crate::package::openpgp::normal_id;
use crate::sys::create_parents;
use crate::system::{Presence, files_in, folder_and_files, single_line};
use crate::value::Value;
use crate::{
    Attributes, Edit, Failure, Mode, Module, Node, Plan, Replacement, Report, Result, facts, yes,
};

const MAIN_LIST: &str = "/etc/apt/sources.list";
const LISTS: &str = "/etc/apt/sources.list.d";

/// Add or remove a line of apt's sources.
///
/// ```yaml
/// - apt_repository:
///     repo: deb [signed-by=/etc/apt/keyrings/site.gpg] https://packages.example.com stable main
///     filename: site
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AptRepository {
    /// The line, or `ppa:OWNER/NAME`.
    repo: String,
    /// Whether a list should have it.
    #[serde(default)]
    state: Presence,
    /// The list for a new line, without `.list`. By default it is named after the address.
    filename: Option<String>,
    /// The permissions of that list.
    mode: Option<Mode>,
    /// Update the package lists after a change, and take the change back if that fails; true by default.
    #[serde(default = "yes", alias = "update-cache")]
    update_cache: bool,
    #[serde(rename = "*updates")]
    updates: Retries,
    /// The Ubuntu release of a PPA; the node's by default.
    codename: Option<String>,
    /// Check Launchpad's certificate; true by default.
    #[serde(default = "yes")]
    validate_certs: bool,
    /// Whether Ansible may install its Python library. None is needed here, so none is installed.
    #[serde(rename = "install_python_apt")]
    _install_python_apt: Option<bool>,
}

impl Module for AptRepository {
    const ISOLATED: bool = true;

    /// One step, since the edits stand or fall together.
    type Step = Vec<Edit>;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        folder_and_files(LISTS).chain([MAIN_LIST.into()]).collect()
    }

    fn plan(&self, node: &Node) -> Result<Plan<Vec<Edit>>> {
        single_line("repo", self.repo.trim())?;
        let (source, name) = match self.ppa() {
            Some((owner, name)) => {
                let codename =
                    self.codename.clone().unwrap_or_else(|| facts::distribution(node).release);
                (
                    format!(
                        "deb https://ppa.launchpadcontent.net/{owner}/{name}/ubuntu {codename} main"
                    ),
                    format!("{}_{codename}", self.repo),
                )
            }
            None => match source_in(&self.repo) {
                Some((source, true)) if source.contains(' ') => (source.clone(), source),
                _ => return Err(Failure::because("Invalid repository string", self.repo.trim())),
            },
        };
        let mut files = files_in(LISTS);
        files.retain(|file| file.extension().is_some_and(|kind| kind == "list"));
        files.push(MAIN_LIST.into());
        let lists = files.iter().map(Edit::open).collect::<Result<Vec<_>>>()?;
        let is_listed = lists
            .iter()
            .flat_map(|list| list.text().lines())
            .filter_map(source_in)
            .any(|(listed, _)| listed == source);
        let edits = match self.state {
            Presence::Present if !is_listed => {
                let list = Edit::open(
                    Path::new(LISTS)
                        .join(self.filename.clone().unwrap_or_else(|| file_name(&name)) + ".list"),
                )?;
                let text: String = list
                    .text()
                    .lines()
                    .chain([source.as_str()])
                    .flat_map(|line| [line, "\n"])
                    .collect();
                vec![list.to(text)]
            }
            state => lists.into_iter().filter_map(|list| edited(list, &source, state)).collect(),
        };

        let mut report = Report::new().with("repo", &self.repo).with("state", self.state.name());
        let edits: Vec<Edit> =
            edits.into_iter().filter_map(|edit| edit.planned(&mut report)).collect();
        let paths = |is_wanted: fn(&&Edit) -> bool| {
            edits.iter().filter(is_wanted).map(|edit| &edit.path).collect::<Value>()
        };
        report.set("sources_added", paths(|edit| edit.text().is_empty()));
        report.set("sources_removed", paths(|edit| edit.after.is_none()));
        Ok(Plan::new(if edits.is_empty() { Vec::new() } else { vec![edits] }, report))
    }

    fn apply(&self, edits: Vec<Edit>, node: &Node, report: &mut Report) -> Result<()> {
        if self.state.is_present()
            && let Some((owner, name)) = self.ppa()
        {
            self.trust_ppa(node, owner, name)?;
        }
        let attributes = Attributes {
            mode: self.mode.clone().filter(|_| self.state.is_present()),
            ..Attributes::default()
        };
        for edit in &edits {
            create_parents(&edit.path)?;
            edit.apply_with(node, &attributes)?;
        }
        if self.update_cache
            && let Err(failure) = cache::update(node, &self.updates, cache::LOCK_TIMEOUT, report)
        {
            edits.into_iter().try_for_each(|edit| edit.reversed().apply(node))?;
            return Err(failure);
        }
        Ok(())
    }
}

impl AptRepository {
    fn ppa(&self) -> Option<(&str, &str)> {
        let path = self.repo.trim().strip_prefix("ppa:")?;
        Some(path.split_once('/').unwrap_or((path, "ppa")))
    }

    /// Launchpad names the key, and Ubuntu's key server has it.
    fn trust_ppa(&self, node: &Node, owner: &str, name: &str) -> Result<()> {
        let failed =
            |cause: String| Failure::because("failed to fetch PPA information, error was", cause);
        let about = download::bytes(
            node,
            &format!("https://api.launchpad.net/1.0/~{owner}/+archive/{name}"),
            self.validate_certs,
        );
        let about: Value = serde_json::from_slice(&about.map_err(|cause| failed(cause.message))?)
            .map_err(|error| failed(error.to_string()))?;
        let id = about.get("signing_key_fingerprint").and_then(Value::as_str).and_then(normal_id);
        let id = id.ok_or_else(|| failed("it names no signing key".into()))?;
        let offered = download::bytes(
            node,
            &lookup_url("hkps://keyserver.ubuntu.com", &id),
            self.validate_certs,
        )?;
        let key = Gpg::new(node)?.merge(&[&offered], &|key| key.fingerprint() == id)?;
        if key.is_empty() {
            return Err(Failure::new(format!("Unable to get required signing key {id}")));
        }
        let file = PathBuf::from(KEYRINGS).join(file_name(&self.repo) + ".gpg");
        Replacement::new(&file).attributes(&Attributes::with_mode(0o644)).write(node, key).map(drop)
    }
}

/// A line's source with single spaces and no comment, and whether the line is in force.
fn source_in(line: &str) -> Option<(String, bool)> {
    let disabled = line.trim().strip_prefix('#');
    let words: Vec<&str> = disabled.unwrap_or(line).split('#').next()?.split_whitespace().collect();
    if !matches!(words.first(), Some(&("deb" | "deb-src"))) {
        return None;
    }
    Some((words.join(" "), disabled.is_none()))
}

/// The list with the source's lines brought into force, or removed; a list left empty goes too.
fn edited(list: Edit, source: &str, state: Presence) -> Option<Edit> {
    let is_wrong = |line: &str| {
        source_in(line)
            .is_some_and(|(listed, is_on)| listed == source && is_on != state.is_present())
    };
    if !list.text().lines().any(is_wrong) {
        return None;
    }
    let mut text = String::new();
    for line in list.text().split_inclusive('\n') {
        if !is_wrong(line) {
            text += line;
        } else if state.is_present() {
            text += line.trim_start_matches(['#', ' ', '\t']);
        }
    }
    Some(if text.is_empty() { list.removed() } else { list.to(text) })
}

/// The address's letters and digits, without its scheme or password.
fn file_name(source: &str) -> String {
    let after_options = source
        .split_once(']')
        .filter(|(before, _)| !before.contains("://"))
        .map_or(source, |(_, after)| after);
    let address = after_options
        .split_whitespace()
        .find(|word| !matches!(*word, "deb" | "deb-src"))
        .unwrap_or_default();
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let address = address.split_once('@').map_or(address, |(_, rest)| rest);
    address
        .split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_named_after_its_address() {
        for (source, expected) in [
            (
                "deb [arch=amd64 signed-by=/k] https://me:pw@apt.test/linux/debian stable main",
                "apt_test_linux_debian",
            ),
            ("deb-src file:/srv/repo ./", "file_srv_repo"),
            ("ppa:team/tool_noble", "ppa_team_tool_noble"),
        ] {
            assert_eq!(file_name(source), expected);
        }
    }

    #[test]
    fn lines_are_compared_without_spacing_and_comments() {
        assert_eq!(source_in(" deb  http://a b # why\r"), Some(("deb http://a b".into(), true)));
        assert_eq!(source_in("# deb http://a b"), Some(("deb http://a b".into(), false)));
        assert_eq!(source_in("# debate"), None);
    }
}
