//! Whether etcd is healthy, has room, and can be reached as kubeadm reaches it.

use std::collections::BTreeSet;

use super::{Finding, FindingId, Weight, size, some_of};
use crate::etcd::{Release, View};
use crate::observe::address::is_loopback;
use crate::observe::{Configuration, ControlPlane, Host, Stacked};
use crate::releases;
use crate::version::Version;

const DEFAULT_QUOTA: u64 = 2 << 30;
const WRITTEN_BY_KUBEADM: &str = "advertise-client-urls cert-file client-cert-auth data-dir \
    experimental-initial-corrupt-check experimental-watch-progress-notify-interval feature-gates \
    initial-advertise-peer-urls initial-cluster initial-cluster-state key-file listen-client-urls \
    listen-metrics-urls listen-peer-urls name peer-cert-file peer-client-cert-auth peer-key-file \
    peer-trusted-ca-file snapshot-count trusted-ca-file watch-progress-notify-interval";

/// The component that speaks plain text while the other speaks TLS.
pub fn component_without_tls(plane: &ControlPlane) -> Option<&'static str> {
    let has_tls = |urls: &[String]| urls.iter().any(|url| url.starts_with("https:"));
    let listens = &plane.stacked.as_ref()?.listens;
    let speaks_alike = |server: &String| {
        listens.iter().any(|url| url.starts_with("https:") == server.starts_with("https:"))
    };
    let disagree = !listens.is_empty()
        && !plane.etcd_servers.is_empty()
        && !plane.etcd_servers.iter().any(speaks_alike);
    if !disagree {
        return None;
    }
    Some(if has_tls(listens) { "kube-apiserver" } else { "etcd" })
}

pub fn is_loopback_only(etcd: &Stacked) -> bool {
    [&etcd.listens, &etcd.advertises].iter().any(|urls| urls.iter().all(|url| is_loopback(url)))
}

pub fn lacks_address(plane: &ControlPlane) -> bool {
    let (Some(etcd), Some(address)) = (&plane.stacked, &plane.address) else { return false };
    !etcd.certified.is_empty() && !etcd.certified.contains(address)
}

/// Judges the etcd member on one control plane. `configuration` is empty while the API is down.
pub fn member_findings(host: &Host, configuration: &Configuration) -> Vec<Finding> {
    let Some(plane) = &host.plane else { return Vec::new() };
    let Some(etcd) = &plane.stacked else { return Vec::new() };
    let (name, address) = (&host.name, plane.address.as_deref().unwrap_or("its own address"));
    let unsynced =
        "kubeadm would fail with `error syncing endpoints with etcd`, and can leave etcd broken";
    let mut findings = Vec::new();
    if let Some(side) = component_without_tls(plane) {
        let evidence = format!(
            "On {name}, etcd listens on {} and the API server calls {}",
            etcd.listens.join(","),
            plane.etcd_servers.join(",")
        );
        let advice =
            "Put back a matching pair of manifests, with rollback.yml or from /etc/kubernetes/tmp";
        findings.push(
            Finding::new(FindingId::EtcdTlsMismatch, evidence, advice)
                .so("The API server cannot start, and kubeadm would hang")
                .repaired_by(
                    format!("save the manifests, and give {side} its TLS settings back"),
                    etcd.has_tls_files,
                ),
        );
    }
    if lacks_address(plane) {
        let evidence = format!(
            "etcd's certificate on {name} is for {}, not {address}",
            etcd.certified.join(", ")
        );
        findings.push(
            Finding::new(
                FindingId::EtcdCertificateAddress,
                evidence,
                "Issue one that has the address",
            )
            .so(unsynced)
            .repaired_by("save it, and issue one with that address too", etcd.has_authority_key),
        );
    }
    let settings = configuration.extra_arguments("/etcd/local");
    let pinned = settings
        .iter()
        .find(|(flag, urls)| flag.ends_with("-client-urls") && urls.split(',').all(is_loopback));
    if let Some((flag, urls)) = pinned {
        let evidence =
            format!("The ConfigMap kube-system/kubeadm-config sets etcd's {flag} to {urls}");
        findings.push(
            Finding::new(FindingId::EtcdLoopback, evidence, "Remove that from its extraArgs")
                .so(unsynced),
        );
    } else if is_loopback_only(etcd) {
        let evidence = format!(
            "etcd on {name} listens on {} and advertises {}",
            etcd.listens.join(","),
            etcd.advertises.join(",")
        );
        findings.push(
            Finding::new(
                FindingId::EtcdLoopback,
                evidence,
                format!("Add {address} to both in etcd.yaml"),
            )
            .so(unsynced)
            .repaired_by(
                "save the manifest and add it, which restarts this member",
                plane.address.is_some(),
            ),
        );
    }
    findings.into_iter().map(|finding| finding.on(name)).collect()
}

/// The flags of a stacked member that kubeadm would not write again.
pub fn hand_edits(etcd: &Stacked, configuration: &Configuration) -> Vec<String> {
    let configured = configuration.extra_arguments("/etcd/local");
    let lost = etcd.flags.iter().filter(|flag| {
        WRITTEN_BY_KUBEADM.split(' ').all(|known| known != *flag)
            && configured.iter().all(|(name, _)| name != *flag)
    });
    lost.map(|flag| format!("--{flag} in etcd.yaml")).collect()
}

/// A member is healthy if any control plane finds it so.
pub fn merged_view<'a>(planes: impl Iterator<Item = &'a ControlPlane>) -> View {
    let mut merged = View::default();
    for ControlPlane { etcd, .. } in planes {
        if merged.members.is_empty() {
            merged.members.clone_from(&etcd.members);
        }
        merged.healthy.extend(etcd.healthy.iter().cloned());
        merged.errors.extend(etcd.errors.iter().cloned());
    }
    merged
}

pub fn health_findings(view: &View, stacked: Option<&Stacked>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let problems = view.problems();
    if !problems.is_empty() {
        // muster restarts no member of an external etcd, so the others can carry the upgrade.
        let weight = if stacked.is_some() || view.healthy.is_empty() {
            Weight::FirmBlocker
        } else {
            Weight::Risk
        };
        let finding = Finding::new(
            FindingId::EtcdMemberDown,
            format!("Of etcd: {}", problems.join("; ")),
            "Repair or remove that member first",
        )
        .with_weight(weight);
        findings.push(
            finding.so("With one more member away, as in an upgrade, etcd can lose its quorum"),
        );
    }
    let learners = view.members.iter().filter(|member| member.learner);
    let learners = learners.map(|member| format!("{} ({})", member.name, member.id));
    if let Some(names) = some_of(learners) {
        let evidence = format!("etcd has learners: {names}");
        let consequence = "A join was left unfinished, and etcd 3.6 can refuse to start with \
                           `too many learner member in cluster`";
        findings.push(
            Finding::new(FindingId::EtcdLearner, evidence, "Promote or remove them")
                .so(consequence),
        );
    }
    let alarms: BTreeSet<_> = view.healthy.iter().flat_map(|status| &status.alarms).collect();
    let largest = view.healthy.iter().map(|status| status.bytes).max().unwrap_or(0);
    let quota =
        stacked.map(|etcd| etcd.quota_bytes.filter(|bytes| *bytes > 0).unwrap_or(DEFAULT_QUOTA));
    let shrink = "Run upgrade-etcd.yml, which defragments the members in turn";
    if let Some(alarms) = some_of(alarms) {
        let finding = Finding::new(
            FindingId::EtcdAlarm,
            format!("etcd has raised {alarms}"),
            format!("{shrink} and clears an alarm of space"),
        );
        findings.push(finding.so("It refuses writes, so the upgrade would stop half-way"));
    } else if let Some(quota) = quota
        && largest > quota / 10 * 9
    {
        let evidence =
            format!("etcd's database takes {} of its quota of {}", size(largest), size(quota));
        let finding = Finding::new(
            FindingId::EtcdNearlyFull,
            evidence,
            format!("{shrink}, or raise the quota"),
        );
        findings.push(finding.so("The upgrade's own writes may end in `database space exceeded`"));
    }
    findings
}

/// Warns if the upgrade would take a stacked etcd to its next minor version from too old a patch.
pub fn patch_finding(view: &View, from: Version, target: Version) -> Option<Finding> {
    let oldest = view.healthy.iter().filter_map(|status| status.release).min()?;
    let (_, advised) = releases::ETCD_BEFORE_LEAVING
        .between(from, target)
        .find(|(_, advised)| oldest.minor == advised.minor && oldest < *advised)?;
    let evidence = format!(
        "etcd runs {oldest}, and its makers advise {advised} or later before 3.{}",
        advised.minor + 1
    );
    let advice = format!(
        "Set etcd.local.imageTag to {advised}-0 in kubeadm-config for an upgrade to a later 1.{}, \
         and then take it out again",
        from.minor
    );
    Some(
        Finding::new(FindingId::EtcdPatchOld, evidence, advice)
            .so("Members that were removed long ago can come back in the upgrade"),
    )
}

/// The release at which kubeadm's configuration holds a stacked etcd.
pub fn pinned(configuration: &Configuration) -> Option<Release> {
    Release::parse(configuration.text("/etcd/local/imageTag")?)
}

/// Warns if etcd falls behind because it is external, or because its tag is pinned.
pub fn age_finding(view: &View, configuration: &Configuration, target: Version) -> Option<Finding> {
    let is_stacked = configuration.has_stacked_etcd();
    let (release, advice) = if is_stacked {
        let advice =
            "Take etcd.local.imageTag out of the ConfigMap kube-system/kubeadm-config, or raise it";
        (pinned(configuration)?, advice)
    } else {
        let oldest = view.healthy.iter().filter_map(|status| status.release).min()?;
        (
            oldest,
            "Set kube_etcd_version and run upgrade-etcd.yml, or use the tool that installed it",
        )
    };
    let shipped = releases::ETCD.at(target.minor)?;
    let consequence = if !is_stacked
        && let Some(least) = releases::LEAST_EXTERNAL_ETCD.at(target.minor)
        && release < least
    {
        format!("kubeadm wants {least} or later before it joins a control plane")
    } else if release.minor < shipped {
        "It goes without the fixes since".to_owned()
    } else {
        return None;
    };
    let evidence = format!("etcd stays at {release}, and {target} comes with 3.{shipped}");
    Some(Finding::new(FindingId::EtcdOutdated, evidence, advice).so(consequence))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::{Site, verdicts, version};
    use super::*;

    type Change = fn(&mut Site);

    fn urls(text: &str) -> Vec<String> {
        text.split(',').map(String::from).collect()
    }

    #[test]
    fn a_member_must_be_reachable_at_the_nodes_address_over_tls() {
        let cases: [(Change, &str); 10] = [
            (|_| {}, ""),
            (|site| site.stacked(0).listens = urls("https://0.0.0.0:2379"), ""),
            (
                |site| site.stacked(0).listens = urls("https://127.0.0.1:2379"),
                "Repair etcd-loopback",
            ),
            (
                |site| {
                    site.stacked(0).advertises = urls("https://[::1]:2379,https://localhost:2379")
                },
                "Repair etcd-loopback",
            ),
            (|site| site.stacked(0).certified.truncate(1), "Repair etcd-certificate-address"),
            (
                |site| {
                    (site.stacked(0).certified, site.stacked(0).has_authority_key) =
                        (urls("localhost"), false)
                },
                "Blocker etcd-certificate-address",
            ),
            (
                |site| site.plane(0).etcd_servers = urls("http://127.0.0.1:2379"),
                "Repair etcd-tls-mismatch",
            ),
            (
                |site| site.stacked(0).listens = urls("http://10.0.0.1:2379"),
                "Repair etcd-tls-mismatch",
            ),
            (
                |site| {
                    (site.stacked(0).listens, site.stacked(0).has_tls_files) =
                        (urls("http://10.0.0.1:2379"), false)
                },
                "Blocker etcd-tls-mismatch",
            ),
            (
                |site| site.cluster.configuration.0["etcd"] = json!({"local": {"extraArgs": {"listen-client-urls": "https://127.0.0.1:2379"}}}),
                "Blocker etcd-loopback",
            ),
        ];
        for (index, (change, expected)) in cases.into_iter().enumerate() {
            let mut site = Site::at("1.33.4");
            change(&mut site);
            assert_eq!(
                verdicts(&member_findings(&site.hosts[0], &site.cluster.configuration)),
                expected,
                "case {index}"
            );
        }
    }

    #[test]
    fn the_side_without_tls_is_the_one_to_mend() {
        let mut site = Site::at("1.33.4");
        site.plane(0).etcd_servers = urls("http://127.0.0.1:2379");
        site.stacked(1).listens = urls("http://127.0.0.1:2379");
        assert_eq!(
            [0, 1].map(|index| component_without_tls(site.plane(index))),
            [Some("kube-apiserver"), Some("etcd")]
        );
    }

    #[test]
    fn every_member_must_vote_and_have_room() {
        type Spoil = fn(&mut View);
        let cases: [(Spoil, &str, &str); 6] = [
            (|_| {}, "", ""),
            (
                |view| view.healthy.truncate(1),
                "Blocker etcd-member-down",
                "Waived etcd-member-down",
            ),
            (
                |view| *view = View::default(),
                "Blocker etcd-member-down",
                "Blocker etcd-member-down",
            ),
            (|view| view.members[1].learner = true, "Blocker etcd-learner", "Blocker etcd-learner"),
            (
                |view| view.healthy[0].alarms.push("alarm:NOSPACE".into()),
                "Blocker etcd-alarm",
                "Blocker etcd-alarm",
            ),
            (|view| view.healthy[1].bytes = DEFAULT_QUOTA - 1, "Waived etcd-nearly-full", ""),
        ];
        for (index, (spoil, stacked, external)) in cases.into_iter().enumerate() {
            let mut plane = Site::at("1.33.4").plane(0).clone();
            spoil(&mut plane.etcd);
            assert_eq!(
                verdicts(&health_findings(&plane.etcd, plane.stacked.as_ref())),
                stacked,
                "case {index}"
            );
            assert_eq!(verdicts(&health_findings(&plane.etcd, None)), external, "case {index}");
        }
    }

    #[test]
    fn a_member_that_only_its_own_node_reaches_is_healthy() {
        let mut site = Site::at("1.33.4");
        site.plane(0).etcd.healthy.remove(1);
        site.plane(1).etcd.healthy.remove(0);
        assert!(
            merged_view(site.hosts.iter().filter_map(|host| host.plane.as_ref()))
                .problems()
                .is_empty()
        );
    }

    #[test]
    fn an_old_patch_matters_only_before_etcds_next_minor() {
        for (etcd, from, to, warns) in [
            ("3.5.21", "1.33.4", "1.34.3", true),
            ("3.5.21", "1.32.3", "1.34.3", true),
            ("3.5.32", "1.33.4", "1.34.3", false),
            ("3.5.21", "1.32.3", "1.33.4", false),
            ("3.6.4", "1.34.1", "1.35.1", false),
        ] {
            let mut view = Site::at(from).plane(0).etcd.clone();
            view.healthy.iter_mut().for_each(|status| status.release = Release::parse(etcd));
            assert_eq!(
                patch_finding(&view, version(from), version(to)).is_some(),
                warns,
                "{etcd} {from} {to}"
            );
        }
    }

    #[test]
    fn a_flag_survives_only_in_kubeadms_configuration() {
        let etcd = Stacked {
            flags: urls("name,quota-backend-bytes,heartbeat-interval"),
            ..Stacked::default()
        };
        let arguments = json!([{"name": "heartbeat-interval", "value": "250"}]);
        let configuration = Configuration(json!({"etcd": {"local": {"extraArgs": arguments}}}));
        assert_eq!(hand_edits(&etcd, &configuration), ["--quota-backend-bytes in etcd.yaml"]);
    }

    #[test]
    fn an_etcd_that_the_upgrade_leaves_behind_is_named() {
        let (external, pinned) =
            (json!({"external": {}}), json!({"local": {"imageTag": "v3.5.6"}}));
        for (settings, running, target, expected) in [
            (&json!({}), "3.5.21", "1.34.3", None),
            (&pinned, "3.5.6", "1.33.4", None),
            (&pinned, "3.5.6", "1.34.3", Some("stays at 3.5.6")),
            (&external, "3.5.13", "1.33.4", None),
            (&external, "3.5.13", "1.34.3", Some("wants 3.5.24")),
            (&external, "3.6.5", "1.34.3", None),
            (&external, "3.6.5", "1.37.0", Some("comes with 3.7")),
        ] {
            let mut view = Site::at("1.33.4").plane(0).etcd.clone();
            view.healthy[1].release = Release::parse(running);
            view.healthy.remove(0);
            let found =
                age_finding(&view, &Configuration(json!({"etcd": settings})), version(target));
            let found = found.map(|finding| finding.to_string());
            assert_eq!(found.is_some(), expected.is_some(), "{running} {target}");
            assert!(found.zip(expected).is_none_or(|(found, words)| found.contains(words)));
        }
    }
}
