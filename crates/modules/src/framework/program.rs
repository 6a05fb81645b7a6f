//! Running the node's programs.

use std::ffi::OsStr;
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use super::capture::{self, Captured, NO_LIMIT, OUTPUT_LIMIT};
use super::{Failure, Node, Result};
use crate::protocol::Stream;
use crate::sys::programs::{locate, search_path};
use crate::sys::shell_quote;
use crate::value::bytes::{self, IntoBytes};

impl Node<'_> {
    /// Looks on the task's `PATH`, then in the `sbin` folders.
    pub fn find_program(&self, name: &str) -> Option<PathBuf> {
        locate(name, &self.job().environment)
    }

    /// A program that the module needs, in the C locale so that its output can be parsed.
    pub fn program(&self, name: impl AsRef<OsStr>) -> Result<Program<'_>> {
        let name = name.as_ref().to_string_lossy();
        let path = self.find_program(&name).ok_or_else(|| {
            let folders = search_path(&self.job().environment);
            Failure::new(format!(
                "Failed to find required executable \"{name}\" in paths: {folders}"
            ))
        })?;
        let program = Program::new(self, self.command(path));
        Ok(program.env("LC_ALL", "C").env("LANG", "C").env("LANGUAGE", "C"))
    }
}

#[must_use]
pub struct Program<'a> {
    node: &'a Node<'a>,
    command: Command,
    input: Option<Vec<u8>>,
    is_live: bool,
}

/// How a program ended. Its text may hold stray bytes.
#[derive(Clone, Debug, Default)]
pub struct Output {
    /// The exit status, or minus the signal that ended it.
    pub rc: i32,
    pub stdout: String,
    pub stderr: String,
    /// How many bytes were left out of the middle of output that passed the limit.
    pub dropped: u64,
}

impl<'a> Program<'a> {
    /// A command exactly as it was set up: with the node's locale, and not looked for in `sbin`.
    pub fn new(node: &'a Node<'a>, command: Command) -> Self {
        Self { node, command, input: None, is_live: false }
    }

    pub fn arg(self, argument: impl AsRef<OsStr>) -> Self {
        self.args([argument])
    }

    pub fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        for argument in arguments {
            self.command.arg(bytes::for_system(argument.as_ref()));
        }
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, bytes::for_system(value.as_ref()));
        self
    }

    pub fn in_folder(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    pub fn umask(mut self, mask: u32) -> Self {
        let mask = nix::sys::stat::Mode::from_bits_truncate(mask as libc::mode_t);
        let set = move || {
            nix::sys::stat::umask(mask);
            Ok(())
        };
        // SAFETY: `umask` is safe to call between fork and exec, and the closure allocates nothing.
        unsafe { self.command.pre_exec(set) };
        self
    }

    /// What the program reads from standard input. Secrets go here, never in arguments.
    pub fn input(mut self, content: impl IntoBytes) -> Self {
        self.input = Some(content.into_bytes());
        self
    }

    /// Shows the output on the controller while the program runs.
    pub fn live(mut self) -> Self {
        self.is_live = true;
        self
    }

    /// Runs the program, and fails unless it exits with 0.
    pub fn run(self) -> Result<Output> {
        let line = self.command_line();
        let output = self.output()?;
        if output.rc == 0 {
            return Ok(output);
        }
        let message = format!("'{line}' failed with status {}: {}", output.rc, output.complaint());
        Err(output.failure(message).with("cmd", line))
    }

    /// Runs the program, whatever its exit status. Output past the limit is a failure, since what
    /// is left cannot be parsed.
    pub fn output(self) -> Result<Output> {
        let line = self.command_line();
        let output = self.bounded_output();
        let output =
            output.map_err(|error| Failure::because(format!("cannot run '{line}'"), error))?;
        if output.dropped > 0 {
            return Err(Failure::new(format!("'{line}' printed more than can be kept")));
        }
        Ok(output)
    }

    /// Runs the program, keeping the start and the end of output that passes the limit.
    pub fn bounded_output(self) -> io::Result<Output> {
        let (status, captured) = self.capture(OUTPUT_LIMIT)?;
        let [(stdout, dropped), (stderr, also_dropped)] = captured.map(Captured::into_text);
        Ok(Output {
            rc: status.code().unwrap_or_else(|| -status.signal().unwrap_or_default()),
            dropped: dropped + also_dropped,
            stdout,
            stderr,
        })
    }

    /// Runs a program whose output is data for muster, and so is kept whole however long it is.
    /// A failure is the program's own complaint, without the command line.
    pub fn stdout(self) -> Result<String> {
        let name = self.path().display().to_string();
        let (status, captured) = self
            .capture(NO_LIMIT)
            .map_err(|error| Failure::because(format!("cannot run {name}"), error))?;
        let [(stdout, _), (stderr, _)] = captured.map(Captured::into_text);
        if status.success() {
            return Ok(stdout);
        }
        Err(match stderr.trim() {
            "" => Failure::because(name, status),
            complaint => Failure::new(complaint),
        })
    }

    fn capture(mut self, limit: usize) -> io::Result<(ExitStatus, [Captured; 2])> {
        if self.input.is_some() {
            self.command.stdin(Stdio::piped());
        }
        let mut child = self.command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let show = |stream: Stream, bytes: &[u8]| {
            if self.is_live {
                self.node.channel().output(stream, bytes);
            }
        };
        let captured = capture::exchange(&mut child, &self.input.unwrap_or_default(), limit, &show);
        let status = child.wait()?;
        Ok((status, captured?))
    }

    /// For what the builder does not offer, such as streaming to or from the program.
    pub fn command_mut(&mut self) -> &mut Command {
        &mut self.command
    }

    pub fn path(&self) -> &Path {
        Path::new(self.command.get_program())
    }

    /// The command as a shell would take it.
    pub fn command_line(&self) -> String {
        let words = std::iter::once(self.command.get_program()).chain(self.command.get_args());
        words.map(|word| shell_quote(&word.to_string_lossy())).collect::<Vec<_>>().join(" ")
    }
}

impl Output {
    pub fn succeeded(&self) -> bool {
        self.rc == 0
    }

    /// Standard error, or standard output where that is all there is.
    pub fn complaint(&self) -> &str {
        let stderr = self.stderr.trim();
        if stderr.is_empty() { self.stdout.trim() } else { stderr }
    }

    /// Fails, with the program's own complaint as the message, unless it exited with 0.
    pub fn require_success(&self) -> Result<()> {
        if self.succeeded() { Ok(()) } else { Err(self.failure(self.complaint())) }
    }

    /// A failure that carries `rc`, `stdout` and `stderr`.
    pub fn failure(&self, message: impl Into<String>) -> Failure {
        let failure = Failure::new(message).with("rc", self.rc);
        failure.with("stdout", &self.stdout).with("stderr", &self.stderr)
    }
}

/// A task's `umask` parameter.
pub fn parse_umask(digits: &str) -> Result<u32> {
    u32::from_str_radix(digits, 8).map_err(|_| Failure::new("umask must be an octal integer"))
}
