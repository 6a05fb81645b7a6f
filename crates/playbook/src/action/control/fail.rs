use serde::Deserialize;

use crate::action::{Call, Result};
use crate::sys::Failure;
use crate::template::Renderer;
use crate::value::{Map, Value};

/// Fail the host, with a message.
///
/// ```yaml
/// - fail: {msg: This role needs systemd.}
///   when: ansible_facts.service_mgr != 'systemd'
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fail {
    /// The message; `Failed as requested from task` by default.
    msg: Option<Value>,
}

pub fn rehearse(args: &Map, _: &Renderer) -> Result<()> {
    let reason = args.get("msg").map(|message| format!(": {message}")).unwrap_or_default();
    Err(Failure::new(format!("a run comes to this 'fail'{reason}")).into())
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let Fail { msg } = call.parameters()?;
    let message = msg.unwrap_or_else(|| "Failed as requested from task".into());
    Ok(Map::new().with("failed", true).with("msg", message))
}
