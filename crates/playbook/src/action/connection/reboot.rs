use std::time::Duration;

use serde::Deserialize;
use tokio::time::{Instant, sleep};

use super::{Polling, seconds};
use crate::action::{Call, Error, Result};
use crate::sys::{Failure, shell_quote};
use crate::transport::{self, Endpoint, RawOutput};
use crate::value::Map;

const BOOT_ID_COMMAND: &str = "cat /proc/sys/kernel/random/boot_id";
const SEARCH_PATHS: [&str; 5] = ["/sbin", "/bin", "/usr/sbin", "/usr/bin", "/usr/local/sbin"];
/// What a command that the shutdown itself kills ends with.
const CUT_OFF: i32 = 255;

/// Reboot the host, and wait until it is back and answers a command.
///
/// ```yaml
/// - reboot: { reboot_timeout: 900 }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Reboot {
    /// A command whose output differs with every boot; by default, one that prints the boot id.
    boot_time_command: Option<String>,
    /// Seconds that the first try to reach the host may take; 10 by default.
    #[serde(alias = "connect_timeout_sec")]
    connect_timeout: Option<i64>,
    /// What logged-in users are told; `Reboot initiated by Ansible` by default.
    msg: Option<String>,
    /// Seconds to wait after the command, before looking for the host.
    #[serde(default, alias = "post_reboot_delay_sec")]
    post_reboot_delay: i64,
    /// Seconds until the reboot, rounded down to whole minutes.
    #[serde(default, alias = "pre_reboot_delay_sec")]
    pre_reboot_delay: i64,
    /// The command to use instead of `shutdown -r`, or of `reboot` where there is no `shutdown`.
    reboot_command: Option<String>,
    /// Seconds to wait for the new boot, and again for `test_command`; 600 by default.
    #[serde(alias = "reboot_timeout_sec")]
    reboot_timeout: Option<i64>,
    /// Where the command is looked for; the usual `bin` and `sbin` folders by default.
    search_paths: Option<Vec<String>>,
    /// A command that succeeds once the host is ready; `whoami` by default.
    test_command: Option<String>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let reboot: Reboot = call.parameters()?;
    let report = |result: Map, rebooted: bool, elapsed: u64| {
        result.with("rebooted", rebooted).with("elapsed", elapsed)
    };
    if matches!(call.remote.target()?.endpoint, Endpoint::Local { .. }) {
        let refusal = "Running reboot with local connection would reboot the control node.";
        return Ok(report(Failure::new(refusal).into_result(), false, 0));
    }
    let changed = Map::new().with("changed", true);
    if call.check_mode {
        return Ok(report(changed, true, 0));
    }
    let earlier_boot = reboot.boot(call).await?;
    let command = reboot.command(call).await?;
    let started = Instant::now();
    match shell(call, &command).await {
        Ok(RawOutput { status: 0 | CUT_OFF, .. })
        | Err(Error::Transport(transport::Error::Unreachable(_))) => {}
        Ok(output) => {
            let problem = format!("Reboot command failed. Error was: '{}'", said(&output));
            return Ok(report(Failure::new(problem).into_result(), false, 0));
        }
        Err(error) => return Err(error),
    }
    sleep(seconds(reboot.post_reboot_delay)).await;
    let result =
        reboot.await_return(call, &earlier_boot).await?.map_or(changed, Failure::into_result);
    Ok(report(result, true, started.elapsed().as_secs()))
}

impl Reboot {
    async fn boot(&self, call: &Call<'_>) -> Result<String> {
        let custom = self.boot_time_command.as_deref().filter(|command| !command.is_empty());
        let output = shell(call, custom.unwrap_or(BOOT_ID_COMMAND)).await?;
        let printed = String::from_utf8_lossy(&output.stdout).trim().to_owned();
        if output.status != 0 || printed.is_empty() {
            return Err(Failure::because("failed to get host boot time info", said(&output)).into());
        }
        Ok(printed)
    }

    async fn command(&self, call: &Call<'_>) -> Result<String> {
        let minutes = seconds(self.pre_reboot_delay).as_secs() / 60;
        let message = shell_quote(self.msg.as_deref().unwrap_or("Reboot initiated by Ansible"));
        let arguments = format!("-r +{minutes} {message}");
        let choices = match self.reboot_command.as_deref().map(str::trim) {
            Some(command) if command.starts_with('/') => return Ok(command.to_owned()),
            Some(command) => vec![command.split_once(' ').unwrap_or((command, ""))],
            None => vec![("shutdown", arguments.as_str()), ("reboot", "")],
        };
        let folders =
            self.search_paths.clone().unwrap_or_else(|| SEARCH_PATHS.map(String::from).into());
        for (name, arguments) in &choices {
            for folder in &folders {
                let program = shell_quote(&format!("{folder}/{name}"));
                if shell(call, &format!("test -x {program}")).await?.status == 0 {
                    return Ok(format!("{program} {arguments}"));
                }
            }
        }
        let (name, folders) = (choices[0].0, folders.join(", "));
        Err(Failure::new(format!("Unable to find command \"{name}\" in search paths: {folders}"))
            .into())
    }

    /// The failure, if the host is not back in time.
    async fn await_return(&self, call: &Call<'_>, earlier_boot: &str) -> Result<Option<Failure>> {
        let limit = seconds(self.reboot_timeout.unwrap_or(600));
        let try_limit = seconds(self.connect_timeout.unwrap_or(10));
        let polling = || Polling { limit, try_limit, pause: Duration::from_secs(1) };
        let timed_out = |what: &str, cause: String| {
            Failure::because(
                format!("Timed out waiting for {what} (timeout={})", limit.as_secs()),
                cause,
            )
        };
        let booted = || async {
            if self.boot(call).await? == earlier_boot {
                Err(Failure::new("boot time has not changed").into())
            } else {
                Ok(())
            }
        };
        if let Err(cause) = polling().run(call, booted).await? {
            return Ok(Some(timed_out("last boot time check", cause)));
        }
        let ready = || async {
            match shell(call, self.test_command.as_deref().unwrap_or("whoami")).await? {
                RawOutput { status: 0, .. } => Ok(()),
                output => Err(Failure::because("Test command failed", said(&output)).into()),
            }
        };
        let outcome = polling().run(call, ready).await?;
        Ok(outcome.err().map(|cause| timed_out("post-reboot test command", cause)))
    }
}

/// Runs a command in `/bin/sh`. What the login shell prints first is left out, since it may hold
/// the time and so look like a new boot.
async fn shell(call: &Call<'_>, command: &str) -> Result<RawOutput> {
    const START: &str = "muster-output-follows";
    let script = shell_quote(&format!("echo {START}; {command}"));
    let mut output = call.remote.raw(&format!("/bin/sh -c {script}")).await?;
    if let Some((_, own)) = String::from_utf8_lossy(&output.stdout).split_once(START) {
        output.stdout = own.into();
    }
    Ok(output)
}

fn said(output: &RawOutput) -> String {
    String::from_utf8_lossy(&[&output.stdout[..], &output.stderr].concat()).trim().to_owned()
}
