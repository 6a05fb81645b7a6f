use serde::Deserialize;

use crate::action::{Call, Result};
use crate::sys::Failure;
use crate::value::Map;

/// On a terminal, go on only if the operator types `yes`. It asks once, and not in check mode.
///
/// ```yaml
/// - kube_confirm:
///     question: Upgrade the cluster?
///     unattended: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Confirm {
    /// What to ask.
    question: String,
    /// Go on when there is no terminal to ask on.
    #[serde(default)]
    unattended: bool,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let Confirm { question, unattended } = call.parameters()?;
    let done = Map::new().with("changed", false);
    if call.check_mode {
        return Ok(done);
    }
    match call.operator.ask(&format!("{question} Type yes to go on: "), false).await {
        Some(answer) if answer.trim().eq_ignore_ascii_case("yes") => Ok(done),
        _ if call.operator.is_present() => Err(Failure::new("the operator did not confirm").into()),
        _ if unattended && !call.operator.has_interrupted() => Ok(done),
        _ => Err(Failure::new(format!("there is no terminal on which to ask: {question}")).into()),
    }
}
