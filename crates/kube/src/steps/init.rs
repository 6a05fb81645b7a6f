use serde::Deserialize;
use serde_json::Value as Json;

use super::one_step;
use crate::kubeadm::{self, KubeadmLock, Run, Verb};
use crate::module::{Module, Node, Plan, Report, Result};
use crate::observe::{Host, Membership};
use crate::patches;
use crate::rules::{self, install};
use crate::version::Version;

/// Found a cluster with `kubeadm init`, unless this node belongs to one.
///
/// ```yaml
/// - kubeadm_init:
///     version: 1.34.3
///     documents:
///       - {kind: ClusterConfiguration, kubernetesVersion: v1.34.3}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Init {
    /// The version of the installed kubeadm.
    version: Version,
    /// The documents of kubeadm's `--config`. Its own kinds need no `apiVersion`.
    documents: Vec<Json>,
}

/// kubeadm's lock and the node's description, if it is empty. One that is half installed is a failure.
pub(super) fn if_empty(node: &Node) -> Result<Option<(KubeadmLock, Host)>> {
    let lock = KubeadmLock::acquire(node)?;
    let host = Host { name: "This node".into(), ..Host::observe(node)? };
    if host.membership == Membership::Partial {
        rules::enforce(&[install::half_installed(&host)], &[], &mut Report::new())?;
    }
    if host.membership != Membership::Empty {
        return Ok(None);
    }
    Ok(Some((lock, host)))
}

impl Module for Init {
    const ISOLATED: bool = true;
    type Step = (KubeadmLock, Host);

    fn plan(&self, node: &Node) -> Result<Plan<Self::Step>> {
        Ok(match if_empty(node)? {
            Some(step) => one_step(step, format!("kubeadm init {}", self.version)),
            None => Plan::unchanged(Report::new()),
        })
    }

    fn apply(&self, (lock, host): Self::Step, node: &Node, report: &mut Report) -> Result<()> {
        let mut documents = self.documents.clone();
        documents.iter_mut().for_each(|document| patches::drop_missing_folder(document, report));
        let run = Run {
            program: kubeadm::installed(&host, self.version)?.to_owned(),
            verb: Verb::Init,
            arguments: vec!["--skip-token-print".into(), "--skip-certificate-key-print".into()],
            config: Some(kubeadm::config_text(&documents, self.version)),
            secrets: Vec::new(),
            passes_proxy: true,
        };
        lock.run(node, &run, report)
    }
}
