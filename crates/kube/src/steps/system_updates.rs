use serde::Deserialize;

use crate::module::{Module, Node, Plan, Report, Result};
use crate::observe::{Host, text};
use crate::packages;
use crate::packages::updates::{self, Updater};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Listed,
    Downloaded,
    Installed,
}

/// List, download or install the system's updates with apt or dnf, and leave Kubernetes as it is.
///
/// It returns the `packages` that have updates, the `reboot_reason` if the node needs a reboot, and its
/// `boot_id`. `listed` refreshes the package lists, and reports no change.
///
/// ```yaml
/// - kube_system_updates:
///     state: installed
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SystemUpdates {
    /// How far to go.
    state: State,
    /// More packages to leave as they are.
    #[serde(default)]
    hold: Vec<String>,
}

impl SystemUpdates {
    fn updater<'a>(&self, node: &'a Node<'a>) -> Result<Updater<'a>> {
        let mut held = Vec::new();
        for program in Host::observe(node)?.programs.into_values() {
            held.extend(packages::owner(node, &program.path)?.map(|package| package.name));
        }
        Updater::find(node, held.into_iter().chain(self.hold.clone()).collect())
    }
}

impl Module for SystemUpdates {
    const ISOLATED: bool = true;
    type Step = ();

    fn plan(&self, node: &Node) -> Result<Plan<()>> {
        let updater = self.updater(node)?;
        if self.state == State::Listed || node.job().check_mode {
            updater.refresh()?;
        }
        let packages = updater.pending()?;
        let steps =
            if self.state == State::Listed || packages.is_empty() { Vec::new() } else { vec![()] };
        Ok(Plan::new(steps, Report::new().with("packages", packages)))
    }

    fn apply(&self, (): (), node: &Node, _report: &mut Report) -> Result<()> {
        let updater = self.updater(node)?;
        if self.state == State::Downloaded { updater.download() } else { updater.install() }
    }

    fn finish(&self, _node: &Node, report: &mut Report) -> Result<()> {
        report.set("reboot_reason", updates::reboot_reason());
        report.set("boot_id", text::read("/proc/sys/kernel/random/boot_id").trim());
        Ok(())
    }
}
