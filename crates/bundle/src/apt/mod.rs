//! Debs from apt repositories, with all that they depend on. The bundle gets every candidate and
//! an index of them; the node's own apt then chooses.

mod catalogue;

use std::path::PathBuf;

use serde::Deserialize;

use self::catalogue::Catalogue;
use super::archive::DebSet;
use super::checksum::{Blob, Sha256};
use super::index::{self, Signed};
use super::web::{self, Fault};
use super::{Downloads, parallel};
use crate::sys::{Failure, Result, yes};

const LARGEST_INDEX: u64 = 64 << 20;

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Debs {
    pub debs: Vec<String>,
    apt: Vec<Repository>,
}

#[derive(Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
struct Repository {
    url: String,
    /// One that ends in `/` is a flat repository.
    suite: String,
    #[serde(default)]
    components: Vec<String>,
    /// Binary or armoured, on the machine that makes the bundle.
    keyring: Option<PathBuf>,
    #[serde(default)]
    trusted: bool,
    /// False for a snapshot, whose index has expired and is meant to be old.
    #[serde(default = "yes")]
    check_valid_until: bool,
}

impl Debs {
    /// What a bundle files the set under.
    pub fn sources(&self) -> String {
        let line = |it: &Repository| {
            format!("{} {} {}", web::shown(&it.url), it.suite, it.components.join(" "))
        };
        Vec::from_iter(self.apt.iter().map(|it| line(it).trim().to_owned())).join("; ")
    }

    pub(super) fn download(
        &self,
        architecture: &str,
        downloads: &Downloads,
        is_in_base: &(dyn Fn(&Blob) -> bool + Sync),
    ) -> Result<()> {
        let in_debian = match architecture {
            "arm" => "armhf",
            "ppc64le" => "ppc64el",
            other => other,
        };
        let _one_at_a_time = index::CATALOGUE_LOCK.lock();
        let mut catalogue = Catalogue::default();
        for repository in &self.apt {
            repository.read(in_debian, downloads, &mut catalogue).map_err(|failure| {
                let place = format!("{} {}", web::shown(&repository.url), repository.suite);
                Failure::because(format!("cannot use the apt repository {place}"), failure.message)
            })?;
        }
        let (chosen, unknown) = catalogue.closure(&self.debs);
        let asked = self.debs.iter().find(|name| unknown.contains(*name));
        index::judge_unknown(&self.sources(), in_debian, asked, &unknown)?;

        let files = parallel(&chosen, |package| {
            let blob = package.blob()?;
            let blob = if is_in_base(&blob) {
                blob
            } else {
                downloads.blob(&package.url, Some(&blob.digest))?
            };
            Ok(downloads.take(blob))
        })?;
        let stanzas = chosen.iter().zip(&files);
        let index = String::from_iter(stanzas.map(|(package, digest)| {
            format!("{}Filename: ./{}.deb\n\n", package.stanza, digest.as_str())
        }));
        let set = DebSet {
            sources: self.sources(),
            architecture: architecture.into(),
            names: self.debs.iter().cloned().collect(),
            index: downloads.take(downloads.cache.keep(index.as_bytes())?),
            files: files.into_iter().collect(),
        };
        downloads.taken.lock().debs.push(set);
        Ok(())
    }
}

impl Repository {
    fn read(&self, architecture: &str, downloads: &Downloads, into: &mut Catalogue) -> Result<()> {
        let root = self.url.trim_end_matches('/');
        let (base, folders) = match self.suite.strip_suffix('/') {
            Some("" | ".") => (root.to_owned(), vec![String::new()]),
            Some(folder) => (format!("{root}/{folder}"), vec![String::new()]),
            None if self.components.is_empty() => {
                return Err(Failure::new("it needs `components`"));
            }
            None => {
                let folder = |component| format!("{component}/binary-{architecture}/");
                (
                    format!("{root}/dists/{}", self.suite),
                    self.components.iter().map(folder).collect(),
                )
            }
        };
        if self.keyring.is_none() && !self.trusted {
            return Err(Failure::new("it needs a `keyring`, or else `trusted: true`"));
        }
        let release = self.release(&base, downloads)?;
        if let Some(release) = release.as_ref().filter(|_| self.check_valid_until) {
            release.refuse_if_expired()?;
        }
        let signed = release.as_ref().filter(|_| self.keyring.is_some());
        for folder in folders {
            let (name, file) = fetch_index(&base, &folder, signed, downloads)?;
            index::read_unpacked(&name, &file, |text| into.read(text, root, architecture))?;
        }
        Ok(())
    }

    /// With a keyring, only what that vouches for. A trusted repository need have none.
    fn release(&self, base: &str, downloads: &Downloads) -> Result<Option<Release>> {
        let fetch = |name: &str| downloads.bytes(&format!("{base}/{name}"), LARGEST_INDEX);
        let mut faults = Vec::new();
        for (name, signature) in [("InRelease", None), ("Release", Some("Release.gpg"))] {
            let content = match fetch(name) {
                Ok(content) => content,
                Err(fault @ Fault::Transient(..)) => return Err(Failure::because(name, fault)),
                // Object stores forbid what they do not have.
                Err(fault) => {
                    faults.push(format!("{name}: {fault}"));
                    continue;
                }
            };
            let text = match &self.keyring {
                None => content,
                Some(keyring) => {
                    let fetch = |name| fetch(name).map_err(|fault| Failure::because(name, fault));
                    let signature = signature.map(fetch).transpose()?;
                    Signed { name, content: &content, signature: signature.as_deref() }
                        .verified(keyring, &downloads.cache)?
                }
            };
            return Ok(Some(Release { name, text: String::from_utf8_lossy(&text).into_owned() }));
        }
        if self.keyring.is_some() { Err(Failure::new(faults.join("; "))) } else { Ok(None) }
    }
}

/// The file that lists a repository's indexes.
struct Release {
    name: &'static str,
    text: String,
}

impl Release {
    fn refuse_if_expired(&self) -> Result<()> {
        let Self { name, text } = self;
        let Some(date) = text.lines().find_map(|line| line.strip_prefix("Valid-Until:")) else {
            return Ok(());
        };
        let date = date.trim();
        // apt writes `UTC`, which is no zone of RFC 2822, and never looks at the weekday.
        let parser = jiff::fmt::rfc2822::DateTimeParser::new().relaxed_weekday(true);
        let end = parser.parse_timestamp(date.replace("UTC", "GMT"));
        match end {
            Ok(end) if end >= jiff::Timestamp::now() => Ok(()),
            Ok(_) => Err(Failure::new(format!(
                "its {name} expired on {date}, so it may lack security updates; update the mirror, \
                 or for a snapshot set `check_valid_until: false`"
            ))),
            Err(_) => {
                Err(Failure::new(format!("the Valid-Until of its {name}, {date:?}, is no date")))
            }
        }
    }
}

/// The name of the first form of the index that the repository has, and its place in the cache.
fn fetch_index(
    base: &str,
    folder: &str,
    release: Option<&Release>,
    downloads: &Downloads,
) -> Result<(String, PathBuf)> {
    for name in ["Packages.gz", "Packages.xz", "Packages"].map(|name| format!("{folder}{name}")) {
        let listed = release.map(|release| {
            Vec::from_iter(release.text.lines().filter_map(|line| {
                match line.split_whitespace().collect::<Vec<_>>()[..] {
                    [digest, _, path] if path == name => Sha256::try_from(digest.to_owned()).ok(),
                    _ => None,
                }
            }))
        });
        if listed.as_ref().is_some_and(Vec::is_empty) {
            continue;
        }
        let blob = match downloads.bytes(&format!("{base}/{name}"), LARGEST_INDEX) {
            Err(Fault::Missing(_)) => continue,
            other => {
                downloads.cache.keep(&other.map_err(|fault| Failure::because(&name, fault))?)?
            }
        };
        if let Some((listed, release)) = listed.zip(release)
            && !listed.contains(&blob.digest)
        {
            return Err(Failure::new(format!("{name} is not the one that {} lists", release.name)));
        }
        return Ok((name, downloads.cache.path(&blob.digest)));
    }
    Err(Failure::new(format!("it has no {folder}Packages")))
}
