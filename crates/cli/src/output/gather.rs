//! Hosts that have the same thing to say of a task, gathered onto one line.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::time::{Duration, Instant};

use indexmap::IndexMap;

use super::explain::{Explanation, indented};
use super::style::{Palette, Tone};
use crate::value::Position;

/// With more hosts than this, even successes are gathered.
pub const CROWD: usize = 20;
const NAMED_IN_SUCCESS: usize = 3;
/// How long a failure waits for others like it.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

/// `word: [hosts]rest`, and the lines around it.
#[derive(PartialEq, Eq, Hash)]
pub struct StatusLine {
    pub tone: Tone,
    pub word: &'static str,
    pub rest: String,
    /// Already painted.
    pub above: String,
    pub below: String,
}

impl StatusLine {
    pub fn new(tone: Tone, word: &'static str, rest: String) -> Self {
        Self { tone, word, rest, above: String::new(), below: String::new() }
    }

    pub fn write(&self, hosts: &str, palette: Palette, out: &mut String) {
        out.push_str(&self.above);
        out.push_str(&palette.paint(self.tone, &format!("{}: [{hosts}]{}", self.word, self.rest)));
        out.push('\n');
        out.push_str(&palette.paint(Tone::Plain, &indented(&self.below, "  ")));
    }
}

/// Of one task.
#[derive(Default)]
pub struct Gathered {
    waiting: IndexMap<StatusLine, Group>,
    first_failure: Option<Instant>,
    /// What has been said, and of which host first.
    said: HashMap<String, String>,
    places_shown: HashSet<Position>,
}

struct Group {
    hosts: Vec<String>,
    explanation: Option<Explanation>,
}

impl Gathered {
    pub fn add(&mut self, status_line: StatusLine, host: String, explanation: Option<Explanation>) {
        if status_line.tone == Tone::Failed {
            self.first_failure.get_or_insert_with(Instant::now);
        }
        let group =
            self.waiting.entry(status_line).or_insert(Group { hosts: Vec::new(), explanation });
        group.hosts.push(host);
    }

    /// Failures come last, where they are seen.
    pub fn release(&mut self, palette: Palette, out: &mut String) {
        for (status_line, group) in self.take(false) {
            status_line.write(&some_of(&group.hosts, NAMED_IN_SUCCESS), palette, out);
        }
        self.release_failures(palette, out);
    }

    pub fn release_overdue(&mut self, palette: Palette, out: &mut String) {
        if self.first_failure.is_some_and(|since| since.elapsed() > LONGEST_WAIT) {
            self.release_failures(palette, out);
        }
    }

    /// In the order of the hosts' names, so that it does not depend on who was quickest.
    fn take(&mut self, failures: bool) -> Vec<(StatusLine, Group)> {
        let is_wanted = |status_line: &StatusLine, _: &mut Group| {
            (status_line.tone == Tone::Failed) == failures
        };
        let mut taken: Vec<_> = self.waiting.extract_if(.., is_wanted).collect();
        taken.iter_mut().for_each(|(_, group)| group.hosts.sort());
        taken.sort_by(|(_, left), (_, right)| left.hosts[0].cmp(&right.hosts[0]));
        taken
    }

    fn release_failures(&mut self, palette: Palette, out: &mut String) {
        self.first_failure = None;
        let mut explanations = Vec::new();
        for (mut status_line, Group { hosts, explanation }) in self.take(true) {
            match self
                .said
                .get(&status_line.below)
                .filter(|_| status_line.below.lines().count() > 1)
            {
                Some(first) => status_line.below = format!("the same as for {first}, above"),
                None => drop(self.said.insert(status_line.below.clone(), hosts[0].clone())),
            }
            status_line.write(&some_of(&hosts, CROWD), palette, out);
            explanations
                .extend(explanation.filter(|it| self.places_shown.insert(it.place.clone())));
        }
        for explanation in explanations {
            out.push_str(&palette.paint(Tone::Plain, &explanation.text()));
        }
    }
}

/// `a, b and 7 more`.
pub fn some_of(names: &[impl Display], most: usize) -> String {
    crate::sys::abridged(names, most, ", ", " and ")
}

/// `1 task`, `2 tasks`.
pub fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
