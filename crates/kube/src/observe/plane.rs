//! One control plane, from its manifests, its runtime and its etcd. This works with the API down.

use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::machine::free_bytes;
use super::{API_SERVER, ETCD, Host, Manifest, certificates, local_api_address};
use crate::etcd::{self, Release, View};
use crate::{api, site_edits, static_pods};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ControlPlane {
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
    /// The flags that kubeadm would not write again.
    pub hand_edits: Vec<String>,
    /// The rest of what the site has changed in the manifests.
    pub other_edits: site_edits::Summary,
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

impl ControlPlane {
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
            ..Self::default()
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
            file.exists() && manifest.is_some_and(|manifest| manifest.on_node(&file).is_some())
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
