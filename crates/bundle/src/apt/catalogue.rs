//! The packages that `Packages` files list, and what each depends on.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{self, BufRead};

use crate::checksum::Blob;
use crate::sys::{Failure, Result};
use crate::web;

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

#[derive(Default)]
pub struct Package {
    /// Its kept fields, as an index has them.
    pub stanza: String,
    pub url: String,
}

/// By each name that they have or provide.
#[derive(Default)]
pub struct Catalogue {
    packages: Vec<Package>,
    named: BTreeMap<String, Vec<usize>>,
    providing: BTreeMap<String, Vec<usize>>,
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

    pub fn blob(&self) -> Result<Blob> {
        let digest = self.field("SHA256").to_owned().try_into().ok();
        let (digest, size) = digest.zip(self.field("Size").parse().ok()).ok_or_else(|| {
            Failure::new(format!("the index has no SHA256 and Size for {}", self.field("Package")))
        })?;
        Ok(Blob { digest, size })
    }
}

impl Catalogue {
    pub fn read(&mut self, index: impl BufRead, root: &str, architecture: &str) -> io::Result<()> {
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
                if is_kept {
                    package.stanza.extend([line, "\n"]);
                }
                if name == "Filename" {
                    package.url = web::below(root, value.trim());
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
    pub fn closure(&self, names: &[String]) -> (Vec<&Package>, BTreeSet<String>) {
        let (mut chosen, mut unknown) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = VecDeque::from_iter(names.iter().map(|name| vec![&**name]));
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
            if is_met {
                continue;
            }
            for &place in &self.named[self.packages[*first].field("Package")] {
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
