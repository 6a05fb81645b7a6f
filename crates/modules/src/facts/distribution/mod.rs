//! Which Linux this is, under the names that playbooks compare with.
//!
//! os-release gives a first answer, which the distribution's own release file then refines.

mod release_files;
#[cfg(test)]
mod tests;

use super::lsb::Lsb;
use super::probe::Probe;
use super::tree::Tree;
use super::{field, unquoted};
use crate::value::Map;

const UNKNOWN: &str = "NA";

#[derive(Clone, Debug, Default)]
pub struct Distribution {
    pub name: String,
    pub version: String,
    pub major_version: String,
    pub minor_version: Option<String>,
    pub release: String,
    /// The `distribution_file_*` facts, which say what file decided.
    evidence: Map,
}

#[rustfmt::skip]
const FAMILIES: &[(&str, &[&str])] = &[
    ("RedHat", &[
        "Alibaba", "AlmaLinux", "Amazon", "Amzn", "Ascendos", "CentOS", "CloudLinux", "EulerOS",
        "EuroLinux", "Fedora", "Kylin Linux Advanced Server", "MIRACLE", "OEL", "OVS", "OracleLinux",
        "PSBM", "RHEL", "Rocky", "SLC", "Scientific", "TencentOS", "UnionTech", "Virtuozzo",
        "XenServer", "openEuler",
    ]),
    ("Debian", &[
        "Cumulus Linux", "Deepin", "Devuan", "KDE neon", "Kali", "Linux Mint",
        "Linux Mint Debian Edition", "Neon", "OSMC", "Pardus GNU/Linux", "Parrot", "Pop!_OS",
        "Raspbian", "SteamOS", "Ubuntu", "Univention Corporate Server", "Uos",
    ]),
    ("Suse", &[
        "ALP-Dolomite", "SL-Micro", "SLED", "SLES", "SLES_SAP", "SUSE_LINUX", "SuSE", "openSUSE",
        "openSUSE Leap", "openSUSE MicroOS", "openSUSE Tumbleweed",
    ]),
    ("Archlinux", &["Antergos", "Manjaro"]),
    ("ClearLinux", &["Clear Linux Mix", "Clear Linux OS"]),
    ("Gentoo", &["Funtoo"]),
    ("Mandrake", &["Mandriva"]),
];

impl Distribution {
    pub fn family(&self) -> &str {
        let family = FAMILIES.iter().find(|(_, members)| members.contains(&self.name.as_str()));
        family.map_or(&self.name, |(family, _)| family)
    }

    fn set_version(&mut self, version: &str) {
        version.clone_into(&mut self.version);
        version.split('.').next().unwrap_or(version).clone_into(&mut self.major_version);
    }

    fn facts(&self) -> Map {
        let mut facts = self.evidence.clone();
        facts.extend(self.minor_version.iter().map(|minor| ("distribution_minor_version", minor)));
        facts
            .with("distribution", &self.name)
            .with("distribution_version", &self.version)
            .with("distribution_major_version", &self.major_version)
            .with("distribution_release", &self.release)
            .with("os_family", self.family())
    }
}

pub fn facts(probe: &Probe) -> Map {
    let mut facts = probe.distribution().facts();
    if probe.node.follows(22) {
        facts.insert("distribution_cpe_name", setting(&os_release(&probe.tree), "CPE_NAME"));
    }
    facts
}

pub fn os_release(tree: &Tree) -> String {
    tree.text("/etc/os-release").or_else(|| tree.text("/usr/lib/os-release")).unwrap_or_default()
}

pub fn capitalized(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// A shell-style `KEY=value` line's value.
fn setting<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    field(text, key, '=').map(unquoted)
}

pub fn identify(tree: &Tree, lsb: Option<&Lsb>) -> Distribution {
    let os_release = os_release(tree);
    let lsb = lsb.cloned().unwrap_or_default();
    let (banner_id, banner) = release_banner(tree);
    let id = setting(&os_release, "ID").or(lsb.id.as_deref()).unwrap_or(&banner_id);
    let id = id.to_lowercase().replace(' ', "_");

    let is_like_debian = id == "debian"
        || setting(&os_release, "ID_LIKE")
            .is_some_and(|like| like.split(' ').any(|each| each == "debian"));
    let debian_version = tree.text("/etc/debian_version").filter(|_| is_like_debian);
    let versions = [
        setting(&os_release, "VERSION_ID"),
        lsb.release.as_deref(),
        banner_version(&banner),
        setting(&os_release, "PRETTY_NAME").and_then(banner_version),
        lsb.description.as_deref().and_then(banner_version),
        debian_version.as_deref(),
    ];
    let mut versions = versions.into_iter().flatten().filter(|version| !version.is_empty());
    let finest = versions.clone().rev().max_by_key(|version| version.matches('.').count());
    let version = match id.as_str() {
        "debian" => finest.map(str::to_owned),
        "centos" => finest.map(|finest| finest.split('.').take(2).collect::<Vec<_>>().join(".")),
        _ => versions.next().map(str::to_owned),
    };

    let release = setting(&os_release, "VERSION_CODENAME")
        .or_else(|| setting(&os_release, "UBUNTU_CODENAME"))
        .or_else(|| lsb.codename.as_deref().filter(|_| id == "ubuntu"))
        .or_else(|| setting(&os_release, "VERSION").and_then(codename_in_version))
        .or(lsb.codename.as_deref())
        .or_else(|| bracketed(&banner));
    let name = match id.as_str() {
        "" => "OtherLinux".to_owned(),
        "amzn" => "Amazon".to_owned(),
        "rhel" => "Redhat".to_owned(),
        other => capitalized(other),
    };
    let release = release.unwrap_or(UNKNOWN).to_owned();
    let mut distribution = Distribution { name, release, ..Distribution::default() };
    distribution.set_version(version.as_deref().unwrap_or(UNKNOWN));
    release_files::refine(&mut distribution, tree, &id);
    distribution
}

/// The first line of a file such as `/etc/rocky-release`, and the name that the file has.
fn release_banner(tree: &Tree) -> (String, String) {
    const SHARED: [&str; 9] =
        ["debian", "lsb", "oem", "os", "system", "plesk", "iredmail", "board", "ec2"];
    let banner = tree.names("/etc").into_iter().find_map(|name| {
        let (id, kind) = name.rsplit_once(['-', '_'])?;
        if !matches!(kind, "release" | "version") || SHARED.contains(&id) {
            return None;
        }
        Some((id.to_owned(), tree.text(&format!("/etc/{name}"))?.lines().next()?.to_owned()))
    });
    banner.unwrap_or_default()
}

fn bracketed(text: &str) -> Option<&str> {
    Some(text.split_once('(')?.1.rsplit_once(')')?.0)
}

/// The version that ends a name such as `Ubuntu 22.04.3 LTS` or `CentOS release 7.9 (Core)`.
fn banner_version(banner: &str) -> Option<&str> {
    let before_codename = banner.split('(').next()?.trim_end().trim_end_matches(" LTS");
    let version = before_codename.rsplit_once(' ')?.1;
    version.ends_with(|last: char| last.is_ascii_digit()).then_some(version)
}

/// The codename in `9.3 (Blue Onyx)` or `14.04, Trusty Tahr`.
fn codename_in_version(version: &str) -> Option<&str> {
    let codename = bracketed(version).or_else(|| Some(version.split_once(',')?.1.trim_start()))?;
    (!codename.contains(|letter: char| letter.is_ascii_digit())).then_some(codename)
}
