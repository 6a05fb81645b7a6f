//! Where jobs are recorded on a node, so that each starts once and its result outlives a connection.

pub mod agent_id;
mod record;

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use nix::unistd::geteuid;

pub use record::{Reader, Record, State};

use crate::sys::open_private;

/// How long an uncollected result, or an agent of another version, is kept.
pub const EXPIRY: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const RECORD_PREFIX: &str = "job-";
const AGENT_PREFIX: &str = "agent-";
const REVOKED_PREFIX: &str = "revoked-";
const SOCKET_PREFIX: &str = "socket-";
const MAX_ID_BYTES: usize = 200;

pub fn boot_id() -> &'static str {
    static BOOT_ID: LazyLock<String> =
        LazyLock::new(|| fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default());
    BOOT_ID.trim()
}

pub enum Claim {
    /// The caller is to run the job.
    New(Record),
    /// The job was started before.
    Taken(Reader),
}

pub struct Spool {
    /// In order of preference. The later ones serve a user with no home, or a full disk.
    folders: Vec<PathBuf>,
}

impl Spool {
    pub fn of_this_user() -> Self {
        let user = geteuid();
        let is_ours = |home: &PathBuf| fs::metadata(home).is_ok_and(|it| it.uid() == user.as_raw());
        let home = std::env::home_dir().filter(is_ours).map(|home| home.join(".muster"));
        let shared = ["/var/tmp", "/tmp", "/dev/shm"].map(|base| format!("{base}/muster-{user}"));
        Self { folders: home.into_iter().chain(shared.map(PathBuf::from)).collect() }
    }

    pub fn claim(&self, id: &str) -> io::Result<Claim> {
        let name = record_name(id)?;
        if let Some(path) = self.find(id) {
            return record::claim(path);
        }
        self.create(&name, record::claim)
    }

    fn create<T>(&self, name: &str, create: impl Fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
        let mut problems = Vec::new();
        for folder in &self.folders {
            // Twice, because another agent removes the folder if it finds it empty.
            let attempt = || make_private(folder).and_then(|()| create(folder.join(name)));
            match attempt().or_else(|_| attempt()) {
                Ok(created) => return Ok(created),
                Err(error) => problems.push(format!("{}: {error}", folder.display())),
            }
        }
        let problems = problems.join("; ");
        Err(io::Error::other(format!("the node has nowhere to record the task ({problems})")))
    }

    pub fn find(&self, id: &str) -> Option<PathBuf> {
        self.find_named(&record_name(id).ok()?)
    }

    fn find_named(&self, name: &str) -> Option<PathBuf> {
        self.private_folders().map(|folder| folder.join(name)).find(|path| path.exists())
    }

    /// Keeps an agent that is still running from starting any more jobs.
    pub fn revoke(&self, agent: &str) {
        if agent_id::is_running(agent) {
            // Where not even an empty file can be made, no job can be claimed either.
            let _ = self.create(&format!("{REVOKED_PREFIX}{agent}"), |path| open_private(&path));
        }
    }

    pub fn is_revoked(&self, agent: &str) -> bool {
        self.find_named(&format!("{REVOKED_PREFIX}{agent}")).is_some()
    }

    /// Where a program that serves one agent's jobs may listen. It is removed when the agent leaves.
    pub fn socket_of(&self, agent: &str, number: u64) -> io::Result<PathBuf> {
        self.create(&format!("{SOCKET_PREFIX}{agent}.{number}"), Ok)
    }

    pub fn remove(&self, id: &str) {
        if let Some(path) = self.find(id) {
            let _ = fs::remove_file(path);
        }
    }

    pub fn remove_expired(&self) {
        let own_program = std::env::current_exe().unwrap_or_default();
        for entry in self.private_folders().flat_map(fs::read_dir).flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            let name = name.to_string_lossy();
            let age = entry.metadata().and_then(|it| it.modified()).map(|time| time.elapsed());
            if (name.starts_with(RECORD_PREFIX) || name.starts_with(AGENT_PREFIX))
                && matches!(age, Ok(Ok(age)) if age > EXPIRY)
                && own_program.file_name() != path.file_name()
                && File::open(&path).is_ok_and(|file| file.try_lock_shared().is_ok())
            {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// For an agent that is leaving: removes empty folders, and the revocations and sockets that
    /// have served.
    pub fn clean_up(&self) {
        for folder in self.private_folders() {
            for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                let socket_owner = || name.strip_prefix(SOCKET_PREFIX)?.split('.').next();
                if let Some(agent) = name.strip_prefix(REVOKED_PREFIX).or_else(socket_owner)
                    && (agent == agent_id::own() || !agent_id::is_running(agent))
                {
                    let _ = fs::remove_file(entry.path());
                }
            }
            let _ = fs::remove_dir(folder);
        }
    }

    fn private_folders(&self) -> impl Iterator<Item = &PathBuf> {
        self.folders.iter().filter(|folder| is_private(folder))
    }
}

fn record_name(id: &str) -> io::Result<String> {
    if id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(['/', '\0']) {
        return Err(io::Error::other(format!("{id:?} cannot be the id of a job")));
    }
    Ok(format!("{RECORD_PREFIX}{id}"))
}

/// Ours, no link, and closed to others' writing. Records guard their own content by their mode.
fn is_private(folder: &Path) -> bool {
    fs::symlink_metadata(folder)
        .is_ok_and(|it| it.is_dir() && it.uid() == geteuid().as_raw() && it.mode() & 0o022 == 0)
}

fn make_private(folder: &Path) -> io::Result<()> {
    match DirBuilder::new().mode(0o700).create(folder) {
        _ if is_private(folder) => Ok(()),
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Err(io::Error::other("another user controls it")),
    }
}

#[cfg(test)]
mod tests;
