use serde::Deserialize;

use super::execution::{Execution, Request, Run};
use crate::sys::shell_quote;
use crate::{Module, Node, Plan, Report, Result, Traits};

/// Run a command line in a shell.
///
/// Returns what `command` does, with the same limit on output.
///
/// ```yaml
/// - shell: journalctl -u kubelet | tail -n 20
///   changed_when: false
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shell {
    #[serde(rename = "*execution")]
    execution: Execution,
    /// The shell to use; by default `ansible_shell_executable`, or else the setting `executable`.
    executable: Option<String>,
}

impl Module for Shell {
    const TRAITS: Traits = Traits::COMMAND;

    const ISOLATED: bool = true;

    type Step = Run;

    fn plan(&self, node: &Node) -> Result<Plan<Run>> {
        let (line, shown) = match self.execution.request()? {
            Request::Line(line) => (line.to_owned(), line.into()),
            Request::Words(words) => {
                let quoted: Vec<_> = words.iter().map(|word| shell_quote(word)).collect();
                (quoted.join(" "), words.iter().collect())
            }
        };
        let shell = self.executable.as_deref().filter(|name| !name.is_empty()).unwrap_or("/bin/sh");
        self.execution.plan(node, Run { words: vec![shell.into(), "-c".into(), line], shown })
    }

    fn apply(&self, run: Run, node: &Node, report: &mut Report) -> Result<()> {
        self.execution.apply(run, node, report)
    }
}
