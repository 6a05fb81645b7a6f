use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::policy::Policy;
use super::{policy_folder, require_enabled};
use crate::sys::read_if_present;
use crate::{Edit, Failure, Module, Node, Plan, Report, Result, selinux};

const LIVE: &str = "/sys/fs/selinux/booleans";
const COMMIT: &str = "/sys/fs/selinux/commit_pending_bools";

/// Turn one of SELinux's booleans on or off.
///
/// ```yaml
/// - ansible.posix.seboolean:
///     name: haproxy_connect_any
///     state: true
///     persistent: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Seboolean {
    /// The boolean.
    name: String,
    /// Whether it is on.
    state: bool,
    /// Also store it in the policy, with `setsebool`, so that it outlasts a reboot.
    #[serde(default)]
    persistent: bool,
    /// Go on where SELinux is off, as in an image that is being built.
    #[serde(default)]
    ignore_selinux_state: bool,
}

impl Module for Seboolean {
    const ISOLATED: bool = true;

    /// The boolean's present name.
    type Step = String;

    fn plan(&self, node: &Node) -> Result<Plan<String>> {
        require_enabled(self.ignore_selinux_state)?;
        let name = self.present_name()?;
        let is_on = match (self.persistent, selinux::is_enabled()) {
            (true, _) => Policy::installed()?.booleans.get(&name).copied().ok_or_else(|| {
                Failure::new(format!("SELinux boolean {name} is not defined in persistent policy"))
            })?,
            (false, true) => live_state(&name)?,
            (false, false) => self.state,
        };
        if is_on != self.state && self.persistent {
            node.program("setsebool").map(drop)?;
        }
        let report = Report::new().with("name", &self.name).with("state", self.state);
        let steps = Vec::from_iter((is_on != self.state).then_some(name));
        Ok(Plan::new(steps, report.with("persistent", self.persistent)))
    }

    fn apply(&self, name: String, node: &Node, _report: &mut Report) -> Result<()> {
        let digit = if self.state { "1" } else { "0" };
        if self.persistent {
            // -N spares the reload of the whole policy. The running kernel still gets the value.
            return node.program("setsebool")?.args(["-P", "-N", &name, digit]).run().map(drop);
        }
        for (file, content) in [(Path::new(LIVE).join(name), digit), (COMMIT.into(), "1")] {
            fs::write(&file, content).map_err(|error| Failure::at("write", &file, error))?;
        }
        Ok(())
    }
}

impl Seboolean {
    /// A policy keeps a list of the booleans that it has renamed.
    fn present_name(&self) -> Result<String> {
        let renamed = Edit::open(policy_folder()?.join("booleans.subs_dist"))?;
        let new_name = renamed.text().lines().find_map(|line| {
            let mut names = line.split_whitespace();
            names.next().filter(|old| *old == self.name).and(names.next())
        });
        Ok(new_name.unwrap_or(&self.name).to_owned())
    }
}

fn live_state(name: &str) -> Result<bool> {
    let unknown = || Failure::new(format!("Failed to determine current state for boolean {name}"));
    if name.contains('/') {
        return Err(unknown());
    }
    // The present value, and then the pending one.
    Ok(read_if_present(Path::new(LIVE).join(name))?.ok_or_else(unknown)?.starts_with(b"1"))
}
