//! How many chunks of an upload may be on their way: enough to fill the link, and no more, since
//! sshd pays dearly for a backlog.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::protocol::WINDOW_CHUNKS;

/// These keep a near node busy.
const FEWEST_CHUNKS: usize = 3;
/// A chunk's time on a link of 1 Gbit/s.
const CHUNK_TIME: Duration = Duration::from_millis(1);

#[derive(Default)]
pub struct Credits {
    sent: VecDeque<Instant>,
    /// Of the chunks that have arrived. The shortest is the link's, without any queue.
    round_trip: Option<Duration>,
}

impl Credits {
    pub fn remain(&self) -> bool {
        let on_the_link = self.round_trip.unwrap_or_default().div_duration_f32(CHUNK_TIME) as usize;
        self.sent.len() < WINDOW_CHUNKS.min(FEWEST_CHUNKS + on_the_link)
    }

    pub fn spend(&mut self, now: Instant) {
        self.sent.push_back(now);
    }

    pub fn regain(&mut self, now: Instant) {
        let latest = self.sent.pop_front().map(|sent| now - sent);
        self.round_trip = self.round_trip.into_iter().chain(latest).min();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_follows_the_shortest_round_trip() {
        for (round_trips, expected) in
            [(&[][..], 3), (&[0], 3), (&[5], 8), (&[50], WINDOW_CHUNKS), (&[400, 1, 900], 4)]
        {
            let (mut credits, start) = (Credits::default(), Instant::now());
            for &milliseconds in round_trips {
                credits.spend(start);
                credits.regain(start + Duration::from_millis(milliseconds));
            }
            while credits.remain() {
                credits.spend(start);
            }
            assert_eq!(credits.sent.len(), expected, "{round_trips:?}");
        }
    }
}
