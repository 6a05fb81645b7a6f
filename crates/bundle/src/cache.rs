//! Downloads, each kept under its digest and checked whenever it is asked for.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::mem;
use std::path::{Path, PathBuf};

use super::checksum::{Blob, Sha256};
use super::web::{self, Content, Fault, Outcome};
use super::work::{Counted, Watch};
use crate::sys::{Failure, Result, Staged, xdg};

/// Gives content from an offset on, or else from its start.
pub type Open<'a> = &'a dyn Fn(u64) -> Outcome<Content>;

pub struct Cache {
    folder: PathBuf,
    pub watch: Watch,
}

impl Cache {
    /// `$XDG_CACHE_HOME/muster/sha256`.
    pub fn of_user(watch: Watch) -> Result<Self> {
        let base = xdg::cache_home()
            .ok_or_else(|| Failure::new("set XDG_CACHE_HOME: there is no home folder"))?;
        let folder = base.join("muster/sha256");
        fs::create_dir_all(&folder).map_err(|error| Failure::at("create", &folder, error))?;
        Ok(Self { folder, watch })
    }

    pub fn path(&self, digest: &Sha256) -> PathBuf {
        self.folder.join(digest.as_str())
    }

    /// For programs that the controller runs: `/tmp` often forbids that.
    pub fn work_folder(&self) -> Result<tempfile::TempDir> {
        tempfile::tempdir_in(&self.folder).map_err(|error| Failure::at("use", &self.folder, error))
    }

    pub fn store(&self, content: impl Read) -> io::Result<Blob> {
        let mut staged = Staged::within(&self.folder)?;
        let blob = Blob::copied(content, staged.file())?;
        staged.named()?.persist(self.path(&blob.digest))?;
        Ok(blob)
    }

    pub fn keep(&self, bytes: &[u8]) -> Result<Blob> {
        self.store(bytes).map_err(|error| Failure::at("write to", &self.folder, error))
    }

    /// A document, if it is here and intact.
    pub fn document(&self, digest: &Sha256, limit: u64) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        File::open(self.path(digest)).ok()?.take(limit).read_to_end(&mut bytes).ok()?;
        Some(bytes).filter(|bytes| Sha256::of(bytes) == *digest)
    }

    /// Downloads `what`, unless it is here and intact. With a digest, a broken transfer goes on
    /// where it stopped, even in a later run.
    pub fn fetch(&self, what: &str, digest: Option<&Sha256>, open: Open<'_>) -> Result<Blob> {
        let outcome = match digest {
            Some(digest) => self.fetch_known(what, digest, open),
            None => web::with_retries(|| Ok(self.store(self.watched(what, open(0)?))?)),
        };
        let blob =
            outcome.map_err(|fault| Failure::because(format!("cannot download {what}"), fault))?;
        match digest.filter(|digest| **digest != blob.digest) {
            None => Ok(blob),
            Some(digest) => Err(Failure::new(format!(
                "wrong checksum: {what} has the SHA-256 {}, not {}; it was discarded",
                blob.digest.as_str(),
                digest.as_str()
            ))),
        }
    }

    fn fetch_known(&self, what: &str, digest: &Sha256, open: Open<'_>) -> Outcome<Blob> {
        let path = self.path(digest);
        let intact = || measure(&path).ok().filter(|blob| blob.digest == *digest);
        if let Some(blob) = intact() {
            return Ok(blob);
        }
        let partial = path.with_extension("partial");
        let mut file = File::options().create(true).append(true).open(&partial)?;
        file.lock()?;
        // Whoever held the lock may have finished the work.
        if let Some(blob) = intact() {
            return Ok(blob);
        }
        let mut may_start_over = true;
        let outcome = loop {
            let (mut resumed, before) = (false, file.metadata()?.len());
            let ended = web::with_retries(|| self.append(what, &mut file, open, &mut resumed));
            let outcome = ended.and_then(|()| Ok(measure(&partial)?));
            match &outcome {
                Ok(blob) if blob.digest == *digest => {
                    fs::rename(&partial, &path)?;
                    return outcome;
                }
                // A link that breaks often but moves forward gets there in the end.
                Err(Fault::Transient(..)) if resumed && file.metadata()?.len() > before => {}
                Err(Fault::Transient(..)) if file.metadata()?.len() > 0 => return outcome,
                // What an earlier attempt left may be the cause.
                _ if (resumed || before > 0) && mem::take(&mut may_start_over) => {
                    file.set_len(0)?
                }
                _ => break outcome,
            }
        };
        let _ = fs::remove_file(&partial);
        outcome
    }

    fn append(&self, what: &str, file: &mut File, open: Open, resumed: &mut bool) -> Outcome<()> {
        let had = file.seek(SeekFrom::End(0))?;
        let content = open(had)?;
        *resumed |= content.offset > 0;
        if content.offset > had {
            return Err(Fault::Permanent("the server sent another part than was asked for".into()));
        }
        file.set_len(content.offset)?;
        let mut reader = io::BufReader::with_capacity(1 << 18, self.watched(what, content));
        Ok(io::copy(&mut reader, file).map(drop)?)
    }

    fn watched<'a>(&'a self, what: &'a str, content: Content) -> impl Read + 'a {
        let Content { offset, length, reader } = content;
        let (mut done, total) = (offset, length.map(|length| offset.saturating_add(length)));
        Counted(reader, move |count| {
            done += count;
            (self.watch)(what, done, total.unwrap_or(done + count));
        })
    }
}

fn measure(path: &Path) -> io::Result<Blob> {
    Blob::copied(File::open(path)?, io::sink())
}

#[cfg(test)]
pub mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::Web;
    use crate::web::tests::{answer, server};

    pub fn cache() -> (Cache, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        (Cache { folder: folder.path().into(), watch: Arc::new(|_, _, _| {}) }, folder)
    }

    /// The content that was fetched, and the ranges that were asked for.
    fn fetch(cache: &Cache, answers: Vec<String>) -> (Result<String>, Vec<String>) {
        let (address, heads) = server(answers);
        let open = |offset| Web::default().open(&format!("http://{address}/kubelet"), offset);
        let blob = cache.fetch("it", Some(&Sha256::of("kubelet")), &open);
        let range = |head: String| {
            head.lines().find_map(|line| line.strip_prefix("range: bytes=")).unwrap_or("all").into()
        };
        let content = blob.map(|blob| fs::read_to_string(cache.path(&blob.digest)).unwrap());
        (content, heads.try_iter().map(range).collect())
    }

    #[test]
    fn a_download_goes_on_where_it_stopped() {
        let cut = answer("200 OK", "kubelet").replace("kubelet", "kub");
        let rest = answer("206 Partial\nContent-Range: bytes 3-6/7", "elet");
        let whole = answer("200 OK", "kubelet");
        for (left_behind, answers, ranges) in [
            ("", vec![cut.clone(), rest.clone()], vec!["all", "3-"]),
            ("", vec![cut, whole.clone()], vec!["all", "3-"]),
            ("kub", vec![rest.clone()], vec!["3-"]),
            ("bad", vec![rest, whole.clone()], vec!["3-", "all"]),
            ("much too long", vec![answer("416 Range", ""), whole], vec!["13-", "all"]),
        ] {
            let (cache, _folder) = cache();
            let partial = cache.path(&Sha256::of("kubelet")).with_extension("partial");
            fs::write(&partial, left_behind).unwrap();
            let (content, asked) = fetch(&cache, answers);
            assert_eq!(content.unwrap(), "kubelet");
            assert_eq!(asked, ranges);
            assert!(!partial.exists());
        }
    }

    #[test]
    fn a_file_is_downloaded_once_unless_it_is_damaged() {
        let (cache, _folder) = cache();
        let requests = || fetch(&cache, vec![answer("200 OK", "kubelet")]).1.len();
        assert_eq!([requests(), requests()], [1, 0]);
        fs::write(cache.path(&Sha256::of("kubelet")), "damaged").unwrap();
        assert_eq!(requests(), 1);
    }

    #[test]
    fn a_wrong_or_missing_file_leaves_nothing() {
        let (cache, folder) = cache();
        for (status, expected) in [("200 OK", "wrong checksum"), ("404 Not Found", "404")] {
            let message = fetch(&cache, vec![answer(status, "other")]).0.unwrap_err().message;
            assert!(message.contains(expected), "{message}");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        }
    }
}
