use serde::Deserialize;

use super::apt::cache::LOCK_TIMEOUT;
use super::lock;
use crate::system::{not_an_option, single_line};
use crate::{Failure, Module, Node, Plan, Report, Result, choice_name};

/// Hold a Debian package at its version, or release it. Nothing is installed or removed.
///
/// ```yaml
/// - dpkg_selections:
///     name: containerd
///     selection: hold
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DpkgSelections {
    /// The package.
    name: String,
    /// What dpkg should want of it.
    selection: Selection,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Selection {
    Install,
    Hold,
    Deinstall,
    Purge,
}

impl Module for DpkgSelections {
    const ISOLATED: bool = true;

    /// The line for `dpkg --set-selections`.
    type Step = String;

    fn plan(&self, node: &Node) -> Result<Plan<String>> {
        let (name, wanted) = (&self.name, choice_name(self.selection));
        not_an_option("name", name).and(single_line("name", name))?;
        let output = node.program("dpkg")?.args(["--get-selections", name]).run()?;
        if output.stderr.contains("no packages found matching") {
            return Err(Failure::new(format!(
                "Failed to find package '{name}' to perform selection '{wanted}'."
            )));
        }
        let present = output.stdout.split_whitespace().nth(1).unwrap_or("not present");
        let step = (present != wanted).then(|| format!("{name} {wanted}\n"));
        Ok(Plan::new(
            Vec::from_iter(step),
            Report::new().with("before", present).with("after", wanted),
        ))
    }

    fn apply(&self, line: String, node: &Node, _report: &mut Report) -> Result<()> {
        let output = lock::run_when_free(LOCK_TIMEOUT, &|| {
            Ok(node.program("dpkg")?.arg("--set-selections").input(line.as_str()))
        })?;
        output.require_success()
    }
}
