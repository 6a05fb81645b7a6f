//! RPM's names, versions and database.

use std::cmp::Ordering;
use std::fmt;
use std::path::Path;

use crate::{Failure, Node, Program, Result};

/// The query format that [`Rpm::parse`] reads.
const FORMAT: &str = "%{name} %{epochnum} %{version} %{release} %{arch}\n";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rpm {
    pub name: String,
    pub epoch: u32,
    pub version: String,
    pub release: String,
    pub arch: String,
}

impl Rpm {
    /// Reads a name, epoch, version, release and architecture, separated by spaces.
    pub fn parse(line: &str) -> Option<Self> {
        let mut words = line.split(' ').map(str::to_owned);
        Some(Self {
            name: words.next()?,
            epoch: words.next()?.parse().ok()?,
            version: words.next()?,
            release: words.next()?,
            arch: words.next()?,
        })
    }

    pub fn of_file(node: &Node, file: &Path) -> Result<Self> {
        let output = node
            .program("rpm")?
            .args(["--nosignature", "-qp", "--qf", FORMAT])
            .arg(file)
            .output()?;
        Self::parse(output.stdout.trim())
            .ok_or_else(|| Failure::at("read", file, output.complaint()))
    }

    pub fn is_newer_than(&self, other: &Self) -> bool {
        let order = self.epoch.cmp(&other.epoch);
        order
            .then(compare(&self.version, &other.version))
            .then(compare(&self.release, &other.release))
            .is_gt()
    }

    /// The ways in which dnf lets this package be named.
    pub fn spellings(&self) -> [String; 8] {
        let Self { name, epoch, version, release, arch } = self;
        let [plain, full] = [format!("{name}-{version}"), format!("{name}-{epoch}:{version}")];
        [
            name.clone(),
            format!("{name}.{arch}"),
            format!("{plain}-{release}"),
            format!("{full}-{release}"),
            format!("{plain}-{release}.{arch}"),
            format!("{full}-{release}.{arch}"),
            plain,
            full,
        ]
    }
}

impl fmt::Display for Rpm {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let epoch = if self.epoch == 0 { String::new() } else { format!("{}:", self.epoch) };
        write!(out, "{}-{epoch}{}-{}.{}", self.name, self.version, self.release, self.arch)
    }
}

/// The installed packages that an `rpm -q` selection finds, without the imported keys.
pub fn query(node: &Node, root: Option<&str>, selection: &[&str]) -> Result<Vec<Rpm>> {
    let rpm = node.program("rpm")?.args(root.map(|root| format!("--root={root}")));
    let found =
        ask(rpm.args(["-q", "--nodigest", "--nosignature", "--qf", FORMAT]).args(selection))?;
    let packages = found.lines().filter_map(Rpm::parse);
    Ok(packages.filter(|package| package.name != "gpg-pubkey").collect())
}

/// The answer to a query. rpm's status counts what it did not find, and may be 0 when it could not
/// look, so its complaints decide.
pub fn ask(query: Program<'_>) -> Result<String> {
    let output = query.output()?;
    let is_error = |line: &str| line.starts_with("error: ") && !line.starts_with("error: file ");
    let is_unexplained = !output.succeeded() && output.complaint().is_empty();
    if output.rc < 0 || is_unexplained || output.stderr.lines().any(is_error) {
        return Err(output.failure(format!("cannot read rpm's database: {}", output.complaint())));
    }
    Ok(output.stdout)
}

/// The parts of a version, in the order in which RPM ranks their kinds.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Segment<'a> {
    Tilde,
    End,
    Caret,
    Letters(&'a str),
    /// Without leading zeros, and with its length first so that it sorts as a number.
    Digits(usize, &'a str),
}

fn segments(mut version: &str) -> Vec<Segment<'_>> {
    let mut segments = Vec::new();
    while let Some(first) = version.chars().next() {
        let is_alike = |next: char| {
            first.is_ascii_digit() && next.is_ascii_digit()
                || first.is_ascii_alphabetic() && next.is_ascii_alphabetic()
        };
        let length =
            version.find(|next| !is_alike(next)).unwrap_or(version.len()).max(first.len_utf8());
        let (run, rest) = version.split_at(length);
        let digits = run.trim_start_matches('0');
        segments.extend(match first {
            '~' => Some(Segment::Tilde),
            '^' => Some(Segment::Caret),
            '0'..='9' => Some(Segment::Digits(digits.len(), digits)),
            'a'..='z' | 'A'..='Z' => Some(Segment::Letters(run)),
            _ => None,
        });
        version = rest;
    }
    segments.push(Segment::End);
    segments
}

/// Of two versions, or two releases.
pub fn compare(left: &str, right: &str) -> Ordering {
    segments(left).cmp(&segments(right))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_sort_as_rpm_sorts_them() {
        let ascending = ["1.0~rc1", "1.0", "1.0^git1", "1.0a", "1.0.1", "1.9", "1.10", "2"];
        for pair in ascending.windows(2) {
            assert!(compare(pair[0], pair[1]).is_lt(), "{pair:?}");
        }
        assert!(compare("1.01", "1_1").is_eq());
        let [plain, epoch] =
            ["a 0 9 1 noarch", "a 1 1 1 noarch"].map(|line| Rpm::parse(line).unwrap());
        assert!(epoch.is_newer_than(&plain));
        assert_eq!(epoch.to_string(), "a-1:1-1.noarch");
    }
}
