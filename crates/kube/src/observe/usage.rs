//! What the cluster's users depend on, that an upgrade may take away.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::IgnoredAny;

use crate::api::Kubectl;
use crate::api::objects::{ConfigMap, Metadata, Object};
use crate::module::Result;
use crate::yaml::documents_as_json;

/// The metrics that name the deprecated APIs which clients have asked one API server for.
pub fn deprecated_requests(kubectl: &Kubectl) -> Result<Vec<String>> {
    let metrics = kubectl.run(&["get", "--raw", "/metrics"], None)?;
    let lines =
        metrics.lines().filter(|line| line.starts_with("apiserver_requested_deprecated_apis{"));
    Ok(lines.map(str::to_owned).collect())
}

/// Each deployed Helm release, with the API versions in its manifest. Its secrets stay here.
pub fn helm_releases(kubectl: &Kubectl) -> Result<Vec<(String, BTreeSet<String>)>> {
    #[derive(serde::Deserialize)]
    struct Secret {
        metadata: Metadata,
        #[serde(flatten)]
        content: ConfigMap,
    }
    let secrets: Vec<Secret> =
        kubectl.list("/api/v1/secrets?labelSelector=owner%3Dhelm,status%3Ddeployed")?;
    let releases = secrets.into_iter().filter_map(|Secret { metadata, content }| {
        let name = format!("{}/{}", metadata.namespace, metadata.label("name")?);
        Some((name, api_versions(content.data.get("release")?)?))
    });
    Ok(releases.collect())
}

/// Helm stores gzipped JSON in Base64, and the API adds another layer of Base64.
fn api_versions(stored: &str) -> Option<BTreeSet<String>> {
    let (packed, mut json) = (STANDARD.decode(STANDARD.decode(stored).ok()?).ok()?, String::new());
    flate2::read::GzDecoder::new(&packed[..]).take(1 << 26).read_to_string(&mut json).ok()?;
    let release: serde_json::Value = serde_json::from_str(&json).ok()?;
    let objects = documents_as_json(release["manifest"].as_str()?).ok()?;
    Some(objects.iter().filter_map(|object| Some(object["apiVersion"].as_str()?.into())).collect())
}

/// The fields of the PersistentVolumes' specs, among which is each one's kind, such as `nfs`.
pub fn volume_kinds(kubectl: &Kubectl) -> Result<BTreeSet<String>> {
    let volumes: Vec<Object<BTreeMap<String, IgnoredAny>, IgnoredAny>> =
        kubectl.list("/api/v1/persistentvolumes")?;
    Ok(volumes.into_iter().flat_map(|volume| volume.spec.into_keys()).collect())
}

/// What restoring a snapshot of that time would forget, of the kinds that are missed most.
pub fn created_since(kubectl: &Kubectl, time: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for (api, kinds) in [
        (
            "api/v1",
            ["nodes", "namespaces", "persistentvolumes", "persistentvolumeclaims"].as_slice(),
        ),
        ("apis/apps/v1", &["deployments", "statefulsets"]),
    ] {
        for kind in kinds {
            let objects: Vec<Object<IgnoredAny, IgnoredAny>> =
                kubectl.list(&format!("/{api}/{kind}"))?;
            let newer = objects
                .iter()
                .filter(|object| object.metadata.creation_timestamp.as_deref() > Some(time));
            let name =
                |metadata: &Metadata| metadata.full_name().trim_start_matches('/').to_owned();
            names.extend(newer.map(|object| {
                format!("{} {}", kind.trim_end_matches('s'), name(&object.metadata))
            }));
        }
    }
    Ok(names)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_release_gives_the_versions_of_its_own_objects() {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(
            br#"{"manifest": "apiVersion: \"batch/v1beta1\"\nspec:\n  apiVersion: x/v1\n"}"#,
        )
        .unwrap();
        let stored = STANDARD.encode(STANDARD.encode(gzip.finish().unwrap()));
        assert_eq!(Vec::from_iter(api_versions(&stored).unwrap()), ["batch/v1beta1"]);
        assert_eq!(api_versions("bm90"), None);
    }
}
