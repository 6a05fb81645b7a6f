use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::one_step;
use crate::api::{Error, Kubectl, Reason};
use crate::cluster_record::ClusterRecord;
use crate::module::{Failure, Module, Node, Plan, Report, Result};

/// Write every Secret again, once, so that etcd holds it encrypted. Runs on a control plane.
///
/// Every API server must encrypt by then.
///
/// ```yaml
/// - kube_encrypt_secrets:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EncryptSecrets {}

impl Module for EncryptSecrets {
    const ISOLATED: bool = true;
    type Step = ();

    fn plan(&self, node: &Node) -> Result<Plan<()>> {
        if ClusterRecord::observe(&Kubectl::find(node)?)?.secrets_encrypted {
            return Ok(Plan::unchanged(Report::new()));
        }
        Ok(one_step((), "write every Secret again, encrypted".into()))
    }

    fn apply(&self, (): (), node: &Node, _report: &mut Report) -> Result<()> {
        let kubectl = Kubectl::find(node)?;
        for secrets in kubectl.list::<Json>("/api/v1/secrets")?.chunks(100) {
            let list = json!({"apiVersion": "v1", "kind": "SecretList", "items": secrets});
            let replace = ["replace", "--validate=false", "-f", "-"];
            let Err(error) = kubectl.run(&replace, Some(&list.to_string())) else { continue };
            // One that has been written or deleted since it was listed needs nothing more.
            let mut complaints = error
                .message
                .lines()
                .filter(|line| !line.starts_with("Warning:"))
                .map(Error::parse);
            if let Some(error) =
                complaints.find(|it| !it.is(Reason::Conflict) && !it.is(Reason::NotFound))
            {
                return Err(Failure::because("cannot write a Secret again", error.message));
            }
        }
        ClusterRecord::update(&kubectl, |record| record.secrets_encrypted = true)
    }
}
