//! Every connection of a run, and what happens when one is lost.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, join_all};
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::exchange::Exchange;
use super::host::Host;
use super::payload::{Described, DigestCache};
use super::ssh::Dialer;
use super::{
    Attachments, AttemptError, Endpoint, Error, Payload, RawOutput, Receipt, Target, Watcher,
};
use crate::diagnostic::{self, Diagnostic};
use crate::event::Operator;
use crate::module::Registry;
use crate::protocol::Job;
use crate::value::Map;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);
/// A little longer than a node tries to end a process tree.
const CANCEL_LIMIT: Duration = Duration::from_secs(15);
const LONGEST_SETTING: Duration = Duration::from_secs(7 * 24 * 60 * 60);

/// Every connection of a run, each opened on first use.
pub struct Connections {
    modules: Registry,
    hosts: Mutex<HashMap<Target, Arc<Host>>>,
    /// Those of the hosts that may become images.
    images: Mutex<Vec<Arc<Host>>>,
    dialer: Arc<Dialer>,
    digests: DigestCache,
    /// The silence after which a connection counts as lost.
    heartbeat_timeout: Duration,
    /// How long a lost host is tried before it is unreachable.
    reconnect_timeout: Duration,
    cancellations: watch::Sender<()>,
}

fn seconds_setting(name: &str, least: u64, default: u64) -> Duration {
    let Ok(text) = std::env::var(name) else { return Duration::from_secs(default) };
    let seconds =
        text.trim().parse().ok().filter(|seconds| *seconds >= least).unwrap_or_else(|| {
            let problem = format!("{name} must be a whole number of seconds, at least {least}");
            diagnostic::warn(Diagnostic::new(format!("{problem}, not `{text}`; using {default}")));
            default
        });
    Duration::from_secs(seconds).min(LONGEST_SETTING)
}

impl Connections {
    pub fn new(modules: Registry, operator: Arc<Operator>) -> Self {
        Self {
            modules,
            hosts: Mutex::default(),
            images: Mutex::default(),
            dialer: Arc::new(Dialer::new(operator)),
            digests: DigestCache::default(),
            heartbeat_timeout: seconds_setting("MUSTER_HEARTBEAT_TIMEOUT", 1, 30),
            reconnect_timeout: seconds_setting("MUSTER_RECONNECT_TIMEOUT", 0, 120),
            cancellations: watch::Sender::default(),
        }
    }

    /// Tasks that differ only in how long they wait for a host share its connection.
    fn host(&self, target: &Target) -> Arc<Host> {
        let mut key = target.becoming(None);
        if let Endpoint::Ssh(settings) | Endpoint::OpenSsh(settings) = &mut key.endpoint {
            settings.timeout = Duration::ZERO;
            settings.retries = 0;
        }
        let new = || {
            let login = target.becoming(None);
            let host = Arc::new(Host::new(login, self.dialer.clone(), self.heartbeat_timeout));
            if target.container.as_ref().is_some_and(|it| it.may_become_image()) {
                self.images.lock().push(host.clone());
            }
            host
        };
        self.hosts.lock().entry(key).or_insert_with(new).clone()
    }

    /// Runs a job and gives its module's result, through as many connections as that takes.
    /// Dropping the future leaves the job running.
    ///
    /// An `async fn` is compiled where it is awaited. The box keeps SSH's code in this crate.
    pub fn run<'a>(
        &'a self,
        target: &'a Target,
        job: Job,
        attachments: Attachments,
        watcher: Watcher<'a>,
    ) -> BoxFuture<'a, Result<Map, Error>> {
        Box::pin(self.run_to_the_end(target, job, attachments, watcher))
    }

    async fn run_to_the_end(
        &self,
        target: &Target,
        job: Job,
        mut attachments: Attachments,
        watcher: Watcher<'_>,
    ) -> Result<Map, Error> {
        let mut recovery = Recovery::new(self, target);
        let described = match attachments.described.take() {
            Some(described) => described,
            None => self.describe(&attachments.payloads).await?,
        };
        let mut exchange = Exchange::new(self.modules, job, described, attachments, watcher)?;
        loop {
            let error = match recovery.host.link(target).await {
                Err(AttemptError::Permanent(Error::Unreachable(cause))) => {
                    return Err(Error::Unreachable(qualify(cause, exchange.was_sent())));
                }
                Err(error) => error,
                Ok(link) => {
                    recovery.check_cancellation(exchange.was_sent())?;
                    let connected = Instant::now();
                    match exchange.run_on(&link, &recovery.host.releases(target)).await {
                        Ok(result) => return Ok(result),
                        Err(error) => {
                            recovery.note_connection(connected.elapsed());
                            error
                        }
                    }
                }
            };
            recovery.pause_after(error, exchange.was_sent()).await?;
        }
    }

    /// Hashes what a job is to offer.
    pub async fn describe(&self, payloads: &[Payload]) -> Result<Described, Error> {
        self.digests.describe(payloads).await
    }

    /// Runs a command in the login shell, without the agent.
    pub fn raw<'a>(
        &'a self,
        target: &'a Target,
        command: &'a str,
        before_sending: &'a (dyn Fn() -> Result<(), Error> + Sync),
    ) -> BoxFuture<'a, Result<RawOutput, Error>> {
        Box::pin(async move {
            let mut recovery = Recovery::new(self, target);
            loop {
                match recovery.host.raw(target, command, before_sending).await {
                    Ok(output) => return Ok(output),
                    Err(error) => recovery.pause_after(error, false).await?,
                }
            }
        })
    }

    /// A receipt for a job whose result an earlier process collected.
    pub fn receipt(&self, target: &Target, job: String) -> Receipt {
        self.host(target).releases(target).receipt(job, true)
    }

    /// All that have been given a job or a receipt.
    pub fn targets(&self) -> Vec<Target> {
        self.hosts.lock().values().flat_map(|host| host.targets()).collect()
    }

    /// The containers and chroots in which agents wait, and which may become images.
    pub fn idle_images(&self) -> Vec<Target> {
        self.images.lock().iter().filter_map(|host| host.idle_login()).collect()
    }

    /// Closes a connection, so that its next use logs in again.
    pub async fn reset(&self, target: &Target) {
        self.host(target).close().await;
    }

    /// Ends the process trees of all running jobs, and waits until the nodes confirm it.
    pub async fn cancel_jobs(&self) {
        self.cancellations.send_replace(());
        let links: Vec<_> = self.hosts.lock().values().flat_map(|host| host.links()).collect();
        let cancelling = links.iter().map(|link| timeout(CANCEL_LIMIT, link.cancel_jobs()));
        let answers = join_all(cancelling.collect::<Vec<_>>()).await;
        let unconfirmed = answers.iter().filter(|answer| !matches!(answer, Ok(true))).count();
        if unconfirmed > 0 {
            let problem =
                format!("{unconfirmed} node(s) did not confirm that their tasks have ended");
            diagnostic::warn(Diagnostic::new(problem));
        }
    }

    /// Has every node forget the jobs that were released, connecting again where that takes it.
    pub async fn clean_up(&self) {
        let hosts: Vec<_> = self.hosts.lock().values().cloned().collect();
        let cleaned = join_all(hosts.iter().map(|host| host.clean_up_and_close())).await;
        let not_clean = cleaned.iter().filter(|is_clean| !**is_clean).count();
        if not_clean > 0 {
            let problem =
                format!("{not_clean} node(s) could not be told to forget the run's results");
            let hint = "a later run removes them once they are seven days old";
            diagnostic::warn(Diagnostic::new(problem).hint(hint));
        }
    }

    pub async fn close(&self) {
        self.images.lock().clear();
        let hosts = std::mem::take(&mut *self.hosts.lock());
        join_all(hosts.values().map(|host| host.close())).await;
        self.dialer.close().await;
    }
}

/// Decides whether one task tries its host again. A host that has never answered gets only its
/// `retries`; one that has gets the reconnect time-out.
struct Recovery<'a> {
    connections: &'a Connections,
    host: Arc<Host>,
    cancellations: watch::Receiver<()>,
    retries_left: u32,
    lost_at: Option<Instant>,
    pause: Duration,
}

impl<'a> Recovery<'a> {
    fn new(connections: &'a Connections, target: &Target) -> Self {
        let retries_left = match &target.endpoint {
            Endpoint::Local { .. } => 0,
            Endpoint::Ssh(settings) | Endpoint::OpenSsh(settings) => settings.retries,
        };
        let (host, cancellations) =
            (connections.host(target), connections.cancellations.subscribe());
        Self { connections, host, cancellations, retries_left, lost_at: None, pause: FIRST_PAUSE }
    }

    /// A connection that held resets the count; one that breaks at once does not.
    fn note_connection(&mut self, lasted: Duration) {
        if lasted > self.connections.heartbeat_timeout.min(LONGEST_PAUSE) {
            self.lost_at = None;
            self.pause = FIRST_PAUSE;
        }
    }

    fn check_cancellation(&self, was_sent: bool) -> Result<(), Error> {
        match self.cancellations.has_changed() {
            Ok(true) if was_sent => {
                Err(Error::Unreachable(qualify("the task was cancelled".into(), true)))
            }
            Ok(true) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    /// Waits until it is time to try again, or gives the error that ends the task.
    async fn pause_after(&mut self, error: AttemptError, was_sent: bool) -> Result<(), Error> {
        let cause = match error {
            AttemptError::Transient(cause) => cause,
            AttemptError::Permanent(error) => return Err(error),
        };
        let limit = self.connections.reconnect_timeout;
        if was_sent || self.lost_at.is_some() || self.host.is_established() {
            if self.lost_at.get_or_insert_with(Instant::now).elapsed() >= limit {
                self.host.give_up();
                let problem =
                    format!("the host was lost, and not back within {} s", limit.as_secs());
                return Err(Error::Unreachable(qualify(format!("{problem}: {cause}"), was_sent)));
            }
        } else if self.retries_left > 0 {
            self.retries_left -= 1;
            self.pause = self.pause.max(Duration::from_secs(1));
        } else {
            return Err(Error::Unreachable(cause));
        }
        tracing::info!("{cause}; connecting again");
        // Spread out, so that hosts which were lost together do not return together.
        let pause = self.pause.mul_f32(0.75 + fastrand::f32() / 2.0);
        self.pause = LONGEST_PAUSE.min(self.pause * 2);
        let mut cancellations = self.cancellations.clone();
        tokio::select! {
            () = sleep(pause) => {}
            _ = cancellations.changed() => {}
        }
        self.check_cancellation(was_sent)
    }
}

fn qualify(problem: String, was_sent: bool) -> String {
    if was_sent {
        format!("{problem}; the task's outcome is unknown, and it may still be running")
    } else {
        problem
    }
}
