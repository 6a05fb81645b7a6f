//! The versions that an upgrade goes through, and the batches in which workers are upgraded.

use serde::Deserialize;

use super::upgrade::{self, Work};
use crate::module::{Failure, Result};
use crate::observe::{Cluster, Host};
use crate::version::Version;

/// `waypoints` that the cluster has passed are left out, so `kube_upgrade_path` needs no editing
/// between runs.
/// The target is always last, even if there is nothing to do.
pub fn route(
    hosts: &[Host],
    cluster: &Cluster,
    waypoints: &[Version],
    target: Version,
) -> Vec<Version> {
    let newest = upgrade::control_plane_versions(hosts, cluster).into_iter().max();
    let mut route = waypoints.to_vec();
    route.retain(|waypoint| {
        let is_unfinished = || !upgrade::work(hosts, cluster, *waypoint).iter().all(Work::is_done);
        *waypoint < target && newest <= Some(*waypoint) && is_unfinished()
    });
    route.push(target);
    route.sort();
    route.dedup();
    route
}

/// A count of hosts, or a percentage of them.
#[derive(Clone, Debug, Deserialize)]
#[serde(transparent)]
pub struct BatchSize(String);

impl BatchSize {
    fn of(&self, total: usize) -> Result<usize> {
        let size = match self.0.trim().strip_suffix('%') {
            Some(share) => {
                share.parse::<usize>().ok().map(|share| (total * share.min(100) / 100).max(1))
            }
            None => self.0.trim().parse().ok(),
        };
        size.filter(|size| *size > 0).ok_or_else(|| {
            Failure::new(format!(
                "kube_upgrade_batch takes numbers above 0 and percentages, not {:?}",
                self.0
            ))
        })
    }
}

/// The last size repeats; with none, hosts go one at a time.
pub fn batches<'a>(mut hosts: &'a [&'a str], sizes: &[BatchSize]) -> Result<Vec<&'a [&'a str]>> {
    let sizes = sizes.iter().map(|size| size.of(hosts.len())).collect::<Result<Vec<_>>>()?;
    let mut batches = Vec::new();
    while !hosts.is_empty() {
        let size = sizes.get(batches.len()).or(sizes.last()).copied().unwrap_or(1);
        let (batch, rest) = hosts.split_at(size.min(hosts.len()));
        batches.push(batch);
        hosts = rest;
    }
    Ok(batches)
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Site, version};
    use super::*;

    #[test]
    fn a_waypoint_stays_until_every_host_in_the_run_has_reached_it() {
        type Change = fn(&mut Site);
        let stages: [(Change, &str); 5] = [
            (|_| {}, "v1.32.9 v1.33.4 v1.34.3"),
            (|site| site.set_control_plane(0, "1.33.4"), "v1.33.4 v1.34.3"),
            (
                |site| (*site = Site::at("1.33.4"), site.set_kubelet(2, "1.32.3")).0,
                "v1.33.4 v1.34.3",
            ),
            (|site| site.set_kubelet(2, "1.33.4"), "v1.34.3"),
            (|site| *site = Site::at("1.34.3"), "v1.34.3"),
        ];
        let mut site = Site::at("1.32.3");
        let waypoints = ["1.33.4", "1.31.2", "1.35.0", "1.32.9", "1.34.3"].map(version);
        for (change, expected) in stages {
            change(&mut site);
            let route = route(&site.hosts, &site.cluster, &waypoints, version("1.34.3"));
            assert_eq!(route.into_iter().map(String::from).collect::<Vec<_>>().join(" "), expected);
        }
    }

    #[test]
    fn batches_follow_their_sizes() {
        let hosts = ["a", "b", "c", "d", "e"];
        for (sizes, expected) in [
            ("", Some("a b c d e")),
            ("2", Some("ab cd e")),
            ("1 3", Some("a bcd e")),
            ("50%", Some("ab cd e")),
            ("1%", Some("a b c d e")),
            ("1 200%", Some("a bcde")),
            ("0", None),
            ("many", None),
        ] {
            let sizes: Vec<_> =
                sizes.split_whitespace().map(|size| BatchSize(size.into())).collect();
            let found = batches(&hosts, &sizes)
                .map(|all| all.iter().map(|batch| batch.concat()).collect::<Vec<_>>().join(" "));
            assert_eq!(found.ok().as_deref(), expected, "{sizes:?}");
        }
    }
}
