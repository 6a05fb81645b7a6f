use std::fs::File;

use serde::Deserialize;

use super::{five_minutes, one_step};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{Configuration, ControlPlane, Host};
use crate::renewal::{self, Renewable};
use crate::static_pods::{self, RESTART_MARK};
use crate::{backup, lock};

/// Renew the certificates that kubeadm manages on this control plane, after saving the old ones.
///
/// Each keeps its validity and key type, unless `kubeadm-config` chooses others. A copy of `admin.conf`
/// in `/root/.kube` is refreshed.
///
/// It needs no API server. The components go on with the old ones until `kube_restart_control_plane`;
/// renew every control plane before restarting any, so that etcd's members accept each other.
///
/// ```yaml
/// - kube_renew_certificates:
///     expiring_within: 30
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RenewCertificates {
    /// Do nothing unless one expires within this many days. By default they are renewed anyway.
    expiring_within: Option<u32>,
}

impl Module for RenewCertificates {
    const ISOLATED: bool = true;
    type Step = Vec<Renewable>;

    fn plan(&self, node: &Node) -> Result<Plan<Self::Step>> {
        let found = renewal::renewable(&Configuration::if_served(node).unwrap_or_default());
        let soonest = found.iter().map(|certificate| certificate.seconds_left).min();
        let soonest = soonest
            .ok_or_else(|| Failure::new("no certificate here has its CA's key on this node"))?;
        if self.expiring_within.is_some_and(|days| soonest > i64::from(days) * 86_400) {
            return Ok(Plan::unchanged(
                Report::new()
                    .with("msg", format!("the first expires in {} days", soonest / 86_400)),
            ));
        }
        let names: Vec<_> = found.iter().map(|certificate| certificate.name.as_str()).collect();
        let message = format!("renew {}", names.join(", "));
        Ok(one_step(found, message))
    }

    fn apply(&self, found: Self::Step, node: &Node, report: &mut Report) -> Result<()> {
        let (_lock, host) = (lock::exclusive()?, Host::observe(node)?);
        report.set("saved", backup::save_before("renewal")?.display().to_string());
        File::create(RESTART_MARK).map_err(|error| Failure::at("write", RESTART_MARK, error))?;
        renewal::renew(node, &host, &found, report)?;
        renewal::refresh_admin_copies(node, report)
    }
}

/// Restart this control plane's containers, if their certificates were renewed since they started.
///
/// Where etcd has a quorum, it waits for this node to be ready again, and refuses if the other
/// members would not keep that quorum meanwhile.
///
/// ```yaml
/// - kube_restart_control_plane:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RestartControlPlane {
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

impl Module for RestartControlPlane {
    const ISOLATED: bool = true;
    type Step = ();

    fn plan(&self, _node: &Node) -> Result<Plan<()>> {
        Ok(match std::path::Path::new(RESTART_MARK).exists() {
            true => one_step((), "restart the static pods".into()),
            false => Plan::unchanged(Report::new()),
        })
    }

    fn apply(&self, (): (), node: &Node, _report: &mut Report) -> Result<()> {
        let (_lock, host) = (lock::exclusive()?, Host::observe(node)?);
        if !ControlPlane::observe(&host, "").etcd.healthy.is_empty() {
            static_pods::await_whole_etcd(self.wait)?;
        }
        let all: Vec<_> = static_pods::all().collect();
        static_pods::restarting(node, &host, &all, self.wait, || static_pods::stop(&host, &all))?;
        backup::remove_if_present(RESTART_MARK.as_ref())
    }
}
