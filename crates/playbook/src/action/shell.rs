use crate::action::{Call, Result};
use crate::sys::Failure;
use crate::value::{Map, Value};

/// Gives the `shell` module the host's own shell.
pub async fn run(call: &Call<'_>) -> Result<Map> {
    if call.args.contains("expand_argument_vars") {
        let message = "Unsupported parameters for (shell) module: expand_argument_vars";
        return Err(Failure::new(message).into());
    }
    let mut args = call.args.clone();
    if !call.has("executable") {
        args.extend(chosen(call)?.map(|shell| ("executable", shell)));
    }
    call.run_module("shell", args).await
}

/// The shell that a variable or the setting `executable` puts in the place of `/bin/sh`.
pub fn chosen(call: &Call<'_>) -> Result<Option<Value>> {
    let settings = &call.config.settings;
    let configured =
        || settings.get("DEFAULT_EXECUTABLE").filter(|_| settings.is_set("DEFAULT_EXECUTABLE"));
    Ok(call.renderer.variable("ansible_shell_executable")?.or_else(|| configured().cloned()))
}
