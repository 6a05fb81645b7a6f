//! Every connection of a run.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::exchange::{Exchange, Setback};
use super::host::Host;
use super::payload::Catalogue;
use super::{Attachments, Endpoint, Error, RawOutput, Target, Watcher};
use crate::protocol::Job;
use crate::value::Map;

/// Every connection of a run, each opened on first use.
#[derive(Default)]
pub struct Connections {
    hosts: Mutex<HashMap<Endpoint, Arc<Host>>>,
    catalogue: Catalogue,
}

impl Connections {
    fn host(&self, endpoint: &Endpoint) -> Arc<Host> {
        let mut hosts = self.hosts.lock();
        hosts
            .entry(endpoint.clone())
            .or_insert_with(|| Arc::new(Host::new(endpoint.clone())))
            .clone()
    }

    /// Connects and starts the agent ahead of need. A failure is left for the first job to report.
    pub async fn prepare(&self, target: &Target) {
        let _ = self.host(&target.endpoint).link(&target.escalation).await;
    }

    /// Runs a job and gives its module's result. Dropping the future leaves the job running.
    pub async fn run(
        &self,
        target: &Target,
        job: Job,
        attachments: Attachments,
        watcher: Watcher<'_>,
    ) -> Result<Map, Error> {
        let described = self.catalogue.describe(&attachments.payloads).await?;
        let mut exchange = Exchange::new(job, described, attachments, watcher)?;
        let link = self.host(&target.endpoint).link(&target.escalation).await?;
        exchange.run_on(&link).await.map_err(|setback| match setback {
            Setback::Lost(loss) => Error::Unreachable(loss.to_string()),
            Setback::Final(error) => error,
        })
    }

    /// Runs a command in the login shell, without the agent.
    pub async fn raw(&self, _target: &Target, _command: &str) -> Result<RawOutput, Error> {
        todo!()
    }

    /// Closes a connection, so that its next use logs in afresh.
    pub async fn reset(&self, endpoint: &Endpoint) {
        self.host(endpoint).close().await;
    }

    /// Ends the process trees of all running jobs, and waits until the nodes confirm it.
    pub async fn cancel_jobs(&self) {
        let links: Vec<_> = self.hosts.lock().values().flat_map(|host| host.links()).collect();
        join_all(links.iter().map(|link| link.cancel_jobs())).await;
    }

    pub async fn close(&self) {
        let hosts = std::mem::take(&mut *self.hosts.lock());
        join_all(hosts.values().map(|host| host.close())).await;
    }
}
