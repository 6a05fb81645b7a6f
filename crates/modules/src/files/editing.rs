//! The parameters and the result that `lineinfile`, `blockinfile` and `replace` share.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::sys::{Encoding, path};
use crate::value::pattern::Pattern;
use crate::value::{Map, bytes};
use crate::{
    Attributes, Differences, Edit, Failure, Node, Plan, Replacement, Report, Result,
    VALIDATION_FAILED, widen,
};

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Absent,
    #[default]
    Present,
}

#[derive(Deserialize)]
pub struct Editing {
    /// Keep a copy of the old file beside it, with the time in its name.
    #[serde(default)]
    backup: bool,
    /// A command that must accept the new file first. `%s` stands for a copy of it.
    validate: Option<String>,
    #[serde(rename = "*attributes")]
    attributes: Attributes,
}

pub struct Step {
    path: PathBuf,
    content: Option<Vec<u8>>,
    message: String,
    content_diff: Map,
}

impl Editing {
    /// `message` says what the edit does, and is empty if it does nothing.
    pub fn plan(
        &self,
        node: &Node,
        edit: Edit,
        message: &str,
        mut report: Report,
    ) -> Result<Plan<Step>> {
        let shown = |text: &Option<String>| match text {
            Some(text) if node.job().diff => edit.shown(text),
            _ => String::new(),
        };
        let texts =
            Map::new().with("before", shown(&edit.before)).with("after", shown(&edit.after));
        let content_diff = with_headers(texts, &edit.path, "content");
        let content = match &edit.after {
            Some(text) if edit.is_change() => Some(edit.encode(text)?),
            _ => None,
        };
        let differences = match edit.before {
            Some(_) => self.attributes.differences(node, &edit.path)?,
            None => Differences::default(),
        };
        let step = Step { path: edit.path, content, message: message.to_owned(), content_diff };
        let is_needed = step.content.is_some() || !differences.is_empty();
        step.describe(differences, &mut report);
        Ok(Plan::new(if is_needed { vec![step] } else { Vec::new() }, report))
    }

    /// Gives the backup's path, if one was made.
    pub fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<Option<PathBuf>> {
        let Some(content) = &step.content else {
            self.attributes.enforce(node, &step.path)?;
            return Ok(None);
        };
        let folder = path::folder_of(&step.path);
        fs::create_dir_all(folder).map_err(|error| {
            Failure::new(format!("Error creating {} ({error})", folder.display()))
        })?;
        // The content goes through a link, but the attributes are those of the link itself.
        let is_link = step.path.is_symlink();
        let target = if is_link { path::resolve(&step.path) } else { step.path.clone() };
        let bare =
            Attributes { unsafe_writes: self.attributes.unsafe_writes, ..Attributes::default() };
        let replacement = Replacement::new(&target)
            .attributes(if is_link { &bare } else { &self.attributes })
            .validate(self.validate.as_deref())
            .backup(self.backup);
        let mut staged = replacement.stage()?;
        staged.file().write_all(content).map_err(|error| Failure::at("write", &target, error))?;
        let replaced = replacement.commit(node, staged).map_err(reword_validation)?;
        let adjusted =
            if is_link { self.attributes.enforce(node, &step.path)? } else { replaced.adjusted };
        step.describe(adjusted, report);
        Ok(replaced.backup)
    }
}

impl Step {
    fn describe(&self, attributes: Differences, report: &mut Report) {
        let mut parts = Vec::new();
        if !self.message.is_empty() {
            parts.push(self.message.as_str());
        }
        let mut attribute_diff = Map::new();
        if !attributes.is_empty() {
            parts.push("ownership, perms or SE linux context changed");
            attribute_diff = attributes.into_diff();
        }
        report.set("msg", parts.join(" and "));
        let attribute_diff = with_headers(attribute_diff, &self.path, "file attributes");
        report.set("diff", vec![self.content_diff.clone(), attribute_diff]);
    }
}

fn with_headers(diff: Map, path: &Path, part: &str) -> Map {
    let header = format!("{} ({part})", path.display());
    diff.with("before_header", &header).with("after_header", header)
}

/// The editing modules put the validator's status and complaint in the message.
pub fn reword_validation(failure: Failure) -> Failure {
    match (failure.field("exit_status"), failure.field("stderr")) {
        (Some(rc), Some(error)) => {
            Failure::new(format!("{VALIDATION_FAILED}: rc:{rc} error:{error}"))
        }
        _ => failure,
    }
}

/// Whether a file is edited as text in an encoding, or byte by byte.
#[derive(Clone, Copy)]
pub struct Reading(pub Option<Encoding>);

impl Reading {
    /// With Ansible's words for a folder.
    pub fn open(self, path: &Path) -> Result<Edit> {
        if path.is_dir() {
            let message = format!("Path {} is a directory !", path.display());
            return Err(Failure::new(message).with("rc", 256));
        }
        self.0.map_or_else(|| Edit::open_bytes(path), |encoding| Edit::open_in(path, encoding))
    }

    /// A parameter, in the form that the file's text has.
    pub fn text(self, text: &str) -> String {
        if self.0.is_some() { text.to_owned() } else { widen(bytes::from_text(text)) }
    }

    /// For bytes, it has the meaning that Python gives a pattern of bytes.
    pub fn pattern(self, source: &str) -> Result<Pattern> {
        let flags = if self.0.is_some() { "" } else { "(?a)" };
        // A complaint should quote the pattern as the user wrote it.
        Pattern::new(&format!("{flags}{}", self.text(source)))
            .map_err(|error| Pattern::new(source).err().unwrap_or(error).into())
    }
}

pub fn missing(noun: &str, path: &Path) -> Failure {
    Failure::new(format!("{noun} {} does not exist !", path.display())).with("rc", 257)
}
