//! What a signal does to a run. Each leaves one that can be resumed.

use std::future::pending;

use tokio::signal::unix::{Signal, SignalKind, signal};

use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Run;
use crate::event::Event;

const HOSTS_NAMED: usize = 10;

/// The first Ctrl-C lets running tasks finish, and the second ends them. A request to terminate
/// leaves them running on their nodes, which is safer than killing a command half-way.
pub async fn unless_stopped<T>(run: &Run, work: impl Future<Output = T>) -> Result<Option<T>> {
    let (mut interrupt, mut terminate) =
        (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let mut hangup = (!hangup_is_ignored()).then(|| listen(SignalKind::hangup())).transpose()?;
    let hung_up = async {
        match &mut hangup {
            Some(hangup) => hangup.recv().await,
            None => pending().await,
        }
    };
    let say = |text: &str| run.operator.tell(&Event::Note(text));
    let interrupted_twice = async {
        interrupt.recv().await;
        run.operator.interrupt();
        say(&format!(
            "\nInterrupted: starting nothing new, and waiting for running tasks. Press Ctrl-C again to end them.{}",
            running_tasks(run)
        ));
        interrupt.recv().await;
        running_tasks(run)
    };
    let terminated = async {
        tokio::select! {
            _ = terminate.recv() => running_tasks(run),
            _ = hung_up => running_tasks(run),
        }
    };
    tokio::select! {
        biased;
        tasks = interrupted_twice => {
            run.connections.cancel_jobs().await;
            say(&format!("\nEnded the running tasks.{tasks}"));
        }
        tasks = terminated => {
            run.operator.interrupt();
            say(&format!("\nTerminated: commands that have started go on running on their hosts.{tasks}"));
        }
        done = work => return Ok(Some(done)),
    }
    Ok(None)
}

fn listen(kind: SignalKind) -> Result<Signal> {
    signal(kind).map_err(|error| Diagnostic::new(format!("cannot listen for signals: {error}")))
}

/// As it is under `nohup`, whose user wants the run to outlive the terminal.
fn hangup_is_ignored() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only reads.
    unsafe {
        let mut present: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &raw mut present);
        present.sa_sigaction == libc::SIG_IGN
    }
}

/// A line for each.
fn running_tasks(run: &Run) -> String {
    let mut lines = String::new();
    for (title, hosts) in run.running_tasks() {
        let mut named: Vec<_> = hosts.iter().take(HOSTS_NAMED).cloned().collect();
        named.extend(
            (hosts.len() > HOSTS_NAMED).then(|| format!("{} more", hosts.len() - HOSTS_NAMED)),
        );
        lines += &format!("\n  {title}: {}", named.join(", "));
    }
    lines
}
