//! Where Kubernetes' programs are found, what they are given, and waiting for conditions.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::version::Version;
use crate::module::{Attributes, Failure, Node, Program, Replacement, Result};
use crate::sys::programs::is_executable;
use crate::sys::{create_parents, sync_folder};

/// Searched after `PATH`, from which sudo drops `/usr/local` on some systems.
pub const USUAL_FOLDERS: [&str; 7] =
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

/// A program that speaks English, and finds the programs in the usual folders and beside it.
pub fn command<'a>(node: &'a Node<'a>, program: impl AsRef<OsStr>) -> Program<'a> {
    let mut folders = folders(node);
    let beside = Path::new(&program).parent().filter(|folder| folder.is_absolute());
    folders.extend(beside.map(Path::to_owned));
    let program = Program::new(node, node.command(&program)).env("LC_ALL", "C");
    match env::join_paths(folders) {
        Ok(path) => program.env("PATH", path),
        Err(_) => program,
    }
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
    command(node, "systemctl").args(arguments).stdout().map(drop)
}

/// Gives `text` as standard input from a file in memory. Secrets reach no disk, and the program can
/// open `/dev/stdin` more than once, which a pipe would not allow.
pub fn feed<'a>(mut program: Program<'a>, text: &str) -> Result<Program<'a>> {
    let fill = || -> io::Result<File> {
        let mut file = file_in_memory()?;
        file.write_all(text.as_bytes())?;
        file.rewind()?;
        Ok(file)
    };
    let file = fill().map_err(|error| Failure::because("cannot hold the input", error))?;
    program.command_mut().stdin(file);
    Ok(program)
}

/// What the kubeadm, kubelet or kubectl at `path` says that it is.
pub fn version(node: &Node, name: &str, path: &Path) -> Result<Version> {
    let arguments: &[&str] = match name {
        "kubeadm" => &["version", "--output=short"],
        "kubectl" => &["version", "--client", "--output=json"],
        _ => &["--version"],
    };
    let said = command(node, path).args(arguments).stdout()?;
    Version::find_in(&said)
        .ok_or_else(|| Failure::new(format!("{} names no version: {said}", path.display())))
}

/// Polls until `problems` finds none. Its failure counts as a problem.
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
        // Each poll may start kubectl, so a long wait polls less often.
        thread::sleep(
            (start.elapsed() / 10).clamp(Duration::from_millis(200), Duration::from_secs(1)),
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake;
    use crate::module::OUTPUT_LIMIT;

    #[test]
    fn a_failure_is_the_programs_own_complaint() {
        for (script, expected) in [
            ("echo data; echo note >&2", Ok("data\n")),
            ("echo $LC_ALL", Ok("C\n")),
            ("echo data; echo ' no ' >&2; exit 1", Err("no")),
            ("echo data; exit 3", Err("sh: exit status: 3")),
            ("kill -9 $$", Err("sh: signal: 9 (SIGKILL)")),
        ] {
            let outcome = command(&fake::node(), "sh").args(["-c", script]).stdout();
            let outcome = outcome.as_deref().map_err(|failure| failure.message.as_str());
            assert_eq!(outcome, expected, "{script}");
        }
        let missing = command(&fake::node(), "/dev/null/x").stdout().unwrap_err().message;
        assert!(missing.starts_with("cannot run /dev/null/x: "), "{missing}");
    }

    #[test]
    fn output_is_not_cut_at_the_limit_for_results() {
        let (node, length) = (fake::node(), OUTPUT_LIMIT + 1);
        let zeros = command(&node, "head").args(["-c", &length.to_string(), "/dev/zero"]);
        assert_eq!(zeros.stdout().unwrap().len(), length);
    }

    #[test]
    fn input_can_be_read_twice() {
        let node = fake::node();
        let twice = command(&node, "cat").args(["/dev/stdin", "/dev/stdin"]);
        assert_eq!(feed(twice, "ab").unwrap().stdout().unwrap(), "abab");
    }
}
