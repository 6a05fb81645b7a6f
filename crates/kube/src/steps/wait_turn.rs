use serde::Deserialize;

use super::read_only;
use crate::lock;
use crate::module::{Node, Report, Result};
use crate::waiting::Watched;

/// Wait until no kubeadm, drain or repair is at work on this node, whoever started it.
///
/// It needs no API server. `waited` says whether there was one.
///
/// ```yaml
/// - kube_wait_turn:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitTurn {
    /// The limit of one wait of kubeadm's; this waits six times as long, and at least 1800 seconds.
    #[serde(default)]
    wait: u64,
}

read_only!(WaitTurn);

impl WaitTurn {
    fn look(&self, node: &Node) -> Result<Report> {
        let found = lock::holders();
        let limit = lock::LONGEST_KUBEADM.max(self.wait.saturating_mul(6));
        node.wait_until("another upgrade to end", limit, || Ok(lock::holders()))?;
        let mut report = Report::new().with("waited", !found.is_empty());
        if !found.is_empty() {
            report.warn(format!("waited for another upgrade: {}", found.join("; ")));
        }
        Ok(report)
    }
}
