mod tar;
mod zip;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};

use serde::Deserialize;

use super::copy::{Content, store};
use crate::http::Client;
use crate::sys::wildcard;
use crate::value::Map;
use crate::{
    Attributes, Failure, Module, Node, NodePath, Plan, Program, Report, Result, Traits, download,
    mutually_exclusive, yes,
};

/// Unpack a tar or zip archive into a folder, unless its files are there already.
///
/// The node needs GNU `tar` with the archive's decompressor, or `unzip`. Check mode skips tar archives.
///
/// ```yaml
/// - unarchive: { src: /tmp/cni-plugins.tgz, remote_src: true, dest: /opt/cni/bin }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unarchive {
    /// The archive, looked for under `files/`; with `remote_src`, a path on the node or a URL.
    pub src: NodePath,
    /// The folder to unpack into. It must exist.
    dest: NodePath,
    /// `src` is on the node, or is for the node to download.
    remote_src: Option<bool>,
    /// The opposite of `remote_src`.
    copy: Option<bool>,
    /// Skip the task if this path exists.
    creates: Option<NodePath>,
    /// Unpack only these members.
    #[serde(default)]
    include: Vec<String>,
    /// Leave out the members that match these wildcards.
    #[serde(default)]
    exclude: Vec<String>,
    /// Leave files that are newer than the archive's.
    #[serde(default)]
    keep_newer: bool,
    /// More arguments for `tar` or `unzip`.
    #[serde(default)]
    extra_opts: Vec<String>,
    /// Return the members' names as `files`.
    #[serde(default)]
    list_files: bool,
    /// Check the server's certificate when `src` is a URL.
    #[serde(default = "yes")]
    validate_certs: bool,
    /// How many bytes of a file to read at a time when comparing it with a zip archive.
    io_buffer_size: Option<usize>,
    /// Decrypt an archive that is a vault.
    #[serde(default = "yes")]
    pub decrypt: bool,
    #[serde(rename = "*attributes")]
    attributes: Attributes,
}

/// What an archive holds, and how that compares with the destination.
struct Survey {
    members: Vec<String>,
    /// Empty when there is nothing to unpack.
    differences: String,
    /// What unpacks it.
    command: Vec<String>,
}

pub enum Step {
    Unpack {
        words: Vec<String>,
        /// Holds an archive that was sent or downloaded.
        _folder: Option<tempfile::TempDir>,
    },
    Settle(Vec<PathBuf>),
}

impl Module for Unarchive {
    const TRAITS: Traits =
        Traits { downloads: &["src"], source_file: super::sent_source, ..Traits::NONE };

    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        let skip = |message: String| {
            Ok(Plan::unchanged(Report::new().with("skipped", true).with("msg", message)))
        };
        if let Some(creates) = self.creates.as_ref().filter(|path| path.exists()) {
            return skip(format!("skipped, since {creates} exists"));
        }
        if !self.dest.is_dir() {
            return Err(Failure::new(format!("dest '{}' must be an existing dir", self.dest)));
        }
        mutually_exclusive(&[
            ("include", !self.include.is_empty()),
            ("exclude", !self.exclude.is_empty()),
        ])?;
        let dest = std::path::absolute(&self.dest)
            .map_err(|error| Failure::at("find", &self.dest, error))?;
        let (archive, folder) = self.obtain(node)?;
        let mut report = Report::new().with("dest", &self.dest).with("src", &self.src);
        if self.dest.is_relative() {
            report.warn(format!(
                "Relative destination path '{}' was resolved to absolute path '{}'.",
                self.dest,
                dest.display()
            ));
        }
        let handler = handler_name(&archive, &self.src)?;
        let survey = match handler {
            "ZipArchive" => zip::survey(self, node, &archive, &dest),
            _ if node.job().check_mode => {
                return skip(
                    "remote module (ansible.legacy.unarchive) does not support check mode when using gtar".into(),
                );
            }
            _ => tar::survey(self, node, &archive, &dest),
        }
        .map_err(|failure| {
            let advice = "Make sure the required command to extract the file is installed.";
            Failure::new(format!(
                "Failed to find handler for \"{}\". {advice}\n{}",
                self.src, failure.message
            ))
        })?;
        report.set("handler", handler);
        let (paths, attributes) =
            (member_paths(&dest, &survey.members), self.attributes.with_numeric_ids());
        let mut steps = Vec::new();
        if survey.differences.is_empty() {
            for path in paths {
                if !attributes.differences(node, &path)?.is_empty() {
                    steps.push(Step::Settle(vec![path]));
                }
            }
        } else {
            steps.extend([
                Step::Unpack { words: survey.command, _folder: folder },
                Step::Settle(paths),
            ]);
            if handler == "ZipArchive" || node.job().diff {
                report.set("diff", Map::new().with("prepared", survey.differences));
            }
        }
        if self.list_files {
            report.set("files", survey.members);
        }
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        match &step {
            Step::Unpack { words, .. } => {
                self.attributes.ids(&self.dest)?;
                let output = tool(node, words, &self.dest)?.output()?;
                let results = Map::new().with("cmd", words.clone()).with("rc", output.rc);
                report.set(
                    "extract_results",
                    results.with("out", &output.stdout).with("err", &output.stderr),
                );
                if output.succeeded() {
                    return Ok(());
                }
                Err(std::mem::take(report)
                    .into_failure(format!("failed to unpack {} to {}", self.src, self.dest)))
            }
            Step::Settle(paths) => {
                let attributes = self.attributes.with_numeric_ids();
                paths.iter().try_for_each(|path| attributes.enforce(node, path).map(drop))
            }
        }
    }
}

impl Unarchive {
    pub fn is_remote(&self) -> Result<bool> {
        mutually_exclusive(&[
            ("copy", self.copy.is_some()),
            ("remote_src", self.remote_src.is_some()),
        ])?;
        Ok(self.remote_src == Some(true) || self.copy == Some(false))
    }

    /// The archive's path on the node, and the folder that holds it if it is a temporary one.
    fn obtain(&self, node: &Node) -> Result<(PathBuf, Option<tempfile::TempDir>)> {
        let (src, is_remote) = (&self.src, self.is_remote()?);
        let failed = |error| Failure::at("store", src, error);
        if is_remote && src.exists() {
            return Ok((std::path::absolute(src).map_err(failed)?, None));
        }
        if is_remote && !src.as_str().contains("://") {
            return Err(Failure::new(format!("Source '{src}' does not exist")));
        }
        let (archive, folder) = if is_remote {
            let client = Client { validate_certs: self.validate_certs, ..Client::default() };
            let mut response = download(&client, node, src.as_str())?;
            store(node, Path::new("archive"), &mut |file| {
                io::copy(&mut response.body, file).map(drop)
            })?
        } else {
            Content::offered(node, 0)?.store(node, "archive")?
        };
        Ok((archive, Some(folder)))
    }

    fn is_excluded(&self, member: &str) -> bool {
        self.exclude.iter().any(|pattern| wildcard::matches(pattern, member))
    }
}

/// Ansible's name for the archive's kind, which its first bytes tell.
fn handler_name(archive: &Path, shown: &NodePath) -> Result<&'static str> {
    let mut start = Vec::new();
    File::open(archive)
        .and_then(|file| file.take(4).read_to_end(&mut start))
        .map_err(|_| Failure::new(format!("Source '{shown}' not readable")))?;
    Ok(match start[..] {
        [] => return Err(Failure::new(format!("Invalid archive '{shown}', the file is 0 bytes"))),
        [b'P', b'K', 0..=8, 0..=8] => "ZipArchive",
        [0x1F, 0x8B, ..] => "TgzArchive",
        _ => "TarArchive",
    })
}

/// The files that take the task's attributes: every member, and the top folders that hold them.
fn member_paths(dest: &Path, members: &[String]) -> Vec<PathBuf> {
    let tops = members.iter().filter_map(|member| Some(member.split_once('/')?.0));
    let names: BTreeSet<_> = members.iter().map(String::as_str).chain(tops).collect();
    // Neither tool unpacks outside the destination, so nothing there is ours to change.
    let is_inside = |name: &&Path| {
        name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
    };
    names
        .into_iter()
        .map(Path::new)
        .filter(is_inside)
        .map(|name| dest.join(name).components().collect())
        .collect()
}

fn tool<'a>(node: &'a Node, words: &[String], folder: &Path) -> Result<Program<'a>> {
    let program = node.program(words.first().map_or("", String::as_str))?;
    // In the plain C locale, names outside ASCII are listed, and by unzip even written, escaped.
    Ok(program.env("LC_ALL", "C.UTF-8").args(words.iter().skip(1)).in_folder(folder))
}
