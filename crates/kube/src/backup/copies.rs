//! The controller's copies of backups, as `FOLDER/NAME/HOST/`.

use std::path::{Path, PathBuf};

use super::files::Archive;
use super::objects::Objects;
use super::{OBJECTS, Record, SNAPSHOT, Snapshot};
use crate::module::{Failure, Result};
use crate::observe::{API_SERVER, Configuration, Kubeconfig, Manifest, text};
use crate::steps::backup::sha256;

/// The part of a backup that has etcd's snapshot.
pub struct Copy {
    pub name: String,
    pub folder: PathBuf,
    pub snapshot: Snapshot,
    /// The fingerprint of the cluster's authority.
    pub authority: Option<String>,
    /// `HOST:PORT` of the API server that was saved.
    pub api_address: Option<String>,
    pub has_authority_key: bool,
}

impl Copy {
    /// All that can be read, oldest first.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        text::paths_in(folder).iter().filter_map(|backup| Self::open(backup).ok()).collect()
    }

    /// `backup` holds a folder for each host, or is one, as a timer's is.
    pub fn open(backup: &Path) -> Result<Self> {
        let mut folders = [backup.to_owned()].into_iter().chain(text::paths_in(backup));
        let found = folders.find_map(|folder| {
            Some((Record::read_in(&folder).ok().filter(|it| it.snapshot.is_some())?, folder))
        });
        let Some((record, folder)) = found else {
            return Err(Failure::new(format!(
                "{} holds no record of a snapshot",
                backup.display()
            )));
        };
        let archive = Archive::open_in(&folder, &record)?;
        let admin =
            archive.saved_as(crate::api::ADMIN_CONFIG).map(|file| Kubeconfig::parse(&file.text()));
        let server =
            archive.saved_as(Manifest::path(API_SERVER)).map(|file| Manifest::parse(file.text()));
        let has_authority_key = archive.shared_files().any(|file| file.path.ends_with("ca.key"));
        Ok(Self {
            name: backup.file_name().unwrap_or_default().to_string_lossy().into(),
            authority: admin.and_then(|admin| admin.authority_fingerprint()),
            api_address: server.and_then(|server| server.api_address()),
            has_authority_key,
            snapshot: record.snapshot.ok_or_else(|| Failure::new("it has no snapshot"))?,
            folder,
        })
    }

    pub fn check_snapshot(&self) -> Result<()> {
        let path = self.folder.join(SNAPSHOT);
        if sha256(&path)? != self.snapshot.sha256 {
            return Err(Failure::at("use", &path, "it is not the snapshot that was taken"));
        }
        Ok(())
    }

    pub fn configuration(&self) -> Result<Configuration> {
        let objects = Objects::read(&self.folder.join(OBJECTS))?;
        Ok(Configuration(objects.document("kubeadm-config", "ClusterConfiguration")))
    }
}
