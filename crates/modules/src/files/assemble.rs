use std::io::Write;
use std::path::Path;

use serde::Deserialize;

use super::editing::reword_validation;
use super::tree;
use crate::sys::{Algorithm, unescape};
use crate::value::Map;
use crate::value::pattern::Pattern;
use crate::{
    Attributes, Failure, FileEffect, Module, Node, NodePath, Plan, Replacement, Report, Result,
    Traits, yes,
};

/// Join the files of a folder into one, in the order of their names.
///
/// Check mode skips the task.
///
/// ```yaml
/// - assemble: { src: /etc/haproxy/parts, dest: /etc/haproxy/haproxy.cfg }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assemble {
    /// The folder of fragments.
    src: NodePath,
    /// The file to write.
    dest: NodePath,
    /// `src` is on the node. Otherwise it is looked for under `files/`.
    #[serde(default = "yes")]
    pub remote_src: bool,
    /// Take only the files whose names match this expression.
    regexp: Option<String>,
    /// Leave out the files whose names start with a dot.
    #[serde(default)]
    ignore_hidden: bool,
    /// A line to put between fragments. Backslash escapes such as `\n` count.
    #[serde(default)]
    delimiter: String,
    /// Decrypt the controller's fragments that are vaults.
    #[serde(default = "yes")]
    pub decrypt: bool,
    /// Keep a copy of the old file beside it, with the time in its name.
    #[serde(default)]
    backup: bool,
    /// A command that must accept the new file first. `%s` stands for a copy of it.
    validate: Option<String>,
    #[serde(rename = "*attributes")]
    attributes: Attributes,
}

pub enum Step {
    Write(Vec<u8>),
    Settle,
}

impl Module for Assemble {
    const TRAITS: Traits =
        Traits { file_effect: |args| FileEffect::of_sending(args, true), ..Traits::NONE };

    const PREDICTS: bool = false;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let content = self.join(&self.src, &|path| {
            std::fs::read(path).map_err(|error| Failure::at("read", path, error))
        })?;
        let mut report =
            Report::new().with("src", &self.src).with("dest", &self.dest).with("msg", "OK");
        report.set("checksum", Algorithm::Sha1.of_bytes(&content));
        report.set("md5sum", Algorithm::Md5.of_bytes(&content));
        let before = std::fs::read(&self.dest).ok();
        if before.as_ref() == Some(&content) {
            let differs = !self.attributes.differences(node, &self.dest)?.is_empty();
            let steps = if differs { vec![Step::Settle] } else { Vec::new() };
            return Ok(Plan::new(steps, report));
        }
        let [before, after] = [&before.unwrap_or_default(), &content]
            .map(|bytes| String::from_utf8_lossy(bytes).into_owned());
        report.diff(self.dest.as_str(), before, after);
        Ok(Plan::new(vec![Step::Write(content)], report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let Step::Write(content) = step else {
            return self.attributes.enforce(node, &self.dest).map(drop);
        };
        let replacement = Replacement::new(&self.dest)
            .attributes(&self.attributes)
            .validate(self.validate.as_deref());
        let mut staged = replacement.stage()?;
        staged
            .file()
            .write_all(&content)
            .map_err(|error| Failure::at("write", &self.dest, error))?;
        let replaced =
            replacement.backup(self.backup).commit(node, staged).map_err(reword_validation)?;
        report.set_if_some("backup_file", replaced.backup);
        report.set_if_some(
            "validation",
            replaced.validation.map(|output| {
                Map::new()
                    .with("rc", output.rc)
                    .with("stdout", output.stdout)
                    .with("stderr", output.stderr)
            }),
        );
        Ok(())
    }
}

impl Assemble {
    pub fn join(&self, folder: &Path, read: &dyn Fn(&Path) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        if !folder.is_dir() {
            let complaint = if folder.exists() { "is not a directory" } else { "does not exist" };
            return Err(Failure::new(format!("Source ({}) {complaint}", folder.display())));
        }
        let pattern = self.regexp.as_deref().map(Pattern::new).transpose()?;
        let mut delimiter = unescape(&self.delimiter);
        // On the controller, Ansible ends the delimiter even if it has an end.
        if !delimiter.is_empty() && (!delimiter.ends_with(b"\n") || !self.remote_src) {
            delimiter.push(b'\n');
        }
        let (mut content, mut separator) = (Vec::new(), Vec::new());
        for path in tree::entries(folder).map_err(|error| Failure::at("read", folder, error))? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let is_named = pattern.as_ref().map_or(Ok(true), |pattern| pattern.is_found(&name))?;
            if is_named && path.is_file() && !(self.ignore_hidden && name.starts_with('.')) {
                let fragment = read(&path)?;
                content.extend(separator.iter().chain(&fragment));
                separator =
                    [if fragment.ends_with(b"\n") { &[][..] } else { b"\n" }, &delimiter].concat();
            }
        }
        Ok(content)
    }
}
