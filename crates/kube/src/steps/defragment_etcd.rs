use serde::Deserialize;

use super::{five_minutes, wait_etcd};
use crate::etcd::{Client, Member, View};
use crate::lock;
use crate::module::{Module, Node, Plan, Report, Result};
use crate::rules::size;

/// Less than this, or than a quarter of the file, is not worth a member's pause.
const LEAST_GAIN: u64 = 4 << 20;

/// Give back the unused space in etcd's files, a member at a time. Runs on a control plane.
///
/// Each member pauses meanwhile, so all must be healthy first, and the leader goes last. If etcd has run
/// out of space, it also drops the old revisions and clears that alarm. It returns the `changes` as lines.
///
/// ```yaml
/// - kube_defragment_etcd:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DefragmentEtcd {
    /// Seconds to wait for the members to be healthy, before each; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

pub enum Step {
    Compact,
    Defragment(Member),
    ClearAlarm(u64),
}

/// Each with its line for the operator.
fn steps(view: &View, alarms: &[u64]) -> Vec<(Step, String)> {
    let is_full = !alarms.is_empty();
    let mut members: Vec<_> =
        view.members.iter().filter_map(|it| Some((it, view.status_of(it)?))).collect();
    members
        .retain(|(_, status)| is_full || status.unused_bytes >= LEAST_GAIN.max(status.bytes / 4));
    members.sort_by_key(|(_, status)| status.is_leader);
    let mut steps = Vec::new();
    if is_full {
        steps.push((
            Step::Compact,
            "drop etcd's old revisions, since it has run out of space".into(),
        ));
    }
    for (member, status) in members {
        let line = format!(
            "defragment {}: {} of {} are unused",
            member.name,
            size(status.unused_bytes),
            size(status.bytes)
        );
        steps.push((Step::Defragment(member.clone()), line));
    }
    steps.extend(
        alarms.iter().map(|id| (Step::ClearAlarm(*id), format!("clear the alarm of {id:x}"))),
    );
    steps
}

impl Module for DefragmentEtcd {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let client = Client::local()?;
        let view = wait_etcd::whole(node, &client, self.wait)?;
        let (steps, changes): (_, Vec<_>) =
            steps(&view, &client.space_alarms()?).into_iter().unzip();
        Ok(Plan::new(steps, Report::new().with("changes", changes)))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        let (_lock, client) = (lock::exclusive()?, Client::local()?);
        wait_etcd::whole(node, &client, self.wait)?;
        match step {
            Step::Compact => client.compact(),
            Step::Defragment(member) => client.defragment(&member),
            Step::ClearAlarm(id) => client.clear_space_alarm(id),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::etcd::Status;

    #[test]
    fn only_a_worthwhile_member_pauses_and_the_leader_goes_last() {
        let mut view = View::default();
        for (name, unused, is_leader) in [("a", 60, true), ("b", 10, false), ("c", 30, false)] {
            view.members.push(Member { id: name.into(), name: name.into(), ..Member::default() });
            view.healthy.push(Status {
                id: name.into(),
                bytes: 100 << 20,
                unused_bytes: unused << 20,
                is_leader,
                ..Status::default()
            });
        }
        let order = |alarms: &[u64]| {
            let names = steps(&view, alarms).into_iter().map(|(step, _)| match step {
                Step::Compact => "compact".into(),
                Step::Defragment(member) => member.name,
                Step::ClearAlarm(_) => "clear".into(),
            });
            names.collect::<Vec<_>>().join(" ")
        };
        assert_eq!(order(&[]), "c a");
        assert_eq!(order(&[7]), "compact b c a clear");
    }
}
