//! What the releases on the way take away, or get wrong.

use std::collections::BTreeSet;

use super::{Finding, some_of};
use crate::module::kube::observe::Configuration;
use crate::module::kube::observe::registry::Obstacle;
use crate::module::kube::version::Version;

/// API versions by the first minor that does not serve them.
const REMOVED_APIS: [(u32, &str); 5] = [
    (
        25,
        "autoscaling/v2beta1 batch/v1beta1 discovery.k8s.io/v1beta1 events.k8s.io/v1beta1 node.k8s.io/v1beta1 policy/v1beta1",
    ),
    (26, "autoscaling/v2beta2 flowcontrol.apiserver.k8s.io/v1beta1"),
    (27, "storage.k8s.io/v1beta1"),
    (29, "flowcontrol.apiserver.k8s.io/v1beta2"),
    (32, "flowcontrol.apiserver.k8s.io/v1beta3"),
];
const RETIRED_CONFIGURATIONS: [(u32, &str); 2] =
    [(27, "kubeadm.k8s.io/v1beta2"), (37, "kubeadm.k8s.io/v1beta3")];

pub fn removed_apis(from: Version, target: Version) -> Vec<&'static str> {
    let on_the_way =
        REMOVED_APIS.iter().filter(|(minor, _)| (from.minor + 1..=target.minor).contains(minor));
    on_the_way.flat_map(|(_, apis)| apis.split(' ')).collect()
}

pub fn findings(configuration: &Configuration, route: &[Version]) -> Vec<Finding> {
    let mut findings = Vec::new();
    // Each step stores the configuration anew, so only the first can meet an old one.
    let stored = configuration.text("/apiVersion").unwrap_or_default();
    let is_retired = |first: &&Version| {
        RETIRED_CONFIGURATIONS.iter().any(|(minor, api)| first.minor >= *minor && *api == stored)
    };
    if let Some(first) = route.first().filter(is_retired) {
        let evidence = format!("The ConfigMap kube-system/kubeadm-config is in {stored}");
        let advice = "Convert it with the present kubeadm's `config migrate`, and upload it again";
        findings.push(
            Finding::blocker("config-api-retired", evidence, advice)
                .so(format!("kubeadm {first} would fail with `uses an old API spec`")),
        );
    }
    if route.contains(&Version { minor: 30, patch: 0 }) {
        let finding = Finding::risk(
            "release-faulty",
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
        (minor <= target.minor).then_some(format!(
            "{} of {}/{}",
            label("resource=")?,
            label("group=")?,
            label("version=")?
        ))
    });
    let evidence = format!(
        "Clients have asked for APIs that {target} lacks: {}",
        some_of(removed.collect::<BTreeSet<_>>())?
    );
    Some(
        Finding::warning(
            "removed-api-requested",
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
    let finding = Finding::risk("removed-api-in-helm", evidence, "Upgrade those releases first");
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
    let finding = Finding::warning("image-missing", evidence, advice);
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
}
