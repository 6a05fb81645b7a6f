//! A finding about a cluster, and what the operator's waivers and allowed repairs make of it.

use std::fmt::{self, Display};

use serde::Serialize;

use super::catalogue::{self, FindingId, Weight};
use crate::module::{Failure, Report, Result};
use crate::value::Value;

/// What becomes of a finding in this run, in the order in which findings are shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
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
        let repairs = catalogue::disruptive_repairs();
        for name in self.repair {
            if name != "all" && !repairs.contains(&name.as_str()) {
                return Err(Failure::new(format!(
                    "kube_repair names {name:?}, which is no repair; it takes `all`, or any of {}",
                    repairs.join(", ")
                )));
            }
        }
        Ok(())
    }

    pub fn waives(&self, id: FindingId) -> bool {
        self.waive.iter().any(|name| name == id.name())
    }

    /// Whether a finding is waived for one object, as in `disruption-budget:NAMESPACE/NAME`.
    pub fn waives_for(&self, id: FindingId, object: &str) -> bool {
        self.waive.contains(&format!("{id}:{object}"))
    }

    pub fn allows(&self, id: FindingId) -> bool {
        self.repair.iter().any(|name| name == id.name() || name == "all")
    }
}

/// Something about the cluster that the operator must know before a run.
#[derive(Debug)]
pub struct Finding {
    pub id: FindingId,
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
    /// It has its usual weight. For a harmless one, `advice` continues "muster will".
    pub fn new(id: FindingId, evidence: impl Display, advice: impl Display) -> Self {
        Self {
            id,
            weight: id.weights()[0],
            evidence: evidence.to_string(),
            consequence: None,
            advice: advice.to_string(),
            repair: None,
            host: None,
        }
    }

    /// For a finding that has several weights in the catalogue.
    #[must_use]
    pub fn with_weight(self, weight: Weight) -> Self {
        debug_assert!(self.id.weights().contains(&weight), "{} is never {weight:?}", self.id);
        Self { weight, ..self }
    }

    /// Adds the consequence, which is shown after "So:".
    #[must_use]
    pub fn so(self, consequence: impl Display) -> Self {
        Self { consequence: Some(consequence.to_string()), ..self }
    }

    /// `repair` continues "muster will"; it is offered only if `possible`.
    #[must_use]
    pub fn repaired_by(self, repair: impl Display, possible: bool) -> Self {
        debug_assert!(self.id.has_disruptive_repair(), "{} lists no repair", self.id);
        if !possible {
            return self;
        }
        Self { repair: Some(repair.to_string()), ..self }
    }

    #[must_use]
    pub fn on(self, host: &str) -> Self {
        Self { host: Some(host.to_owned()), ..self }
    }

    /// Withdraws the offer of a repair; `advice` says why.
    pub fn forgo_repair(&mut self, advice: impl Display) {
        if self.repair.take().is_some() {
            self.advice = format!("{}. {advice}", self.advice);
        }
    }

    pub fn verdict(&self, consent: Consent) -> Verdict {
        match self.weight {
            Weight::Warning => Verdict::Warning,
            Weight::Harmless => Verdict::Repair,
            _ if self.repair.is_some() && consent.allows(self.id) => Verdict::Repair,
            Weight::FirmBlocker => Verdict::Blocker,
            _ if consent.waives(self.id) => Verdict::Waived,
            Weight::Risk | Weight::Blocker => Verdict::Blocker,
        }
    }

    pub fn offers_waiver(&self) -> bool {
        self.weight == Weight::Risk
    }

    /// Its name and evidence, its consequence, and its fix.
    pub fn lines(&self, consent: Consent) -> Vec<String> {
        let (name, advice, verdict) = (self.id, &self.advice, self.verdict(consent));
        let fix = match (verdict, &self.repair) {
            (Verdict::Repair, Some(repair)) => format!("muster will {repair}"),
            (Verdict::Repair, None) => format!("muster will {advice}"),
            (_, Some(repair)) => {
                format!("{advice}. Or add {name} to kube_repair, and muster will {repair}")
            }
            (Verdict::Blocker, _) if consent.waives(self.id) => {
                format!("{advice}. This one cannot be waived")
            }
            (Verdict::Blocker, _) if self.offers_waiver() => {
                format!("{advice}. To accept this, add {name} to kube_waive")
            }
            _ => advice.clone(),
        };
        let label = format!("{verdict:?}").to_uppercase();
        let mut lines = vec![format!("{label} [{name}] {}.", self.evidence)];
        if let Some(consequence) = &self.consequence {
            lines.push(format!("    So:  {consequence}."));
        }
        lines.push(format!("    Fix: {fix}."));
        lines
    }
}

impl Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let consequence =
            self.consequence.iter().map(|text| format!(" {text}.")).collect::<String>();
        write!(out, "[{}] {}.{consequence} {}.", self.id, self.evidence, self.advice)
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
        Weight::Risk => format!("{finding} To accept this, add {} to kube_waive.", finding.id),
        _ => finding.to_string(),
    });
    let names: Value = stopping.iter().map(|finding| Value::from(finding.id.name())).collect();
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
            Finding::new(FindingId::SingleNode, "W", "Look"),
            Finding::new(FindingId::DiskLow, "R", "Mend"),
            Finding::new(FindingId::EtcdAlarm, "B", "Stop"),
            Finding::new(FindingId::Downgrade, "D", "Stop"),
        ];
        let verdict = |findings, waived| {
            enforce(findings, &words(waived), &mut Report::new()).map_err(|failure| failure.message)
        };
        let both = "[disk-low] R. Mend. To accept this, add disk-low to kube_waive.\n[etcd-alarm] B. Stop.";
        assert_eq!(verdict(&findings[..3], ""), Err(both.into()));
        assert_eq!(verdict(&findings[..3], "disk-low etcd-alarm"), Ok(()));
        assert_eq!(
            verdict(&findings, "disk-low etcd-alarm downgrade"),
            Err("[downgrade] D. Stop.".into())
        );
        let told = findings[3].lines(Consent { waive: &words("downgrade"), repair: &[] });
        assert_eq!(told[1], "    Fix: Stop. This one cannot be waived.");
    }

    #[test]
    fn a_repair_happens_only_if_it_is_possible_and_allowed() {
        for (possible, allowed, expected) in [
            (
                true,
                "",
                "BLOCKER [etcd-loopback] E.|    So:  C.|    Fix: A. Or add etcd-loopback to kube_repair, and muster will mend.",
            ),
            (
                true,
                "other",
                "BLOCKER [etcd-loopback] E.|    So:  C.|    Fix: A. Or add etcd-loopback to kube_repair, and muster will mend.",
            ),
            (
                true,
                "etcd-loopback",
                "REPAIR [etcd-loopback] E.|    So:  C.|    Fix: muster will mend.",
            ),
            (true, "all", "REPAIR [etcd-loopback] E.|    So:  C.|    Fix: muster will mend."),
            (false, "all", "BLOCKER [etcd-loopback] E.|    So:  C.|    Fix: A."),
        ] {
            let finding = Finding::new(FindingId::EtcdLoopback, "E", "A")
                .so("C")
                .repaired_by("mend", possible);
            let consent = Consent { waive: &[], repair: &words(allowed) };
            assert_eq!(finding.lines(consent).join("|"), expected);
        }
        assert!(Consent { waive: &[], repair: &words("all etcd-loopback") }.check().is_ok());
        assert!(Consent { waive: &[], repair: &words("etcd-lopback") }.check().is_err());
    }
}
