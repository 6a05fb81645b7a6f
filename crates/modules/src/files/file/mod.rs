mod links;
pub mod times;

use std::collections::HashSet;
use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use self::times::{Time, Times, Wanted};
use super::tree;
use crate::sys::{Staged, os_error, path};
use crate::value::{Map, Value};
use crate::{
    Attributes, Differences, Failure, FileEffect, Module, Node, NodePath, Plan, Replacement,
    Report, Result, Traits, yes,
};

/// Create or remove a folder, a link or an empty file, or set a file's attributes.
///
/// ```yaml
/// - file: { path: /etc/kubernetes/pki, state: directory, owner: root, mode: "0700" }
/// - file: { src: /opt/kube/kubectl, dest: /usr/local/bin/kubectl, state: link }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct File {
    /// The file, folder or link.
    #[serde(alias = "dest", alias = "name")]
    path: NodePath,
    /// What the path must be; by default what it is now. `file` creates nothing, `touch` does, and
    /// `absent` removes a folder with all that is in it.
    state: Option<State>,
    /// What a `link` or `hard` link points to.
    src: Option<NodePath>,
    /// Set the attributes of everything in the folder too.
    #[serde(default)]
    recurse: bool,
    /// Link even if `src` is missing, or a file or an empty folder is in the way.
    #[serde(default)]
    force: bool,
    /// Set the attributes of what a link points to, not of the link.
    #[serde(default = "yes")]
    follow: bool,
    #[serde(rename = "*times")]
    times: Times,
    #[serde(rename = "*attributes")]
    attributes: Attributes,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Absent,
    Directory,
    File,
    Hard,
    Link,
    Touch,
}

impl State {
    fn of(path: &Path) -> Self {
        match path.symlink_metadata() {
            Ok(file) if file.is_symlink() => Self::Link,
            Ok(file) if file.is_dir() => Self::Directory,
            Ok(file) if file.nlink() > 1 => Self::Hard,
            Ok(_) => Self::File,
            Err(_) => Self::Absent,
        }
    }

    fn name(self) -> &'static str {
        ["absent", "directory", "file", "hard", "link", "touch"][self as usize]
    }
}

pub enum Step {
    Remove,
    CreateFile,
    CreateFolder,
    Symlink(PathBuf),
    HardLink(PathBuf),
    /// Set attributes and times.
    Settle,
    SettleContents,
}

impl Module for File {
    const TRAITS: Traits = Traits {
        exact_check_mode: true,
        file_effect: |_| Some(FileEffect::SetsState),
        ..Traits::NONE
    };

    type Step = (PathBuf, Step);

    fn edited_files(&self, _node: &Node) -> Vec<PathBuf> {
        vec![self.path.to_path_buf()]
    }

    fn plan(&self, node: &Node) -> Result<Plan<Self::Step>> {
        let (path, state) = self.goal()?;
        let current = State::of(&path);
        let mut diff = Differences::default();
        diff.note("path", &path, &path);
        if current != state && !(state == State::File && current == State::Hard) {
            diff.note("state", current.name(), state.name());
        }
        let creation = self.plan_creation(&path, state, current, &mut diff)?;
        let mut report = match state {
            State::Absent => Report::new().with("path", &path).with("state", "absent"),
            State::Directory | State::File => Report::new().with("path", &path),
            State::Touch => Report::new().with("dest", &path),
            State::Link | State::Hard => {
                let src = self.src.as_ref().map(|src| src.to_path_buf());
                Report::new().with("dest", &path).with("src", src.or_else(|| path.read_link().ok()))
            }
        };
        let steps = match creation {
            None if state == State::Absent => return Ok(Plan::unchanged(report)),
            Some(Step::Remove) if node.job().diff && current == State::Directory => {
                diff.before.insert("path_content", listing(&path));
                vec![Step::Remove]
            }
            Some(step @ (Step::Remove | Step::CreateFolder | Step::CreateFile)) => vec![step],
            Some(step) => vec![step, Step::Settle],
            None => self.plan_settling(node, &path, &mut diff)?,
        };
        if state != State::Absent {
            self.settler(node, false)?;
            if let Err(unknown) = self.attributes.ids(&path) {
                report.warn(unknown.message);
            }
        }
        report.set("diff", diff.into_diff());
        Ok(Plan::new(steps.into_iter().map(|step| (path.clone(), step)).collect(), report))
    }

    fn apply(&self, (path, step): Self::Step, node: &Node, report: &mut Report) -> Result<()> {
        if let Step::Remove = step {
            return remove(&path);
        }
        // An unknown owner must not leave a new file with the wrong one.
        self.attributes.ids(&path)?;
        let settler = self.settler(node, true)?;
        let mut settle = |path: &Path| settler.settle(path).map(|found| extend_diff(report, found));
        match step {
            Step::CreateFile => {
                let mut adjusted = create(node, &path, &self.attributes)?;
                adjusted.extend(settler.settle(&path).inspect_err(|_| _ = fs::remove_file(&path))?);
                extend_diff(report, adjusted);
                Ok(())
            }
            Step::CreateFolder => tree::make_folders(&path, &mut settle),
            Step::Symlink(target) => tree::place_link(&path, &|at| symlink(&target, at)),
            Step::HardLink(target) => tree::place_link(&path, &|at| fs::hard_link(&target, at)),
            Step::Settle if self.is_dangling(&path) => Ok(()),
            Step::Settle => settle(&self.subject(&path)),
            Step::SettleContents => settler.settle_contents(&path, &mut HashSet::new()).map(drop),
            Step::Remove => Ok(()),
        }
    }

    fn finish(&self, _node: &Node, report: &mut Report) -> Result<()> {
        if self.attributes.are_given() && self.is_dangling(&self.path) {
            report.warn("Cannot set fs attributes on a non-existent symlink target. follow should be set to False to avoid this.");
        }
        Ok(())
    }
}

impl File {
    /// The path to act on, and what it must be.
    fn goal(&self) -> Result<(PathBuf, State)> {
        let mut path = self.path.to_path_buf();
        let src = self.src.as_ref().filter(|src| !src.as_str().is_empty());
        if !matches!(self.state, Some(State::Link | State::Absent)) && path.is_dir() {
            path.extend(
                src.filter(|src| !src.as_str().ends_with('/')).and_then(|src| src.file_name()),
            );
        }
        let state = self.state.unwrap_or_else(|| match State::of(&path) {
            State::Absent if self.recurse => State::Directory,
            State::Absent => State::File,
            current => current,
        });
        let refuse = |message| Err(Failure::new(message).with("path", &path));
        match state {
            _ if self.recurse && state != State::Directory => {
                refuse("recurse option requires state to be 'directory'")
            }
            State::Link | State::Hard => Ok((path, state)),
            _ if src.is_some() => refuse("src option requires state to be 'link' or 'hard'"),
            State::File | State::Directory => Ok((self.subject(&path), state)),
            State::Absent | State::Touch => Ok((path, state)),
        }
    }

    /// The file whose attributes count.
    fn subject(&self, path: &Path) -> PathBuf {
        if self.follow && path.is_symlink() { path::resolve(path) } else { path.to_owned() }
    }

    fn is_dangling(&self, path: &Path) -> bool {
        self.follow && path.is_symlink() && !path.exists()
    }

    fn plan_creation(
        &self,
        path: &Path,
        state: State,
        current: State,
        diff: &mut Differences,
    ) -> Result<Option<Step>> {
        let (shown, found) = (path.display(), current.name());
        let refuse = |message: String| Failure::new(message).with("path", path);
        match (state, current) {
            (State::Link, _) => self.plan_symlink(path, current, diff),
            (State::Hard, _) => self.plan_hard_link(path, current, diff),
            (State::Absent, State::Absent) => Ok(None),
            (State::Absent, _) => Ok(Some(Step::Remove)),
            (State::Touch, State::Absent) => Ok(Some(Step::CreateFile)),
            (State::Directory, State::Absent) => Ok(Some(Step::CreateFolder)),
            (State::Touch, _)
            | (State::Directory, State::Directory)
            | (State::File, State::File | State::Hard) => Ok(None),
            (State::Directory, _) => Err(refuse(format!("{shown} already exists as a {found}"))),
            (State::File, _) => {
                Err(refuse(format!("file ({shown}) is {found}, cannot continue"))
                    .with("state", found))
            }
        }
    }

    fn plan_settling(&self, node: &Node, path: &Path, diff: &mut Differences) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        if self.is_dangling(path) && self.state != Some(State::Touch) {
            return Ok(steps);
        }
        let settler = self.settler(node, false)?;
        let found = settler.settle(&self.subject(path))?;
        if !found.is_empty() {
            steps.push(Step::Settle);
        }
        diff.extend(found);
        // A folder that cannot be read yet may become readable by the first step.
        if self.recurse
            && (!steps.is_empty() || settler.settle_contents(path, &mut HashSet::new())?)
        {
            steps.push(Step::SettleContents);
        }
        Ok(steps)
    }

    fn settler<'a>(&self, node: &'a Node, may_change: bool) -> Result<Settler<'a>> {
        let default = if self.state == Some(State::Touch) { Time::Now } else { Time::Preserve };
        let (attributes, times) = (self.attributes.with_numeric_ids(), self.times.wanted(default)?);
        Ok(Settler { node, attributes, times, follow: self.follow, may_change })
    }
}

/// Compares attributes and times, and sets them if it may.
struct Settler<'a> {
    node: &'a Node<'a>,
    attributes: Attributes,
    times: Wanted,
    follow: bool,
    may_change: bool,
}

impl Settler<'_> {
    fn settle(&self, path: &Path) -> Result<Differences> {
        let compare = if self.may_change { Attributes::enforce } else { Attributes::differences };
        let mut found = compare(&self.attributes, self.node, path)?;
        self.times.settle(path, self.may_change, &mut found)?;
        Ok(found)
    }

    /// Whether anything below the folder differs. `seen` ends cycles of links.
    fn settle_contents(&self, folder: &Path, seen: &mut HashSet<(u64, u64)>) -> Result<bool> {
        if !folder.metadata().is_ok_and(|file| file.is_dir() && seen.insert(tree::identity(&file)))
        {
            return Ok(false);
        }
        let mut differs = false;
        for entry in tree::entries(folder).unwrap_or_default() {
            differs |= match self.settle(&entry) {
                // Logs and caches come and go during the walk.
                Err(_) if entry.symlink_metadata().is_err() => continue,
                found => !found?.is_empty(),
            };
            if !entry.is_symlink() {
                differs |= self.settle_contents(&entry, seen)?;
            } else if self.follow && entry.exists() {
                let target = path::resolve(&entry);
                differs |= !self.settle(&target)?.is_empty();
                differs |= self.settle_contents(&target, seen)?;
            }
            if differs && !self.may_change {
                break;
            }
        }
        Ok(differs)
    }
}

/// Gives the attributes that the file has had from the start.
fn create(node: &Node, path: &Path, attributes: &Attributes) -> Result<Differences> {
    let replacement = Replacement::new(path).attributes(attributes);
    // Without a mode, the folder's default ACL decides. If staging fails, `open` says why.
    if attributes.mode.is_some()
        && !path.is_symlink()
        && let Ok(staged) = Staged::within(path::folder_of(path))
    {
        return replacement.create_empty(node, staged);
    }
    let created = fs::File::options().append(true).create(true).open(path);
    created.map(|_| Differences::default()).map_err(|error| {
        Failure::because("Error, could not touch target", os_error(&error, path)).with("path", path)
    })
}

fn remove(path: &Path) -> Result<()> {
    let (outcome, what) = match State::of(path) {
        State::Directory => (fs::remove_dir_all(path), "rmtree failed"),
        _ => (fs::remove_file(path), "unlinking failed"),
    };
    match outcome {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Failure::because(what, os_error(&error, path)).with("path", path))
        }
        _ => Ok(()),
    }
}

fn listing(folder: &Path) -> Map {
    let (folders, files): (Vec<_>, _) =
        tree::descendants(folder).into_iter().partition(|path| path.is_dir());
    Map::new().with("directories", folders).with("files", files)
}

/// Adds what could not be known before the file existed.
fn extend_diff(report: &mut Report, found: Differences) {
    let diff = report.take("diff").unwrap_or_default();
    let side = |name| diff.get(name).and_then(Value::as_map).cloned().unwrap_or_default();
    let mut diff = Differences { before: side("before"), after: side("after") };
    diff.extend(found);
    report.set("diff", diff.into_diff());
}
