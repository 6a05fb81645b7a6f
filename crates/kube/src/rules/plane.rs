//! Whether each control plane works now, and would work with the manifests that kubeadm writes.

use super::{Finding, FindingId, etcd, some_of};
use crate::http::Url;
use crate::observe::{Configuration, Host};

pub fn api_down(error: &str, hosts: &[&Host]) -> Finding {
    let problems = hosts.iter().filter_map(|host| {
        Some(format!(" On {}: {}.", host.name, some_of(host.plane.as_ref()?.own_problems())?))
    });
    let evidence =
        format!("The cluster's API does not answer ({error}).{}", problems.collect::<String>());
    let advice = "Read the logs in /var/log/pods there; if an upgrade did this, rollback.yml works without the API";
    Finding::new(FindingId::ApiDown, evidence.trim_end_matches('.'), advice)
        .so("Nothing else of the cluster can be judged")
}

pub fn health_finding(host: &Host) -> Option<Finding> {
    let evidence = format!("On {}: {}", host.name, some_of(host.plane.as_ref()?.own_problems())?);
    let finding = Finding::new(
        FindingId::ControlPlaneUnhealthy,
        evidence,
        "Read its logs in /var/log/pods, or go back with rollback.yml",
    );
    Some(finding.so("The cluster may have no API server while another is upgraded"))
}

/// What kubeadm would do to the manifests of a control plane that it is yet to upgrade.
pub fn manifest_findings(host: &Host, configuration: &Configuration) -> Vec<Finding> {
    let Some(plane) = &host.plane else { return Vec::new() };
    let name = &host.name;
    let mut findings = Vec::new();

    let mut lost = plane.hand_edits.clone();
    if let Some(stacked) = &plane.stacked {
        lost.extend(etcd::hand_edits(stacked, configuration));
    }
    if let Some(edits) = some_of(lost) {
        let evidence =
            format!("The manifests on {name} differ from what kubeadm would write: {edits}");
        let advice = "Put those in the ConfigMap kube-system/kubeadm-config, or in a patch";
        let consequence = "They would be lost; without its encryption settings, an API server cannot read Secrets";
        findings.push(Finding::new(FindingId::ManifestEdited, evidence, advice).so(consequence));
    }
    if let Some(kept) = some_of(&plane.other_edits.kept) {
        let evidence = format!("The manifests on {name} have been edited: {kept}");
        let repair = "carry that into the new ones. To be rid of it, take it out of the manifest";
        findings.push(
            Finding::new(FindingId::ManifestCustomised, evidence, repair)
                .so("kubeadm alone would undo it"),
        );
    }
    if let Some(overridden) = some_of(&plane.other_edits.overridden) {
        let evidence = format!(
            "The manifests on {name} differ from kubeadm's settings and patches in {overridden}"
        );
        let advice = "If the manifest is right, say so in a patch";
        findings.push(
            Finding::new(FindingId::ManifestOverridden, evidence, advice)
                .so("The settings and patches win"),
        );
    }
    if let Some(reason) = &plane.other_edits.unchecked {
        let evidence =
            format!("The manifests on {name} could not be fully compared with kubeadm's: {reason}");
        findings.push(
            Finding::new(
                FindingId::ManifestUnchecked,
                evidence,
                "Put any edit of yours in a patch",
            )
            .so("An edit may be lost"),
        );
    }
    if plane.stacked.as_ref().is_some_and(|stacked| stacked.has_default_fields) {
        let evidence = format!(
            "etcd.yaml on {name} spells out default values, as kubeadm 1.28.0 to 1.28.2 wrote it"
        );
        let advice =
            "Remove the fields such as terminationMessagePolicy, dnsPolicy and successThreshold";
        let consequence =
            "If etcd's version stays the same, kubeadm waits for a restart that never comes";
        findings
            .push(Finding::new(FindingId::EtcdManifestDefaults, evidence, advice).so(consequence));
    }
    findings
}

/// `planes` has each control plane's name and address. With `has_local_balancers`, the nodes do not
/// depend on the endpoint.
pub fn endpoint_finding(
    endpoint: Option<&str>,
    planes: &[(&str, Option<&str>)],
    has_local_balancers: bool,
) -> Option<Finding> {
    if planes.len() < 2 || has_local_balancers {
        return None;
    }
    let evidence = match endpoint {
        None => "they have no endpoint in common".to_owned(),
        Some(endpoint) => {
            let url = Url::parse(&format!("https://{endpoint}")).ok()?;
            let host = url.host();
            let (name, _) =
                planes.iter().find(|(name, address)| *name == host || *address == Some(host))?;
            format!("their endpoint, {endpoint}, is {name} alone")
        }
    };
    let evidence = format!("There are {} control planes, but {evidence}", planes.len());
    let advice = "Set kube_virtual_address, kube_local_balancer or kube_control_plane_endpoint; on a live cluster, then run reconfigure.yml";
    Some(
        Finding::new(FindingId::SingleEndpoint, evidence, advice)
            .so("While that one is down, no node reaches the API; and it can never be removed"),
    )
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Site, verdicts};
    use super::*;

    #[test]
    fn a_control_plane_must_run_and_be_as_kubeadm_wrote_it() {
        type Change = fn(&mut Site);
        let cases: [(Change, &str); 9] = [
            (|_| {}, ""),
            (|site| site.plane(0).other_edits.kept.push("x".into()), "Repair manifest-customised"),
            (
                |site| site.plane(0).other_edits.overridden.push("x".into()),
                "Warning manifest-overridden",
            ),
            (
                |site| site.plane(0).other_edits.unchecked = Some("x".into()),
                "Warning manifest-unchecked",
            ),
            (
                |site| site.plane(0).stopped.push("etcd is not running".into()),
                "Waived control-plane-unhealthy",
            ),
            (
                |site| site.plane(0).api_trouble = Some("refused".into()),
                "Waived control-plane-unhealthy",
            ),
            (|site| site.plane(0).hand_edits.push("--x".into()), "Waived manifest-edited"),
            (
                |site| site.stacked(0).flags.push("quota-backend-bytes".into()),
                "Waived manifest-edited",
            ),
            (|site| site.stacked(0).has_default_fields = true, "Warning etcd-manifest-defaults"),
        ];
        for (index, (change, expected)) in cases.into_iter().enumerate() {
            let mut site = Site::at("1.33.4");
            change(&mut site);
            let mut found = manifest_findings(&site.hosts[0], &site.cluster.configuration);
            found.extend(health_finding(&site.hosts[0]));
            assert_eq!(verdicts(&found), expected, "case {index}");
        }
    }

    #[test]
    fn several_control_planes_need_an_endpoint_that_is_none_of_them() {
        let planes = [("cp1", Some("10.0.0.1")), ("cp2", Some("fd00::2"))];
        for (endpoint, count, has_local_balancers, is_found) in [
            (Some("lb:6443"), 2, false, false),
            (Some("10.0.0.1:6443"), 2, false, true),
            (Some("[fd00::2]:6443"), 2, false, true),
            (Some("cp2"), 2, false, true),
            (None, 2, false, true),
            (None, 1, false, false),
            (Some("10.0.0.1:6443"), 2, true, false),
        ] {
            let found = endpoint_finding(endpoint, &planes[..count], has_local_balancers);
            assert_eq!(found.is_some(), is_found, "{endpoint:?} {count}");
        }
    }
}
