//! Debs from apt repositories, with all that they depend on. The bundle gets every candidate and
//! an index of them; the node's own apt then chooses.

mod catalogue;

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use parking_lot::Mutex;
use serde::Deserialize;

use self::catalogue::Catalogue;
use super::archive::DebSet;
use super::checksum::{Blob, Sha256};
use super::web::{self, Fault};
use super::{Downloads, parallel};
use crate::diagnostic::{self, Diagnostic};
use crate::sys::{Failure, Result};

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
    /// For `gpgv`, on the machine that makes the bundle.
    keyring: Option<PathBuf>,
    #[serde(default)]
    trusted: bool,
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
        // A distribution's catalogue takes 60 MiB, so there is one at a time.
        static APT_LOCK: Mutex<()> = Mutex::new(());
        let _one_at_a_time = APT_LOCK.lock();
        let mut catalogue = Catalogue::default();
        for repository in &self.apt {
            repository.read(in_debian, downloads, &mut catalogue).map_err(|failure| {
                let place = format!("{} {}", web::shown(&repository.url), repository.suite);
                Failure::because(format!("cannot use the apt repository {place}"), failure.message)
            })?;
        }
        let (chosen, unknown) = catalogue.closure(&self.debs);
        if let Some(name) = self.debs.iter().find(|name| unknown.contains(*name)) {
            return Err(Failure::new(format!("{} has no {name} for {in_debian}", self.sources())));
        }
        if !unknown.is_empty() {
            let names = Vec::from_iter(unknown).join(", ");
            diagnostic::warn(Diagnostic::new(format!(
                "{} lacks {names}, so the nodes must have them",
                self.sources()
            )));
        }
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
        let release = match &self.keyring {
            Some(keyring) => {
                Some(signed_release(&format!("{base}/InRelease"), keyring, downloads)?)
            }
            None if self.trusted => None,
            None => return Err(Failure::new("it needs a `keyring`, or else `trusted: true`")),
        };
        for folder in folders {
            let (name, index) = fetch_index(&base, &folder, release.as_deref(), downloads)?;
            let mut read =
                |text: &mut dyn Read| into.read(BufReader::new(text), root, architecture);
            let unpacked = match name.rsplit('.').next() {
                Some("gz") => File::open(&index)
                    .and_then(|file| read(&mut flate2::read::MultiGzDecoder::new(file))),
                Some("xz") => through_xz(&index, read),
                _ => File::open(&index).and_then(|mut file| read(&mut file)),
            };
            unpacked.map_err(|error| Failure::because(name, error))?;
        }
        Ok(())
    }
}

/// The text of `InRelease` that the keyring vouches for.
fn signed_release(url: &str, keyring: &Path, downloads: &Downloads) -> Result<String> {
    let signed = downloads
        .bytes(url, LARGEST_INDEX)
        .map_err(|fault| Failure::because("InRelease", fault))?;
    let home = downloads.cache.work_folder()?;
    let verify = || {
        let file = home.path().join("InRelease");
        File::create(&file)?.write_all(&signed)?;
        let mut gpgv = Command::new("gpgv");
        gpgv.arg("--homedir").arg(home.path()).args(["--status-fd=2", "--output=-", "--keyring"]);
        gpgv.arg(std::path::absolute(keyring)?).arg(file).env("LC_ALL", "C").output()
    };
    let output = verify().map_err(|error| Failure::because("cannot run gpgv", error))?;
    // As for apt, one good signature is enough: Debian signs with keys of several releases.
    let said = String::from_utf8_lossy(&output.stderr);
    let says = |word| {
        said.lines()
            .any(|line| line.strip_prefix("[GNUPG:] ").is_some_and(|it| it.starts_with(word)))
    };
    if !says("GOODSIG ") || says("BADSIG ") {
        return Err(Failure::new(format!(
            "no key in {} has signed its InRelease",
            keyring.display()
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The name of the first form of the index that the repository has, and its place in the cache.
fn fetch_index(
    base: &str,
    folder: &str,
    release: Option<&str>,
    downloads: &Downloads,
) -> Result<(String, PathBuf)> {
    for name in ["Packages.gz", "Packages.xz", "Packages"].map(|name| format!("{folder}{name}")) {
        let listed = release.map(|release| {
            Vec::from_iter(release.lines().filter_map(|line| {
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
        if listed.is_some_and(|listed| !listed.contains(&blob.digest)) {
            return Err(Failure::new(format!("{name} is not the one that InRelease lists")));
        }
        return Ok((name, downloads.cache.path(&blob.digest)));
    }
    Err(Failure::new(format!("it has no {folder}Packages")))
}

fn through_xz(file: &Path, read: impl FnOnce(&mut dyn Read) -> io::Result<()>) -> io::Result<()> {
    let xz = Command::new("xz").arg("-dc").stdin(File::open(file)?).stdout(Stdio::piped()).spawn();
    let mut xz = xz.map_err(|error| io::Error::other(format!("cannot run xz: {error}")))?;
    let outcome = xz.stdout.take().map_or(Ok(()), |mut text| read(&mut text));
    if xz.wait()?.success() { outcome } else { Err(io::Error::other("xz cannot unpack it")) }
}
