use std::time::Instant;

use serde::Deserialize;

use super::{five_minutes, nothing_to_wait_for, read_only};
use crate::api::Kubectl;
use crate::module::{Node, Report, Result};
use crate::observe::{Host, static_pods_on};
use crate::rules::health;
use crate::version::Version;
use crate::waiting::Watched;
use crate::{diagnosis, static_pods};

/// Wait until this control plane is steady.
///
/// That is: the runtime runs the images in its manifests, its own API server and the cluster's
/// endpoint answer `/readyz`, its kubelet finds its static pods ready, and all that has held with no
/// container restarting. A failure comes with the logs that explain it.
///
/// ```yaml
/// - kube_wait_api:
///     node: control-1
///     steady: 10
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitApi {
    /// This node's name in the cluster.
    node: String,
    /// The version that its static pods must run.
    version: Option<Version>,
    /// For how many seconds it must hold. By default, one good look is enough.
    #[serde(default)]
    steady: u64,
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

read_only!(WaitApi);

impl WaitApi {
    fn look(&self, node: &Node) -> Result<Report> {
        if node.job().check_mode {
            return Ok(nothing_to_wait_for());
        }
        let endpoint = Kubectl::find(node)?.without_retries();
        let local = endpoint.clone().at_own_server();
        let host = Host::observe(node)?;
        let mut steady_since: Option<(Instant, Vec<String>)> = None;
        node.wait_until(&format!("a steady control plane on {}", self.node), self.wait, || {
            // Any early return starts the count again.
            let earlier = steady_since.take();
            let stopped = static_pods::stopped(&host);
            if !stopped.is_empty() {
                return Ok(stopped);
            }
            local.run(&["get", "--raw", "/readyz"], None)?;
            endpoint.run(&["get", "--raw", "/readyz"], None)?;
            // A new kubelet may hash the same manifests differently, and restart their pods seconds
            // after it reports Ready.
            let pods = static_pods_on(&local, &self.node)?;
            let problems = health::control_plane(&self.node, &pods, self.version);
            if !problems.is_empty() {
                return Ok(problems);
            }
            let statuses = pods.iter().flat_map(|pod| &pod.status.container_statuses);
            let containers: Vec<_> = statuses.map(|status| status.container_id.clone()).collect();
            let since = earlier
                .filter(|(_, seen)| *seen == containers)
                .map_or_else(Instant::now, |(since, _)| since);
            if since.elapsed().as_secs() < self.steady {
                steady_since = Some((since, containers));
                return Ok(vec![format!("it has not stayed healthy for {} s", self.steady)]);
            }
            Ok(Vec::new())
        })
        .map_err(|failure| diagnosis::explain(node, failure))?;
        Ok(Report::new())
    }
}
