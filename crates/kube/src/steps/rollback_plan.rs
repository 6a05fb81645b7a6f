use serde::Deserialize;

use super::read_only;
use crate::api::Kubectl;
use crate::module::{Failure, Node, Report, Result};
use crate::observe::{ClusterNode, Host, usage};
use crate::plan::rollback::{Judgement, RollbackPlan};
use crate::rules::rollback::{self, Rollback};
use crate::rules::{Consent, Verdict, some_of};
use crate::{backup, overview, plan};

/// Choose the saved state that a rollback goes to, and say what would be lost.
///
/// Runs on a control plane, works with the API down, and changes nothing. It returns the `report` as
/// lines, the names of the `blockers`, the `backup` and its `version`, what each host `returns` to,
/// who goes in which of the `turns`, whether the API is `live`, and where the `snapshot` is.
///
/// ```yaml
/// - kube_rollback_plan:
///     hosts: ["{{ kube_self.host }}"]
///     control_planes: [cp1]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanRollback {
    /// The hosts in the run, as `kube_examine` describes them with `kept_in`.
    hosts: Vec<Host>,
    /// The inventory names of all control planes.
    control_planes: Vec<String>,
    /// The backup's name; by default, the last one from before a control plane was upgraded.
    backup: Option<String>,
    /// Restore etcd's data too.
    #[serde(default)]
    etcd: bool,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
}

read_only!(PlanRollback);

impl PlanRollback {
    fn look(&self, node: &Node) -> Result<Report> {
        let points = rollback::restore_points(&self.hosts);
        let names = some_of(points.iter().rev().map(|label| &label.name));
        let names = names.ok_or_else(|| {
            Failure::new(format!(
                "no control plane has a backup to go back to, in {}",
                backup::FOLDER
            ))
        })?;
        let point = points
            .iter()
            .rfind(|label| self.backup.as_ref().is_none_or(|name| *name == label.name));
        let point = point
            .ok_or_else(|| Failure::new(format!("kube_rollback_to must be one of {names}")))?;
        let kubectl = Kubectl::find(node).ok().map(Kubectl::without_retries);
        let nodes = kubectl.as_ref().and_then(|kubectl| ClusterNode::all(kubectl).ok());
        let rollback = Rollback {
            hosts: &self.hosts,
            control_planes: &self.control_planes,
            nodes: nodes.as_deref().unwrap_or_default(),
            point,
            restores_etcd: self.etcd,
        };
        let (findings, consent) =
            (rollback.findings(), Consent { waive: &self.waive, repair: &[] });
        let heading = format!(
            "Back to {}, as saved in {}. The backups are: {names}.",
            point.from, point.name
        );
        let parts = [
            [vec![heading], self.hosts.iter().map(|host| describe(&rollback, host)).collect()]
                .concat(),
            self.losses(&rollback, if nodes.is_some() { kubectl } else { None }),
            overview::findings(&findings, consent),
        ];
        let told = Judgement {
            report: parts.join(&String::new()),
            blockers: overview::names_with(Verdict::Blocker, &findings, consent),
        };
        let plan = RollbackPlan::new(&rollback, nodes.is_some(), told, &backup::stamp())?;
        plan::add_to(Report::new(), &plan)
    }

    fn losses(&self, rollback: &Rollback, kubectl: Option<Kubectl>) -> Vec<String> {
        let mut losses = vec![
            "changes made since to the control plane's manifests and the kubelets' configuration"
                .to_owned(),
            "any renewal of the control plane's certificates since, unless the saved ones have run out"
                .to_owned(),
            "changes made since to kubeadm's ConfigMaps, kube-proxy and kubeadm's CoreDNS"
                .to_owned(),
            "uptime: no node is drained, so pods keep their data, but their containers may restart"
                .to_owned(),
        ];
        if self.etcd
            && let Some((_, snapshot)) = rollback.snapshot()
        {
            let taken = &snapshot.taken;
            losses.push(format!(
                "EVERYTHING written to the cluster since {taken}; volumes keep their newer contents"
            ));
            if let Some(kubectl) = kubectl
                && let Ok(created) = usage::created_since(&kubectl, taken)
                && let Some(names) = some_of(created)
            {
                losses.push(format!("among it: {names}"));
            }
        } else {
            let fields = "the old API server drops fields that only the new one knows";
            losses.push(format!("nothing else in etcd; but {fields}"));
        }
        ["This would be lost:".to_owned()]
            .into_iter()
            .chain(losses.iter().map(|loss| format!("  - {loss}")))
            .collect()
    }
}

fn describe<'a>(rollback: &Rollback<'a>, host: &'a Host) -> String {
    let Some(back) = rollback.for_host(host) else {
        return format!("  {}: not changed since", overview::title(host));
    };
    let mut parts: Vec<_> =
        back.programs.iter().map(|(name, version)| format!("{name} {version}")).collect();
    parts.push("the kubelet's configuration".into());
    if host.control_plane {
        parts.push("manifests and certificates".into());
        if rollback.restores_etcd {
            parts.push("etcd's data".into());
        }
    }
    let is_packaged = back.programs.keys().any(|name| host.machine.packaged.contains(name));
    let note =
        if is_packaged { "; its package database will go on naming the newer version" } else { "" };
    format!("  {}: {}{note}", overview::title(host), parts.join(", "))
}
