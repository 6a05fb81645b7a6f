use std::collections::HashMap;
use std::convert::Infallible;

use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;

use crate::value::{Map, Value};
use crate::{Failure, Module, Node, Plan, Report, Result, facts};

/// List the installed packages, in the fact `packages`.
///
/// ```yaml
/// - package_facts:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PackageFacts {
    /// The package managers to ask: `apt`, `rpm` (also as `dnf`, `dnf5`, `yum` or `zypper`), `apk`,
    /// `pacman`, or `auto`, which is the default and starts with the distribution's own.
    #[serde(default)]
    manager: Vec<String>,
    /// Whether to stop at the first of them that the node has.
    #[serde(default)]
    strategy: Strategy,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Strategy {
    #[default]
    First,
    All,
}

type Lister = fn(&Node) -> Result<Vec<Map>>;

/// Each manager's name, the program that shows it to be there, and how to ask it.
const MANAGERS: [(&str, &str, Lister); 4] = [
    ("apt", "apt-cache", apt),
    ("rpm", "rpm", rpm),
    ("apk", "apk", apk),
    ("pacman", "pacman", pacman),
];

fn place_of(manager: &str) -> Option<usize> {
    let name = if matches!(manager, "dnf" | "dnf5" | "yum" | "zypper") { "rpm" } else { manager };
    MANAGERS.iter().position(|(known, ..)| *known == name)
}

impl Module for PackageFacts {
    type Step = Infallible;

    fn plan(&self, node: &Node) -> Result<Plan<Infallible>> {
        let named: Vec<String> = self.manager.iter().map(|name| name.to_lowercase()).collect();
        let mut places = IndexSet::new();
        for name in named.iter().filter(|name| *name != "auto") {
            places.insert(
                place_of(name).ok_or_else(|| {
                    Failure::because("Unsupported package managers requested", name)
                })?,
            );
        }
        if named.is_empty() || named.iter().any(|name| name == "auto") {
            places.extend(
                place_of(facts::package_manager(node)).into_iter().chain(0..MANAGERS.len()),
            );
        }
        let mut usable = places
            .iter()
            .map(|&place| MANAGERS[place])
            .filter(|(_, program, _)| node.find_program(program).is_some())
            .peekable();
        if usable.peek().is_none() {
            let tried: Value = places.iter().map(|&place| MANAGERS[place].0).collect();
            return Err(Failure::new(format!(
                "Could not detect a supported package manager from the following list: {tried}"
            )));
        }
        let mut packages: IndexMap<Value, Vec<Map>> = IndexMap::new();
        for (source, _, list) in
            usable.take(if self.strategy == Strategy::First { 1 } else { MANAGERS.len() })
        {
            for package in list(node)? {
                packages
                    .entry(package.get("name").into())
                    .or_default()
                    .push(package.with("source", source));
            }
        }
        let facts = Map::new().with("packages", packages.into_iter().collect::<Map>());
        Ok(Plan::unchanged(Report::new().with("ansible_facts", facts)))
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }
}

fn apt(node: &Node) -> Result<Vec<Map>> {
    let native = node.program("dpkg")?.arg("--print-architecture").run()?.stdout;
    let format = "-f=${db:Status-Status}\t${Package}\t${Version}\t${Architecture}\t${Section}\n";
    let table = node.program("dpkg-query")?.args(["-W", format]).run()?.stdout;
    let rows = table.lines().filter_map(|line| match line.split('\t').collect::<Vec<_>>()[..] {
        ["not-installed" | "config-files", ..] => None,
        [_, name, version, arch, section] if arch == "all" || arch == native.trim() => {
            Some((name.to_owned(), version, arch, section))
        }
        [_, name, version, arch, section] => {
            Some((format!("{name}:{arch}"), version, arch, section))
        }
        _ => None,
    });
    let rows: Vec<_> = rows.collect();
    let lists = node.program("apt-cache")?.arg("policy").run()?.stdout;
    let policies =
        node.program("apt-cache")?.arg("policy").args(rows.iter().map(|row| &row.0)).run()?.stdout;
    let origins = origins(&lists, &policies);
    let describe = |(name, version, arch, section): &(String, &str, &str, &str)| {
        let package = Map::new()
            .with("name", name)
            .with("version", *version)
            .with("arch", *arch)
            .with("category", *section);
        package.with("origin", origins.get(name.as_str()).copied().unwrap_or_default())
    };
    Ok(rows.iter().map(describe).collect())
}

/// The origin of the first list that has each package's installed version. `lists` is the output of
/// `apt-cache policy`, and `policies` its output for the packages.
fn origins<'a>(lists: &'a str, policies: &'a str) -> HashMap<&'a str, &'a str> {
    let place = |line: &'a str| Some(line.trim_start().split_once(' ')?.1.trim());
    let pairs = |text: &'a str| text.lines().zip(text.lines().skip(1));
    let by_list: HashMap<&str, &str> = pairs(lists)
        .filter_map(|(list, release)| {
            let origin = release
                .trim()
                .strip_prefix("release ")?
                .split(',')
                .find_map(|part| part.strip_prefix("o="))?;
            Some((place(list)?, origin))
        })
        .collect();
    let (mut package, mut origins) = ("", HashMap::new());
    for (line, next) in pairs(policies) {
        if !line.starts_with(' ') {
            package = line.trim_end_matches(':');
        } else if line.starts_with(" *** ") {
            origins.extend(place(next).and_then(|list| Some((package, *by_list.get(list)?))));
        }
    }
    origins
}

fn rpm(node: &Node) -> Result<Vec<Map>> {
    let table = node
        .program("rpm")?
        .args(["-qa", "--qf", "%{name} %{version} %{release} %{arch} %{epoch}\n"])
        .run()?
        .stdout;
    let describe = |line: &str| {
        let mut fields = line.split(' ').map(|field| (field != "(none)").then_some(field));
        let package: Map =
            ["name", "version", "release", "arch"].into_iter().zip(&mut fields).collect();
        package.with("epoch", fields.next().flatten().and_then(|epoch| epoch.parse::<u32>().ok()))
    };
    Ok(table.lines().map(describe).collect())
}

fn apk(node: &Node) -> Result<Vec<Map>> {
    let listing = node.program("apk")?.args(["info", "-v"]).run()?.stdout;
    Ok(listing
        .lines()
        .map(|line| ["release", "version", "name"].into_iter().zip(line.rsplitn(3, '-')).collect())
        .collect())
}

fn pacman(node: &Node) -> Result<Vec<Map>> {
    let listing = node.program("pacman")?.arg("-Qi").run()?.stdout;
    let describe = |entry: &str| {
        let read = |key| facts::field(entry, key, ':');
        let provides = read("Provides").filter(|list| *list != "None");
        let provides = provides.map(|list| {
            list.split_whitespace().filter_map(|each| each.split('=').next()).collect::<Value>()
        });
        Some(
            Map::new()
                .with("name", read("Name")?)
                .with("version", read("Version"))
                .with("arch", read("Architecture"))
                .with("provides", provides),
        )
    };
    Ok(listing.split("\n\n").filter_map(describe).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_package_has_the_origin_of_its_installed_version() {
        let lists = "Package files:\n 100 /var/lib/dpkg/status\n     release a=now\n 500 http://d.test s/main amd64 Packages\n     release v=13,o=Debian,a=stable\n";
        let policies = "a:\n  Version table:\n *** 1 500\n        500 http://d.test s/main amd64 Packages\n\
            b:\n     2 500\n        500 http://d.test s/main amd64 Packages\n *** 1 100\n        100 /var/lib/dpkg/status\n";
        assert_eq!(origins(lists, policies), HashMap::from([("a", "Debian")]));
    }
}
