//! The node's files, as facts read them: what cannot be read is simply absent.

use std::fs;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

/// A file tree, addressed by absolute paths. Tests describe a machine with a folder.
pub struct Tree(PathBuf);

impl Tree {
    pub fn of_node() -> Self {
        Self(PathBuf::from("/"))
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.join(path.trim_start_matches('/'))
    }

    pub fn exists(&self, path: &str) -> bool {
        self.path(path).exists()
    }

    /// The file's text without surrounding space; `None` if there is none.
    pub fn text(&self, path: &str) -> Option<String> {
        let mut options = fs::File::options();
        let mut file =
            options.read(true).custom_flags(libc::O_NONBLOCK).open(self.path(path)).ok()?;
        let mut bytes = Vec::with_capacity(4096);
        file.read_to_end(&mut bytes).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let text = text.trim_start_matches('\u{feff}').trim();
        if text.is_empty() {
            return None;
        }
        Some(text.replace("\r\n", "\n"))
    }

    pub fn text_or_empty(&self, path: &str) -> String {
        self.text(path).unwrap_or_default()
    }

    pub fn number(&self, path: &str) -> Option<i64> {
        self.text(path)?.parse().ok()
    }

    /// The names in a folder, sorted.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten().flatten();
        let mut names: Vec<String> =
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    pub fn link_target(&self, path: &str) -> Option<String> {
        Some(fs::read_link(self.path(path)).ok()?.to_string_lossy().into_owned())
    }

    /// The last part of what a link points to.
    pub fn link_name(&self, path: &str) -> Option<String> {
        Some(Path::new(&self.link_target(path)?).file_name()?.to_string_lossy().into_owned())
    }

    /// A machine made of these files, which lasts as long as the returned folder.
    #[cfg(test)]
    pub fn with_files(files: &[(&str, &str)]) -> (Self, tempfile::TempDir) {
        let folder = tempfile::tempdir().unwrap();
        let tree = Self(folder.path().to_owned());
        for (path, content) in files {
            let path = tree.path(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            match content.strip_prefix("-> ") {
                Some(target) => std::os::unix::fs::symlink(target, path).unwrap(),
                None => fs::write(path, content).unwrap(),
            }
        }
        (tree, folder)
    }
}
