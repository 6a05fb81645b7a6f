use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::to_value;
use crate::api::{ADMIN_CONFIG, Kubectl};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{Configuration, Host, address, layout};
use crate::{kubeadm, program};

const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";

/// All that a node needs in order to join.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub endpoint: String,
    pub token: String,
    pub ca_hashes: Vec<String>,
    pub certificate_key: Option<String>,
    pub certificates_dir: Option<PathBuf>,
}

/// Issue the secrets with which nodes join, or revoke them. Runs on a control plane.
///
/// The result's `ticket` is secret, so set `no_log`. Its `id` is not. A token that is never revoked
/// expires after two hours.
///
/// ```yaml
/// - kubeadm_join_ticket:
///     control_plane: true
///   register: invitation
///   no_log: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JoinTicket {
    /// Whether control planes will join. They need the cluster's keys, which are then stored in
    /// it, encrypted, until the ticket is revoked.
    #[serde(default)]
    control_plane: bool,
    /// The `id` of a ticket to revoke, instead of issuing one.
    revoke: Option<String>,
}

impl Module for JoinTicket {
    const ISOLATED: bool = true;
    type Step = ();

    fn plan(&self, _node: &Node) -> Result<Plan<()>> {
        if self
            .revoke
            .as_ref()
            .is_some_and(|id| id.len() != 6 || !id.bytes().all(|byte| byte.is_ascii_alphanumeric()))
        {
            return Err(Failure::new("revoke takes a ticket's id: six letters and digits"));
        }
        Ok(Plan::new(vec![()], Report::new()))
    }

    fn apply(&self, (): (), node: &Node, report: &mut Report) -> Result<()> {
        let kubectl = Kubectl::find(node)?;
        if let Some(id) = &self.revoke {
            if self.control_plane {
                kubectl.delete(&format!("{SECRETS}/kubeadm-certs"))?;
            }
            return kubectl.delete(&format!("{SECRETS}/bootstrap-token-{id}"));
        }
        let ticket = self.issue(node, &kubectl)?;
        report.set("id", ticket.token.split('.').next().unwrap_or_default());
        report.set("ticket", to_value(&ticket)?);
        Ok(())
    }
}

impl JoinTicket {
    fn issue(&self, node: &Node, kubectl: &Kubectl) -> Result<Ticket> {
        let cluster = Configuration::observe(kubectl)?;
        let host = Host::observe(node)?;

        let (path, version) =
            host.kubeadm().ok_or_else(|| Failure::new("this control plane has no kubeadm"))?;
        let kubeadm = |arguments: &[&str]| {
            program::command(node, path).args(arguments).args(["--kubeconfig", ADMIN_CONFIG])
        };

        let certificates_dir = cluster.text("/certificatesDir").map(PathBuf::from);
        let certificate_key = if self.control_plane { Some(random_key()?) } else { None };
        if let Some(key) = &certificate_key {
            let mut init = kubeadm::placeholder_init(&cluster);
            init["certificateKey"] = key.as_str().into();
            let config = kubeadm::config_text(&[init, cluster.0], version);
            let upload = kubeadm(&["init", "phase", "upload-certs", "--upload-certs"]);
            kubeadm::with_config(upload.arg("--skip-certificate-key-print"), &config)?.stdout()?;
        }
        let create = kubeadm(&["token", "create", "--print-join-command", "--ttl=2h"]);
        let command = create.arg("--description=muster: joining nodes").stdout()?;
        let mut ticket =
            parse(&command).ok_or_else(|| Failure::new("cannot read kubeadm's join command"))?;
        // kubeadm takes it from admin.conf, which kubespray points at this node itself.
        if address::is_loopback(&format!("https://{}", ticket.endpoint)) {
            ticket.endpoint = layout::public_endpoint(kubectl)?;
        }
        Ok(Ticket { certificate_key, certificates_dir, ..ticket })
    }
}

fn random_key() -> Result<String> {
    let mut key = [0; 32];
    getrandom::fill(&mut key).map_err(|error| Failure::because("cannot make a key", error))?;
    Ok(hex::encode(key))
}

fn parse(join_command: &str) -> Option<Ticket> {
    let words: Vec<_> = join_command.split_whitespace().collect();
    let after = |flag: &'static str| {
        words.windows(2).filter(move |pair| pair[0] == flag).map(|pair| pair[1].to_owned())
    };
    let ca_hashes: Vec<_> = after("--discovery-token-ca-cert-hash").collect();
    let (endpoint, token) = (after("join").next()?, after("--token").next()?);
    if ca_hashes.is_empty() {
        return None;
    }
    Some(Ticket { endpoint, token, ca_hashes, certificate_key: None, certificates_dir: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ticket_always_pins_the_authority() {
        let start = "kubeadm join lb:6443 --token abcdef.0123456789abcdef";
        let pin = "--discovery-token-ca-cert-hash";
        let ticket = parse(&format!("{start} {pin} sha256:1 {pin} sha256:2 \n")).unwrap();
        assert_eq!((&*ticket.endpoint, &*ticket.token), ("lb:6443", "abcdef.0123456789abcdef"));
        assert_eq!(ticket.ca_hashes, ["sha256:1", "sha256:2"]);
        assert_eq!(parse(start), None);
    }
}
