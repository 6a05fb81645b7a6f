//! Whether each control plane works now, and would work with the manifests that kubeadm writes.

use super::{Finding, etcd, some_of};
use crate::module::kube::observe::{Configuration, Host};

pub fn api_down(error: &str, hosts: &[&Host]) -> Finding {
    let problems = hosts.iter().filter_map(|host| {
        Some(format!(" On {}: {}.", host.name, some_of(host.plane.as_ref()?.own_problems())?))
    });
    let evidence =
        format!("The cluster's API does not answer ({error}).{}", problems.collect::<String>());
    let advice = "Read the logs in /var/log/pods there; if an upgrade did this, rollback.yml works without the API";
    Finding::blocker("api-down", evidence.trim_end_matches('.'), advice)
        .so("Nothing else of the cluster can be judged")
}

pub fn health_finding(host: &Host) -> Option<Finding> {
    let evidence = format!("On {}: {}", host.name, some_of(host.plane.as_ref()?.own_problems())?);
    let finding = Finding::risk(
        "control-plane-unhealthy",
        evidence,
        "Read its logs in /var/log/pods, or go back with rollback.yml",
    );
    Some(finding.so("The cluster may have no API server while another is upgraded"))
}

/// Of a control plane on which kubeadm is yet to run.
pub fn manifest_findings(host: &Host, configuration: &Configuration) -> Vec<Finding> {
    let Some(plane) = &host.plane else { return Vec::new() };
    let of_etcd = plane.stacked.iter().flat_map(|stacked| etcd::hand_edits(stacked, configuration));
    let edited = some_of(plane.hand_edits.iter().cloned().chain(of_etcd)).map(|edits| {
        let evidence = format!("The manifests on {} differ from what kubeadm would write: {edits}", host.name);
        Finding::risk("manifest-edited", evidence, "Put those in the ConfigMap kube-system/kubeadm-config, or in a patch")
            .so("They would be lost; without its encryption settings, an API server cannot read Secrets")
    });
    let defaulted = plane.stacked.as_ref().filter(|stacked| stacked.has_default_fields).map(|_| {
        let evidence = format!(
            "etcd.yaml on {} spells out default values, as kubeadm 1.28.0 to 1.28.2 wrote it",
            host.name
        );
        let advice =
            "Remove the fields such as terminationMessagePolicy, dnsPolicy and successThreshold";
        Finding::warning("etcd-manifest-defaults", evidence, advice)
            .so("If etcd's version stays the same, kubeadm waits for a restart that never comes")
    });
    edited.into_iter().chain(defaulted).collect()
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Site, verdicts};
    use super::*;

    #[test]
    fn a_control_plane_must_run_and_be_as_kubeadm_wrote_it() {
        type Change = fn(&mut Site);
        let cases: [(Change, &str); 6] = [
            (|_| {}, ""),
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
}
