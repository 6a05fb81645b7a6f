//! Modules that are not native: what kind each is, and how it is sent to a node.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::Bridge;
use crate::action::{self, Call};
use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::module::{FOREIGN, split_words};
use crate::template::Renderer;
use crate::transport::Payload;
use crate::value::{Map, Position, Text, Value};

const LAUNCHER: &str = include_str!("launcher.py");
/// Where Ansible looks for a node's Python, in order.
const PYTHONS: [&str; 8] = [
    "python3.13",
    "python3.12",
    "python3.11",
    "python3.10",
    "python3.9",
    "python3.8",
    "/usr/bin/python3",
    "python3",
];

/// How a module expects to be given its arguments. The names are those of `module::foreign`.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Style {
    /// Built on Ansible's `module_utils`.
    Python,
    Binary,
    JsonFile,
    JsonInline,
    KeyValueFile,
}

pub struct ForeignModule {
    name: String,
    path: PathBuf,
    /// The first task that uses it.
    pub(super) position: Position,
    style: Style,
    /// The words of its `#!` line.
    shebang: Vec<String>,
    payload: OnceLock<Result<Payload>>,
}

impl ForeignModule {
    pub(super) fn inspect(name: &str, path: PathBuf, position: &Position) -> Result<Self> {
        let content = loader::read(&path)?;
        let source = String::from_utf8_lossy(&content);
        let style = if content.iter().take(1024).any(|&byte| byte < 7) {
            Style::Binary
        } else if source.lines().any(imports_module_utils) {
            Style::Python
        } else if source.contains(crate::module::INLINE_ARGUMENTS) {
            Style::JsonInline
        } else if source.contains("WANT_JSON") {
            Style::JsonFile
        } else {
            Style::KeyValueFile
        };
        let first_line = source.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        let shebang = first_line
            .strip_prefix("#!")
            .and_then(|line| split_words(line).ok())
            .unwrap_or_default();
        if shebang.is_empty() && !matches!(style, Style::Python | Style::Binary) {
            return Err(Diagnostic::new(format!("module ({name}) is missing interpreter line"))
                .hint(format!("start {} with #!", path.display())));
        }
        let (name, position) = (name.to_owned(), position.clone());
        Ok(Self { name, path, position, style, shebang, payload: OnceLock::new() })
    }

    /// Whether it needs ansible-core on the controller and Python on the node.
    pub fn is_python(&self) -> bool {
        self.style == Style::Python
    }

    pub(super) fn title(&self) -> String {
        format!("the Python module '{}'", self.name)
    }

    fn payload(&self, bridge: &Bridge) -> Result<Payload> {
        let package = || {
            if !self.is_python() {
                return Ok(Payload::File(self.path.clone()));
            }
            let name = self.name.rsplit('.').next();
            let request = json!({ "operation": "package_module", "name": name, "path": self.path, "launcher": LAUNCHER });
            let archive =
                BASE64_STANDARD.decode(bridge.request(&self.title(), &request, None)?.to_string());
            archive
                .map(|bytes| Payload::Bytes(bytes.into()))
                .map_err(|it| Diagnostic::new(it.to_string()))
        };
        self.payload.get_or_init(package).clone()
    }

    /// The command lines that could run it, of which the node takes the first that it has.
    fn interpreters(&self, call: &Call<'_>, node: &Renderer) -> Result<Vec<Vec<String>>> {
        let (program, arguments) = match self.shebang.split_first() {
            _ if self.style == Style::Binary => return Ok(Vec::new()),
            Some((program, arguments)) => (program.as_str(), arguments),
            None => ("python", &[][..]),
        };
        let language = program.rsplit('/').next().unwrap_or(program);
        let chosen =
            node.variable(&format!("ansible_{language}_interpreter"))?.filter(Value::is_truthy);
        let configured =
            call.config.settings.text("INTERPRETER_PYTHON").filter(|_| language == "python");
        let programs = match chosen.map(|it| it.to_string()).as_deref().or(configured) {
            Some("auto" | "auto_silent" | "auto_legacy" | "auto_legacy_silent") => {
                match node.variable("ansible_interpreter_python_fallback")? {
                    Some(Value::List(names)) => {
                        names.iter().map(|name| vec![name.to_string()]).collect()
                    }
                    _ => PYTHONS.map(|name| vec![name.to_owned()]).to_vec(),
                }
            }
            Some(line) => {
                vec![split_words(line)?]
            }
            None => vec![vec![program.to_owned()]],
        };
        Ok(programs.into_iter().map(|words| [&words, arguments].concat()).collect())
    }

    /// `node` has the variables of the host that is connected to, which is the delegate if any.
    pub async fn run(
        self: &Arc<Self>,
        bridge: &Arc<Bridge>,
        call: &Call<'_>,
        node: &Renderer,
    ) -> action::Result<Map> {
        let (module, packager) = (self.clone(), bridge.clone());
        let payload = tokio::task::spawn_blocking(move || module.payload(&packager))
            .await
            .unwrap_or_else(|error| Err(Diagnostic::new(error.to_string())))
            .map_err(|error| error.at(call.position))?;
        let version = if self.is_python() { bridge.ansible_version() } else { None };
        let mut arguments = call.args.clone();
        arguments.extend([
            ("_ansible_check_mode", Value::from(call.check_mode)),
            ("_ansible_diff", call.diff.into()),
            // Otherwise the module writes its arguments to the node's system log.
            ("_ansible_no_log", true.into()),
            ("_ansible_module_name", self.name.as_str().into()),
            ("_ansible_verbosity", call.verbosity.into()),
        ]);
        arguments.extend(version.map(|version| ("_ansible_version", version)));
        let style = match self.style {
            Style::Python => "python",
            Style::Binary | Style::JsonFile => "json_file",
            Style::JsonInline => "json_inline",
            Style::KeyValueFile => "key_value_file",
        };
        let job = Map::new()
            .with("name", Text::from(self.name.as_str()))
            .with("style", style)
            .with("interpreters", self.interpreters(call, node)?)
            .with("arguments", arguments);
        call.run_with(FOREIGN, job, vec![payload]).await
    }
}

fn imports_module_utils(line: &str) -> bool {
    let line = line.trim_start();
    let Some(imported) = line.strip_prefix("from ").or_else(|| line.strip_prefix("import ")) else {
        return line.contains("<<INCLUDE_ANSIBLE_MODULE_COMMON>>");
    };
    let package = imported.split_whitespace().next().unwrap_or_default();
    ["ansible.", "ansible_collections.", ".."].iter().any(|root| package.starts_with(root))
        && package.split('.').any(|part| part == "module_utils")
}
