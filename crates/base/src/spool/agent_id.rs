//! The names under which agents claim jobs: a process id and its start time.

use std::sync::LazyLock;

use nix::unistd::Pid;

use crate::sys::process_tree::Status;

/// Tells this agent from every other since the boot.
pub fn own() -> &'static str {
    static ID: LazyLock<String> = LazyLock::new(|| id_of(Pid::this()).unwrap_or_default());
    &ID
}

pub fn is_running(agent: &str) -> bool {
    let pid = agent.split_once('-').and_then(|(pid, _)| pid.parse().ok());
    pid.and_then(|pid| id_of(Pid::from_raw(pid))).is_some_and(|id| id == agent)
}

fn id_of(pid: Pid) -> Option<String> {
    let status = Status::of(pid).filter(|status| !status.is_zombie)?;
    Some(format!("{pid}-{}", status.start_time))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_names_one_process() {
        assert!(is_running(own()));
        assert!(!is_running(&format!("{}1", own())));
    }
}
