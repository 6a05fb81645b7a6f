//! One endpoint's session, and its agents.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::link::Link;
use super::releases::{Parcel, Releases};
use super::session::Session;
use super::slot::Slot;
use super::ssh::Dialer;
use super::{Endpoint, Error, Escalation, RawOutput, Setback, Target, bootstrap, raw};

/// How long an agent has to finish and leave when it is told to.
const FAREWELL: Duration = Duration::from_secs(5);
/// sshd allows ten sessions on a connection by default. Idle agents leave before that is reached.
const MAX_AGENTS: usize = 8;

/// How often a finished run connects again to tidy a node.
const TIDYING_TRIES: usize = 3;
const TIDYING_PAUSE: Duration = Duration::from_millis(200);

pub struct Host {
    endpoint: Endpoint,
    dialer: Arc<Dialer>,
    patience: Duration,
    session: Slot<Session>,
    links: Mutex<HashMap<Option<Escalation>, Arc<Slot<Link>>>>,
    /// By the become that a task asked for.
    releases: Mutex<HashMap<Option<Escalation>, Arc<Releases>>>,
    /// Whether a login has worked since it was last closed or given up.
    established: AtomicBool,
}

impl Host {
    pub fn new(endpoint: Endpoint, dialer: Arc<Dialer>, patience: Duration) -> Self {
        let (session, links, releases, established) = Default::default();
        Self { endpoint, dialer, patience, session, links, releases, established }
    }

    pub fn releases(&self, target: &Target) -> Arc<Releases> {
        self.releases.lock().entry(target.escalation.clone()).or_default().clone()
    }

    pub fn targets(&self) -> Vec<Target> {
        let target = |escalation| Target { endpoint: self.endpoint.clone(), escalation };
        self.releases.lock().keys().cloned().map(target).collect()
    }

    pub fn is_established(&self) -> bool {
        self.established.load(Ordering::Relaxed)
    }

    pub fn give_up(&self) {
        self.established.store(false, Ordering::Relaxed);
    }

    /// Also drops a become to the user who logs in, as Ansible does.
    async fn session<'a>(
        &self,
        target: &'a Target,
    ) -> Result<(Arc<Session>, Option<&'a Escalation>), Setback> {
        let open = || Session::open(&target.endpoint, &self.dialer, self.patience);
        let session = self.session.get(Session::is_usable, open).await?;
        self.established.store(true, Ordering::Relaxed);
        let escalation = target.escalation.as_ref().filter(|to| !session.is_user(&to.user));
        Ok((session, escalation))
    }

    pub async fn link(&self, target: &Target) -> Result<Arc<Link>, Setback> {
        let (session, escalation) = self.session(target).await?;
        let slot = self.links.lock().entry(escalation.cloned()).or_default().clone();
        let open = || async {
            let agent = self.with_room(&session, || bootstrap::start(&session, escalation)).await?;
            Ok(Link::open(agent, session.clone(), self.patience))
        };
        slot.get(|link| link.loss().is_none(), open).await
    }

    pub async fn raw(
        &self,
        target: &Target,
        command: &str,
        before_sending: &(dyn Fn() -> Result<(), Error> + Sync),
    ) -> Result<RawOutput, Setback> {
        let (session, escalation) = self.session(target).await?;
        before_sending().map_err(Setback::Final)?;
        self.with_room(&session, || raw::run(&session, escalation, command)).await
    }

    /// Starts something on the session. If that fails, as when the server allows fewer sessions
    /// than usual, the next try logs in afresh.
    async fn with_room<T, Starting: Future<Output = Result<T, Setback>>>(
        &self,
        session: &Session,
        start: impl Fn() -> Starting,
    ) -> Result<T, Setback> {
        if self.links().len() >= MAX_AGENTS {
            self.dismiss_agents(Link::is_idle).await;
        }
        start().await.inspect_err(|setback| {
            if matches!(setback, Setback::Passing(_)) {
                session.abandon();
            }
        })
    }

    /// The agents that are running.
    pub fn links(&self) -> Vec<Arc<Link>> {
        let slots = self.links.lock();
        slots.values().filter_map(|slot| slot.peek()).filter(|link| link.loss().is_none()).collect()
    }

    async fn dismiss_agents(&self, which: impl Fn(&Link) -> bool) {
        let slots = self.links.lock().clone();
        let links = slots.iter().filter_map(|(user, slot)| Some((user, slot.peek()?)));
        let leaving =
            links.filter(|(_, link)| which(link)).map(|(user, link)| self.dismiss(user, link));
        let _ = timeout(FAREWELL, join_all(leaving.collect::<Vec<_>>())).await;
    }

    async fn dismiss(&self, user: &Option<Escalation>, link: Arc<Link>) {
        let session = self.session.peek();
        let is_login_user =
            |to: &Escalation| session.as_ref().is_some_and(|it| it.is_user(&to.user));
        let mut theirs = self.releases.lock().clone();
        theirs.retain(|asked, _| asked.as_ref().filter(|to| !is_login_user(to)) == user.as_ref());
        let parcels: Vec<_> = theirs.values().map(|releases| releases.all()).collect();
        let frames: Vec<_> = parcels.iter().flat_map(|parcel| parcel.frames.clone()).collect();
        if link.close(&frames).await {
            parcels.into_iter().for_each(Parcel::has_arrived);
        }
    }

    /// Closes, having started any agent that still has jobs to forget. False if some are left.
    pub async fn tidy_and_close(&self) -> bool {
        for tries_left in (0..TIDYING_TRIES).rev() {
            let mut waiting = self.releases.lock().clone();
            waiting.retain(|_, releases| !releases.is_empty());
            let mut is_reachable = true;
            for escalation in waiting.into_keys() {
                let target = Target { endpoint: self.endpoint.clone(), escalation };
                is_reachable &= match timeout(FAREWELL, self.link(&target)).await {
                    Ok(Err(Setback::Final(_))) => false,
                    Ok(_) => true,
                    Err(_) => tries_left + 1 == TIDYING_TRIES,
                };
            }
            self.close().await;
            let is_tidy = self.releases.lock().values().all(|releases| releases.is_empty());
            if is_tidy || !is_reachable {
                return is_tidy;
            }
            sleep(TIDYING_PAUSE).await;
        }
        false
    }

    /// A job that is still running finds its way back through a new session.
    pub async fn close(&self) {
        self.established.store(self.links().iter().any(|link| !link.is_idle()), Ordering::Relaxed);
        self.dismiss_agents(|_| true).await;
        self.links.lock().clear();
        if let Some(session) = self.session.take() {
            let _ = timeout(FAREWELL, session.close()).await;
        }
    }
}
