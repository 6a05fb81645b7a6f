//! What `status.yml` shows, and writes to `kube_status_file`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::etcd::View;
use crate::observe::certificates::Kind;
use crate::observe::{ClusterNode, Cordon};
use crate::overview;
use crate::rules::preflight::Preflight;
use crate::rules::{FindingId, maintenance};
use crate::version::{Version, or_unknown};

const FORMAT: u32 = 1;
/// With more nodes than this, the workers that are in order are only counted.
const MOST_ROWS: usize = 15;
const MOST_DIFFERENCES: usize = 8;
const DAY: i64 = 86_400;

#[derive(Clone, Serialize, Deserialize)]
pub struct Backup {
    /// When its snapshot was taken.
    pub taken: String,
    /// A folder on the controller, or a host.
    pub place: String,
}

#[derive(Serialize)]
struct Certificate {
    host: String,
    path: PathBuf,
    kind: Kind,
    expires: String,
    days_left: i64,
}

#[derive(Serialize)]
struct Problem {
    name: FindingId,
    text: String,
}

#[derive(Serialize)]
pub struct Status {
    format: u32,
    time: String,
    /// The API answers, and there are no `problems`.
    healthy: bool,
    /// Null, like `endpoint`, while the API is down.
    version: Option<Version>,
    endpoint: Option<String>,
    nodes: Vec<ClusterNode>,
    etcd: View,
    /// The first to end comes first.
    certificates: Vec<Certificate>,
    last_backup: Option<Backup>,
    /// What the inventory asks for and the cluster lacks, by the playbook that applies it.
    differences: BTreeMap<String, Vec<String>>,
    problems: Vec<Problem>,
}

impl Status {
    pub fn new(
        survey: &Preflight,
        on_controller: Option<Backup>,
        differences: &BTreeMap<String, Vec<String>>,
        now: Timestamp,
    ) -> Self {
        let cluster = survey.live.ok().map(|live| &live.cluster);
        let (mut certificates, mut backups) = (Vec::new(), Vec::new());
        for host in survey.hosts.iter().chain(survey.others) {
            certificates.extend(host.machine.certificates.iter().map(|found| {
                Certificate {
                    host: host.name.clone(),
                    path: found.path.clone(),
                    kind: found.kind,
                    expires: now
                        .checked_add(SignedDuration::from_secs(found.seconds_left))
                        .unwrap_or(now)
                        .strftime("%Y-%m-%d")
                        .to_string(),
                    days_left: found.seconds_left.div_euclid(DAY),
                }
            }));
            backups.extend(
                host.machine
                    .last_snapshot
                    .clone()
                    .map(|taken| Backup { taken, place: host.name.clone() }),
            );
        }
        certificates.sort_by_key(|certificate| certificate.days_left);
        let findings = maintenance::health_findings(survey);
        Self {
            format: FORMAT,
            time: now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            healthy: findings.is_empty(),
            version: cluster.and_then(|cluster| cluster.configuration.version()),
            endpoint: cluster
                .and_then(|it| it.configuration.text("/controlPlaneEndpoint"))
                .map(str::to_owned),
            nodes: cluster.map(|cluster| cluster.nodes.clone()).unwrap_or_default(),
            etcd: survey.etcd(),
            certificates,
            last_backup: backups
                .into_iter()
                .chain(on_controller)
                .max_by_key(|backup| backup.taken.clone()),
            differences: differences.clone(),
            problems: findings
                .iter()
                .map(|it| Problem { name: it.id, text: it.to_string() })
                .collect(),
        }
    }

    pub fn lines(&self, survey: &Preflight) -> Vec<String> {
        let mut summary = overview::health(survey);
        summary.extend(self.endpoint.iter().map(|endpoint| format!("API:     {endpoint}")));
        summary.push(match &self.last_backup {
            Some(Backup { taken, place }) => format!("Backup:  {taken}, in {place}"),
            None => "Backup:  none. Run backup.yml".to_owned(),
        });
        let mut sections =
            vec![self.node_lines(), summary, self.certificate_lines(), self.difference_lines()];
        sections.push(
            self.problems.iter().map(|problem| format!("PROBLEM {}", problem.text)).collect(),
        );
        sections.retain(|lines| !lines.is_empty());
        sections.join(&String::new())
    }

    fn node_lines(&self) -> Vec<String> {
        let is_in_order = |node: &&ClusterNode| {
            !node.control_plane
                && node.ready
                && node.cordon == Cordon::Open
                && node.kubelet == self.version
        };
        let (counted, shown): (Vec<_>, Vec<_>) =
            self.nodes.iter().partition(|node| self.nodes.len() > MOST_ROWS && is_in_order(node));
        let mut rows =
            vec![["NODE", "ROLE", "STATE", "KUBELET", "RUNTIME", "SYSTEM"].map(String::from)];
        rows.extend(shown.iter().take(MOST_ROWS).map(|node| {
            let (role, state) = (overview::role(node.control_plane), overview::state(Some(node)));
            [
                node.name.clone(),
                role,
                state,
                or_unknown(node.kubelet),
                node.runtime.replace("://", " "),
                node.system.clone(),
            ]
        }));
        let mut lines = if self.nodes.is_empty() { Vec::new() } else { overview::table(&rows) };
        if shown.len() > MOST_ROWS {
            lines.push(format!(
                "{} more are behind, cordoned or not Ready.",
                shown.len() - MOST_ROWS
            ));
        }
        if !counted.is_empty() {
            lines.push(format!(
                "{} workers are Ready at {}.",
                counted.len(),
                or_unknown(self.version)
            ));
        }
        lines
    }

    fn certificate_lines(&self) -> Vec<String> {
        let kinds = [
            (Kind::Renewable, "The control planes' certificates"),
            (Kind::External, "Certificates that are signed elsewhere"),
            (Kind::Kubelet, "The kubelets' certificates, which renew themselves,"),
            (Kind::Authority, "The CAs"),
        ];
        let told = kinds.into_iter().filter_map(|(kind, title)| {
            let Certificate { expires, days_left, host, .. } =
                self.certificates.iter().find(|it| it.kind == kind)?;
            Some(format!("{title} last until {expires}: {days_left} days, on {host}"))
        });
        told.collect()
    }

    fn difference_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for (playbook, differences) in &self.differences {
            lines.push(format!("The inventory differs, and {playbook} applies it:"));
            lines.extend(differences.iter().take(MOST_DIFFERENCES).map(|line| format!("  {line}")));
            if differences.len() > MOST_DIFFERENCES {
                lines.push(format!("  and {} more", differences.len() - MOST_DIFFERENCES));
            }
        }
        if lines.is_empty() && self.version.is_some() {
            lines.push("The cluster is as the inventory says.".into());
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::super::samples;
    use super::*;
    use crate::observe::certificates;
    use crate::rules::fixtures::sample;
    use crate::rules::preflight::ApiState;

    fn status(workers: usize) -> (Json, Vec<String>) {
        let names: Vec<_> =
            ["c1".to_owned()].into_iter().chain((1..=workers).map(|n| format!("w{n}"))).collect();
        let mut site = samples::site("1.33.4", &Vec::from_iter(names.iter().map(String::as_str)));
        site.cluster.nodes[1].ready = false;
        site.hosts[0].machine.last_snapshot = Some("2026-01-01T00:00:00Z".into());
        let certificate = certificates::Certificate {
            path: "a.crt".into(),
            kind: Kind::Renewable,
            seconds_left: 40 * DAY,
        };
        site.hosts[0].machine.certificates = vec![certificate];
        let live = ApiState { cluster: std::mem::take(&mut site.cluster), ..ApiState::default() };
        let survey =
            Preflight::of_present(&site.hosts, &[], &[], &site.control_planes, Ok(&live), &[]);
        let older = Backup { taken: "2025-12-01T00:00:00Z".into(), place: "/b".into() };
        let differences =
            [("upgrade.yml".to_owned(), vec!["v1.33.4 -> v1.34.3".to_owned()])].into();
        let status = Status::new(
            &survey,
            Some(older),
            &differences,
            "2026-01-02T00:00:00Z".parse().unwrap(),
        );
        (json!(status), status.lines(&survey))
    }

    #[test]
    fn two_hundred_nodes_fit_on_a_screen_and_the_broken_one_shows() {
        let (_, lines) = status(200);
        assert!(lines.len() < 25, "{lines:#?}");
        let text = lines.join("\n");
        for part in [
            "w1    worker   NotReady",
            "199 workers are Ready",
            "2026-01-01T00:00:00Z, in c1",
            "until 2026-02-11: 40 days",
        ] {
            assert!(text.contains(part), "{part} in {text}");
        }
    }

    #[test]
    fn the_file_keeps_every_field_of_format_1() {
        let stored: Json = serde_json::from_str(&sample("status-1.json")).unwrap();
        let (written, _) = status(1);
        assert_eq!(crate::settings::merge::overlay("", &written, &stored), written);
    }
}
