use std::fmt::{self, Display};

use serde::Serialize;

use crate::module::{Failure, Report, Result};
use crate::value::Value;

pub const CERTIFICATE_EXPIRED: &str = "certificate-expired";
pub const DNS_ADDRESS_TAKEN: &str = "dns-address-taken";
pub const ETCD_CERTIFICATE_ADDRESS: &str = "etcd-certificate-address";
pub const ETCD_LOOPBACK: &str = "etcd-loopback";
pub const ETCD_TLS_MISMATCH: &str = "etcd-tls-mismatch";
/// The findings whose repair disrupts something, and so must be allowed by name.
const REPAIRS: [&str; 5] = [
    CERTIFICATE_EXPIRED,
    DNS_ADDRESS_TAKEN,
    ETCD_CERTIFICATE_ADDRESS,
    ETCD_LOOPBACK,
    ETCD_TLS_MISMATCH,
];

/// The blockers that no waiver lifts: past them there is no plan to follow, or none that keeps the
/// version skew policy, etcd's quorum and its data.
const FIRM: [&str; 21] = [
    "api-down",
    "backup-missing",
    "cluster-too-old",
    "control-plane-left-out",
    "downgrade",
    "duplicate-node",
    "etcd-data-present",
    "etcd-member-down",
    "etcd-version-unknown",
    "host-unreachable",
    "kubelet-not-found",
    "kubelet-too-old",
    "manifest-missing",
    "minor-skipped",
    "not-a-member",
    "not-joined",
    "program-not-kept",
    "role-mismatch",
    "runtime-silent",
    "snapshot-unusable",
    "version-unknown",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Weight {
    Warning,
    /// Repaired without asking.
    Harmless,
    /// Stops the run, and offers a waiver.
    Risk,
    /// The run is expected to fail, so no waiver is offered. One is taken all the same, because a
    /// rule can be wrong about a site.
    Blocker,
}

/// What becomes of a finding in this run, in the order in which findings are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Blocker,
    Repair,
    Waived,
    Warning,
}

/// What the operator has said in advance.
#[derive(Clone, Copy, Default)]
pub struct Consent<'a> {
    pub waive: &'a [String],
    pub repair: &'a [String],
}

impl Consent<'_> {
    pub fn check(&self) -> Result<()> {
        match self.repair.iter().find(|name| *name != "all" && !REPAIRS.contains(&name.as_str())) {
            None => Ok(()),
            Some(name) => Err(Failure::new(format!(
                "kube_repair names {name:?}, which is no repair; it takes `all`, or any of {}",
                REPAIRS.join(", ")
            ))),
        }
    }

    pub fn waives(&self, finding: &str) -> bool {
        self.waive.iter().any(|name| name == finding)
    }

    pub fn allows(&self, repair: &str) -> bool {
        self.repair.iter().any(|name| name == repair || name == "all")
    }
}

/// Something about the cluster that the operator must know before a run.
#[derive(Debug)]
pub struct Finding {
    /// Stable: the docs list it, and `kube_waive` and `kube_repair` take it.
    pub name: &'static str,
    weight: Weight,
    evidence: String,
    consequence: Option<String>,
    advice: String,
    /// What muster can do about it.
    repair: Option<String>,
    /// The host on which that is done.
    pub host: Option<String>,
}

impl Finding {
    pub fn blocker(name: &'static str, evidence: impl Display, advice: impl Display) -> Self {
        let (evidence, advice) = (evidence.to_string(), advice.to_string());
        Self {
            name,
            weight: Weight::Blocker,
            evidence,
            consequence: None,
            advice,
            repair: None,
            host: None,
        }
    }

    pub fn risk(name: &'static str, evidence: impl Display, advice: impl Display) -> Self {
        Self { weight: Weight::Risk, ..Self::blocker(name, evidence, advice) }
    }

    pub fn warning(name: &'static str, evidence: impl Display, advice: impl Display) -> Self {
        Self { weight: Weight::Warning, ..Self::blocker(name, evidence, advice) }
    }

    /// `repair` says what muster will do by itself.
    pub fn harmless(name: &'static str, evidence: impl Display, repair: impl Display) -> Self {
        Self { weight: Weight::Harmless, ..Self::blocker(name, evidence, repair) }
    }

    /// What would come of it.
    #[must_use]
    pub fn so(self, consequence: impl Display) -> Self {
        Self { consequence: Some(consequence.to_string()), ..self }
    }

    /// `repair` continues "muster can"; it is offered only if `possible`.
    #[must_use]
    pub fn repaired_by(self, repair: impl Display, possible: bool) -> Self {
        Self { repair: possible.then(|| repair.to_string()), ..self }
    }

    #[must_use]
    pub fn on(self, host: &str) -> Self {
        Self { host: Some(host.to_owned()), ..self }
    }

    pub fn forgo_repair(&mut self, advice: impl Display) {
        if self.repair.take().is_some() {
            self.advice = format!("{}. {advice}", self.advice);
        }
    }

    pub fn verdict(&self, consent: Consent) -> Verdict {
        match self.weight {
            Weight::Warning => Verdict::Warning,
            Weight::Harmless => Verdict::Repair,
            _ if self.repair.is_some() && consent.allows(self.name) => Verdict::Repair,
            Weight::Blocker if FIRM.contains(&self.name) => Verdict::Blocker,
            _ if consent.waives(self.name) => Verdict::Waived,
            Weight::Risk | Weight::Blocker => Verdict::Blocker,
        }
    }

    pub fn offers_waiver(&self) -> bool {
        self.weight == Weight::Risk
    }

    /// Its name and evidence, its consequence, and its fix.
    pub fn lines(&self, consent: Consent) -> Vec<String> {
        let (name, advice, verdict) = (self.name, &self.advice, self.verdict(consent));
        let fix = match (verdict, &self.repair) {
            (Verdict::Repair, Some(repair)) => format!("muster will {repair}"),
            (Verdict::Repair, None) => format!("muster will {advice}"),
            (_, Some(repair)) => {
                format!("{advice}. Or add {name} to kube_repair, and muster will {repair}")
            }
            (Verdict::Blocker, _) if consent.waives(name) => {
                format!("{advice}. This one cannot be waived")
            }
            (Verdict::Blocker, _) if self.offers_waiver() => {
                format!("{advice}. To accept this, add {name} to kube_waive")
            }
            _ => advice.clone(),
        };
        let heading =
            format!("{} [{name}] {}.", format!("{verdict:?}").to_uppercase(), self.evidence);
        let consequence =
            self.consequence.iter().map(|consequence| format!("    So:  {consequence}."));
        [heading].into_iter().chain(consequence).chain([format!("    Fix: {fix}.")]).collect()
    }
}

impl Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let consequence =
            self.consequence.iter().map(|text| format!(" {text}.")).collect::<String>();
        write!(out, "[{}] {}.{consequence} {}.", self.name, self.evidence, self.advice)
    }
}

/// Fails with every finding that stops the run; otherwise reports the rest as warnings.
pub fn enforce(findings: &[Finding], waive: &[String], report: &mut Report) -> Result<()> {
    let consent = Consent { waive, repair: &[] };
    let stopping: Vec<_> =
        findings.iter().filter(|finding| finding.verdict(consent) == Verdict::Blocker).collect();
    if stopping.is_empty() {
        findings.iter().for_each(|finding| report.warn(finding.to_string()));
        return Ok(());
    }
    let lines = stopping.iter().map(|finding| match finding.weight {
        Weight::Risk => format!("{finding} To accept this, add {} to kube_waive.", finding.name),
        _ => finding.to_string(),
    });
    let names: Value = stopping.iter().map(|finding| Value::from(finding.name)).collect();
    Err(Failure::new(lines.collect::<Vec<_>>().join("\n")).with("findings", names))
}

/// A list for a sentence, cut short if it is long.
pub fn some_of(names: impl IntoIterator<Item = impl Display>) -> Option<String> {
    const SHOWN: usize = 20;
    let names: Vec<_> = names.into_iter().map(|name| name.to_string()).collect();
    match names.len() {
        0 => None,
        1..=SHOWN => Some(names.join(", ")),
        count => Some(format!("{} and {} more", names[..SHOWN].join(", "), count - SHOWN)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> Vec<String> {
        text.split_whitespace().map(String::from).collect()
    }

    #[test]
    fn a_waiver_lifts_all_but_a_firm_blocker_and_all_are_told_at_once() {
        let findings = [
            Finding::warning("w", "W", "Look"),
            Finding::risk("r", "R", "Mend"),
            Finding::blocker("b", "B", "Stop"),
            Finding::blocker("downgrade", "D", "Stop"),
        ];
        let verdict = |findings, waived| {
            enforce(findings, &words(waived), &mut Report::new()).map_err(|failure| failure.message)
        };
        let both = "[r] R. Mend. To accept this, add r to kube_waive.\n[b] B. Stop.";
        assert_eq!(verdict(&findings[..3], ""), Err(both.into()));
        assert_eq!(verdict(&findings[..3], "r b"), Ok(()));
        assert_eq!(verdict(&findings, "r b downgrade"), Err("[downgrade] D. Stop.".into()));
        let told = findings[3].lines(Consent { waive: &words("downgrade"), repair: &[] });
        assert_eq!(told[1], "    Fix: Stop. This one cannot be waived.");
    }

    #[test]
    fn a_repair_happens_only_if_it_is_possible_and_allowed() {
        for (possible, allowed, expected) in [
            (
                true,
                "",
                "BLOCKER [b] E.|    So:  C.|    Fix: A. Or add b to kube_repair, and muster will mend.",
            ),
            (
                true,
                "other",
                "BLOCKER [b] E.|    So:  C.|    Fix: A. Or add b to kube_repair, and muster will mend.",
            ),
            (true, "b", "REPAIR [b] E.|    So:  C.|    Fix: muster will mend."),
            (true, "all", "REPAIR [b] E.|    So:  C.|    Fix: muster will mend."),
            (false, "all", "BLOCKER [b] E.|    So:  C.|    Fix: A."),
        ] {
            let finding = Finding::blocker("b", "E", "A").so("C").repaired_by("mend", possible);
            let consent = Consent { waive: &[], repair: &words(allowed) };
            assert_eq!(finding.lines(consent).join("|"), expected);
        }
        assert!(Consent { waive: &[], repair: &words("all etcd-loopback") }.check().is_ok());
        assert!(Consent { waive: &[], repair: &words("etcd-lopback") }.check().is_err());
    }
}
