//! Lookups that run a command on the controller.

use std::process::{Command, Stdio};

use super::{Lookup, Request, Table};
use crate::template::error::{Fault, Outcome, fail};
use crate::template::files::base_folder;
use crate::template::python::{Data, string};

pub const LOOKUPS: Table = &[("pipe", Lookup::Outside(pipe)), ("lines", Lookup::Outside(lines))];

fn outputs(request: &Request<'_>, lookup: &str) -> Outcome<Vec<String>> {
    let folder = base_folder(request.context)?;
    let run = |term: &Data| {
        let line = term.show()?;
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", &line])
            .current_dir(&folder)
            .stdin(Stdio::null())
            .stderr(Stdio::inherit());
        let output = command.output().map_err(Fault::new)?;
        if !output.status.success() {
            fail!("lookup_plugin.{lookup}({line}) returned {}", output.status.code().unwrap_or(-1));
        }
        string::decode(&output.stdout, "utf-8")
    };
    request.terms.iter().map(run).collect()
}

fn pipe(request: Request<'_>) -> Outcome<Vec<Data>> {
    Ok(outputs(&request, "pipe")?.iter().map(|output| output.trim_end().into()).collect())
}

fn lines(request: Request<'_>) -> Outcome<Vec<Data>> {
    Ok(outputs(&request, "lines")?
        .iter()
        .flat_map(|output| output.lines())
        .map(Data::from)
        .collect())
}
