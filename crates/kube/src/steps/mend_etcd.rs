use std::path::Path;

use serde::Deserialize;
use serde_json::json;

use super::five_minutes;
use crate::module::{Module, Node, Plan, Replacement, Report, Result};
use crate::observe::address::bracketed;
use crate::observe::address::is_loopback;
use crate::observe::plane::TLS_FILES;
use crate::observe::{API_SERVER, ControlPlane, ETCD, Host, Manifest, certificates};
use crate::renewal::{self, Leaf};
use crate::rules::{Consent, FindingId, etcd};
use crate::{backup, lock, static_pods};

const ANNOTATION: &str = "kubeadm.kubernetes.io/etcd.advertise-client-urls";

/// Make this control plane's etcd member reachable at the node's address, over TLS.
///
/// It needs no API server, saves /etc/kubernetes first, and never turns TLS off. Where etcd has a
/// quorum, it waits for this node to be ready again.
///
/// ```yaml
/// - kube_mend_etcd:
///     repair: [etcd-loopback]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MendEtcd {
    /// Which of `etcd-certificate-address`, `etcd-loopback` and `etcd-tls-mismatch` to repair, if found.
    repair: Vec<String>,
    /// Seconds to wait at most; 300 by default.
    #[serde(default = "five_minutes")]
    wait: u64,
}

#[derive(Default)]
pub struct Mending {
    /// The address and the other names for a new server certificate.
    certificate: Option<(String, Vec<String>)>,
    manifests: Vec<(&'static str, Manifest)>,
}

impl MendEtcd {
    fn decide(&self, plane: &ControlPlane, mut member: Manifest, mut server: Manifest) -> Mending {
        let allows = |id| Consent { waive: &[], repair: &self.repair }.allows(id);
        let (Some(stacked), Some(address)) = (&plane.stacked, &plane.address) else {
            return Mending::default();
        };
        let written = [member.text.clone(), server.text.clone()];
        if allows(FindingId::EtcdLoopback) && etcd::is_loopback_only(stacked) {
            add_address(&mut member, address);
        }
        match etcd::component_without_tls(plane).filter(|_| allows(FindingId::EtcdTlsMismatch)) {
            Some(ETCD) => turn_tls_on(ETCD, &mut member, &certificates::folder()),
            Some(_) => turn_tls_on(API_SERVER, &mut server, &certificates::folder()),
            None => {}
        }
        let edited = [(ETCD, member), (API_SERVER, server)].into_iter().zip(written);
        let mut certificate = None;
        if allows(FindingId::EtcdCertificateAddress) && etcd::lacks_address(plane) {
            certificate = Some((address.clone(), stacked.certified.clone()));
        }
        Mending {
            certificate,
            manifests: edited
                .filter(|((_, manifest), written)| manifest.text != *written)
                .map(|(edit, _)| edit)
                .collect(),
        }
    }
}

impl Module for MendEtcd {
    const ISOLATED: bool = true;
    type Step = Mending;

    fn plan(&self, node: &Node) -> Result<Plan<Mending>> {
        let plane = ControlPlane::observe(&Host::observe(node)?, "");
        let manifests = Manifest::read(ETCD).zip(Manifest::read(API_SERVER));
        let mending = manifests.map(|(member, server)| self.decide(&plane, member, server));
        let mending = mending
            .filter(|mending| mending.certificate.is_some() || !mending.manifests.is_empty());
        Ok(Plan::new(Vec::from_iter(mending), Report::new()))
    }

    fn apply(&self, mending: Mending, node: &Node, report: &mut Report) -> Result<()> {
        let (_lock, host) = (lock::exclusive()?, Host::observe(node)?);
        report.set("saved", backup::save_before("etcd-repair")?.display().to_string());
        // etcd reads its certificate for each connection, so this needs no restart.
        if let Some((address, names)) = &mending.certificate {
            reissue(node, &host, address, names)?;
        }
        let components: Vec<_> =
            mending.manifests.iter().map(|(component, _)| *component).collect();
        static_pods::restarting(node, &host, &components, self.wait, || {
            let write = |(component, manifest): &(&str, Manifest)| {
                Replacement::new(&Manifest::path(component)).write(node, &manifest.text)
            };
            mending.manifests.iter().try_for_each(|edit| write(edit).map(drop))
        })
    }
}

fn add_address(member: &mut Manifest, address: &str) {
    let mut listens = member.list("listen-client-urls");
    let model = listens.first().cloned().unwrap_or("https://127.0.0.1:2379".into());
    let (scheme, port) =
        (model.split(':').next().unwrap_or_default(), model.rsplit(':').next().unwrap_or_default());
    let host = bracketed(address);
    let url = format!("{scheme}://{host}:{port}");
    if listens.iter().all(|listened| is_loopback(listened)) {
        listens.push(url.clone());
        member.set_flag("listen-client-urls", &listens.join(","));
    }
    member.set_flag("advertise-client-urls", &url);
    member.set_annotation(ANNOTATION, &url);
}

fn turn_tls_on(component: &str, manifest: &mut Manifest, folder: &Path) {
    let lists: &[&str] = if component == ETCD {
        &["listen-client-urls", "advertise-client-urls"]
    } else {
        &["etcd-servers"]
    };
    for flag in lists {
        manifest.set_flag(flag, &manifest.list(flag).join(",").replace("http://", "https://"));
    }
    for (_, flag, file) in TLS_FILES.iter().filter(|(owner, ..)| *owner == component) {
        if manifest.flag(flag).is_none() {
            manifest.set_flag(flag, &folder.join(file).to_string_lossy());
        }
    }
    if component == ETCD {
        manifest.set_flag("client-cert-auth", "true");
        manifest.set_annotation(ANNOTATION, &manifest.list("advertise-client-urls").join(","));
    }
}

fn reissue(node: &Node, host: &Host, address: &str, names: &[String]) -> Result<()> {
    let settings = json!({"etcd": {"local": {"serverCertSANs": names}}});
    let files = renewal::reissue(node, host, Leaf::EtcdServer, address, settings)?;
    files.iter().try_for_each(|file| file.write(node))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(listens: &str) -> Manifest {
        let flags = ["listen", "advertise"].map(|kind| format!("--{kind}-client-urls={listens}"));
        let pod = json!({"metadata": {"annotations": {ANNOTATION: "old"}},
            "spec": {"containers": [{"command": flags}]}});
        Manifest::parse(pod.to_string())
    }

    #[test]
    fn the_address_is_added_beside_loopback() {
        for (listens, address, listened, advertised) in [
            (
                "https://127.0.0.1:2379",
                "10.0.0.1",
                "https://127.0.0.1:2379,https://10.0.0.1:2379",
                "https://10.0.0.1:2379",
            ),
            (
                "https://[::1]:12379",
                "fd00::1",
                "https://[::1]:12379,https://[fd00::1]:12379",
                "https://[fd00::1]:12379",
            ),
            ("https://0.0.0.0:2379", "10.0.0.1", "https://0.0.0.0:2379", "https://10.0.0.1:2379"),
        ] {
            let mut manifest = member(listens);
            add_address(&mut manifest, address);
            assert_eq!(manifest.annotation(ANNOTATION), Some(advertised));
            let flags: Vec<_> = manifest.flags().map(|(_, value)| value).collect();
            assert_eq!(flags, [listened, advertised]);
        }
    }

    #[test]
    fn either_side_gets_all_that_tls_needs() {
        let (mut etcd, mut server) = (
            member("http://a:1"),
            Manifest::running("", &["--etcd-servers=http://a:1", "--etcd-cafile=/own"]),
        );
        turn_tls_on(ETCD, &mut etcd, "/pki".as_ref());
        turn_tls_on(API_SERVER, &mut server, "/pki".as_ref());
        assert!(!etcd.text.contains("http:") && etcd.annotation(ANNOTATION) == Some("https://a:1"));
        assert_eq!(
            (etcd.flag("key-file"), etcd.flag("client-cert-auth")),
            (Some("/pki/etcd/server.key"), Some("true"))
        );
        let flags: Vec<_> = server.flags().map(|(_, value)| value).collect();
        assert_eq!(
            flags,
            [
                "https://a:1",
                "/own",
                "/pki/apiserver-etcd-client.crt",
                "/pki/apiserver-etcd-client.key"
            ]
        );
    }
}
