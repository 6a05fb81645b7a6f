//! What the indexes of apt's and dnf's repositories share: their signatures, their compression, and
//! what becomes of a package that none of them has.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};

use parking_lot::Mutex;

use crate::cache::Cache;
use crate::diagnostic::{self, Diagnostic};
use crate::module::package::openpgp;
use crate::sys::{Failure, Result};

/// A distribution's catalogue takes 60 MiB or more, so there is one at a time.
pub static CATALOGUE_LOCK: Mutex<()> = Mutex::new(());

/// `unknown` are the packages that `sources` lack. That fails only for one that is `asked` for by name.
pub fn judge_unknown(
    sources: &str,
    architecture: &str,
    asked: Option<&String>,
    unknown: &BTreeSet<String>,
) -> Result<()> {
    if let Some(name) = asked {
        return Err(Failure::new(format!("{sources} has no {name} for {architecture}")));
    }
    if !unknown.is_empty() {
        let names = Vec::from_iter(unknown.iter().map(String::as_str)).join(", ");
        let message = format!("{sources} lacks {names}, so the nodes must have them");
        diagnostic::warn(Diagnostic::new(message));
    }
    Ok(())
}

pub struct Signed<'a> {
    /// For messages.
    pub name: &'a str,
    pub content: &'a [u8],
    /// `None` if the content has its signature in it.
    pub signature: Option<&'a [u8]>,
}

impl Signed<'_> {
    /// The content that a key of the keyring, binary or armoured, vouches for.
    pub fn verified(&self, keyring: &Path, cache: &Cache) -> Result<Vec<u8>> {
        let keys = fs::read(keyring).map_err(|error| Failure::at("read", keyring, error))?;
        let keys = openpgp::unarmoured(&keys)
            .map_err(|failure| Failure::at("read", keyring, failure.message))?;
        let home = cache.work_folder()?;
        let verify = || {
            let stored = |name, content| {
                let path = home.path().join(name);
                fs::write(&path, content).map(|()| path)
            };
            let mut gpgv = Command::new("gpgv");
            gpgv.arg("--homedir").arg(home.path()).arg("--status-fd=2");
            gpgv.arg("--keyring").arg(stored("keys.gpg", &keys[..])?);
            match self.signature {
                Some(signature) => gpgv.arg(stored("signature", signature)?),
                None => gpgv.arg("--output=-"),
            };
            gpgv.arg(stored("content", self.content)?).env("LC_ALL", "C").output()
        };
        let output = verify().map_err(|error| Failure::because("cannot run gpgv", error))?;
        let said = String::from_utf8_lossy(&output.stderr);
        let statuses = said.lines().filter_map(|line| line.strip_prefix("[GNUPG:] "));
        let statuses = Vec::from_iter(statuses.filter_map(|line| line.split(' ').next()));
        let says = |status| statuses.contains(&status);
        let (name, keyring) = (self.name, keyring.display());
        Err(Failure::new(match () {
            () if says("BADSIG") => format!("its {name} has changed since it was signed"),
            // As for apt, one good signature is enough: Debian signs with keys of several releases.
            () if says("GOODSIG") && self.signature.is_some() => return Ok(self.content.to_vec()),
            () if says("GOODSIG") => return Ok(output.stdout),
            () if says("EXPKEYSIG") || says("REVKEYSIG") => format!(
                "the key in {keyring} that signed its {name} has expired or is revoked; fetch the key again"
            ),
            () if says("NO_PUBKEY") => format!("no key in {keyring} has signed its {name}"),
            () => format!(
                "gpgv cannot check its {name}: {}",
                said.lines().last().unwrap_or("it failed")
            ),
        }))
    }
}

/// Has `read` read the file, unpacked as the end of `name` says.
pub fn read_unpacked(
    name: &str,
    file: &Path,
    read: impl FnOnce(&mut dyn BufRead) -> io::Result<()>,
) -> Result<()> {
    let unpack = || {
        let file = File::open(file)?;
        match name.rsplit('.').next() {
            Some("gz") => read(&mut BufReader::new(flate2::read::MultiGzDecoder::new(file))),
            Some("zst") => {
                let frame = ruzstd::decoding::StreamingDecoder::new(BufReader::new(file));
                read(&mut BufReader::new(frame.map_err(io::Error::other)?))
            }
            Some("xz") => through("xz", file, read),
            Some("bz2") => through("bzip2", file, read),
            _ => read(&mut BufReader::new(file)),
        }
    };
    unpack().map_err(|error| Failure::because(name, error))
}

fn through(
    program: &str,
    file: File,
    read: impl FnOnce(&mut dyn BufRead) -> io::Result<()>,
) -> io::Result<()> {
    let child = Command::new(program).arg("-dc").stdin(file).stdout(Stdio::piped()).spawn();
    let mut child =
        child.map_err(|error| io::Error::other(format!("cannot run {program}: {error}")))?;
    let outcome = child.stdout.take().map_or(Ok(()), |text| read(&mut BufReader::new(text)));
    let status = child.wait()?;
    outcome?;
    if status.success() {
        Ok(())
    } else {
        Err(io::Error::other(format!("{program} cannot unpack it")))
    }
}
