//! The findings that a project has accepted for now, so that only new ones fail its check.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Findings;
use crate::config::paths;
use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::value::Position;

const VERSION: u32 = 1;

pub struct Baseline {
    /// Paths are relative to this, so that the file serves in any checkout.
    folder: PathBuf,
    counts: BTreeMap<Finding, usize>,
}

/// It has no line, so that an edit elsewhere in the file does not make it new.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Finding {
    file: String,
    severity: Severity,
    message: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Severity {
    Error,
    Warning,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    findings: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
struct Entry {
    #[serde(flatten)]
    finding: Finding,
    count: usize,
}

impl Baseline {
    fn empty(file: &Path) -> Self {
        let file = paths::resolve(&file.to_string_lossy(), None);
        Self { folder: file.parent().unwrap_or(&file).to_owned(), counts: BTreeMap::new() }
    }

    pub fn read(file: &Path) -> Result<Self> {
        let refuse = |message: String, line: usize| {
            Diagnostic::options(message).at(&Position::of_file(file).at(line as u32, 0))
        };
        let not_one = |error: serde_json::Error| {
            refuse(format!("this is not a baseline: {error}"), error.line())
                .hint("--write-baseline makes one")
        };
        let text = loader::decode(&loader::read(file)?, file)?.to_string();
        let document: serde_json::Value = serde_json::from_str(&text).map_err(not_one)?;
        if let Some(version) = document["version"].as_u64().filter(|it| *it > VERSION.into()) {
            return Err(refuse(format!("a baseline of version {version} needs a newer muster"), 0));
        }
        let stored: Stored = serde_json::from_str(&text).map_err(not_one)?;
        let mut baseline = Self::empty(file);
        for Entry { finding, count } in stored.findings {
            let total = baseline.counts.entry(finding).or_default();
            *total = total.saturating_add(count);
        }
        Ok(baseline)
    }

    /// Returns how many findings the file lists.
    pub fn write(findings: &Findings, file: &Path) -> Result<usize> {
        let mut baseline = Self::empty(file);
        let errors = findings.errors.iter().map(|it| (it, Severity::Error));
        for (problem, severity) in
            errors.chain(findings.warnings.iter().map(|it| (it, Severity::Warning)))
        {
            *baseline.counts.entry(baseline.finding(problem, severity)).or_default() += 1;
        }
        let total = baseline.counts.values().sum();
        let entries = baseline.counts.into_iter().map(|(finding, count)| Entry { finding, count });
        let stored = Stored { version: VERSION, findings: entries.collect() };
        let text = serde_json::to_string_pretty(&stored).expect("it holds only text and numbers");
        std::fs::write(file, text + "\n").map_err(|error| loader::cannot("write", file, &error))?;
        Ok(total)
    }

    /// Takes the listed findings out.
    pub fn excuse(mut self, findings: &mut Findings) {
        let before = findings.errors.len() + findings.warnings.len();
        for (problems, severity) in
            [(&mut findings.errors, Severity::Error), (&mut findings.warnings, Severity::Warning)]
        {
            problems.retain(|problem| {
                let left = self.counts.get_mut(&self.finding(problem, severity));
                left.filter(|left| **left > 0).map(|left| *left -= 1).is_none()
            });
        }
        findings.excused = before - findings.errors.len() - findings.warnings.len();
        findings.mended = self.counts.values().fold(0, |sum, left| left.saturating_add(sum));
    }

    fn finding(&self, problem: &Diagnostic, severity: Severity) -> Finding {
        let Diagnostic { message, position, .. } = problem.redacted();
        let file = position.map(|it| it.file.to_string_lossy().into_owned()).unwrap_or_default();
        Finding { file: self.portable(&file), severity, message: self.portable(&message) }
    }

    fn portable(&self, text: &str) -> String {
        let home = std::env::home_dir().unwrap_or_default();
        let roots = [(&self.folder, "."), (&home, "~")].into_iter();
        roots
            .filter(|(root, _)| root.parent().is_some())
            .fold(text.to_owned(), |text, (root, name)| {
                text.replace(&*root.to_string_lossy(), name)
            })
    }
}
