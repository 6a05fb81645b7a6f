//! Making a bundle.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use parking_lot::Mutex;

use super::archive::{self, Base, Manifest};
use super::artifact::{Need, Workload};
use super::checksum::Blob;
use super::oci::{self, Pulled};
use super::{Artifact, Bundle, Downloads, Reference, SigningKey, Supply, WantedImage, parallel};
use crate::sys::{Failure, Result};

/// A blob up to this size is never left to a base, so that each bundle has its images' manifests.
const ALWAYS_CARRIED: u64 = 64 << 10;

pub struct Recipe<W> {
    pub needs: Vec<Need<W>>,
    pub kubernetes: Vec<String>,
    pub base: Option<Bundle>,
    pub key: Option<SigningKey>,
}

type WantedImages = BTreeMap<Reference, (WantedImage, BTreeSet<String>)>;

/// Goes on past a failed download, so that one run names them all and the next has the rest cached.
pub fn create<W: Workload>(path: &Path, recipe: Recipe<W>, downloads: Downloads) -> Result<()> {
    let Recipe { needs, kubernetes, base, key } = recipe;
    let is_in_base = |Blob { digest, size }: &Blob| {
        *size > ALWAYS_CARRIED
            && base.as_ref().is_some_and(|it| it.manifest.size(digest) == Some(*size))
    };
    let wanted = Mutex::new(WantedImages::new());
    let gathered = parallel(&needs, |Need { artifact, architecture }| {
        match artifact {
            Artifact::File(file) => drop(downloads.file(file)?),
            Artifact::Debs(debs) => debs.download(architecture, &downloads, &is_in_base)?,
            Artifact::Rpms(rpms) => rpms.download(architecture, &downloads, &is_in_base)?,
            _ => {}
        }
        for image in artifact.images(&downloads)? {
            let mut wanted = wanted.lock();
            let known =
                wanted.entry(image.image.clone()).or_insert((image.clone(), BTreeSet::new()));
            // A declaration of where an add-on's image comes from beats the bare name.
            if matches!(artifact, Artifact::Image(_))
                && (image.source.is_some() || image.archive.is_some())
            {
                known.0 = image;
            }
            known.1.insert(architecture.clone());
        }
        Ok(())
    });
    let pulled = pull_images(wanted.into_inner(), &downloads, &is_in_base);
    let failures =
        Vec::from_iter([gathered.err(), pulled.err()].into_iter().flatten().map(|it| it.message));
    if !failures.is_empty() {
        return Err(Failure::new(failures.join("\n")));
    }

    let taken = downloads.taken.into_inner();
    let (inherited, blobs) = taken
        .blobs
        .into_iter()
        .partition(|(digest, size)| is_in_base(&Blob { digest: digest.clone(), size: *size }));
    let bases = base.iter().flat_map(|base| {
        let name = base.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        [Base { name, id: base.id.clone() }].into_iter().chain(base.manifest.bases.clone())
    });
    let architectures = needs.into_iter().map(|need| need.architecture);
    let manifest = Manifest {
        format: Manifest::FORMAT,
        created: jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        muster: env!("CARGO_PKG_VERSION").into(),
        architectures: architectures.filter(|name| !name.is_empty()).collect(),
        kubernetes,
        bases: bases.collect(),
        blobs,
        inherited,
        ..taken
    };
    archive::write(path, manifest, key.as_ref(), &downloads.cache)
        .map_err(|error| Failure::at("write", path, error))
}

fn pull_images(
    wanted: WantedImages,
    downloads: &Downloads,
    is_in_base: &(dyn Fn(&Blob) -> bool + Sync),
) -> Result<()> {
    let pulled: Vec<(Reference, Pulled)> = parallel(wanted, |(name, (image, architectures))| {
        Ok((name, oci::pull(&downloads.registries, &downloads.cache, &image, &architectures)?))
    })?;
    let parts =
        pulled.iter().flat_map(|(_, image)| image.parts.iter().map(move |part| (part, image)));
    parallel(BTreeMap::from_iter(parts), |(part, image)| {
        if is_in_base(part) { Ok(()) } else { image.fetch(part) }
    })?;
    for (name, image) in pulled {
        for blob in image.manifests.into_iter().chain(image.parts) {
            downloads.take(blob);
        }
        downloads.taken.lock().images.insert(name, image.entry);
    }
    Ok(())
}
