use std::convert::Infallible;
use std::thread;
use std::time::Duration;

use serde::Deserialize;

use super::probe::Probe;
use super::subsets::{self, Collector};
use crate::sys::wildcard;
use crate::value::{Map, Value};
use crate::{Module, Node, NodePath, Plan, Report, Result, Traits, crash};

/// Gather facts about a host.
///
/// ```yaml
/// - setup:
///     gather_subset: ["!all", network]
///     filter: ansible_default_*
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Setup {
    /// Which groups of facts to gather, such as `all` (the default), `min`, `hardware` or
    /// `network`. A leading `!` leaves a group out; `min` is gathered unless `!min` is given.
    #[serde(default)]
    gather_subset: Vec<String>,
    /// Seconds to wait for a mount, a name lookup or a program before going on without its facts;
    /// 10 by default.
    gather_timeout: Option<u64>,
    /// Shell patterns; only the facts that match one are returned. `ansible_` may be left off.
    #[serde(default)]
    filter: Vec<String>,
    /// The folder of `*.fact` files that make up `ansible_local`; `/etc/ansible/facts.d` by default.
    fact_path: Option<NodePath>,
}

impl Module for Setup {
    const TRAITS: Traits = Traits { gathers_facts: true, ..Traits::NONE };

    type Step = Infallible;

    fn plan(&self, node: &Node) -> Result<Plan<Infallible>> {
        let mut requests = self.gather_subset.clone();
        if requests.is_empty() {
            requests.push("all".to_owned());
        }
        let mut probe = Probe::new(node);
        if let Some(seconds) = self.gather_timeout.filter(|&seconds| seconds > 0) {
            probe.patience = Duration::from_secs(seconds.min(u32::MAX.into()));
        }
        if let Some(path) = &self.fact_path {
            probe.fact_path = path.to_path_buf();
        }

        let mut facts = gather(&probe, &subsets::select(&requests)?);
        facts.insert("gather_subset", requests);
        facts.insert("module_setup", true);
        if !self.filter.is_empty() {
            facts.retain(|name, _| {
                self.filter.iter().any(|filter| is_wanted(filter, &name.to_string()))
            });
        }
        let mut report = Report::new().with("ansible_facts", facts);
        probe.into_warnings().into_iter().for_each(|warning| report.warn(warning));
        Ok(Plan::unchanged(report))
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }
}

fn gather(probe: &Probe, collectors: &[&'static Collector]) -> Map {
    let run = |collector: &Collector| -> Vec<(String, Value)> {
        let named = |name: Value| format!("{}{name}", collector.prefix).replace('-', "_");
        (collector.collect)(probe).into_iter().map(|(name, fact)| (named(name), fact)).collect()
    };
    let mut facts = Vec::new();
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for &collector in collectors.iter().filter(|each| each.waits) {
            match thread::Builder::new()
                .spawn_scoped(scope, crash::within_job(move || run(collector)))
            {
                Ok(thread) => threads.push(thread),
                Err(_) => facts.extend(run(collector)),
            }
        }
        facts.extend(collectors.iter().filter(|each| !each.waits).flat_map(|each| run(each)));
        for thread in threads {
            facts.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
    });
    facts.sort_by(|left, right| left.0.cmp(&right.0));
    facts.into_iter().collect()
}

fn is_wanted(filter: &str, name: &str) -> bool {
    let is_bare = !["ansible_", "facter", "ohai"].iter().any(|start| filter.starts_with(start));
    let short_name = name.strip_prefix("ansible_").filter(|_| is_bare);
    filter.is_empty()
        || short_name.into_iter().chain([name]).any(|name| wildcard::matches(filter, name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn filters_match_with_and_without_the_prefix() {
        for (filter, name, expected) in [
            ("ansible_eth[0-2]", "ansible_eth1", true),
            ("ansible_eth[0-2]", "ansible_eth3", false),
            ("distribution*", "ansible_distribution_version", true),
            ("*_mb", "ansible_memtotal_mb", true),
            ("ansible_**", "ansible_lo", true),
            ("facter_*", "ansible_facter_x", false),
            ("", "module_setup", true),
            ("[", "ansible_lo", false),
        ] {
            assert_eq!(is_wanted(filter, name), expected, "{filter} on {name}");
        }
    }
}
