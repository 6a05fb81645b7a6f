use serde::Deserialize;

use super::{five_minutes, read_only};
use crate::api::{self, Kubectl};
use crate::diagnosis;
use crate::module::{Failure, Node, Report, Result};
use crate::observe::{ClusterNode, Configuration, Kubeconfig, address, layout, local_api_address};
use crate::settings::stored_text;
use crate::waiting::Watched;

/// After a loss, wait for this control plane's API server, and give an `endpoint` that works.
///
/// That is the cluster's own, unless it was the address of a control plane that is gone; then it is this
/// one's. `moves` says whether the cluster's settings name a server that is gone. It changes nothing.
///
/// ```yaml
/// - kube_find_endpoint:
///   register: found
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FindEndpoint {
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

read_only!(FindEndpoint);

impl FindEndpoint {
    fn look(&self, node: &Node) -> Result<Report> {
        let own =
            local_api_address().ok_or_else(|| Failure::new("this node runs no API server"))?;
        let answers = |endpoint: &str| {
            let what = format!("the API to answer at {endpoint}");
            node.wait_until(&what, self.wait, || {
                Ok(Vec::from_iter(api::readiness_trouble(endpoint)))
            })
        };
        answers(&own).map_err(|failure| diagnosis::explain(node, failure))?;
        let kubectl = Kubectl::find(node)?.at_own_server();
        let present = match Configuration::observe(&kubectl)?.text("/controlPlaneEndpoint") {
            Some(endpoint) => address::with_api_port(endpoint),
            None => layout::public_endpoint(&kubectl)?,
        };
        let is_dead = |url: &str| api::connection_trouble(url).is_some();
        let addresses =
            address::resolve(&address::host_of(&address::api_url(&present)).unwrap_or_default());
        let is_there = |node: &ClusterNode| {
            node.control_plane && node.address.iter().any(|it| addresses.contains(it))
        };
        let is_lost = ClusterNode::all(&kubectl)?.iter().any(is_there)
            && is_dead(&address::api_url(&present));
        let endpoint = if is_lost { own } else { present };
        answers(&endpoint).map_err(|failure| {
            Failure::new(format!(
                "{}\nNext: point the load balancer at this control plane.",
                failure.message
            ))
        })?;
        let of_proxy = Kubeconfig::parse(
            &stored_text(&kubectl, "kube-proxy", "kubeconfig.conf")?.unwrap_or_default(),
        );
        let moves = is_lost || of_proxy.server().is_some_and(is_dead);
        Ok(Report::new().with("endpoint", endpoint).with("moves", moves))
    }
}
