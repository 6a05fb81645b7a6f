//! Putting one of the agent's own processes in order.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};
use nix::unistd::{AccessFlags, access, dup2_stderr, dup2_stdin, dup2_stdout};

use crate::protocol::AGENT_ARGUMENT;

/// Still the running program after its file has been replaced or removed.
pub const OWN_PROGRAM: &str = "/proc/self/exe";

pub fn another_agent() -> Command {
    let mut command = Command::new(OWN_PROGRAM);
    command.arg0("muster-agent").arg(AGENT_ARGUMENT);
    command
}

/// As [`another_agent`], where fapolicyd lets only a trusted program start an untrusted one.
pub fn another_agent_through_shell() -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", r#"exec "/proc/$PPID/exe" "$@""#, "muster-agent", AGENT_ARGUMENT]);
    command
}

/// Takes standard input and output for ourselves, so that no child can inherit them.
pub fn take_stdio() -> io::Result<(OwnedFd, OwnedFd)> {
    let input = io::stdin().as_fd().try_clone_to_owned()?;
    let output = io::stdout().as_fd().try_clone_to_owned()?;
    let null = File::options().read(true).write(true).open("/dev/null")?;
    dup2_stdin(&null)?;
    dup2_stdout(&null)?;
    dup2_stderr(&null)?;
    Ok((input, output))
}

/// A lost terminal must not end a module halfway. Children would inherit an ignored signal, but
/// not a handled one.
pub fn survive_hangup() -> io::Result<()> {
    extern "C" fn do_nothing(_: libc::c_int) {}
    let action =
        SigAction::new(SigHandler::Handler(do_nothing), SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler touches nothing.
    unsafe { sigaction(Signal::SIGHUP, &action) }?;
    Ok(())
}

/// After become, the working folder may be one that this user cannot enter.
pub fn leave_forbidden_folder() {
    let usable = |folder: &std::path::PathBuf| access(folder, AccessFlags::X_OK).is_ok();
    if !std::env::current_dir().is_ok_and(|folder| usable(&folder)) {
        let home = std::env::home_dir().filter(usable);
        let _ = std::env::set_current_dir(home.unwrap_or_else(|| "/".into()));
    }
}

/// A static glibc crashes when it loads the node's NSS modules, so it keeps to its built-in ones.
pub fn pin_name_services() {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    {
        use std::ffi::{c_char, c_int};
        unsafe extern "C" {
            fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
        }
        let files = [c"passwd", c"group", c"shadow", c"initgroups", c"services", c"protocols"];
        let pins = files.map(|database| (database, c"files"));
        for (database, services) in pins.into_iter().chain([(c"hosts", c"files dns")]) {
            // SAFETY: both strings are static, and no other thread exists yet.
            unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
        }
    }
}
