//! Certificates that have run out, or soon will.

use super::{Finding, FindingId, some_of};
use crate::kube::observe::Host;
use crate::kube::observe::certificates::Kind;

/// One that would not last through an upgrade counts as expired.
pub const MARGIN: i64 = 86_400;
const MONTH: i64 = 30 * 86_400;

pub fn findings(host: &Host) -> Vec<Finding> {
    let name = &host.name;
    let ending = |kinds: &[Kind], seconds: std::ops::Range<i64>| {
        let certificates = host.machine.certificates.iter();
        let ending = certificates
            .filter(|found| kinds.contains(&found.kind) && seconds.contains(&found.seconds_left));
        some_of(ending.map(|found| found.path.display()))
    };
    let expired = |kind| ending(&[kind], i64::MIN..MARGIN);
    let evidence = |files| format!("On {name}, these have expired or will within a day: {files}");
    let refused = "Components refuse each other with `x509: certificate has expired`";
    let mut findings = Vec::new();
    findings.extend(expired(Kind::Authority).map(|files| {
        let advice = "Check the clock; if it is right, rotate the authority by hand";
        Finding::new(FindingId::AuthorityExpired, evidence(files), advice)
            .so("Nothing that it signed is accepted")
    }));
    let unfinished = host.plane.as_ref().is_some_and(|plane| plane.restart_pending);
    let renewable = expired(Kind::Renewable).map(evidence).or_else(|| {
        unfinished.then(|| {
            format!(
                "The components on {name} were not restarted after their certificates were renewed"
            )
        })
    });
    findings.extend(renewable.map(|evidence| {
        Finding::new(
            FindingId::CertificateExpired,
            evidence,
            "Run `kubeadm certs renew all` and restart the static pods",
        )
        .so(refused)
        .repaired_by(
            "save and renew them, and restart one control plane at a time",
            expired(Kind::Authority).is_none(),
        )
        .on(name)
    }));
    findings.extend(expired(Kind::External).map(|files| {
        let advice = "Have them signed again: their authority's key is not on the node";
        Finding::new(FindingId::CertificateExpired, evidence(files), advice).so(refused)
    }));
    // A kubelet renews its own, which a site may make last only hours.
    findings.extend(ending(&[Kind::Kubelet], i64::MIN..0).map(|file| {
        let advice = format!(
            "Replace that file with the output of `kubeadm kubeconfig user --org system:nodes \
             --client-name system:node:{}`, run on a control plane, and restart the kubelet",
            host.node_name
        );
        Finding::new(
            FindingId::KubeletCertificateExpired,
            format!("On {name}, the certificate of {file} has expired"),
            advice,
        )
        .so("The kubelet and kubeadm cannot log in to the API server")
    }));
    findings.extend(ending(&[Kind::Authority, Kind::External], MARGIN..MONTH).map(|files| {
        Finding::new(
            FindingId::CertificateExpiring,
            format!("On {name}, these expire within 30 days: {files}"),
            "Replace them",
        )
        .so("An upgrade renews the others, but not these")
    }));
    findings
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Site, verdicts};
    use super::*;
    use crate::kube::observe::certificates::Certificate;

    #[test]
    fn only_what_kubeadm_can_renew_is_repaired() {
        use Kind::{Authority, External, Kubelet, Renewable};
        for (certificates, expected) in [
            (&[(Renewable, MARGIN + 1), (Authority, MONTH), (Kubelet, 60)][..], ""),
            (&[(Renewable, -1)], "Repair certificate-expired"),
            (&[(Renewable, 60)], "Repair certificate-expired"),
            (&[(External, -1)], "Blocker certificate-expired"),
            (
                &[(Renewable, -1), (Authority, -1)],
                "Blocker authority-expired, Blocker certificate-expired",
            ),
            (&[(Kubelet, -1)], "Blocker kubelet-certificate-expired"),
            (&[(External, MARGIN)], "Warning certificate-expiring"),
        ] {
            let mut host = Site::at("1.33.4").hosts.remove(0);
            let dated = certificates.iter().map(|&(kind, seconds_left)| Certificate {
                path: "c".into(),
                kind,
                seconds_left,
            });
            host.machine.certificates = dated.collect();
            assert_eq!(verdicts(&findings(&host)), expected, "{certificates:?}");
        }
    }

    #[test]
    fn a_renewal_is_over_only_after_the_restart() {
        let mut site = Site::at("1.33.4");
        site.plane(0).restart_pending = true;
        assert_eq!(verdicts(&findings(&site.hosts[0])), "Repair certificate-expired");
    }
}
