use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{Polling, seconds};
use crate::action::{Call, Result};
use crate::sys::Failure;
use crate::value::Map;

/// Wait until the host can be logged in to and can run modules.
///
/// ```yaml
/// - wait_for_connection: { delay: 5, timeout: 300 }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WaitForConnection {
    /// Seconds that the first try may take; 5 by default. It doubles each time that it runs out.
    connect_timeout: Option<i64>,
    /// Seconds to wait before the first try.
    #[serde(default)]
    delay: i64,
    /// Seconds between tries; 1 by default.
    sleep: Option<i64>,
    /// Seconds after which the task fails; 600 by default.
    timeout: Option<i64>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let wait: WaitForConnection = call.parameters()?;
    let result = Map::new().with("changed", false);
    if call.check_mode {
        return Ok(result.with("skipped", true));
    }
    let started = Instant::now();
    sleep(seconds(wait.delay)).await;
    let polling = Polling {
        limit: seconds(wait.timeout.unwrap_or(600)),
        try_limit: seconds(wait.connect_timeout.unwrap_or(5)),
        pause: seconds(wait.sleep.unwrap_or(1)),
    };
    let ping = || async {
        if call.run_module("ping", Map::new()).await?.flag("ping") {
            Ok(())
        } else {
            Err(Failure::new("ping test failed").into())
        }
    };
    let result = match polling.run(call, ping).await? {
        Ok(()) => result,
        Err(cause) => {
            Failure::because("timed out waiting for ping module test", cause).into_result()
        }
    };
    Ok(result.with("elapsed", started.elapsed().as_secs()))
}
