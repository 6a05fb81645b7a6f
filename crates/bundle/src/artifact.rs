//! The things that a run takes from outside the site.

use std::path::PathBuf;

use serde::Deserialize;
use serde::de::IntoDeserializer;

use super::cache::Cache;
use super::{Chart, Debs, Reference, Rpms, Sha256, web};
use crate::module;
use crate::sys::{Algorithm, Failure, Result};
use crate::value::Value;

/// An artifact, for the nodes of one architecture.
#[derive(Clone, PartialEq)]
pub struct Need<W> {
    pub artifact: Artifact<W>,
    pub architecture: String,
}

#[derive(Clone, PartialEq)]
pub enum Artifact<W> {
    File(File),
    Image(WantedImage),
    Debs(Debs),
    Rpms(Rpms),
    Workload(W),
}

/// Something that runs images, and must be asked which: a release of Kubernetes, or an add-on.
pub trait Workload: Sync {
    fn images(&self, supply: &dyn Supply) -> Result<Vec<WantedImage>>;
    /// Whether the site declared it. If not, the cluster's own programs bring its images.
    fn is_sites_own(&self) -> bool;
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    pub url: String,
    /// As `get_url` takes it, or a bare SHA-256.
    pub checksum: Option<String>,
    pub checksum_url: Option<String>,
}

pub enum Expected<'a> {
    Digest(Algorithm, &'a str),
    Listed(Algorithm, &'a str),
    Anything,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WantedImage {
    pub image: Reference,
    /// Its name where it is taken from, if that is another.
    pub source: Option<Reference>,
    pub archive: Option<PathBuf>,
}

/// Where artifacts come from: the network, or a bundle.
pub trait Supply: Sync {
    fn cache(&self) -> &Cache;
    /// Each gives the digest under which the cache now has the content.
    fn file(&self, file: &File) -> Result<Sha256>;
    fn chart(&self, chart: &Chart) -> Result<Sha256>;
    /// The images that `ask` names, or that it named when it was asked this question before.
    fn listing(
        &self,
        question: Sha256,
        ask: &dyn Fn() -> Result<Vec<Reference>>,
    ) -> Result<Vec<Reference>>;

    fn path(&self, file: &File) -> Result<PathBuf> {
        Ok(self.cache().path(&self.file(file)?))
    }
}

impl<W: Workload> Artifact<W> {
    /// The images that a node needs for it.
    pub fn images(&self, supply: &dyn Supply) -> Result<Vec<WantedImage>> {
        match self {
            Self::File(_) | Self::Debs(_) | Self::Rpms(_) => Ok(Vec::new()),
            Self::Image(image) => Ok(vec![image.clone()]),
            Self::Workload(workload) => workload.images(supply),
        }
    }
}

impl File {
    /// Reads an entry of `kube_artifacts`, whose digest `pins` may give.
    pub fn pinned(entry: &Value, pins: &Value) -> Result<Self> {
        let mut fields = entry.as_map().cloned().unwrap_or_default();
        fields.retain(|key, _| matches!(key.as_str(), Some("url" | "checksum" | "checksum_url")));
        let file: Self = module::parameters("a file", &fields)?;
        Ok(Self { checksum: pins.get(&file.url).map(Value::to_string).or(file.checksum), ..file })
    }

    pub fn expected(&self) -> Result<Expected<'_>> {
        let Some(checksum) = self.checksum.as_deref().filter(|text| !text.is_empty()) else {
            let listed = |url| Expected::Listed(Algorithm::Sha256, url);
            return Ok(self.checksum_url.as_deref().map_or(Expected::Anything, listed));
        };
        let (name, rest) = checksum.split_once(':').unwrap_or(("sha256", checksum));
        let algorithm: std::result::Result<_, serde::de::value::Error> =
            Algorithm::deserialize(name.into_deserializer());
        match algorithm {
            Ok(algorithm) if rest.contains("://") => Ok(Expected::Listed(algorithm, rest)),
            Ok(algorithm) if algorithm.of_bytes(b"").len() == rest.trim().len() => {
                Ok(Expected::Digest(algorithm, rest.trim()))
            }
            _ => Err(Failure::new(format!(
                "the checksum of {} is neither ALGORITHM:DIGEST nor ALGORITHM:URL",
                web::shown(&self.url)
            ))),
        }
    }
}

/// What a bundle files a URL under. A query tells files apart, and may hold a token.
pub fn address(url: &str) -> String {
    let url = url.trim().split('#').next().unwrap_or_default();
    match url.split_once('?') {
        Some((_, query)) => format!("{}?({})", web::shown(url), &Sha256::of(query).as_str()[..16]),
        None => web::shown(url),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_keeps_files_apart_and_secrets_out() {
        assert_eq!(address("https://me:secret@r.test/a#top"), "https://r.test/a");
        let [one, two] =
            ["v=1&key=secret", "v=2&key=secret"].map(|it| address(&format!("http://r/a?{it}")));
        assert!(one != two && one.starts_with("http://r/a?(") && !one.contains("secret"));
    }
}
