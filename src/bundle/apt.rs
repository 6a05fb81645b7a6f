//! Debs from apt repositories, with all that they depend on. The bundle gets every candidate and
//! an index of them; the node's own apt then chooses.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use parking_lot::Mutex;
use serde::Deserialize;

use super::archive::DebSet;
use super::checksum::{Blob, Sha256};
use super::web::{self, Fault};
use super::{Downloads, parallel};
use crate::diagnostic::{self, Diagnostic};
use crate::module::{Failure, Result};

const LARGEST_INDEX: u64 = 64 << 20;
/// What apt needs in order to choose and to verify.
const KEPT_FIELDS: [&str; 13] = [
    "Package",
    "Version",
    "Architecture",
    "Multi-Arch",
    "Essential",
    "Provides",
    "Pre-Depends",
    "Depends",
    "Conflicts",
    "Breaks",
    "Replaces",
    "Size",
    "SHA256",
];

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

#[derive(Default)]
struct Package {
    /// Its kept fields, as an index has them.
    stanza: String,
    url: String,
}

/// By each name that they have or provide.
#[derive(Default)]
struct Catalogue {
    packages: Vec<Package>,
    named: BTreeMap<String, Vec<usize>>,
    providing: BTreeMap<String, Vec<usize>>,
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
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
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

impl Package {
    fn field(&self, name: &str) -> &str {
        let value = self.stanza.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.unwrap_or_default().trim()
    }

    /// Each entry of a field such as `Depends`, as the names of its alternatives.
    fn relations(&self, field: &str) -> impl Iterator<Item = Vec<&str>> {
        let entries = self.field(field).split(',').filter(|entry| !entry.trim().is_empty());
        entries.map(|entry| {
            entry.split('|').filter_map(|it| it.trim().split([' ', '(', ':']).next()).collect()
        })
    }

    fn blob(&self) -> Result<Blob> {
        let digest = self.field("SHA256").to_owned().try_into().ok();
        let (digest, size) = digest.zip(self.field("Size").parse().ok()).ok_or_else(|| {
            Failure::new(format!("the index has no SHA256 and Size for {}", self.field("Package")))
        })?;
        Ok(Blob { digest, size })
    }
}

impl Catalogue {
    fn read(&mut self, index: impl BufRead, root: &str, architecture: &str) -> io::Result<()> {
        let (mut package, mut is_kept) = (Package::default(), false);
        for line in index.split(b'\n').chain([Ok(Vec::new())]) {
            let line = line?;
            let line = String::from_utf8_lossy(&line);
            let line = line.trim_end();
            if line.is_empty() {
                self.add(std::mem::take(&mut package), architecture);
            } else if line.starts_with([' ', '\t']) {
                if is_kept && package.stanza.pop().is_some() {
                    package.stanza.extend([line, "\n"]);
                }
            } else if let Some((name, value)) = line.split_once(':') {
                is_kept = KEPT_FIELDS.contains(&name);
                package.stanza.extend([line, "\n"].into_iter().filter(|_| is_kept));
                if name == "Filename" {
                    // Some object stores take a plus sign for a space.
                    let plus = if root.starts_with("http") { "%2B" } else { "+" };
                    let path = value.trim().trim_start_matches("./").replace('+', plus);
                    package.url = format!("{root}/{path}");
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, mut package: Package, architecture: &str) {
        if ![architecture, "all"].contains(&package.field("Architecture")) {
            return;
        }
        let place = self.packages.len();
        self.named.entry(package.field("Package").into()).or_default().push(place);
        for name in package.relations("Provides").flatten() {
            self.providing.entry(name.into()).or_default().push(place);
        }
        package.stanza.shrink_to_fit();
        self.packages.push(package);
    }

    /// Every version of the packages and of what they need; and the names that nothing here has.
    fn closure(&self, names: &[String]) -> (Vec<&Package>, BTreeSet<String>) {
        let (mut chosen, mut unknown) = (BTreeSet::new(), BTreeSet::new());
        let mut pending =
            std::collections::VecDeque::from_iter(names.iter().map(|name| vec![&**name]));
        while let Some(alternatives) = pending.pop_front() {
            let offers = |name: &&str| {
                self.named.get(*name).into_iter().chain(self.providing.get(*name)).flatten()
            };
            let is_met = alternatives.len() > 1
                && alternatives.iter().flat_map(offers).any(|it| chosen.contains(it));
            let Some(first) = alternatives.iter().flat_map(offers).next() else {
                unknown.extend(alternatives.first().map(|name| (*name).to_owned()));
                continue;
            };
            for &place in
                self.named[self.packages[*first].field("Package")].iter().filter(|_| !is_met)
            {
                if chosen.insert(place) {
                    let package = &self.packages[place];
                    pending.extend(
                        package.relations("Pre-Depends").chain(package.relations("Depends")),
                    );
                }
            }
        }
        (chosen.into_iter().map(|place| &self.packages[place]).collect(), unknown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_brings_all_that_it_depends_on() {
        let index = [
            "socat\nVersion: 1\nPre-Depends: init:any\nDepends: libssl (>= 3),\n gone | awk, libc6",
            "libssl\nVersion: 3\nDescription: a\n Depends: never",
            "libssl\nVersion: 4\nDepends: zlib | libssl",
            "mawk\nVersion: 5\nProvides: awk (= 1)",
            "init\nVersion: 6",
            "zlib\nVersion: 7",
        ];
        let index =
            index.map(|stanza| format!("Architecture: amd64\nPackage: {stanza}")).join("\n\n");
        let index = format!("Package: libc6\nArchitecture: arm64\n\n{index}").replace('\n', "\r\n");
        let mut catalogue = Catalogue::default();
        catalogue.read(index.as_bytes(), "", "amd64").unwrap();
        let (chosen, unknown) = catalogue.closure(&["socat".into()]);
        assert_eq!(String::from_iter(chosen.iter().map(|it| it.field("Version"))), "13456");
        assert_eq!(Vec::from_iter(unknown), ["libc6"]);
    }
}
