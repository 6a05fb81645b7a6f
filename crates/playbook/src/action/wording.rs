//! Ansible's words for a template that fails in a task. Playbooks match on them in `msg`.

use crate::diagnostic::Diagnostic;
use crate::template::{self, Dialect, Renderer};
use crate::value::Value;

/// Evaluates one entry of `when`, `until`, `that` or their like.
pub fn condition(condition: &Value, renderer: &Renderer) -> template::Result<bool> {
    renderer.condition(condition).map_err(|error| {
        let failed = format!("The conditional check '{condition}' failed. The error was: ");
        let start = match renderer.dialect() {
            Dialect::V218 if error.undefined => {
                format!("{failed}error while evaluating conditional ({condition}): ")
            }
            Dialect::V218 => failed,
            _ if error.undefined => "Error while evaluating conditional: ".into(),
            _ => String::new(),
        };
        template::Error { diagnostic: after(&start, error.diagnostic), ..error }
    })
}

pub fn in_argument(
    error: template::Error,
    module: &str,
    name: &Value,
    dialect: Dialect,
) -> Diagnostic {
    let start = match dialect {
        Dialect::V218 if error.undefined => {
            "The task includes an option with an undefined variable.. ".into()
        }
        Dialect::V218 => String::new(),
        _ => {
            let collection = if module.contains('.') { "" } else { "ansible.builtin." };
            format!(
                "Finalization of task args for '{collection}{module}' failed: Error while \
                 resolving value for '{name}': "
            )
        }
    };
    after(&start, error.diagnostic)
}

pub fn in_keyword(
    error: Diagnostic,
    is_undefined: bool,
    keyword: &str,
    dialect: Dialect,
) -> Diagnostic {
    let start = match dialect {
        Dialect::V218 if is_undefined => format!(
            "The field '{keyword}' has an invalid value, which includes an undefined variable.. "
        ),
        Dialect::V218 => format!("the field '{keyword}' has an invalid value: "),
        _ => format!("Error processing keyword '{keyword}': "),
    };
    after(&start, error)
}

pub fn in_template_file(error: template::Error, dialect: Dialect) -> Diagnostic {
    let is_named = dialect == Dialect::V218 && error.undefined;
    after(if is_named { "AnsibleUndefinedVariable: " } else { "" }, error.diagnostic)
}

/// The `msg` of a task that this stopped. The place and the hint go beside it, in the event.
pub fn task_message(cause: &Diagnostic, dialect: Dialect) -> String {
    let start = if dialect == Dialect::V218 { "" } else { "Task failed: " };
    format!("{start}{}", cause.message)
}

fn after(start: &str, mut error: Diagnostic) -> Diagnostic {
    error.message.insert_str(0, start);
    error.redacted()
}
