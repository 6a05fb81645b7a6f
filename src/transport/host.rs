//! One endpoint's session, and its agents.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::link::Link;
use super::session::Session;
use super::{Endpoint, Error, Escalation};

pub struct Host {
    endpoint: Endpoint,
    session: tokio::sync::Mutex<Option<Arc<Session>>>,
    links: Mutex<HashMap<Option<Escalation>, Arc<Link>>>,
}

impl Host {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint, session: Default::default(), links: Mutex::default() }
    }

    pub async fn link(&self, escalation: &Option<Escalation>) -> Result<Arc<Link>, Error> {
        let mut session = self.session.lock().await;
        let old = self.links.lock().get(escalation).cloned();
        if let Some(link) = old.as_ref().filter(|link| link.loss().is_none()) {
            return Ok(link.clone());
        }
        if escalation
            .as_ref()
            .is_some_and(|to| to.user != "root" || !nix::unistd::geteuid().is_root())
        {
            todo!()
        }
        let session = session.insert(Arc::new(Session::open(&self.endpoint).await?));
        let link = Arc::new(Link::open(session.start_agent().await?, Duration::from_secs(30)));
        old.inspect(|old| link.inherit(old));
        self.links.lock().insert(escalation.clone(), link.clone());
        Ok(link)
    }

    pub fn links(&self) -> Vec<Arc<Link>> {
        self.links.lock().values().cloned().collect()
    }

    pub async fn close(&self) {
        let links = std::mem::take(&mut *self.links.lock());
        join_all(links.values().map(|link| link.close())).await;
    }
}
