use std::path::Path;

use serde::Deserialize;

use super::{differs, store};
use crate::module::{Failure, Module, Node, Plan, Report, Result};

const FILE: &str = "/etc/modules-load.d/muster-kubernetes.conf";

/// Load kernel modules, now and at boot. One that is built into the kernel counts as loaded.
///
/// In check mode, it returns those that are `missing` from the disk, and the running `kernel`.
///
/// ```yaml
/// - kube_kernel_modules:
///     names: [overlay, br_netfilter]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KernelModules {
    /// The modules.
    names: Vec<String>,
}

pub enum Step {
    Load(String),
    Store(String),
}

impl Module for KernelModules {
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let is_name = |name: &&String| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
        };
        if let Some(name) = self.names.iter().find(|name| !is_name(name)) {
            return Err(Failure::new(format!("{name:?} is no name of a kernel module")));
        }
        let absent = self.names.iter().filter(|name| !is_loaded(name));
        let mut steps: Vec<_> = absent.clone().cloned().map(Step::Load).collect();
        let content = self
            .names
            .iter()
            .fold("# Written by muster.\n".to_owned(), |text, name| text + name + "\n");
        let mut report = Report::new();
        if node.job().check_mode {
            let missing = absent.filter(|name| is_missing(node, name));
            report.set("missing", Vec::from_iter(missing.cloned()));
            let kernel = std::fs::read_to_string("/proc/sys/kernel/osrelease");
            report.set("kernel", kernel.unwrap_or_default().trim());
        }
        if differs(FILE, &content, &mut report)? {
            steps.push(Step::Store(content));
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::Load(name) => node.program("modprobe")?.args(["--", &name]).run().map(drop),
            Step::Store(content) => store(node, FILE, &content),
        }
    }
}

/// Without modprobe, which check mode does not install, nothing is known to be.
fn is_missing(node: &Node, name: &str) -> bool {
    node.program("modprobe").is_ok_and(|it| it.args(["--dry-run", "--", name]).run().is_err())
}

/// A built-in module without parameters has no folder in /sys/module.
fn is_loaded(name: &str) -> bool {
    let name = name.replace('-', "_");
    let file_systems = std::fs::read_to_string("/proc/filesystems").unwrap_or_default();
    Path::new("/sys/module").join(&name).exists()
        || file_systems.lines().any(|line| line.rsplit('\t').next() == Some(&name))
        || (name == "br_netfilter" && Path::new("/proc/sys/net/bridge").exists())
}
