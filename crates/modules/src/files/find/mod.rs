mod criteria;

use std::convert::Infallible;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use self::criteria::{Criteria, Filter};
use super::{stat, tree};
use crate::sys::{Algorithm, accounts, os_error, path};
use crate::value::Map;
use crate::{Failure, Module, Node, NodePath, Plan, Report, Result};

/// List the files that meet some criteria.
///
/// Returns `files`, each described as `stat` describes it, and the counts `matched` and `examined`.
///
/// ```yaml
/// - find: { paths: /var/log/pods, patterns: "*.gz", age: 2w, recurse: true }
///   register: old_logs
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Find {
    /// The folders to search.
    #[serde(alias = "name", alias = "path")]
    paths: Vec<NodePath>,
    /// Search the folders within them too.
    #[serde(default)]
    recurse: bool,
    /// How many levels `recurse` goes down, counting the first.
    depth: Option<i64>,
    /// Go into the folders that links point to.
    #[serde(default)]
    follow: bool,
    /// Include names that start with a dot.
    #[serde(default)]
    hidden: bool,
    /// Stop at this many files.
    limit: Option<i64>,
    /// Return each regular file's `checksum`.
    #[serde(default)]
    get_checksum: bool,
    /// The kind of checksum.
    #[serde(default, alias = "checksum", alias = "checksum_algo")]
    checksum_algorithm: Algorithm,
    #[serde(rename = "*criteria")]
    criteria: Criteria,
}

struct Search<'a> {
    task: &'a Find,
    filter: Filter<'a>,
    files: Vec<Map>,
    examined: usize,
    skipped: Map,
    /// The folders that the walk is in, by which a cycle of links is noticed.
    above: Vec<(u64, u64)>,
}

impl Module for Find {
    type Step = Infallible;

    fn plan(&self, _node: &Node) -> Result<Plan<Infallible>> {
        if let Some(limit @ ..=0) = self.limit {
            return Err(Failure::new(format!("limit cannot be {limit} (use None for unlimited)")));
        }
        let (files, examined, skipped, above) = Default::default();
        let mut search =
            Search { task: self, filter: self.criteria.filter()?, files, examined, skipped, above };
        let (mut report, mut trouble) = (Report::new(), None);
        for folder in &self.paths {
            search.above.clear();
            let outcome = if folder.is_dir() {
                search.walk(&path::normalise(folder))
            } else {
                Err(Failure::new(format!("'{folder}' is not a directory")))
            };
            if let Err(Failure { message, .. }) = outcome {
                report
                    .warn(format!("Skipped '{folder}' path due to this access issue: {message}\n"));
                search.skipped.insert(folder, message);
                trouble = Some("Not all paths examined, check warnings for details");
            }
        }
        report.set(
            "msg",
            trouble.unwrap_or(if search.is_full() {
                "Limit of matches reached"
            } else {
                "All paths examined"
            }),
        );
        let report = report.with("matched", search.files.len()).with("examined", search.examined);
        Ok(Plan::unchanged(
            report.with("files", search.files).with("skipped_paths", search.skipped),
        ))
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }
}

impl Search<'_> {
    fn is_full(&self) -> bool {
        self.task.limit.is_some_and(|limit| self.files.len() as i64 >= limit)
    }

    /// In the file system's own order, with a folder's files before its folders, as Ansible lists them.
    fn walk(&mut self, folder: &Path) -> Result<()> {
        let (identity, entries) = match folder
            .metadata()
            .and_then(|file| Ok((tree::identity(&file), folder.read_dir()?)))
        {
            Ok((identity, _)) if self.above.contains(&identity) || self.is_full() => return Ok(()),
            Ok(found) => found,
            Err(error) => {
                self.skipped.insert(folder, os_error(&error, folder));
                return Ok(());
            }
        };
        let paths = entries.flatten().map(|entry| path::normalise(&entry.path()));
        let (folders, files): (Vec<PathBuf>, Vec<_>) = paths.partition(|path| path.is_dir());
        self.examined += files.len() + folders.len();
        if self.task.depth.is_some_and(|depth| depth != 0 && self.above.len() as i64 >= depth) {
            return Ok(());
        }
        files.iter().chain(&folders).try_for_each(|path| self.consider(path))?;
        self.above.push(identity);
        for folder in folders
            .iter()
            .filter(|folder| self.task.recurse && (self.task.follow || !folder.is_symlink()))
        {
            self.walk(folder)?;
        }
        self.above.pop();
        Ok(())
    }

    fn consider(&mut self, path: &Path) -> Result<()> {
        let is_hidden =
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        if self.is_full() || is_hidden && !self.task.hidden {
            return Ok(());
        }
        let file = match path.symlink_metadata() {
            Ok(file) => file,
            Err(error) => {
                self.skipped.insert(path, os_error(&error, path));
                return Ok(());
            }
        };
        if self.filter.accepts(path, &file)? {
            let mut found = stat::describe(path, &file);
            found.insert(
                "gr_name",
                accounts::group_by_id(file.gid()).map(|group| group.name).unwrap_or_default(),
            );
            found.insert(
                "pw_name",
                accounts::user_by_id(file.uid()).map(|user| user.name).unwrap_or_default(),
            );
            if self.task.get_checksum && file.is_file() {
                found.insert(
                    "checksum",
                    self.task
                        .checksum_algorithm
                        .of_file(path)
                        .map_err(|error| Failure::new(os_error(&error, path)))?,
                );
            }
            self.files.push(found);
        }
        Ok(())
    }
}
