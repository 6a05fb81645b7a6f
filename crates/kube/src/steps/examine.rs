use serde::Deserialize;

use super::{read_only, to_value};
use crate::backup::Saved;
use crate::module::{Node, NodePath, Report, Result};
use crate::observe::{Configuration, ControlPlane, Host, Machine};
use crate::patches::Patches;
use crate::rules::preflight;
use crate::site_edits::ManifestEdits;
use crate::waiting::Watched;

/// A rollback never waits for an API server that is down, but a component may be just restarting.
const SETTLE_BEFORE_ROLLBACK: u64 = 30;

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
    /// YAML whose `patches` are those of `kubeadm_patches`, which may not be in that folder yet.
    #[serde(default)]
    more_patches: String,
    /// For how many seconds a control plane that is not healthy may take to recover by itself.
    #[serde(default)]
    settle: u64,
    /// The versioned folders. With it, the node's backups and old programs are listed too.
    kept_in: Option<NodePath>,
    /// Where the kubeadm that wrote the manifests is kept, once another is installed;
    /// `/opt/muster/kubernetes` by default.
    versioned_folders: Option<NodePath>,
}

read_only!(Examine);

impl Examine {
    fn look(&self, node: &Node) -> Result<Report> {
        let patches = Patches::read(self.patches.as_deref()).with_listed(&self.more_patches);
        let (mentioned, is_for_rollback) = (patches.text(), self.kept_in.is_some());
        let mut host = Host { name: self.name.clone(), ..Host::observe(node)? };
        if let Some(folder) = &self.kept_in {
            host.saved = Saved::observe(folder);
        }
        host.machine = Machine::observe(node, &host, &mentioned)?;
        // Even with no manifest left, a node that was saved as a control plane is one.
        host.control_plane |= host.saved.records.last().is_some_and(|record| record.etcd.is_some());
        let mut looks = 0;
        if host.control_plane {
            let settle = self.settle.max(if is_for_rollback { SETTLE_BEFORE_ROLLBACK } else { 0 });
            // What is still wrong afterwards is in the description.
            let _ = node.wait_until("the control plane", settle, || {
                let plane = ControlPlane::observe(&host, &mentioned);
                let problems = [plane.own_problems(), plane.etcd.problems()].concat();
                let is_down = is_for_rollback && self.settle == 0 && plane.api_trouble.is_some();
                host.plane = Some(plane);
                looks += 1;
                Ok(if is_down || preflight::explains_outage(&host) { Vec::new() } else { problems })
            });
            let answers = host.plane.as_ref().is_some_and(|plane| plane.api_trouble.is_none());
            if answers && !is_for_rollback && !preflight::explains_outage(&host) {
                self.add_edits(node, &mut host, &patches);
            }
        }
        Ok(Report::new().with("host", to_value(&host)?).with("waited", looks > 1))
    }

    fn add_edits(&self, node: &Node, host: &mut Host, patches: &Patches) {
        let edits = Configuration::if_served(node).and_then(|cluster| {
            ManifestEdits::observe(node, host, &cluster, patches, self.versioned_folders.as_deref())
        });
        let Some(plane) = &mut host.plane else { return };
        match edits {
            Ok(edits) => {
                plane.hand_edits = edits.lost_flags();
                plane.other_edits = edits.summary();
            }
            Err(failure) => plane.other_edits.unchecked = Some(failure.message),
        }
    }
}
