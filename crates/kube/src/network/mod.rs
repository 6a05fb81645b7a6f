//! Calico, Cilium and Flannel as the pod network: which release a cluster needs, and the add-on that
//! installs it.

#[cfg(feature = "controller")]
pub mod addon;
#[cfg(feature = "controller")]
pub mod manifests;
#[cfg(feature = "controller")]
pub mod releases;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Plugin {
    Calico,
    Cilium,
    Flannel,
}

impl Plugin {
    pub fn name(self) -> &'static str {
        match self {
            Self::Calico => "calico",
            Self::Cilium => "cilium",
            Self::Flannel => "flannel",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Calico, Self::Cilium, Self::Flannel].into_iter().find(|it| it.name() == name)
    }
}

/// The network that muster has given a cluster.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    pub plugin: Plugin,
    pub version: String,
    /// Cilium keeps the defaults of this release.
    pub first_version: String,
    /// False from when muster begins to install this version until its pods run.
    pub is_applied: bool,
}
