//! Images in the archives that `docker save`, `ctr export` and `skopeo copy` write.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::Reference;
use super::documents::{Descriptor, Document, LARGEST, MANIFEST};
use crate::cache::Cache;
use crate::checksum::Blob;
use crate::sys::{Failure, Result};

const GZIP: [u8; 2] = [0x1f, 0x8b];
const ZSTD: [u8; 2] = [0x28, 0xb5];

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Saved {
    config: PathBuf,
    repo_tags: Option<Vec<String>>,
    layers: Vec<PathBuf>,
}

struct Entries<'a> {
    cache: &'a Cache,
    files: BTreeMap<PathBuf, Blob>,
    links: BTreeMap<PathBuf, PathBuf>,
}

/// Puts the archive's files in the cache, and gives the manifest or index of `name`. The only
/// image in an archive is taken whatever its name.
pub fn ingest(cache: &Cache, path: &Path, name: &Reference) -> Result<Vec<u8>> {
    let entries = Entries::read(cache, path).map_err(|error| Failure::at("read", path, error))?;
    let is_named =
        |text: &str| Reference::parse(text).is_ok_and(|it| it.in_runtime() == name.in_runtime());
    let absent = || Failure::new(format!("{} holds no image of that name", path.display()));
    if entries.files.contains_key(Path::new("index.json")) {
        let index = Document::parse(&entries.bytes("index.json".as_ref())?)?;
        let root = pick(&index.manifests, |root| {
            let keys = ["io.containerd.image.name", "org.opencontainers.image.ref.name"];
            let mut names = keys.iter().filter_map(|key| root.text("annotations", key));
            names.any(|text| is_named(text) || Some(text) == name.tag.as_deref())
        });
        return entries
            .bytes(&Path::new("blobs/sha256").join(root.ok_or_else(absent)?.digest.as_str()));
    }
    let saved: Vec<Saved> = serde_json::from_slice(&entries.bytes("manifest.json".as_ref())?)
        .map_err(|error| Failure::at("read manifest.json in", path, error))?;
    let image = pick(&saved, |image| image.repo_tags.iter().flatten().any(|tag| is_named(tag)));
    entries.manifest_of(image.ok_or_else(absent)?)
}

fn pick<T>(images: &[T], is_wanted: impl Fn(&T) -> bool) -> Option<&T> {
    images.iter().find(|image| images.len() == 1 || is_wanted(image))
}

impl<'a> Entries<'a> {
    /// Files are stored by digest, so no name in the archive ever becomes a path.
    fn read(cache: &'a Cache, path: &Path) -> io::Result<Self> {
        let mut file = BufReader::new(File::open(path)?);
        let input: Box<dyn Read> = if file.fill_buf()?.starts_with(&GZIP) {
            Box::new(flate2::bufread::MultiGzDecoder::new(file))
        } else {
            Box::new(file)
        };
        let mut entries = Self { cache, files: BTreeMap::new(), links: BTreeMap::new() };
        for entry in tar::Archive::new(input).entries()? {
            let entry = entry?;
            let (name, kind) = (plain(&entry.path()?), entry.header().entry_type());
            if let Some(target) = entry.link_name()? {
                let from = name.parent().filter(|_| kind.is_symlink()).unwrap_or("".as_ref());
                entries.links.insert(name.clone(), plain(&from.join(target)));
            } else if kind.is_file() {
                entries.files.insert(name, cache.store(entry)?);
            }
        }
        Ok(entries)
    }

    fn blob(&self, name: &Path) -> Result<&Blob> {
        let name = plain(name);
        self.files.get(self.links.get(&name).unwrap_or(&name)).ok_or_else(|| {
            Failure::new(format!("the archive is no whole image: it lacks {}", name.display()))
        })
    }

    fn bytes(&self, name: &Path) -> Result<Vec<u8>> {
        let blob = self.blob(name)?;
        if blob.size > LARGEST {
            return Err(Failure::new(format!("{} is too large to be a document", name.display())));
        }
        fs::read(self.cache.path(&blob.digest)).map_err(|error| Failure::at("read", name, error))
    }

    /// Docker's older format has no manifest of its own.
    fn manifest_of(&self, image: &Saved) -> Result<Vec<u8>> {
        let layer = |name: &PathBuf| {
            let (blob, mut start) = (self.blob(name)?, [0; 2]);
            let file = File::open(self.cache.path(&blob.digest));
            let read = file.and_then(|mut file| file.read_exact(&mut start));
            read.map_err(|error| Failure::at("read", name, error))?;
            let packing = match start {
                GZIP => "+gzip",
                ZSTD => "+zstd",
                _ => "",
            };
            let kind = format!("application/vnd.oci.image.layer.v1.tar{packing}");
            Ok(Descriptor::new(&kind, blob.clone()))
        };
        let config = self.blob(&image.config)?.clone();
        let document = Document {
            schema_version: 2,
            media_type: Some(MANIFEST.into()),
            manifests: Vec::new(),
            config: Some(Descriptor::new("application/vnd.oci.image.config.v1+json", config)),
            layers: image.layers.iter().map(layer).collect::<Result<_>>()?,
        };
        serde_json::to_vec(&document).map_err(|error| Failure::because("JSON", error))
    }
}

fn plain(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, part| {
        match part {
            Component::Normal(name) => plain.push(name),
            Component::ParentDir => drop(plain.pop()),
            _ => {}
        }
        plain
    })
}
