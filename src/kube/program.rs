//! Finding and running the node's programs, and waiting for conditions.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use super::version::Version;
use crate::module::{Attributes, Failure, Node, Replacement, Result};
use crate::sys::{create_parents, sync_folder};

/// Searched after `PATH`, from which sudo drops `/usr/local` on some systems.
const USUAL_FOLDERS: [&str; 7] =
    ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin", "/opt/bin"];

const SCRATCH: &str = "/dev/shm";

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

/// Atomically, so that a running program is never overwritten.
pub fn copy(node: &Node, from: &Path, to: &Path) -> Result<()> {
    create_parents(to)?;
    let mut source = File::open(from).map_err(|error| Failure::at("read", from, error))?;
    let attributes = Attributes::with_mode(0o755);
    let replacement = Replacement::new(to).attributes(&attributes).durable();
    replacement.write_with(node, &mut |file| io::copy(&mut source, file).map(drop))?;
    make_durable(to)
}

/// Puts a file on disk with the folders that lead to it, so that a power cut cannot take back what
/// a rollback would need.
pub fn make_durable(path: &Path) -> Result<()> {
    let sync = |path: &Path| sync_folder(path).map_err(|error| Failure::at("write", path, error));
    path.ancestors().try_for_each(sync)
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

fn file_in_memory() -> io::Result<File> {
    tempfile::tempfile_in(SCRATCH).or_else(|_| tempfile::tempfile())
}

/// In memory, and only for root: what goes there may hold secrets.
pub fn scratch_folder() -> Result<tempfile::TempDir> {
    let private = std::fs::Permissions::from_mode(0o700);
    let made = tempfile::Builder::new().prefix("muster-").permissions(private).tempdir_in(SCRATCH);
    made.map_err(|error| Failure::at("write", SCRATCH, error))
}

pub fn systemctl(node: &Node, arguments: &[&str]) -> Result<()> {
    output(command(node, "systemctl").args(arguments)).map(drop)
}

/// Gives `text` to the command as standard input, from memory, so that secrets reach no disk.
pub fn feed<'a>(command: &'a mut Command, text: &str) -> Result<&'a mut Command> {
    let fill = || -> io::Result<File> {
        let mut file = file_in_memory()?;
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
        // Each look may start kubectl, so a long wait looks less often.
        thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(200), Duration::from_secs(1)),
        );
    }
}
