use std::fmt::{self, Display};

use crate::module::{Failure, Report, Result};
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Weight {
    Warning,
    /// Stops the run unless the operator waives it by name.
    Risk,
    Blocker,
}

/// Something about the cluster that the operator must know before a run.
#[derive(Debug)]
pub struct Finding {
    /// Stable: the docs list it, and `kube_waive` takes it.
    pub name: &'static str,
    weight: Weight,
    evidence: String,
    advice: String,
}

impl Finding {
    pub fn blocker(name: &'static str, evidence: impl Display, advice: impl Display) -> Self {
        let (evidence, advice) = (evidence.to_string(), advice.to_string());
        Self { name, weight: Weight::Blocker, evidence, advice }
    }

    pub fn risk(name: &'static str, evidence: impl Display, advice: impl Display) -> Self {
        Self { weight: Weight::Risk, ..Self::blocker(name, evidence, advice) }
    }

    pub fn warning(name: &'static str, evidence: impl Display, advice: impl Display) -> Self {
        Self { weight: Weight::Warning, ..Self::blocker(name, evidence, advice) }
    }

    fn stops(&self, waived: &[String]) -> bool {
        match self.weight {
            Weight::Warning => false,
            Weight::Risk => !waived.iter().any(|name| name == self.name),
            Weight::Blocker => true,
        }
    }
}

impl Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "[{}] {}. {}.", self.name, self.evidence, self.advice)
    }
}

/// Fails with every finding that stops the run; otherwise reports the rest as warnings.
pub fn enforce(findings: &[Finding], waived: &[String], report: &mut Report) -> Result<()> {
    let stopping: Vec<_> = findings.iter().filter(|finding| finding.stops(waived)).collect();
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_risk_can_be_waived_and_all_are_told_at_once() {
        let findings = [
            Finding::warning("w", "W", "Look"),
            Finding::risk("r", "R", "Mend"),
            Finding::blocker("b", "B", "Stop"),
        ];
        let verdict = |findings, waived: &[&str]| {
            let waived: Vec<_> = waived.iter().map(|name| name.to_string()).collect();
            enforce(findings, &waived, &mut Report::new()).map_err(|failure| failure.message)
        };
        let both = "[r] R. Mend. To accept this, add r to kube_waive.\n[b] B. Stop.";
        assert_eq!(verdict(&findings, &[]), Err(both.into()));
        assert_eq!(verdict(&findings, &["r", "b"]), Err("[b] B. Stop.".into()));
        assert_eq!(verdict(&findings[..2], &["r"]), Ok(()));
    }
}
