use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::{Presence, files_in, folder_and_files, not_an_option, single_line};
use crate::sys::{os_error, split_words};
use crate::{Edit, Failure, Module, Node, Plan, Report, Result};

const LOAD_FOLDER: &str = "/etc/modules-load.d";
const OPTIONS_FOLDER: &str = "/etc/modprobe.d";

/// Load or unload a kernel module.
///
/// ```yaml
/// - community.general.modprobe:
///     name: br_netfilter
///     persistent: present
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Modprobe {
    /// The kernel module.
    name: String,
    /// Whether it should be loaded now. One that is built into the kernel counts as loaded.
    #[serde(default)]
    state: Presence,
    /// Its parameters, as `key=value` words.
    #[serde(default)]
    params: String,
    /// Whether it should be loaded, with these parameters, at boot. `disabled` leaves that alone.
    #[serde(default)]
    persistent: Persistence,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Persistence {
    #[default]
    Disabled,
    Present,
    Absent,
}

pub enum Step {
    Switch,
    Store(Edit),
}

impl Module for Modprobe {
    const ISOLATED: bool = true;

    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        if self.persistent == Persistence::Disabled {
            return Vec::new();
        }
        [LOAD_FOLDER, OPTIONS_FOLDER].into_iter().flat_map(folder_and_files).collect()
    }

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        not_an_option("name", &self.name)?;
        single_line("name", &self.name)?;
        let mut report = Report::new().with("name", &self.name).with("params", &self.params);
        report.set("state", self.state.name());
        let mut steps = Vec::new();
        if self.is_loaded()? != self.state.is_present() {
            if node.job().check_mode {
                self.modprobe(node, Some("-n"))?;
            }
            steps.push(Step::Switch);
        }
        if self.persistent != Persistence::Disabled {
            let open_all =
                |folder| files_in(folder).iter().map(Edit::open).collect::<Result<Vec<_>>>();
            let edits = self.persist(open_all(LOAD_FOLDER)?, open_all(OPTIONS_FOLDER)?)?;
            steps.extend(
                edits.into_iter().filter_map(|edit| edit.planned(&mut report)).map(Step::Store),
            );
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        match step {
            Step::Store(edit) => {
                report.set("changed", true);
                edit.apply(node)
            }
            Step::Switch => {
                self.modprobe(node, None)?;
                // An alias loads a module of another name, so it can never be seen to have changed.
                report.set(
                    "changed",
                    self.is_loaded()? == self.state.is_present() || !self.state.is_present(),
                );
                Ok(())
            }
        }
    }
}

impl Modprobe {
    fn failure(&self, failure: Failure) -> Failure {
        failure
            .with("name", &self.name)
            .with("params", &self.params)
            .with("state", self.state.name())
    }

    fn is_loaded(&self) -> Result<bool> {
        let read = |path: &str| {
            fs::read_to_string(path)
                .map_err(|error| self.failure(Failure::new(os_error(&error, Path::new(path)))))
        };
        let kernel_name = self.name.replace('-', "_");
        // A kernel that cannot load modules has no such list.
        let loaded = read("/proc/modules").unwrap_or_default();
        if loaded.lines().any(|line| line.split(' ').next() == Some(&kernel_name)) {
            return Ok(true);
        }
        let release = read("/proc/sys/kernel/osrelease")?;
        let built_in = read(&format!("/lib/modules/{}/modules.builtin", release.trim()))?;
        let file = format!("/{}.ko", self.name);
        Ok(built_in.lines().any(|line| line.ends_with(&file)))
    }

    fn modprobe(&self, node: &Node, option: Option<&str>) -> Result<()> {
        let modprobe = node.program("modprobe")?.args(option);
        let output = match self.state {
            Presence::Present => modprobe.arg(&self.name).args(split_words(&self.params)?),
            Presence::Absent => modprobe.args(["-r", &self.name]),
        };
        let output = output.output()?;
        if output.succeeded() { Ok(()) } else { Err(self.failure(output.failure(&output.stderr))) }
    }

    /// Edits to the files that name modules to load, and to those that give their options.
    fn persist(&self, lists: Vec<Edit>, option_files: Vec<Edit>) -> Result<Vec<Edit>> {
        let is_wanted = self.persistent == Persistence::Present;
        let is_listing =
            |line: &str| line.split(['#', ';']).next().unwrap_or_default().trim() == self.name;
        let own_file = |folder: &str| Edit::open(format!("{folder}/{}.conf", self.name));
        let mut edits = Vec::new();
        if !is_wanted {
            edits.extend(lists.into_iter().map(|file| commented_out(file, &is_listing)));
        } else if !lists.iter().flat_map(|file| file.text().lines()).any(is_listing) {
            edits.push(own_file(LOAD_FOLDER)?.to(format!("{}\n", self.name)));
        }

        let lines = option_files.iter().flat_map(|file| file.text().lines());
        let stored: BTreeSet<&str> = lines.filter_map(|line| option_in(line, &self.name)).collect();
        if stored != self.params.split_whitespace().filter(|_| is_wanted).collect() {
            let own = if is_wanted { Some(own_file(OPTIONS_FOLDER)?) } else { None };
            let others = option_files
                .into_iter()
                .filter(|file| own.as_ref().is_none_or(|own| own.path != file.path));
            edits
                .extend(others.map(|file| {
                    commented_out(file, &|line| option_in(line, &self.name).is_some())
                }));
            let lines = self
                .params
                .split_whitespace()
                .map(|option| format!("options {} {option}", self.name));
            edits.extend(own.map(|own| own.to(lines.collect::<Vec<_>>().join("\n") + "\n")));
        }
        Ok(edits)
    }
}

/// The option of a line that gives exactly one to this module.
fn option_in<'a>(line: &'a str, module: &str) -> Option<&'a str> {
    let mut words = line.split_whitespace().take_while(|word| !word.starts_with(['#', ';']));
    match [words.next(), words.next(), words.next(), words.next()] {
        [Some("options"), Some(name), Some(option), None]
            if name == module && option.contains('=') =>
        {
            Some(option)
        }
        _ => None,
    }
}

fn commented_out(file: Edit, is_target: &dyn Fn(&str) -> bool) -> Edit {
    let lines = file.before.as_deref().unwrap_or_default().split_inclusive('\n');
    let text: String =
        lines.flat_map(|line| [if is_target(line) { "#" } else { "" }, line]).collect();
    file.to(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removal_comments_out_this_modules_lines_alone() {
        let folder = tempfile::tempdir().unwrap();
        let file = |text: &str| {
            fs::write(folder.path().join("file"), text).unwrap();
            vec![Edit::open(folder.path().join("file")).unwrap()]
        };
        let module = Modprobe {
            name: "dummy".into(),
            state: Presence::Absent,
            params: String::new(),
            persistent: Persistence::Absent,
        };
        let lists = file("dummy2\n dummy # test\n");
        let options = file("options dummy n=2\noptions dummy2 n=2\n");
        let edits = module.persist(lists, options).unwrap();
        let texts: Vec<_> = edits.iter().map(|edit| edit.after.as_deref().unwrap()).collect();
        assert_eq!(texts, ["dummy2\n# dummy # test\n", "#options dummy n=2\noptions dummy2 n=2\n"]);
    }
}
