use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde::Deserialize;

use crate::sys::os_error;
use crate::{Failure, Module, Node, NodePath, Plan, Report, Result};

/// Create a file or a folder with a name of its own, which only its owner can use.
///
/// Returns its `path`. Nothing removes it. Check mode skips the task.
///
/// ```yaml
/// - tempfile: { state: directory, suffix: .build }
///   register: build
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tempfile {
    /// What to create.
    #[serde(default)]
    state: State,
    /// The folder to create it in; by default `$TMPDIR`, or else `/tmp`.
    path: Option<NodePath>,
    /// The start of its name; by default `ansible.`.
    prefix: Option<String>,
    /// The end of its name.
    #[serde(default)]
    suffix: String,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    #[default]
    File,
    Directory,
}

impl Module for Tempfile {
    const PREDICTS: bool = false;

    /// The folder to create it in.
    type Step = PathBuf;

    fn plan(&self, node: &Node) -> Result<Plan<PathBuf>> {
        let named = ["TMPDIR", "TEMP", "TMP"].into_iter().filter_map(|name| node.variable(name));
        let usual =
            || named.map(PathBuf::from).find(|folder| folder.is_dir()).unwrap_or("/tmp".into());
        Ok(Plan::new(
            vec![self.path.as_ref().map_or_else(usual, |path| path.to_path_buf())],
            Report::new(),
        ))
    }

    fn apply(&self, folder: PathBuf, _node: &Node, report: &mut Report) -> Result<()> {
        let mut builder = tempfile::Builder::new();
        builder
            .prefix(self.prefix.as_deref().unwrap_or("ansible."))
            .suffix(&self.suffix)
            .rand_bytes(8)
            .disable_cleanup(true);
        let made = folder.metadata().and_then(|_| match self.state {
            State::File => builder.tempfile_in(&folder).map(|file| file.path().to_owned()),
            State::Directory => builder
                .permissions(Permissions::from_mode(0o700))
                .tempdir_in(&folder)
                .map(|made| made.keep()),
        });
        report.set("path", made.map_err(|error| Failure::new(os_error(&error, &folder)))?);
        Ok(())
    }
}
