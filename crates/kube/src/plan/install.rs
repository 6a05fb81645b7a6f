//! The plan of `install.yml`.

use serde::Serialize;

use super::supplies::{Delivery, ProgramsByHost, Supplies};
use crate::observe::layout::Joining;
use crate::rules::install::{Site, lacking};
use crate::version::Version;

#[derive(Serialize)]
pub struct InstallPlan {
    /// What new nodes run: a live cluster's version, or else the inventory's.
    pub version: Version,
    /// The host that runs `kubeadm init`, and then speaks for the cluster. Null on a live one.
    pub founder: Option<String>,
    #[serde(flatten)]
    pub supplies: Supplies,
    /// The one version, for the newcomers.
    pub deliveries: Vec<Delivery>,
    /// What it takes to join a live cluster. It is absent if no host does that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joining: Option<Joining>,
    /// Whether pods will have a network, without counting the add-ons.
    pub has_network: bool,
    /// Whether that is muster's own bridge, which this run sets up.
    pub bridge: bool,
}

/// What only a live cluster's API can tell.
#[derive(Default)]
pub struct FromApi {
    pub unused_addons: Vec<&'static str>,
    pub joining: Option<Joining>,
}

impl InstallPlan {
    pub fn new(site: &Site, wanted: Version, wants_bridge: bool, from_api: FromApi) -> Self {
        let version = site.version(wanted);
        let nothing: ProgramsByHost =
            site.hosts.iter().map(|host| (host.name.clone(), Vec::new())).collect();
        let mut stage = nothing.clone();
        stage.extend(site.newcomers().map(|host| (host.name.clone(), lacking(host, version))));
        let supplies = Supplies {
            stage,
            packages: nothing,
            newcomers: site.newcomers().map(|host| host.name.clone()).collect(),
            unused_addons: from_api.unused_addons,
            configuration: site.cluster.map(|cluster| cluster.configuration.clone()),
            image_repository: None,
        };
        Self {
            version,
            founder: site.founder().map(|host| host.name.clone()),
            deliveries: vec![supplies.delivery(version, supplies.newcomers.clone())],
            supplies,
            joining: from_api.joining,
            has_network: wants_bridge || site.has_network(),
            bridge: wants_bridge && site.foreign_network().is_none(),
        }
    }
}
