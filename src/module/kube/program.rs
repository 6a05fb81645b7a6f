//! Finding and running the node's programs, and waiting for conditions.

use std::ffi::{OsStr, OsString};
use std::io::{Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::version::Version;
use crate::module::{Failure, Node, Result};

/// Searched after `PATH`, from which sudo drops `/usr/local` on some systems.
const USUAL_FOLDERS: [&str; 7] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/opt/bin"];

fn folders(node: &Node) -> Vec<PathBuf> {
    let of_task = node.job().environment.iter().find(|(name, _)| name == "PATH");
    let path = of_task.map(|(_, path)| OsString::from(path)).or_else(|| env::var_os("PATH"));
    let mut folders: Vec<_> = path.iter().flat_map(env::split_paths).collect();
    folders.retain(|folder| folder.is_absolute());
    folders.extend(USUAL_FOLDERS.map(PathBuf::from));
    folders
}

pub fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

pub fn find(node: &Node, name: &str) -> Option<PathBuf> {
    folders(node).into_iter().map(|folder| folder.join(name)).find(|path| is_executable(path))
}

/// A command that speaks English and finds the programs beside it.
pub fn command(node: &Node, program: impl AsRef<OsStr>) -> Command {
    let mut folders = folders(node);
    let beside = Path::new(&program).parent().filter(|folder| folder.is_absolute());
    folders.extend(beside.map(Path::to_owned));
    let mut command = node.command(&program);
    command.env("LC_ALL", "C").envs(env::join_paths(folders).map(|path| ("PATH", path)));
    command
}

/// Standard output, or the program's own complaint.
pub fn output(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output =
        command.output().map_err(|error| Failure::because(format!("cannot run {name}"), error))?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }
    Err(match String::from_utf8_lossy(&output.stderr).trim() {
        "" => Failure::because(name, output.status),
        complaint => Failure::new(complaint),
    })
}

/// As [`output`], for a program that may wait for ever on a server that is away.
pub fn output_within(command: &mut Command, limit: Duration) -> Result<String> {
    let mut run = || -> std::io::Result<Option<String>> {
        let mut said = tempfile::tempfile_in("/dev/shm").or_else(|_| tempfile::tempfile())?;
        let mut child = command.stdout(said.try_clone()?).stderr(Stdio::null()).spawn()?;
        let start = Instant::now();
        while child.try_wait()?.is_none() && start.elapsed() < limit {
            thread::sleep(Duration::from_millis(20));
        }
        child.kill()?;
        let succeeded = child.wait()?.success();
        said.rewind()?;
        succeeded.then(|| std::io::read_to_string(said)).transpose()
    };
    let said = run().map_err(|error| Failure::because("cannot run a program", error))?;
    said.ok_or_else(|| Failure::new("the program failed, or took too long"))
}

pub fn systemctl(node: &Node, arguments: &[&str]) -> Result<()> {
    output(command(node, "systemctl").args(arguments)).map(drop)
}

/// Gives `text` to the command as standard input, from memory, so that secrets reach no disk.
pub fn feed<'a>(command: &'a mut Command, text: &str) -> Result<&'a mut Command> {
    let fill = || -> std::io::Result<std::fs::File> {
        let mut file = tempfile::tempfile_in("/dev/shm").or_else(|_| tempfile::tempfile())?;
        file.write_all(text.as_bytes())?;
        file.rewind()?;
        Ok(file)
    };
    Ok(command.stdin(fill().map_err(|error| Failure::because("cannot hold the input", error))?))
}

/// What the kubeadm, kubelet or kubectl at `path` says that it is.
pub fn version(node: &Node, name: &str, path: &Path) -> Result<Version> {
    let arguments: &[&str] = match name {
        "kubeadm" => &["version", "--output=short"],
        "kubectl" => &["version", "--client", "--output=json"],
        _ => &["--version"],
    };
    let said = output(command(node, path).args(arguments))?;
    Version::find_in(&said)
        .ok_or_else(|| Failure::new(format!("{} names no version: {said}", path.display())))
}

/// Looks until `problems` finds none. A failed look counts as a problem.
pub fn wait_until(
    what: &str,
    seconds: u64,
    mut problems: impl FnMut() -> Result<Vec<String>>,
) -> Result<()> {
    let start = Instant::now();
    loop {
        let found = problems().unwrap_or_else(|failure| vec![failure.message]);
        if found.is_empty() {
            return Ok(());
        }
        if start.elapsed().as_secs() >= seconds {
            let list = found.join("\n- ");
            return Err(Failure::new(format!("waited {seconds} s for {what}:\n- {list}")));
        }
        thread::sleep(Duration::from_secs(1));
    }
}
