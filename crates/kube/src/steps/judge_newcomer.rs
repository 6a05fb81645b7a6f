use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value as Json;

use super::match_peer::Matching;
use super::read_only;
use crate::api;
use crate::module::{Node, NodePath, Report, Result};
use crate::observe::layout::{Joining, Layout};
use crate::observe::{Configuration, Host, Machine, clock_skew, document};
use crate::patches::Patches;
use crate::rules::newcomer::{ExistingCluster, Newcomer};
use crate::version::Version;
use crate::{kubeadm, rules};

/// Fail with every reason why this empty machine would not work as a node. It changes nothing.
///
/// ```yaml
/// - kube_judge_newcomer:
///     name: "{{ inventory_hostname }}"
///     version: 1.34.3
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JudgeNewcomer {
    /// What the inventory calls this machine.
    name: String,
    /// The version that it will run.
    version: Version,
    /// Whether it will run a control plane.
    #[serde(default)]
    control_plane: bool,
    /// The cluster's `ClusterConfiguration`.
    #[serde(default)]
    configuration: Configuration,
    /// A new cluster's `KubeletConfiguration`.
    #[serde(default)]
    kubelet_config: Json,
    /// Its kubelet's flags, without their dashes.
    #[serde(default)]
    kubelet_args: BTreeMap<String, Json>,
    /// kubeadm's folder of patches.
    patches: Option<NodePath>,
    /// YAML whose `patches` are those of `kubeadm_patches`.
    #[serde(default)]
    more_patches: String,
    /// The containerd that it will get, if it has no runtime.
    containerd_version: Option<String>,
    /// Whether containerd will use systemd's cgroups, if its configuration is to be written.
    systemd_cgroups: Option<bool>,
    /// Of a live cluster, from `kube_install_plan`.
    joining: Option<Joining>,
    /// From `kube_node_layout`.
    #[serde(default)]
    peer: Layout,
    /// Whether it will get muster's own pod network.
    #[serde(default)]
    bridge: bool,
    /// The checks that kubeadm will be told to ignore.
    #[serde(default)]
    ignore_preflight_errors: Vec<String>,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
}

read_only!(JudgeNewcomer);

impl JudgeNewcomer {
    fn look(&self, node: &Node) -> Result<Report> {
        let settings = self.kubelet_settings();
        let mut host = Host { name: self.name.clone(), ..Host::observe(node)? };
        host.machine = Machine::observe(node, &host, "")?;
        self.as_prepared(&mut host, settings.get("cgroupDriver").map_or("systemd", String::as_str));

        let live = self.joining.as_ref().map(|joining| {
            let endpoint = Matching { joining, peer: &self.peer }.first_contact();
            let endpoint_trouble = api::connection_trouble(&endpoint);
            host.machine.clock_skew =
                if endpoint_trouble.is_none() { clock_skew(&endpoint) } else { None };
            let files = self.peer.control_plane_files.iter();
            ExistingCluster {
                joining,
                peer: &self.peer,
                endpoint_trouble,
                missing_files: files
                    .filter(|file| self.control_plane && !file.exists())
                    .cloned()
                    .collect(),
                gets_bridge: self.bridge,
            }
        });
        let data = PathBuf::from(
            self.configuration.text("/etcd/local/dataDir").unwrap_or("/var/lib/etcd"),
        );
        let has_member = self.control_plane && self.configuration.has_stacked_etcd();
        let newcomer = Newcomer {
            host: &host,
            version: self.version,
            control_plane: self.control_plane,
            system_unverified: kubeadm::skips_system_check(&self.ignore_preflight_errors),
            accepts_cgroup_v1: settings.get("failCgroupV1").is_some_and(|fails| fails == "false"),
            etcd_data: if has_member && data.join("member").exists() { Some(data) } else { None },
            live,
        };
        let mut report = Report::new();
        rules::enforce(&newcomer.findings(), &self.waive, &mut report)?;
        Ok(report)
    }

    fn kubelet_settings(&self) -> BTreeMap<String, String> {
        let mut settings = match (&self.peer.own_kubelet_config, &self.joining) {
            (Some((_, own)), _) => document::settings(own),
            (None, Some(joining)) => joining.kubelet_settings.clone(),
            (None, None) => document::settings(&self.kubelet_config),
        };
        if self.peer.own_kubelet_config.is_none() {
            let patches = Patches::read(self.patches.as_deref()).with_listed(&self.more_patches);
            settings.extend(patches.kubelet_settings());
        }
        if let Some(driver) = self.kubelet_args.get("cgroup-driver") {
            settings.insert("cgroupDriver".into(), document::plain(driver));
        }
        settings
    }

    /// With the runtime that it is about to be given.
    fn as_prepared(&self, host: &mut Host, kubelets_driver: &str) {
        let installed =
            self.containerd_version.as_ref().map(|version| format!("containerd {version}"));
        host.runtime = host.runtime.take().or(installed);
        let release = host.containerd_version();
        let is_containerd_1 =
            release.is_some_and(|release| release.trim_start_matches('v').starts_with("1."));
        let present = host.machine.cgroup_drivers.take().map(|[_, runtime]| runtime);
        let written = self
            .systemd_cgroups
            .map(|systemd| if systemd { "systemd" } else { "cgroupfs" }.to_owned());
        if is_containerd_1 && let Some(driver) = written.or(present) {
            host.machine.cgroup_drivers = Some([kubelets_driver.to_owned(), driver]);
        }
        host.machine.missing_sandbox_image = None;
        host.machine.accepts_cgroup_v1 = None;
    }
}
