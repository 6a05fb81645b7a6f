//! What a bundle says of itself.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::oci::Descriptor;
use crate::{Reference, Sha256};

#[derive(Default, Serialize, Deserialize)]
pub struct Manifest {
    pub format: u32,
    pub created: String,
    pub muster: String,
    pub architectures: BTreeSet<String>,
    pub kubernetes: Vec<String>,
    /// The earlier bundles that hold what this one leaves out, newest first.
    pub bases: Vec<Base>,
    /// The digest of `index.json`, so that the signature covers it.
    pub index: Option<Sha256>,
    /// By address, which has no login, and only a digest of its query.
    pub files: BTreeMap<String, Sha256>,
    pub charts: BTreeMap<String, Sha256>,
    pub images: BTreeMap<Reference, Image>,
    pub debs: Vec<DebSet>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rpms: Vec<RpmSet>,
    /// The images that kubeadm or helm named, by a digest of what it was asked.
    pub listings: BTreeMap<Sha256, Vec<Reference>>,
    /// The size of each blob in this file, and of each that is left to the bases.
    pub blobs: BTreeMap<Sha256, u64>,
    pub inherited: BTreeMap<Sha256, u64>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Base {
    pub name: String,
    /// The digest of its manifest.
    pub id: Sha256,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Image {
    pub root: Descriptor,
    /// By architecture.
    pub builds: BTreeMap<String, Build>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Build {
    /// The digest of its configuration, by which runtimes know an image.
    pub id: Sha256,
    /// All that a node needs of it.
    pub blobs: BTreeSet<Sha256>,
}

/// Packages with all that they depend on.
#[derive(Serialize, Deserialize)]
pub struct DebSet {
    pub sources: String,
    pub architecture: String,
    pub names: BTreeSet<String>,
    /// A `Packages` file, in which each deb is named by its digest.
    pub index: Sha256,
    pub files: BTreeSet<Sha256>,
}

impl DebSet {
    pub fn blobs(&self) -> impl Iterator<Item = &Sha256> {
        self.files.iter().chain([&self.index])
    }
}

/// Rpms with all that they depend on.
#[derive(Serialize, Deserialize)]
pub struct RpmSet {
    pub sources: String,
    pub architecture: String,
    pub names: BTreeSet<String>,
    pub repositories: Vec<RpmRepository>,
}

/// What was taken from one source.
#[derive(Serialize, Deserialize)]
pub struct RpmRepository {
    /// A `primary.xml`, in which each rpm is named by its digest.
    pub index: Sha256,
    /// By name, version and architecture, as rpm writes them.
    pub packages: BTreeMap<String, Sha256>,
    /// Whether the node checks their signatures; and the armoured keys that it may import for that.
    pub gpgcheck: bool,
    pub key: Option<String>,
}

impl RpmSet {
    pub fn blobs(&self) -> impl Iterator<Item = &Sha256> {
        self.repositories.iter().flat_map(|it| it.packages.values().chain([&it.index]))
    }
}

impl RpmRepository {
    pub fn file_name(package: &Sha256) -> String {
        format!("{}.rpm", package.as_str())
    }
}

impl Manifest {
    pub const FORMAT: u32 = 1;

    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let unreadable = |error| format!("its manifest cannot be read: {error}");
        let Versioned { format } = serde_json::from_slice(bytes).map_err(unreadable)?;
        if format != Self::FORMAT {
            return Err(format!(
                "it has format {format}, and this muster reads {}; use the muster that made it",
                Self::FORMAT
            ));
        }
        let manifest: Self = serde_json::from_slice(bytes).map_err(unreadable)?;
        if let Some(Base { name, .. }) = manifest.bases.iter().find(|base| base.name.contains('/'))
        {
            return Err(format!("the name of its base, {name:?}, points outside its folder"));
        }
        let unlisted = manifest.uses().find(|(_, digest)| manifest.size(digest).is_none());
        if let Some((what, digest)) = unlisted {
            return Err(format!("{what} points outside it, at {digest}"));
        }
        Ok(manifest)
    }

    pub fn size(&self, digest: &Sha256) -> Option<u64> {
        self.blobs.get(digest).or(self.inherited.get(digest)).copied()
    }

    /// Each entry in words, once with each of its blobs.
    pub fn uses(&self) -> impl Iterator<Item = (String, &Sha256)> {
        let files = self.files.iter().map(|(url, digest)| (format!("file {url}"), digest));
        let charts = self.charts.iter().map(|(name, digest)| (format!("chart {name}"), digest));
        let images = self.images.iter().flat_map(|(name, image)| {
            image.builds.iter().flat_map(move |(architecture, build)| {
                let blobs = build.blobs.iter().chain([&image.root.digest]);
                blobs.map(move |digest| (format!("image {name} ({architecture})"), digest))
            })
        });
        let debs = self.debs.iter().flat_map(|set| {
            let names = Vec::from_iter(set.names.iter().map(String::as_str)).join(", ");
            set.blobs().map(move |digest| (format!("debs {names} ({})", set.architecture), digest))
        });
        let rpms = self.rpms.iter().flat_map(|set| {
            let names = Vec::from_iter(set.names.iter().map(String::as_str)).join(", ");
            set.blobs().map(move |digest| (format!("rpms {names} ({})", set.architecture), digest))
        });
        files.chain(charts).chain(images).chain(debs).chain(rpms)
    }
}
