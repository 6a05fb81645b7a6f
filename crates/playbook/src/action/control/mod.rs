//! Tasks that run wholly on the controller, and `gather_facts`.

mod argument_spec;
pub mod assert;
pub mod debug;
pub mod fail;
pub mod gather_facts;
pub mod groups;
pub mod include_vars;
mod keyboard;
pub mod pause;
pub mod set_fact;
pub mod set_stats;
pub mod validate_argument_spec;

use crate::sys::Failure;
use crate::value::Value;
use crate::vars::is_valid_name;

fn check_variable_name(name: &Value) -> Result<(), Failure> {
    if name.as_str().is_some_and(is_valid_name) {
        return Ok(());
    }
    Err(Failure::new(format!(
        "The variable name '{name}' is not valid. Variables must start with a letter or underscore character, and contain only letters, numbers and underscores."
    )))
}
