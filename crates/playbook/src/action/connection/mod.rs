//! Tasks that are about the connection or its jobs.

pub mod async_status;
pub mod raw;
pub mod reboot;
pub mod wait_for_connection;

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::{Call, Error, Result};

/// Keeps sums of times far from overflow.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// A negative number counts as none.
fn seconds(count: i64) -> Duration {
    Duration::from_secs(count.max(0).unsigned_abs()).min(LONGEST_WAIT)
}

struct Polling {
    limit: Duration,
    /// For the first try. It doubles whenever it runs out, so that a slow login gets through.
    try_limit: Duration,
    pause: Duration,
}

impl Polling {
    /// Tries `probe` on a new connection until it succeeds. The inner error is the last failure.
    async fn run<Probing: Future<Output = Result<()>>>(
        mut self,
        call: &Call<'_>,
        probe: impl Fn() -> Probing,
    ) -> Result<std::result::Result<(), String>> {
        let deadline = Instant::now() + self.limit;
        loop {
            call.remote.reset().await?;
            let left = deadline.duration_since(Instant::now());
            let allowed = self.try_limit.min(left).max(Duration::from_secs(1));
            let failure = match timeout(allowed, probe()).await {
                Ok(Ok(())) => return Ok(Ok(())),
                Ok(Err(Error::Failed(failure))) => failure.message,
                Ok(Err(Error::Transport(error))) => error.to_string(),
                Ok(Err(invalid)) => return Err(invalid),
                Err(_) => {
                    self.try_limit = allowed * 2;
                    format!("no answer within {} s", allowed.as_secs())
                }
            };
            if Instant::now() + self.pause >= deadline {
                return Ok(Err(failure));
            }
            sleep(self.pause).await;
        }
    }
}
