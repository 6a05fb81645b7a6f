use std::collections::BTreeSet;
use std::time::Instant;

use serde::Deserialize;
use serde_json::json;

use super::five_minutes;
use crate::api::{self, Kubectl};
use crate::module::{Failure, Module, Node, NodePath, Plan, Report, Result};
use crate::observe::{
    API_SERVER, Configuration, ETCD, Host, Manifest, address, certificates, document,
    static_pods_on,
};
use crate::patches::Patches;
use crate::renewal::{self, Leaf};
use crate::settings::api_files::{self, Files};
use crate::settings::manifests::{self, Pod, Sources};
use crate::settings::{Stored, Wanted, cluster};
use crate::transaction::{FileEdit, Transaction};
use crate::waiting::Watched;
use crate::{backup, diagnosis, lock, static_pods};

const ENCRYPTION_FLAG: &str = "encryption-provider-config";
/// A component may exit once because it came up before what it needs.
const MOST_EXITS: usize = 1;

/// Bring this control plane's manifests and certificates to the inventory's settings.
///
/// It returns the `changes` as lines. Components restart one after another, and each must stay ready. If
/// one does not, every file is put back, and the task fails with that component's log.
///
/// ```yaml
/// - kube_control_plane_settings:
///     wanted: {cluster: [{apiServer: {extraArgs: {v: 4}}}]}
///     stored: "{{ settings.stored }}"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ControlPlaneSettings {
    /// As `kube_cluster_settings` takes it.
    wanted: Wanted,
    /// As `kube_cluster_settings` returns it.
    stored: Stored,
    /// kubeadm's folder of patches.
    patches: Option<NodePath>,
    /// YAML whose `patches` are those of `kubeadm_patches`, which may not be in that folder yet.
    #[serde(default)]
    more_patches: String,
    /// From `kube_api_files`. They may hold a key, so set `no_log`.
    #[serde(default)]
    files: Files,
    /// Have the key encrypt Secrets. Every API server must be able to read with it first.
    #[serde(default)]
    encrypts: bool,
    /// For how many seconds a component must stay ready.
    #[serde(default)]
    steady: u64,
    /// Seconds to wait for each at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

pub struct Work {
    host: Host,
    files: Vec<FileEdit>,
    /// Each with all the names that it is to have.
    certificates: Vec<(Leaf, Vec<String>)>,
    manifests: Vec<(&'static str, FileEdit)>,
}

impl Module for ControlPlaneSettings {
    const ISOLATED: bool = true;
    type Step = Work;

    fn plan(&self, node: &Node) -> Result<Plan<Work>> {
        let (host, mut report) = (Host::observe(node)?, Report::new());
        let present_patches = Patches::read(self.patches.as_deref());
        let wanted_patches = present_patches.clone().with_listed(&self.more_patches);
        let of_dns = |patches: &Patches| {
            Vec::from_iter(patches.of_target("corednsdeployment").into_iter().map(|it| it.1))
        };
        if of_dns(&present_patches) != of_dns(&wanted_patches) {
            report.warn("kubeadm applies the patches of corednsdeployment in the next upgrade");
        }
        let files = api_files::edits(&api_files::present(), &self.files, self.encrypts)?;
        let mut changes =
            Vec::from_iter(files.iter().map(|file| format!("write {}", file.path.display())));

        let certificates = self.certificates_due(&mut changes)?;
        let sources = Sources {
            stored: &self.stored.cluster,
            parts: &self.wanted.cluster,
            present_patches: &present_patches,
            wanted_patches: &wanted_patches,
        };
        let mut manifests = Vec::new();
        for (component, live, mut pod) in manifests::desired(node, &host, &sources)? {
            keep_keys(&live, &pod)?;
            let lines = pod.changes_since(&live);
            if lines.is_empty() && component == API_SERVER && !files.is_empty() {
                pod.note_restart(&backup::stamp());
            } else if lines.is_empty() {
                continue;
            }
            changes.extend(lines.iter().map(|line| format!("{component}: {line}")));
            manifests
                .push((component, FileEdit::text(Manifest::path(component), 0o600, &pod.text()?)));
        }
        let work = if changes.is_empty() {
            None
        } else {
            Some(Work { host, files, certificates, manifests })
        };
        Ok(Plan::new(Vec::from_iter(work), report.with("changes", changes)))
    }

    fn apply(&self, work: Work, node: &Node, report: &mut Report) -> Result<()> {
        let (_lock, Work { host, mut files, certificates, manifests }) = (lock::exclusive()?, work);
        static_pods::await_whole_etcd(self.wait)?;
        // The components read these again by themselves.
        for (leaf, names) in certificates {
            files.extend(self.reissue(node, &host, leaf, &names)?);
        }
        let paths =
            files.iter().chain(manifests.iter().map(|(_, file)| file)).map(|file| &file.path);
        // A kubelet that sees a manifest change twice in a second may start neither pod until it restarts.
        let transaction = Transaction::begin(node, "the control plane", paths, &["kubelet"])?;
        let change = || -> Result<()> {
            files.iter().try_for_each(|file| file.write(node))?;
            for (component, manifest) in &manifests {
                let old = containers_of(&host, component)?.into_iter().map(|(id, _)| id).collect();
                manifest.write(node)?;
                self.await_component(node, &host, component, Some(&old))
                    .map_err(|failure| diagnosis::explain(node, failure))?;
            }
            Ok(())
        };
        let recovery = || {
            let mut components = manifests.iter().map(|(component, _)| component);
            components.try_for_each(|component| self.await_component(node, &host, component, None))
        };
        report.set("saved", transaction.conclude(node, change(), recovery)?);
        Ok(())
    }
}

/// Without its keys an API server looks healthy, and cannot read a Secret.
fn keep_keys(live: &Pod, wanted: &Pod) -> Result<()> {
    match live.flag(ENCRYPTION_FLAG) {
        Some(file) if wanted.flag(ENCRYPTION_FLAG) != Some(file) => Err(Failure::new(format!(
            "Secrets here are encrypted with the keys in {file}, and the inventory would take those from the \
             API server. Leave --{ENCRYPTION_FLAG} and kube_encrypt_secrets out of it"
        ))),
        _ => Ok(()),
    }
}

/// Each container's id, and whether it runs.
fn containers_of(host: &Host, component: &str) -> Result<Vec<(String, bool)>> {
    let all = static_pods::of_runtime(static_pods::runtime(host)?.system_containers())?.into_iter();
    Ok(all.filter(|it| it.name == component).map(|it| (it.id, it.running)).collect())
}

impl ControlPlaneSettings {
    fn certificates_due(&self, changes: &mut Vec<String>) -> Result<Vec<(Leaf, Vec<String>)>> {
        let mentioned = cluster::desired(&Configuration(json!({})), &self.wanted.cluster);
        let mut due = Vec::new();
        for leaf in [Leaf::EtcdServer, Leaf::EtcdPeer, Leaf::ApiServer] {
            let mut names =
                mentioned.0.pointer(leaf.pointer()).map(document::strings).unwrap_or_default();
            if matches!(leaf, Leaf::ApiServer) {
                names.extend(
                    self.wanted.endpoint().and_then(|it| address::host_of(&address::api_url(it))),
                );
            }
            let [file, _] = leaf.files();
            let Some(present) = certificates::read(&file) else { continue };
            let spelled = |name: &str| {
                name.parse().map_or(name.to_lowercase(), |ip: std::net::IpAddr| ip.to_string())
            };
            names.retain(|name| present.names.iter().all(|has| spelled(has) != spelled(name)));
            if names.is_empty() {
                continue;
            }
            if !file.with_file_name("ca.key").exists() {
                let (file, names) = (file.display(), names.join(", "));
                return Err(Failure::new(format!(
                    "{file} lacks {names}, and its CA's key is not here"
                )));
            }
            changes.push(format!("certificate {}: add {}", leaf.name(), names.join(", ")));
            due.push((leaf, [present.names, names].concat()));
        }
        Ok(due)
    }

    fn reissue(
        &self,
        node: &Node,
        host: &Host,
        leaf: Leaf,
        names: &[String],
    ) -> Result<[FileEdit; 2]> {
        let mut settings = json!({"networking": self.stored.cluster.0["networking"]});
        *leaf.pointer().split('/').skip(1).fold(&mut settings, |within, key| &mut within[key]) =
            json!(names);
        let own =
            host.api_address.as_deref().and_then(|it| address::host_of(&address::api_url(it)));
        renewal::reissue(node, host, leaf, &own.unwrap_or_default(), settings)
    }

    /// Waits for one container that stays ready. With `old`, it must be none of those, and the wait ends
    /// as soon as the new ones keep exiting.
    fn await_component(
        &self,
        node: &Node,
        host: &Host,
        component: &str,
        old: Option<&BTreeSet<String>>,
    ) -> Result<()> {
        let kubectl = Kubectl::find(node)?.at_own_server().without_retries();
        let (mut seen, mut ready_since) = (BTreeSet::new(), None::<(String, Instant)>);
        let keeps_exiting = |seen: &BTreeSet<String>| old.is_some() && seen.len() > MOST_EXITS + 1;
        node.wait_until(component, self.wait, || {
            let earlier = ready_since.take();
            let mut containers = containers_of(host, component)?;
            containers.retain(|(id, _)| old.is_none_or(|old| !old.contains(id)));
            seen.extend(containers.iter().map(|(id, _)| id.clone()));
            let Some((id, _)) = containers.into_iter().find(|(_, runs)| *runs) else {
                return Ok(if keeps_exiting(&seen) {
                    Vec::new()
                } else {
                    vec!["it is not running".into()]
                });
            };
            if let Some(trouble) = trouble_of(&kubectl, host, component, &id)? {
                return Ok(vec![trouble]);
            }
            let since = earlier
                .filter(|(same, _)| *same == id)
                .map_or_else(Instant::now, |(_, since)| since);
            ready_since = Some((id, since));
            let is_steady = since.elapsed().as_secs() >= self.steady;
            Ok(if is_steady {
                Vec::new()
            } else {
                vec![format!("it has not been ready for {} s", self.steady)]
            })
        })?;
        if ready_since.is_none() {
            Err(Failure::new(format!("{component} keeps exiting")))
        } else {
            Ok(())
        }
    }
}

/// The kubelet's own verdict counts too: it restarts a component that fails its probes.
fn trouble_of(
    kubectl: &Kubectl,
    host: &Host,
    component: &str,
    container: &str,
) -> Result<Option<String>> {
    if component == ETCD {
        static_pods::await_whole_etcd(0)?;
    }
    if let Some(trouble) = host.api_address.as_deref().and_then(api::readiness_trouble) {
        return Ok(Some(format!("the API server is not ready ({trouble})")));
    }
    let pods = static_pods_on(kubectl, &host.node_name)?;
    let pod = pods.iter().find(|pod| {
        pod.status.container_statuses.iter().any(|it| it.container_id.ends_with(container))
    });
    Ok(pod
        .map_or(Some("not yet known"), |pod| pod.trouble())
        .map(|trouble| format!("to the kubelet, it is {trouble}")))
}
