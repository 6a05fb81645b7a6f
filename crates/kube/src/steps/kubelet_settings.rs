use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;

use super::five_minutes;
use crate::api::{self, ADMIN_CONFIG};
use crate::module::{Module, Node, NodePath, Plan, Report, Result};
use crate::observe::kubelet::{KUBECONFIG, Service};
use crate::observe::{Kubeconfig, address, document, local_api_address};
use crate::patches::Patches;
use crate::settings::{Stored, Wanted, cluster, kubelet, merge};
use crate::transaction::{FileEdit, Transaction};
use crate::waiting::Watched;
use crate::{lock, rules, service};

const KUBECONFIGS: [&str; 3] = [KUBECONFIG, ADMIN_CONFIG, "/etc/kubernetes/super-admin.conf"];
const HEALTH_PORT: u64 = 10248;

/// Bring this node's kubelet to the inventory's settings, and its kubeconfigs to the endpoint.
///
/// It returns the `changes` as lines. Pods run on while the kubelet restarts. If it does not stay up, the
/// files are put back, and the task fails with its log.
///
/// ```yaml
/// - kube_kubelet_settings:
///     wanted: {kubelet: {maxPods: 200}}
///     stored: "{{ settings.stored }}"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KubeletSettings {
    /// As `kube_cluster_settings` takes it.
    wanted: Wanted,
    /// As `kube_cluster_settings` returns it.
    #[serde(default)]
    stored: Stored,
    /// kubeadm's folder of patches.
    patches: Option<NodePath>,
    /// YAML whose `patches` are those of `kubeadm_patches`, which may not be in that folder yet.
    #[serde(default)]
    more_patches: String,
    /// Move a kubeconfig to the endpoint only if its own server takes no connection.
    #[serde(default)]
    only_from_dead_servers: bool,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
    /// For how many seconds the kubelet must stay up.
    #[serde(default)]
    steady: u64,
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

pub struct Work {
    files: Vec<FileEdit>,
    /// The URL that a kubeconfig moves to.
    server: Option<String>,
    /// The kubelet's new configuration.
    config: Json,
}

impl Module for KubeletSettings {
    const ISOLATED: bool = true;
    type Step = Work;

    fn plan(&self, node: &Node) -> Result<Plan<Work>> {
        let (live, mut report) = (Service::observe(node).settings(), Report::new());
        let present_patches = Patches::read(self.patches.as_deref());
        let wanted_patches = present_patches.clone().with_listed(&self.more_patches);
        let config = kubelet::desired(
            &live.config,
            &self.stored.kubelet,
            &self.wanted.kubelet,
            &present_patches,
            &wanted_patches,
        )?;
        rules::enforce(
            &cluster::kubelet_findings(&live.config, &config),
            &self.waive,
            &mut report,
        )?;

        let mut changes = Vec::from_iter(
            merge::changes(&live.config, &config).iter().map(|it| format!("kubelet: {it}")),
        );
        let mut work = Work { files: Vec::new(), server: None, config };
        if !changes.is_empty() {
            work.files.push(edit(&live.file, &document::to_yaml(&work.config)?));
        }
        if let Some(server) = self.wanted.endpoint().map(address::api_url) {
            for path in KUBECONFIGS {
                let kubeconfig = Kubeconfig::read(path);
                let Some(present) =
                    kubeconfig.server().filter(|it| *it != server && self.moves(path, it))
                else {
                    continue;
                };
                changes.push(format!("{path}: {present} -> {server}"));
                work.files.push(edit(path, &kubeconfig.with_server(&server, None)?));
                work.server = Some(server.clone());
            }
        }
        let work = if changes.is_empty() { None } else { Some(work) };
        Ok(Plan::new(Vec::from_iter(work), report.with("changes", changes)))
    }

    fn apply(
        &self,
        Work { files, server, config }: Work,
        node: &Node,
        report: &mut Report,
    ) -> Result<()> {
        let _lock = lock::exclusive()?;
        if let Some(server) = server {
            node.wait_until(&format!("the API to answer at {server}"), self.wait, || {
                Ok(Vec::from_iter(api::readiness_trouble(server.trim_start_matches("https://"))))
            })?;
        }
        let before = Service::observe(node).settings().config;
        let paths = files.iter().map(|file| &file.path);
        let transaction = Transaction::begin(node, "the kubelet's settings", paths, &["kubelet"])?;
        let change = || {
            files.iter().try_for_each(|file| file.write(node))?;
            service::restart(node, "kubelet")?;
            self.await_kubelet(node, &config)
        };
        report.set(
            "saved",
            transaction.conclude(node, change(), || self.await_kubelet(node, &before))?,
        );
        Ok(())
    }
}

/// It keeps the file's mode.
fn edit(path: &str, text: &str) -> FileEdit {
    let mode = Path::new(path).metadata().map_or(0o600, |file| file.permissions().mode() & 0o777);
    FileEdit::text(path, mode, text)
}

impl KubeletSettings {
    /// A control plane's kubelet may call its own API server, so that it never meets an older one.
    fn moves(&self, path: &str, server: &str) -> bool {
        if self.only_from_dead_servers {
            return api::connection_trouble(server).is_some();
        }
        let is_own = local_api_address().is_some_and(|own| address::api_url(&own) == server);
        !(address::is_installers_balancer(server) || (is_own && path == KUBECONFIG))
    }

    fn await_kubelet(&self, node: &Node, config: &Json) -> Result<()> {
        let port = config["healthzPort"].as_u64().unwrap_or(HEALTH_PORT);
        let host = document::string(&config["healthzBindAddress"]).unwrap_or("127.0.0.1");
        let url = format!("http://{}:{port}", address::bracketed(host));
        service::await_steady(node, "kubelet", self.steady, self.wait, || {
            let is_healthy =
                port == 0 || api::probe(&url, "/healthz").is_ok_and(|it| it.status == Some(200));
            Ok(if is_healthy { Vec::new() } else { vec![format!("{url}/healthz does not say ok")] })
        })
    }
}
