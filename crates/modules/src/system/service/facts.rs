use std::cell::RefCell;
use std::convert::Infallible;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{is_systemd_running, scripts};
use crate::value::{Map, Value};
use crate::{Module, Node, Plan, Report, Result};

/// List the node's services and their states, in the fact `services`.
///
/// ```yaml
/// - service_facts:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServiceFacts {}

type Services = IndexMap<String, Map>;

impl Module for ServiceFacts {
    type Step = Infallible;

    fn plan(&self, node: &Node) -> Result<Plan<Infallible>> {
        let report = RefCell::new(Report::new());
        let ask = |program: &str, arguments: &[&str]| {
            // Some list what they can, and then fail for one service.
            let cause = match node.program(program).ok()?.args(arguments).output() {
                Ok(output) if output.succeeded() || !output.stdout.is_empty() => {
                    return Some(output.stdout);
                }
                Ok(output) => output.complaint().to_owned(),
                Err(failure) => failure.message,
            };
            report
                .borrow_mut()
                .warn(format!("{program} failed, so its facts are missing: {cause}"));
            None
        };
        let mut services =
            if let Some(states) = ask("rc-status", &["--all", "--servicelist", "--nocolor"]) {
                openrc(&states, &ask("rc-update", &["show", "-v"]).unwrap_or_default())
            } else if let Some(listing) = ask("chkconfig", &["--list"]) {
                chkconfig(&listing, &|name| scripts::is_running(node, name))
            } else {
                sysv(&ask("service", &["--status-all"]).unwrap_or_default())
            };
        if is_systemd_running() {
            let list = |verb| {
                let listing = node.program("systemctl")?.args([
                    verb,
                    "--type=service",
                    "--all",
                    "--plain",
                    "--no-legend",
                    "--full",
                ]);
                listing.run().map(|output| output.stdout)
            };
            let states = |names: &[&str]| {
                ask("systemctl", &[&["show", "--property=ActiveState", "--"], names].concat())
                    .unwrap_or_default()
            };
            services.extend(systemd(&list("list-units")?, &list("list-unit-files")?, &states));
        }
        let report = report.into_inner();
        if services.is_empty() {
            let message = "Failed to find any services. This can be due to privileges or some other configuration issue.";
            return Ok(Plan::unchanged(report.with("skipped", true).with("msg", message)));
        }
        let facts = Map::new().with("services", services.into_iter().collect::<Map>());
        Ok(Plan::unchanged(report.with("ansible_facts", facts)))
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }
}

fn service(name: &str, state: &str, source: &str) -> Map {
    Map::new().with("name", name).with("state", state).with("source", source)
}

fn running_or_stopped(is_running: bool) -> &'static str {
    if is_running { "running" } else { "stopped" }
}

/// `states` gives the `ActiveState` lines of units that are not loaded.
fn systemd(units: &str, files: &str, states: &dyn Fn(&[&str]) -> String) -> Services {
    const TROUBLE: [&str; 3] = ["not-found", "masked", "failed"];
    let mut services = Services::new();
    for line in units.lines() {
        let [name, load, active, sub, ..] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            continue;
        };
        let status = if TROUBLE.contains(&load) { load } else { active };
        services.insert(
            name.to_owned(),
            service(name, running_or_stopped(sub == "running"), "systemd").with("status", status),
        );
    }
    let files = files
        .lines()
        .filter_map(|line| line.split_whitespace().next().zip(line.split_whitespace().nth(1)));
    let unloaded = files
        .clone()
        .map(|(name, _)| name)
        .filter(|name| !services.contains_key(*name) && !name.contains("@."));
    let unloaded: Vec<&str> = unloaded.collect();
    let answer = if unloaded.is_empty() { String::new() } else { states(&unloaded) };
    let states: IndexMap<&str, &str> = unloaded
        .into_iter()
        .zip(answer.lines().filter_map(|line| line.strip_prefix("ActiveState=")))
        .collect();
    for (name, status) in files {
        let entry = services
            .entry(name.to_owned())
            .or_insert_with(|| service(name, states.get(name).unwrap_or(&"unknown"), "systemd"));
        if !entry
            .get("status")
            .and_then(Value::as_str)
            .is_some_and(|status| TROUBLE.contains(&status))
        {
            entry.insert("status", status);
        }
    }
    services
}

fn sysv(listing: &str) -> Services {
    let entries =
        listing.lines().filter_map(|line| match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["[", sign @ ("+" | "-"), "]", name] => {
                Some((name.to_owned(), service(name, running_or_stopped(sign == "+"), "sysv")))
            }
            _ => None,
        });
    entries.collect()
}

fn chkconfig(listing: &str, is_running: &dyn Fn(&str) -> bool) -> Services {
    let entries = listing.lines().filter(|line| line.contains("6:o")).filter_map(|line| {
        let name = line.split_whitespace().next()?;
        let status = if line.contains("3:on") { "enabled" } else { "disabled" };
        Some((
            name.to_owned(),
            service(name, running_or_stopped(is_running(name)), "sysv").with("status", status),
        ))
    });
    entries.collect()
}

fn openrc(states: &str, runlevels: &str) -> Services {
    let entries = states.lines().filter(|line| line.starts_with(' ')).filter_map(|line| {
        let mut words = line.split([' ', '[', ']']).filter(|word| !word.is_empty());
        let (name, state) = (words.next()?, words.next()?);
        let levels = crate::facts::field(runlevels, name, '|')?;
        let levels = (!levels.is_empty()).then(|| levels.split_whitespace().collect::<Value>());
        Some((name.to_owned(), service(name, state, "openrc").with("runlevels", levels)))
    });
    entries.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(services: &Services) -> Vec<String> {
        let line = |facts: &Map| {
            facts.iter().map(|(_, fact)| fact.to_string()).collect::<Vec<_>>().join(" ")
        };
        services.values().map(line).collect()
    }

    #[test]
    fn units_and_unit_files_are_merged() {
        let units = "a.service loaded active running A\nb.service loaded failed failed B\nc.service not-found inactive dead c\n";
        let files = "a.service enabled enabled\nb.service enabled -\nd.service disabled -\ne@.service static -\n";
        let states = |names: &[&str]| names.iter().map(|_| "ActiveState=inactive\n\n").collect();
        assert_eq!(
            summary(&systemd(units, files, &states)),
            [
                "a.service running systemd enabled",
                "b.service stopped systemd failed",
                "c.service stopped systemd not-found",
                "d.service inactive systemd disabled",
                "e@.service unknown systemd static"
            ]
        );
    }

    #[test]
    fn init_scripts_are_listed() {
        assert_eq!(summary(&sysv(" [ + ]  cron\n [ ? ]  odd\n")), ["cron running sysv"]);
        assert_eq!(
            summary(&chkconfig("net\t0:off\t3:on\t6:off\nNote: text\n", &|_| false)),
            ["net stopped sysv enabled"]
        );
        assert_eq!(
            summary(&openrc(" sshd   [  started  ]\n", "  sshd | boot default\n")),
            ["sshd started openrc ['boot', 'default']"]
        );
    }
}
