//! The preflight report, as lines that read the same on a terminal and in a log.

use super::observe::{ClusterNode, Cordon, Host, nodes_left_out};
use super::rules::preflight::{ApiState, Preflight};
use super::rules::upgrade::Work;
use super::rules::{Consent, Finding, FindingId, Verdict, coredns, dns, drain, size};
use super::version::{Version, or_unknown};

const HEADINGS: [&str; 11] = [
    "NODE", "ROLE", "STATE", "KUBELET", "SYSTEM", "ARCH", "RUNTIME", "ROOT", "CLOCK", "DISK",
    "TOOLS",
];

pub fn table<const COLUMNS: usize>(rows: &[[String; COLUMNS]]) -> Vec<String> {
    let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).max(1)
    });
    let line = |row: &[String; COLUMNS]| {
        let cells = row.iter().enumerate().map(|(column, cell)| {
            format!("{:1$}", if cell.is_empty() { "-" } else { cell }, widths[column])
        });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

pub fn state(node: Option<&ClusterNode>) -> String {
    let Some(node) = node else { return String::new() };
    let cordon = if node.cordon == Cordon::Open { "" } else { ",cordoned" };
    format!("{}{cordon}", if node.ready { "Ready" } else { "NotReady" })
}

pub fn role(control_plane: bool) -> String {
    if control_plane { "control" } else { "worker" }.to_owned()
}

pub fn title(host: &Host) -> String {
    match host.name == host.node_name {
        true => host.name.clone(),
        false => format!("{} (node {})", host.name, host.node_name),
    }
}

fn host_row(host: &Host, node: Option<&ClusterNode>) -> [String; 11] {
    let machine = &host.machine;
    [
        title(host),
        role(host.control_plane),
        state(node),
        host.running_kubelet.map(String::from).unwrap_or_default(),
        machine.system.clone(),
        host.architecture.clone(),
        host.runtime.clone().unwrap_or_default(),
        if machine.sudo_user.is_some() { "sudo" } else { "login" }.to_owned(),
        machine.clock_skew.map(|skew| format!("{skew:+} s")).unwrap_or_default(),
        size(machine.free_bytes),
        machine.tools.join(","),
    ]
}

/// Of a node that only the API describes.
fn node_row(node: &ClusterNode) -> [String; 11] {
    let mut row: [String; 11] = Default::default();
    row[..7].clone_from_slice(&[
        format!("({})", node.name),
        role(node.control_plane),
        state(Some(node)),
        node.kubelet.map(String::from).unwrap_or_default(),
        node.system.clone(),
        node.architecture.clone(),
        node.runtime.replace("://", " "),
    ]);
    row
}

pub fn nodes(preflight: &Preflight) -> Vec<String> {
    let nodes = preflight.live.map_or(&[][..], |live| &live.cluster.nodes);
    let by_name = preflight.live.map(|live| live.cluster.nodes_by_name()).unwrap_or_default();
    let seen = || preflight.others.iter().chain(preflight.hosts);
    let mut rows = vec![HEADINGS.map(String::from)];
    rows.extend(seen().map(|host| host_row(host, by_name.get(host.node_name.as_str()).copied())));
    rows.extend(nodes_left_out(nodes, seen()).map(node_row));
    table(&rows)
}

pub fn health(preflight: &Preflight) -> Vec<String> {
    let planes: Vec<_> = preflight
        .hosts
        .iter()
        .chain(preflight.others)
        .filter_map(|host| host.plane.as_ref())
        .collect();
    let ready = planes.iter().filter(|plane| plane.own_problems().is_empty()).count();
    let cluster = match preflight.live {
        Err(_) => "the API does not answer".to_owned(),
        Ok(ApiState { cluster, dns, .. }) => format!(
            "{}, {} of {} nodes Ready, {} DNS pods ready",
            or_unknown(cluster.configuration.version()),
            cluster.nodes.iter().filter(|node| node.ready).count(),
            cluster.nodes.len(),
            dns.servers.iter().flat_map(|server| drain::serving(server, &dns.pods)).count(),
        ),
    };
    let view = preflight.etcd();
    let healthy: Vec<_> = view.members.iter().filter_map(|member| view.status_of(member)).collect();
    let kind = if planes.iter().any(|plane| plane.stacked.is_some()) {
        "stacked"
    } else {
        "external, saved but not upgraded"
    };
    let etcd = match healthy.iter().filter_map(|status| status.release).min() {
        None => "no member answers".to_owned(),
        Some(release) => {
            let bytes = size(healthy.iter().map(|status| status.bytes).max().unwrap_or(0));
            format!(
                "{} of {} members healthy, {release}, {bytes}",
                healthy.len(),
                view.members.len()
            )
        }
    };
    vec![
        format!("Cluster: {cluster}, {ready} of {} control planes healthy", planes.len()),
        format!("etcd:    {kind}; {etcd}"),
    ]
}

pub fn work_of(host: &Host, work: &Work, version: Version) -> String {
    let mut steps = Vec::from_iter(work.kubeadm.map(|verb| format!("kubeadm {}", verb.words())));
    if work.kubelet {
        steps.push(format!("kubelet from {} to {version}", or_unknown(host.running_kubelet)));
    }
    if work.uncordon {
        steps.push("undo the cordon of an earlier run".to_owned());
    }
    if work.is_done() {
        steps.push(format!("already at {version}"));
    }
    steps.join(", ")
}

/// `work` has who does what in the first version step.
pub fn plan(preflight: &Preflight, live: &ApiState, work: Vec<(String, String)>) -> Vec<String> {
    let mut lines = vec![format!("To {}:", preflight.first)];
    lines.extend(work.iter().map(|(who, what)| format!("  {who}: {what}")));
    lines.extend(
        preflight
            .later
            .iter()
            .map(|version| format!("Then to {version}: every host again, after another backup")),
    );
    let by_site =
        dns::managed_by_site(&live.dns, &live.cluster.configuration, preflight.dns_manager);
    let unmigratable = || {
        coredns::unmigratable(&live.dns, preflight.first)
            .filter(|_| preflight.dns_manager == dns::Manager::Auto)
    };
    lines.extend(
        by_site
            .or_else(unmigratable)
            .map(|reason| format!("CoreDNS is left to the site: {reason}")),
    );
    lines
}

/// The gravest first.
pub fn findings(findings: &[Finding], consent: Consent) -> Vec<String> {
    let mut sorted: Vec<_> = findings.iter().collect();
    sorted.sort_by_key(|finding| finding.verdict(consent));
    let lines: Vec<_> = sorted.iter().flat_map(|finding| finding.lines(consent)).collect();
    if lines.is_empty() { vec!["No findings.".to_owned()] } else { lines }
}

pub fn names_with(verdict: Verdict, findings: &[Finding], consent: Consent) -> Vec<FindingId> {
    let chosen = findings.iter().filter(|finding| finding.verdict(consent) == verdict);
    chosen.map(|finding| finding.id).collect::<indexmap::IndexSet<_>>().into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_gaps_show() {
        let node = ClusterNode {
            name: "w9".into(),
            runtime: "cri-o://1.33".into(),
            cordon: Cordon::Operators,
            ..ClusterNode::default()
        };
        let expected = [
            "NODE  ROLE    STATE              KUBELET  SYSTEM  ARCH  RUNTIME     ROOT  CLOCK  DISK  TOOLS",
            "(w9)  worker  NotReady,cordoned  -        -       -     cri-o 1.33  -     -      -     -",
        ];
        assert_eq!(table(&[HEADINGS.map(String::from), node_row(&node)]), expected);
    }
}
