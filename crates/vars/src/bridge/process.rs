//! The one Python process on the controller, and the conversation with it.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value as Json, json};

use super::wire;
use crate::config::paths;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::loader;
use crate::value::bytes;
use crate::value::{Text, Value};

const NEWEST_TESTED: [u32; 2] = [2, 22];
const SCRIPT: &str = include_str!("controller.py");
/// Reads the script from standard input. With `-c`, Python would import from the current folder.
const BOOTSTRAP: &str = "exec(compile(__import__('json').loads(input()), 'muster-bridge', 'exec'))";
const WITHOUT_CURRENT_FOLDER: &str = "import sys; sys.path = [p for p in sys.path if p]";
pub const HOW_TO_INSTALL: &str =
    "install it with 'pipx install ansible-core', or set MUSTER_PYTHON to a Python that has it";

/// The variables that a plugin may ask for while it runs. A path is a name, or leads into `hostvars`.
pub trait Variables {
    fn get(&self, path: &[Text]) -> Result<Option<Variable>>;
    fn names(&self, path: &[Text]) -> Vec<Text>;
}

pub enum Variable {
    Value(Value),
    /// A mapping whose entries are fetched one by one.
    Scope,
}

/// The controller's Python, ready to run `code`.
pub fn python(code: &str) -> Result<Command> {
    let program =
        paths::controller_python().ok_or_else(|| Diagnostic::new("there is no python3 here"))?;
    let mut command = Command::new(program);
    command.arg("-c").arg(format!("{WITHOUT_CURRENT_FOLDER}; {code}")).env("PYTHONUTF8", "1");
    Ok(command)
}

/// A new release may move a duty to the controller, as 2.22 did with hiding secrets.
fn warn_if_untested(version: &str) {
    let release: Vec<u32> = version.split('.').take(2).map_while(|it| it.parse().ok()).collect();
    if release.as_slice() > NEWEST_TESTED.as_slice() {
        let [major, minor] = NEWEST_TESTED;
        let message = format!(
            "ansible-core {version} is newer than {major}.{minor}, the latest that muster was tested \
             with; its modules may show values that they mark no_log"
        );
        let hint = "set no_log on tasks that take secrets, or name an older one in MUSTER_PYTHON";
        diagnostic::warn(Diagnostic::new(message).hint(hint));
    }
}

pub struct Process {
    streams: RefCell<Streams>,
    pub ansible_version: String,
}

struct Streams {
    child: Child,
    replies: BufReader<ChildStdout>,
    /// Whatever Python has printed. A file cannot fill up and block it, as a pipe can.
    printed: File,
}

impl Process {
    pub fn start() -> Result<Self> {
        let mut command = python(BOOTSTRAP)?;
        let program = Path::new(command.get_program()).to_owned();
        let mut spawn = || -> io::Result<Streams> {
            let printed = tempfile::NamedTempFile::new()?;
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(printed.reopen()?);
            let mut child = command.env("ANSIBLE_FORCE_COLOR", "0").spawn()?;
            let replies = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
            Ok(Streams { child, replies, printed: printed.into_file() })
        };
        let streams = spawn().map_err(|error| loader::cannot("run", &program, &error))?;
        let mut process = Self { streams: streams.into(), ansible_version: String::new() };
        process.send(&SCRIPT.into())?;
        // Until the script says that it is ready, `input()` would swallow the next line as well.
        process.receive()?;
        let version = process.request(&json!({ "operation": "start" }), None).map_err(|error| {
            Diagnostic::new(format!("{} cannot load it: {}", program.display(), error.message))
        })?;
        process.ansible_version = version.to_string();
        warn_if_untested(&process.ansible_version);
        Ok(process)
    }

    /// Rendering a variable for a plugin may call another plugin, and so come back here.
    pub fn request(&self, request: &Json, variables: Option<&dyn Variables>) -> Result<Value> {
        self.send(request)?;
        loop {
            let message = self.receive()?;
            if let Some(value) = message.get("value") {
                return Ok(wire::decode(value));
            } else if let Some(failure) = message.get("failure") {
                return Err(Diagnostic::new(failure.to_string()));
            }
            self.send(
                &variables.map_or_else(|| json!({}), |variables| answer(&message, variables)),
            )?;
        }
    }

    fn send(&self, message: &Json) -> Result<()> {
        let mut streams = self.streams.borrow_mut();
        let line = bytes::to_json_escapes(format!("{message}\n"));
        let sent = streams.child.stdin.as_mut().map(|input| input.write_all(line.as_bytes()));
        sent.and_then(io::Result::ok).ok_or_else(|| streams.ended())
    }

    fn receive(&self) -> Result<Value> {
        let mut streams = self.streams.borrow_mut();
        let mut line = String::new();
        if streams.replies.read_line(&mut line).unwrap_or(0) == 0 {
            return Err(streams.ended());
        }
        let printed = streams.take_printed();
        for warning in printed.split("[WARNING]:").map(str::trim).filter(|text| !text.is_empty()) {
            diagnostic::warn(Diagnostic::new(warning));
        }
        serde_json::from_str(&bytes::from_json_escapes(&line))
            .map_err(|error| Diagnostic::new(format!("cannot read the plugin's result: {error}")))
    }
}

fn answer(question: &Value, variables: &dyn Variables) -> Json {
    let path = |name| -> Option<Vec<Text>> {
        Some(question.get(name)?.as_list()?.iter().map(|step| step.to_string().into()).collect())
    };
    if let Some(path) = path("names") {
        return json!({ "value": wire::encode(&variables.names(&path).into()) });
    }
    match variables.get(&path("variable").unwrap_or_default()) {
        Ok(Some(Variable::Value(value))) => json!({ "value": wire::encode(&value) }),
        Ok(Some(Variable::Scope)) => json!({ "scope": true }),
        Ok(None) => json!({}),
        Err(error) => json!({ "failure": error.to_string() }),
    }
}

impl Streams {
    fn take_printed(&mut self) -> String {
        let mut bytes = Vec::new();
        self.printed
            .read_to_end(&mut bytes)
            .map_or_else(|_| String::new(), |_| String::from_utf8_lossy(&bytes).into())
    }

    fn ended(&mut self) -> Diagnostic {
        let status =
            self.child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
        let printed = self.take_printed();
        let last_words = printed.trim().lines().last().map(|line| format!(": {line}"));
        Diagnostic::new(format!("Python ended with {status}{}", last_words.unwrap_or_default()))
    }
}

/// Waiting closes Python's input, at which it removes its temporary files and exits.
impl Drop for Streams {
    fn drop(&mut self) {
        let _ = self.child.wait();
    }
}
