//! Artifacts from a bundle, and what it lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::archive::{Build, DebSet, Image, RpmSet};
use super::artifact::{self, Expected};
use super::artifact::{Need, Workload};
use super::cache::Cache;
use super::web::Content;
use super::{Artifact, Bundle, Chart, Debs, File, Reference, Rpms, Sha256, Supply, Watch};
use crate::sys::{Algorithm, Failure, Result};
use crate::value::{Value, trusted_path};

/// What a run needs, held against a bundle.
#[derive(Default)]
pub struct Gaps {
    /// In words.
    pub missing: BTreeSet<String>,
    /// Images that the bundle cannot give, each with the words for that. A node may have them.
    pub missing_images: BTreeMap<Reference, String>,
    /// All that the site's roles and add-ons run.
    pub site_images: BTreeSet<Reference>,
}

struct Offline<'a> {
    bundle: &'a Bundle,
    cache: Cache,
}

impl Bundle {
    /// What a run under it can see of it.
    pub fn variables(&self) -> [(&'static str, Value); 2] {
        let files = self.manifest.files.keys().map(|address| Value::from(address.as_str()));
        [("muster_bundle", trusted_path(&self.path)), ("muster_bundle_files", files.collect())]
    }

    pub fn supply(&self, watch: Watch) -> Result<impl Supply> {
        Ok(Offline { bundle: self, cache: Cache::of_user(watch)? })
    }

    pub fn gaps<W: Workload>(&self, needs: &[Need<W>], watch: Watch) -> Result<Gaps> {
        let (supply, mut gaps) = (self.supply(watch)?, Gaps::default());
        for Need { artifact, architecture } in needs {
            let held = match artifact {
                Artifact::File(file) => self.holds_file(file),
                Artifact::Debs(debs) => self.deb_set(debs, architecture).map(drop),
                Artifact::Rpms(rpms) => self.rpm_set(rpms, architecture).map(drop),
                _ => Ok(()),
            };
            let images = held.and_then(|()| artifact.images(&supply)).unwrap_or_else(|failure| {
                gaps.missing.insert(failure.message);
                Vec::new()
            });
            for name in images.into_iter().map(|wanted| wanted.image) {
                if let Err(failure) = self.image(&name, architecture) {
                    gaps.missing_images.insert(name.clone(), failure.message);
                }
                if !matches!(artifact, Artifact::Workload(it) if !it.is_sites_own()) {
                    gaps.site_images.insert(name);
                }
            }
        }
        Ok(gaps)
    }

    fn holds_file(&self, file: &File) -> Result<()> {
        self.file(file)?;
        match file.expected()? {
            // A `get_url` will ask for it.
            Expected::Listed(_, url) if file.checksum.is_some() => self.at(url).map(drop),
            _ => Ok(()),
        }
    }

    /// The digest of what the URL gave when the bundle was made.
    pub fn at(&self, url: &str) -> Result<&Sha256> {
        let address = artifact::address(url);
        self.at_hand(&format!("file {address}"), self.manifest.files.get(&address), |it| vec![it])
    }

    fn file(&self, file: &File) -> Result<&Sha256> {
        let held = self.at(&file.url)?;
        match file.expected()? {
            Expected::Digest(Algorithm::Sha256, wanted)
                if !wanted.eq_ignore_ascii_case(held.as_str()) =>
            {
                let address = artifact::address(&file.url);
                Err(Failure::new(format!("file {address} is {held} in the bundle, not {wanted}")))
            }
            _ => Ok(held),
        }
    }

    pub fn image(&self, name: &Reference, architecture: &str) -> Result<(&Image, &Build)> {
        let same = self
            .manifest
            .images
            .iter()
            .filter(|(known, _)| known.in_runtime() == name.in_runtime());
        let mut builds =
            same.filter_map(|(_, image)| Some((image, image.builds.get(architecture)?)));
        let what = format!("image {name} ({architecture})");
        self.at_hand(&what, builds.next(), |(_, build)| build.blobs.iter().collect())
    }

    pub fn deb_set(&self, debs: &Debs, architecture: &str) -> Result<&DebSet> {
        let set = self.manifest.debs.iter().find(|set| {
            set.sources == debs.sources()
                && set.architecture == architecture
                && debs.debs.iter().all(|name| set.names.contains(name))
        });
        let what = format!("debs {} ({architecture}) of {}", debs.debs.join(", "), debs.sources());
        self.at_hand(&what, set, |set| set.blobs().collect())
    }

    pub fn rpm_set(&self, rpms: &Rpms, architecture: &str) -> Result<&RpmSet> {
        let set = self.manifest.rpms.iter().find(|set| {
            set.sources == rpms.sources()
                && set.architecture == architecture
                && rpms.rpms.iter().all(|name| set.names.contains(name))
        });
        let what = format!("rpms {} ({architecture}) of {}", rpms.rpms.join(", "), rpms.sources());
        self.at_hand(&what, set, |set| set.blobs().collect())
    }

    fn at_hand<'a, T: Copy>(
        &self,
        what: &str,
        entry: Option<T>,
        blobs: impl Fn(T) -> Vec<&'a Sha256>,
    ) -> Result<T> {
        match entry {
            None => Err(Failure::new(format!("{what} is not in the bundle"))),
            Some(entry) if blobs(entry).into_iter().all(|digest| self.has(digest)) => Ok(entry),
            Some(_) => Err(self.left_to_base(what)),
        }
    }
}

impl Offline<'_> {
    fn unpack(&self, what: &str, digest: &Sha256) -> Result<Sha256> {
        let part = self.bundle.part(digest)?;
        let open = |_| {
            Ok(Content { offset: 0, length: Some(part.length), reader: Box::new(part.clone()) })
        };
        Ok(self.cache.fetch(what, Some(digest), &open)?.digest)
    }
}

impl Supply for Offline<'_> {
    fn cache(&self) -> &Cache {
        &self.cache
    }

    fn file(&self, file: &File) -> Result<Sha256> {
        self.unpack(&artifact::address(&file.url), self.bundle.file(file)?)
    }

    fn chart(&self, chart: &Chart) -> Result<Sha256> {
        let (what, held) =
            (format!("chart {}", chart.key()), self.bundle.manifest.charts.get(&chart.key()));
        self.unpack(&what, self.bundle.at_hand(&what, held, |it| vec![it])?)
    }

    fn listing(
        &self,
        question: Sha256,
        ask: &dyn Fn() -> Result<Vec<Reference>>,
    ) -> Result<Vec<Reference>> {
        self.bundle.manifest.listings.get(&question).cloned().map_or_else(ask, Ok)
    }
}
