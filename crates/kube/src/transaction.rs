//! Changing a node's files so that they are put back if the change breaks the node.
//!
//! The old files are copied to disk first. If the power fails in mid-change, the copies are still
//! there, and the next run puts them back before it looks at the node.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::module::{Attributes, Failure, Node, Replacement, Result};
use crate::sys::{create_parents, read_if_present};
use crate::{backup, program};

const UNFINISHED: &str = "/var/lib/muster/unfinished-change";
const RECORD: &str = "record.json";
const FORMAT: u32 = 1;

/// A file as it should be.
#[derive(Clone)]
pub struct FileEdit {
    pub path: PathBuf,
    pub mode: u32,
    /// None removes the file.
    pub content: Option<Vec<u8>>,
}

impl FileEdit {
    pub fn text(path: impl Into<PathBuf>, mode: u32, text: &str) -> Self {
        Self { path: path.into(), mode, content: Some(text.into()) }
    }

    pub fn is_due(&self) -> Result<bool> {
        Ok(read_if_present(&self.path)? != self.content)
    }

    pub fn write(&self, node: &Node) -> Result<()> {
        let Some(content) = &self.content else { return backup::remove_if_present(&self.path) };
        create_parents(&self.path)?;
        let attributes = Attributes::with_mode(self.mode);
        Replacement::new(&self.path)
            .attributes(&attributes)
            .durable()
            .write(node, content)
            .map(drop)
    }
}

/// Written last, so that a folder with a record is whole. Each file's copy is named by its number.
#[derive(Serialize, Deserialize)]
pub struct Transaction {
    format: u32,
    /// What is being changed, as in `the kubelet's settings`.
    pub subject: String,
    /// Each with its mode; none if it did not exist.
    files: Vec<(PathBuf, Option<u32>)>,
    /// These units are restarted, in order, once the files are back.
    services: Vec<String>,
}

impl Transaction {
    /// Copies the files. The caller holds the node's lock.
    pub fn begin<'a>(
        node: &Node,
        subject: &str,
        paths: impl IntoIterator<Item = &'a PathBuf>,
        services: &[&str],
    ) -> Result<Self> {
        if let Some(earlier) = Self::unfinished()? {
            let subject = earlier.subject;
            return Err(Failure::new(format!(
                "a change to {subject} is unfinished; run this again"
            )));
        }
        backup::make_private_folder(UNFINISHED.as_ref())?;
        let mut files = Vec::new();
        for (number, path) in paths.into_iter().enumerate() {
            let mode = match fs::metadata(path) {
                Ok(file) => Some(file.permissions().mode() & 0o7777),
                Err(error) if error.kind() == io::ErrorKind::NotFound => None,
                Err(error) => return Err(Failure::at("read", path, error)),
            };
            if mode.is_some() {
                let copy = copy_of(number);
                let copied = fs::copy(path, &copy).and_then(|_| File::open(&copy)?.sync_all());
                copied.map_err(|error| Failure::at("save", path, error))?;
            }
            files.push((path.clone(), mode));
        }
        let services = services.iter().map(|name| name.to_string()).collect();
        let transaction = Self { format: FORMAT, subject: subject.into(), files, services };
        let record = serde_json::json!(transaction).to_string();
        backup::write_private(node, &Path::new(UNFINISHED).join(RECORD), record.as_bytes())?;
        Ok(transaction)
    }

    pub fn unfinished() -> Result<Option<Self>> {
        let path = Path::new(UNFINISHED).join(RECORD);
        let record = read_if_present(&path)?;
        record
            .map(|text| Self::parse(&text).map_err(|cause| Failure::at("read", &path, cause)))
            .transpose()
    }

    fn parse(text: &[u8]) -> std::result::Result<Self, String> {
        match serde_json::from_slice::<Self>(text).map_err(|error| error.to_string())? {
            record if record.format == FORMAT => Ok(record),
            _ => Err("a newer muster wrote it".into()),
        }
    }

    /// Keeps the change if `outcome` is good, and gives the folder of the old files. Otherwise it puts
    /// them back, waits for `recovery`, and fails with both stories.
    pub fn conclude(
        self,
        node: &Node,
        outcome: Result<()>,
        recovery: impl FnOnce() -> Result<()>,
    ) -> Result<String> {
        let Err(failure) = outcome else {
            return keep().map(|kept| kept.display().to_string());
        };
        let subject = self.subject.clone();
        let sequel = match self.undo(node).and_then(|()| recovery()) {
            Ok(()) => "muster has put the node back as it was, and it works again".to_owned(),
            Err(second) => format!("Putting the node back failed too: {}", second.message),
        };
        Err(Failure::new(format!("the change to {subject} failed: {}\n{sequel}.", failure.message)))
    }

    pub fn undo(self, node: &Node) -> Result<()> {
        for (number, (path, mode)) in self.files.into_iter().enumerate() {
            let copy = copy_of(number);
            let content = mode.map(|_| fs::read(&copy)).transpose();
            let content = content.map_err(|error| Failure::at("read", &copy, error))?;
            let edit = FileEdit { path, mode: mode.unwrap_or_default(), content };
            if edit.is_due()? {
                edit.write(node)?;
            }
        }
        for service in &self.services {
            crate::service::restart(node, service)?;
        }
        backup::remove_if_present(&Path::new(UNFINISHED).join(RECORD))?;
        fs::remove_dir_all(UNFINISHED).map_err(|error| Failure::at("remove", UNFINISHED, error))
    }
}

/// Lets the change stand, and gives the folder that the old files move to.
fn keep() -> Result<PathBuf> {
    let kept = backup::place_for_replaced(&format!("{:04x}", fastrand::u16(..)));
    create_parents(&kept)?;
    fs::rename(UNFINISHED, &kept).map_err(|error| Failure::at("move", UNFINISHED, error))?;
    program::make_durable(&kept).map(|()| kept)
}

/// Before anything else rewrites the node's files: a later run must not put older ones back over those.
pub fn abandon_unfinished() -> Result<()> {
    if Path::new(UNFINISHED).exists() { keep().map(drop) } else { Ok(()) }
}

fn copy_of(number: usize) -> PathBuf {
    Path::new(UNFINISHED).join(number.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_format_1_opens_and_a_later_one_is_refused() {
        let sample = crate::rules::fixtures::sample("unfinished-change-1.json");
        let record = Transaction::parse(sample.as_bytes()).unwrap();
        assert_eq!(record.files[0], ("/var/lib/kubelet/config.yaml".into(), Some(0o644)));
        assert_eq!(record.services, ["kubelet"]);
        assert!(Transaction::parse(sample.replace(":1,", ":2,").as_bytes()).is_err());
    }
}
