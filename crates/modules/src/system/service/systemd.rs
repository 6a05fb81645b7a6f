use serde::Deserialize;

use super::{State, not_found, scripts, systemctl};
use crate::system::switches;
use crate::value::{Map, Value};
use crate::{Failure, Module, Node, Output, Plan, Report, Result, facts};

/// Start, stop, enable or mask a systemd unit.
///
/// ```yaml
/// - systemd_service:
///     name: kubelet
///     state: restarted
///     daemon_reload: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SystemdService {
    /// The unit. Without a suffix it is a service.
    #[serde(alias = "service", alias = "unit")]
    name: Option<String>,
    /// `started` and `stopped` act only when needed; the others always do, and start a stopped unit.
    state: Option<State>,
    /// Whether the unit starts at boot.
    enabled: Option<bool>,
    /// Whether the unit is masked, so that nothing can start it.
    masked: Option<bool>,
    /// Have systemd read its unit files first. This alone is not a change.
    #[serde(default, alias = "daemon-reload")]
    daemon_reload: bool,
    /// Have systemd run itself afresh first. This alone is not a change.
    #[serde(default, alias = "daemon-reexec")]
    daemon_reexec: bool,
    /// Whose units: the system's, the task's user's, or every user's.
    #[serde(default)]
    scope: Scope,
    /// Replace links that are in the way of enabling or masking.
    #[serde(default)]
    force: bool,
    /// Do not wait for the unit to finish starting or stopping.
    #[serde(default)]
    no_block: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Scope {
    #[default]
    System,
    User,
    Global,
}

pub enum Step {
    /// Reloads systemd, and only then looks at the unit, which the reload may bring in.
    ReloadFirst,
    Mask {
        is_known: bool,
    },
    /// `is_due` is false when only a change of mask can have made it necessary.
    Enable {
        is_due: bool,
    },
    Control(&'static str),
}

impl Module for SystemdService {
    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        self.validate()?;
        let mut report = Report::new().with("name", self.name.as_ref()).with("status", Map::new());
        if (self.daemon_reload || self.daemon_reexec) && !node.job().check_mode {
            return Ok(Plan::new(vec![Step::ReloadFirst], report));
        }
        Ok(Plan::new(self.plan_unit(node, &mut report)?, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let unit = self.unit();
        let control = |verb: &str| match self.ask(node, verb)? {
            output if output.succeeded() => Ok(()),
            output => Err(Failure::new(format!(
                "Unable to {verb} service {unit}: {}{}",
                output.stdout, output.stderr
            ))),
        };
        match step {
            Step::ReloadFirst => {
                self.reload(node, report)?;
                let steps = self.plan_unit(node, report)?;
                report.set("changed", !steps.is_empty());
                steps.into_iter().try_for_each(|step| self.apply(step, node, report))
            }
            Step::Mask { is_known } => {
                let verb = if self.masked == Some(true) { "mask" } else { "unmask" };
                match self.ask(node, verb)? {
                    output if output.succeeded() => Ok(()),
                    _ if !is_known => Err(not_found(unit)),
                    output => Err(Failure::because(
                        format!("Failed to {verb} the service ({unit})"),
                        output.stderr.trim(),
                    )),
                }
            }
            Step::Enable { is_due } => {
                if !is_due && self.enabled == Some(self.is_enabled(&self.enablement(node)?)) {
                    return Ok(());
                }
                control(if self.enabled == Some(true) { "enable" } else { "disable" })
            }
            Step::Control(verb) => control(verb),
        }
    }
}

impl SystemdService {
    fn unit(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn validate(&self) -> Result<()> {
        let asked = [
            (self.state.is_some(), "state"),
            (self.enabled.is_some(), "enabled"),
            (self.masked.is_some(), "masked"),
        ];
        if let (None, Some(asked)) = (&self.name, switches(&asked).first()) {
            return Err(Failure::new(format!("missing parameter(s) required by '{asked}': name")));
        }
        match self.unit().matches(['*', '?', '[']).next() {
            Some(mark) => Err(Failure::new(format!(
                "This module does not currently support using glob patterns, found '{mark}' in service name: {}",
                self.unit()
            ))),
            None => Ok(()),
        }
    }

    /// The parameters that every init system has. The others are refused.
    pub(super) fn portable_part(&self) -> Result<(&str, Option<State>, Option<bool>)> {
        let special = switches(&[
            (self.masked.is_some(), "masked"),
            (self.daemon_reload, "daemon_reload"),
            (self.daemon_reexec, "daemon_reexec"),
            (self.scope != Scope::System, "scope"),
            (self.force, "force"),
            (self.no_block, "no_block"),
        ]);
        let refusal = match self.name.as_deref() {
            _ if !special.is_empty() => {
                format!("this node does not run systemd, which {} needs", special.join(", "))
            }
            None => "missing required arguments: name".to_owned(),
            Some(_) if self.state.is_none() && self.enabled.is_none() => {
                "one of the following is required: state, enabled".to_owned()
            }
            Some(name) => return Ok((name, self.state, self.enabled)),
        };
        Err(Failure::new(refusal))
    }

    fn systemctl(&self, node: &Node, arguments: &[&str]) -> Result<Output> {
        let options = switches(&[
            (self.scope == Scope::User, "--user"),
            (self.scope == Scope::Global, "--global"),
            (self.no_block, "--no-block"),
            (self.force, "--force"),
        ]);
        let runtime = node.variable("XDG_RUNTIME_DIR");
        let runtime = runtime.unwrap_or_else(|| format!("/run/user/{}", nix::unistd::geteuid()));
        node.program("systemctl")?
            .env("XDG_RUNTIME_DIR", runtime)
            .args(options)
            .args(arguments)
            .output()
    }

    fn ask(&self, node: &Node, verb: &str) -> Result<Output> {
        self.systemctl(node, &[verb, "--", self.unit()])
    }

    fn reload(&self, node: &Node, report: &mut Report) -> Result<()> {
        for verb in switches(&[
            (self.daemon_reload, "daemon-reload"),
            (self.daemon_reexec, "daemon-reexec"),
        ]) {
            let Output { rc, stderr, .. } = self.systemctl(node, &[verb])?;
            match rc {
                0 => {}
                _ if is_offline(node) => {
                    report.warn(format!("{verb} failed, but systemd is offline: {stderr}"))
                }
                _ => return Err(Failure::new(format!("failure {rc} during {verb}: {stderr}"))),
            }
        }
        Ok(())
    }

    /// The unit's properties, and whether systemd has such a unit.
    fn show(&self, node: &Node) -> Result<(Map, bool)> {
        let shown = self.ask(node, "show")?;
        let status = systemctl::properties(&shown.stdout);
        let Some(load_state) = status.get("LoadState").and_then(Value::as_str) else {
            // systemd is not running, or this is a template: only the unit files can be asked.
            let has_file = !matches!(self.ask(node, "is-enabled")?.stdout.trim(), "" | "not-found");
            if !has_file && !self.ask(node, "list-unit-files")?.succeeded() && !is_offline(node) {
                self.systemctl(node, &["list-jobs"])?.require_success()?;
            }
            return Ok((status, has_file));
        };
        if let Some(error) = status.get("LoadError")
            && !matches!(load_state, "not-found" | "masked")
        {
            return Err(Failure::because(
                format!("Error loading unit file '{}'", self.unit()),
                error,
            ));
        }
        let is_known = load_state != "not-found";
        Ok((status, is_known))
    }

    /// The answer to `is-enabled`, whose status is no sign of whether it could look.
    fn enablement(&self, node: &Node) -> Result<Output> {
        let answer = self.ask(node, "is-enabled")?;
        let troubles = ["Failed to connect", "timed out", "Access denied", "not connected"];
        if answer.rc < 0 || troubles.iter().any(|words| answer.stderr.contains(words)) {
            answer.require_success()?;
        }
        Ok(answer)
    }

    /// Reads the answer to `is-enabled`.
    fn is_enabled(&self, answer: &Output) -> bool {
        match (answer.rc, answer.stdout.trim()) {
            (0, state) => !matches!(state, "enabled-runtime" | "indirect" | "alias"),
            (1, state) if self.scope == Scope::System && !state.ends_with("disabled") => {
                scripts::script_of(self.unit()).exists() && scripts::has_links(self.unit(), 'S')
            }
            _ => false,
        }
    }

    fn plan_unit(&self, node: &Node, report: &mut Report) -> Result<Vec<Step>> {
        let (unit, mut steps) = (self.unit(), Vec::new());
        if unit.is_empty() {
            return Ok(steps);
        }
        let (status, has_unit) = self.show(node)?;
        let is_known = has_unit || scripts::script_of(unit).exists();
        if is_known && !has_unit {
            report.warn(format!("{unit} is an init script, though this node runs systemd"));
        }
        if !is_known && (self.enabled.is_some() || self.state.is_some()) {
            return Err(not_found(unit));
        }
        if self.masked.is_some() || self.enabled.is_some() {
            let answer = self.enablement(node)?;
            if self.masked.is_some_and(|masked| masked != (answer.stdout.trim() == "masked")) {
                steps.push(Step::Mask { is_known });
            }
            if let Some(enabled) = self.enabled {
                report.set("enabled", enabled);
                if !steps.is_empty() || enabled != self.is_enabled(&answer) {
                    steps.push(Step::Enable { is_due: steps.is_empty() });
                }
            }
        }
        if let Some(state) = self.state {
            report.set("state", state.outcome());
            match status.get("ActiveState").and_then(Value::as_str) {
                Some("deactivating") if state == State::Stopped => {
                    steps.push(Step::Control("stop"))
                }
                Some(active) => steps.extend(
                    state.verb(matches!(active, "active" | "activating")).map(Step::Control),
                ),
                None if is_offline(node) => report
                    .warn(format!("systemd is offline, so {unit} was not {}", state.outcome())),
                None => {
                    return Err(Failure::new("Service is in unknown state").with("status", status));
                }
            }
        }
        report.set("status", status);
        Ok(steps)
    }
}

fn is_offline(node: &Node) -> bool {
    facts::is_chroot(node) || node.variable("SYSTEMD_OFFLINE").is_some_and(|value| value == "1")
}
