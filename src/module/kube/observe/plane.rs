//! One control plane, from its manifests, its runtime and its etcd. This works with the API down.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::machine::free_bytes;
use super::manifest::flag_in;
use super::{API_SERVER, ETCD, Host, Manifest, certificates, local_api_address, text};
use crate::module::Node;
use crate::module::kube::etcd::{self, Release, View};
use crate::module::kube::{api, program, static_pods};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Plane {
    /// The address that its API server advertises, and that kubeadm will give its etcd.
    pub address: Option<String>,
    /// Why its own API server is not ready.
    pub api_trouble: Option<String>,
    /// The components that the runtime does not run as their manifests say.
    pub stopped: Vec<String>,
    /// Certificates were renewed, and the components have yet to be restarted.
    pub restart_pending: bool,
    /// The API server's `--etcd-servers`.
    pub etcd_servers: Vec<String>,
    pub stacked: Option<Stacked>,
    pub etcd: View,
    /// The flags and mounts that kubeadm would not write again.
    pub hand_edits: Vec<String>,
}

/// The etcd member on a control plane.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stacked {
    pub name: String,
    /// By the image's tag, as kubeadm has it.
    pub release: Option<Release>,
    pub listens: Vec<String>,
    pub advertises: Vec<String>,
    /// The names in its server certificate.
    pub certified: Vec<String>,
    pub has_authority_key: bool,
    /// Whether it and the API server can both see the files that TLS between them needs.
    pub has_tls_files: bool,
    /// The names of its flags that no patch mentions.
    pub flags: Vec<String>,
    pub quota_bytes: Option<u64>,
    pub data_bytes: u64,
    /// Where kubeadm copies the data before it upgrades etcd.
    pub free_bytes: u64,
    /// kubeadm 1.28.0 to 1.28.2 wrote the API's default values into the manifest.
    pub has_default_fields: bool,
}

/// The files for TLS between the two, by component and flag, in the folder of certificates.
pub const TLS_FILES: [(&str, &str, &str); 6] = [
    (ETCD, "cert-file", "etcd/server.crt"),
    (ETCD, "key-file", "etcd/server.key"),
    (ETCD, "trusted-ca-file", "etcd/ca.crt"),
    (API_SERVER, "etcd-cafile", "etcd/ca.crt"),
    (API_SERVER, "etcd-certfile", "apiserver-etcd-client.crt"),
    (API_SERVER, "etcd-keyfile", "apiserver-etcd-client.key"),
];

impl Plane {
    /// All but the hand edits, which take a working API server.
    pub fn observe(host: &Host, patches: &str) -> Self {
        let (endpoint, server) = (local_api_address(), Manifest::read(API_SERVER));
        let address = endpoint.as_deref().and_then(|endpoint| endpoint.rsplit_once(':'));
        Self {
            address: address.map(|(address, _)| address.trim_matches(['[', ']']).to_owned()),
            api_trouble: endpoint.as_deref().and_then(api::readiness_trouble),
            stopped: static_pods::stopped(host),
            restart_pending: Path::new(static_pods::RESTART_MARK).exists(),
            etcd_servers: server.iter().flat_map(|server| server.list("etcd-servers")).collect(),
            stacked: Manifest::read(ETCD)
                .map(|etcd| Stacked::observe(&etcd, server.as_ref(), patches)),
            etcd: etcd::Client::local().map(|client| client.view()).unwrap_or_default(),
            hand_edits: Vec::new(),
        }
    }

    /// What is wrong on this node, whatever the state of the other etcd members.
    pub fn own_problems(&self) -> Vec<String> {
        let api = self
            .api_trouble
            .iter()
            .map(|trouble| format!("the API server is not ready ({trouble})"));
        self.stopped.iter().cloned().chain(api).collect()
    }
}

impl Stacked {
    fn observe(etcd: &Manifest, server: Option<&Manifest>, patches: &str) -> Self {
        let folder = certificates::folder();
        let is_visible = |(component, _, file): &(&str, &str, &str)| {
            let (manifest, file) =
                (if *component == ETCD { Some(etcd) } else { server }, folder.join(file));
            file.exists() && manifest.is_some_and(|manifest| manifest.mounts(&file))
        };
        let flags = etcd.flags().map(|(name, _)| name).filter(|name| !patches.contains(name));
        Self {
            name: etcd.flag("name").unwrap_or_default().to_owned(),
            release: Release::of_image(&etcd.image),
            listens: etcd.list("listen-client-urls"),
            advertises: etcd.list("advertise-client-urls"),
            certified: certificates::read(&server_certificate(etcd))
                .map(|parsed| parsed.names)
                .unwrap_or_default(),
            has_authority_key: folder.join("etcd/ca.key").exists(),
            has_tls_files: TLS_FILES.iter().all(is_visible),
            flags: flags.map(str::to_owned).collect(),
            quota_bytes: etcd.flag("quota-backend-bytes").and_then(|bytes| bytes.parse().ok()),
            data_bytes: size_of_tree(&etcd.data_folder()),
            free_bytes: free_bytes("/etc/kubernetes/tmp".as_ref()),
            has_default_fields: etcd.text.contains("terminationMessagePolicy:"),
        }
    }
}

pub fn server_certificate(etcd: &Manifest) -> PathBuf {
    etcd.flag("cert-file")
        .map_or_else(|| certificates::folder().join("etcd/server.crt"), PathBuf::from)
}

fn size_of_tree(folder: &Path) -> u64 {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let sizes = entries.map(|entry| match entry.metadata() {
        Ok(file) if file.is_dir() => size_of_tree(&entry.path()),
        file => file.map_or(0, |file| file.len()),
    });
    sizes.sum()
}

/// Asks the kubeadm that wrote the manifests what it would write now. Another release's would
/// differ by its own changes, so there is no answer in the middle of an upgrade.
pub fn hand_edits(node: &Node, host: &Host, patches: &str) -> Option<Vec<String>> {
    let (kubeadm, version) = (host.programs.get("kubeadm")?, (*host.manifests.get(API_SERVER)?)?);
    kubeadm.version.filter(|own| own.minor == version.minor && *own >= version)?;
    let mut diff = program::command(node, &kubeadm.path);
    diff.args(["upgrade", "diff", &version.to_string(), "--context-lines=0"])
        .env_remove("KUBECONFIG");
    let diff = program::output_within(&mut diff, Duration::from_secs(30)).ok()?;
    Some(dropped(&diff, patches))
}

/// Names only: a flag's value may be a secret.
fn dropped(diff: &str, patches: &str) -> Vec<String> {
    let mut edits = Vec::new();
    for part in format!("\n{diff}").split("\n--- ").skip(1) {
        let file = part.split_whitespace().next().and_then(|path| path.rsplit('/').next());
        let settings = |sign: char| {
            let lines = part.lines().skip(2).filter_map(move |line| line.strip_prefix(sign));
            lines.filter_map(|line| match (flag_in(line), text::yaml_scalar(line, "mountPath")) {
                (Some((name, value)), _) => Some(("--", name, value)),
                (_, path) => Some(("the mount ", path?, "")),
            })
        };
        let lost = settings('-').filter(|setting| {
            !patches.contains(setting.1) && settings('+').all(|written| written != *setting)
        });
        edits.extend(
            lost.map(|(kind, name, _)| format!("{kind}{name} in {}", file.unwrap_or_default())),
        );
    }
    edits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_flags_and_mounts_that_would_go_count_as_edits() {
        let diff = "--- /etc/kubernetes/manifests/kube-apiserver.yaml\n+++ new manifest\n@@ -1 +1 @@\n\
                    -    - --encryption-provider-config=/enc/key\n-    - \"--moved=1\"\n+    - --moved=1\n\
                    -    - --patched=1\n-    - mountPath: /enc\n-  creationTimestamp: null\n+    - --new=1\n\
                    --- /etc/kubernetes/manifests/kube-scheduler.yaml\n+++ new manifest\n\
                    -    - --bind-address=0.0.0.0\n+    - --bind-address=127.0.0.1\n";
        let expected = [
            "--encryption-provider-config in kube-apiserver.yaml",
            "the mount /enc in kube-apiserver.yaml",
            "--bind-address in kube-scheduler.yaml",
        ];
        assert_eq!(dropped(diff, "value: --patched=1"), expected);
        assert!(dropped("", "").is_empty());
    }
}
