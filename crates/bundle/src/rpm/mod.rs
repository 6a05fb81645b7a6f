//! Rpms from dnf's repositories, with all that they depend on. The bundle gets them and an index of
//! them; the node's own dnf then takes what it lacks, and checks their signatures.

mod catalogue;
mod dependency;
mod metadata;

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;

use serde::Deserialize;

use self::catalogue::Catalogue;
use self::metadata::{Entry, Listed};
use super::archive::{RpmRepository, RpmSet};
use super::checksum::{Blob, Sha256};
use super::index::{self, Signed};
use super::web::{self, Fault};
use super::{Downloads, parallel};
use crate::loader;
use crate::module::package::openpgp;
use crate::sys::{Algorithm, Failure, Result, yes};

const LARGEST_REPOMD: u64 = 4 << 20;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rpms {
    pub rpms: Vec<String>,
    dnf: Vec<Repository>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Repository {
    /// The folder that has `repodata`. It may use `$basearch`.
    url: String,
    /// Its armoured keys, on the machine that makes the bundle.
    keyring: Option<PathBuf>,
    /// Whether `repomd.xml` must be signed.
    #[serde(default = "yes")]
    repo_gpgcheck: bool,
    /// Whether each package must be, which the node checks.
    #[serde(default = "yes")]
    gpgcheck: bool,
}

/// A repository whose index is in the cache.
struct Opened<'a> {
    repository: &'a Repository,
    root: String,
    index_name: String,
    index: PathBuf,
}

impl Rpms {
    /// What a bundle files the set under.
    pub fn sources(&self) -> String {
        Vec::from_iter(self.dnf.iter().map(|it| web::shown(&it.url))).join("; ")
    }

    pub(super) fn download(
        &self,
        architecture: &str,
        downloads: &Downloads,
        is_in_base: &(dyn Fn(&Blob) -> bool + Sync),
    ) -> Result<()> {
        let machine = match architecture {
            "amd64" => "x86_64",
            "arm64" => "aarch64",
            "arm" => "armv7hl",
            other => other,
        };
        let _one_at_a_time = index::CATALOGUE_LOCK.lock();
        let (mut catalogue, mut opened) = (Catalogue::default(), Vec::new());
        for (number, repository) in self.dnf.iter().enumerate() {
            let mut read = || {
                let opened = repository.open(machine, downloads)?;
                opened.read(|place, entry| {
                    let rpm = entry.rpm()?;
                    // dnf hides a module stream's packages until the stream is enabled.
                    if [machine, "noarch"].contains(&&*rpm.arch) && !rpm.release.contains(".module")
                    {
                        catalogue.add(entry.package((number, place))?);
                    }
                    Ok(())
                })?;
                Ok(opened)
            };
            opened.push(read().map_err(|failure| repository.unusable(failure))?);
        }
        let (chosen, unknown) = catalogue.closure(&self.rpms)?;
        let is_unknown = |name: &&String| name.split(' ').take(1).any(|it| unknown.contains(it));
        let asked = self.rpms.iter().find(is_unknown);
        index::judge_unknown(&self.sources(), machine, asked, &unknown)?;

        let mut repositories = Vec::new();
        for (number, opened) in opened.iter().enumerate() {
            let own = chosen.iter().filter(|package| package.place.0 == number);
            let places = BTreeSet::from_iter(own.map(|package| package.place.1));
            if !places.is_empty() {
                let taken = opened.take(&places, downloads, is_in_base);
                repositories.push(taken.map_err(|failure| opened.repository.unusable(failure))?);
            }
        }
        downloads.taken.lock().rpms.push(RpmSet {
            sources: self.sources(),
            architecture: architecture.into(),
            names: self.rpms.iter().cloned().collect(),
            repositories,
        });
        Ok(())
    }
}

impl Repository {
    fn unusable(&self, failure: Failure) -> Failure {
        let what = format!("cannot use the dnf repository {}", web::shown(&self.url));
        Failure::because(what, failure.message)
    }

    fn open(&self, machine: &str, downloads: &Downloads) -> Result<Opened<'_>> {
        let root = self.url.trim_end_matches('/').replace("$basearch", machine);
        if web::shown(&root).contains('$') {
            return Err(Failure::new("its `url` may use no variable of dnf's but $basearch"));
        }
        let fetch =
            |name: &str| downloads.bytes(&format!("{root}/repodata/{name}"), LARGEST_REPOMD);
        let repomd = fetch("repomd.xml").map_err(|fault| Failure::because("repomd.xml", fault))?;
        if self.repo_gpgcheck {
            let keyring = self.keyring.as_ref().ok_or_else(|| {
                Failure::new("it needs a `keyring`, or else `repo_gpgcheck: false`")
            })?;
            let signature = fetch("repomd.xml.asc").map_err(|fault| match fault {
                Fault::Missing(_) => Failure::new(
                    "it has no repomd.xml.asc; if it signs only its packages, set `repo_gpgcheck: false`",
                ),
                other => Failure::because("repomd.xml.asc", other),
            })?;
            Signed { name: "repomd.xml", content: &repomd, signature: Some(&signature) }
                .verified(keyring, &downloads.cache)?;
        }
        let primary = metadata::primary_in(&String::from_utf8_lossy(&repomd))
            .map_err(|error| Failure::because("repomd.xml", error))?;
        let index = downloads.cache.path(&download(&root, &primary, downloads)?.digest);
        Ok(Opened { repository: self, root, index_name: primary.path, index })
    }

    fn key(&self) -> Result<Option<String>> {
        let Some(keyring) = self.keyring.as_ref().filter(|_| self.gpgcheck) else {
            return Ok(None);
        };
        let text = loader::read_text(keyring).ok().filter(|it| it.contains(openpgp::ARMOUR_START));
        let unusable = || Failure::at("read", keyring, "dnf needs a file of armoured public keys");
        Ok(Some(text.ok_or_else(unusable)?.replace("\r\n", "\n")))
    }
}

impl Opened<'_> {
    fn read(&self, visit: impl FnMut(usize, Entry<'_>) -> io::Result<()>) -> Result<()> {
        index::read_unpacked(&self.index_name, &self.index, |text| {
            metadata::read_primary(text, visit)
        })
    }

    /// Gives the bundle the packages at these places, and an index of them alone.
    fn take(
        &self,
        places: &BTreeSet<usize>,
        downloads: &Downloads,
        is_in_base: &(dyn Fn(&Blob) -> bool + Sync),
    ) -> Result<RpmRepository> {
        let (key, mut wanted) = (self.repository.key()?, Vec::new());
        self.read(|place, entry| {
            if places.contains(&place) {
                wanted.push((entry.rpm()?, entry.file()?, entry.size(), entry.around_location()?));
            }
            Ok(())
        })?;
        let digests = parallel(&wanted, |(_, file, size, _)| {
            let digest = Sha256::try_from(file.digest.clone()).ok();
            let listed = digest.filter(|_| file.algorithm == Algorithm::Sha256).zip(*size);
            let blob = match listed.map(|(digest, size)| Blob { digest, size }) {
                Some(blob) if is_in_base(&blob) => blob,
                _ => download(&self.root, file, downloads)?,
            };
            Ok(downloads.take(blob))
        })?;
        let entries = wanted.iter().zip(&digests).map(|((.., [before, after]), digest)| {
            format!("{before}<location href=\"{}\"/>{after}\n", RpmRepository::file_name(digest))
        });
        let index = metadata::primary(&String::from_iter(entries));
        Ok(RpmRepository {
            index: downloads.take(downloads.cache.keep(index.as_bytes())?),
            packages: wanted.iter().map(|(rpm, ..)| rpm.to_string()).zip(digests).collect(),
            gpgcheck: self.repository.gpgcheck,
            key,
        })
    }
}

fn download(root: &str, file: &Listed, downloads: &Downloads) -> Result<Blob> {
    downloads.checked(&web::below(root, &file.path), file.algorithm, &file.digest)
}
