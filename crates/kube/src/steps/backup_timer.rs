use std::path::Path;

use serde::Deserialize;

use super::activate::same_content;
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::protocol::AGENT_ARGUMENT;
use crate::transaction::FileEdit;
use crate::{backup, program};

/// Has the agent run one module, with no controller.
pub const TASK_ARGUMENT: &str = "task";
const TIMER: &str = "muster-backup.timer";
const TIMER_FILE: &str = "/etc/systemd/system/muster-backup.timer";
const SERVICE_FILE: &str = "/etc/systemd/system/muster-backup.service";
const AGENT: &str = "/usr/local/libexec/muster-agent";
const OWN_PROGRAM: &str = "/proc/self/exe";

/// Have systemd run `kube_routine_backup` on this control plane by a schedule, with no controller.
///
/// The node gets a copy of muster's agent, and the units `muster-backup.timer` and `.service`.
///
/// ```yaml
/// - kube_backup_timer:
///     schedule: daily
///     keep: 7
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BackupTimer {
    /// As systemd's `OnCalendar` takes it. Empty takes the timer away.
    schedule: String,
    /// How many backups to keep on the node; 0 keeps all.
    #[serde(default)]
    keep: usize,
}

pub enum Step {
    Remove,
    CopyAgent,
    Start(Vec<FileEdit>),
}

fn described(steps: Vec<Step>, change: &str) -> Plan<Step> {
    let changes = if steps.is_empty() { Vec::new() } else { vec![change] };
    Plan::new(steps, Report::new().with("changes", changes))
}

impl Module for BackupTimer {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let (schedule, keep, mut steps) = (self.schedule.trim(), self.keep, Vec::new());
        if schedule.is_empty() {
            steps.extend(Path::new(TIMER_FILE).exists().then_some(Step::Remove));
            return Ok(described(steps, "remove the timer of backups"));
        }
        // systemd would only log a schedule that it cannot read.
        let checked =
            program::command(node, "systemd-analyze").args(["calendar", "--", schedule]).stdout();
        checked.map_err(|failure| Failure::because("kube_backup_schedule", failure.message))?;
        let timer = format!(
            "# Written by muster.\n[Timer]\nOnCalendar={schedule}\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
        );
        let service = format!(
            "# Written by muster.\n[Unit]\nDescription=A snapshot of etcd, with the cluster's certificates\n\
             After=kubelet.service\n\n[Service]\nType=oneshot\n\
             ExecStart={AGENT} {AGENT_ARGUMENT} {TASK_ARGUMENT} kube_routine_backup keep={keep}\n"
        );
        let units = vec![
            FileEdit::text(SERVICE_FILE, 0o644, &service),
            FileEdit::text(TIMER_FILE, 0o644, &timer),
        ];
        if !same_content(OWN_PROGRAM.as_ref(), AGENT.as_ref()).unwrap_or(false) {
            steps.push(Step::CopyAgent);
        }
        let is_active = program::systemctl(node, &["is-active", TIMER]).is_ok();
        if !is_active || units[0].is_due()? || units[1].is_due()? {
            steps.push(Step::Start(units));
        }
        Ok(described(steps, &format!("set the timer of backups to {schedule}")))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        match step {
            Step::CopyAgent => program::copy(node, OWN_PROGRAM.as_ref(), AGENT.as_ref()),
            Step::Start(units) => {
                units.iter().try_for_each(|unit| unit.write(node))?;
                program::systemctl(node, &["enable", TIMER])?;
                crate::service::restart(node, TIMER)
            }
            Step::Remove => {
                program::systemctl(node, &["disable", "--now", TIMER])?;
                [AGENT, SERVICE_FILE, TIMER_FILE]
                    .iter()
                    .try_for_each(|file| backup::remove_if_present(file.as_ref()))?;
                program::systemctl(node, &["daemon-reload"])
            }
        }
    }
}
