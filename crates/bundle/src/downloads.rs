//! Artifacts from the network, and the record of them that becomes a bundle's manifest.

use parking_lot::Mutex;

use super::archive::Manifest;
use super::artifact::{self, Expected};
use super::cache::Cache;
use super::checksum::{Blob, Sha256};
use super::oci::{Access, Reference, Registries};
use super::web::{self, Outcome};
use super::{Chart, File, Supply, Watch};
use crate::diagnostic::{self, Diagnostic};
use crate::module::network::get_url::listed_digest;
use crate::sys::{Algorithm, Failure, Result};

const LARGEST_CHECKSUM_FILE: u64 = 1 << 20;

pub struct Downloads {
    pub(super) cache: Cache,
    pub(super) registries: Registries,
    pub(super) taken: Mutex<Manifest>,
}

impl Downloads {
    pub fn new(access: Access, watch: Watch) -> Result<Self> {
        let (cache, registries) = (Cache::of_user(watch)?, Registries::new(access));
        Ok(Self { cache, registries, taken: Mutex::default() })
    }

    pub(super) fn blob(&self, url: &str, digest: Option<&Sha256>) -> Result<Blob> {
        let web = &self.registries.access.web;
        self.cache.fetch(&web::shown(url), digest, &|offset| web.open(url, offset))
    }

    pub(super) fn checked(&self, url: &str, algorithm: Algorithm, digest: &str) -> Result<Blob> {
        if algorithm == Algorithm::Sha256 {
            return self.blob(url, Some(&digest.to_owned().try_into().map_err(Failure::new)?));
        }
        let blob = self.blob(url, None)?;
        let path = self.cache.path(&blob.digest);
        let found = algorithm.of_file(&path).map_err(|error| Failure::at("read", &path, error))?;
        if !found.eq_ignore_ascii_case(digest) {
            let shown = web::shown(url);
            return Err(Failure::new(format!("wrong checksum: {shown} has {found}, not {digest}")));
        }
        Ok(blob)
    }

    pub(super) fn bytes(&self, url: &str, limit: u64) -> Outcome<Vec<u8>> {
        web::with_retries(|| self.registries.access.web.open(url, 0)?.bytes(limit))
    }

    pub(super) fn document(&self, url: &str, limit: u64) -> Result<Vec<u8>> {
        let failed =
            |fault| Failure::because(format!("cannot download {}", web::shown(url)), fault);
        self.bytes(url, limit).map_err(failed)
    }

    /// Gives the blob a place in the bundle.
    pub(super) fn take(&self, blob: Blob) -> Sha256 {
        self.taken.lock().blobs.insert(blob.digest.clone(), blob.size);
        blob.digest
    }

    fn take_file(&self, url: &str, blob: Blob) -> Sha256 {
        let digest = self.take(blob);
        self.taken.lock().files.insert(artifact::address(url), digest.clone());
        digest
    }

    /// The checksum file goes into the bundle too, since a `get_url` may ask for it.
    fn published(&self, url: &str, algorithm: Algorithm, listing_url: &str) -> Result<String> {
        let listing = self.document(listing_url, LARGEST_CHECKSUM_FILE)?;
        self.take_file(listing_url, self.cache.keep(&listing)?);
        let (text, url) = (String::from_utf8_lossy(&listing), web::shown(url));
        let name = url.rsplit('/').next().unwrap_or_default();
        let digest = match algorithm {
            Algorithm::Sha256 => Sha256::listed_in(&text, name).map(|it| it.as_str().to_owned()),
            _ => listed_digest(&text, name).map(str::to_owned),
        };
        digest.ok_or_else(|| {
            Failure::new(format!("{} holds no checksum for {name}", web::shown(listing_url)))
        })
    }
}

impl Supply for Downloads {
    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn file(&self, file: &File) -> Result<Sha256> {
        let (url, shown) = (&file.url, web::shown(&file.url));
        let expected = match file.expected()? {
            Expected::Digest(algorithm, digest) => Some((algorithm, digest.to_owned())),
            Expected::Listed(algorithm, at) => {
                Some((algorithm, self.published(url, algorithm, at)?))
            }
            Expected::Anything => None,
        };
        if expected.is_none() && url.starts_with("http:") {
            diagnostic::warn(Diagnostic::new(format!("{shown} has neither TLS nor a checksum")));
        }
        let blob = match expected {
            Some((algorithm, digest)) => self.checked(url, algorithm, &digest)?,
            None => self.blob(url, None)?,
        };
        Ok(self.take_file(url, blob))
    }

    fn chart(&self, chart: &Chart) -> Result<Sha256> {
        let digest = self.take(chart.download(self)?);
        self.taken.lock().charts.insert(chart.key(), digest.clone());
        Ok(digest)
    }

    fn listing(
        &self,
        question: Sha256,
        ask: &dyn Fn() -> Result<Vec<Reference>>,
    ) -> Result<Vec<Reference>> {
        let answer = ask()?;
        self.taken.lock().listings.insert(question, answer.clone());
        Ok(answer)
    }
}
