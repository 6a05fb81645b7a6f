//! One endpoint's session, and its agents.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::timeout;

use super::link::Link;
use super::session::Session;
use super::slot::Slot;
use super::ssh::Dialer;
use super::{Escalation, RawOutput, Setback, Target, bootstrap, raw};

/// How long an agent has to finish and leave when it is told to.
const FAREWELL: Duration = Duration::from_secs(5);
/// sshd allows ten sessions on a connection by default. Idle agents leave before that is reached.
const MAX_AGENTS: usize = 8;

pub struct Host {
    dialer: Arc<Dialer>,
    patience: Duration,
    session: Slot<Session>,
    links: Mutex<HashMap<Option<Escalation>, Arc<Slot<Link>>>>,
    /// Whether the host has worked since it was last closed or given up.
    established: AtomicBool,
}

impl Host {
    pub fn new(dialer: Arc<Dialer>, patience: Duration) -> Self {
        let (session, links, established) = Default::default();
        Self { dialer, patience, session, links, established }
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
        let escalation = target.escalation.as_ref().filter(|to| !session.is_user(&to.user));
        Ok((session, escalation))
    }

    pub async fn link(&self, target: &Target) -> Result<Arc<Link>, Setback> {
        let (session, escalation) = self.session(target).await?;
        let slot = self.links.lock().entry(escalation.cloned()).or_default().clone();
        let open = || async {
            let agent = self.with_room(&session, || bootstrap::start(&session, escalation)).await?;
            let link = Link::open(agent, session.clone(), self.patience);
            slot.peek().inspect(|lost| link.inherit(lost));
            Ok(link)
        };
        let link = slot.get(|link| link.loss().is_none(), open).await?;
        self.established.store(true, Ordering::Relaxed);
        Ok(link)
    }

    pub async fn raw(&self, target: &Target, command: &str) -> Result<RawOutput, Setback> {
        let (session, escalation) = self.session(target).await?;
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
        let links = self.links();
        let leaving = links.iter().filter(|link| which(link)).map(|link| link.close());
        let _ = timeout(FAREWELL, join_all(leaving.collect::<Vec<_>>())).await;
    }

    /// A job that is still running finds its way back through a new session.
    pub async fn close(&self) {
        let session = self.session.take();
        self.established.store(self.links().iter().any(|link| !link.is_idle()), Ordering::Relaxed);
        self.dismiss_agents(|_| true).await;
        self.links.lock().retain(|_, slot| slot.peek().is_none_or(|link| link.loss().is_some()));
        if let Some(session) = session {
            let _ = timeout(FAREWELL, session.close()).await;
        }
    }
}
