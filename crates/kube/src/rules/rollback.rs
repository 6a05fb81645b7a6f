//! Which saved state a rollback goes to, whether it can, and what each node must put back.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Finding, FindingId, some_of};
use crate::backup::{Label, Record, Snapshot};
use crate::etcd::Release;
use crate::observe::{ClusterNode, Host, nodes_left_out};
use crate::version::Version;

#[derive(Debug, PartialEq)]
pub enum EtcdManifest {
    PutBack,
    /// The data may be of the present minor, which the saved one cannot read.
    Keep,
    /// Nothing says which etcd last wrote the data.
    Unknown,
}

/// Whether the saved `etcd.yaml` may be put back on a member that keeps its present data.
pub fn etcd_manifest(saved: Option<Release>, present: Option<Release>) -> EtcdManifest {
    match saved.zip(present) {
        Some((saved, present)) if saved.minor >= present.minor => EtcdManifest::PutBack,
        None if present.is_none() => EtcdManifest::Unknown,
        _ => EtcdManifest::Keep,
    }
}

/// What one host puts back.
#[derive(Debug, PartialEq, Serialize)]
pub struct HostRollback {
    pub backup: String,
    /// Only the programs whose present version differs from the saved one.
    pub programs: BTreeMap<String, Version>,
    pub kubelet: Option<Version>,
}

/// The restore points that the control planes hold, oldest first.
pub fn restore_points(hosts: &[Host]) -> Vec<&Label> {
    let labels =
        hosts.iter().filter(|host| host.control_plane).flat_map(|host| &host.saved.records);
    let labels = labels.map(|record| &record.label).filter(|label| label.restore_point);
    labels.map(|label| (&label.name, label)).collect::<BTreeMap<_, _>>().into_values().collect()
}

pub struct Rollback<'a> {
    pub hosts: &'a [Host],
    /// The inventory's group `kube_control_plane`.
    pub control_planes: &'a [String],
    /// Empty while the API is down.
    pub nodes: &'a [ClusterNode],
    pub point: &'a Label,
    pub restores_etcd: bool,
}

impl<'a> Rollback<'a> {
    /// A node is saved before each change, so its first backup from that point on shows it as it was.
    fn record_of(&self, host: &'a Host) -> Option<&'a Record> {
        host.saved.records.iter().find(|record| record.label.name >= self.point.name)
    }

    /// The restore point's snapshot of etcd, with the host that holds it.
    pub fn snapshot(&self) -> Option<(&'a Host, &'a Snapshot)> {
        self.hosts.iter().find_map(|host| {
            let record =
                self.record_of(host).filter(|record| record.label.name == self.point.name)?;
            Some((host, record.snapshot.as_ref()?))
        })
    }

    pub fn for_host(&self, host: &'a Host) -> Option<HostRollback> {
        let record = self.record_of(host)?;
        let is_kept = |name: &str, version| {
            host.saved.kept.get(name).is_some_and(|kept| kept.contains(&version))
        };
        let wanted = record.programs.iter().map(|(name, &version)| {
            // A first attempt that failed has already put the new kubeadm in place.
            let is_early = version > self.point.from && is_kept(name, self.point.from);
            (name.clone(), if is_early { self.point.from } else { version })
        });
        let mut programs: BTreeMap<_, _> = wanted.collect();
        let kubelet = programs.get("kubelet").copied();
        programs.retain(|name, version| host.version_of(name) != Some(*version));
        Some(HostRollback { backup: record.label.name.clone(), programs, kubelet })
    }

    fn present_etcd(host: &Host) -> Option<Release> {
        host.plane.as_ref()?.stacked.as_ref()?.release
    }

    /// The hosts whose saved state has an etcd member.
    fn etcd_hosts(&self) -> impl Iterator<Item = (&'a Host, Release)> {
        self.hosts.iter().filter_map(|host| Some((host, self.record_of(host)?.etcd?)))
    }

    pub fn findings(&self) -> Vec<Finding> {
        let Label { name: point, from, .. } = self.point;
        let mut findings = Vec::new();
        let is_in_run = |name: &String| self.hosts.iter().any(|host| host.name == *name);
        if let Some(names) = some_of(self.control_planes.iter().filter(|name| !is_in_run(name))) {
            let evidence = format!("{names} could not be looked at, or is not in this run");
            findings.push(
                Finding::new(FindingId::ControlPlaneLeftOut, evidence, "Bring it in")
                    .so("The control planes would be left at different versions"),
            );
        }
        for host in self.hosts {
            findings.extend(self.host_finding(host));
        }
        let ahead =
            nodes_left_out(self.nodes, self.hosts).filter(|node| node.kubelet > Some(*from));
        if let Some(names) = some_of(ahead.map(|node| &node.name)) {
            let evidence = format!("These nodes are past {from}, and not in this run: {names}");
            findings.push(
                Finding::new(FindingId::KubeletLeftAhead, evidence, "Bring them in")
                    .so("Their kubelets would be newer than the API servers"),
            );
        }
        if self.restores_etcd {
            findings.extend(self.snapshot_finding());
            return findings;
        }
        let newest = self.hosts.iter().flat_map(|host| host.manifests.values()).flatten().max();
        if let Some(newest) = newest
            && newest.minor > from.minor + 1
        {
            let evidence = format!(
                "The control plane has run {newest}, more than one minor after the {from} of {point}"
            );
            let finding = Finding::new(
                FindingId::DataTooNew,
                evidence,
                "Set kube_rollback_etcd, or choose a later backup",
            );
            findings
                .push(finding.so("The old API server may not read what the new one has written"));
        }
        for (host, saved) in self.etcd_hosts() {
            let (name, present) = (&host.name, Self::present_etcd(host));
            findings.extend(match (etcd_manifest(Some(saved), present), present) {
                (EtcdManifest::Keep, Some(present)) => {
                    let evidence = format!("etcd on {name} has gone from {saved} to {present}");
                    let finding = Finding::new(
                        FindingId::EtcdKept,
                        evidence,
                        "To go back all the same, set kube_rollback_etcd",
                    );
                    Some(finding.so(
                        "It stays at that, because an older minor must not start on newer data",
                    ))
                }
                (EtcdManifest::Unknown, _) => {
                    let evidence = format!("{name} has no etcd.yaml that names etcd's version");
                    let finding = Finding::new(
                        FindingId::EtcdVersionUnknown,
                        evidence,
                        "Put back the one that last ran, or set kube_rollback_etcd",
                    );
                    Some(finding.so("The saved etcd might start on newer data"))
                }
                _ => None,
            });
        }
        findings
    }

    fn host_finding(&self, host: &'a Host) -> Option<Finding> {
        let (name, from) = (&host.name, self.point.from);
        let newest =
            host.manifests.values().copied().chain([host.version_of("kubelet")]).flatten().max();
        let Some(back) = self.for_host(host).filter(|back| back.kubelet <= Some(from)) else {
            if newest <= Some(from) {
                return None;
            }
            let evidence = format!("{name} is past {from}, and has no backup from before that");
            let advice =
                "Copy its backup back from the controller; or, if it joined later, remove the node";
            let finding = Finding::new(FindingId::BackupMissing, evidence, advice);
            return Some(finding.so("It cannot go back"));
        };
        let lost = back.programs.iter().filter(|(program, version)| {
            !host.saved.kept.get(*program).is_some_and(|kept| kept.contains(version))
        });
        let lost = some_of(lost.map(|(program, version)| format!("{version}/{program}")))?;
        let evidence = format!("The versioned folders on {name} lack {lost}");
        Some(
            Finding::new(FindingId::ProgramNotKept, evidence, "Put that there")
                .so("It cannot go back"),
        )
    }

    fn snapshot_finding(&self) -> Option<Finding> {
        let refuse = |evidence: String, advice| {
            Some(
                Finding::new(FindingId::SnapshotUnusable, evidence, advice)
                    .so("etcd's data cannot be restored"),
            )
        };
        let Some((holder, snapshot)) = self.snapshot() else {
            return refuse(
                format!("No control plane has the snapshot of {}", self.point.name),
                "Copy that backup back from the controller",
            );
        };
        let hosts: Vec<_> = self.etcd_hosts().collect();
        if hosts.is_empty() {
            let evidence =
                format!("etcd is external; its snapshot is in the backup on {}", holder.name);
            refuse(evidence, "Restore it yourself, and roll back without kube_rollback_etcd")
        } else if hosts.len() != snapshot.members.len() || hosts.len() != self.control_planes.len()
        {
            let evidence = format!(
                "The snapshot has {} members, and they are not this run's control planes",
                snapshot.members.len()
            );
            refuse(evidence, "All members must be restored together: restore by hand")
        } else if let Some((host, saved)) = hosts
            .iter()
            .find(|(_, saved)| snapshot.release.is_none_or(|taken| taken.minor > saved.minor))
        {
            refuse(
                format!("The snapshot is of a newer etcd than the {saved} saved on {}", host.name),
                "Choose an earlier backup",
            )
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Site, verdicts, version};
    use super::*;
    use crate::etcd;

    #[test]
    fn an_older_etcd_minor_never_starts_on_newer_data() {
        use EtcdManifest::{Keep, PutBack, Unknown};
        for (saved, present, expected) in [
            ("3.5.16", "3.5.21", PutBack),
            ("3.5.21", "3.5.21", PutBack),
            ("3.6.4", "3.5.21", PutBack),
            ("3.5.21", "3.6.4", Keep),
            ("3.5.21", "3.7.0", Keep),
            ("latest", "3.6.4", Keep),
            ("3.5.21", "", Unknown),
        ] {
            assert_eq!(
                etcd_manifest(Release::parse(saved), Release::parse(present)),
                expected,
                "{saved} on {present}"
            );
        }
    }

    fn record(name: &str, release: &str, restore_point: bool, host: &Host) -> Record {
        let snapshot = Snapshot {
            sha256: String::new(),
            taken: String::new(),
            release: Release::parse("3.5.21"),
            members: vec![etcd::Member::default(); 2],
        };
        Record {
            format: 1,
            label: Label {
                name: name.into(),
                from: version("1.33.4"),
                to: version("1.34.3"),
                restore_point,
            },
            programs: [("kubelet".to_owned(), version(release))].into(),
            etcd: Release::parse("3.5.21").filter(|_| host.control_plane),
            files_sha256: String::new(),
            snapshot: (host.name == "cp1").then_some(snapshot),
        }
    }

    /// Saved as `2` at 1.33.4, and then upgraded.
    fn upgraded() -> Site {
        let mut site = Site::at("1.34.3");
        for host in &mut site.hosts {
            host.saved.records.push(record("2", "1.33.4", true, host));
            host.saved.kept.insert("kubelet".into(), vec![version("1.33.4")]);
        }
        site
    }

    fn rollback(site: &Site, restores_etcd: bool) -> Rollback<'_> {
        let point = restore_points(&site.hosts).pop().unwrap();
        Rollback {
            hosts: &site.hosts,
            control_planes: &site.control_planes,
            nodes: &site.cluster.nodes,
            point,
            restores_etcd,
        }
    }

    #[test]
    fn a_rollback_needs_all_that_it_would_put_back() {
        type Change = fn(&mut Site);
        let unusable = "Blocker snapshot-unusable";
        let cases: [(Change, &str, &str); 12] = [
            (|_| {}, "", ""),
            (|site| site.stacked(0).release = Release::parse("3.6.4"), "Warning etcd-kept", ""),
            (|site| site.plane(0).stacked = None, "Blocker etcd-version-unknown", ""),
            (|site| site.set_control_plane(0, "1.35.1"), "Waived data-too-new", ""),
            (|site| site.hosts[0].saved.records[0].snapshot = None, "", unusable),
            (
                |site| {
                    site.hosts[0].saved.records[0].snapshot.as_mut().unwrap().release =
                        Release::parse("3.6.4")
                },
                "",
                unusable,
            ),
            (
                |site| {
                    site.hosts[0].saved.records[0].snapshot.as_mut().unwrap().members.truncate(1)
                },
                "",
                unusable,
            ),
            (
                |site| site.hosts.iter_mut().for_each(|host| host.saved.records[0].etcd = None),
                "",
                unusable,
            ),
            (
                |site| site.hosts[2].saved.records.clear(),
                "Blocker backup-missing",
                "Blocker backup-missing",
            ),
            (
                |site| site.hosts[2].saved.kept.clear(),
                "Blocker program-not-kept",
                "Blocker program-not-kept",
            ),
            (
                |site| site.hosts.truncate(2),
                "Waived kubelet-left-ahead",
                "Waived kubelet-left-ahead",
            ),
            (
                |site| site.control_planes.push("cp3".into()),
                "Blocker control-plane-left-out",
                "Blocker control-plane-left-out, Blocker snapshot-unusable",
            ),
        ];
        for (index, (change, keeping_data, restoring)) in cases.into_iter().enumerate() {
            let mut site = upgraded();
            change(&mut site);
            assert_eq!(verdicts(&rollback(&site, false).findings()), keeping_data, "case {index}");
            assert_eq!(verdicts(&rollback(&site, true).findings()), restoring, "case {index}");
        }
    }

    #[test]
    fn each_node_returns_to_its_first_backup_since_the_restore_point() {
        let mut site = upgraded();
        let half_way = record("3", "1.34.3", false, &site.hosts[0]);
        site.hosts[0].saved.records.push(half_way);
        let worker = &mut site.hosts[2];
        worker.saved.records = [("1", "1.32.3"), ("4", "1.33.4"), ("5", "1.34.3")]
            .map(|(name, release)| record(name, release, false, worker))
            .into();
        let rollback = rollback(&site, false);
        let backups: Vec<_> =
            site.hosts.iter().map(|host| rollback.for_host(host).unwrap().backup).collect();
        assert_eq!(backups, ["2", "2", "4"]);
        assert_eq!(
            rollback.for_host(&site.hosts[2]).unwrap().programs["kubelet"],
            version("1.33.4")
        );
    }

    #[test]
    fn a_node_that_was_never_touched_needs_no_backup() {
        let mut site = upgraded();
        site.set_kubelet(2, "1.33.4");
        site.hosts[2].saved.records.clear();
        let rollback = rollback(&site, false);
        assert!(rollback.findings().is_empty() && rollback.for_host(&site.hosts[2]).is_none());
    }
}
