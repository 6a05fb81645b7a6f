//! What a site has changed by hand in the objects that kubeadm writes anew in each upgrade.

pub mod addons;
mod comparison;
pub mod render;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::comparison::Differences;
use self::render::Kubeadm;
use super::observe::{Configuration, ETCD, Host, Manifest, text};
use super::patches::Patches;
use super::version::Version;
use super::{kubeadm, static_pods};
use crate::module::{Node, Result};
use crate::sys::programs::is_executable;

/// The default of `kube_stage_dir`, for roles that were copied before modules took this folder.
const VERSIONED_FOLDERS: &str = "/opt/muster/kubernetes";

/// For findings. It has names only, since a value may be a secret.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    pub kept: Vec<String>,
    /// kubeadm's configuration or a patch says otherwise, and wins.
    pub overridden: Vec<String>,
    /// Why the manifests could not be compared, or only in part.
    pub unchecked: Option<String>,
}

/// How this control plane's manifests differ from what their kubeadm writes.
#[derive(Default)]
pub struct ManifestEdits {
    by_component: BTreeMap<&'static str, Differences>,
    /// No kubeadm of the manifests' minor version is here. Another version writes other defaults, so
    /// only what the site has added can be told.
    only_additions: bool,
}

impl ManifestEdits {
    pub fn observe(
        node: &Node,
        host: &Host,
        cluster: &Configuration,
        patches: &Patches,
        versioned_folders: Option<&Path>,
    ) -> Result<Self> {
        let mut writers =
            possible_writers(host, versioned_folders.unwrap_or(VERSIONED_FOLDERS.as_ref()));
        let only_additions = writers.is_empty();
        if only_additions {
            let (path, version) = kubeadm::require(host)?;
            writers.push((path.to_owned(), version));
        }
        let mut by_component = BTreeMap::<_, Differences>::new();
        for (path, version) in &writers {
            let kubeadm = Kubeadm { node, path, version: *version };
            let configured = kubeadm.manifests(host, cluster, patches)?;
            let bare = cluster.without_pod_additions();
            let plain = if patches.is_empty() && bare.0 == cluster.0 {
                configured.clone()
            } else {
                kubeadm.manifests(host, &bare, &Patches::default())?
            };
            for component in static_pods::all() {
                let (Some(live), Some(configured), Some(plain)) =
                    (Manifest::read(component), configured.get(component), plain.get(component))
                else {
                    continue;
                };
                let found = Differences::of(&live, configured, plain, only_additions);
                // Half-way through an upgrade, each manifest is closest to its own writer's.
                if by_component.get(component).is_none_or(|best| found.count() < best.count()) {
                    by_component.insert(component, found);
                }
            }
        }
        Ok(Self { by_component, only_additions })
    }

    /// The site's patches, and after them those that keep its edits.
    pub fn added_to(&self, mut patches: Patches) -> Patches {
        for (component, differences) in &self.by_component {
            differences.patch.iter().for_each(|patch| patches.add_last(component, patch));
        }
        patches
    }

    /// etcd's flags differ with the way that its member joined, so a rule of their own judges them.
    pub fn lost_flags(&self) -> Vec<String> {
        self.named(|component, found| if component == ETCD { &[] } else { &found.lost_flags })
    }

    pub fn summary(&self) -> Summary {
        let reason = "the node has no kubeadm of their minor version, so only additions are found";
        Summary {
            kept: self.named(|_, found| &found.kept),
            overridden: self.named(|_, found| &found.overridden),
            unchecked: if self.only_additions { Some(reason.into()) } else { None },
        }
    }

    fn named(&self, pick: for<'a> fn(&str, &'a Differences) -> &'a [String]) -> Vec<String> {
        let each = self.by_component.iter().flat_map(|(component, found)| {
            pick(component, found).iter().map(move |name| format!("{name} in {component}.yaml"))
        });
        each.collect()
    }
}

/// A kubeadm of each minor version that may have written a manifest here.
fn possible_writers(host: &Host, versioned_folders: &Path) -> Vec<(PathBuf, Version)> {
    let kept = text::paths_in(versioned_folders).into_iter().filter_map(|folder| {
        let version = Version::try_from(folder.file_name()?.to_str()?.to_owned()).ok()?;
        let path = folder.join("kubeadm");
        if is_executable(&path) { Some((path, version)) } else { None }
    });
    let installed = host.kubeadm().map(|(path, version)| (path.to_owned(), version));
    let mut known: Vec<_> = installed.iter().cloned().chain(kept).collect();

    let mut wanted: Vec<_> = host.manifests.values().flatten().copied().collect();
    // etcd's manifest names no Kubernetes, and is the first that a failed upgrade has replaced.
    if host.unfinished.is_some() {
        wanted.extend(installed.map(|(_, version)| version));
    }
    let mut writers = Vec::<(PathBuf, Version)>::new();
    for version in wanted {
        known.sort_by_key(|(_, own)| own.patch.abs_diff(version.patch));
        let nearest = known.iter().find(|(_, own)| own.minor == version.minor);
        writers.extend(nearest.filter(|nearest| !writers.contains(nearest)).cloned());
    }
    let oldest = host.manifests.values().flatten().min();
    let has_oldest = writers.iter().any(|(_, own)| Some(own.minor) == oldest.map(|it| it.minor));
    if has_oldest { writers } else { Vec::new() }
}
