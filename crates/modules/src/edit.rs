//! A planned change to one file: read it, give it new text, show the difference, write it.

use std::fs;
use std::path::{Path, PathBuf};

use super::system::is_mount_point;
use crate::sys::{Encoding, path, read_if_present};
use crate::value::bytes;
use crate::{Attributes, Failure, Node, Replacement, Report, Result};

/// A file's text as it is and as it should be. `None` stands for no file.
#[derive(Clone, Debug)]
pub struct Edit {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
    decoding: Decoding,
}

/// How the file's bytes became text.
#[derive(Clone, Copy, Debug)]
enum Decoding {
    Text(Encoding),
    /// All text is widened, the module's too.
    Bytes,
}

impl Edit {
    /// An edit that so far changes nothing.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_in(path.as_ref(), Encoding::Utf8)
    }

    pub fn open_in(path: &Path, encoding: Encoding) -> Result<Self> {
        let unfit = || Failure::new(format!("{} is not valid {encoding}", path.display()));
        let text = read_if_present(path)?.map(|bytes| encoding.decode(&bytes).ok_or_else(unfit));
        Ok(Self::unchanged(path, text.transpose()?, Decoding::Text(encoding)))
    }

    /// Likewise, for a module that works on bytes as [`widen`] gives them.
    pub fn open_bytes(path: impl AsRef<Path>) -> Result<Self> {
        let text = read_if_present(&path)?.map(widen);
        Ok(Self::unchanged(path.as_ref(), text, Decoding::Bytes))
    }

    fn unchanged(path: &Path, text: Option<String>, decoding: Decoding) -> Self {
        Self { path: path.to_owned(), after: text.clone(), before: text, decoding }
    }

    pub fn is_change(&self) -> bool {
        self.before != self.after
    }

    /// The present text, whole.
    pub fn exact_text(&self) -> &str {
        self.before.as_deref().unwrap_or_default()
    }

    /// The present text, without a byte order mark.
    pub fn text(&self) -> &str {
        self.exact_text().trim_start_matches('\u{feff}')
    }

    #[must_use]
    pub fn to(self, text: impl Into<String>) -> Self {
        Self { after: Some(text.into()), ..self }
    }

    #[must_use]
    pub fn removed(self) -> Self {
        Self { after: None, ..self }
    }

    #[must_use]
    pub fn reversed(self) -> Self {
        Self { before: self.after, after: self.before, ..self }
    }

    /// The edit, unless it changes nothing; its diff goes into the report.
    pub fn planned(self, report: &mut Report) -> Option<Self> {
        if !self.is_change() {
            return None;
        }
        let [before, after] =
            [&self.before, &self.after].map(|text| text.as_deref().unwrap_or_default());
        report.diff(&self.path.to_string_lossy(), before, after);
        Some(self)
    }

    pub fn apply(&self, node: &Node) -> Result<()> {
        self.apply_with(node, &Attributes::default())
    }

    /// Writes through a link. A file that is a mount point, as in a container, is written in place.
    pub fn apply_with(&self, node: &Node, attributes: &Attributes) -> Result<()> {
        self.replace(node, &path::resolve(&self.path), attributes)
    }

    /// Writes the new text at `target`, in place of a link if there is one.
    pub fn replace(&self, node: &Node, target: &Path, attributes: &Attributes) -> Result<()> {
        let Some(text) = &self.after else {
            return fs::remove_file(&self.path)
                .map_err(|error| Failure::at("remove", &self.path, error));
        };
        let unsafe_writes = attributes.unsafe_writes || is_mount_point(target);
        let attributes = Attributes { unsafe_writes, ..attributes.clone() };
        Replacement::new(target).attributes(&attributes).write(node, self.encode(text)?).map(drop)
    }

    /// The bytes that stand for this text in the file.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>> {
        match self.decoding {
            Decoding::Text(encoding) => encoding.encode(text).ok_or_else(|| {
                let path = self.path.display();
                Failure::new(format!("the new text of {path} has characters that {encoding} lacks"))
            }),
            Decoding::Bytes => Ok(narrow(text)),
        }
    }

    /// The file's text as a diff shows it.
    pub fn shown(&self, text: &str) -> String {
        match self.decoding {
            Decoding::Text(_) => text.to_owned(),
            Decoding::Bytes => bytes::to_text(narrow(text)),
        }
    }
}

/// Bytes as text with one character for each, so that a file in any encoding can be searched.
pub fn widen(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().copied().map(char::from).collect()
}

/// The reverse of [`widen`].
pub fn narrow(text: &str) -> Vec<u8> {
    text.chars().map(|character| character as u8).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_in_another_encoding_keeps_its_bytes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("fstab");
        fs::write(&path, b"# Gr\xfc\xdfe\n").unwrap();
        let edit = Edit::open(&path).unwrap();
        let text = format!("{}/caf\u{e9}\n", edit.text());
        assert_eq!(edit.encode(&text).unwrap(), b"# Gr\xfc\xdfe\n/caf\xc3\xa9\n");
    }

    #[test]
    fn a_file_opened_as_bytes_is_never_taken_for_text() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "\u{feff}caf\u{e9}\n").unwrap();
        let edit = Edit::open_bytes(&file).unwrap();
        let text = format!("{}{}", edit.text(), widen(b"\xff"));
        assert_eq!(edit.encode(&text).unwrap(), b"\xef\xbb\xbfcaf\xc3\xa9\n\xff");
    }
}
