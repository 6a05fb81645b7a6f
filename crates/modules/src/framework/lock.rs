//! Lets one job at a time change a file, whichever thread, agent or user runs it.
//!
//! A lock is a listening socket with an abstract name, made from the file's resolved path. Unlike
//! `flock`, that needs no file or folder to exist, lasts across the rename that replaces the file,
//! and meets no other program's locks. The kernel frees it however its process ends.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind, Read};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use super::{Failure, Result};
use crate::sys::{Algorithm, path};

/// How long one holder may keep the others waiting.
const PATIENCE: Duration = Duration::from_secs(600);

thread_local! {
    /// Here rather than in [`Locks`], so that a thread that has crashed can free them.
    static HELD: RefCell<BTreeMap<PathBuf, UnixListener>> = const { RefCell::new(BTreeMap::new()) };
}

/// Held by this thread until it is dropped.
#[must_use]
pub struct Locks(Vec<PathBuf>);

impl Locks {
    /// Waits for each file that this thread does not hold already.
    pub fn take(files: &[impl AsRef<Path>]) -> Result<Self> {
        // In one order for all, so that two jobs never wait for each other.
        let files: BTreeSet<_> = files.iter().map(|file| path::resolve(file.as_ref())).collect();
        let mut locks = Self(Vec::new());
        for file in files {
            if HELD.with_borrow(|held| held.contains_key(&file)) {
                continue;
            }
            let socket =
                acquire(&file, PATIENCE).map_err(|error| Failure::at("lock", &file, error))?;
            HELD.with_borrow_mut(|held| held.insert(file.clone(), socket));
            locks.0.push(file);
        }
        Ok(locks)
    }
}

impl Drop for Locks {
    fn drop(&mut self) {
        HELD.with_borrow_mut(|held| held.retain(|file, _| !self.0.contains(file)));
    }
}

/// For a thread that will never get as far as dropping its [`Locks`].
pub(super) fn release_all() {
    HELD.take();
}

fn acquire(file: &Path, patience: Duration) -> io::Result<UnixListener> {
    let digest = Algorithm::Sha256.of_bytes(file.as_os_str().as_bytes());
    let name = SocketAddr::from_abstract_name(format!("muster-file-{digest}"))?;
    let mut since = Instant::now();
    while since.elapsed() < patience {
        match UnixListener::bind_addr(&name) {
            Err(error) if error.kind() == ErrorKind::AddrInUse => {}
            bound => return bound,
        }
        // The holder accepts nobody, so this connection lasts exactly as long as its lock.
        let Ok(mut holder) = UnixStream::connect_addr(&name) else {
            thread::sleep(Duration::from_millis(1));
            continue;
        };
        holder.set_read_timeout(Some(patience))?;
        if holder.read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::ConnectionReset) {
            since = Instant::now();
        }
    }
    let seconds = patience.as_secs();
    Err(io::Error::other(format!("another job has been changing it for {seconds} s")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_free(file: &Path) -> bool {
        acquire(&path::resolve(file), Duration::from_millis(200)).is_ok()
    }

    #[test]
    fn a_file_is_held_under_all_its_names_until_the_outermost_lock_ends() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("new/file"), folder.path().join("link"));
        std::os::unix::fs::symlink(&file, &link).unwrap();
        let outer = Locks::take(&[&link]).unwrap();
        drop(Locks::take(&[&file]).unwrap());
        assert!(!is_free(&file));
        drop(outer);
        assert!(acquire(&path::resolve(&file), PATIENCE).is_ok());
    }

    #[test]
    fn a_crashed_thread_frees_what_it_held() {
        let folder = tempfile::tempdir().unwrap();
        std::mem::forget(Locks::take(&[folder.path()]).unwrap());
        assert!(!is_free(folder.path()));
        release_all();
        assert!(acquire(&path::resolve(folder.path()), PATIENCE).is_ok());
    }
}
