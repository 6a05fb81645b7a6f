use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::init::if_empty;
use super::join_ticket::Ticket;
use super::one_step;
use crate::kubeadm::{self, KubeadmLock, Run, Verb};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::Host;
use crate::patches;
use crate::version::Version;

type Fields = serde_json::Map<String, Json>;

/// Join a cluster with `kubeadm join`, unless this node belongs to one.
///
/// The ticket's secrets reach kubeadm in a file that has no name, and are struck from its output.
///
/// ```yaml
/// - kubeadm_join:
///     version: 1.34.3
///     ticket: "{{ invitation.ticket }}"
///   no_log: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// The version of the installed kubeadm.
    version: Version,
    /// From `kubeadm_join_ticket`, which gives none in check mode.
    ticket: Option<Ticket>,
    /// More fields of the `JoinConfiguration`. With `controlPlane`, the node joins as one.
    #[serde(default)]
    configuration: Fields,
}

impl Module for Join {
    const ISOLATED: bool = true;
    type Step = (KubeadmLock, Host);

    fn plan(&self, node: &Node) -> Result<Plan<Self::Step>> {
        Ok(match if_empty(node)? {
            Some(step) => one_step(step, format!("kubeadm join {}", self.version)),
            None => Plan::unchanged(Report::new()),
        })
    }

    fn apply(&self, (lock, host): Self::Step, node: &Node, report: &mut Report) -> Result<()> {
        let ticket = self.ticket.as_ref().ok_or_else(|| Failure::new("joining needs a ticket"))?;
        let mut document = document(self.configuration.clone(), ticket);
        patches::drop_missing_folder(&mut document, report);
        let run = Run {
            program: kubeadm::installed(&host, self.version)?.to_owned(),
            verb: Verb::Join,
            arguments: Vec::new(),
            config: Some(kubeadm::config_text(&[document], self.version)),
            secrets: [&ticket.token].into_iter().chain(&ticket.certificate_key).cloned().collect(),
            passes_proxy: true,
        };
        lock.run(node, &run, report)
    }
}

fn document(mut fields: Fields, ticket: &Ticket) -> Json {
    let Ticket { endpoint, token, ca_hashes, certificate_key, certificates_dir } = ticket;
    let discovery =
        json!({"apiServerEndpoint": endpoint, "token": token, "caCertHashes": ca_hashes});
    fields.insert("kind".into(), "JoinConfiguration".into());
    fields.insert("discovery".into(), json!({"bootstrapToken": discovery}));
    // The kubelets' shared configuration looks for the authority there.
    if let Some(folder) = certificates_dir {
        fields.entry("caCertPath").or_insert(json!(folder.join("ca.crt")));
    }
    if let Some(Json::Object(control_plane)) = fields.get_mut("controlPlane") {
        control_plane.insert("certificateKey".into(), json!(certificate_key));
    }
    fields.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_authority_goes_where_the_cluster_keeps_it() {
        let ticket =
            json!({"endpoint": "e", "token": "t", "ca_hashes": [], "certificates_dir": "/ssl"});
        let ticket: Ticket = serde_json::from_value(ticket).unwrap();
        assert_eq!(document(Fields::new(), &ticket)["caCertPath"], "/ssl/ca.crt");
        let own = Fields::from_iter([("caCertPath".into(), "/own.crt".into())]);
        assert_eq!(document(own, &ticket)["caCertPath"], "/own.crt");
    }
}
