//! Renewing a control plane's certificates on the terms that they have, and the copies of them.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value as Json, json};

use super::api::ADMIN_CONFIG;
use super::kubeadm;
use super::observe::certificates::{self, Kind, Parsed};
use super::observe::{API_SERVER, Configuration, ETCD, Host, Kubeconfig, Manifest, text};
use super::releases::FIRST_MINOR_WITH_V1BETA4;
use super::version::Version;
use crate::module::{Failure, Node, Replacement, Report, Result};
use crate::transaction::FileEdit;

const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const DEFAULT_VALIDITY: &str = "8760h0m0s";
const DEFAULT_KEY: &str = "RSA-2048";
const ROOTS_KUBECONFIG: &str = "/root/.kube/config";

/// In kubeadm's words. None stands for its default.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Terms {
    validity: Option<String>,
    key_type: Option<String>,
}

impl Terms {
    fn configured(cluster: &Configuration) -> Self {
        let chosen = |pointer, default| cluster.text(pointer).filter(|value| *value != default);
        let has_ecdsa_gate = cluster.0["featureGates"]["PublicKeysECDSA"] == true;
        let by_gate = if has_ecdsa_gate { Some("ECDSA-P256") } else { None };
        Self {
            validity: chosen("/certificateValidityPeriod", DEFAULT_VALIDITY).map(str::to_owned),
            key_type: chosen("/encryptionAlgorithm", DEFAULT_KEY).or(by_gate).map(str::to_owned),
        }
    }

    fn of(certificate: &Parsed, authorities: &[Parsed]) -> Self {
        let start = |parsed: &Parsed| parsed.seconds_left - parsed.lifetime_seconds;
        let days = (certificate.lifetime_seconds + DAY / 2) / DAY;
        // kubeadm once dated each certificate back to its authority's start, so such a one's length
        // says nothing unless it has over a year still to run.
        let is_backdated = days > 366
            && certificate.seconds_left <= 366 * DAY
            && authorities.iter().any(|own| (start(own) - start(certificate)).abs() < 60);
        // One of a few days was a stopgap.
        let is_chosen = days >= 7 && !(365..=366).contains(&days) && !is_backdated;
        Self {
            validity: if is_chosen { Some(format!("{}h0m0s", days * DAY / HOUR)) } else { None },
            key_type: certificate.key_type.filter(|key| *key != DEFAULT_KEY).map(str::to_owned),
        }
    }

    /// What the cluster's configuration chooses, and otherwise what the certificate has.
    pub fn for_renewing(path: &Path, cluster: &Configuration) -> Self {
        let folder = certificates::folder();
        let authorities = ["ca.crt", "front-proxy-ca.crt", "etcd/ca.crt"];
        let authorities =
            authorities.iter().filter_map(|name| certificates::read(&folder.join(name)));
        let authorities: Vec<_> = authorities.collect();
        let own = certificates::read(path).map(|parsed| Self::of(&parsed, &authorities));
        let (configured, own) = (Self::configured(cluster), own.unwrap_or_default());
        Self {
            validity: configured.validity.or(own.validity),
            key_type: configured.key_type.or(own.key_type),
        }
    }

    /// Adds them to the fields of a `ClusterConfiguration`, as far as that kubeadm takes them.
    pub fn set_in(&self, settings: &mut Json, version: Version) {
        if version.minor < FIRST_MINOR_WITH_V1BETA4 {
            let is_elliptic = self.key_type.as_ref().is_some_and(|key| key.starts_with("ECDSA"));
            settings["featureGates"] = json!({"PublicKeysECDSA": is_elliptic});
            return;
        }
        settings["certificateValidityPeriod"] =
            self.validity.as_deref().unwrap_or(DEFAULT_VALIDITY).into();
        settings["encryptionAlgorithm"] = self.key_type.as_deref().unwrap_or(DEFAULT_KEY).into();
    }
}

/// One certificate that kubeadm can renew here.
pub struct Renewable {
    /// As kubeadm names it: `admin.conf`, `apiserver`, `etcd-peer`.
    pub name: String,
    pub seconds_left: i64,
    terms: Terms,
}

/// `cluster` is empty while the API is down.
pub fn renewable(cluster: &Configuration) -> Vec<Renewable> {
    let folder = certificates::folder();
    let found = certificates::observe(true).into_iter();
    let found = found.filter(|certificate| certificate.kind == Kind::Renewable);
    let described = found.map(|certificate| Renewable {
        name: match certificate.path.strip_prefix(&folder) {
            Ok(file) => file.with_extension("").to_string_lossy().replace('/', "-"),
            Err(_) => certificate.path.file_name().unwrap_or_default().to_string_lossy().into(),
        },
        seconds_left: certificate.seconds_left,
        terms: Terms::for_renewing(&certificate.path, cluster),
    });
    described.collect()
}

/// Whether `kubeadm upgrade`, which goes by the configuration alone, would renew them as they are.
pub fn follow_configuration(certificates: &[Renewable], cluster: &Configuration) -> bool {
    certificates.iter().all(|certificate| certificate.terms == Terms::configured(cluster))
}

pub fn renew(
    node: &Node,
    host: &Host,
    certificates: &[Renewable],
    report: &mut Report,
) -> Result<()> {
    let (_, version) = kubeadm::require(host)?;
    for Renewable { name, seconds_left, terms } in certificates {
        if version.minor < FIRST_MINOR_WITH_V1BETA4 && terms.validity.is_some() {
            let lasts_longer = *seconds_left > 365 * DAY;
            let outcome = if lasts_longer { "stays as it is" } else { "now has that validity" };
            report.warn(format!(
                "kubeadm {version} issues certificates for one year only, so {name} {outcome}"
            ));
            if lasts_longer {
                continue;
            }
        }
        let mut settings = json!({"certificatesDir": certificates::folder()});
        terms.set_in(&mut settings, version);
        kubeadm::run_offline(node, host, &["certs", "renew", name], None, &settings)?;
    }
    Ok(())
}

/// The certificates that hold names which a site may choose.
#[derive(Clone, Copy)]
pub enum Leaf {
    ApiServer,
    EtcdServer,
    EtcdPeer,
}

impl Leaf {
    /// As kubeadm's phases have it.
    pub fn name(self) -> &'static str {
        match self {
            Self::ApiServer => "apiserver",
            Self::EtcdServer => "etcd-server",
            Self::EtcdPeer => "etcd-peer",
        }
    }

    /// Of its names in a `ClusterConfiguration`.
    pub fn pointer(self) -> &'static str {
        match self {
            Self::ApiServer => "/apiServer/certSANs",
            Self::EtcdServer => "/etcd/local/serverCertSANs",
            Self::EtcdPeer => "/etcd/local/peerCertSANs",
        }
    }

    /// The certificate and its key, where the component reads them.
    pub fn files(self) -> [PathBuf; 2] {
        let (component, flags) = match self {
            Self::ApiServer => (API_SERVER, ["tls-cert-file", "tls-private-key-file"]),
            Self::EtcdServer => (ETCD, ["cert-file", "key-file"]),
            Self::EtcdPeer => (ETCD, ["peer-cert-file", "peer-key-file"]),
        };
        let (manifest, usual) = (Manifest::read(component), self.files_in(&certificates::folder()));
        [0, 1].map(|index| {
            let named =
                manifest.as_ref().and_then(|it| it.on_node(it.flag(flags[index])?.as_ref()));
            named.unwrap_or(usual[index].clone())
        })
    }

    fn files_in(self, folder: &Path) -> [PathBuf; 2] {
        ["crt", "key"].map(|end| folder.join(self.name().replace('-', "/")).with_extension(end))
    }
}

/// A new key and certificate with the names in `settings`, on the terms of the present one. kubeadm
/// issues them in a folder of its own, so nothing changes until they are written.
pub fn reissue(
    node: &Node,
    host: &Host,
    leaf: Leaf,
    address: &str,
    mut settings: Json,
) -> Result<[FileEdit; 2]> {
    let (folder, work) = (certificates::folder(), crate::program::scratch_folder()?);
    let link_authorities = || -> std::io::Result<()> {
        fs::create_dir(work.path().join("etcd"))?;
        let mut files = ["ca.crt", "ca.key", "etcd/ca.crt", "etcd/ca.key"].into_iter();
        files.try_for_each(|file| {
            std::os::unix::fs::symlink(folder.join(file), work.path().join(file))
        })
    };
    link_authorities().map_err(|error| Failure::at("write", work.path(), error))?;
    let [certificate, key] = leaf.files();
    settings["certificatesDir"] = json!(work.path());
    if let Some(version) = host.version_of("kubeadm") {
        Terms::for_renewing(&certificate, &Configuration::default()).set_in(&mut settings, version);
    }
    let phase = ["init", "phase", "certs", leaf.name()];
    kubeadm::run_offline(node, host, &phase, Some(address), &settings)?;
    let [new_certificate, new_key] = leaf.files_in(work.path());
    let edit = |issued: PathBuf, path, mode| -> Result<FileEdit> {
        let content = fs::read(&issued).map_err(|error| Failure::at("read", &issued, error))?;
        Ok(FileEdit { path, mode, content: Some(content) })
    };
    Ok([edit(new_key, key, 0o600)?, edit(new_certificate, certificate, 0o644)?])
}

/// Installers copy admin.conf to root and to a user. Root's copy gets the new certificate; a file
/// in another user's home is only named.
pub fn refresh_admin_copies(node: &Node, report: &mut Report) -> Result<()> {
    let admin = Kubeconfig::read(ADMIN_CONFIG);
    let refreshed = |path: &Path| with_credentials_of(&admin, &text::read(path));
    if let Some(content) = refreshed(ROOTS_KUBECONFIG.as_ref()) {
        Replacement::new(ROOTS_KUBECONFIG).write(node, content)?;
    }
    let of_users = text::paths_in("/home").into_iter().map(|home| home.join(".kube/config"));
    let is_plain = |path: &PathBuf| {
        path.symlink_metadata().is_ok_and(|file| file.is_file() && file.len() < 1 << 20)
    };
    for path in of_users.filter(|path| is_plain(path) && refreshed(path).is_some()) {
        report.warn(format!(
            "{} holds an earlier certificate of {ADMIN_CONFIG}, and stops working when that \
             expires; copy it again",
            path.display()
        ));
    }
    Ok(())
}

/// The copy's text with admin's certificate and key, if it has another one of that same user.
fn with_credentials_of(admin: &Kubeconfig, copy: &str) -> Option<String> {
    let copied = Kubeconfig::parse(copy);
    let user =
        |config: &Kubeconfig| certificates::parse(&config.client_certificate()?)?.common_name;
    if copied.authority()? != admin.authority()? || user(&copied)? != user(admin)? {
        return None;
    }
    let mut refreshed = copy.to_owned();
    for field in ["client-certificate-data", "client-key-data"] {
        refreshed = refreshed.replace(copied.credential(field)?, admin.credential(field)?);
    }
    if refreshed == copy { None } else { Some(refreshed) }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    fn lasting(age_days: i64, days_left: i64, key_type: &'static str) -> Parsed {
        Parsed {
            seconds_left: days_left * DAY,
            lifetime_seconds: (age_days + days_left) * DAY + 300,
            common_name: None,
            key_type: Some(key_type),
            names: Vec::new(),
        }
    }

    #[test]
    fn a_certificate_tells_the_validity_that_the_site_chose() {
        let authority = [lasting(500, 3150, DEFAULT_KEY)];
        for (age, left, expected) in [
            (100, 265, None),
            (400, -35, None),
            (100, 3550, Some("87600h0m0s")),
            (500, 3150, Some("87600h0m0s")),
            (30, 60, Some("2160h0m0s")),
            (500, 200, None),
            (1, 0, None),
        ] {
            let terms = Terms::of(&lasting(age, left, DEFAULT_KEY), &authority);
            assert_eq!(terms.validity.as_deref(), expected, "{age} {left}");
        }
    }

    #[test]
    fn each_kubeadm_is_told_the_terms_in_its_own_way() {
        let terms = Terms::of(&lasting(0, 3650, "ECDSA-P256"), &[]);
        let told = |minor| {
            let mut settings = json!({});
            terms.set_in(&mut settings, Version { minor, patch: 0 });
            settings
        };
        assert_eq!(told(30), json!({"featureGates": {"PublicKeysECDSA": true}}));
        assert_eq!(Terms::configured(&Configuration(told(31))), terms);
    }

    #[test]
    fn only_a_copy_of_the_same_user_and_cluster_is_refreshed() {
        let config = |authority: &str, pem: &str, key: &str| {
            format!(
                "# mine\nclusters: [{{cluster: {{certificate-authority-data: {authority}}}}}]\n\
                 users: [{{user: {{client-certificate-data: {}, client-key-data: {key}}}}}]\n",
                STANDARD.encode(pem)
            )
        };
        let (own, other) = (
            include_str!("observe/kubelet-client.crt"),
            include_str!("observe/expired-server.crt"),
        );
        let admin = config("Q0E=", own, "new=");
        let refreshed = |copy: String| with_credentials_of(&Kubeconfig::parse(&admin), &copy);
        assert_eq!(refreshed(config("Q0E=", &format!("\n{own}"), "old=")), Some(admin.clone()));
        for copy in [admin.clone(), config("Q0I=", own, "old="), config("Q0E=", other, "old=")] {
            assert_eq!(refreshed(copy), None);
        }
    }
}
