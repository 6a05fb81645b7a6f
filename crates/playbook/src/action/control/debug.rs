use serde::Deserialize;

use crate::action::{Call, Result, flags};
use crate::module::Traits;
use crate::module::mutually_exclusive;
use crate::template::Dialect;
use crate::value::{Map, Value};

pub const TRAITS: Traits = Traits { expression: Some("var"), is_message: true, ..Traits::NONE };

/// Show a message or a variable.
///
/// ```yaml
/// - debug: {var: ansible_facts.kernel}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Debug {
    /// What to show; `Hello world!` by default.
    msg: Option<Value>,
    /// An expression to show, written without braces.
    var: Option<Value>,
    /// Show it only with at least this many `-v`.
    #[serde(default)]
    verbosity: i64,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let debug: Debug = call.parameters()?;
    mutually_exclusive(&[("msg", debug.msg.is_some()), ("var", debug.var.is_some())])?;
    if debug.verbosity > i64::from(call.verbosity) {
        return Ok(Map::new()
            .with("skipped_reason", "Verbosity threshold not met.")
            .with("skipped", true));
    }
    let (key, shown) = match call.args.get("var").filter(|var| var.is_truthy()) {
        None => {
            ("msg".into(), call.args.get("msg").cloned().unwrap_or_else(|| "Hello world!".into()))
        }
        // A node's text is no expression. 2.19 fails the task for it; 2.18 shows the text.
        Some(Value::Str(text)) if !text.is_trusted() && call.dialect == Dialect::V218 => {
            (text.to_string(), text.into())
        }
        Some(Value::Str(source)) => match call.renderer.expression(source) {
            Ok(value) => (source.to_string(), value),
            Err(error) if error.undefined => {
                (source.to_string(), undefined(call, &error.diagnostic.message))
            }
            Err(error) => return Err(error.diagnostic.at(call.position).into()),
        },
        Some(value) => (value.to_string(), value.clone()),
    };
    Ok(Map::new().with(key, shown).with("failed", false).with(flags::ALWAYS_SHOWN, true))
}

fn undefined(call: &Call, cause: &str) -> Value {
    match call.dialect {
        Dialect::V218 if call.verbosity == 0 => "VARIABLE IS NOT DEFINED!".into(),
        Dialect::V218 => format!("VARIABLE IS NOT DEFINED!: {cause}").into(),
        _ => format!("<< error 1 - {cause} >>").into(),
    }
}
