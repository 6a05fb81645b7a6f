use serde::Deserialize;

use crate::action::{Call, Result};
use crate::module::Traits;
use crate::sys::shell_quote;
use crate::value::Map;
use crate::value::bytes::to_text;

pub const TRAITS: Traits = Traits { ignores: |_| true, ..Traits::COMMAND };

/// Run a command through the login shell, without the agent.
///
/// Over SSH the command has a terminal, so its errors arrive in `stdout` and its lines end with
/// CRLF. It is not recorded on the node: it ends with its connection.
///
/// ```yaml
/// - raw: cat /etc/os-release
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Raw {
    #[serde(rename = "_raw_params")]
    command: String,
    /// A shell to run the command in, by its full path.
    executable: Option<String>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let Raw { command, executable } = call.parameters()?;
    if call.check_mode {
        return Ok(Map::new().with("changed", false).with("skipped", true));
    }
    let command = match executable.filter(|shell| !shell.is_empty()) {
        Some(shell) => format!("{shell} -c {}", shell_quote(&command)),
        None => command,
    };
    let output = call.remote.raw(&command).await?;
    let mut result = Map::new().with("changed", true).with("rc", output.status);
    for (stream, bytes) in [("stdout", &output.stdout), ("stderr", &output.stderr)] {
        result.insert(stream, to_text(&bytes[..]));
    }
    Ok(match output.status {
        0 => result,
        _ => result.with("failed", true).with("msg", "non-zero return code"),
    })
}
