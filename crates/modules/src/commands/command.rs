use serde::Deserialize;

use super::execution::{Execution, Request, Run};
use crate::sys::split_words;
use crate::{Module, Node, Plan, Report, Result, Traits, yes};

/// Run a program, without a shell.
///
/// Returns `rc`, `stdout`, `stderr`, `cmd`, `start`, `end` and `delta`. Of a stream longer than
/// 64 MiB the start and the end are kept, and the result has `truncated`. Check mode skips the
/// task unless `creates` or `removes` says whether it would run.
///
/// ```yaml
/// - command: kubeadm init --config /etc/kubeadm.yaml
///   args: { creates: /etc/kubernetes/admin.conf }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Command {
    #[serde(rename = "*execution")]
    execution: Execution,
    /// Replace `$NAME` and a leading `~` in each argument.
    #[serde(default = "yes")]
    expand_argument_vars: bool,
    /// Gives a warning, as under Ansible: only `shell` takes this.
    executable: Option<String>,
}

impl Module for Command {
    const TRAITS: Traits = Traits::COMMAND;

    const ISOLATED: bool = true;

    type Step = Run;

    fn plan(&self, node: &Node) -> Result<Plan<Run>> {
        let mut words = match self.execution.request()? {
            Request::Line(line) => split_words(line)?,
            Request::Words(words) => words.to_vec(),
        };
        let shown = words.iter().collect();
        if self.expand_argument_vars {
            words.iter_mut().for_each(|word| *word = node.expand(word));
        }
        let mut plan = self.execution.plan(node, Run { words, shown })?;
        if let Some(executable) = self.executable.as_ref().filter(|name| !name.is_empty()) {
            plan.report.warn(format!(
                "'executable' is no longer supported by 'command'; not using '{executable}'"
            ));
        }
        Ok(plan)
    }

    fn apply(&self, run: Run, node: &Node, report: &mut Report) -> Result<()> {
        self.execution.apply(run, node, report)
    }
}
