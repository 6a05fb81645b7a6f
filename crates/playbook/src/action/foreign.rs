//! Sends a module that is not native to the node, with the interpreters that could run it.

use std::sync::Arc;

use super::Call;
use crate::bridge::{Bridge, Code, ForeignModule, Style};
use crate::diagnostic::{Diagnostic, Result};
use crate::module::FOREIGN;
use crate::sys::split_words;
use crate::template::Renderer;
use crate::transport::Payload;
use crate::value::{Map, Text, Value};

/// Where a node's Python is looked for, for a script that needs no ansible-core.
const PYTHONS: [&str; 9] = [
    "python3.13",
    "python3.12",
    "python3.11",
    "python3.10",
    "python3.9",
    "python3.8",
    "/usr/bin/python3",
    "python3",
    "/usr/libexec/platform-python",
];

/// The command lines that could run it, of which the node takes the first that it has.
fn interpreters(
    module: &ForeignModule,
    bridge: &Bridge,
    call: &Call<'_>,
    node: &Renderer,
) -> Result<Vec<Vec<String>>> {
    let (program, arguments) = match module.shebang.split_first() {
        _ if module.style == Style::Binary => return Ok(Vec::new()),
        Some((program, arguments)) => (program.as_str(), arguments),
        None => ("python", &[][..]),
    };
    let language = program.rsplit('/').next().unwrap_or(program);
    let chosen =
        node.variable(&format!("ansible_{language}_interpreter"))?.filter(Value::is_truthy);
    let configured =
        if language == "python" { call.config.settings.text("INTERPRETER_PYTHON") } else { None };
    let programs = match chosen.map(|it| it.to_string()).as_deref().or(configured) {
        Some("auto" | "auto_silent" | "auto_legacy" | "auto_legacy_silent") => {
            let names = match node.variable("ansible_interpreter_python_fallback")? {
                Some(names @ Value::List(_)) => names,
                _ if module.is_python() => bridge.node_pythons()?,
                _ => PYTHONS.into_iter().collect(),
            };
            names.one_or_many().iter().map(|name| vec![name.to_string()]).collect()
        }
        Some(line) => {
            vec![split_words(line)?]
        }
        None => vec![vec![program.to_owned()]],
    };
    Ok(programs.into_iter().map(|words| [&words, arguments].concat()).collect())
}

/// True from ansible-core 2.21 on. An earlier one refuses the question.
fn asks_before_giving_invocation(version: &str) -> bool {
    version.split('.').map_while(|part| part.parse::<u32>().ok()).ge([2, 21])
}

/// `node` has the variables of the host that is connected to, which is the delegate if any.
pub async fn run(
    module: &Arc<ForeignModule>,
    bridge: &Arc<Bridge>,
    call: &Call<'_>,
    node: &Renderer,
) -> super::Result<Map> {
    let (packaged, packager) = (module.clone(), bridge.clone());
    let code = tokio::task::spawn_blocking(move || packaged.code(&packager))
        .await
        .unwrap_or_else(|error| Err(Diagnostic::new(error.to_string())))
        .map_err(|error| error.at(call.position))?;
    let payload = match code {
        Code::File(path) => Payload::File(path),
        Code::Archive(bytes) => Payload::Bytes(bytes),
    };
    let version = if module.is_python() { bridge.ansible_version() } else { None };
    let mut arguments = call.args.clone();
    arguments.extend([
        ("_ansible_check_mode", Value::from(call.check_mode)),
        ("_ansible_diff", call.diff.into()),
        // Otherwise the module writes its arguments to the node's system log.
        ("_ansible_no_log", true.into()),
        ("_ansible_module_name", module.name.as_str().into()),
        ("_ansible_verbosity", call.verbosity.into()),
    ]);
    if version.as_deref().is_some_and(asks_before_giving_invocation) {
        arguments.insert("_ansible_inject_invocation", true);
    }
    arguments.extend(super::shell::chosen(call)?.map(|shell| ("_ansible_shell_executable", shell)));
    arguments.extend(version.map(|version| ("_ansible_version", version)));
    let style = match module.style {
        Style::Python => "python",
        Style::Binary | Style::JsonFile => "json_file",
        Style::JsonInline => "json_inline",
        Style::KeyValueFile => "key_value_file",
    };
    let job = Map::new()
        .with("name", Text::from(module.name.as_str()))
        .with("style", style)
        .with("interpreters", interpreters(module, bridge, call, node)?)
        .with("arguments", arguments);
    call.run_with(FOREIGN, job, vec![payload]).await
}
