//! Checksums, in hexadecimal.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use serde::Deserialize;
use sha2::digest::DynDigest;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Algorithm {
    Md5,
    #[default]
    Sha1,
    Sha224,
    Sha256,
    Sha384,
    Sha512,
}

impl Algorithm {
    pub fn of_bytes(self, bytes: &[u8]) -> String {
        let mut hashing = self.over(io::sink());
        hashing.state.update(bytes);
        hashing.finish()
    }

    pub fn of_file(self, path: impl AsRef<Path>) -> io::Result<String> {
        let mut hashing = self.over(io::sink());
        io::copy(&mut BufReader::with_capacity(64 << 10, File::open(path)?), &mut hashing)?;
        Ok(hashing.finish())
    }

    /// A writer that hashes what passes through it.
    pub fn over<W: Write>(self, writer: W) -> Hashing<W> {
        let state: Box<dyn DynDigest> = match self {
            Self::Md5 => Box::<md5::Md5>::default(),
            Self::Sha1 => Box::<sha1::Sha1>::default(),
            Self::Sha224 => Box::<sha2::Sha224>::default(),
            Self::Sha256 => Box::<sha2::Sha256>::default(),
            Self::Sha384 => Box::<sha2::Sha384>::default(),
            Self::Sha512 => Box::<sha2::Sha512>::default(),
        };
        Hashing { state, writer }
    }
}

pub struct Hashing<W> {
    state: Box<dyn DynDigest>,
    writer: W,
}

impl<W> Hashing<W> {
    pub fn finish(self) -> String {
        hex::encode(self.state.finalize())
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.writer.write(bytes)?;
        self.state.update(&bytes[..written]);
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.writer.flush()
    }
}
