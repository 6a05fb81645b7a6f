//! Lookups that run a command on the controller.

use std::io::{ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, poll};
use nix::unistd::Pid;

use super::{Lookup, Request, Table};
use crate::diagnostic::{Class, Diagnostic};
use crate::sys::kill_tree;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::files::base_folder;
use crate::template::limits;
use crate::template::python::{Data, binary};
use crate::value::bytes;

/// How often a command that is silent makes way for an interrupt.
const POLL_MILLISECONDS: u16 = 50;
/// For a command that has closed its output, and so is nearly always about to end.
const EXIT_POLL: Duration = Duration::from_micros(200);
const CHUNK_BYTES: usize = 64 << 10;

pub const LOOKUPS: Table = &[("pipe", Lookup::External(pipe)), ("lines", Lookup::External(lines))];

fn outputs(request: &Request<'_>, lookup: &str) -> Outcome<Vec<String>> {
    let folder = base_folder(request.context)?;
    let run = |term: &Data| {
        let line = term.show()?;
        let mut command = Command::new("/bin/sh");
        command
            .arg("-c")
            .arg(bytes::for_system(line.as_str().as_ref()))
            .current_dir(&folder)
            .stdin(Stdio::null());
        let mut child = command.stdout(Stdio::piped()).spawn().map_err(Fault::new)?;
        let (output, status) = run_to_its_end(&mut child).inspect_err(|_| {
            kill_tree(Pid::from_raw(child.id() as i32));
            let _ = child.wait();
        })?;
        if status.signal() == Some(libc::SIGINT) {
            // Ctrl-C reaches the command too, and may end it before muster has heard the signal.
            thread::sleep(Duration::from_millis(POLL_MILLISECONDS.into()));
            heed_interrupt()?;
        }
        if !status.success() {
            fail!("lookup_plugin.{lookup}({line}) returned {}", status.code().unwrap_or(-1));
        }
        binary::decode(&output, "utf-8")
    };
    request.terms.iter().map(run).collect()
}

fn run_to_its_end(child: &mut Child) -> Outcome<(Vec<u8>, ExitStatus)> {
    let (mut output, mut chunk) = (Vec::new(), vec![0; CHUNK_BYTES]);
    while let Some(stdout) = &mut child.stdout {
        heed_interrupt()?;
        if poll(&mut [PollFd::new(stdout.as_fd(), PollFlags::POLLIN)], POLL_MILLISECONDS) != Ok(1) {
            continue;
        }
        match stdout.read(&mut chunk) {
            Ok(0) => child.stdout = None,
            Ok(length) => {
                limits::check_size((output.len() + length) as u128)?;
                output.extend_from_slice(&chunk[..length]);
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(Fault::new(error)),
        }
    }
    loop {
        if let Some(status) = child.try_wait().map_err(Fault::new)? {
            return Ok((output, status));
        }
        heed_interrupt()?;
        thread::sleep(EXIT_POLL);
    }
}

fn heed_interrupt() -> Outcome<()> {
    if limits::is_interrupted() {
        Err(Diagnostic { class: Class::Interrupted, ..Diagnostic::new("interrupted") }.into())
    } else {
        Ok(())
    }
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
