use serde::Deserialize;

use crate::action::{Call, Result};
use crate::artifacts::Addon;
use crate::module;
use crate::sys::Failure;
use crate::transport::Payload;
use crate::value::Map;

/// Install or upgrade a manifest or a Helm chart, and wait for it. Runs on a control plane.
///
/// The controller fetches it, so the node needs no route. A manifest is applied on the server
/// side, and takes over the fields that it sets; an object that it no longer has is not deleted.
/// A release is upgraded when its chart or its values have changed, or its last upgrade failed.
///
/// ```yaml
/// - kube_addon:
///     addon: {name: dns-cache, manifest: manifests/dns-cache.yaml.j2}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KubeAddon {
    /// An entry of `kube_addons`.
    addon: Map,
    /// The node's helm; by default the one on its `PATH`.
    helm: Option<String>,
    /// Seconds to wait for its workloads; 300 by default.
    wait: Option<u64>,
    /// Only read and fetch it, so that a fault shows before the cluster is changed.
    #[serde(default)]
    fetch_only: bool,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: KubeAddon = call.parameters()?;
    let addon: Addon = module::parameters("addon", &task.addon)?;
    let source = addon.source(call.renderer, call.loader)?;
    let content = super::supplied(call, move |supply| source.content(supply)).await?;
    let content = addon.filled_in(content)?;
    if task.fetch_only {
        return Ok(Map::new().with("changed", false));
    }
    let values =
        serde_json::to_string(&addon.values).map_err(|error| Failure::because("values", error))?;
    let args = Map::new()
        .with("helm", addon.is_chart().then(|| task.helm.unwrap_or("helm".into())))
        .with("name", addon.name)
        .with("namespace", addon.namespace)
        .with("values", values)
        .with("wait", task.wait.unwrap_or(300));
    call.run_with(call.name, args, vec![Payload::Bytes(content.into())]).await
}
