use serde::Deserialize;

use super::read_only;
use crate::api::Kubectl;
use crate::module::{Failure, Node, Report, Result};
use crate::network::Plugin;
use crate::observe::layout::Joining;
use crate::observe::{Cluster, Dns, Host, Membership, address, local_api_address};
use crate::plan::install::{FromApi, InstallPlan};
use crate::rules::install::Site;
use crate::rules::{self, Finding, FindingId, dns};
use crate::version::Version;
use crate::{kubeadm, plan};

const BRIDGE: &str = "bridge";

/// Decide whether to found a cluster or join one, or fail with every reason against it.
///
/// Runs on a joined control plane if there is one, else on any host. It returns the `version` to
/// install, the `founder` (null on a live cluster), the `newcomers`, what to `stage` on each,
/// whether the `bridge` network is ours to set up, and a live cluster's `configuration` and what
/// `joining` it takes.
///
/// ```yaml
/// - kube_install_plan:
///     version: 1.34.3
///     hosts: ["{{ kube_self.host }}"]
///     control_planes: [cp1]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanInstall {
    /// The version of a new cluster.
    version: Version,
    /// The hosts in the run, as `kube_node_info` describes them.
    hosts: Vec<Host>,
    /// Likewise, the control planes outside the run.
    #[serde(default)]
    others: Vec<Host>,
    /// The inventory names of all control planes.
    control_planes: Vec<String>,
    /// The pod network that the inventory asks for: `bridge`, the default, `calico`, `cilium`, `flannel`
    /// or `none`. On a live cluster, any other name counts as `none`.
    network: Option<String>,
    /// `HOST:PORT` of a new cluster's API.
    endpoint: Option<String>,
    /// Whether each new node gets a load balancer of its own before it joins.
    #[serde(default)]
    local_balancer: bool,
    /// The checks that kubeadm will be told to ignore; `all` is refused.
    #[serde(default)]
    ignore_preflight_errors: Vec<String>,
}

read_only!(PlanInstall);

impl PlanInstall {
    fn look(&self, node: &Node) -> Result<Report> {
        kubeadm::refuse_blanket_waiver(&self.ignore_preflight_errors)?;
        let mut seen = self.hosts.iter().chain(&self.others);
        let is_live = seen.any(|host| host.control_plane && host.membership == Membership::Joined);
        let kubectl = if is_live { Some(Kubectl::find(node)?) } else { None };
        let cluster = kubectl.as_ref().map(Cluster::observe).transpose()?;
        let site = Site {
            hosts: &self.hosts,
            others: &self.others,
            control_planes: &self.control_planes,
            cluster: cluster.as_ref(),
        };

        let network = self.network.as_deref().unwrap_or(BRIDGE);
        if cluster.is_none()
            && ![BRIDGE, "none"].contains(&network)
            && Plugin::named(network).is_none()
        {
            return Err(Failure::new(format!(
                "for a new cluster, kube_network_plugin must be one of: bridge, calico, cilium, flannel, none; got: {network}. \
                 Bring another network in kube_addons"
            )));
        }
        let mut findings = site.findings(self.version);
        findings.extend(site.endpoint_finding(self.endpoint.as_deref()));
        if network == BRIDGE
            && let Some(file) = site.foreign_network()
        {
            let evidence =
                format!("The cluster has a pod network of its own ({file}), so muster adds none");
            let advice = "Set kube_network_plugin to `none`";
            findings.push(Finding::new(FindingId::ForeignNetwork, evidence, advice));
        }
        let mut report = Report::new();
        rules::enforce(&findings, &[], &mut report)?;

        let (mut from_api, mut wants_bridge) = (FromApi::default(), network == BRIDGE);
        if let (Some(kubectl), Some(cluster)) = (&kubectl, &cluster) {
            let (dns, version) = (Dns::observe(kubectl)?, site.version(self.version));
            from_api.unused_addons = dns::unused_addons(&dns, cluster, dns::Manager::Auto, version);
            let mut joining = Joining::observe(kubectl, cluster, &dns)?;
            // A cluster that has just come back from a backup has its network's DaemonSet, and no file yet.
            wants_bridge &= site.has_network() || !joining.installs_network;
            if self.local_balancer && address::is_loopback_host(&joining.endpoint_host()) {
                joining.first_contact = local_api_address();
            }
            from_api.joining = site.newcomers().next().map(|_| joining);
        }
        plan::add_to(report, &InstallPlan::new(&site, self.version, wants_bridge, from_api))
    }
}
