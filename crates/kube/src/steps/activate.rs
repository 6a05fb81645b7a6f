use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::module::{Failure, Module, Node, NodePath, Plan, Report, Result};
use crate::program;
use crate::sys::programs::is_executable;
use crate::version::Version;

/// Put a staged program into use, atomically.
///
/// ```yaml
/// - kube_activate:
///     src: /opt/muster/kubernetes/v1.34.3/kubelet
///     dest: /usr/bin/kubelet
///     version: 1.34.3
///     keep_in: /opt/muster/kubernetes
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Activate {
    /// The staged program on the node, or a folder of programs.
    src: NodePath,
    /// Where it goes; a folder if `src` is one. A link there is replaced, and its target kept.
    dest: NodePath,
    /// For kubeadm, kubelet and kubectl: leave `dest` alone if it is of this version already, and
    /// refuse a `src` that is not.
    version: Option<Version>,
    /// With `version`: save the replaced program in this folder, as `VERSION/NAME`.
    keep_in: Option<NodePath>,
}

pub struct Copy {
    from: PathBuf,
    to: PathBuf,
}

impl Module for Activate {
    type Step = Copy;

    fn plan(&self, node: &Node) -> Result<Plan<Copy>> {
        let (from, to) = (self.src.to_path_buf(), self.dest.to_path_buf());
        let name = from.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let present = self.version.and_then(|_| program::version(node, &name, &to).ok());
        if present.is_some() && present == self.version {
            return Ok(Plan::unchanged(Report::new()));
        }
        if node.job().check_mode && !from.exists() {
            return Ok(Plan::new(vec![Copy { from, to }], Report::new()));
        }
        let mut copies = Vec::new();
        if let Some(version) = self.version {
            let staged = program::version(node, &name, &from)?;
            if staged != version {
                return Err(Failure::new(format!("{} is {staged}, not {version}", from.display())));
            }
        }
        if let (Some(folder), Some(present)) = (&self.keep_in, present) {
            copies
                .push(Copy { from: to.clone(), to: folder.join(present.to_string()).join(&name) });
        }
        if from.is_dir() {
            let entries = fs::read_dir(&from).map_err(|error| Failure::at("read", &from, error))?;
            let mut names: Vec<_> = entries.flatten().map(|entry| entry.file_name()).collect();
            names.retain(|name| is_executable(&from.join(name)));
            // Backwards, so that a main program such as containerd appears after its helpers.
            names.sort_by(|left, right| right.cmp(left));
            copies
                .extend(names.iter().map(|name| Copy { from: from.join(name), to: to.join(name) }));
        } else {
            copies.push(Copy { from, to });
        }
        copies.retain(|copy| {
            !(is_executable(&copy.to) && same_content(&copy.from, &copy.to).unwrap_or(false))
        });
        Ok(Plan::new(copies, Report::new()))
    }

    fn apply(&self, Copy { from, to }: Copy, node: &Node, _report: &mut Report) -> Result<()> {
        program::copy(node, &from, &to)
    }
}

pub(super) fn same_content(left: &Path, right: &Path) -> io::Result<bool> {
    let open = |path| File::open(path).map(|file| BufReader::with_capacity(1 << 16, file));
    let (mut left, mut right) = (open(left)?, open(right)?);
    loop {
        let (ours, theirs) = (left.fill_buf()?, right.fill_buf()?);
        let length = ours.len().min(theirs.len());
        if length == 0 || ours[..length] != theirs[..length] {
            return Ok(ours.is_empty() && theirs.is_empty());
        }
        left.consume(length);
        right.consume(length);
    }
}
