use std::convert::Infallible;
use std::fs::Metadata;
use std::io::ErrorKind;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;

use nix::unistd::{AccessFlags, access};
use serde::Deserialize;

use crate::sys::{Algorithm, accounts, error_text, path};
use crate::value::{Map, Value};
use crate::{
    Failure, Module, Node, NodePath, PERMISSION_BITS, Plan, Report, Result, file_flags, selinux,
    yes,
};

/// Describe a file.
///
/// Returns `stat`, with `exists` and, if it does, the file's kind (`isreg`, `isdir`, `islnk`),
/// `mode`, `size`, owner, times and `checksum`.
///
/// ```yaml
/// - stat: { path: /etc/kubernetes/admin.conf }
///   register: admin_conf
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stat {
    /// The file to describe.
    #[serde(alias = "dest", alias = "name")]
    path: NodePath,
    /// Describe what a link points to, not the link.
    #[serde(default)]
    follow: bool,
    /// Return the `checksum` of a regular file.
    #[serde(default = "yes")]
    get_checksum: bool,
    /// The kind of checksum.
    #[serde(default, alias = "checksum", alias = "checksum_algo")]
    checksum_algorithm: Algorithm,
    /// Return `mimetype` and `charset`, if the node has `file`.
    #[serde(default = "yes", alias = "mime", alias = "mime_type", alias = "mime-type")]
    get_mime: bool,
    /// Return the flags that `lsattr` shows, if the node has it.
    #[serde(default = "yes", alias = "attr", alias = "attributes")]
    get_attributes: bool,
    /// Return the four parts of the SELinux label as `selinux_context`.
    #[serde(default)]
    get_selinux_context: bool,
}

#[rustfmt::skip]
const PERMISSIONS: [(&str, u32); 11] = [
    ("wusr", 0o200), ("rusr", 0o400), ("xusr", 0o100), ("wgrp", 0o020), ("rgrp", 0o040),
    ("xgrp", 0o010), ("woth", 0o002), ("roth", 0o004), ("xoth", 0o001), ("isuid", 0o4000),
    ("isgid", 0o2000),
];

#[rustfmt::skip]
const FLAG_NAMES: [(char, &str); 20] = [
    ('A', "noatime"), ('a', "append"), ('c', "compressed"), ('C', "nocow"), ('d', "nodump"),
    ('D', "dirsync"), ('e', "extents"), ('E', "encrypted"), ('h', "blocksize"), ('i', "immutable"),
    ('I', "indexed"), ('j', "journalled"), ('N', "inline"), ('s', "zero"), ('S', "synchronous"),
    ('t', "notail"), ('T', "blockroot"), ('u', "undelete"), ('X', "compressedraw"),
    ('Z', "compresseddirty"),
];

impl Module for Stat {
    type Step = Infallible;

    fn plan(&self, node: &Node) -> Result<Plan<Infallible>> {
        let file = if self.follow { self.path.metadata() } else { self.path.symlink_metadata() };
        let stat = match file {
            Ok(file) => self.examine(node, &file)?,
            Err(error) if error.kind() == ErrorKind::NotFound => Map::new().with("exists", false),
            Err(error) => return Err(Failure::new(error_text(&error))),
        };
        Ok(Plan::unchanged(Report::new().with("stat", stat)))
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }
}

impl Stat {
    fn examine(&self, node: &Node, file: &Metadata) -> Result<Map> {
        let path = &*self.path;
        let may = |wanted| access(path, wanted).is_ok();
        let mut stat = Map::new().with("exists", true);
        stat.extend(describe(path, file));
        stat.insert("blocks", file.blocks());
        stat.insert("block_size", file.blksize());
        stat.insert("device_type", file.rdev());
        stat.insert("readable", may(AccessFlags::R_OK));
        stat.insert("writeable", may(AccessFlags::W_OK));
        stat.insert("executable", may(AccessFlags::X_OK));
        if file.is_symlink() {
            stat.insert("lnk_source", path::resolve(path));
            stat.insert("lnk_target", path.read_link().ok());
        }
        stat.extend(accounts::user_by_id(file.uid()).map(|user| ("pw_name", user.name)));
        stat.extend(accounts::group_by_id(file.gid()).map(|group| ("gr_name", group.name)));
        if self.get_checksum && file.is_file() && may(AccessFlags::R_OK) {
            let checksum = self.checksum_algorithm.of_file(path);
            stat.insert("checksum", checksum.map_err(|error| Failure::at("read", path, error))?);
        }
        if self.get_mime {
            let (kind, charset) = mime(node, path).unwrap_or(("unknown".into(), "unknown".into()));
            stat.extend([("mimetype", kind), ("charset", charset)]);
        }
        if self.get_attributes {
            let flags = file_flags(node, path, true).unwrap_or_default();
            let name = |letter| FLAG_NAMES.iter().find(|(known, _)| *known == letter);
            let names = flags.letters.chars().filter_map(name).map(|(_, name)| *name);
            stat.insert("version", flags.version);
            stat.insert("attributes", names.collect::<Value>());
            stat.insert("attr_flags", flags.letters);
        }
        if self.get_selinux_context {
            let label = selinux::is_enabled().then(|| selinux::label(path)).flatten();
            let parts = label.map(|label| label.splitn(4, ':').collect::<Value>());
            stat.insert("selinux_context", parts.unwrap_or_else(|| vec![Value::Null; 3].into()));
        }
        Ok(stat)
    }
}

/// The fields that `stat` and `find` both give.
pub fn describe(path: &Path, file: &Metadata) -> Map {
    let kind = file.file_type();
    let mut fields = Map::new().with("path", path);
    fields.insert("mode", format!("{:04o}", file.mode() & PERMISSION_BITS));
    fields.extend([
        ("isdir", kind.is_dir()),
        ("ischr", kind.is_char_device()),
        ("isblk", kind.is_block_device()),
        ("isreg", kind.is_file()),
        ("isfifo", kind.is_fifo()),
        ("islnk", kind.is_symlink()),
        ("issock", kind.is_socket()),
    ]);
    fields.extend([("uid", file.uid()), ("gid", file.gid())]);
    fields.extend([
        ("size", file.size()),
        ("inode", file.ino()),
        ("dev", file.dev()),
        ("nlink", file.nlink()),
    ]);
    fields.extend([
        ("atime", seconds(file.atime(), file.atime_nsec())),
        ("mtime", seconds(file.mtime(), file.mtime_nsec())),
        ("ctime", seconds(file.ctime(), file.ctime_nsec())),
    ]);
    fields.extend(PERMISSIONS.map(|(name, bit)| (name, file.mode() & bit != 0)));
    fields
}

pub fn seconds(whole: i64, nanoseconds: i64) -> f64 {
    whole as f64 + nanoseconds as f64 * 1e-9
}

fn mime(node: &Node, path: &Path) -> Option<(String, String)> {
    let file = node.program("file").ok()?.args(["--brief", "--mime-type", "--mime-encoding", "--"]);
    let answer = file.arg(path).run().ok()?.stdout;
    let (kind, charset) = answer.trim().split_once("; charset=")?;
    Some((kind.to_owned(), charset.to_owned()))
}
