use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Presence, single_line};
use crate::value::Value;
use crate::{Edit, Failure, Module, Node, NodePath, Output, Plan, Report, Result, yes};

/// Set a kernel parameter, now and after a reboot.
///
/// ```yaml
/// - ansible.posix.sysctl:
///     name: net.ipv4.ip_forward
///     value: 1
///     sysctl_file: /etc/sysctl.d/90-routing.conf
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sysctl {
    /// The parameter, with dots.
    #[serde(alias = "key")]
    name: String,
    /// Its value. `yes`, `on` and `true` are written as 1, and their opposites as 0.
    #[serde(alias = "val")]
    value: Option<String>,
    /// Whether the file should have the parameter.
    #[serde(default)]
    state: Presence,
    /// Load the whole file with `sysctl -p` when it or the running value was wrong; true by default.
    #[serde(default = "yes")]
    reload: bool,
    /// Also set the running value directly, whatever `reload` says.
    #[serde(default)]
    sysctl_set: bool,
    /// Do not fail on keys that this kernel lacks.
    #[serde(default)]
    ignoreerrors: bool,
    /// The file to edit; `/etc/sysctl.conf` by default.
    sysctl_file: Option<NodePath>,
}

pub enum Step {
    SetLive(String),
    Store(Edit),
    Reload,
}

impl Module for Sysctl {
    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![self.file().to_owned()]
    }

    fn plan(&self, _node: &Node) -> Result<Plan<Step>> {
        let (name, value) = (self.name.trim(), self.wanted_value()?);
        let live = std::fs::read_to_string(Path::new("/proc/sys").join(proc_path(name)));
        let live = live.unwrap_or_default();
        let mut report = Report::new();
        let mut steps = Vec::new();
        let drifted =
            value.as_ref().filter(|value| !live.split_whitespace().eq(value.split_whitespace()));
        if self.sysctl_set {
            steps.extend(drifted.cloned().map(Step::SetLive));
        }
        let file = Edit::open(self.file())?;
        if let Some(text) = with_setting(file.text(), name, value.as_deref()) {
            steps.extend(file.to(text).planned(&mut report).map(Step::Store));
        }
        if self.reload && (drifted.is_some() || !steps.is_empty()) {
            steps.push(Step::Reload);
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        let sysctl = || {
            node.program("sysctl").map(|program| program.args(self.ignoreerrors.then_some("-e")))
        };
        match step {
            Step::Store(edit) => edit.apply(node),
            Step::SetLive(value) => {
                let name = self.name.trim();
                let output = sysctl()?.args(["-w", "--", &format!("{name}={value}")]).output()?;
                accepted(&output, &format!("setting {name} failed"))
            }
            Step::Reload => {
                accepted(&sysctl()?.arg("-p").arg(self.file()).output()?, "Failed to reload sysctl")
            }
        }
    }
}

impl Sysctl {
    fn file(&self) -> &Path {
        self.sysctl_file.as_deref().unwrap_or(Path::new("/etc/sysctl.conf"))
    }

    /// `None` when the setting is to be removed.
    fn wanted_value(&self) -> Result<Option<String>> {
        single_line("name", self.name.trim())?;
        let refusal = match self.value.as_deref() {
            _ if self.name.trim().is_empty() => "name cannot be blank",
            _ if !self.state.is_present() => return Ok(None),
            None => "state is present but all of the following are missing: value",
            Some("") => "value cannot be blank",
            Some(value) => {
                single_line("value", value.trim())?;
                let flag = Value::from(value).to_bool().map(|flag| u8::from(flag).to_string());
                return Ok(Some(flag.unwrap_or_else(|| value.trim().to_owned())));
            }
        };
        Err(Failure::new(refusal))
    }
}

/// Some versions of sysctl complain and still exit with 0.
fn accepted(output: &Output, what: &str) -> Result<()> {
    let is_refusal = |line: &str| {
        line.starts_with("sysctl: setting key")
            && (line.ends_with("\": Invalid argument")
                || line.ends_with("\": Read-only file system"))
    };
    if output.succeeded() && !output.stderr.lines().any(is_refusal) {
        return Ok(());
    }
    Err(Failure::new(format!("{what}: {}{}", output.stdout, output.stderr)))
}

/// In a name whose first separator is a dot, a slash stands for a dot, as in `eth0/100`.
fn proc_path(name: &str) -> String {
    if name.find('/').is_some_and(|slash| name.find('.').is_none_or(|dot| slash < dot)) {
        return name.trim_start_matches('/').to_owned();
    }
    let parts: Vec<String> = name.split('.').map(|part| part.replace('/', ".")).collect();
    parts.join("/")
}

fn setting(line: &str) -> Option<(&str, &str)> {
    if line.starts_with(['#', ';']) {
        return None;
    }
    let (key, value) = line.split_once('=')?;
    Some((key.trim(), value.trim()))
}

/// The file's new text, if the setting is not as wanted. As Ansible does, a rewrite closes up the
/// spaces around `=` and keeps the first line for each key.
fn with_setting(text: &str, name: &str, wanted: Option<&str>) -> Option<String> {
    let lines = text.lines().map(str::trim);
    let stored = lines.clone().filter_map(setting).rfind(|(key, _)| *key == name);
    if stored.map(|(_, value)| value) == wanted {
        return None;
    }
    let mut seen = HashSet::new();
    let mut rewritten = String::new();
    for line in lines {
        rewritten += &match setting(line) {
            None => format!("{line}\n"),
            Some((key, _)) if !seen.insert(key) => continue,
            Some((key, value)) if key != name => format!("{key}={value}\n"),
            Some(_) => wanted.map(|value| format!("{name}={value}\n")).unwrap_or_default(),
        };
    }
    if stored.is_none()
        && let Some(value) = wanted
    {
        rewritten += &format!("{name}={value}\n");
    }
    Some(rewritten)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_is_rewritten_only_when_the_setting_differs() {
        for (text, wanted, expected) in [
            ("", Some("1"), Some("a.b=1\n")),
            ("a.b = 1\r\n", Some("1"), None),
            ("# a.b=1\nc = 2", Some("1"), Some("# a.b=1\nc=2\na.b=1\n")),
            ("a.b=1\nbroken\na.b=0\n", Some("1"), Some("a.b=1\nbroken\n")),
            ("a.b=1\nc=2\n", None, Some("c=2\n")),
            ("c = 2\n", None, None),
        ] {
            assert_eq!(with_setting(text, "a.b", wanted).as_deref(), expected, "{text:?}");
        }
    }

    #[test]
    fn names_become_paths() {
        assert_eq!(
            proc_path("net.ipv4.conf.eth0/100.rp_filter"),
            "net/ipv4/conf/eth0.100/rp_filter"
        );
        assert_eq!(
            proc_path("net/ipv4/conf/eth0.100/rp_filter"),
            "net/ipv4/conf/eth0.100/rp_filter"
        );
    }
}
