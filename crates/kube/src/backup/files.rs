//! The archive of a node's Kubernetes files, and putting back those that an upgrade changes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::{FILES, Record};
use crate::module::{Attributes, Failure, Node, Replacement, Result};
use crate::observe::certificates::{self, Kind};
use crate::observe::{Kubeconfig, Manifest, kubelet, launch};
use crate::sys::Algorithm;

const KUBERNETES: &str = "/etc/kubernetes";
pub const OF_KUBELET: [&str; 3] = [kubelet::CONFIG, launch::FLAGS_FILE, kubelet::INSTANCE_CONFIG];
const DAY: i64 = 86_400;

/// A tar with paths from `/`. kubeadm's own backups, which hold all of etcd's data, are left out.
pub fn archive(path: &Path) -> Result<()> {
    let write = || -> io::Result<()> {
        let file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        let mut tar = tar::Builder::new(GzEncoder::new(file, Compression::fast()));
        tar.follow_symlinks(false);
        let mut roots = vec![Path::new(KUBERNETES).canonicalize()?];
        roots.extend(
            certificates::folder().canonicalize().ok().filter(|real| !real.starts_with(&roots[0])),
        );
        roots.extend(OF_KUBELET.iter().filter_map(|file| Path::new(file).canonicalize().ok()));
        roots.iter().try_for_each(|root| add(&mut tar, root))?;
        let file = tar.into_inner()?.finish()?;
        file.as_file().sync_all()?;
        file.persist(path).map(drop).map_err(|refusal| refusal.error)
    };
    write().map_err(|error| Failure::at("write", path, error))
}

fn add(tar: &mut tar::Builder<impl io::Write>, path: &Path) -> io::Result<()> {
    let kind = path.symlink_metadata()?.file_type();
    if path.ends_with("kubernetes/tmp") || !(kind.is_file() || kind.is_dir() || kind.is_symlink()) {
        return Ok(());
    }
    tar.append_path_with_name(path, path.strip_prefix("/").unwrap_or(path))?;
    if kind.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| add(tar, &entry?.path()))?;
    }
    Ok(())
}

#[derive(Clone)]
pub struct SavedFile {
    pub path: PathBuf,
    mode: u32,
    content: Vec<u8>,
}

impl SavedFile {
    pub fn differs(&self) -> bool {
        !fs::read(&self.path).is_ok_and(|present| present == self.content)
    }

    pub fn put_back(&self, node: &Node) -> Result<()> {
        let attributes = Attributes::with_mode(self.mode);
        Replacement::new(&self.path).attributes(&attributes).write(node, &self.content).map(drop)
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.content).into_owned()
    }
}

/// A backup's small files, by their real paths.
pub struct Archive(BTreeMap<PathBuf, SavedFile>);

impl Archive {
    pub fn open(record: &Record) -> Result<Self> {
        Self::open_in(&super::folder(&record.label.name)?, record)
    }

    pub fn open_in(folder: &Path, record: &Record) -> Result<Self> {
        let path = folder.join(FILES);
        let read = || -> io::Result<Self> {
            if Algorithm::Sha256.of_file(&path)? != record.files_sha256 {
                return Err(io::Error::other("it is damaged; the controller has a copy"));
            }
            let mut files = BTreeMap::new();
            for entry in tar::Archive::new(GzDecoder::new(File::open(&path)?)).entries()? {
                let mut entry = entry?;
                if entry.header().entry_type().is_file() && entry.size() < 1 << 20 {
                    let (path, mode) =
                        (Path::new("/").join(entry.path()?), entry.header().mode()? & 0o777);
                    let mut content = Vec::new();
                    entry.read_to_end(&mut content)?;
                    files.insert(path.clone(), SavedFile { path, mode, content });
                }
            }
            Ok(Self(files))
        };
        read().map_err(|error| Failure::at("read", &path, error))
    }

    pub fn get(&self, path: impl AsRef<Path>) -> Option<&SavedFile> {
        let path = path.as_ref();
        let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
        self.0.get(&path.canonicalize().ok().or_else(in_real_folder)?)
    }

    /// By the path that it had on the machine that was saved, which need not be this one.
    pub fn saved_as(&self, path: impl AsRef<Path>) -> Option<&SavedFile> {
        self.0.get(path.as_ref())
    }

    /// What a new control plane of the same cluster needs: the authorities, the key of the service
    /// accounts, and the site's own files. kubeadm makes the rest for each machine.
    pub fn shared_files(&self) -> impl Iterator<Item = &SavedFile> {
        let authority = self.0.keys().find(|path| path.ends_with("sa.key"));
        let certificates = authority.and_then(|path| path.parent()).unwrap_or(KUBERNETES.as_ref());
        self.0.values().filter(move |SavedFile { path, .. }| {
            if let Ok(name) = path.strip_prefix(certificates)
                && certificates::is_kubeadms(name)
            {
                let stem = name.file_stem().unwrap_or_default();
                return ["ca", "front-proxy-ca", "sa"].iter().any(|shared| stem == *shared);
            }
            let Ok(name) = path.strip_prefix(KUBERNETES) else {
                return path.starts_with(certificates);
            };
            let is_kubeconfig =
                Kubeconfig::parse(&self.0[path].text()).client_certificate().is_some();
            let is_machines = name.components().count() == 1
                && (is_kubeconfig || name == Path::new("kubelet.conf"));
            !is_machines && !name.starts_with("manifests") && !name.starts_with("kept-by-reset")
        })
    }

    pub fn manifest(&self, component: &str) -> Option<Manifest> {
        self.get(Manifest::path(component)).map(|file| Manifest::parse(file.text()))
    }

    /// The certificates that kubeadm renews, with their keys; or why the present ones must stay.
    pub fn certificates(&self) -> std::result::Result<Vec<&SavedFile>, String> {
        let mut files = Vec::new();
        for present in certificates::observe(true) {
            let Some(saved) = self.get(&present.path) else { continue };
            let name = present.path.display();
            match present.kind {
                Kind::Authority if saved.differs() => {
                    return Err(format!("{name} has changed since"));
                }
                Kind::Renewable => {
                    if certificates::in_text(&saved.text())
                        .is_none_or(|parsed| parsed.seconds_left < DAY)
                    {
                        return Err(format!("the saved {name} has run out"));
                    }
                    files.extend(self.get(present.path.with_extension("key")));
                    files.push(saved);
                }
                _ => {}
            }
        }
        Ok(files)
    }
}
