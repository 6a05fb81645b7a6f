use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Deserialize;

use super::execution::record;
use crate::files::copy::Content;
use crate::sys::{shell_quote, split_words};
use crate::{Failure, Module, Node, NodePath, Plan, Program, Report, Result, Traits, yes};

/// Send a script from the controller and run it.
///
/// Returns `rc`, `stdout` and `stderr`. The script has no terminal, so unlike under Ansible over
/// SSH its lines end in `\n` and its errors stay in `stderr`.
///
/// ```yaml
/// - script: bootstrap.sh --quiet
///   args: { creates: /opt/.bootstrapped }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// The script, looked for under `files/`, and its arguments, which a shell reads.
    #[serde(rename = "_raw_params")]
    free_form: Option<String>,
    /// The script and its arguments, where they are not given as the free-form argument.
    cmd: Option<String>,
    /// The absolute path of the folder to run in.
    chdir: Option<String>,
    /// The interpreter to run the script with.
    #[serde(default)]
    executable: String,
    /// Skip the task if this path exists.
    creates: Option<NodePath>,
    /// Skip the task unless this path exists.
    removes: Option<NodePath>,
    #[serde(rename = "_shell")]
    shell: Option<String>,
    /// Decrypt a script that is a vault.
    #[serde(default = "yes")]
    pub decrypt: bool,
}

impl Module for Script {
    const TRAITS: Traits = Traits::COMMAND;

    const ISOLATED: bool = true;

    type Step = ();

    fn plan(&self, node: &Node) -> Result<Plan<()>> {
        let reason = match (&self.creates, &self.removes, &self.chdir) {
            (Some(path), ..) if path.exists() => format!("{path} exists, matching creates option"),
            (_, Some(path), _) if !path.exists() => {
                format!("{path} does not exist, matching removes option")
            }
            (.., Some(folder)) if !folder.starts_with('/') => {
                return Err(Failure::new(format!(
                    "chdir {folder} must be an absolute path for a Unix-aware remote node"
                )));
            }
            (None, None, _) if node.job().check_mode => {
                "Check mode is not supported for this task.".into()
            }
            _ => return Ok(Plan::new(vec![()], Report::new())),
        };
        Ok(Plan::unchanged(Report::new().with("skipped", true).with("msg", reason)))
    }

    fn apply(&self, (): (), node: &Node, report: &mut Report) -> Result<()> {
        let (line, name) = (self.line(), self.name()?);
        let file_name = Path::new(&name).file_name().unwrap_or("script".as_ref());
        let (script, _folder) = Content::offered(node, 0)?.store(node, file_name)?;
        let failed = |error| Failure::at("run", &name, error);
        fs::set_permissions(&script, Permissions::from_mode(0o700)).map_err(failed)?;
        // The arguments are whatever follows the shortest start of the line that is the whole name.
        let mut ends = line.match_indices(char::is_whitespace).map(|(end, _)| end);
        let end =
            ends.find(|end| split_words(&line[..*end]).is_ok_and(|words| words == [name.as_str()]));
        let command = format!(
            "{} {}{}",
            self.executable,
            shell_quote(&script.to_string_lossy()),
            &line[end.unwrap_or(line.len())..]
        );
        let shell = node.command(self.shell.as_deref().unwrap_or("/bin/sh"));
        let shell = Program::new(node, shell).args(["-c", &command]).live();
        let output = shell
            .in_folder(self.chdir.as_deref().unwrap_or("."))
            .bounded_output()
            .map_err(failed)?;
        record(output, false, report)
    }
}

impl Script {
    fn line(&self) -> &str {
        self.free_form.as_ref().or(self.cmd.as_ref()).map_or("", |line| line.trim())
    }

    /// The script's name on the controller.
    pub fn name(&self) -> Result<String> {
        let first = split_words(self.line())?.into_iter().next();
        first.ok_or(Failure::new("one of the following is required: _raw_params, cmd"))
    }
}
