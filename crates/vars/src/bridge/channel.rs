//! A conversation with one Python process: a line of JSON for each message.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;
use serde_json::{Value as Json, json};

use super::wire;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::loader::Loader;
use crate::value::{Text, Value, bytes};

/// How Python's `faulthandler` opens its report when the time is up.
const TIME_IS_UP: &str = "Timeout (";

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

pub struct Channel {
    pub socket: UnixStream,
    replies: Mutex<BufReader<UnixStream>>,
    /// Whatever Python has printed. A file cannot fill up and block it, as a pipe can.
    printed: Mutex<File>,
}

/// Python's end of a [`Channel`].
pub struct FarEnd {
    pub socket: UnixStream,
    pub printed: File,
}

impl Channel {
    pub fn new() -> io::Result<(Self, FarEnd)> {
        let ((socket, far_socket), printed) =
            (UnixStream::pair()?, tempfile::NamedTempFile::new()?);
        let far_end = FarEnd { socket: far_socket, printed: printed.reopen()? };
        let replies = BufReader::new(socket.try_clone()?).into();
        Ok((Self { socket, replies, printed: printed.into_file().into() }, far_end))
    }

    /// If Python has gone, the next [`Channel::receive`] tells of it.
    pub fn send(&self, message: &Json) -> bool {
        let line = bytes::to_json_escapes(format!("{message}\n"));
        (&self.socket).write_all(line.as_bytes()).is_ok()
    }

    /// Whether there is something to receive, or Python has gone, before the time is up.
    pub fn speaks_within(&self, time: Duration) -> bool {
        let limit = PollTimeout::try_from(time).unwrap_or(PollTimeout::MAX);
        let mut waiting = [PollFd::new(self.socket.as_fd(), PollFlags::POLLIN)];
        !self.replies.lock().buffer().is_empty() || poll(&mut waiting, limit) == Ok(1)
    }

    /// `None` if Python has gone.
    pub fn receive(&self) -> Option<Result<Value>> {
        let mut line = String::new();
        self.replies.lock().read_line(&mut line).ok().filter(|length| *length > 0)?;
        let message = serde_json::from_str(&bytes::from_json_escapes(&line));
        Some(message.map_err(|error| Diagnostic::new(format!("cannot read its result: {error}"))))
    }

    /// Python ends when it notices.
    pub fn hang_up(&self) {
        drop(self.socket.shutdown(Shutdown::Both));
    }

    pub fn warn_of_printed(&self) {
        let printed = self.take_printed();
        for warning in printed.split("[WARNING]:").map(str::trim).filter(|text| !text.is_empty()) {
            diagnostic::warn(Diagnostic::new(warning));
        }
    }

    fn take_printed(&self) -> String {
        let mut bytes = Vec::new();
        drop(self.printed.lock().read_to_end(&mut bytes));
        String::from_utf8_lossy(&bytes).into()
    }

    /// Why Python has gone, with its traceback as the hint. `ending` is what the system says.
    pub fn last_words(&self, ending: &str) -> Diagnostic {
        let printed = self.take_printed();
        let frames = printed
            .lines()
            .filter(|line| line.starts_with("  File \"") && !line.starts_with("  File \"<"));
        let frames = frames.collect::<Vec<_>>().join("\n");
        let last_line = printed.trim().lines().last().filter(|_| frames.is_empty());
        let error = Diagnostic::new(match last_line {
            _ if printed.lines().any(|line| line.starts_with(TIME_IS_UP)) => {
                "it hung, and was ended after plugin_timeout (under [muster] in ansible.cfg)".into()
            }
            Some(line) => format!("{ending}: {line}"),
            None => ending.to_owned(),
        });
        with_traceback(error, &frames)
    }
}

/// What an operation gave, if this message ends it.
pub fn outcome(message: &Value) -> Option<Result<Value>> {
    if let Some(value) = message.get("value") {
        return Some(Ok(value.clone()));
    }
    let error = Diagnostic::new(message.get("failure")?.to_string());
    let traceback = message.get("traceback").and_then(Value::as_str).unwrap_or_default();
    Some(Err(with_traceback(error, traceback)))
}

fn with_traceback(error: Diagnostic, frames: &str) -> Diagnostic {
    match frames.trim_end() {
        "" => error,
        frames => error.hint(format!("Python's traceback:\n{frames}")),
    }
}

/// Answers a plugin that wants a variable, or a vault opened.
pub fn answer(question: &Value, variables: Option<&dyn Variables>, loader: &Loader) -> Json {
    let path = |name| -> Option<Vec<Text>> {
        Some(question.get(name)?.as_list()?.iter().map(|step| step.to_string().into()).collect())
    };
    let found = match (question.get("vault"), path("names"), variables) {
        (Some(envelope), ..) => {
            let plaintext = loader.secrets().decrypt(envelope.to_string().as_bytes());
            plaintext.map(|it| Some(Variable::Value(Value::binary(it))))
        }
        (_, Some(path), _) => {
            let names = variables.map(|it| it.names(&path)).unwrap_or_default();
            Ok(Some(Variable::Value(names.into())))
        }
        (_, _, Some(variables)) => variables.get(&path("variable").unwrap_or_default()),
        _ => Ok(None),
    };
    match found {
        Ok(Some(Variable::Value(value))) => json!({ "value": wire::encode(&value) }),
        Ok(Some(Variable::Scope)) => json!({ "scope": true }),
        Ok(None) => json!({}),
        Err(error) => json!({ "failure": error.to_string() }),
    }
}
