//! Opening and verifying a bundle. Nothing is unpacked: each blob is read where it lies.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use russh::keys::{HashAlg, PublicKey};

use super::signature::{self, Signers};
use super::{BLOBS, Base, CHECKSUM, INDEX, LAYOUT, LAYOUT_TEXT, MANIFEST, Manifest, SIGNATURE};
use crate::checksum::{Blob, Sha256};
use crate::sys::{Failure, Result};
use crate::transport::FilePart;
use crate::work::{Counted, Watch, parallel};

/// The size limit for the manifest and the other files that are read into memory.
const LARGEST_DOCUMENT: u64 = 32 << 20;
/// The size limit for the headers that may stand before an entry.
const LARGEST_HEADER: u64 = 64 << 10;
const END_MARK: u64 = 1024;

pub struct Bundle {
    pub path: PathBuf,
    /// The digest of its manifest, which has the digest of all else.
    pub id: Sha256,
    pub manifest: Manifest,
    /// The bases that are not at hand.
    pub absent: Vec<Base>,
    signer: Option<PublicKey>,
    /// Its own, and those that it takes from the bases at hand.
    parts: BTreeMap<Sha256, FilePart>,
}

impl std::fmt::Debug for Bundle {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(out)
    }
}

impl Bundle {
    /// Checks all but the blobs' content. Its bases are `bases`, and those that lie beside it.
    pub fn open(path: &Path, bases: &[PathBuf]) -> Result<Self> {
        let mut bundle = Self::open_alone(path)?;
        let mut found: Vec<_> =
            bases.iter().map(|path| Self::open_alone(path)).collect::<Result<_>>()?;
        let is_base = |other: &Self| bundle.manifest.bases.iter().any(|base| base.id == other.id);
        if let Some(stranger) = found.iter().find(|other| !is_base(other)) {
            return Err(Failure::new(format!(
                "{} is no base of {}; name the newest bundle first",
                stranger.path.display(),
                path.display()
            )));
        }
        for base in &bundle.manifest.bases {
            let beside = path.with_file_name(&base.name);
            if found.iter().all(|other| other.id != base.id) && beside.is_file() {
                found.push(Self::open_alone(&beside)?);
            }
            match found.iter().find(|other| other.id == base.id) {
                None => bundle.absent.push(base.clone()),
                Some(other) => {
                    let parts = other.parts.iter();
                    let parts =
                        parts.filter(|(digest, _)| bundle.manifest.inherited.contains_key(digest));
                    bundle.parts.extend(parts.map(|(digest, part)| (digest.clone(), part.clone())));
                }
            }
        }
        Ok(bundle)
    }

    pub fn open_alone(path: &Path) -> Result<Self> {
        let file = File::open(path).map_err(|error| Failure::at("read the bundle", path, error))?;
        Self::examine(path, Arc::new(file)).map_err(|cause| refusal(path, cause))
    }

    fn examine(path: &Path, file: Arc<File>) -> std::result::Result<Self, String> {
        let mut entries = entries(&file, path)?;
        let mut document = |name: &str| match entries.remove(name) {
            Some(part) => {
                read_whole(part, LARGEST_DOCUMENT).map_err(|error| format!("{name}: {error}"))
            }
            None => Err(format!("it lacks {name}")),
        };
        let text = document(MANIFEST)?;
        let id = Sha256::of(&text);
        let listed = Sha256::listed_in(&String::from_utf8_lossy(&document(CHECKSUM)?), MANIFEST);
        let altered = |name: &str| format!("its {name} was altered");
        if listed.as_ref() != Some(&id) {
            return Err(altered(MANIFEST));
        }
        let manifest = Manifest::parse(&text)?;
        if manifest.index != Some(Sha256::of(document(INDEX)?)) {
            return Err(altered(INDEX));
        }
        if document(LAYOUT)? != LAYOUT_TEXT.as_bytes() {
            return Err(altered(LAYOUT));
        }
        let signer = entries.remove(SIGNATURE).map(|part| {
            let signature = read_whole(part, LARGEST_DOCUMENT).unwrap_or_default();
            signature::signer(&text, &signature).ok_or("its signature does not fit its manifest")
        });
        let mut parts = BTreeMap::new();
        for (digest, size) in &manifest.blobs {
            match entries.remove(&format!("{BLOBS}{}", digest.as_str())) {
                Some(part) if part.length == *size => parts.insert(digest.clone(), part),
                Some(_) => return Err(format!("{} was altered", users(&manifest, digest))),
                None => return Err(format!("it lacks {}", users(&manifest, digest))),
            };
        }
        if let Some(name) = entries.keys().next() {
            return Err(format!("its manifest does not list its entry {name:?}"));
        }
        let (path, signer) = (path.to_owned(), signer.transpose()?);
        Ok(Self { path, id, manifest, absent: Vec::new(), signer, parts })
    }

    /// The fingerprint of the key that signed it, whether or not anyone trusts that key.
    pub fn signer(&self) -> Option<String> {
        self.signer.as_ref().map(|key| key.fingerprint(HashAlg::Sha256).to_string())
    }

    /// Reads every blob at hand. With `signers`, one of them must have signed it.
    pub fn verify(&self, signers: Option<&Signers>, watch: &Watch) -> Result<()> {
        match (signers, &self.signer) {
            (Some(_), None) => return Err(refusal(&self.path, "it is not signed")),
            (Some(signers), Some(key)) if !signers.accept(key) => {
                let key = key.fingerprint(HashAlg::Sha256);
                return Err(refusal(&self.path, format!("it is signed by an unknown key, {key}")));
            }
            _ => {}
        }
        let (what, done) = (self.path.display().to_string(), AtomicU64::new(0));
        let total = self.parts.values().map(|part| part.length).sum();
        let progress =
            |count| watch(&what, done.fetch_add(count, Ordering::Relaxed) + count, total);
        let check = |(digest, part): (&Sha256, &FilePart)| {
            let users = || users(&self.manifest, digest);
            match Blob::copied(Counted(part.clone(), progress), io::sink()) {
                Ok(found) if found.digest == *digest => Ok(()),
                Ok(_) => Err(refusal(&part.path, format!("{} was altered", users()))),
                Err(error) => Err(refusal(&part.path, format!("cannot read {}: {error}", users()))),
            }
        };
        parallel(&self.parts, check).map(drop)
    }

    pub fn has(&self, digest: &Sha256) -> bool {
        self.parts.contains_key(digest)
    }

    pub fn part(&self, digest: &Sha256) -> Result<FilePart> {
        let part = self.parts.get(digest).cloned();
        part.ok_or_else(|| self.left_to_base(&users(&self.manifest, digest)))
    }

    pub fn bytes(&self, digest: &Sha256, limit: u64) -> Result<Vec<u8>> {
        read_whole(self.part(digest)?, limit).map_err(|error| Failure::because(digest, error))
    }

    pub fn left_to_base(&self, what: &str) -> Failure {
        let names = Vec::from_iter(self.absent.iter().map(|base| base.name.as_str()));
        Failure::new(match names.join(" or ") {
            names if names.is_empty() => format!("{what} is not in the bundle"),
            names => format!("{what} is in the base {names}, which is not beside the bundle"),
        })
    }
}

fn refusal(path: &Path, cause: impl std::fmt::Display) -> Failure {
    Failure::because(format!("the bundle {} is refused", path.display()), cause)
}

/// The entries that a blob is part of.
fn users(manifest: &Manifest, digest: &Sha256) -> String {
    let users = manifest.uses().filter(|(_, used)| *used == digest).map(|(what, _)| what);
    match Vec::from_iter(BTreeSet::from_iter(users)).join(", ") {
        users if users.is_empty() => digest.to_string(),
        users => users,
    }
}

fn read_whole(mut part: FilePart, limit: u64) -> io::Result<Vec<u8>> {
    if part.length > limit {
        return Err(io::Error::other("it is too large"));
    }
    let mut bytes = Vec::new();
    part.read_to_end(&mut bytes).map(|_| bytes)
}

/// Where each file lies in the archive.
fn entries(
    file: &Arc<File>,
    path: &Path,
) -> std::result::Result<BTreeMap<String, FilePart>, String> {
    let size = file.metadata().map_err(|error| error.to_string())?.len();
    let (mut found, mut end, path) = (BTreeMap::new(), 0, Arc::<Path>::from(path));
    let part = |offset, length| FilePart { file: file.clone(), path: path.clone(), offset, length };
    let truncated = || format!("it is truncated, at {size} bytes");
    let mut archive = tar::Archive::new(&**file);
    // Raw, so that no header can make us read gigabytes of name, or rename an entry unseen.
    for entry in archive.entries_with_seek().map_err(|error| error.to_string())?.raw(true) {
        let entry = entry.map_err(|_| match end {
            0 => "it is not a tar archive; a compressed one must be unpacked first".into(),
            _ if end + END_MARK > size => truncated(),
            _ => format!("it is damaged after byte {end}"),
        })?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let name = name.strip_prefix("./").unwrap_or(&name).to_owned();
        let (kind, content) =
            (entry.header().entry_type(), part(entry.raw_file_position(), entry.size()));
        end = content.offset.saturating_add(content.length).min(size).next_multiple_of(512);
        if end + END_MARK > size {
            return Err(truncated());
        }
        let is_link = kind.is_symlink() || kind.is_hard_link();
        if is_link || name.starts_with('/') || name.split('/').any(|part| part == "..") {
            return Err(format!("its entry {name:?} points outside it"));
        }
        let is_harmless = kind.is_dir()
            || kind.is_pax_local_extensions()
                && read_whole(content.clone(), LARGEST_HEADER)
                    .is_ok_and(|text| holds_only_times(&text));
        if !is_harmless && !kind.is_file() {
            return Err(format!("its entry {name:?} is not a plain file"));
        }
        if kind.is_file() && found.insert(name.clone(), content).is_some() {
            return Err(format!("it has two entries {name:?}"));
        }
    }
    if end + END_MARK > size {
        return Err(truncated());
    }
    let mut rest = io::BufReader::new(part(end, size - end)).bytes();
    if !rest.all(|byte| matches!(byte, Ok(0))) {
        return Err(format!("it is damaged after byte {end}"));
    }
    Ok(found)
}

/// Whether a pax header is one that tar adds when it packs the files again.
fn holds_only_times(header: &[u8]) -> bool {
    let is_time = |key| matches!(key, Ok("atime" | "ctime" | "mtime"));
    tar::PaxExtensions::new(header).all(|record| record.is_ok_and(|record| is_time(record.key())))
}
