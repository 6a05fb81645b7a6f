//! What there is to copy, on the controller or on the node.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use crate::files::tree;
use crate::sys::Algorithm;
use crate::{Failure, Node, PERMISSION_BITS, Result, work_folder};

/// One file, folder or link of a source.
#[derive(Clone, Serialize, Deserialize)]
pub struct Item {
    pub kind: Kind,
    /// Where it goes, below the destination.
    pub name: PathBuf,
    /// Where it is; for a link, what it points to.
    pub origin: PathBuf,
    pub mode: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    File,
    Folder,
    Link,
}

impl Item {
    pub fn file(path: &Path) -> Result<Self> {
        let file = path.metadata().map_err(|error| Failure::at("read", path, error))?;
        let name = path.file_name().unwrap_or_default().into();
        Ok(Self {
            kind: Kind::File,
            name,
            origin: path.to_owned(),
            mode: file.mode() & PERMISSION_BITS,
        })
    }

    /// All that is in a folder, named below `prefix`. A link that is followed gives what it points
    /// to, unless it is broken or leads back to a folder above itself.
    pub fn contents(folder: &Path, prefix: &Path, follow_links: bool) -> Result<Vec<Self>> {
        let mut walk = Walk { follow_links, above: Vec::new(), items: Vec::new() };
        walk.enter(folder, prefix)?;
        Ok(walk.items)
    }
}

struct Walk {
    follow_links: bool,
    above: Vec<(u64, u64)>,
    items: Vec<Item>,
}

impl Walk {
    fn enter(&mut self, folder: &Path, prefix: &Path) -> Result<()> {
        let unreadable = |error| Failure::at("read", folder, error);
        self.above.push(tree::identity(&folder.metadata().map_err(unreadable)?));
        for origin in tree::entries(folder).map_err(unreadable)? {
            let name = prefix.join(origin.file_name().unwrap_or_default());
            let target =
                origin.metadata().ok().filter(|file| !self.above.contains(&tree::identity(file)));
            if let Ok(origin) = origin.read_link()
                && (!self.follow_links || target.is_none())
            {
                self.items.push(Item { kind: Kind::Link, name, origin, mode: 0 });
                continue;
            }
            match target {
                Some(file) if file.is_dir() => {
                    self.items.push(Item {
                        kind: Kind::Folder,
                        name: name.clone(),
                        ..Item::file(&origin)?
                    });
                    self.enter(&origin, &name)?;
                }
                Some(file) if file.is_file() => {
                    self.items.push(Item { name, ..Item::file(&origin)? })
                }
                _ => return Err(not_a_file(&origin)),
            }
        }
        self.above.pop();
        Ok(())
    }
}

pub fn not_a_file(path: &Path) -> Failure {
    Failure::new(format!("Cannot copy invalid source '{}': not a file", path.display()))
}

/// The bytes of one file.
pub struct Content {
    location: Location,
    pub size: u64,
    pub sha1: String,
}

enum Location {
    Offer(usize),
    Node(PathBuf),
}

impl Content {
    pub fn offered(node: &Node, index: usize) -> Result<Self> {
        let offer = node
            .job()
            .offers
            .get(index)
            .ok_or(Failure::new("the controller offered no content"))?;
        Ok(Self { location: Location::Offer(index), size: offer.size, sha1: offer.sha1.clone() })
    }

    pub fn on_node(path: &Path) -> Result<Self> {
        let unreadable = |_| Failure::new(format!("Source {} not readable", path.display()));
        let (size, sha1) =
            (path.metadata().map_err(unreadable)?.len(), Algorithm::Sha1.of_file(path));
        Ok(Self {
            location: Location::Node(path.to_owned()),
            size,
            sha1: sha1.map_err(unreadable)?,
        })
    }

    pub fn offer(&self) -> Option<usize> {
        if let Location::Offer(index) = self.location { Some(index) } else { None }
    }

    pub fn is_at(&self, path: &Path) -> bool {
        let is_offer = matches!(self.location, Location::Offer(_));
        // Files under /proc misstate their size.
        path.metadata().is_ok_and(|file| file.is_file() && (file.len() == self.size || !is_offer))
            && Algorithm::Sha1.of_file(path).is_ok_and(|sha1| sha1 == self.sha1)
    }

    /// Puts the content in a file that lasts as long as the folder that comes with it.
    pub fn store(&self, node: &Node, name: impl AsRef<Path>) -> Result<(PathBuf, TempDir)> {
        store(node, name.as_ref(), &mut |file| self.write_to(node, file))
    }

    pub fn write_to(&self, node: &Node, into: &mut dyn Write) -> io::Result<()> {
        match &self.location {
            Location::Node(path) => io::copy(&mut File::open(path)?, into).map(drop),
            Location::Offer(index) => node.channel().receive(*index, into),
        }
    }
}

pub fn store(
    node: &Node,
    name: &Path,
    fill: &mut dyn FnMut(&mut File) -> io::Result<()>,
) -> Result<(PathBuf, TempDir)> {
    let failed = |error| Failure::at("store", name, error);
    let folder = work_folder(node).map_err(failed)?;
    let path = folder.path().join(name);
    File::create(&path).and_then(|mut file| fill(&mut file)).map_err(failed)?;
    Ok((path, folder))
}
