use std::fmt;
use std::io::{self, BufReader, Read, Write};

use serde::{Deserialize, Serialize};

use crate::sys::Algorithm;

/// A digest, in lower-case hexadecimal. It is shown and stored as `sha256:DIGITS`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Sha256(String);

/// Content, known by its digest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blob {
    pub digest: Sha256,
    pub size: u64,
}

impl Blob {
    /// Describes all that passes from `reader` to `writer`.
    pub fn copied(reader: impl Read, writer: impl Write) -> io::Result<Self> {
        let mut hashing = Algorithm::Sha256.over(writer);
        let size = io::copy(&mut BufReader::with_capacity(1 << 18, reader), &mut hashing)?;
        Ok(Self { digest: Sha256(hashing.finish()), size })
    }
}

impl Sha256 {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Algorithm::Sha256.of_bytes(bytes.as_ref()))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The digest of the file `name` in a checksum file: a bare digest, or `sha256sum`'s lines.
    pub fn listed_in(text: &str, name: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}').trim();
        let digest = |word: &str| Self::try_from(word.to_owned()).ok();
        digest(text).or_else(|| {
            text.lines().find_map(|line| {
                let (word, path) = line.trim().split_once(char::is_whitespace)?;
                let listed = path.trim_start_matches([' ', '*']).rsplit('/').next()?;
                if listed == name { digest(word) } else { None }
            })
        })
    }
}

impl TryFrom<String> for Sha256 {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let digits = text.strip_prefix("sha256:").unwrap_or(&text);
        if digits.len() == 64 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(digits.to_ascii_lowercase()))
        } else {
            Err(format!("{text:?} is not a SHA-256 digest of 64 hexadecimal digits"))
        }
    }
}

impl fmt::Display for Sha256 {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "sha256:{}", self.0)
    }
}

impl From<Sha256> for String {
    fn from(digest: Sha256) -> Self {
        digest.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checksum_files_come_in_several_shapes() {
        let (ours, other) = ("ab".repeat(32), "cd".repeat(32));
        for (text, is_listed) in [
            (ours.clone(), true),
            (format!("\u{feff}{}\r\n", ours.to_uppercase()), true),
            (format!("{other}  runc.arm64\r\n{ours} *dist/runc.amd64"), true),
            (
                format!("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n{ours}  runc.amd64\n"),
                true,
            ),
            (format!("{ours}  runc.amd64.asc\n"), false),
            ("<html>Please log in</html>".to_owned(), false),
            (String::new(), false),
        ] {
            let expected = is_listed.then(|| Sha256(ours.clone()));
            assert_eq!(Sha256::listed_in(&text, "runc.amd64"), expected, "{text}");
        }
    }
}
