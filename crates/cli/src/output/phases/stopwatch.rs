//! The time that a run has taken, without what the operator took to answer.

use std::time::{Duration, Instant};

#[derive(Default)]
pub struct Stopwatch {
    before: Duration,
    /// `None` while a question is open.
    running_since: Option<Instant>,
}

impl Stopwatch {
    pub fn start(&mut self, now: Instant) {
        self.running_since = Some(now);
    }

    pub fn stop(&mut self, now: Instant) {
        (self.before, self.running_since) = (self.read(now), None);
    }

    pub fn read(&self, now: Instant) -> Duration {
        self.before + self.running_since.map_or(Duration::ZERO, |since| now - since)
    }
}
