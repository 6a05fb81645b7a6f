//! Under `KillUserProcesses=yes`, logind ends every process of a login's cgroup with the login. So
//! that jobs outlive the connection, the agent moves to a scope of its own before it starts one.

use std::process::{Command, Stdio};
use std::sync::Once;
use std::time::{Duration, Instant};
use std::{fs, thread};

use nix::unistd::geteuid;

use crate::spool::agent_id;

const MOVE_TIMEOUT: Duration = Duration::from_secs(5);
const ASK_LOGIND: &str = "get-property org.freedesktop.login1 /org/freedesktop/login1 \
    org.freedesktop.login1.Manager KillUserProcesses";
const ASK_SYSTEMD: &str = "call org.freedesktop.systemd1 /org/freedesktop/systemd1 \
    org.freedesktop.systemd1.Manager StartTransientUnit ssa(sv)a(sa(sv))";

/// If the move fails, jobs still run, and one that logind ends is reported as of unknown outcome.
pub fn leave_if_it_kills() {
    static TRIED: Once = Once::new();
    TRIED.call_once(|| {
        if is_inside() && busctl(ASK_LOGIND).is_some_and(|answer| answer.trim() == "b true") {
            move_to_own_scope();
        }
    });
}

fn is_inside() -> bool {
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    cgroups.lines().any(|line| line.contains("/session-") && line.ends_with(".scope"))
}

fn move_to_own_scope() {
    let manager = if geteuid().is_root() { "--system" } else { "--user" };
    let (name, pid, no_limit) = (agent_id::own(), std::process::id(), u64::MAX);
    let properties =
        format!("3 PIDs au 1 {pid} CollectMode s inactive-or-failed TasksMax t {no_limit}");
    if busctl(&format!("{manager} {ASK_SYSTEMD} muster-{name}.scope fail {properties} 0")).is_some()
    {
        // systemd answers before it has done the work.
        let deadline = Instant::now() + MOVE_TIMEOUT;
        while is_inside() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(2));
        }
    }
}

fn busctl(words: &str) -> Option<String> {
    let mut command = Command::new("busctl");
    command.arg(format!("--timeout={}", MOVE_TIMEOUT.as_secs())).args(words.split(' '));
    let output = command.stdin(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}
