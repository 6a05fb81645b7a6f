use serde::Deserialize;

use crate::action::{Call, Error, Result, flags, wording};
use crate::module::{Traits, parameters};
use crate::sys::Failure;
use crate::template::Renderer;
use crate::value::{Map, Value};

pub const TRAITS: Traits = Traits { conditions: Some("that"), ..Traits::NONE };

/// Fail unless every condition holds.
///
/// ```yaml
/// - assert:
///     that: ansible_facts.memtotal_mb >= 2048
///     fail_msg: A control plane needs 2 GiB of memory.
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assert {
    /// A condition or a list of them, written as for `when`.
    #[serde(rename = "that")]
    _that: Value,
    /// The message if one is false; `Assertion failed` by default.
    fail_msg: Option<Value>,
    /// The same as `fail_msg`, which wins.
    msg: Option<Value>,
    /// The message if all hold; `All assertions passed` by default.
    success_msg: Option<Value>,
    /// Show the result only when the task fails.
    #[serde(default)]
    quiet: bool,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    verdict(&call.args, call.renderer).map_err(|error| match error {
        Error::Invalid(cause) => cause.at(call.position).into(),
        other => other,
    })
}

pub fn rehearse(args: &Map, renderer: &Renderer) -> Result<()> {
    let result = verdict(args, renderer)?;
    let (Some(assertion), Some(message)) = (result.get("assertion"), result.get("msg")) else {
        return Ok(());
    };
    Err(Failure::because(format!("the assertion `{assertion}` does not hold"), message).into())
}

fn verdict(args: &Map, renderer: &Renderer) -> Result<Map> {
    let assert: Assert = parameters("assert", args)?;
    // From the arguments as written: only the user's own text may be evaluated.
    let mut that = args.get("that").cloned().unwrap_or_default();
    if let Value::Template(_) = that
        && let Ok(list @ Value::List(_)) = renderer.render(&that)
    {
        that = list;
    }
    for condition in that.one_or_many() {
        if !wording::condition(condition, renderer)? {
            let message =
                assert.fail_msg.or(assert.msg).unwrap_or_else(|| "Assertion failed".into());
            let failure =
                Failure::new("").with("assertion", condition.inert()).with("evaluated_to", false);
            return Ok(failure
                .into_result()
                .with("msg", message)
                .with(flags::ALWAYS_SHOWN, !assert.quiet));
        }
    }
    let message = assert.success_msg.unwrap_or_else(|| "All assertions passed".into());
    Ok(Map::new()
        .with("changed", false)
        .with("msg", message)
        .with(flags::ALWAYS_SHOWN, !assert.quiet))
}
