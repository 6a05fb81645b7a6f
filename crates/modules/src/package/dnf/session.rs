//! Running dnf with a task's options.

use std::cell::Cell;
use std::path::PathBuf;

use super::Dnf;
use super::parameters::Backend;
use crate::package::lock;
use crate::package::rpm::{self, Rpm};
use crate::system::switches;
use crate::value::{Map, Value};
use crate::{Failure, Node, Output, Result};

pub struct Session<'a> {
    pub node: &'a Node<'a>,
    pub task: &'a Dnf,
    program: PathBuf,
    /// Whether the next command must check for new metadata.
    is_stale: Cell<bool>,
}

impl<'a> Session<'a> {
    pub fn new(node: &'a Node<'a>, task: &'a Dnf, refresh: bool) -> Result<Self> {
        let names: &[&str] = match task.use_backend {
            Backend::Dnf5 => &["dnf5"],
            Backend::Dnf4 | Backend::Yum4 => &["dnf4", "dnf-3", "dnf"],
            Backend::Auto | Backend::Dnf | Backend::Yum => &["dnf", "dnf5"],
        };
        let program = names.iter().find_map(|name| node.find_program(name));
        let program = program.ok_or_else(|| {
            failure(format!("Failed to find required executable \"{}\"", names[0]))
        })?;
        Ok(Self { node, task, program, is_stale: Cell::new(refresh) })
    }

    pub fn is_fifth(&self) -> bool {
        self.program.canonicalize().is_ok_and(|program| program.ends_with("dnf5"))
    }

    pub fn run(&self, arguments: &[&str]) -> Result<Output> {
        let refresh = self.is_stale.replace(false).then_some("--refresh");
        lock::run_when_free(self.task.lock_timeout.unwrap_or(30), &|| {
            Ok(self
                .node
                .program(&self.program)?
                .args(self.task.global_options(self.is_fifth()))
                .args(refresh)
                .args(arguments))
        })
    }

    pub fn ask(&self, arguments: &[&str]) -> Result<String> {
        let output = self.run(&[&["-q", "-y"], arguments].concat())?;
        if output.succeeded() { Ok(output.stdout) } else { Err(failure(output.complaint())) }
    }

    /// Checks for new metadata, unless a command already has.
    pub fn refresh(&self) -> Result<()> {
        if self.is_stale.get() { self.ask(&["makecache"]).map(drop) } else { Ok(()) }
    }

    pub fn installed(&self, selection: &[&str]) -> Result<Vec<Rpm>> {
        rpm::query(self.node, self.task.installroot.as_deref(), selection)
    }

    /// The packages that `repoquery` finds, each with its repository.
    pub fn search(&self, selection: &[&str]) -> Result<Vec<(Rpm, String)>> {
        let format = "--queryformat=%{name} %{epoch} %{version} %{release} %{arch} %{repoid}\n";
        let found = self.ask(&[&["repoquery", format], selection].concat())?;
        Ok(found
            .lines()
            .filter_map(|line| Some((Rpm::parse(line)?, line.rsplit(' ').next()?.to_owned())))
            .collect())
    }

    /// The answer to the `list` parameter.
    pub fn list(&self, what: &str) -> Result<Value> {
        let found = match what {
            "repos" | "repositories" => {
                let table = self.ask(&["repolist", "--enabled"])?;
                let ids = table.lines().skip(1).filter_map(|line| line.split_whitespace().next());
                return Ok(ids
                    .map(|id| Map::new().with("repoid", id).with("state", "enabled"))
                    .collect());
            }
            "installed" => self.search(&["--installed"])?,
            "available" => self.search(&["--available"])?,
            "updates" | "upgrades" => self.search(&["--upgrades"])?,
            name => [self.search(&["--installed", name])?, self.search(&["--available", name])?]
                .concat(),
        };
        let describe = |(package, repository): (Rpm, String)| {
            let Rpm { name, epoch, version, release, arch } = package.clone();
            let full_name = match self.is_fifth() {
                true => package.to_string(),
                false => format!("{epoch}:{name}-{version}-{release}.{arch}"),
            };
            let state = if repository == "@System" { "installed" } else { "available" };
            let fields = [
                ("name", name),
                ("epoch", epoch.to_string()),
                ("version", version),
                ("release", release),
                ("arch", arch),
            ];
            let entry = Map::from_iter(fields).with("repo", repository).with("yumstate", state);
            entry.with("envra", &full_name).with("nevra", full_name)
        };
        Ok(found.into_iter().map(describe).collect())
    }

    /// The options that only some of dnf's verbs take.
    pub fn options_for(&self, verb: &str) -> Vec<String> {
        let (task, is_fifth) = (self.task, self.is_fifth());
        let adds = matches!(verb, "install" | "upgrade");
        let options = switches(&[
            (adds && task.allowerasing, "--allowerasing"),
            (adds && task.download_only, "--downloadonly"),
            (
                adds && task.skip_broken,
                if is_fifth { "--skip-unavailable" } else { "--setopt=strict=0" },
            ),
            (adds && task.skip_broken && is_fifth, "--setopt=skip_broken=1"),
            (verb == "upgrade" && task.security, "--security"),
            (verb == "upgrade" && task.bugfix, "--bugfix"),
        ]);
        // dnf makes the folder even when it is told not to go ahead.
        let downloads = adds && task.download_only && !self.node.job().check_mode;
        let folder = task.download_dir.iter().filter(|_| downloads);
        options
            .into_iter()
            .map(str::to_owned)
            .chain(folder.map(|folder| format!("--setopt=destdir={folder}")))
            .collect()
    }
}

pub fn failure(message: impl Into<String>) -> Failure {
    Failure::new(message).with("rc", 1).with("results", Vec::<Value>::new())
}
