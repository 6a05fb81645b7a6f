use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::action::{Call, Result};
use crate::observe::Configuration;
use crate::settings::cluster;
use crate::value::Map;

/// Merge parts into a `ClusterConfiguration`, and return it as `configuration`. It asks no node.
///
/// Flags, volumes and variables merge by name, and a certificate's names add up. Flags may be a list or
/// a mapping, and come out as the configuration's version of kubeadm takes them.
///
/// ```yaml
/// - kube_merge_configuration:
///     base: {kubernetesVersion: v1.34.3}
///     parts: [{apiServer: {extraArgs: {v: 2}}}]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MergeConfiguration {
    /// The configuration.
    base: Configuration,
    /// A later one wins.
    parts: Vec<Json>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let MergeConfiguration { base, parts } = call.parameters()?;
    super::result_of(&json!({"configuration": cluster::desired(&base, &parts)}))
}
