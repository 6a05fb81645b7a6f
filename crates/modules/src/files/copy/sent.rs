//! Plans a copy of what the controller offers.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::placement::{Placement, Step, Write, content_diff, linking, settling};
use super::source::{Content, Item, Kind};
use crate::sys::path;
use crate::value::{Map, Value};
use crate::{Attributes, Differences, Failure, Node, Plan, Report, Result};

/// What the action tells the module. The files among the items are the job's offers, in order.
#[derive(Serialize, Deserialize)]
pub struct Sent {
    pub shape: Shape,
    pub source: PathBuf,
    pub items: Vec<Item>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shape {
    /// The `content` parameter, which has no name to take into a folder.
    Text,
    File,
    Folder,
}

struct Planner<'a> {
    node: &'a Node<'a>,
    placement: &'a Placement,
    sent: &'a Sent,
    has_folders: bool,
    steps: Vec<Step>,
    diffs: Vec<Map>,
    new_folders: HashSet<PathBuf>,
}

pub fn plan(node: &Node, placement: &Placement, sent: &Sent) -> Result<Plan<Step>> {
    let has_folders = sent.items.iter().any(|item| item.kind == Kind::Folder);
    let (steps, diffs, new_folders) = Default::default();
    let mut planner = Planner { node, placement, sent, has_folders, steps, diffs, new_folders };
    let of_kind = |kind| sent.items.iter().filter(move |item| item.kind == kind);
    let mut only_report = None;
    for (offer, item) in of_kind(Kind::File).enumerate() {
        only_report = planner.file(item, Content::offered(node, offer)?)?;
    }
    let offer_of =
        |step: &Step| if let Step::Write(write) = step { write.content.offer() } else { None };
    node.channel().expect(planner.steps.iter().filter_map(offer_of).collect());
    let file_steps = planner.steps.len();
    // After the files, which a folder's mode may forbid writing.
    of_kind(Kind::Folder).try_for_each(|item| planner.folder(item))?;
    of_kind(Kind::Link).try_for_each(|item| planner.link(item))?;

    let last_other = of_kind(Kind::Folder).chain(of_kind(Kind::Link)).next_back();
    let mut report = match (of_kind(Kind::File).count(), only_report, last_other) {
        (1, Some(report), None) => report,
        // With exactly one file among folders or links, Ansible reports on those alone, so the
        // file's own change notifies no handler.
        (1, _, Some(last)) => {
            let path = placement.dest.join(&last.name);
            let changed =
                planner.steps.len() > file_steps || node.job().check_mode && !path.exists();
            Report::new().with("path", &path).with("dest", path).with("changed", changed)
        }
        _ if sent.shape == Shape::Folder => {
            Report::new().with("dest", placement.dest.join("")).with("src", &sent.source)
        }
        _ => Report::new().with("dest", &placement.dest).with("src", &sent.source),
    };
    if !planner.diffs.is_empty() {
        report.set("diff", planner.diffs);
    }
    Ok(Plan::new(planner.steps, report))
}

impl Planner<'_> {
    /// Gives the report for a task that copies this file alone, unless the file is left as it is.
    fn file(&mut self, item: &Item, content: Content) -> Result<Option<Report>> {
        let Placement { dest, force, follow, .. } = self.placement;
        let creates_folders = self.sent.shape == Shape::Folder || dest.as_str().ends_with('/');
        let mut path = if creates_folders { dest.join(&item.name) } else { dest.to_path_buf() };
        if path.is_dir() {
            if self.sent.shape == Shape::Text {
                return Err(Failure::new("can not use content with a dir as dest"));
            }
            path.push(&item.name);
        }
        let follow = *follow && !self.has_folders;
        if !force && (path.exists() || !follow && path.is_symlink()) {
            return Ok(None);
        }
        if follow && path.is_symlink() && path.exists() {
            path = path::resolve(&path);
        }
        let attributes = self.placement.attributes_for(item.mode);
        let report = Report::new().with("dest", &path).with("checksum", &content.sha1);
        if !path.is_symlink() && content.is_at(&path) {
            let mut diff = Differences::default();
            diff.note("path", &path, &path);
            diff.extend(attributes.differences(self.node, &path)?);
            if diff.after.len() > 1 {
                self.steps.push(Step::Settle(path.clone(), attributes));
            }
            return Ok(Some(report.with("path", path).with("diff", diff.into_diff())));
        }
        if self.node.job().diff {
            let source = if self.sent.shape == Shape::Text { &path } else { &item.origin };
            self.diffs.push(content_diff(self.node, &path, &content, source)?);
        }
        if creates_folders {
            self.require_folder(path::folder_of(&path));
        }
        self.steps.push(Step::Write(Write { content, path, attributes, modified: None }));
        let report = match self.node.job().check_mode {
            true => Report::new(),
            // The controller fills in `md5sum`, once for all hosts.
            false => report.with("src", &item.origin).with("md5sum", Value::Null),
        };
        Ok(Some(report.with("diff", Vec::<Value>::new())))
    }

    fn require_folder(&mut self, folder: &Path) {
        if !folder.exists() && !self.new_folders.contains(folder) {
            self.new_folders.extend(folder.ancestors().map(Path::to_owned));
            self.steps
                .push(Step::MakeFolders(folder.to_owned(), self.placement.folder_attributes()));
        }
    }

    fn folder(&mut self, item: &Item) -> Result<()> {
        let path = self.placement.dest.join(&item.name);
        if path.is_dir() {
            self.steps.extend(settling(
                self.node,
                &path::resolve(&path),
                &self.placement.folder_attributes(),
            )?);
        } else if path.exists() {
            return Err(Failure::new(format!("{} already exists as a file", path.display()))
                .with("path", path));
        }
        self.require_folder(&path);
        Ok(())
    }

    fn link(&mut self, item: &Item) -> Result<()> {
        let path = self.placement.dest.join(&item.name);
        let attributes = Attributes { mode: None, ..self.placement.attributes.clone() };
        match linking(&path, &item.origin) {
            Some(step) => {
                self.require_folder(path::folder_of(&path));
                self.steps.extend([step, Step::Settle(path, attributes)]);
            }
            None => self.steps.extend(settling(self.node, &path, &attributes)?),
        }
        Ok(())
    }
}
