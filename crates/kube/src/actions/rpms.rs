use serde::Deserialize;

use crate::action::{Call, Result};
use crate::bundle::{RpmRepository, Rpms};
use crate::module;
use crate::transport::Payload;
use crate::value::{Map, Value};

/// Install the rpms that a role declares: from the bundle, or without one by the node's own dnf.
///
/// Under `--bundle` the node's dnf sees the bundle as its only repositories, and is sent only the
/// packages that it asks for. It checks their signatures, and imports the source's key if it must.
///
/// ```yaml
/// - bundle_rpms:
///     artifact: "{{ storage_bundle_artifacts.clients }}"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct BundleRpms {
    /// The declaration, with its `rpms` and `dnf`.
    artifact: Map,
    /// Those of its rpms to install; by default all.
    only: Option<Vec<String>>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let BundleRpms { mut artifact, only } = call.parameters()?;
    artifact.remove("architectures");
    let mut rpms: Rpms = module::parameters("artifact", &artifact)?;
    rpms.rpms = only.unwrap_or(rpms.rpms);
    let Some(bundle) = call.bundle else {
        let args = Map::new().with("name", rpms.rpms).with("install_weak_deps", false);
        return call.run_module("dnf", args).await;
    };
    let sets =
        super::package_sets(bundle, "rpms", |architecture| bundle.rpm_set(&rpms, architecture))?;
    let (mut offered, mut repositories) = (Vec::new(), Vec::new());
    let mut offer = |digest| {
        let known = offered.iter().position(|other| *other == digest);
        known.unwrap_or_else(|| {
            offered.push(digest);
            offered.len() - 1
        })
    };
    for repository in sets.into_iter().flat_map(|set| &set.repositories) {
        let packages = repository.packages.iter().map(|(package, digest)| {
            let file = [Value::from(offer(digest)), RpmRepository::file_name(digest).into()];
            (package.as_str(), Value::from_iter(file))
        });
        repositories.push(
            Map::new()
                .with("packages", packages.collect::<Map>())
                .with("index", offer(&repository.index))
                .with("gpgcheck", repository.gpgcheck)
                .with("key", repository.key.as_deref()),
        );
    }
    let payloads = offered.into_iter().map(|digest| Ok(Payload::Part(bundle.part(digest)?)));
    let payloads = payloads.collect::<Result<_>>()?;
    let args = Map::new().with("names", rpms.rpms).with("repositories", repositories);
    call.run_with(call.name, args, payloads).await
}
