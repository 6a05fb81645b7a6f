use serde::Deserialize;

use super::{read_only, to_value};
use crate::module::{Node, Report, Result};
use crate::observe::Host;
use crate::observe::remains::Remains;
use crate::waiting::Watched;

/// Describe what is left of a cluster on this machine, as `remains`, for `kube_recovery_plan`.
///
/// It needs neither an API server nor a quorum, and changes nothing.
///
/// ```yaml
/// - kube_remains:
///     name: "{{ inventory_hostname }}"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LookAtRemains {
    /// What the inventory calls this machine.
    name: String,
    /// For how many seconds etcd may take to find a quorum by itself, as after a reboot.
    #[serde(default)]
    settle: u64,
}

read_only!(LookAtRemains);

impl LookAtRemains {
    fn look(&self, node: &Node) -> Result<Report> {
        let host = Host { name: self.name.clone(), ..Host::observe(node)? };
        let mut remains = Remains::default();
        // What is still wrong afterwards is in the description.
        let _ = node.wait_until("etcd", self.settle, || {
            remains = Remains::observe(host.clone());
            let members = remains.etcd.members.len();
            let is_hopeless = members > 0 && remains.listening.len() * 2 <= members;
            let is_settled = !host.control_plane || remains.has_quorum() || is_hopeless;
            Ok(if is_settled { Vec::new() } else { vec!["it has no quorum".into()] })
        });
        Ok(Report::new().with("remains", to_value(&remains)?))
    }
}
