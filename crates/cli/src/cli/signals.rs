//! What a signal does to a run. Each leaves one that can be resumed.
//!
//! The engine has a thread of its own, so that a signal is heard whatever it is busy with.

use std::future::pending;
use std::thread;
use std::time::Duration;

use tokio::runtime;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tokio::time::timeout;

use crate::diagnostic::{Class, Diagnostic, Result};
use crate::engine::Run;
use crate::event::{Event, INTERRUPTED};
use crate::journal::State;
use crate::sys::abridged;
use crate::template;

/// How long the engine has to let go. After that it is taken to be in a call that blocks.
const LETTING_GO: Duration = Duration::from_millis(500);

/// Resolves when the engine is to drop its work.
pub type Abandoned = oneshot::Receiver<()>;
/// The run's exit code; `None` if it was abandoned.
type Ended = Option<Result<u8>>;

enum Stop {
    /// Ctrl-C for the second time, which ends the running tasks.
    Cancel,
    /// Leaves them running on their nodes, which is safer than killing a command half-way.
    Terminate,
}

pub async fn until(abandoned: Abandoned, work: impl Future<Output = Result<u8>>) -> Ended {
    tokio::select! {
        biased;
        _ = abandoned => None,
        status = work => Some(status),
    }
}

/// Runs `work` to its end or to a signal's, and then closes the journal and the connections.
pub fn supervise(run: &Run, work: impl FnOnce(Abandoned) -> Ended + Send + 'static) -> Result<u8> {
    let listener = runtime::Builder::new_current_thread().enable_all().build().map_err(deaf)?;
    listener.block_on(async {
        let status = match unless_stopped(run, work).await.transpose() {
            Ok(Some(code)) => Ok(code),
            Err(error) if error.class != Class::Interrupted => Err(error),
            Ok(None) | Err(_) => {
                run.recap();
                Ok(INTERRUPTED)
            }
        };
        run.journal.end(match status {
            Ok(0) => State::Succeeded,
            Ok(INTERRUPTED) => State::Cancelled,
            _ => State::Failed,
        });
        run.connections.close().await;
        status
    })
}

async fn unless_stopped(
    run: &Run,
    work: impl FnOnce(Abandoned) -> Ended + Send + 'static,
) -> Ended {
    let ((abandon, abandoned), (report, mut ended)) = (oneshot::channel(), oneshot::channel());
    let start = || {
        let signals = Signals::listen()?;
        let engine = thread::Builder::new().stack_size(super::STACK_SIZE);
        engine.spawn(move || report.send(work(abandoned))).map(|_| signals)
    };
    let mut signals = match start() {
        Ok(signals) => signals,
        Err(error) => return Some(Err(deaf(error))),
    };
    let stop = tokio::select! {
        biased;
        stop = signals.stop(run) => stop,
        ended = &mut ended => return ended.unwrap_or(Some(Ok(super::CRASHED))),
    };
    let tasks = running_tasks(run);
    drop(abandon);
    interrupt(run);
    let ended = timeout(LETTING_GO, ended).await;
    let what = match stop {
        Stop::Cancel => {
            run.connections.cancel_jobs().await;
            "Ended the running tasks."
        }
        Stop::Terminate => "Terminated: commands that have started go on running on their hosts.",
    };
    run.operator.tell(&Event::Note(&format!("\n{what}{tasks}")));
    ended.ok()?.ok()?
}

fn interrupt(run: &Run) {
    run.operator.interrupt();
    template::interrupt();
}

fn deaf(error: std::io::Error) -> Diagnostic {
    Diagnostic::new(format!("cannot listen for signals: {error}"))
}

struct Signals {
    interrupt: Signal,
    terminate: Signal,
    hangup: Option<Signal>,
}

impl Signals {
    fn listen() -> std::io::Result<Self> {
        Ok(Self {
            interrupt: signal(SignalKind::interrupt())?,
            terminate: signal(SignalKind::terminate())?,
            hangup: if hangup_is_ignored() { None } else { Some(signal(SignalKind::hangup())?) },
        })
    }

    /// On the way, the first Ctrl-C has the run start nothing new.
    async fn stop(&mut self, run: &Run) -> Stop {
        let hung_up = async {
            match &mut self.hangup {
                Some(hangup) => hangup.recv().await,
                None => pending().await,
            }
        };
        let interrupted_twice = async {
            self.interrupt.recv().await;
            interrupt(run);
            run.operator.tell(&Event::Note(&format!(
                "\nInterrupted: starting nothing new, and waiting for running tasks. Press \
                     Ctrl-C again to end them.{}",
                running_tasks(run)
            )));
            self.interrupt.recv().await;
        };
        tokio::select! {
            biased;
            () = interrupted_twice => Stop::Cancel,
            _ = self.terminate.recv() => Stop::Terminate,
            _ = hung_up => Stop::Terminate,
        }
    }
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
    const HOSTS_NAMED: usize = 10;
    let line =
        |(title, hosts)| format!("\n  {title}: {}", abridged(hosts, HOSTS_NAMED, ", ", ", "));
    run.running_tasks().into_iter().map(line).collect()
}
