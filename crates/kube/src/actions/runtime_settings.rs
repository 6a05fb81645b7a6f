use std::collections::BTreeMap;

use serde::Deserialize;

use super::to_value;
use crate::action::{Call, Result};
use crate::runtime::registries::{Registries, Registry, proxy_files};
use crate::value::Map;

/// Give this node's containerd registry mirrors, authorities and logins, and an HTTP proxy.
///
/// It returns the `changes` as lines. The rest of `config.toml` stays, with its comments. containerd is
/// restarted only for a login or the proxy; its containers run on, and if it does not come back, the files do.
///
/// ```yaml
/// - kube_runtime_settings:
///     registries:
///       docker.io: {mirrors: [https://mirror.example]}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuntimeSettings {
    /// As `kube_registries`. They may hold a password, so set `no_log`.
    #[serde(default)]
    registries: BTreeMap<String, Option<Registry>>,
    /// Its URL. Empty takes away the proxy that muster set.
    proxy: Option<String>,
    /// The hosts, domains and subnets that are reached directly.
    #[serde(default)]
    no_proxy: Vec<String>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let RuntimeSettings { registries, proxy, no_proxy } = call.parameters()?;
    let mut seen = call.run_module(call.name, Map::new()).await?;
    let (Some(path), Some(config)) = (seen.remove("path"), seen.remove("config")) else {
        return Ok(seen);
    };
    let mut files =
        Registries(&registries).files(path.to_string().as_ref(), &config.to_string())?;
    if let Some(url) = proxy {
        files.extend(proxy_files(&url, &no_proxy)?);
    }
    call.run_module(call.name, Map::new().with("files", to_value(&files)?)).await
}
