//! What dpkg has installed and what apt can offer.

use std::collections::{BTreeSet, HashMap};

use super::selection::Request;
use crate::facts::field;
use crate::package::{is_pattern, matches};
use crate::{Failure, Node, Result};

/// dpkg's records, under `name:architecture` and, for the node's own architecture, the bare name.
pub struct Installed(HashMap<String, Record>);

#[derive(Clone)]
struct Record {
    status: String,
    version: String,
}

impl Installed {
    pub fn read(node: &Node) -> Result<Self> {
        let format = "-f=${Package} ${Architecture} ${db:Status-Status} ${Version}\n";
        Ok(Self::parse(&node.program("dpkg-query")?.args(["-W", format]).run()?.stdout))
    }

    pub fn parse(table: &str) -> Self {
        // dpkg's own architecture is the node's.
        let native =
            field(table, "dpkg", ' ').and_then(|rest| rest.split(' ').next()).unwrap_or("all");
        let mut records = HashMap::new();
        for line in table.lines() {
            let [name, architecture, status, version] = line.split(' ').collect::<Vec<_>>()[..]
            else {
                continue;
            };
            let record = Record { status: status.into(), version: version.into() };
            records.insert(format!("{name}:{architecture}"), record.clone());
            if architecture == native || architecture == "all" {
                records.insert(format!("{name}:{native}"), record.clone());
                records.insert(name.to_owned(), record);
            }
        }
        Self(records)
    }

    /// The version of a package that is wholly installed.
    pub fn version(&self, name: &str) -> Option<&str> {
        self.0
            .get(name)
            .filter(|record| record.status == "installed")
            .map(|record| record.version.as_str())
    }

    /// Whether anything is left of a package, if only its configuration.
    pub fn has_files(&self, name: &str) -> bool {
        self.0.get(name).is_some_and(|record| record.status != "not-installed")
    }
}

/// What apt knows under one name.
#[derive(Debug, Default, PartialEq)]
pub struct Offer {
    pub candidate: Option<String>,
    /// Newest first; none for a virtual package.
    pub versions: Vec<String>,
    /// The packages that provide a virtual one.
    pub providers: Vec<String>,
}

pub fn offers(
    node: &Node,
    requests: &[&Request],
    release: Option<&str>,
) -> Result<HashMap<String, Offer>> {
    if requests.is_empty() {
        return Ok(HashMap::new());
    }
    let ask = |question: &str, names: &[&str]| {
        let program = node.program("apt-cache")?.args(["-o", "APT::Cmd::Pattern-Only=true"]);
        let release = release.map(|release| format!("-oAPT::Default-Release={release}"));
        program.args(release).arg(question).args(names).run().map(|output| output.stdout)
    };
    let names: Vec<&str> = requests.iter().map(|request| request.name.as_str()).collect();
    let mut listed = parse_policy(&ask("policy", &names)?);
    let mut offers = HashMap::new();
    for name in names {
        // apt leaves the node's own architecture out of its answer, so those are asked one by one.
        let alone = || ask("policy", &[name]).map(|text| parse_policy(&text).into_values().next());
        let offer = if name.contains(':') { alone()? } else { listed.remove(name) };
        let Some(mut offer) = offer else { continue };
        if offer.versions.is_empty() {
            offer.providers = parse_providers(&ask("showpkg", &[name])?);
        }
        offers.insert(name.to_owned(), offer);
    }
    Ok(offers)
}

fn parse_policy(text: &str) -> HashMap<String, Offer> {
    let mut offers: Vec<(String, Offer)> = Vec::new();
    for line in text.lines() {
        if !line.starts_with(' ')
            && let Some(name) = line.strip_suffix(':')
        {
            offers.push((name.to_owned(), Offer::default()));
        } else if let Some((_, offer)) = offers.last_mut() {
            // A version is indented by five columns, and the places that have it by more.
            let version = line
                .strip_prefix(" *** ")
                .or(line.strip_prefix("     "))
                .filter(|rest| !rest.starts_with(' '));
            offer
                .versions
                .extend(version.and_then(|rest| rest.split(' ').next()).map(str::to_owned));
            if let Some(candidate) =
                line.strip_prefix("  Candidate: ").filter(|&version| version != "(none)")
            {
                offer.candidate = Some(candidate.to_owned());
            }
        }
    }
    offers.into_iter().collect()
}

fn parse_providers(showpkg: &str) -> Vec<String> {
    let lines = showpkg.lines().skip_while(|line| !line.starts_with("Reverse Provides:")).skip(1);
    let names: BTreeSet<&str> = lines.filter_map(|line| line.split_whitespace().next()).collect();
    names.into_iter().map(str::to_owned).collect()
}

pub fn expand_patterns(node: &Node, requests: Vec<Request>) -> Result<Vec<Request>> {
    if !requests.iter().any(|request| is_pattern(&request.name)) {
        return Ok(requests);
    }
    let known = node.program("apt-cache")?.arg("pkgnames").run()?.stdout;
    let known: BTreeSet<&str> = known.lines().collect();
    let mut expanded = Vec::new();
    for request in requests {
        if !is_pattern(&request.name) {
            expanded.push(request);
            continue;
        }
        let (pattern, architecture) =
            request.name.split_at(request.name.find(':').unwrap_or(request.name.len()));
        let mut names = known.iter().filter(|name| matches(pattern, name)).peekable();
        if names.peek().is_none() {
            return Err(Failure::new(format!(
                "No package(s) matching '{}' available",
                request.name
            )));
        }
        // As in Ansible, a version beside a pattern does not narrow it.
        expanded.extend(names.map(|name| Request::any_version(format!("{name}{architecture}"))));
    }
    Ok(expanded)
}

/// The requested packages that apt takes to be mere dependencies.
pub fn automatic_among(requests: &[Request]) -> Vec<String> {
    let states = std::fs::read_to_string("/var/lib/apt/extended_states").unwrap_or_default();
    let automatic =
        states.split("\n\n").filter(|entry| field(entry, "Auto-Installed", ':') == Some("1"));
    let automatic: BTreeSet<&str> =
        automatic.filter_map(|entry| field(entry, "Package", ':')).collect();
    let names = requests.iter().map(|request| request.name.clone());
    names
        .filter(|name| name.split(':').next().is_some_and(|bare| automatic.contains(bare)))
        .collect()
}

pub fn is_at_least(node: &Node, version: &str, least: &str) -> bool {
    let compare = node
        .program("dpkg")
        .and_then(|dpkg| dpkg.args(["--compare-versions", version, "ge", least]).output());
    compare.is_ok_and(|output| output.succeeded())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_name_is_the_nodes_own_architecture() {
        let installed = Installed::parse(
            "a i386 installed 1\ndpkg amd64 installed 2\nb all installed 3\nc amd64 config-files 4\n",
        );
        let versions = ["a", "a:i386", "b", "b:amd64", "c"].map(|name| installed.version(name));
        assert_eq!(versions, [None, Some("1"), Some("3"), Some("3"), None]);
        assert!(installed.has_files("c"));
    }

    #[test]
    fn policy_gives_versions_and_the_candidate() {
        let offers = parse_policy(
            "a:\n  Installed: 1\n  Candidate: 1:2\n  Version table:\n     1:2 500\n        500 file:/r ./ Packages\n \
             *** 1 100\n       1001 /var/lib/dpkg/status\nv:\n  Installed: (none)\n  Candidate: (none)\n  Version table:\n",
        );
        assert_eq!(offers["a"].versions, ["1:2", "1"]);
        assert_eq!(offers["a"].candidate.as_deref(), Some("1:2"));
        assert_eq!(offers["v"], Offer::default());
        assert_eq!(parse_providers("Provides: \nReverse Provides: \na 2 (= )\na 1 (= )\n"), ["a"]);
    }
}
