use std::path::Path;

use serde::Deserialize;

use super::{read_only, to_value};
use crate::module::kube::backup::Saved;
use crate::module::kube::observe::{Host, Machine, Plane, plane, text};
use crate::module::kube::program;
use crate::module::kube::rules::preflight;
use crate::module::{Node, NodePath, Report, Result};

/// Describe a node as `kube_node_info` does, with all that an upgrade or a rollback must know: its
/// system, certificates, kubelet flags, static pods and etcd.
///
/// It works with the API server down, and changes nothing. The description is returned as `host`.
///
/// ```yaml
/// - kube_examine:
///     name: "{{ inventory_hostname }}"
///   register: kube_self
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Examine {
    /// What the inventory calls this machine.
    name: String,
    /// kubeadm's folder of patches. What they mention is not taken for an edit made by hand.
    patches: Option<NodePath>,
    /// The text of more patches, which are not in that folder yet.
    #[serde(default)]
    more_patches: String,
    /// For how many seconds a control plane that is not healthy may take to recover by itself.
    #[serde(default)]
    settle: u64,
    /// The versioned folders. With it, the node's backups and old programs are listed too.
    kept_in: Option<NodePath>,
}

read_only!(Examine);

impl Examine {
    fn look(&self, node: &Node) -> Result<Report> {
        let patches =
            self.patches.as_deref().map(text::read_folder).unwrap_or_default() + &self.more_patches;
        let mut host = Host { name: self.name.clone(), ..Host::observe(node)? };
        host.saved =
            self.kept_in.as_deref().map(|folder: &Path| Saved::observe(folder)).unwrap_or_default();
        host.machine = Machine::observe(node, &host, &patches);
        // Even with no manifest left, a node that was saved as a control plane is one.
        host.control_plane |= host.saved.records.last().is_some_and(|record| record.etcd.is_some());
        let mut looks = 0;
        if host.control_plane {
            // What is still wrong afterwards is in the description.
            let _ = program::wait_until("the control plane", self.settle, || {
                let plane = Plane::observe(&host, &patches);
                let problems = [plane.own_problems(), plane.etcd.problems()].concat();
                (host.plane, looks) = (Some(plane), looks + 1);
                Ok(if preflight::explains_outage(&host) { Vec::new() } else { problems })
            });
            let answers = host.plane.as_ref().is_some_and(|plane| plane.api_trouble.is_none());
            let is_comparable =
                answers && self.kept_in.is_none() && !preflight::explains_outage(&host);
            let edits = is_comparable.then(|| plane::hand_edits(node, &host, &patches)).flatten();
            host.plane
                .iter_mut()
                .for_each(|plane| plane.hand_edits = edits.clone().unwrap_or_default());
        }
        Ok(Report::new().with("host", to_value(&host)?).with("waited", looks > 1))
    }
}
