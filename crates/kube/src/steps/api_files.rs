use serde::Deserialize;
use serde_json::Value as Json;

use super::{read_only, to_value};
use crate::module::{Node, Report, Result};
use crate::observe::{document, local_api_address};
use crate::settings::api_files::{self, AUDIT_POLICY, ENCRYPTION};

/// Give the `files` that every API server is to have in `/etc/kubernetes/muster`, by name.
///
/// They are this node's own, with the audit policy that is given, and a new key if one is needed. It
/// changes nothing. The result may hold that key, so set `no_log`.
///
/// ```yaml
/// - kube_api_files:
///     encrypt: true
///   register: shared
///   no_log: true
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiFiles {
    /// A whole audit `Policy`.
    audit_policy: Option<Json>,
    /// Whether Secrets are to be encrypted. A new key for a live cluster only reads at first.
    #[serde(default)]
    encrypt: bool,
}

read_only!(ApiFiles);

impl ApiFiles {
    fn look(&self, _node: &Node) -> Result<Report> {
        let mut files = api_files::present();
        if let Some(policy) = &self.audit_policy {
            files.insert(AUDIT_POLICY.into(), document::to_yaml(policy)?);
        }
        if self.encrypt && !files.contains_key(ENCRYPTION) {
            files.insert(
                ENCRYPTION.into(),
                api_files::new_encryption(local_api_address().is_none())?,
            );
        }
        Ok(Report::new().with("files", to_value(&files)?))
    }
}
