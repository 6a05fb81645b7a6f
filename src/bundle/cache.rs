//! Downloads, each kept under its digest and checked whenever it is asked for.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs, thread};

use super::Sha256;
use super::source::{self, Content};
use crate::module::{Algorithm, Failure, Result};

const ATTEMPTS: u32 = 4;
const LARGEST_CHECKSUM_FILE: u64 = 1 << 20;

pub struct Cache {
    folder: PathBuf,
}

impl Cache {
    /// `$XDG_CACHE_HOME/muster/sha256`.
    pub fn of_user() -> Result<Self> {
        let named =
            env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let base = named.or_else(|| Some(env::home_dir()?.join(".cache")));
        let base =
            base.ok_or_else(|| Failure::new("set XDG_CACHE_HOME: there is no home folder"))?;
        Ok(Self { folder: base.join("muster/sha256") })
    }

    /// The digest that the checksum file at `checksum_url` gives for `url`.
    pub fn published_digest(url: &str, checksum_url: &str) -> Result<Sha256> {
        let text = with_retries(checksum_url, |content| {
            let mut bytes = Vec::new();
            content.reader.take(LARGEST_CHECKSUM_FILE).read_to_end(&mut bytes)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        })?;
        let url = source::shown(url);
        let name = url.rsplit('/').next().unwrap_or_default();
        Sha256::listed_in(&text, name).ok_or_else(|| {
            Failure::new(format!("{} holds no SHA-256 for {name}", source::shown(checksum_url)))
        })
    }

    /// The path of a file with this digest, downloaded from `url` unless it is here and intact.
    /// `progress` is told the bytes so far and in all.
    pub fn fetch(
        &self,
        url: &str,
        digest: &Sha256,
        progress: &dyn Fn(u64, u64),
    ) -> Result<PathBuf> {
        let path = self.folder.join(digest.as_str());
        if Algorithm::Sha256.of_file(&path).is_ok_and(|found| found == digest.as_str()) {
            return Ok(path);
        }
        fs::create_dir_all(&self.folder)
            .map_err(|error| Failure::at("create", &self.folder, error))?;
        let (file, found) = with_retries(url, |Content { length, mut reader }| {
            let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
            let mut hashing = Algorithm::Sha256.over(&mut file);
            let (mut buffer, mut done) = (vec![0; 1 << 18], 0);
            while let count @ 1.. = reader.read(&mut buffer)? {
                hashing.write_all(&buffer[..count])?;
                done += count as u64;
                progress(done, length.unwrap_or(done));
            }
            let found = hashing.finish();
            Ok((file, found))
        })?;
        if found != digest.as_str() {
            return Err(Failure::new(format!(
                "wrong checksum: {} has the SHA-256 {found}, not {}; it was discarded",
                source::shown(url),
                digest.as_str()
            )));
        }
        file.persist(&path).map_err(|error| Failure::at("write", &path, error.error))?;
        Ok(path)
    }
}

fn with_retries<T>(url: &str, read: impl Fn(Content) -> io::Result<T>) -> Result<T> {
    use io::ErrorKind::{InvalidInput, NotFound, PermissionDenied, StorageFull};
    let mut attempt = 1;
    loop {
        let error = match source::open(url).and_then(&read) {
            Ok(outcome) => return Ok(outcome),
            Err(error) => error,
        };
        if attempt == ATTEMPTS
            || [NotFound, InvalidInput, PermissionDenied, StorageFull].contains(&error.kind())
        {
            return Err(Failure::because(format!("cannot download {}", source::shown(url)), error));
        }
        thread::sleep(Duration::from_millis(250 << attempt));
        attempt += 1;
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::net::TcpListener;

    use super::*;

    const WHOLE: &str = "HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nkubelet";

    /// A server that gives these answers in turn, and then stops listening.
    fn server(answers: &'static [&'static str]) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://me:secret@{}/kubelet", listener.local_addr().unwrap());
        thread::spawn(move || {
            for (answer, link) in answers.iter().zip(listener.incoming()) {
                let mut link = link.unwrap();
                BufReader::new(&link).lines().find(|line| line.as_ref().unwrap().is_empty());
                link.write_all(answer.as_bytes()).unwrap();
            }
        });
        url
    }

    fn digest_of(text: &str) -> Sha256 {
        Algorithm::Sha256.of_bytes(text.as_bytes()).try_into().unwrap()
    }

    #[test]
    fn a_file_is_downloaded_once_unless_it_is_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().into() };
        let fetch = |url: &str| cache.fetch(url, &digest_of("kubelet"), &|_, _| {}).unwrap();
        let cut_short = &["HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nkub", WHOLE];
        let path = fetch(&server(cut_short));
        assert_eq!(fetch("file:///nowhere"), path);
        fs::write(&path, "damaged").unwrap();
        assert_eq!(fs::read_to_string(fetch(&server(&[WHOLE]))).unwrap(), "kubelet");
    }

    #[test]
    fn a_wrong_or_missing_file_leaves_nothing_and_shows_no_password() {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache { folder: folder.path().into() };
        let missing = &["HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"];
        for (answers, expected) in [(&[WHOLE], "wrong checksum"), (missing, "404")] {
            let message =
                cache.fetch(&server(answers), &digest_of("other"), &|_, _| {}).unwrap_err().message;
            assert!(message.contains(expected) && !message.contains("secret"), "{message}");
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
        }
    }
}
