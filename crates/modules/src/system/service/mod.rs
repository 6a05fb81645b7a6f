//! Services, under systemd, OpenRC or plain init scripts.

mod facts;
mod scripts;
mod systemctl;
mod systemd;

use serde::Deserialize;

pub use self::facts::ServiceFacts;
use scripts::ScriptOptions;
pub use systemctl::is_systemd_running;
pub use systemd::SystemdService;

use crate::facts::service_manager;
use crate::{Failure, Module, Node, Plan, Report, Result};

/// Start, stop, enable or disable a service, whatever the node's init system is.
///
/// Under systemd this is `systemd_service`. OpenRC and System V scripts take `name`, `state`,
/// `enabled` and the parameters that are marked for them.
///
/// ```yaml
/// - service:
///     name: containerd
///     state: started
///     enabled: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Service {
    #[serde(rename = "*unit")]
    unit: SystemdService,
    #[serde(rename = "*script")]
    script: ScriptOptions,
    /// The init system: `systemd`, `openrc` or `sysvinit`. Detected by default.
    #[serde(rename = "use")]
    manager: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Reloaded,
    Restarted,
    Started,
    Stopped,
}

impl State {
    /// What to tell the init system, if anything.
    fn verb(self, is_running: bool) -> Option<&'static str> {
        match (self, is_running) {
            (Self::Stopped, false) | (Self::Started, true) => None,
            (Self::Stopped, true) => Some("stop"),
            (_, false) => Some("start"),
            (Self::Reloaded, true) => Some("reload"),
            (Self::Restarted, true) => Some("restart"),
        }
    }

    fn outcome(self) -> &'static str {
        if self == Self::Stopped { "stopped" } else { "started" }
    }
}

pub enum Step {
    Systemd(systemd::Step),
    Script(scripts::Step),
}

impl Module for Service {
    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let manager = self.manager.as_deref().map_or("auto".to_owned(), str::to_lowercase);
        let is_systemd = match manager.rsplit('.').next().unwrap_or_default() {
            "systemd" | "systemd_service" => true,
            "sysvinit" | "openrc" => false,
            _ => is_systemd_running() || service_manager(node) == "systemd",
        };
        if is_systemd {
            let mut plan = self.unit.plan(node)?;
            for name in self.script.given() {
                plan.report.warn(format!("Ignoring \"{name}\" as it is not used in \"systemd\""));
            }
            return Ok(plan.map(Step::Systemd));
        }
        let (name, state, enabled) = self.unit.portable_part()?;
        Ok(scripts::plan(node, name, state, enabled, &self.script)?.map(Step::Script))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        match step {
            Step::Systemd(step) => self.unit.apply(step, node, report),
            Step::Script(step) => step.apply(node),
        }
    }
}

fn not_found(name: &str) -> Failure {
    Failure::new(format!("Could not find the requested service {name}: host"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_that_is_down_is_started_rather_than_reloaded() {
        let states = [State::Started, State::Stopped, State::Restarted, State::Reloaded];
        assert_eq!(
            states.map(|state| state.verb(true)),
            [None, Some("stop"), Some("restart"), Some("reload")]
        );
        assert_eq!(
            states.map(|state| state.verb(false)),
            [Some("start"), None, Some("start"), Some("start")]
        );
    }
}
