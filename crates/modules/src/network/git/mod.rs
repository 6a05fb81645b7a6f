mod repository;
mod sync;

use std::path::PathBuf;

use serde::Deserialize;

use self::repository::Repository;
use crate::sys::path;
use crate::value::{Map, Value};
use crate::{Failure, Module, Node, NodePath, Plan, Report, Result, mutually_exclusive, yes};

/// Clone a git repository, or bring a clone to a version.
///
/// Returns the commits `before` and `after`. The node needs git 2.3 or later.
///
/// ```yaml
/// - git: { repo: "https://git.example/site.git", dest: /srv/site, version: v1.4 }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Git {
    /// The repository's URL or path.
    #[serde(alias = "name")]
    repo: String,
    /// The folder of the clone. Needed unless `clone` is false.
    dest: Option<NodePath>,
    /// The branch, tag or commit to check out; by default `HEAD`.
    version: Option<String>,
    /// The remote's name; by default `origin`.
    remote: Option<String>,
    /// More to fetch, for a commit that no branch or tag reaches.
    refspec: Option<String>,
    /// Fetch only this many commits of history.
    depth: Option<u32>,
    /// Clone only the history of `version`.
    #[serde(default)]
    single_branch: bool,
    /// A repository on the node to borrow objects from.
    reference: Option<String>,
    /// Discard changes to tracked files, instead of failing.
    #[serde(default)]
    force: bool,
    /// Clone if there is no clone yet. Otherwise only return the remote's commit.
    #[serde(default = "yes")]
    clone: bool,
    /// Update an existing clone.
    #[serde(default = "yes")]
    update: bool,
    /// Make a clone with no working files.
    #[serde(default)]
    bare: bool,
    /// Keep the history in this folder instead of `.git`.
    separate_git_dir: Option<NodePath>,
    /// Check out submodules too.
    #[serde(default = "yes")]
    recursive: bool,
    /// Bring submodules to their remote's newest commit, not the recorded one.
    #[serde(default)]
    track_submodules: bool,
    /// Fail unless the commit or tag has a good GPG signature.
    #[serde(default)]
    verify_commit: bool,
    /// The fingerprints of the only keys that may have signed it.
    #[serde(default, alias = "gpg_whitelist")]
    gpg_allowlist: Vec<String>,
    /// Accept any SSH host key.
    #[serde(default)]
    accept_hostkey: bool,
    /// Accept the SSH key of a host that is not yet known.
    #[serde(default)]
    accept_newhostkey: bool,
    /// The SSH private key to use, on the node.
    key_file: Option<NodePath>,
    /// More options for `ssh`.
    ssh_opts: Option<String>,
    /// The git program to use.
    executable: Option<NodePath>,
    /// The umask for git, as quoted octal.
    umask: Option<Value>,
    /// Also write the version to this `.zip`, `.tar`, `.tar.gz` or `.tgz` file.
    archive: Option<NodePath>,
    /// What goes before every path in the archive.
    archive_prefix: Option<String>,
}

/// Whether these change anything shows only once the remote has been fetched.
pub enum Step {
    MoveHistory(PathBuf),
    Clone,
    Update { before: String, has_local_changes: bool, has_other_url: bool },
    Archive(PathBuf),
}

impl Module for Git {
    const ISOLATED: bool = true;

    type Step = Step;

    fn plan(&self, node: &Node) -> Result<Plan<Step>> {
        self.check_parameters()?;
        let repository = Repository::new(self, node)?;
        let mut report = Report::new().with("before", Value::Null);
        let mut steps = Vec::new();
        if !repository.exists()? {
            if node.job().check_mode || !self.clone {
                let (_, after) = repository.look_up(&repository.url, self.version())?;
                self.conclude(&repository, node, None, &after, &mut report)?;
                return Ok(Plan::unchanged(report));
            }
            steps.push(Step::Clone);
        } else {
            let (wanted, current) =
                (self.separate_git_dir.as_deref().map(path::resolve), repository.git_folder()?);
            steps.extend(
                wanted.filter(|wanted| *wanted != path::resolve(&current)).map(Step::MoveHistory),
            );
            let before = repository.head()?;
            let is_certain = !steps.is_empty() || node.job().check_mode && self.archive.is_some();
            report =
                report.with("before", &before).with("after", &before).with("changed", is_certain);
            if self.update {
                steps.push(self.plan_update(&repository, node, before, &mut report)?);
            }
        }
        steps.extend(self.archive.as_ref().map(|archive| Step::Archive(archive.to_path_buf())));
        Ok(Plan::new(steps, report))
    }

    fn apply(&self, step: Step, node: &Node, report: &mut Report) -> Result<()> {
        let repository = Repository::new(self, node)?;
        let kind = || repository.look_up(&repository.url, self.version()).map(|(kind, _)| kind);
        let (before, kind) = match step {
            Step::MoveHistory(folder) => return repository.move_history(&folder, node, report),
            Step::Archive(path) => {
                let is_written = repository.write_archive(&path, node)?;
                report.set("changed", is_written);
                return Ok(());
            }
            Step::Clone => {
                let kind = kind()?;
                repository.clone_remote(kind, report)?;
                (None, kind)
            }
            Step::Update { before, has_local_changes, has_other_url } => {
                let kind = kind()?;
                if has_local_changes {
                    repository.ask(&["reset", "--hard", "HEAD"])?;
                }
                if has_other_url {
                    repository.ask(&["remote", "set-url", self.remote(), &repository.url])?;
                }
                repository.fetch(kind)?;
                (Some(before), kind)
            }
        };
        if !self.bare {
            repository.switch(kind)?;
        }
        if self.verify_commit {
            repository.verify_signature()?;
        }
        if self.recursive && !self.bare && repository.update_submodules()? {
            report.set("submodules_changed", true);
            report.set("changed", true);
        }
        self.conclude(&repository, node, before.as_deref(), &repository.head()?, report)
    }
}

impl Git {
    fn version(&self) -> &str {
        self.version.as_deref().unwrap_or("HEAD")
    }

    fn remote(&self) -> &str {
        self.remote.as_deref().unwrap_or("origin")
    }

    fn check_parameters(&self) -> Result<()> {
        mutually_exclusive(&[
            ("separate_git_dir", self.separate_git_dir.is_some()),
            ("bare", self.bare),
        ])?;
        mutually_exclusive(&[
            ("accept_hostkey", self.accept_hostkey),
            ("accept_newhostkey", self.accept_newhostkey),
        ])?;
        Err(Failure::new(if self.archive_prefix.is_some() && self.archive.is_none() {
            "missing parameter(s) required by 'archive_prefix': archive"
        } else if self.dest.as_ref().map_or(self.clone, |dest| dest.as_str().is_empty()) {
            "the destination directory must be specified unless clone=no"
        } else if self.version().starts_with('-') || self.remote().starts_with('-') {
            "version and remote cannot start with '-'"
        } else {
            return Ok(());
        }))
    }

    fn plan_update(
        &self,
        repository: &Repository<'_>,
        node: &Node,
        before: String,
        report: &mut Report,
    ) -> Result<Step> {
        let (has_local_changes, has_other_url) =
            (repository.has_local_changes()?, repository.has_other_url()?);
        if has_local_changes {
            let message = format!(
                "Local modifications exist in the destination: {}",
                repository.folder.display()
            );
            if !self.force {
                return Err(Failure::new(format!("{message} (force=no).")).with("before", before));
            }
            report.set("msg", message);
        }
        report.set("remote_url_changed", has_other_url);
        if has_local_changes || has_other_url {
            report.set("changed", true);
        }
        if node.job().check_mode {
            let version = if self.version() == "HEAD" {
                repository.current_branch()?
            } else {
                self.version().into()
            };
            let (_, after) = repository.look_up(&repository.url, &version)?;
            self.conclude(repository, node, Some(&before), &after, report)?;
        }
        Ok(Step::Update { before, has_local_changes, has_other_url })
    }

    fn conclude(
        &self,
        repository: &Repository<'_>,
        node: &Node,
        before: Option<&str>,
        after: &str,
        report: &mut Report,
    ) -> Result<()> {
        report.set("after", after);
        if before != Some(after) {
            report.set("changed", true);
        }
        if node.job().diff {
            report.set_if_some(
                "diff",
                repository.changes(before, after)?.map(|text| Map::new().with("prepared", text)),
            );
        }
        Ok(())
    }
}
