use std::path::Path;

use serde::Deserialize;

use super::backup::sha256;
use super::one_step;
use super::restore::control_plane_files;
use crate::backup::files::Archive;
use crate::backup::{self, Record, Snapshot};
use crate::etcd::tools::{self, Restore};
use crate::module::{Failure, Module, Node, NodePath, Plan, Report, Result};
use crate::observe::{ETCD, Host, Manifest};
use crate::{kubeadm, lock, program, static_pods};

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Prepared,
    Stopped,
    Started,
}

/// Restore this control plane's etcd member from a snapshot, with its saved manifests and certificates.
///
/// Every member must reach each state before any goes on to the next. `prepared` builds the new data
/// beside the old, with the tool in etcd's image. `stopped` ends the kubelet and the control plane.
/// `started` exchanges the data, keeps the old as `replaced`, and starts them again.
///
/// ```yaml
/// - kube_restore_etcd:
///     backup: 20261201T090000Z-v1.33.4
///     path: "{{ kube_plan.snapshot.path }}"
///     snapshot: "{{ kube_plan.snapshot.record }}"
///     token: "{{ kube_plan.snapshot.token }}"
///     state: prepared
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RestoreEtcd {
    /// The name of this node's backup.
    backup: String,
    /// The snapshot, on this node.
    path: NodePath,
    /// Its digest and members, as `kube_rollback_plan` gives them.
    snapshot: Snapshot,
    /// Names the new cluster. It must be the same on every member, and new each time.
    token: String,
    /// How far to go.
    state: State,
}

impl Module for RestoreEtcd {
    const ISOLATED: bool = true;
    type Step = Archive;

    fn plan(&self, _node: &Node) -> Result<Plan<Archive>> {
        let archive = Archive::open(&Record::read(&self.backup)?)?;
        Ok(one_step(archive, format!("etcd: {:?}", self.state).to_lowercase()))
    }

    fn apply(&self, archive: Archive, node: &Node, report: &mut Report) -> Result<()> {
        let (_lock, host) = (lock::exclusive()?, Host::observe(node)?);
        let etcd =
            archive.manifest(ETCD).ok_or_else(|| Failure::new("this backup has no etcd.yaml"))?;
        match self.state {
            State::Prepared => self.prepare(node, &host, &etcd),
            State::Stopped => {
                program::systemctl(node, &["stop", "kubelet"])?;
                static_pods::stop(&host, &static_pods::all().collect::<Vec<_>>())
            }
            State::Started => {
                if !static_pods::running(&host)?.is_empty() {
                    return Err(Failure::new("the control plane here is still running"));
                }
                // The data first: cut off in between, a newer etcd starts on older data, never the reverse.
                let replaced = tools::exchange(&etcd, &backup::folder(&self.backup)?)?;
                report.set("replaced", replaced.display().to_string());
                control_plane_files(&archive, true, report)
                    .iter()
                    .try_for_each(|file| file.put_back(node))?;
                kubeadm::clear_marks()?;
                program::systemctl(node, &["start", "kubelet"])
            }
        }
    }
}

impl RestoreEtcd {
    fn prepare(&self, node: &Node, host: &Host, etcd: &Manifest) -> Result<()> {
        if sha256(&self.path)? != self.snapshot.sha256 {
            return Err(Failure::at(
                "use",
                &*self.path as &Path,
                "it is not the snapshot that was taken",
            ));
        }
        let runtime = static_pods::runtime(host)?;
        let present = Manifest::read(ETCD);
        let restore = Restore {
            etcd,
            present_image: present.as_ref().map(|manifest| manifest.image.as_str()),
            snapshot: &self.path,
            members: &self.snapshot.members,
            token: &self.token,
            systemd_cgroups: static_pods::uses_systemd_cgroups(node, &runtime),
            is_database: false,
        };
        // Pods run on without their kubelet.
        program::systemctl(node, &["stop", "kubelet"])?;
        let prepared = restore.prepare(&runtime);
        prepared.and(program::systemctl(node, &["start", "kubelet"]))
    }
}
