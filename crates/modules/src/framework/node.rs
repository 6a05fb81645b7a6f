//! A module's view of its job and its node. Jobs share a process, so a module never changes the
//! working folder, the umask or the environment.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::process::{Command, Stdio};

use nix::unistd::geteuid;

use crate::protocol::{Job, Stream};
use crate::sys::{path, private_folder, private_folder_in};
use crate::value::bytes;

/// A running job's line to the controller.
pub trait Channel: Send + Sync {
    /// Streams the content of the job's offer with this index.
    fn receive(&self, offer: usize, into: &mut dyn Write) -> io::Result<()>;
    /// Says which offers will be received next, in order, so that small ones can travel together.
    fn expect(&self, _offers: Vec<usize>) {}
    /// Streams content to the controller.
    fn send(&self, from: &mut dyn Read) -> io::Result<()>;
    /// Shows a program's output while it runs. The result must still carry it.
    fn output(&self, stream: Stream, bytes: &[u8]);
    /// For a job in a process of its own, the id of the agent that started it.
    fn agent(&self) -> Option<&str> {
        None
    }
}

pub struct Node<'a> {
    job: &'a Job,
    channel: &'a dyn Channel,
}

impl<'a> Node<'a> {
    pub fn new(job: &'a Job, channel: &'a dyn Channel) -> Self {
        Self { job, channel }
    }

    pub fn job(&self) -> &Job {
        self.job
    }

    /// Whether the run follows ansible-core 2.`minor` or a later release.
    pub fn follows(&self, minor: u8) -> bool {
        self.job.ansible_version >= [2, minor]
    }

    pub fn channel(&self) -> &dyn Channel {
        self.channel
    }

    /// A variable of the task's `environment`, or else of the agent's.
    pub fn variable(&self, name: &str) -> Option<String> {
        path::variable(name, &self.job.environment)
    }

    /// Expands `$NAME` and a leading `~`, as a [`super::NodePath`] parameter does.
    pub fn expand(&self, text: &str) -> String {
        path::expand(text, &self.job.environment)
    }

    /// A command with the task's environment and no standard input.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(bytes::for_system(program.as_ref()));
        for (name, value) in &self.job.environment {
            command.env(name, bytes::for_system(value.as_ref()));
        }
        command.stdin(Stdio::null());
        command
    }
}

/// As [`private_folder`], but in `remote_tmp` if that is set.
pub fn scratch_folder(node: &Node) -> io::Result<tempfile::TempDir> {
    in_remote_tmp(node).map_or_else(private_folder, Ok)
}

fn in_remote_tmp(node: &Node) -> Option<tempfile::TempDir> {
    let folder = node.expand(node.job.remote_tmp.as_deref()?);
    fs::DirBuilder::new().recursive(true).mode(0o700).create(&folder).ok()?;
    private_folder_in(folder.as_ref()).ok()
}

/// As [`scratch_folder`], for what is large or must be run. Without `remote_tmp` it is in the user's
/// home if it can be, since `/tmp` is often small or forbids running programs.
pub fn work_folder(node: &Node) -> io::Result<tempfile::TempDir> {
    if let Some(folder) = in_remote_tmp(node) {
        return Ok(folder);
    }
    let is_ours =
        |home: &String| fs::metadata(home).is_ok_and(|home| home.uid() == geteuid().as_raw());
    let at_home = node
        .variable("HOME")
        .filter(is_ours)
        .and_then(|home| private_folder_in(home.as_ref()).ok());
    at_home.map_or_else(private_folder, Ok)
}
