use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::fstab;
use crate::sys::{create_parents, os_error};
use crate::{Edit, Failure, Module, Node, NodePath, Plan, Report, Result, back_up, yes};

const FSTAB: &str = "/etc/fstab";
const DEFAULTS: &str = "defaults";

/// Mount a file system, and keep it in fstab.
///
/// ```yaml
/// - ansible.posix.mount:
///     path: /srv/data
///     src: LABEL=data
///     fstype: xfs
///     state: mounted
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Mount {
    /// The mount point.
    #[serde(alias = "name")]
    path: NodePath,
    /// `mounted` and `absent` change both fstab and what is mounted; `present` and
    /// `absent_from_fstab` only fstab; `ephemeral`, `remounted` and `unmounted` only the mount.
    state: State,
    /// The device, share or folder to mount.
    src: Option<NodePath>,
    /// The file system's type.
    fstype: Option<String>,
    /// Mount options, separated by commas; `defaults` by default.
    opts: Option<String>,
    /// Keep `opts` out of the result, for options that hold a password.
    #[serde(default)]
    opts_no_log: bool,
    /// fstab's dump field; 0 by default.
    dump: Option<String>,
    /// fstab's pass field; 0 by default.
    passno: Option<String>,
    /// Mount at boot; true by default. False adds `noauto`.
    #[serde(default = "yes")]
    boot: bool,
    /// The table to edit; `/etc/fstab` by default.
    fstab: Option<String>,
    /// Keep a copy of the table before changing it.
    #[serde(default)]
    backup: bool,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Absent,
    AbsentFromFstab,
    Mounted,
    Present,
    Unmounted,
    Remounted,
    Ephemeral,
}

pub enum Step {
    Store(Edit),
    /// With the edit that goes before it, which is taken back if the mount fails.
    Mount {
        edit: Option<Edit>,
        again: bool,
    },
    Remount,
    Unmount,
    RemovePoint,
}

impl Module for Mount {
    const ISOLATED: bool = true;

    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        match self.state {
            State::Ephemeral | State::Remounted | State::Unmounted => Vec::new(),
            _ => vec![self.table().into()],
        }
    }

    fn plan(&self, _node: &Node) -> Result<Plan<Step>> {
        let mut report = self.report();
        let edit = self.edit()?.and_then(|edit| match self.opts_no_log {
            true => edit.planned(&mut Report::new()),
            false => edit.planned(&mut report),
        });
        let is_mounted = fstab::is_mount_point(&self.path);
        let source = self.src.as_ref().map_or("", NodePath::as_str);
        let steps = match (self.state, edit) {
            (State::Ephemeral, _) if is_mounted && !fstab::is_mounted_from(&self.path, source) => {
                return Err(Failure::new(
                    "Ephemeral mount point is already mounted with a different source; unmount it first",
                ));
            }
            (State::Mounted, None) if is_mounted => Vec::new(),
            (State::Mounted | State::Ephemeral, edit) => {
                vec![Step::Mount { edit, again: is_mounted }]
            }
            (State::Remounted, _) => vec![Step::Remount],
            (State::Unmounted, _) if is_mounted => vec![Step::Unmount],
            (State::Unmounted, _) => Vec::new(),
            // Unmounting comes first, so that a busy mount keeps its line and is tried again.
            (State::Absent, Some(edit)) => {
                let mut steps = Vec::new();
                if is_mounted {
                    steps.push(Step::Unmount);
                }
                steps.push(Step::Store(edit));
                if self.path.exists() {
                    steps.push(Step::RemovePoint);
                }
                steps
            }
            (_, edit) => edit.map(Step::Store).into_iter().collect(),
        };
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let failed = |doing: &str, failure: Failure| {
            Failure::new(self.masked(&format!("Error {doing} {}: {}", self.path, failure.message)))
        };
        match step {
            Step::Store(edit) => self.store(&edit, node, report),
            Step::Unmount => self.unmount(node).map_err(|failure| failed("unmounting", failure)),
            Step::Remount => self.remount(node).map_err(|failure| failed("remounting", failure)),
            Step::RemovePoint => fs::remove_dir(&self.path)
                .map_err(|error| failed("rmdir", Failure::new(os_error(&error, &self.path)))),
            Step::Mount { edit, again } => {
                let missing = self.path.ancestors().take_while(|folder| !folder.exists());
                let created: Vec<PathBuf> = missing.map(Path::to_owned).collect();
                if !created.is_empty() {
                    fs::create_dir_all(&self.path).map_err(|error| {
                        failed("making dir", Failure::new(os_error(&error, &self.path)))
                    })?;
                }
                edit.iter().try_for_each(|edit| self.store(edit, node, report))?;
                let Err(failure) =
                    (if again { self.remount(node) } else { self.mount(node, None) })
                else {
                    return Ok(());
                };
                // A line that does not mount could stop the next boot.
                edit.map(Edit::reversed).iter().try_for_each(|edit| edit.apply(node))?;
                created.iter().for_each(|folder| _ = fs::remove_dir(folder));
                Err(failed("mounting", failure))
            }
        }
    }
}

impl Mount {
    fn table(&self) -> &str {
        self.fstab.as_deref().unwrap_or(FSTAB)
    }

    fn options(&self) -> String {
        let options = self.opts.as_deref().unwrap_or(DEFAULTS);
        if self.boot { options.to_owned() } else { format!("{options},noauto") }
    }

    fn numbers(&self) -> [&str; 2] {
        [&self.dump, &self.passno].map(|number| number.as_deref().unwrap_or("0"))
    }

    fn masked(&self, text: &str) -> String {
        match self.opts.as_deref().filter(|secret| self.opts_no_log && !secret.is_empty()) {
            Some(secret) if secret == text => "VALUE_SPECIFIED_IN_NO_LOG_PARAMETER".to_owned(),
            Some(secret) => text.replace(secret, "********"),
            None => text.to_owned(),
        }
    }

    fn report(&self) -> Report {
        let mut report = Report::new()
            .with("name", &self.path)
            .with("opts", self.masked(&self.options()))
            .with("dump", self.numbers()[0])
            .with("passno", self.numbers()[1])
            .with("fstab", self.table())
            .with("boot", if self.boot { "yes" } else { "no" })
            .with("backup_file", "");
        self.src.iter().for_each(|source| report.set("src", source));
        self.fstype.iter().for_each(|kind| report.set("fstype", kind));
        report
    }

    fn edit(&self) -> Result<Option<Edit>> {
        let (point, source) = (self.path.as_str(), self.src.as_ref().map(NodePath::as_str));
        let state = match self.state {
            State::Unmounted | State::Remounted => return Ok(None),
            State::Absent | State::AbsentFromFstab => {
                let file = Edit::open(self.table())?;
                let text =
                    file.before.as_deref().map(|table| fstab::without_entry(table, point, source));
                return Ok(text.map(|text| file.to(text)));
            }
            State::Mounted => "mounted",
            State::Present => "present",
            State::Ephemeral => "ephemeral",
        };
        let (Some(source), Some(kind)) = (source, &self.fstype) else {
            let missing =
                super::switches(&[(source.is_none(), "src"), (self.fstype.is_none(), "fstype")]);
            let missing = missing.join(", ");
            return Err(Failure::new(format!(
                "state is {state} but all of the following are missing: {missing}"
            )));
        };
        if self.state == State::Ephemeral {
            return Ok(None);
        }
        let [dump, pass] = self.numbers();
        let entry = [source, point, kind, &self.options(), dump, pass];
        if entry.contains(&"") {
            return Err(Failure::new("src, path, fstype, opts, dump and passno must not be empty"));
        }
        let file = Edit::open(self.table())?;
        let text = fstab::with_entry(file.before.as_deref().unwrap_or_default(), entry);
        Ok(Some(file.to(text)))
    }

    fn store(&self, edit: &Edit, node: &Node, report: &mut Report) -> Result<()> {
        create_parents(&edit.path)?;
        if self.backup && edit.before.is_some() {
            report.set("backup_file", back_up(&edit.path)?);
        }
        edit.apply(node)
    }

    fn mount(&self, node: &Node, options: Option<&str>) -> Result<()> {
        let mut arguments: Vec<&str> =
            options.into_iter().flat_map(|options| ["-o", options]).collect();
        let own_options = self.options();
        match (self.state, &self.src, &self.fstype) {
            (State::Ephemeral, Some(source), Some(kind)) => {
                arguments.extend(["-t", kind, "-o", &own_options, "--", source.as_str()]);
            }
            _ if self.table() != FSTAB => arguments.extend(["-T", self.table(), "--"]),
            _ => arguments.push("--"),
        }
        self.run(node, "mount", &arguments)
    }

    fn unmount(&self, node: &Node) -> Result<()> {
        self.run(node, "umount", &["--"])
    }

    fn remount(&self, node: &Node) -> Result<()> {
        if self.state == State::Remounted && self.options() != DEFAULTS {
            // Mounting again would use fstab's options in place of these.
            return self.mount(node, Some(&format!("remount,{}", self.options())));
        }
        self.mount(node, Some("remount")).or_else(|_| {
            self.unmount(node)?;
            self.mount(node, None)
        })
    }

    fn run(&self, node: &Node, program: &str, arguments: &[&str]) -> Result<()> {
        let output = node.program(program)?.args(arguments).arg(&self.path).output()?;
        if output.succeeded() { Ok(()) } else { Err(Failure::new(output.stdout + &output.stderr)) }
    }
}
