//! The ownership, permissions, label and flags that every file-writing module takes.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use serde::Deserialize;

use super::mode::{BAD_MODE, PERMISSION_BITS, octal};
use super::target::Target;
use super::{Failure, Mode, Node, Result, selinux};
use crate::sys::{accounts, os_error};
use crate::value::{Map, Value};

/// Who owns a file and who may use it. What is left out stays as it is.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Attributes {
    /// The owner's name or number.
    pub owner: Option<String>,
    /// The group's name or number.
    pub group: Option<String>,
    /// Permissions, as quoted octal (`'0644'`) or as `chmod` clauses (`u=rw,go=r`).
    pub mode: Option<Mode>,
    /// The SELinux user. Here and in the next three, `_default` takes the policy's.
    pub seuser: Option<String>,
    /// The SELinux role.
    pub serole: Option<String>,
    /// The SELinux type.
    pub setype: Option<String>,
    /// The SELinux level.
    pub selevel: Option<String>,
    /// Flags as `chattr` takes them: `+i` adds, `-i` removes, and bare letters replace them all.
    #[serde(alias = "attr")]
    pub attributes: Option<String>,
    /// Write in place when the file cannot be replaced atomically, as when it is a mount point.
    #[serde(default)]
    pub unsafe_writes: bool,
}

/// The attributes that differ, in the shape that `--diff` shows.
#[derive(Debug, Default)]
pub struct Differences {
    pub before: Map,
    pub after: Map,
}

impl Differences {
    pub fn is_empty(&self) -> bool {
        self.after.is_empty()
    }

    pub fn extend(&mut self, more: Self) {
        self.before.extend(more.before);
        self.after.extend(more.after);
    }

    pub fn into_diff(self) -> Map {
        Map::new().with("before", self.before).with("after", self.after)
    }

    pub fn note(&mut self, name: &str, before: impl Into<Value>, after: impl Into<Value>) {
        self.before.insert(name, before);
        self.after.insert(name, after);
    }
}

impl Attributes {
    pub fn with_mode(bits: u32) -> Self {
        Self { mode: Some(Mode::Bits(bits)), ..Self::default() }
    }

    /// Whether the task asks for any attribute.
    pub fn are_given(&self) -> bool {
        let texts = [&self.owner, &self.group, &self.attributes];
        self.mode.is_some()
            || texts.iter().any(|text| text.is_some())
            || self.label_parts().iter().any(Option::is_some)
    }

    /// What [`Attributes::enforce`] would change on a file that exists. A link is not followed.
    pub fn differences(&self, node: &Node, path: &Path) -> Result<Differences> {
        self.compare(
            &Subject { node, target: Target::Named(path), shown: path, may_change: false },
            true,
        )
    }

    /// Gives a file these attributes, and says what it changed. A link is not followed.
    pub fn enforce(&self, node: &Node, path: &Path) -> Result<Differences> {
        self.compare(
            &Subject { node, target: Target::Named(path), shown: path, may_change: true },
            true,
        )
    }

    /// Prepares a file that will be renamed to `destination`. Flags could forbid that, so they wait.
    pub(super) fn prepare(
        &self,
        node: &Node,
        file: &File,
        destination: &Path,
    ) -> Result<Differences> {
        self.compare(
            &Subject { node, target: Target::Open(file), shown: destination, may_change: true },
            false,
        )
    }

    /// Fails as [`Attributes::enforce`] would for an unknown owner or group.
    pub fn ids(&self, path: &Path) -> Result<(Option<u32>, Option<u32>)> {
        let look_up = |name: &Option<String>, find: fn(&str) -> Option<u32>, complaint: &str| {
            let unknown = |name| Failure::new(format!("{complaint} {name}")).with("path", path);
            name.as_deref().map(|name| find(name).ok_or_else(|| unknown(name))).transpose()
        };
        Ok((
            look_up(&self.owner, accounts::uid_of, "chown failed: failed to look up user")?,
            look_up(&self.group, accounts::gid_of, "chgrp failed: failed to look up group")?,
        ))
    }

    /// The same attributes, with names looked up once for use on many files.
    pub fn with_numeric_ids(&self) -> Self {
        let Ok((uid, gid)) = self.ids(Path::new("")) else { return self.clone() };
        let [owner, group] = [uid, gid].map(|id| id.map(|id| id.to_string()));
        Self { owner, group, ..self.clone() }
    }

    fn label_parts(&self) -> [Option<&str>; 4] {
        [&self.seuser, &self.serole, &self.setype, &self.selevel].map(Option::as_deref)
    }

    fn compare(&self, subject: &Subject<'_>, with_flags: bool) -> Result<Differences> {
        let mut found = Differences::default();
        if !self.are_given() {
            return Ok(found);
        }
        let ids = self.ids(subject.shown)?;
        subject.label(self.label_parts(), &mut found)?;
        subject.ownership(ids, &mut found)?;
        // After the ownership, since a change of owner clears the set-id bits.
        if let Some(mode) = &self.mode {
            subject.mode(mode, &mut found)?;
        }
        if with_flags && let Some(flags) = &self.attributes {
            subject.flags(flags, &mut found)?;
        }
        Ok(found)
    }
}

struct Subject<'a> {
    node: &'a Node<'a>,
    target: Target<'a>,
    /// The path that the user knows the file by.
    shown: &'a Path,
    may_change: bool,
}

impl Subject<'_> {
    fn failed(&self, what: &str, cause: impl std::fmt::Display) -> Failure {
        Failure::because(what, cause).with("path", self.shown)
    }

    fn change(&self, what: &str, act: impl FnOnce() -> std::io::Result<()>) -> Result<()> {
        if !self.may_change {
            return Ok(());
        }
        act().map_err(|error| self.failed(what, os_error(&error, self.shown)))
    }

    fn metadata(&self) -> Result<fs::Metadata> {
        self.target.metadata().map_err(|error| Failure::at("read", self.shown, error))
    }

    fn label(&self, parts: [Option<&str>; 4], found: &mut Differences) -> Result<()> {
        if parts.iter().all(Option::is_none) {
            return Ok(());
        }
        let Some(current) = self.target.label() else { return Ok(()) };
        let mut default = None;
        if parts.contains(&Some("_default")) {
            default = selinux::default_label(self.node, self.shown);
        }
        let wanted = selinux::merge(&current, parts, default.as_deref());
        if wanted == current || !selinux::can_be_labelled(self.shown) {
            return Ok(());
        }
        let listed = |label: &str| label.splitn(4, ':').collect::<Value>();
        found.note("secontext", listed(&current), listed(&wanted));
        self.change("invalid selinux context", || self.target.set_label(&wanted))
    }

    fn ownership(&self, ids: (Option<u32>, Option<u32>), found: &mut Differences) -> Result<()> {
        let file = self.metadata()?;
        if let Some(uid) = ids.0.filter(|uid| *uid != file.uid()) {
            found.note("owner", file.uid(), uid);
            self.change("chown failed", || self.target.set_owner(Some(uid), None))?;
        }
        if let Some(gid) = ids.1.filter(|gid| *gid != file.gid()) {
            found.note("group", file.gid(), gid);
            self.change("chgrp failed", || self.target.set_owner(None, Some(gid)))?;
        }
        Ok(())
    }

    fn mode(&self, mode: &Mode, found: &mut Differences) -> Result<()> {
        let file = self.metadata()?;
        let wanted = mode.resolve(file.mode(), file.is_dir());
        let wanted = wanted.ok_or_else(|| Failure::new(BAD_MODE).with("path", self.shown))?;
        // Linux has no permissions on links.
        if file.is_symlink() || wanted == file.mode() & PERMISSION_BITS {
            return Ok(());
        }
        found.note("mode", octal(file.mode()), octal(wanted));
        self.change("chmod failed", || self.target.set_mode(wanted))
    }

    /// As Ansible does, this counts any `+` or `-` as a change unless the flags are exactly those
    /// added, so that the same handlers run.
    fn flags(&self, request: &str, found: &mut Differences) -> Result<()> {
        let letters = request.trim_start_matches(['+', '-', '=']);
        let operator = request.chars().next().filter(|c| "+-".contains(*c)).unwrap_or('=');
        let current = file_flags(self.node, self.shown, false).map(|flags| flags.letters);
        if letters.is_empty() || operator != '-' && current.as_deref() == Some(letters) {
            return Ok(());
        }
        let chattr = self.node.program("chattr")?;
        let request = format!("{operator}{letters}");
        found.note("attributes", current, &request);
        if self.may_change {
            let output = chattr.arg(request).arg(Path::new(".").join(self.shown)).output()?;
            if !output.succeeded() || !output.stderr.is_empty() {
                let failure = Failure::new("chattr failed").with("path", self.shown);
                return Err(failure.with("details", output.complaint()));
            }
        }
        Ok(())
    }
}

/// What `lsattr` says of a file.
#[derive(Default)]
pub struct Flags {
    pub version: Option<String>,
    pub letters: String,
}

pub fn file_flags(node: &Node, path: &Path, with_version: bool) -> Option<Flags> {
    let lsattr = node.program("lsattr").ok()?.arg(if with_version { "-vd" } else { "-d" });
    let output = lsattr.arg("--").arg(path).run().ok()?;
    let mut words = output.stdout.split_whitespace();
    let version = if with_version { Some(words.next()?.to_owned()) } else { None };
    Some(Flags { version, letters: words.next()?.replace('-', "") })
}

/// Adds the owner, mode, size and kind of the file that a result names as its `path` or `dest`.
/// Ansible does so for every module.
pub(super) fn describe_named_file(result: &mut Map) {
    let Some(path) = result.get("path").or(result.get("dest")).and_then(Value::as_str) else {
        return;
    };
    let path = Path::new(path).to_owned();
    let (true, Ok(file)) = (path.exists(), path.symlink_metadata()) else { return };
    let owner = accounts::user_by_id(file.uid()).map(|user| user.name);
    let group = accounts::group_by_id(file.gid()).map(|group| group.name);
    result.insert("uid", file.uid());
    result.insert("gid", file.gid());
    result.insert("owner", owner.unwrap_or_else(|| file.uid().to_string()));
    result.insert("group", group.unwrap_or_else(|| file.gid().to_string()));
    result.insert("mode", octal(file.mode()));
    result.insert("state", state_name(&file));
    result.extend(selinux::label(&path).map(|label| ("secontext", label)));
    result.insert("size", file.size());
}

/// A file's kind as the `file` module's `state` names it.
fn state_name(file: &fs::Metadata) -> &'static str {
    match file {
        _ if file.is_symlink() => "link",
        _ if file.is_dir() => "directory",
        _ if file.nlink() > 1 => "hard",
        _ => "file",
    }
}
