//! The plan of `rollback.yml`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Serialize;

use super::turns::{Turns, names};
use crate::backup::{self, SNAPSHOT, Snapshot};
use crate::module::Result;
use crate::observe::Host;
use crate::rules::FindingId;
use crate::rules::rollback::{HostRollback, Rollback};
use crate::version::Version;

#[derive(Serialize)]
pub struct RollbackPlan {
    /// What goes back, what would be lost and the findings, as lines for the operator.
    pub report: Vec<String>,
    /// The names of the findings that stop the run.
    pub blockers: Vec<FindingId>,
    /// The name of the backup that the cluster returns to.
    pub backup: String,
    /// The control plane's version in that.
    pub version: Version,
    /// What each host puts back. One that has not changed since is absent.
    pub returns: BTreeMap<String, HostRollback>,
    /// Whether the API answered.
    pub live: bool,
    /// The hosts among those that still work, and so are waited for after each change.
    pub working: Vec<String>,
    /// Who goes when.
    pub turns: RollbackTurns,
    /// The control plane that puts back kubeadm's ConfigMaps, kube-proxy and CoreDNS.
    pub restores_objects: Option<String>,
    /// etcd's data in that backup, if any host still has it.
    pub snapshot: Option<SnapshotSource>,
}

/// In the order in which they are taken. What still works has a turn of its own. What is down has
/// nothing to keep up, and may need the others to come back, so it shares one.
#[derive(Serialize)]
pub struct RollbackTurns {
    /// These workers get their old kubelets.
    pub workers: Turns,
    /// These control planes do, so that no kubelet is ahead of an API server.
    pub kubelets: Turns,
    /// These get their old manifests and etcd's old data, all at once.
    pub with_etcd: Turns,
    /// Otherwise, those that are down get their old manifests first,
    pub down_control_planes: Turns,
    /// and then those that work.
    pub control_planes: Turns,
}

#[derive(Serialize)]
pub struct SnapshotSource {
    /// The host that took it.
    pub holder: String,
    /// Its file, on that host and on each member that is given it.
    pub path: PathBuf,
    /// Its checksum, time and members.
    pub record: Snapshot,
    /// The restored etcd's cluster token, which keeps members with other data out.
    pub token: String,
}

/// What the operator is told.
pub struct Judgement {
    pub report: Vec<String>,
    pub blockers: Vec<FindingId>,
}

impl RollbackPlan {
    /// `stamp` is the time.
    pub fn new(rollback: &Rollback, live: bool, told: Judgement, stamp: &str) -> Result<Self> {
        let mut returns = BTreeMap::new();
        let mut returning = Vec::new();
        for host in rollback.hosts {
            if let Some(back) = rollback.for_host(host) {
                returns.insert(host.name.clone(), back);
                returning.push(host);
            }
        }
        let is_down = |host: &Host| !live || has_broken_control_plane(host);
        let working: Vec<_> = returning.iter().copied().filter(|host| !is_down(host)).collect();
        let path = backup::folder(&rollback.point.name)?.join(SNAPSHOT);
        let snapshot = rollback.snapshot().map(|(holder, record)| SnapshotSource {
            holder: holder.name.clone(),
            path,
            record: record.clone(),
            token: format!("muster-{stamp}"),
        });
        let mut control_planes = rollback.control_planes.iter();
        Ok(Self {
            report: told.report,
            blockers: told.blockers,
            backup: rollback.point.name.clone(),
            version: rollback.point.from,
            live,
            working: names(&working),
            turns: RollbackTurns::new(rollback, &returning, is_down),
            restores_objects: control_planes.find(|name| returns.contains_key(*name)).cloned(),
            returns,
            snapshot,
        })
    }
}

impl RollbackTurns {
    fn new(rollback: &Rollback, hosts: &[&Host], is_down: impl Fn(&Host) -> bool) -> Self {
        let (control_planes, workers): (Vec<&Host>, Vec<&Host>) =
            hosts.iter().partition(|host| rollback.control_planes.contains(&host.name));
        let mut turns = Self {
            workers: Turns::together_if(&workers, &is_down),
            kubelets: Turns::together_if(&control_planes, &is_down),
            with_etcd: Turns::default(),
            down_control_planes: Turns::default(),
            control_planes: Turns::default(),
        };
        if rollback.restores_etcd {
            turns.with_etcd = Turns::all_at_once(&control_planes);
        } else {
            let (down, working): (Vec<&Host>, Vec<&Host>) =
                control_planes.iter().partition(|host| is_down(host));
            turns.down_control_planes = Turns::all_at_once(&down);
            turns.control_planes = Turns::one_at_a_time(&working);
        }
        turns
    }
}

fn has_broken_control_plane(host: &Host) -> bool {
    let Some(plane) = &host.plane else { return false };
    !plane.stopped.is_empty() || plane.api_trouble.is_some()
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;
    use crate::rules::fixtures::Site;

    #[test]
    fn what_works_goes_alone_and_what_is_down_goes_together() {
        type Change = fn(&mut Site);
        let two_down: Change = |site| {
            site.plane(0).api_trouble = Some("refused".into());
            site.plane(2).stopped.push("etcd".into());
        };
        let two_unchanged: Change = |site| {
            site.hosts[0].saved.records.clear();
            site.hosts[3].saved.records.clear();
        };
        let cases: [(Change, bool, bool, &str, &str, &str); 6] = [
            (|_| {}, true, false, "w1 w2 | c1 c2 c3 |  |  | c1 c2 c3", "c1 c2 c3 w1 w2", "c1"),
            (|_| {}, true, true, "w1 w2 | c1 c2 c3 | c1+c2+c3 |  | ", "c1 c2 c3 w1 w2", "c1"),
            (|_| {}, false, false, "w1+w2 | c1+c2+c3 |  | c1+c2+c3 | ", "", "c1"),
            (two_down, true, false, "w1 w2 | c1+c3 c2 |  | c1+c3 | c2", "c2 w1 w2", "c1"),
            (two_down, true, true, "w1 w2 | c1+c3 c2 | c1+c2+c3 |  | ", "c2 w1 w2", "c1"),
            (two_unchanged, true, false, "w2 | c2 c3 |  |  | c2 c3", "c2 c3 w2", "c2"),
        ];
        for (change, live, restores_etcd, expected, working, restores_objects) in cases {
            let mut site = samples::upgraded(&["c1", "c2", "c3", "w1", "w2"]);
            change(&mut site);
            let plan = samples::rollback(&site, live, restores_etcd);
            let RollbackTurns { workers, kubelets, with_etcd, down_control_planes, control_planes } =
                &plan.turns;
            let turns = [workers, kubelets, with_etcd, down_control_planes, control_planes];
            assert_eq!(turns.map(Turns::spelled).join(" | "), expected);
            assert_eq!(plan.working.join(" "), working, "{expected}");
            assert_eq!(plan.restores_objects.as_deref(), Some(restores_objects), "{expected}");
        }
    }
}
