//! Who is disrupted together.
//!
//! A turn is a list of hosts that take a step at the same time, while all others wait. A role takes
//! turns with an include whose loop is, on each host, the turns that hold that host:
//!
//! ```yaml
//! loop: "{{ kube_plan.turns.workers | select('contains', inventory_hostname) | list }}"
//! ```
//!
//! Hosts with the same item run an include together, and one such group ends before the next begins.

use serde::Serialize;

use crate::module::Result;
use crate::observe::Host;
use crate::rules::route::{self, BatchSize};

/// Lists of inventory names. The engine runs the groups in the order of their first hosts in the
/// play, so every constructor takes its hosts in that order and keeps it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Turns(Vec<Vec<String>>);

impl Turns {
    pub fn one_at_a_time(hosts: &[&Host]) -> Self {
        Self::together_if(hosts, |_| false)
    }

    pub fn all_at_once(hosts: &[&Host]) -> Self {
        Self::together_if(hosts, |_| true)
    }

    /// The hosts that pass the test share one turn, and each of the others has its own.
    pub fn together_if(hosts: &[&Host], test: impl Fn(&Host) -> bool) -> Self {
        let mut turns: Vec<Vec<String>> = Vec::new();
        let mut shared = None;
        for host in hosts {
            let turn = if test(host) { *shared.get_or_insert(turns.len()) } else { turns.len() };
            if turn == turns.len() {
                turns.push(Vec::new());
            }
            turns[turn].push(host.name.clone());
        }
        Self(turns)
    }

    pub fn in_batches(hosts: &[&Host], sizes: &[BatchSize]) -> Result<Self> {
        let names: Vec<_> = hosts.iter().map(|host| host.name.as_str()).collect();
        let owned = |batch: &[&str]| batch.iter().map(|&name| name.to_owned()).collect();
        Ok(Self(route::batches(&names, sizes)?.into_iter().map(owned).collect()))
    }

    /// As `in_batches`, but a host that passes the test has a turn of its own.
    pub fn in_batches_unless(
        hosts: &[&Host],
        sizes: &[BatchSize],
        goes_alone: impl Fn(&Host) -> bool,
    ) -> Result<Self> {
        let (alone, together): (Vec<&Host>, Vec<&Host>) =
            hosts.iter().partition(|host| goes_alone(host));
        let mut turns =
            [Self::one_at_a_time(&alone).0, Self::in_batches(&together, sizes)?.0].concat();
        turns.sort_by_cached_key(|turn| hosts.iter().position(|host| host.name == turn[0]));
        Ok(Self(turns))
    }

    /// As `a+b c`, where a and b share a turn.
    #[cfg(test)]
    pub fn spelled(&self) -> String {
        self.0.iter().map(|turn| turn.join("+")).collect::<Vec<_>>().join(" ")
    }
}

/// As the inventory has them.
pub fn names(hosts: &[&Host]) -> Vec<String> {
    hosts.iter().map(|host| host.name.clone()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::empty_host;

    #[test]
    fn a_shared_turn_comes_where_its_first_host_is() {
        let hosts = ["a", "b", "c", "d"].map(empty_host);
        for (sharing, expected) in
            [("", "a b c d"), ("abcd", "a+b+c+d"), ("bd", "a b+d c"), ("c", "a b c d")]
        {
            let turns = Turns::together_if(&hosts.each_ref(), |host| sharing.contains(&host.name));
            assert_eq!(turns.spelled(), expected, "{sharing}");
        }
        assert!(Turns::all_at_once(&[]).0.is_empty());
    }
}
