//! The preflight report and the closing summary for a terminal, where they must fit one screen
//! however large the cluster is. Nodes that are alike share a line.

use std::collections::BTreeSet;
use std::hash::Hash;

use indexmap::IndexMap;
use serde::Serialize;

use crate::observe::{ClusterNode, Cordon, Host, nodes_left_out};
use crate::overview;
use crate::rules::preflight::{ApiState, Preflight};
use crate::rules::{Consent, Finding, dns, upgrade};
use crate::sys::abridged;
use crate::version::or_unknown;

const NAMES_SHOWN: usize = 3;
const FINDINGS_OF_A_KIND: usize = 3;

/// What an upgrade found, for the summary at its end.
#[derive(Serialize)]
pub struct Outset {
    /// Of the control planes and of the kubelets in the run, oldest first.
    pub versions: Vec<String>,
    pub runtimes: Vec<String>,
    /// What else the upgrade leaves as it is.
    pub left_alone: Vec<String>,
}

fn named(names: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    let names = Vec::from_iter(names);
    // "and 1 more" is no shorter than that name.
    let most = if names.len() == NAMES_SHOWN + 1 { names.len() } else { NAMES_SHOWN };
    abridged(names, most, ", ", " and ")
}

/// Joins the names that have the same description.
pub fn grouped<Description: Hash + Eq>(
    all: impl IntoIterator<Item = (String, Description)>,
) -> Vec<(String, Description)> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    all.into_iter()
        .for_each(|(name, description)| groups.entry(description).or_default().push(name));
    groups.into_iter().map(|(description, names)| (named(names), description)).collect()
}

pub fn nodes(preflight: &Preflight) -> Vec<String> {
    let nodes = preflight.live.map_or(&[][..], |live| &live.cluster.nodes);
    let by_name = preflight.live.map(|live| live.cluster.nodes_by_name()).unwrap_or_default();
    let of_host = |host: &Host| {
        let state = overview::state(by_name.get(host.node_name.as_str()).copied());
        let (kubelet, runtime) = (or_unknown(host.running_kubelet), host.runtime.clone());
        let role = overview::role(host.control_plane);
        (overview::title(host), [role, state, kubelet, runtime.unwrap_or_default()])
    };
    let mut rows = vec![["NODES", "ROLE", "STATE", "KUBELET", "RUNTIME"].map(String::from)];
    let seen = preflight.others.iter().chain(preflight.hosts);
    for (names, [role, state, kubelet, runtime]) in grouped(seen.map(of_host)) {
        rows.push([names, role, state, kubelet, runtime]);
    }
    let mut lines = overview::table(&rows);
    lines
        .extend(outside_the_run(preflight, nodes).map(|names| format!("Not in this run: {names}")));
    lines
}

fn outside_the_run(preflight: &Preflight, nodes: &[ClusterNode]) -> Option<String> {
    let outside = nodes_left_out(nodes, preflight.hosts).map(|node| &node.name);
    Some(named(outside)).filter(|names| !names.is_empty())
}

/// The gravest first, and only a few of each kind.
pub fn findings(findings: &[Finding], consent: Consent) -> Vec<String> {
    let mut kinds = IndexMap::<_, Vec<_>>::new();
    for finding in findings {
        kinds.entry((finding.verdict(consent), finding.id)).or_default().push(finding);
    }
    kinds.sort_by_key(|(verdict, _), _| *verdict);
    let Some((&(_, gravest), _)) = kinds.first() else { return overview::findings(&[], consent) };
    let mut lines = Vec::new();
    for ((_, id), alike) in &kinds {
        lines.extend(alike.iter().take(FINDINGS_OF_A_KIND).flat_map(|it| it.lines(consent)));
        if alike.len() > FINDINGS_OF_A_KIND {
            let more = alike.len() - FINDINGS_OF_A_KIND;
            lines.push(format!("And {more} more of [{id}], which -v shows."));
        }
    }
    lines.push(format!("To read more: muster doc {gravest}"));
    lines
}

impl Outset {
    pub fn new(preflight: &Preflight, live: &ApiState) -> Self {
        let (hosts, cluster) = (preflight.hosts, &live.cluster);
        let mut versions = BTreeSet::from_iter(upgrade::control_plane_versions(hosts, cluster));
        versions.extend(hosts.iter().filter_map(|host| host.running_kubelet));
        let runtimes = BTreeSet::from_iter(hosts.iter().filter_map(|host| host.runtime.clone()));

        let mut left_alone = Vec::new();
        let mut planes =
            hosts.iter().chain(preflight.others).filter_map(|host| host.plane.as_ref());
        if planes.all(|plane| plane.stacked.is_none()) {
            left_alone.push("the external etcd".to_owned());
        }
        let target = preflight.later.last().copied().unwrap_or(preflight.first);
        if dns::is_left_alone(&live.dns, &cluster.configuration, preflight.dns_manager, target) {
            left_alone.push("CoreDNS".to_owned());
        }
        let cordoned = cluster.nodes.iter().filter(|node| node.cordon == Cordon::Operators);
        let cordoned = Some(named(cordoned.map(|node| &node.name))).filter(|it| !it.is_empty());
        left_alone.extend(cordoned.map(|names| format!("your cordon on {names}")));
        let outside = outside_the_run(preflight, &cluster.nodes);
        left_alone.extend(outside.map(|names| format!("{names} (not in this run)")));
        Self {
            versions: versions.iter().map(ToString::to_string).collect(),
            runtimes: runtimes.into_iter().collect(),
            left_alone,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::samples;
    use crate::rules::FindingId;
    use crate::rules::fixtures::version;

    #[test]
    fn two_hundred_nodes_take_a_few_lines_and_the_odd_ones_stand_out() {
        let names = Vec::from_iter((1..200).map(|number| format!("w{number}")));
        let names = Vec::from_iter(["c1"].into_iter().chain(names.iter().map(String::as_str)));
        let mut site = samples::site("1.33.4", &names);
        site.set_kubelet(7, "1.32.3");
        site.cluster.nodes[9].cordon = Cordon::Operators;
        site.hosts.pop();
        let plan = samples::upgrade(site, &[version("1.34.3")], "1");
        let brief = plan.brief.join("\n");
        assert!(plan.brief.len() < 20 && plan.report.len() > 400, "{brief}");
        for phrase in [
            "w1, w2, w3 and 193 more  worker   Ready           v1.33.4",
            "w9                       worker   Ready,cordoned  v1.33.4",
            "Not in this run: w199",
            "w1, w2, w3 and 194 more: kubeadm upgrade node, kubelet from v1.33.4 to v1.34.3",
            "w7: kubeadm upgrade node, kubelet from v1.32.3 to v1.34.3",
        ] {
            assert!(brief.contains(phrase), "no {phrase:?} in:\n{brief}");
        }
        let outset = plan.course.unwrap().outset;
        assert_eq!(outset.versions, ["v1.32.3", "v1.33.4"]);
        let left = ["your cordon on w9", "w199 (not in this run)"].map(String::from);
        assert!(outset.left_alone.ends_with(&left), "{:?}", outset.left_alone);
    }

    #[test]
    fn many_findings_of_one_kind_do_not_bury_a_blocker() {
        let warning = |number| Finding::new(FindingId::NodeLeftOut, format!("w{number}"), "Add it");
        let mut all = Vec::from_iter((0..50).map(warning));
        all.push(Finding::new(FindingId::Downgrade, "It is newer", "Go up"));
        let lines = findings(&all, Consent::default());
        assert_eq!(lines[0], "BLOCKER [downgrade] It is newer.");
        let end = [
            "And 47 more of [node-left-out], which -v shows.",
            "To read more: muster doc downgrade",
        ];
        assert_eq!(lines[8..], end);
    }
}
