use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::CONFIG;
use crate::facts::field;
use crate::system::{single_line, with_assignment};
use crate::{Edit, Failure, Module, Node, Plan, Report, Result, choice_name, selinux};

const ENFORCE: &str = "/sys/fs/selinux/enforce";

/// Set SELinux's mode and policy. `reboot_required` in the result says if they wait for a reboot.
///
/// ```yaml
/// - ansible.posix.selinux:
///     policy: targeted
///     state: permissive
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Selinux {
    /// The mode. A running SELinux that is to be disabled is permissive until the next boot.
    state: Mode,
    /// The policy, such as `targeted`. Required unless SELinux is to be disabled.
    policy: Option<String>,
    /// The file to edit; `/etc/selinux/config` by default.
    #[serde(alias = "conf", alias = "file")]
    configfile: Option<String>,
    /// Also add or remove `selinux=0` on every kernel's command line, with grubby.
    #[serde(default)]
    update_kernel_param: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Mode {
    Enforcing,
    Permissive,
    Disabled,
}

impl Mode {
    fn name(self) -> String {
        choice_name(self)
    }

    /// The mode to switch a running kernel to, if any, and whether a reboot must do the rest.
    fn reached_from(self, live: Self) -> (Option<Self>, bool) {
        match (live, self) {
            _ if live == self => (None, false),
            (Self::Disabled, _) | (Self::Permissive, Self::Disabled) => (None, true),
            (_, Self::Disabled) => (Some(Self::Permissive), true),
            _ => (Some(self), false),
        }
    }
}

pub enum Step {
    Store(Edit),
    Enforce(bool),
    KernelParameter,
}

impl Module for Selinux {
    const ISOLATED: bool = true;

    type Step = Step;

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![self.configfile.as_deref().unwrap_or(CONFIG).into()]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let path = self.configfile.as_deref().unwrap_or(CONFIG);
        let file = Edit::open(path)?;
        let mut text = file
            .before
            .clone()
            .ok_or_else(|| Failure::new(format!("Unable to find file {path}")))?;
        let [stored_mode, stored_policy] =
            ["SELINUX", "SELINUXTYPE"].map(|key| field(file.text(), key, '='));
        let policy = match self.policy.as_deref().filter(|policy| !policy.is_empty()) {
            None if self.state != Mode::Disabled => {
                return Err(Failure::new("Policy is required if state is not 'disabled'"));
            }
            named => named.or(stored_policy),
        };
        let mut report = Report::new()
            .with("configfile", path)
            .with("policy", policy)
            .with("state", self.state.name());
        let (mut steps, mut messages) = (Vec::new(), Vec::new());
        let mut changed = |what: &str, from: Option<&str>, to: &str| {
            messages.push(format!("{what} changed from '{}' to '{to}'", from.unwrap_or("None")));
        };

        if let Some(policy) = policy.filter(|&policy| Some(policy) != stored_policy) {
            single_line("policy", policy)?;
            if !Path::new("/etc/selinux").join(policy).join("policy").exists() {
                return Err(Failure::new(format!(
                    "Policy {policy} does not exist in /etc/selinux/"
                )));
            }
            text = with_assignment(&text, "SELINUXTYPE", policy);
            changed(&format!("SELinux policy configuration in '{path}'"), stored_policy, policy);
        }
        let (live, wanted) = (live_mode(), self.state.name());
        let (switch, reboot_required) = self.state.reached_from(live);
        if let Some(mode) = switch {
            steps.push(Step::Enforce(mode == Mode::Enforcing));
            changed("SELinux state", Some(&live.name()), &mode.name());
        }
        if reboot_required {
            report.warn(format!("Reboot is required to set SELinux state to '{wanted}'"));
        }
        if stored_mode != Some(&wanted) {
            text = with_assignment(&text, "SELINUX", &wanted);
            changed("Config SELinux state", stored_mode, &wanted);
        }
        if self.update_kernel_param && !self.are_kernels_set(node)? {
            steps.push(Step::KernelParameter);
            let (from, to) = if self.state == Mode::Disabled {
                ("enabled", "disabled")
            } else {
                ("disabled", "enabled")
            };
            changed("Kernel SELinux state", Some(from), to);
        }
        steps.extend(file.to(text).planned(&mut report).map(Step::Store));
        Ok(Plan::new(
            steps,
            report.with("msg", messages.join(", ")).with("reboot_required", reboot_required),
        ))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::Store(edit) => edit.apply(node),
            Step::Enforce(is_on) => std::fs::write(ENFORCE, if is_on { "1" } else { "0" })
                .map_err(|error| Failure::at("write", ENFORCE, error)),
            Step::KernelParameter => {
                let change = if self.state == Mode::Disabled { "--args" } else { "--remove-args" };
                node.program("grubby")?
                    .args(["--update-kernel=ALL", change, "selinux=0"])
                    .run()
                    .map(drop)
            }
        }
    }
}

impl Selinux {
    fn are_kernels_set(&self, node: &Node) -> Result<bool> {
        let kernels = node.program("grubby")?.arg("--info=ALL").run()?.stdout;
        let mut command_lines = kernels.lines().filter_map(|line| line.strip_prefix("args="));
        Ok(command_lines.all(|line| {
            line.split([' ', '"']).any(|word| word == "selinux=0") == (self.state == Mode::Disabled)
        }))
    }
}

fn live_mode() -> Mode {
    match std::fs::read_to_string(ENFORCE).as_deref().map(str::trim) {
        _ if !selinux::is_enabled() => Mode::Disabled,
        Ok("1") => Mode::Enforcing,
        _ => Mode::Permissive,
    }
}

#[cfg(test)]
mod tests {
    use super::Mode::{Disabled, Enforcing, Permissive};

    #[test]
    fn turning_selinux_on_or_off_takes_a_reboot() {
        for (live, wanted, expected) in [
            (Enforcing, Enforcing, (None, false)),
            (Enforcing, Permissive, (Some(Permissive), false)),
            (Permissive, Enforcing, (Some(Enforcing), false)),
            (Enforcing, Disabled, (Some(Permissive), true)),
            (Permissive, Disabled, (None, true)),
            (Disabled, Enforcing, (None, true)),
        ] {
            assert_eq!(wanted.reached_from(live), expected);
        }
    }
}
