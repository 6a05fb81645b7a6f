//! The disruptive repairs that the operator has allowed, and when each is made.

use std::collections::BTreeMap;

use serde::Serialize;

use super::turns::Turns;
use crate::observe::Host;
use crate::rules::{Consent, Finding, FindingId, Verdict};

const OF_ETCD: [FindingId; 3] =
    [FindingId::EtcdCertificateAddress, FindingId::EtcdLoopback, FindingId::EtcdTlsMismatch];
/// These need the API and the new version, so they wait for their version step.
const WITHIN_A_STEP: [FindingId; 1] = [FindingId::DnsAddressTaken];

#[derive(Serialize)]
pub struct Repairs {
    /// The findings that are repaired before anything is staged, by the host on which that is done.
    #[serde(rename = "repairs")]
    pub by_host: BTreeMap<String, Vec<FindingId>>,
    /// The hosts among those whose etcd member is mended, one at a time.
    pub etcd_repair_turns: Turns,
    /// What is left of the operator's consent once those repairs are made. It is all that later
    /// judgements get, so that a fault which is back or new stops the run.
    pub step_repairs: Vec<FindingId>,
}

impl Repairs {
    pub fn new(hosts: &[Host], findings: &[Finding], consent: Consent) -> Self {
        let mut by_host: BTreeMap<String, Vec<FindingId>> = BTreeMap::new();
        for finding in findings {
            if let Some(host) = &finding.host
                && finding.verdict(consent) == Verdict::Repair
            {
                by_host.entry(host.clone()).or_default().push(finding.id);
            }
        }
        let mends_etcd = |host: &&Host| {
            by_host.get(&host.name).into_iter().flatten().any(|id| OF_ETCD.contains(id))
        };
        let members: Vec<_> = hosts.iter().filter(mends_etcd).collect();
        Self {
            etcd_repair_turns: Turns::one_at_a_time(&members),
            step_repairs: WITHIN_A_STEP.into_iter().filter(|&id| consent.allows(id)).collect(),
            by_host,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::empty_host;

    #[test]
    fn only_what_is_allowed_is_repaired_and_only_dns_waits_for_its_step() {
        let hosts = ["a", "b", "c"].map(empty_host);
        let findings = [
            (FindingId::EtcdLoopback, "c"),
            (FindingId::CertificateExpired, "b"),
            (FindingId::EtcdTlsMismatch, "a"),
        ]
        .map(|(id, host)| Finding::new(id, "", "").repaired_by("", true).on(host));
        for (allowed, repaired, etcd_turns, moves_dns) in [
            ("", "", "", false),
            ("all", "abc", "a c", true),
            ("certificate-expired", "b", "", false),
            ("etcd-loopback dns-address-taken", "c", "c", true),
        ] {
            let repair: Vec<_> = allowed.split_whitespace().map(String::from).collect();
            let plan = Repairs::new(&hosts, &findings, Consent { waive: &[], repair: &repair });
            assert_eq!(plan.by_host.into_keys().collect::<String>(), repaired, "{allowed}");
            assert_eq!(plan.etcd_repair_turns.spelled(), etcd_turns, "{allowed}");
            let expected = if moves_dns { vec![FindingId::DnsAddressTaken] } else { Vec::new() };
            assert_eq!(plan.step_repairs, expected, "{allowed}");
        }
    }
}
