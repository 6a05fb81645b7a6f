//! The last lines of a run in phases, which stand in place of the recap.

use std::time::Duration;

use super::step::NODES_NAMED;
use crate::event::{Counts, INTERRUPTED, Stats};
use crate::output::gather::some_of;
use crate::output::lines::Options;
use crate::output::style::{Tone, duration};
use crate::output::summary::Summary;

#[derive(Default)]
pub struct Ending {
    pub is_check: bool,
    pub stats: Stats,
    pub summary: Summary,
}

impl Ending {
    pub fn render(&self, exit_code: u8, took: Duration, options: &Options, out: &mut String) {
        let hosts_with = |count: fn(&Counts) -> u64| {
            let those = self.stats.hosts.iter().filter(|(_, counts)| count(counts) > 0);
            Vec::from_iter(those.map(|(host, _)| host))
        };
        let took = duration(took.as_secs_f64());
        let (tone, mut verdict) = match exit_code {
            0 => (Tone::Ok, format!("Finished in {took}.")),
            INTERRUPTED => (Tone::Failed, format!("Interrupted after {took}.")),
            _ => (Tone::Failed, format!("Failed after {took}.")),
        };
        let unreachable = hosts_with(|counts| counts.unreachable);
        if !unreachable.is_empty() {
            verdict += &format!(" Unreachable: {}.", some_of(&unreachable, NODES_NAMED));
        }
        if self.is_check {
            verdict += " This was a check, which changes nothing.";
        } else if exit_code == 0 && hosts_with(|counts| counts.changed).is_empty() {
            verdict += " Nothing was changed.";
        }
        options.line(out, tone, &verdict);
        for line in self.summary.lines() {
            options.line(out, Tone::Plain, &format!("  {line}"));
        }
    }
}
