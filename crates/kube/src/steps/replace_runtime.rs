//! The node's half of `kube_runtime`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::activate::same_content;
use crate::module::{Failure, Module, Node, NodePath, Plan, Report, Result};
use crate::observe::{Host, text};
use crate::runtime::Runtime;
use crate::runtime::installation::{Installation, UNIT};
use crate::sys::programs::is_executable;
use crate::transaction::{FileEdit, Transaction};
use crate::version::numbers;
use crate::{lock, packages, program, service, static_pods};

const DROP_IN: &str = "/etc/systemd/system/containerd.service.d/muster-program.conf";
/// containerd that is running without its CRI plugin will not come to serve.
const START_SECONDS: u64 = 90;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Staged {
    version: String,
    /// The program, or the folder of programs.
    src: NodePath,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReplaceRuntime {
    containerd: Option<Staged>,
    runc: Option<Staged>,
    cni: Option<Staged>,
    /// Only say what is `due`, and give containerd's `version` and `config`.
    #[serde(default)]
    ask: bool,
}

#[derive(Default)]
pub struct Replacements {
    /// The names of the parts.
    due: Vec<&'static str>,
    changes: Vec<String>,
    /// From and to.
    copies: Vec<(PathBuf, PathBuf)>,
    drop_in: Option<FileEdit>,
}

impl Replacements {
    /// Whether a part at the version `present` is to be replaced.
    fn is_due(
        &mut self,
        name: &'static str,
        present: Option<[u32; 3]>,
        wanted: &Staged,
        report: &mut Report,
    ) -> Result<bool> {
        let version = &wanted.version;
        let target = numbers(version).ok_or_else(|| {
            Failure::new(format!("{name}_version needs three numbers, not {version:?}"))
        })?;
        let shown = present.map_or("an unknown version".into(), |[a, b, c]| format!("{a}.{b}.{c}"));
        if present > Some(target) {
            report.warn(format!(
                "{name} is at {shown}, later than {version}, and muster does not take it back"
            ));
        } else if present < Some(target) {
            self.due.push(name);
            self.changes.push(format!("{name}: {shown} -> {version}"));
        }
        Ok(present < Some(target))
    }

    fn copy_programs(&mut self, from: &Path, to: &Path) {
        let programs = text::paths_in(from).into_iter().filter(|path| is_executable(path));
        self.copies.extend(
            programs.map(|path| (path.clone(), to.join(path.file_name().unwrap_or_default()))),
        );
    }
}

/// From a program's own words, on either stream.
fn version_of(node: &Node, program: &Path) -> Option<[u32; 3]> {
    let said = program::command(node, program).arg("--version").output().ok()?;
    numbers((said.stdout + &said.stderr).lines().next()?)
}

impl Module for ReplaceRuntime {
    const ISOLATED: bool = true;
    type Step = (Installation, Replacements);

    fn plan(&self, node: &Node) -> Result<Plan<Self::Step>> {
        let host = Host::observe(node)?;
        let (present, mut report) = (Installation::observe(node, &host)?, Report::new());
        let work = self.decide(node, &host, &present, &mut report)?;
        let report = report.with("due", work.due.clone()).with("changes", work.changes.clone());
        if self.ask {
            let report = report.with("version", host.containerd_version());
            return Ok(Plan::unchanged(report.with("config", text::read(&present.config))));
        }
        Ok(if work.due.is_empty() {
            Plan::unchanged(report)
        } else {
            Plan::new(vec![(present, work)], report)
        })
    }

    fn apply(&self, (present, work): Self::Step, node: &Node, report: &mut Report) -> Result<()> {
        let _lock = lock::exclusive()?;
        if work.copies.is_empty() || work.copies.iter().any(|(from, _)| !from.exists()) {
            return Err(Failure::new("the new programs have not been staged"));
        }
        let paths =
            work.copies.iter().map(|(_, to)| to).chain(work.drop_in.iter().map(|it| &it.path));
        let transaction =
            Transaction::begin(node, "the container runtime", paths, &[UNIT, "kubelet"])?;
        let change = || {
            // Until the new containerd has proved itself, it must start no pod: the old could not manage that.
            program::systemctl(node, &["stop", "kubelet"])?;
            work.copies.iter().try_for_each(|(from, to)| program::copy(node, from, to))?;
            work.drop_in.iter().try_for_each(|file| file.write(node))?;
            service::restart(node, UNIT)?;
            self.try_out(node, &present)?;
            service::restart(node, "kubelet")
        };
        let recovery = || present.await_runtime(node, START_SECONDS).map(drop);
        report.set("saved", transaction.conclude(node, change(), recovery)?);
        Ok(())
    }
}

impl ReplaceRuntime {
    /// A package's files stay the package's, or its next update would bring the old version back. The
    /// new programs then go in /usr/local, which systemd searches first.
    fn decide(
        &self,
        node: &Node,
        host: &Host,
        present: &Installation,
        report: &mut Report,
    ) -> Result<Replacements> {
        let mut work = Replacements::default();
        let is_packaged = |path: &Path| packages::owner(node, path).map(|owner| owner.is_some());
        if let Some(wanted) = &self.containerd
            && work.is_due(
                "containerd",
                host.containerd_version().and_then(numbers),
                wanted,
                report,
            )?
        {
            let mut folder = present.containerd.parent().unwrap_or("/".as_ref());
            if is_packaged(&present.containerd)? {
                folder = "/usr/local/bin".as_ref();
                let arguments = shlex::try_join(present.arguments.iter().map(String::as_str))
                    .unwrap_or_default();
                let unit = format!(
                    "# Written by muster.\n[Service]\nExecStart=\nExecStart=/usr/local/bin/containerd {arguments}\n"
                );
                work.drop_in = Some(FileEdit::text(DROP_IN, 0o644, &unit));
                work.changes.push(format!(
                    "use /usr/local/bin/containerd in place of the package's {}",
                    present.containerd.display()
                ));
            }
            work.copy_programs(&wanted.src, folder);
        }
        if let (Some(wanted), Some(runc)) = (&self.runc, &present.runc)
            && work.is_due("runc", version_of(node, runc), wanted, report)?
        {
            let place = if is_packaged(runc)? && !present.runc_is_named {
                "/usr/local/sbin/runc".into()
            } else {
                runc.clone()
            };
            work.copies.push((wanted.src.to_path_buf(), place));
        }
        // Some builds of the plugins name no version.
        let sample = ["bridge", "loopback"]
            .into_iter()
            .map(|name| (name, present.plugins.join(name)))
            .find(|(_, path)| path.exists());
        if let (Some(wanted), Some((name, sample))) = (&self.cni, sample)
            && !same_content(&wanted.src.join(name), &sample).unwrap_or(false)
        {
            if is_packaged(&sample)? {
                report.warn(format!(
                    "the CNI plugins in {} belong to a package, so upgrade that with the package manager",
                    present.plugins.display()
                ));
            } else if work.is_due("cni", version_of(node, &sample), wanted, report)? {
                work.copy_programs(&wanted.src, &present.plugins);
            }
        }
        Ok(work)
    }

    fn try_out(&self, node: &Node, present: &Installation) -> Result<()> {
        let running = present.await_runtime(node, START_SECONDS)?;
        if let Some(wanted) =
            self.containerd.as_ref().filter(|it| numbers(&running) < numbers(&it.version))
        {
            return Err(Failure::new(format!("the node runs {running}, not {}", wanted.version)));
        }
        let (runtime, logs) = (Runtime::at(&present.socket), program::scratch_folder()?);
        let tried = runtime.try_pod(logs.path(), static_pods::uses_systemd_cgroups(node, &runtime));
        tried.map_err(|error| Failure::because(format!("{running} cannot start a pod"), error))
    }
}
