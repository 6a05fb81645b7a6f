use std::fs;
use std::path::Path;

use serde::Deserialize;

use super::one_step;
use crate::etcd::tools::{self, Restore};
use crate::etcd::{Client, Member};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{ETCD, Host, Manifest};
use crate::{backup, lock, program, static_pods};

/// Make this control plane's etcd member a cluster of one, with the data that it has.
///
/// It does nothing while etcd has a quorum. The other members can never join again with their data. The
/// data as it was is kept, and returned as `replaced`.
///
/// ```yaml
/// - kube_revive_etcd:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReviveEtcd {}

impl Module for ReviveEtcd {
    const ISOLATED: bool = true;
    type Step = Manifest;

    fn plan(&self, _node: &Node) -> Result<Plan<Manifest>> {
        let etcd =
            Manifest::read(ETCD).ok_or_else(|| Failure::new("this node has no stacked etcd"))?;
        if !Client::local()?.view().healthy.is_empty() {
            return Ok(Plan::unchanged(Report::new()));
        }
        Ok(one_step(etcd, "make etcd a cluster of one".into()))
    }

    fn apply(&self, etcd: Manifest, node: &Node, report: &mut Report) -> Result<()> {
        let (_lock, host) = (lock::exclusive()?, Host::observe(node)?);
        let keep_in = backup::place_for_replaced("lost-quorum");
        backup::make_private_folder(&keep_in)?;
        program::systemctl(node, &["stop", "kubelet"])?;
        let revive = || {
            static_pods::stop(&host, &static_pods::all().collect::<Vec<_>>())?;
            // etcd's manual advises this over --force-new-cluster, which has left old members behind.
            let (database, copy) = (etcd.data_folder().join("member/snap/db"), keep_in.join("db"));
            fs::copy(&database, &copy).map_err(|error| Failure::at("copy", &database, error))?;
            restore_alone(node, &host, &etcd, &copy, true)?;
            backup::remove_if_present(&copy)?;
            tools::exchange(&etcd, &keep_in)
        };
        let replaced = revive();
        program::systemctl(node, &["start", "kubelet"])?;
        report.set("replaced", replaced?.display().to_string());
        Ok(())
    }
}

/// Builds the data of a new cluster whose only member is that of `etcd`. The kubelet must be stopped.
pub(super) fn restore_alone(
    node: &Node,
    host: &Host,
    etcd: &Manifest,
    snapshot: &Path,
    is_database: bool,
) -> Result<()> {
    let name = etcd.flag("name").unwrap_or_default().to_owned();
    let member =
        Member { name, peer_urls: etcd.list("initial-advertise-peer-urls"), ..Member::default() };
    let runtime = static_pods::runtime(host)?;
    let restore = Restore {
        etcd,
        present_image: None,
        snapshot,
        members: &[member],
        token: &format!("muster-{}", backup::stamp()),
        systemd_cgroups: static_pods::uses_systemd_cgroups(node, &runtime),
        is_database,
    };
    restore.prepare(&runtime)
}
