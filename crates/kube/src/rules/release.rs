//! What the releases on the way take away, or get wrong.

use std::collections::BTreeSet;

use super::{Finding, FindingId, some_of};
use crate::observe::registry::Obstacle;
use crate::observe::{API_SERVER, COMPONENT_SETTINGS, Configuration, ETCD};
use crate::releases::{self, NEWEST_KNOWN_MINOR};
use crate::version::Version;

pub fn removed_apis(from: Version, target: Version) -> Vec<&'static str> {
    releases::REMOVED_APIS.between(from, target).flat_map(|(_, apis)| apis.split(' ')).collect()
}

pub fn unknown_finding(target: Version) -> Option<Finding> {
    if target.minor <= NEWEST_KNOWN_MINOR {
        return None;
    }
    let evidence =
        format!("This muster knows the releases up to 1.{NEWEST_KNOWN_MINOR}, not {target}");
    let advice = "Read its changelog, or use a newer muster";
    let finding = Finding::new(FindingId::ReleaseUnknown, evidence, advice);
    Some(finding.so("What that release removes may go unnoticed"))
}

pub fn note_findings(from: Version, target: Version) -> Vec<Finding> {
    let notes = releases::NOTES.between(from, target).map(|(minor, note)| {
        let advice = "Check whether the cluster relies on any of it";
        Finding::new(FindingId::ReleaseChanges, format!("In 1.{minor}, {note}"), advice)
            .so("The upgrade can succeed, and the cluster behave otherwise")
    });
    notes.collect()
}

pub fn removed_flags(flags: &str, target: Version) -> Finding {
    let evidence = format!("The control plane is given flags that {target} lacks: {flags}");
    let advice = "Remove them from the ConfigMap kube-system/kubeadm-config, or from the patches";
    Finding::new(FindingId::FlagRemoved, evidence, advice)
        .so("That component would exit, and kubeadm would wait five minutes before it goes back")
}

pub fn refused_settings(complaint: &str) -> Finding {
    let advice = "Mend the ConfigMap kube-system/kubeadm-config, or the patches";
    Finding::new(FindingId::SettingsRefused, complaint.trim_end_matches('.'), advice)
        .so("The upgrade would fail in the same way")
}

/// The flags, feature gates and APIs that `kubeadm-config` names, and that the target lacks.
pub fn setting_findings(
    configuration: &Configuration,
    from: Version,
    target: Version,
) -> Vec<Finding> {
    let etcd = super::etcd::pinned(configuration).map(|release| release.minor);
    let etcd = etcd.or(releases::ETCD.at(target.minor)).unwrap_or_default();
    let is_removed = |component: &str, flag: &str| {
        let own = match component {
            ETCD => return releases::REMOVED_ETCD_FLAGS.lists(flag, etcd),
            API_SERVER => &releases::REMOVED_API_SERVER_FLAGS,
            "kube-scheduler" => &releases::REMOVED_SCHEDULER_FLAGS,
            _ => &releases::REMOVED_CONTROLLER_MANAGER_FLAGS,
        };
        [own, &releases::REMOVED_LOGGING_FLAGS].iter().any(|table| table.lists(flag, target.minor))
    };
    let flags = COMPONENT_SETTINGS.into_iter().flat_map(|(component, pointer)| {
        let mut given = configuration.extra_arguments(pointer);
        given.retain(|(flag, _)| is_removed(component, flag));
        given.into_iter().map(move |(flag, _)| format!("--{flag} of {component}"))
    });
    let mut findings = Vec::new();
    if let Some(flags) = some_of(flags) {
        findings.push(removed_flags(&flags, target));
    }

    let gates =
        configuration.0["featureGates"].as_object().into_iter().flat_map(|gates| gates.keys());
    let gates = gates.filter(|gate| releases::REMOVED_KUBEADM_GATES.lists(gate, target.minor));
    if let Some(gates) = some_of(gates) {
        let evidence = format!("kubeadm {target} lacks these of its own feature gates: {gates}");
        let advice = "Remove them from featureGates in the ConfigMap kube-system/kubeadm-config";
        findings.push(
            Finding::new(FindingId::KubeadmGateRemoved, evidence, advice)
                .so("It would refuse the whole configuration"),
        );
    }

    let arguments = configuration.extra_arguments("/apiServer");
    let switched = arguments.iter().filter(|(flag, _)| flag == "runtime-config");
    let switched = switched.flat_map(|(_, list)| list.split(',')).map(str::trim);
    let gone = removed_apis(from, target);
    let stale = switched.filter(|entry| {
        let api = entry.split(['/', '=']).take(2).collect::<Vec<_>>().join("/");
        gone.contains(&api.as_str())
    });
    if let Some(entries) = some_of(stale) {
        let evidence =
            format!("The API server's --runtime-config names APIs that {target} lacks: {entries}");
        findings.push(
            Finding::new(FindingId::RuntimeConfigRemoved, evidence, "Take those out")
                .so("It may exit with `has not been registered`"),
        );
    }
    findings
}

pub fn findings(configuration: &Configuration, route: &[Version]) -> Vec<Finding> {
    let mut findings = Vec::new();
    // Each step stores the configuration anew, so only the first can meet an old one.
    let stored = configuration.text("/apiVersion").unwrap_or_default();
    if let Some(first) = route.first()
        && releases::REMOVED_CONFIGURATIONS.lists(stored, first.minor)
    {
        let evidence = format!("The ConfigMap kube-system/kubeadm-config is in {stored}");
        let advice = "Convert it with the present kubeadm's `config migrate`, and upload it again";
        findings.push(
            Finding::new(FindingId::ConfigApiRetired, evidence, advice)
                .so(format!("kubeadm {first} would fail with `uses an old API spec`")),
        );
    }
    if route.contains(&Version { minor: 30, patch: 0 }) {
        let finding = Finding::new(
            FindingId::ReleaseFaulty,
            "The upgrade goes through v1.30.0",
            "Choose a later patch",
        );
        findings.push(finding.so("That kubeadm loses the kubelets' settings"));
    }
    findings
}

/// Only a warning: Kubernetes' own controllers ask for every API that is served.
pub fn request_finding(metrics: &[String], target: Version) -> Option<Finding> {
    let removed = metrics.iter().filter_map(|line| {
        let label = |name: &str| {
            line.split([',', '{']).find_map(|part| part.strip_prefix(name)?.split('"').nth(1))
        };
        let minor: u32 = label("removed_release=")?.strip_prefix("1.")?.parse().ok()?;
        if minor > target.minor {
            return None;
        }
        Some(format!("{} of {}/{}", label("resource=")?, label("group=")?, label("version=")?))
    });
    let evidence = format!(
        "Clients have asked for APIs that {target} lacks: {}",
        some_of(removed.collect::<BTreeSet<_>>())?
    );
    Some(
        Finding::new(
            FindingId::RemovedApiRequested,
            evidence,
            "Find them in the audit log, and upgrade them",
        )
        .so("Those requests will fail"),
    )
}

pub fn helm_finding(releases: &[(String, BTreeSet<String>)], removed: &[&str]) -> Option<Finding> {
    let stale = releases.iter().filter_map(|(name, apis)| {
        Some(format!("{name} ({})", some_of(removed.iter().filter(|api| apis.contains(**api)))?))
    });
    let evidence =
        format!("These Helm releases hold APIs that the upgrade removes: {}", some_of(stale)?);
    let finding =
        Finding::new(FindingId::RemovedApiInHelm, evidence, "Upgrade those releases first");
    Some(
        finding.so(
            "Helm would fail on them with `no matches for kind`, until `helm mapkubeapis` is run",
        ),
    )
}

/// A warning only, because a site's `before_run` hook may still supply the images.
pub fn image_finding(unavailable: &[(String, Obstacle)]) -> Option<Finding> {
    let images = some_of(unavailable.iter().map(|(image, obstacle)| match obstacle {
        Obstacle::Absent => format!("{image} (its registry does not have it)"),
        Obstacle::NoConnection => format!("{image} (its registry cannot be reached)"),
    }))?;
    let evidence = format!("The control plane lacks and cannot pull {images}");
    let advice = "Push the release's images, name another kube_image_repo, or use a bundle";
    let finding = Finding::new(FindingId::ImageMissing, evidence, advice);
    Some(finding.so("The upgrade would stop while staging, before it disrupts anything"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::{verdicts, version};
    use super::*;

    #[test]
    fn a_release_must_read_the_configuration_and_be_sound() {
        for (api, route, expected) in [
            ("v1beta3", &["1.34.3"][..], ""),
            ("v1beta2", &["1.27.1"], "Blocker config-api-retired"),
            ("v1beta2", &["1.26.1", "1.27.1"], ""),
            ("v1beta3", &["1.37.0"], "Blocker config-api-retired"),
            ("v1beta3", &["1.30.0", "1.31.1"], "Waived release-faulty"),
        ] {
            let configuration =
                Configuration(json!({"apiVersion": format!("kubeadm.k8s.io/{api}")}));
            let route: Vec<_> = route.iter().map(|text| version(text)).collect();
            assert_eq!(verdicts(&findings(&configuration, &route)), expected, "{api} {route:?}");
        }
    }

    #[test]
    fn an_image_that_cannot_be_had_is_named_with_the_reason() {
        assert!(image_finding(&[]).is_none());
        let images = [("r/a:1".into(), Obstacle::Absent), ("r/a:2".into(), Obstacle::NoConnection)];
        let found = image_finding(&images).unwrap();
        let expected =
            "r/a:1 (its registry does not have it), r/a:2 (its registry cannot be reached)";
        assert!(found.to_string().contains(expected), "{found}");
        assert_eq!(verdicts(&[found]), "Warning image-missing");
    }

    #[test]
    fn an_api_matters_only_if_it_goes_on_the_way() {
        let metric = |release| {
            [format!(
                r#"apiserver_requested_deprecated_apis{{group="batch",removed_release="{release}",resource="cronjobs",subresource="",version="v1beta1"}} 1"#
            )]
        };
        let found = request_finding(&metric("1.25"), version("1.25.1")).unwrap();
        assert!(found.to_string().contains("lacks: cronjobs of batch/v1beta1."), "{found}");
        assert!(
            ["1.26", ""]
                .iter()
                .all(|release| request_finding(&metric(release), version("1.25.1")).is_none())
        );

        let releases =
            [("shop/db".to_owned(), ["v1".to_owned(), "autoscaling/v2beta2".to_owned()].into())];
        for (from, to, is_found) in
            [("1.24.1", "1.25.1", false), ("1.24.1", "1.26.1", true), ("1.26.1", "1.27.1", false)]
        {
            assert_eq!(
                helm_finding(&releases, &removed_apis(version(from), version(to))).is_some(),
                is_found,
                "{from} {to}"
            );
        }
    }

    #[test]
    fn a_setting_must_outlast_the_route() {
        let flag = |name, value| json!({"extraArgs": [{"name": name, "value": value}]});
        let of_etcd = |name, tag: Option<&str>| {
            let mut local = flag(name, "x");
            local["imageTag"] = json!(tag);
            json!({"etcd": {"local": local}})
        };
        let switch = json!({"apiServer": flag("runtime-config", "api/all=true, scheduling.k8s.io/v1alpha2=true")});
        for (settings, target, expected) in [
            (of_etcd("enable-v2", None), "1.33.4", ""),
            (of_etcd("enable-v2", None), "1.34.3", "Blocker flag-removed"),
            (of_etcd("enable-v2", Some("3.5.24-0")), "1.34.3", ""),
            (of_etcd("experimental-x", None), "1.37.0", "Blocker flag-removed"),
            (
                json!({"apiServer": flag("cloud-provider", "external")}),
                "1.33.4",
                "Blocker flag-removed",
            ),
            (json!({"controllerManager": flag("cloud-provider", "external")}), "1.33.4", ""),
            (json!({"scheduler": flag("logtostderr", "true")}), "1.33.4", "Blocker flag-removed"),
            (json!({"featureGates": {"EtcdLearnerMode": true}}), "1.32.9", ""),
            (
                json!({"featureGates": {"EtcdLearnerMode": true}}),
                "1.33.4",
                "Blocker kubeadm-gate-removed",
            ),
            (switch.clone(), "1.36.1", ""),
            (switch, "1.37.0", "Waived runtime-config-removed"),
        ] {
            let found = setting_findings(
                &Configuration(settings.clone()),
                version("1.32.3"),
                version(target),
            );
            assert_eq!(verdicts(&found), expected, "{settings} {target}");
        }
    }

    #[test]
    fn a_release_is_told_of_when_it_is_crossed_or_not_known() {
        let beyond = Version { minor: NEWEST_KNOWN_MINOR + 1, patch: 0 };
        assert_eq!(verdicts(&Vec::from_iter(unknown_finding(beyond))), "Warning release-unknown");
        assert!(unknown_finding(Version { minor: NEWEST_KNOWN_MINOR, patch: 9 }).is_none());
        assert_eq!(
            verdicts(&note_findings(version("1.36.1"), version("1.37.0"))),
            "Warning release-changes"
        );
        assert!(note_findings(version("1.37.0"), version("1.37.1")).is_empty());
    }
}
