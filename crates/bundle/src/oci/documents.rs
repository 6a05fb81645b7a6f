//! Manifests and indexes, as the OCI image specification and Docker's schema 2 have them.

use serde::{Deserialize, Serialize};

use crate::checksum::{Blob, Sha256};
use crate::sys::{Failure, Result};

pub const INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
pub const ACCEPTED: [&str; 4] = [
    INDEX,
    MANIFEST,
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
];
/// The most bytes in a manifest or a configuration. Registries allow manifests half of this.
pub const LARGEST: u64 = 8 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    pub digest: Sha256,
    pub size: u64,
    #[serde(flatten)]
    pub rest: serde_json::Map<String, serde_json::Value>,
}

impl Descriptor {
    pub fn new(media_type: &str, Blob { digest, size }: Blob) -> Self {
        Self { media_type: media_type.into(), digest, size, rest: Default::default() }
    }

    pub fn blob(&self) -> Blob {
        Blob { digest: self.digest.clone(), size: self.size }
    }

    /// Where a foreign layer is kept. A registry need not have one: Windows' licence forbade it.
    pub fn urls(&self) -> Vec<&str> {
        let urls = self.rest.get("urls").and_then(|urls| urls.as_array()).into_iter().flatten();
        urls.filter_map(|url| url.as_str()).collect()
    }

    /// An entry of its `platform` or `annotations`.
    pub fn text(&self, section: &str, key: &str) -> Option<&str> {
        self.rest.get(section)?.get(key)?.as_str()
    }
}

/// An index has `manifests`; a manifest has a `config` and `layers`.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    pub schema_version: u32,
    pub media_type: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub manifests: Vec<Descriptor>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Descriptor>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub layers: Vec<Descriptor>,
}

impl Document {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let document: Self = serde_json::from_slice(bytes)
            .map_err(|error| Failure::because("its manifest cannot be read", error))?;
        match document.schema_version {
            2 => Ok(document),
            other => Err(Failure::new(format!(
                "its manifest has schema {other}, which containerd no longer runs; push it anew"
            ))),
        }
    }

    pub fn kind(&self) -> &str {
        self.media_type.as_deref().unwrap_or(if self.config.is_some() { MANIFEST } else { INDEX })
    }

    pub fn parts(&self) -> impl Iterator<Item = &Descriptor> {
        self.config.iter().chain(&self.layers)
    }

    /// The manifest that every Linux machine of this architecture can run.
    pub fn build_for(&self, architecture: &str) -> Option<&Descriptor> {
        let fitting = self.manifests.iter().filter(|child| {
            child.text("platform", "os") == Some("linux")
                && child.text("platform", "architecture") == Some(architecture)
        });
        fitting.min_by_key(|child| match (architecture, child.text("platform", "variant")) {
            ("arm", Some("v7")) | ("arm64", Some("v8")) | ("amd64", Some("v1")) | (_, None) => 0,
            _ => 1,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_plainest_linux_build_is_chosen() {
        let platforms = [
            json!({"os": "windows", "architecture": "amd64"}),
            json!({"os": "linux", "architecture": "amd64", "variant": "v3"}),
            json!({"os": "linux", "architecture": "amd64"}),
            json!({"os": "linux", "architecture": "arm", "variant": "v5"}),
            json!({"os": "linux", "architecture": "arm", "variant": "v7"}),
            json!({"os": "unknown", "architecture": "unknown"}),
        ];
        let manifests = Vec::from_iter(platforms.iter().enumerate().map(|(size, platform)| {
            json!({"mediaType": MANIFEST, "digest": Sha256::of(""), "size": size, "platform": platform})
        }));
        let index = json!({"schemaVersion": 2, "manifests": manifests}).to_string();
        let index = Document::parse(index.as_bytes()).unwrap();
        let chosen = ["amd64", "arm", "s390x"].map(|name| Some(index.build_for(name)?.size));
        assert_eq!(chosen, [Some(2), Some(4), None]);
    }
}
