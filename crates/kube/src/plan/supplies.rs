//! The part of a plan that installing and upgrading share.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::observe::Configuration;
use crate::version::Version;

/// Names of entries of `kube_artifacts`, for every host of the run.
pub type ProgramsByHost = BTreeMap<String, Vec<&'static str>>;

/// What the hosts must be given before they can run one version.
#[derive(Clone, Serialize)]
pub struct Supplies {
    /// The programs that each host lacks, and gets as files.
    pub stage: ProgramsByHost,
    /// Those that it gets as deb or rpm packages.
    pub packages: ProgramsByHost,
    /// The hosts that have yet to join, and so also need the system's tools.
    pub newcomers: Vec<String>,
    /// Which of `coredns` and `kube-proxy` kubeadm does not deploy, and need no image.
    pub unused_addons: Vec<&'static str>,
    /// A live cluster's `ClusterConfiguration`. It is absent before there is one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub configuration: Option<Configuration>,
    /// Replaces the `imageRepository` in that. Only an upgrade moves a live cluster to another.
    pub image_repository: Option<String>,
}

/// One version that a run brings to its hosts, as a bundle must hold it.
#[derive(Serialize)]
pub struct Delivery {
    /// The release.
    pub version: Version,
    /// The hosts that need its images.
    pub hosts: Vec<String>,
    /// As in [`Supplies`].
    pub stage: ProgramsByHost,
    /// As in [`Supplies`].
    pub unused_addons: Vec<&'static str>,
}

impl Supplies {
    pub fn delivery(&self, version: Version, hosts: Vec<String>) -> Delivery {
        let (stage, unused_addons) = (self.stage.clone(), self.unused_addons.clone());
        Delivery { version, hosts, stage, unused_addons }
    }
}
