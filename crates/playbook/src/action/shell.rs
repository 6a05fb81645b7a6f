use crate::action::{Call, Result};
use crate::value::Map;

/// Gives the `shell` module the host's own shell.
pub async fn run(call: &Call<'_>) -> Result<Map> {
    let mut args = call.args.clone();
    if !call.has("executable") {
        args.extend(
            call.renderer.variable("ansible_shell_executable")?.map(|shell| ("executable", shell)),
        );
    }
    call.run_module("shell", args).await
}
