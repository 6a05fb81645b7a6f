//! The agent is the program that runs on a node. It reads requests from the controller on standard
//! input, runs a module for each job, and writes replies to standard output. There is one agent for
//! each connection and become user. `docs/connections.md` has the start-up and the messages.
//!
//! # Terms
//!
//! - Job: one run of one module, with an id that the controller chose.
//! - Spool: a private folder with one record for each job. It outlives the agent and the
//!   connection.
//! - Claim: the attempt to create and lock a job's record. Whoever succeeds runs the job.
//! - Lease: the agent's right to start jobs. It ends when the controller may have given the agent
//!   up.
//! - Offer: a file of the controller's, described by size and digest, that a job may ask for.
//! - Supervisor: the detached parent of an isolated job. It enforces the timeout and cancellation.
//! - Worker: the supervisor's child, in which the module of an isolated job runs.
//!
//! A quick module runs on a thread of the agent. A job is *isolated* in processes of its own if it
//! has `timeout` or `async`, or if its module asks for that, as `command` does.
//!
//! # Invariants
//!
//! - A job starts only after a claim, and only while the lease holds. An agent that finds the
//!   record taken follows it to its result. A quick job in check mode changes nothing, and needs no
//!   record.
//! - An isolated job goes on when the agent or the connection is gone. If its record is unlocked
//!   and has no result, the outcome is reported as unknown, and the job is not started again.
//! - A result is kept until the controller releases it, or for seven days. A quick job that changed
//!   nothing is forgotten at once, since running it again does no harm.
//! - Jobs share the process, so a module never changes its folder, umask or environment.
//! - A job's arguments are never stored, and no child inherits the connection's descriptors.
//!
//! # Example
//!
//! The controller sends `Start` for `command: systemctl restart sshd`. `server.rs` gives the job a
//! thread, `job.rs` claims its record, and `isolated.rs` starts a supervisor, which forks a worker.
//! If the connection now breaks, the agent leaves, but the worker goes on and writes its result to
//! the record. The controller connects again and sends the same `Start` to a new agent. That one
//! finds the record taken, reads the output and the result from it, and replies with `Done`.

mod channel;
mod escalate;
mod isolated;
mod job;
mod lease;
mod login_session;
mod lone_task;
mod outbox;
mod process;
mod server;
mod supervisor;
mod thread_pool;
mod worker;

use muster_base::{protocol, spool, sys, value};
use muster_kube as kube;
use muster_modules as module;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

pub use process::pin_name_services;

use crate::kube::steps::backup_timer::TASK_ARGUMENT;
use crate::protocol::AGENT_ARGUMENT;

/// Every native module: Ansible's, and those of `muster.kube`.
pub const MODULES: module::Registry =
    module::Registry(&[&crate::module::MODULES, &crate::kube::registry::MODULES]);

/// Runs the agent with the arguments that follow the program's name.
pub fn main(arguments: Vec<OsString>) -> ExitCode {
    pin_name_services();
    // Both binaries take this argument, so a caller need not know which of them it starts.
    let arguments = arguments.strip_prefix(&[AGENT_ARGUMENT.into()]).unwrap_or(&arguments);
    let result = match arguments {
        [] => server::serve(),
        [role, record] if role == supervisor::ARGUMENT => supervisor::run(Path::new(record)),
        [role, module, parameters @ ..] if role == TASK_ARGUMENT => {
            lone_task::run(module, parameters)
        }
        _ => Err(io::Error::other("this program is started by muster, not by hand")),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            let _ = writeln!(io::stderr(), "muster agent: {error}");
            ExitCode::FAILURE
        }
    }
}
