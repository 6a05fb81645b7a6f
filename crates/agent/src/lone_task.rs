//! Running one module with no controller, as the timer of backups does.

use std::ffi::OsString;
use std::io::{self, Read, Write};

use crate::MODULES;
use crate::module::{Channel, Node};
use crate::protocol::{Job, Stream};
use crate::value::Value;

struct NoController;

impl Channel for NoController {
    fn receive(&self, _offer: usize, _into: &mut dyn Write) -> io::Result<()> {
        Err(io::ErrorKind::NotConnected.into())
    }

    fn send(&self, _from: &mut dyn Read) -> io::Result<()> {
        Err(io::ErrorKind::NotConnected.into())
    }

    fn output(&self, _stream: Stream, _bytes: &[u8]) {}
}

/// Each parameter is `NAME=VALUE`. It prints the result as JSON, and fails if the module did.
pub fn run(module: &OsString, parameters: &[OsString]) -> io::Result<()> {
    let mut job = Job { module: module.to_string_lossy().into(), ..Job::default() };
    for parameter in parameters {
        let pair = parameter.to_str().and_then(|pair| pair.split_once('='));
        let (name, value) = pair.ok_or_else(|| io::Error::other("a parameter is NAME=VALUE"))?;
        job.args.insert(name, value);
    }
    let entry =
        MODULES.find(&job.module).ok_or_else(|| io::Error::other("there is no such module"))?;
    let result = entry.run(&Node::new(&job, &NoController));
    writeln!(io::stdout(), "{}", serde_json::to_string(&result)?)?;
    match result.get("failed").is_some_and(Value::is_truthy) {
        true => Err(io::Error::other(format!("{} failed", job.module))),
        false => Ok(()),
    }
}
