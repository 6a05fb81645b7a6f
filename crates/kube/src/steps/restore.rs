use std::time::Duration;

use serde::Deserialize;

use super::five_minutes;
use crate::api::Kubectl;
use crate::backup::files::{Archive, OF_KUBELET, SavedFile};
use crate::backup::objects::{Change, Objects};
use crate::backup::{self, OBJECTS, Record};
use crate::etcd::Release;
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{ETCD, Host, Manifest};
use crate::rules::rollback::{self, EtcdManifest};
use crate::{kubeadm, lock, program, static_pods};

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Part {
    Images,
    Kubelet,
    ControlPlane,
    Objects,
}

/// Put back one part of a backup on this node. Only `objects` needs an API server.
///
/// `images` checks the backup and pulls what its manifests run. `kubelet` restores its configuration,
/// and restarts it if that or its program has changed. `control_plane` restores certificates and
/// manifests, but never an etcd of an older minor. `objects` restores kubeadm's ConfigMaps and add-ons.
///
/// ```yaml
/// - kube_restore:
///     backup: 20261201T090000Z-v1.33.4
///     part: kubelet
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Restore {
    /// Its name.
    backup: String,
    /// What to put back.
    part: Part,
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

pub enum Step {
    Pull(String),
    Kubelet(Vec<SavedFile>),
    ControlPlane(Vec<SavedFile>),
    Object(Change),
}

/// Certificates before the manifests that use them, and only what differs.
pub(super) fn control_plane_files(
    archive: &Archive,
    with_etcd: bool,
    report: &mut Report,
) -> Vec<SavedFile> {
    let mut files = archive.certificates().unwrap_or_else(|reason| {
        report.warn(format!("the present certificates stay, because {reason}"));
        Vec::new()
    });
    let components = static_pods::all().filter(|component| with_etcd || *component != ETCD);
    files.extend(components.filter_map(|component| archive.get(Manifest::path(component))));
    files.into_iter().filter(|file| file.differs()).cloned().collect()
}

impl Module for Restore {
    const ISOLATED: bool = true;
    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let (archive, host) = (Archive::open(&Record::read(&self.backup)?)?, Host::observe(node)?);
        let (mut steps, mut report) = (Vec::new(), Report::new());
        match self.part {
            Part::Images => {
                for manifest in
                    static_pods::all().filter_map(|component| archive.manifest(component))
                {
                    let has = static_pods::runtime(&host)?.has_image(&manifest.image);
                    let has =
                        has.map_err(|error| Failure::because("the container runtime", error))?;
                    if !has {
                        steps.push(Step::Pull(manifest.image));
                    }
                }
            }
            Part::Kubelet => {
                let files = OF_KUBELET
                    .iter()
                    .filter_map(|path| archive.get(path))
                    .filter(|file| file.differs());
                let files: Vec<_> = files.cloned().collect();
                let is_stale = host.running_kubelet.is_none()
                    || host.running_kubelet != host.version_of("kubelet");
                if is_stale || !files.is_empty() {
                    steps.push(Step::Kubelet(files));
                }
            }
            Part::ControlPlane => {
                let release = |manifest: Option<Manifest>| Release::of_image(&manifest?.image);
                let etcd = rollback::etcd_manifest(
                    release(archive.manifest(ETCD)),
                    release(Manifest::read(ETCD)),
                );
                let files =
                    control_plane_files(&archive, etcd == EtcdManifest::PutBack, &mut report);
                if !files.is_empty() || host.unfinished.is_some() {
                    steps.push(Step::ControlPlane(files));
                }
            }
            Part::Objects => {
                let objects = Objects::read(&backup::folder(&self.backup)?.join(OBJECTS))?;
                steps.extend(objects.changes(&Kubectl::find(node)?)?.into_iter().map(Step::Object));
            }
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, _report: &mut Report) -> Result<()> {
        let _lock = lock::exclusive()?;
        match step {
            Step::Object(change) => change.apply(&Kubectl::find(node)?),
            Step::Pull(image) => {
                let pulled = static_pods::runtime(&Host::observe(node)?)?
                    .pull(&image, Duration::from_secs(900));
                pulled.map_err(|error| Failure::because(format!("cannot pull {image}"), error))
            }
            Step::Kubelet(files) => {
                files.iter().try_for_each(|file| file.put_back(node))?;
                if !Host::observe(node)?.control_plane {
                    kubeadm::clear_marks()?;
                }
                program::systemctl(node, &["daemon-reload"])?;
                program::systemctl(node, &["restart", "kubelet"])
            }
            Step::ControlPlane(files) => {
                let is_restored = |component: &&str| {
                    files.iter().any(|file| file.path.ends_with(format!("{component}.yaml")))
                };
                let components: Vec<_> = static_pods::all().filter(is_restored).collect();
                static_pods::restarting(node, &Host::observe(node)?, &components, self.wait, || {
                    files.iter().try_for_each(|file| file.put_back(node))?;
                    kubeadm::clear_marks()
                })
            }
        }
    }
}
