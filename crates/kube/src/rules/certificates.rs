//! Certificates that have run out, or soon will.

use std::ops::Range;

use super::{Finding, FindingId, some_of};
use crate::observe::Host;
use crate::observe::certificates::Kind;

/// A certificate with less than this left would not last through an upgrade, so counts as expired.
pub const MARGIN: i64 = 86_400;
const MONTH: i64 = 30 * 86_400;

pub fn findings(host: &Host) -> Vec<Finding> {
    let name = &host.name;
    let ending = |kinds: &[Kind], seconds: Range<i64>| {
        let certificates = host.machine.certificates.iter();
        let ending = certificates
            .filter(|found| kinds.contains(&found.kind) && seconds.contains(&found.seconds_left));
        some_of(ending.map(|found| found.path.display()))
    };
    let expired = |kind| ending(&[kind], i64::MIN..MARGIN);
    let evidence = |files| format!("On {name}, these have expired or will within a day: {files}");
    let refused = "Components refuse each other with `x509: certificate has expired`";
    let mut findings = Vec::new();

    if let Some(files) = expired(Kind::Authority) {
        let advice = "Check the clock; if it is right, rotate the CA by hand";
        findings.push(
            Finding::new(FindingId::AuthorityExpired, evidence(files), advice)
                .so("Nothing that it signed is accepted"),
        );
    }

    let renewal = |evidence: String| {
        let advice = "Run `kubeadm certs renew all` and restart the static pods";
        let repair = "save and renew them, and restart one control plane at a time";
        Finding::new(FindingId::CertificateExpired, evidence, advice)
            .so(refused)
            .repaired_by(repair, expired(Kind::Authority).is_none())
            .on(name)
    };
    if let Some(files) = expired(Kind::Renewable) {
        findings.push(renewal(evidence(files)));
    } else if host.plane.as_ref().is_some_and(|plane| plane.restart_pending) {
        findings.push(renewal(format!(
            "The components on {name} were not restarted after their certificates were renewed"
        )));
    }

    if let Some(files) = expired(Kind::External) {
        let advice = "Have them signed again: their CA's key is not on the node";
        findings
            .push(Finding::new(FindingId::CertificateExpired, evidence(files), advice).so(refused));
    }

    // The kubelet's gets no margin: it renews its own, which a site may make last only hours.
    if let Some(file) = ending(&[Kind::Kubelet], i64::MIN..0) {
        let evidence = format!("On {name}, the certificate of {file} has expired");
        let advice = format!(
            "Replace that file with the output of `kubeadm kubeconfig user --org system:nodes \
             --client-name system:node:{}`, run on a control plane, and restart the kubelet",
            host.node_name
        );
        findings.push(
            Finding::new(FindingId::KubeletCertificateExpired, evidence, advice)
                .so("The kubelet and kubeadm cannot log in to the API server"),
        );
    }

    if let Some(files) = ending(&[Kind::Authority, Kind::External], MARGIN..MONTH) {
        let evidence = format!("On {name}, these expire within 30 days: {files}");
        findings.push(
            Finding::new(FindingId::CertificateExpiring, evidence, "Replace them")
                .so("An upgrade renews the others, but not these"),
        );
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Site, verdicts};
    use super::*;
    use crate::observe::certificates::Certificate;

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
