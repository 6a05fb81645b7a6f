//! Taking an image's documents, and learning which layers go with them.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use serde_json::Value as Json;

use super::documents::{Descriptor, Document, LARGEST};
use super::registry::{Registries, Repository};
use super::{Reference, local};
use crate::WantedImage;
use crate::archive::{Build, Image};
use crate::cache::Cache;
use crate::checksum::{Blob, Sha256};
use crate::sys::{Failure, Result};
use crate::web::{self, Content, Web};

const CHART_LAYER: &str = "application/vnd.cncf.helm.chart.content.v1.tar+gzip";
/// How deep indexes may nest.
const DEEPEST: usize = 4;

/// An image whose manifests are in the cache.
pub struct Pulled<'a> {
    pub entry: Image,
    pub manifests: BTreeSet<Blob>,
    /// Configurations and layers, which [`Pulled::fetch`] brings.
    pub parts: BTreeSet<Blob>,
    /// The layers that are kept elsewhere. Only those of the nodes' own builds are among `parts`.
    foreign: BTreeMap<Sha256, Descriptor>,
    origin: Origin<'a>,
}

struct Origin<'a> {
    cache: &'a Cache,
    web: &'a Web,
    /// `None` for an archive, all of which is in the cache.
    repository: Option<Repository<'a>>,
}

pub fn pull<'a>(
    registries: &'a Registries,
    cache: &'a Cache,
    wanted: &WantedImage,
    architectures: &BTreeSet<String>,
) -> Result<Pulled<'a>> {
    let source = wanted.source.as_ref().unwrap_or(&wanted.image);
    let attempt = || {
        let (repository, root) = match &wanted.archive {
            Some(path) => (None, local::ingest(cache, path, source)?),
            None => locate(registries, cache, source).map(|(found, root)| (Some(found), root))?,
        };
        let found = Sha256::of(&root);
        let mut pinned = wanted.image.digest.iter().chain(&source.digest);
        if pinned.any(|digest| *digest != found) {
            return Err(Failure::new(format!("its manifest has the digest {found}")));
        }
        // A registry takes an index only with all its manifests, and a digest names it whole.
        let is_whole = wanted.image.digest.is_some();
        Pulled::select(
            Origin { cache, web: &registries.access.web, repository },
            root,
            architectures,
            is_whole,
        )
    };
    attempt().map_err(|failure| Failure::because(format!("cannot get {source}"), failure.message))
}

/// The archive of a Helm chart that is kept in a registry.
pub fn chart(registries: &Registries, cache: &Cache, name: &Reference) -> Result<Blob> {
    let attempt = || {
        let (repository, manifest) = locate(registries, cache, name)?;
        let layers = Document::parse(&manifest)?.layers;
        let layer = layers.iter().find(|layer| layer.media_type == CHART_LAYER);
        let layer = layer.ok_or_else(|| Failure::new("it is not a Helm chart"))?.blob();
        Origin { cache, web: &registries.access.web, repository: Some(repository) }
            .fetch(&layer)
            .map(|()| layer)
    };
    attempt().map_err(|failure| Failure::because(format!("cannot get {name}"), failure.message))
}

/// The first of an image's places that has it, and its manifest there.
fn locate<'a>(
    registries: &'a Registries,
    cache: &Cache,
    name: &Reference,
) -> Result<(Repository<'a>, Vec<u8>)> {
    let mut faults = Vec::new();
    for place in registries.places(name).map_err(Failure::new)? {
        let repository = registries.repository(&place, "pull");
        let manifest = repository.digest(&place.selector()).and_then(|digest| {
            let cached = digest.and_then(|digest| cache.document(&digest, LARGEST));
            cached.map_or_else(|| repository.manifest(&place.selector()), Ok)
        });
        match manifest {
            Ok(manifest) => return cache.keep(&manifest).map(|_| (repository, manifest)),
            Err(fault) if place == *name => faults.push(fault.to_string()),
            Err(fault) => faults.push(format!("at the mirror {}: {fault}", place.registry)),
        }
    }
    Err(Failure::new(faults.join("; ")))
}

impl Origin<'_> {
    fn fetch(&self, blob: &Blob) -> Result<()> {
        let Blob { digest, size } = blob;
        let found = match &self.repository {
            Some(repository) => {
                let what = repository.label(digest);
                let open = |offset| {
                    let content = repository.blob(digest, offset)?;
                    let reader = content.reader.take(size.saturating_sub(content.offset));
                    Ok(Content { reader: Box::new(reader), ..content })
                };
                Some(self.cache.fetch(&what, Some(digest), &open)?.size)
            }
            None => self.cache.path(digest).metadata().ok().map(|file| file.len()),
        };
        match found {
            Some(found) if found == *size => Ok(()),
            Some(found) => Err(Failure::new(format!("{digest} has {found} bytes, not {size}"))),
            None => Err(Failure::new(format!("the archive lacks {digest}"))),
        }
    }

    fn read(&self, part: &Descriptor) -> Result<Vec<u8>> {
        if part.size > LARGEST {
            return Err(Failure::new(format!("{} is too large to be a document", part.digest)));
        }
        self.fetch(&part.blob())?;
        let path = self.cache.path(&part.digest);
        std::fs::read(&path).map_err(|error| Failure::at("read", &path, error))
    }

    fn manifest(&self, child: &Descriptor) -> Result<Document> {
        let Some(repository) = &self.repository else {
            return Document::parse(&self.read(child)?);
        };
        let digest = &child.digest;
        let cached = self.cache.document(digest, LARGEST);
        let bytes = cached.map_or_else(|| repository.manifest(&digest.to_string()), Ok);
        let bytes = bytes.map_err(|fault| Failure::because(digest, fault))?;
        if self.cache.keep(&bytes)? != child.blob() {
            return Err(Failure::new(format!("the registry sent something else for {digest}")));
        }
        Document::parse(&bytes)
    }
}

impl<'a> Pulled<'a> {
    pub fn fetch(&self, part: &Blob) -> Result<()> {
        let Origin { cache, web, .. } = self.origin;
        let urls = self.foreign.get(&part.digest).map(Descriptor::urls).unwrap_or_default();
        let on_web = urls
            .into_iter()
            .filter(|url| url.starts_with("https://") || url.starts_with("http://"));
        on_web.fold(self.origin.fetch(part), |outcome, url| {
            let open = |offset| web.open(url, offset);
            outcome.or_else(|_| {
                cache.fetch(&web::shown(url), Some(&part.digest), &open)?;
                // It is in the cache now, and its size is checked as any other's.
                self.origin.fetch(part)
            })
        })
    }

    fn select(
        origin: Origin<'a>,
        mut root: Vec<u8>,
        architectures: &BTreeSet<String>,
        is_whole: bool,
    ) -> Result<Self> {
        let mut document = Document::parse(&root)?;
        let only = document.config.as_ref().map(|config| origin.read(config)).transpose()?;
        let only: Option<Json> =
            only.map(|bytes| serde_json::from_slice(&bytes).unwrap_or_default());
        let mut chosen = BTreeMap::new();
        for architecture in architectures {
            let child = document.build_for(architecture).cloned();
            let fits =
                |only: &Json| only["architecture"] == **architecture && only["os"] == "linux";
            if child.is_none() && !only.as_ref().is_some_and(fits) {
                return Err(Failure::new(format!(
                    "it has no build for linux/{architecture}; if no such node runs it, give its \
                     entry `architectures`"
                )));
            }
            chosen.insert(architecture, child);
        }
        let is_chosen = |child: &Descriptor| chosen.values().flatten().any(|one| one == child);
        if !is_whole && !document.manifests.iter().all(is_chosen) {
            document.manifests.retain(is_chosen);
            document.media_type = Some(document.kind().into());
            root =
                serde_json::to_vec(&document).map_err(|error| Failure::because("JSON", error))?;
        }
        let root = Descriptor::new(document.kind(), origin.cache.keep(&root)?);
        let mut pulled = Self {
            manifests: [root.blob()].into(),
            entry: Image { root, builds: BTreeMap::new() },
            parts: BTreeSet::new(),
            foreign: BTreeMap::new(),
            origin,
        };
        let mut by_manifest = BTreeMap::new();
        pulled.walk(&pulled.entry.root.digest.clone(), document, 0, &mut by_manifest)?;
        for (architecture, child) in chosen {
            let root = &pulled.entry.root.digest;
            let manifest = child.as_ref().map_or(root, |child| &child.digest);
            let mut build = by_manifest.get(manifest).cloned().ok_or_else(|| {
                Failure::new(format!("its entry for linux/{architecture} is no image"))
            })?;
            build.blobs.insert(root.clone());
            let foreign = build.blobs.iter().filter_map(|digest| pulled.foreign.get(digest));
            pulled.parts.extend(foreign.map(Descriptor::blob));
            pulled.entry.builds.insert(architecture.clone(), build);
        }
        Ok(pulled)
    }

    fn walk(
        &mut self,
        digest: &Sha256,
        document: Document,
        depth: usize,
        builds: &mut BTreeMap<Sha256, Build>,
    ) -> Result<()> {
        if depth > DEEPEST {
            return Err(Failure::new("its indexes nest too deeply"));
        }
        let (own, foreign): (Vec<_>, Vec<_>) =
            document.parts().partition(|it| it.urls().is_empty());
        self.parts.extend(own.into_iter().map(Descriptor::blob));
        self.foreign.extend(foreign.into_iter().map(|layer| (layer.digest.clone(), layer.clone())));
        if let Some(config) = &document.config {
            let parts = document.parts().map(|part| &part.digest);
            let blobs = parts.chain([digest]).cloned().collect();
            builds.insert(digest.clone(), Build { id: config.digest.clone(), blobs });
        }
        for child in &document.manifests {
            if self.manifests.insert(child.blob()) {
                self.walk(&child.digest, self.origin.manifest(child)?, depth + 1, builds)?;
            }
        }
        Ok(())
    }
}
