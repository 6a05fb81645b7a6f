//! Whether this agent may still start a job.
//!
//! An agent can stall with a `Start` request in its input, and wake when the controller has long
//! had another agent carry it out. So after it has claimed a job, and before it starts it, it makes
//! sure that
//!
//! - it was never silent for so long that the controller gave it up,
//! - the controller has not hung up, and
//! - no other agent has revoked it. One that is sent the same request does so before its own claim.

use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;

use crate::spool::Spool;
use crate::spool::agent_id;

pub struct Lease {
    input: OwnedFd,
    /// The silence after which the controller gives up.
    duration: Duration,
    /// `None` once it has expired, which is for good.
    renewed: Mutex<Option<Instant>>,
}

impl Lease {
    pub fn new(input: OwnedFd, duration: Duration) -> Self {
        Self { input, duration, renewed: Mutex::new(Some(Instant::now())) }
    }

    /// Call before each write to the controller.
    pub fn renew(&self) {
        let mut renewed = self.renewed.lock();
        *renewed = renewed.filter(|time| time.elapsed() < self.duration).map(|_| Instant::now());
    }

    pub fn has_expired(&self) -> bool {
        self.renewed.lock().is_none_or(|time| time.elapsed() >= self.duration)
    }

    /// After a refusal the agent leaves, so a controller that is still there connects again.
    pub fn allows_a_start(&self, spool: &Spool) -> bool {
        if self.controller_has_hung_up() || spool.is_revoked(agent_id::own()) {
            *self.renewed.lock() = None;
        }
        !self.has_expired()
    }

    fn controller_has_hung_up(&self) -> bool {
        let hangup = PollFlags::from_bits_retain(libc::POLLRDHUP);
        poll(&mut [PollFd::new(self.input.as_fd(), hangup)], PollTimeout::ZERO) == Ok(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_agent_that_wakes_cannot_renew_its_lease() {
        let (input, _controller) = std::io::pipe().unwrap();
        let lease = Lease::new(input.into(), Duration::from_millis(10));
        std::thread::sleep(Duration::from_millis(20));
        lease.renew();
        assert_eq!(*lease.renewed.lock(), None);
    }
}
