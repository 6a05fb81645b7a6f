use serde::Deserialize;

use super::{five_minutes, read_only, to_value};
use crate::etcd::{Client, View};
use crate::module::{Node, Report, Result};
use crate::rules::size;
use crate::waiting::Watched;

/// Wait until every member of etcd, stacked or external, is healthy. Runs on a control plane.
///
/// It returns the `members`, each with its `name`, `version` and `size`.
///
/// ```yaml
/// - kube_wait_etcd:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitEtcd {
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

read_only!(WaitEtcd);

pub(super) fn whole(node: &Node, client: &Client, seconds: u64) -> Result<View> {
    let mut view = View::default();
    node.wait_until("every etcd member to be healthy", seconds, || {
        view = client.view();
        Ok(view.problems())
    })?;
    Ok(view)
}

impl WaitEtcd {
    fn look(&self, node: &Node) -> Result<Report> {
        let view = whole(node, &Client::local()?, self.wait)?;
        let members = view.members.iter().filter_map(|member| {
            let status = view.status_of(member)?;
            let version = status.release.map(|release| release.to_string());
            Some(serde_json::json!({"name": member.name, "version": version, "size": size(status.bytes)}))
        });
        Ok(Report::new().with("members", to_value(&Vec::from_iter(members))?))
    }
}
