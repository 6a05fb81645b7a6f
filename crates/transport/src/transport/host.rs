//! One endpoint's session, and its agents.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::link::Link;
use super::releases::{Releases, ReleasesInFlight};
use super::session::Session;
use super::slot::Slot;
use super::ssh::Dialer;
use super::{AttemptError, Error, Escalation, RawOutput, Target, bootstrap, raw};

/// How long an agent has to finish and leave when it is told to.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);
/// sshd allows ten sessions on a connection by default. Idle agents leave before that is reached.
const MAX_AGENTS: usize = 8;

/// How often a finished run connects again to clean up a node.
const CLEANUP_TRIES: usize = 3;
const CLEANUP_PAUSE: Duration = Duration::from_millis(200);

pub struct Host {
    /// Without become.
    login: Target,
    dialer: Arc<Dialer>,
    heartbeat_timeout: Duration,
    session: Slot<Session>,
    links: Mutex<HashMap<Option<Escalation>, Arc<Slot<Link>>>>,
    /// The jobs that the node may forget, by the become settings that their tasks had.
    releases: Mutex<HashMap<Option<Escalation>, Arc<Releases>>>,
    /// Whether a login has worked since it was last closed or given up.
    established: AtomicBool,
}

impl Host {
    pub fn new(login: Target, dialer: Arc<Dialer>, heartbeat_timeout: Duration) -> Self {
        let (session, links, releases, established) = Default::default();
        Self { login, dialer, heartbeat_timeout, session, links, releases, established }
    }

    pub fn releases(&self, target: &Target) -> Arc<Releases> {
        self.releases.lock().entry(target.escalation.clone()).or_default().clone()
    }

    pub fn targets(&self) -> Vec<Target> {
        self.releases.lock().keys().map(|to| self.login.becoming(to.clone())).collect()
    }

    /// The login, if it has agents and none of them has a job.
    pub fn idle_login(&self) -> Option<Target> {
        let links = self.links();
        (!links.is_empty() && links.iter().all(|link| link.is_idle())).then(|| self.login.clone())
    }

    pub fn is_established(&self) -> bool {
        self.established.load(Ordering::Relaxed)
    }

    pub fn give_up(&self) {
        self.established.store(false, Ordering::Relaxed);
    }

    /// The session, and the become that is needed on it. As in Ansible, none is needed to become
    /// the user who logs in.
    async fn session<'a>(
        &self,
        target: &'a Target,
    ) -> Result<(Arc<Session>, Option<&'a Escalation>), AttemptError> {
        let open = || Session::open(target, &self.dialer, self.heartbeat_timeout);
        let session = self.session.get(Session::is_usable, open).await?;
        self.established.fetch_or(session.logs_in_at_once(), Ordering::Relaxed);
        let escalation = target
            .escalation
            .as_ref()
            .filter(|to| to.allows_same_user || !session.is_user(&to.user));
        Ok((session, escalation))
    }

    pub async fn link(&self, target: &Target) -> Result<Arc<Link>, AttemptError> {
        let (session, escalation) = self.session(target).await?;
        let slot = self.links.lock().entry(escalation.cloned()).or_default().clone();
        let open = || async {
            let agent = self.with_room(&session, || bootstrap::start(&session, escalation)).await?;
            Ok(Link::open(agent, session.clone(), self.heartbeat_timeout))
        };
        slot.get(|link| link.loss().is_none(), open).await
    }

    pub async fn raw(
        &self,
        target: &Target,
        command: &str,
        before_sending: &(dyn Fn() -> Result<(), Error> + Sync),
    ) -> Result<RawOutput, AttemptError> {
        let (session, escalation) = self.session(target).await?;
        before_sending().map_err(AttemptError::Permanent)?;
        self.with_room(&session, || raw::run(&session, escalation, command)).await
    }

    /// Starts something on the session. If that fails, as when the server allows fewer sessions
    /// than usual, the next try logs in again.
    async fn with_room<T, Starting: Future<Output = Result<T, AttemptError>>>(
        &self,
        session: &Session,
        start: impl Fn() -> Starting,
    ) -> Result<T, AttemptError> {
        if self.links().len() >= MAX_AGENTS {
            self.stop_agents(Link::is_idle).await;
        }
        let started = start().await;
        self.established.fetch_or(started.is_ok(), Ordering::Relaxed);
        started.inspect_err(|error| {
            if matches!(error, AttemptError::Transient(_)) {
                session.abandon();
            }
        })
    }

    /// The agents that are running.
    pub fn links(&self) -> Vec<Arc<Link>> {
        let slots = self.links.lock();
        slots.values().filter_map(|slot| slot.peek()).filter(|link| link.loss().is_none()).collect()
    }

    async fn stop_agents(&self, which: impl Fn(&Link) -> bool) {
        let slots = self.links.lock().clone();
        let links = slots.iter().filter_map(|(user, slot)| Some((user, slot.peek()?)));
        let leaving =
            links.filter(|(_, link)| which(link)).map(|(user, link)| self.stop_agent(user, link));
        let _ = timeout(CLOSE_TIMEOUT, join_all(leaving.collect::<Vec<_>>())).await;
    }

    async fn stop_agent(&self, user: &Option<Escalation>, link: Arc<Link>) {
        let session = self.session.peek();
        let is_login_user =
            |to: &Escalation| session.as_ref().is_some_and(|it| it.is_user(&to.user));
        let mut theirs = self.releases.lock().clone();
        theirs.retain(|asked, _| asked.as_ref().filter(|to| !is_login_user(to)) == user.as_ref());
        let all_in_flight: Vec<_> = theirs.values().map(|releases| releases.all()).collect();
        let frames: Vec<_> =
            all_in_flight.iter().flat_map(|in_flight| in_flight.frames.clone()).collect();
        if link.close(&frames).await {
            all_in_flight.into_iter().for_each(ReleasesInFlight::has_arrived);
        }
    }

    /// Closes, having started any agent that still has jobs to forget. False if some are left.
    pub async fn clean_up_and_close(&self) -> bool {
        for tries_left in (0..CLEANUP_TRIES).rev() {
            let mut waiting = self.releases.lock().clone();
            waiting.retain(|_, releases| !releases.is_empty());
            let mut is_reachable = true;
            for escalation in waiting.into_keys() {
                let target = self.login.becoming(escalation);
                is_reachable &= match timeout(CLOSE_TIMEOUT, self.link(&target)).await {
                    Ok(Err(AttemptError::Permanent(_))) => false,
                    Ok(_) => true,
                    Err(_) => tries_left + 1 == CLEANUP_TRIES,
                };
            }
            self.close().await;
            let is_clean = self.releases.lock().values().all(|releases| releases.is_empty());
            if is_clean || !is_reachable {
                return is_clean;
            }
            sleep(CLEANUP_PAUSE).await;
        }
        false
    }

    /// A job that is still running finds its way back through a new session.
    pub async fn close(&self) {
        self.established.store(self.links().iter().any(|link| !link.is_idle()), Ordering::Relaxed);
        self.stop_agents(|_| true).await;
        self.links.lock().clear();
        if let Some(session) = self.session.take() {
            let _ = timeout(CLOSE_TIMEOUT, session.close()).await;
        }
    }
}
