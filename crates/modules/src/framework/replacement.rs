//! Replaces a file atomically: a failed validation, a full disk or a kill leaves the old one whole.

use std::fs::{self, File, FileTimes, Permissions};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use super::lock::Locks;
use super::mode::umask;
use super::{
    Attributes, Differences, Failure, Node, Output, Program, Result, scratch_folder, selinux,
};
use crate::sys::{Staged, finish_writing, path, split_words, sync_folder};
use crate::value::bytes::IntoBytes;
use crate::value::zone;

/// New content for a path. The file keeps its owner, mode and extended attributes unless others
/// are asked for. A link at the path is itself replaced; [`path::resolve`] it first to keep it.
#[must_use]
pub struct Replacement<'a> {
    path: &'a Path,
    attributes: Option<&'a Attributes>,
    validate: Option<&'a str>,
    backup: bool,
    durable: bool,
}

impl<'a> Replacement<'a> {
    pub fn new(path: &'a (impl AsRef<Path> + ?Sized)) -> Self {
        Self {
            path: path.as_ref(),
            attributes: None,
            validate: None,
            backup: false,
            durable: false,
        }
    }

    /// The new file has these from the moment it appears.
    pub fn attributes(self, attributes: &'a Attributes) -> Self {
        Self { attributes: Some(attributes), ..self }
    }

    /// A command that must accept the new content, with `%s` for the name of a copy of it.
    pub fn validate(self, command: Option<&'a str>) -> Self {
        Self { validate: command.filter(|command| !command.is_empty()), ..self }
    }

    pub fn backup(self, backup: bool) -> Self {
        Self { backup, ..self }
    }

    /// The file is on disk under its name when the write returns. Otherwise a loss of power may
    /// leave the old content, or a new file empty.
    pub fn durable(self) -> Self {
        Self { durable: true, ..self }
    }

    /// Gives the backup's path, if one was made.
    pub fn write(self, node: &Node, content: impl IntoBytes) -> Result<Option<PathBuf>> {
        let content = content.into_bytes();
        self.write_with(node, &mut |file| file.write_all(&content))
    }

    /// As [`Replacement::write`], for content that is streamed.
    pub fn write_with(
        self,
        node: &Node,
        fill: &mut dyn FnMut(&mut File) -> io::Result<()>,
    ) -> Result<Option<PathBuf>> {
        let mut staged = self.stage()?;
        fill(staged.file()).map_err(|error| Failure::at("write", self.path, error))?;
        Ok(self.commit(node, staged)?.backup)
    }

    /// An empty private file for the new content. Dropping it leaves nothing behind.
    pub fn stage(&self) -> Result<Staged> {
        let folder = path::folder_of(self.path);
        let staged = match Staged::within(folder) {
            Err(_) if self.may_write_in_place() => Staged::within(&std::env::temp_dir()),
            other => other,
        };
        staged.map_err(|error| {
            let what = match error.kind() {
                ErrorKind::NotFound => "does not exist",
                _ => "is not writable by the current user",
            };
            Failure::because(
                format!("The destination directory ({}) {what}", folder.display()),
                error.kind(),
            )
        })
    }

    /// Validates the staged content and puts it in place.
    pub fn commit(self, node: &Node, mut staged: Staged) -> Result<Replaced> {
        let failed = |error| Failure::at("write", self.path, error);
        let validation =
            self.validate.map(|command| self.check(node, command, staged.file())).transpose()?;
        // An edit that read the old content must not undo this write.
        let _lock = Locks::take(&[self.path])?;
        let old = self.path.metadata().ok();
        let replaced = old.as_ref().filter(|_| !self.path.is_symlink());
        let mut adjusted = self.give_attributes(node, staged.file(), replaced)?;
        if self.durable {
            staged.file().sync_all().map_err(failed)?;
        } else if replaced.is_some() {
            staged.file().sync_data().map_err(failed)?;
        }
        let staged = staged.named().map_err(failed)?;
        let backup = if self.backup && old.is_some() { Some(back_up(self.path)?) } else { None };
        let is_in_place = match finish_writing(staged).persist(self.path) {
            Ok(_) => false,
            Err(mut refusal) if self.may_write_in_place() => {
                let mut file = File::create(self.path).map_err(failed)?;
                copy_whole(refusal.file.as_file_mut(), &mut file).map_err(failed)?;
                if self.durable {
                    file.sync_all().map_err(failed)?;
                }
                true
            }
            Err(refusal) => return Err(Failure::at("replace", self.path, refusal.error)),
        };
        if self.durable {
            sync_folder(path::folder_of(self.path)).map_err(failed)?;
        }
        if let Some(wanted) = self.attributes.filter(|all| is_in_place || all.attributes.is_some())
        {
            adjusted.extend(wanted.enforce(node, self.path)?);
        }
        Ok(Replaced { backup, adjusted, validation })
    }

    /// Makes an empty file, unless there is one by now. Gives the attributes that it would not
    /// otherwise have had.
    pub fn create_empty(self, node: &Node, mut staged: Staged) -> Result<Differences> {
        let failed = |error| Failure::at("create", self.path, error);
        let adjusted = self.give_attributes(node, staged.file(), None)?;
        match staged.named().map_err(failed)?.persist_noclobber(self.path) {
            Ok(_) => Ok(adjusted),
            Err(refusal) if refusal.error.kind() == ErrorKind::AlreadyExists => {
                Ok(Differences::default())
            }
            Err(refusal) => Err(failed(refusal.error)),
        }
    }

    fn may_write_in_place(&self) -> bool {
        self.attributes.is_some_and(|attributes| attributes.unsafe_writes)
    }

    /// First those of the file that it replaces, or of any new file, and then the wanted ones. The
    /// file must still be staged, so that nobody can open it in between.
    fn give_attributes(
        &self,
        node: &Node,
        file: &File,
        replaced: Option<&fs::Metadata>,
    ) -> Result<Differences> {
        let started = match replaced {
            Some(old) => inherit(self.path, old, file),
            None => self.start_afresh(node, file),
        };
        started.map_err(|error| Failure::at("write", self.path, error))?;
        let prepared = self.attributes.map(|wanted| wanted.prepare(node, file, self.path));
        Ok(prepared.transpose()?.unwrap_or_default())
    }

    fn start_afresh(&self, node: &Node, file: &File) -> io::Result<()> {
        if let Some(label) = selinux::default_label(node, self.path)
            && selinux::can_be_labelled(path::folder_of(self.path))
        {
            selinux::set_label_of_open(file, &label)?;
        }
        unless_forbidden(file.set_permissions(Permissions::from_mode(0o666 & !umask())))
    }

    /// The command sees a copy outside the destination's folder, with the destination's extension.
    fn check(&self, node: &Node, command: &str, content: &mut File) -> Result<Output> {
        require_placeholder(command)?;
        let failed = |error| Failure::at("validate", self.path, error);
        let folder = scratch_folder(node).map_err(failed)?;
        let copy =
            folder.path().join("source").with_extension(self.path.extension().unwrap_or_default());
        let mut file = File::create(&copy).map_err(failed)?;
        copy_whole(content, &mut file).map_err(failed)?;
        if let Some(attributes) = self.attributes {
            attributes.prepare(node, &file, self.path)?;
        }
        drop(file);
        let parts = command.split("%%").map(|part| part.replace("%s", &copy.to_string_lossy()));
        let words = split_words(&parts.collect::<Vec<_>>().join("%"))?;
        let mut words = words.iter().map(|word| node.expand(word));
        let validator = Program::new(node, node.command(words.next().unwrap_or_default()));
        let output = validator.args(words).output()?;
        if output.succeeded() {
            return Ok(output);
        }
        Err(Failure::new(VALIDATION_FAILED)
            .with("exit_status", output.rc)
            .with("stdout", output.stdout)
            .with("stderr", output.stderr))
    }
}

pub const VALIDATION_FAILED: &str = "failed to validate";

fn require_placeholder(command: &str) -> Result<()> {
    if command.contains("%s") {
        return Ok(());
    }
    Err(Failure::new(format!("validate must contain %s: {command}")))
}

pub struct Replaced {
    pub backup: Option<PathBuf>,
    /// The attributes that the file would not otherwise have had.
    pub adjusted: Differences,
    pub validation: Option<Output>,
}

fn copy_whole(from: &mut File, to: &mut File) -> io::Result<()> {
    from.rewind()?;
    io::copy(from, to).map(drop)
}

/// A user who may write a folder may replace files in it that they could not have created.
fn unless_forbidden(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(error) if error.raw_os_error() == Some(libc::EPERM) => Ok(()),
        other => other,
    }
}

fn inherit(old_path: &Path, old: &fs::Metadata, new: &File) -> io::Result<()> {
    use xattr::FileExt;
    unless_forbidden(fchown(new, Some(old.uid()), Some(old.gid())))?;
    for name in xattr::list_deref(old_path).into_iter().flatten() {
        if let Ok(Some(value)) = xattr::get_deref(old_path, &name) {
            match new.set_xattr(&name, &value) {
                Err(error) if error.kind() == ErrorKind::StorageFull => return Err(error),
                // Some belong to the kernel, and not every file system takes every kind.
                _ => {}
            }
        }
    }
    unless_forbidden(new.set_permissions(old.permissions()))
}

/// Copies a file to `NAME.PID.DATE@TIME~` beside it, with its owner, mode and times. The copy is
/// on disk when this returns.
pub fn back_up(path: &Path) -> Result<PathBuf> {
    let copy = || -> io::Result<PathBuf> {
        let time = zone::now().strftime("%Y-%m-%d@%H:%M:%S").to_string();
        let mut source = File::open(path)?;
        let old = source.metadata()?;
        // One agent makes many backups in a second, so the number counts up to a free name.
        let mut number = std::process::id();
        let (name, mut backup) = loop {
            let name = path.with_added_extension(format!("{number}.{time}~"));
            match File::options().write(true).create_new(true).mode(0o600).open(&name) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                opened => break (name, opened?),
            }
        };
        let times = FileTimes::new().set_accessed(old.accessed()?).set_modified(old.modified()?);
        io::copy(&mut source, &mut backup)
            .and_then(|_| backup.set_times(times))
            .and_then(|()| inherit(path, &old, &backup))
            .and_then(|()| backup.sync_all())
            .and_then(|()| sync_folder(path::folder_of(path)))
            .inspect_err(|_| _ = fs::remove_file(&name))?;
        Ok(name)
    };
    copy().map_err(|error| {
        Failure::because(format!("Could not make backup of {}", path.display()), error)
    })
}
