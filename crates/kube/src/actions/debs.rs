use std::collections::BTreeSet;

use serde::Deserialize;

use crate::action::{Call, Result};
use crate::bundle::Debs;
use crate::module;
use crate::transport::Payload;
use crate::value::{Map, Value};

const LARGEST_INDEX: u64 = 32 << 20;

/// Install the debs that a role declares: from the bundle, or without one by the node's own apt.
///
/// Under `--bundle` the node's apt sees the bundle as its only repository, and is sent only the
/// packages that it asks for. Installed packages are left at their version where that will do.
///
/// ```yaml
/// - bundle_debs:
///     artifact: "{{ storage_bundle_artifacts.clients }}"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BundleDebs {
    /// The declaration, with its `debs` and `apt`.
    artifact: Map,
    /// Those of its debs to install; by default all.
    only: Option<Vec<String>>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let BundleDebs { mut artifact, only } = call.parameters()?;
    artifact.remove("architectures");
    let mut debs: Debs = module::parameters("artifact", &artifact)?;
    debs.debs = only.unwrap_or(debs.debs);
    let Some(bundle) = call.bundle else {
        let args = Map::new().with("name", debs.debs).with("update_cache", true);
        return call.run_module("apt", args.with("install_recommends", false)).await;
    };
    let sets =
        super::package_sets(bundle, "debs", |architecture| bundle.deb_set(&debs, architecture))?;
    let (mut index, mut files) = (Vec::new(), BTreeSet::new());
    for set in sets {
        index.extend(bundle.bytes(&set.index, LARGEST_INDEX)?);
        files.extend(&set.files);
    }
    let parts = files.iter().map(|digest| Ok(Payload::Part(bundle.part(digest)?)));
    let payloads =
        [Ok(Payload::Bytes(index.into()))].into_iter().chain(parts).collect::<Result<_>>()?;
    let files = Value::from_iter(files.iter().map(|digest| digest.as_str()));
    call.run_with(call.name, Map::new().with("names", debs.debs).with("files", files), payloads)
        .await
}
