use std::convert::Infallible;
use std::fs::File;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;

use serde::Deserialize;

use crate::sys::{Algorithm, error_text};
use crate::{Failure, Module, Node, NodePath, Plan, Report, Result, Traits, yes};

/// Copy a file from the node to the controller.
///
/// It is stored as `DEST/HOST/PATH` unless `flat` is set, and sent only if it differs. Check mode
/// skips the task.
///
/// ```yaml
/// - fetch: { src: /etc/kubernetes/admin.conf, dest: artifacts/, flat: true }
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Fetch {
    /// The file on the node.
    pub src: NodePath,
    /// The folder on the controller; a relative one starts at the playbook's.
    pub dest: NodePath,
    /// `dest` is the file itself or, with a final `/`, the folder that it goes straight into.
    #[serde(default)]
    pub flat: bool,
    /// Fail if the file is missing or cannot be read.
    #[serde(default = "yes")]
    fail_on_missing: bool,
    /// Fail if the file changed while it was being sent.
    #[serde(default = "yes")]
    pub validate_checksum: bool,
    /// The checksum of the copy that the controller has.
    #[serde(rename = "_known")]
    known: Option<String>,
}

impl Module for Fetch {
    const TRAITS: Traits = Traits { ignores: |_| true, reaches_controller: true, ..Traits::NONE };

    const PREDICTS: bool = false;

    type Step = Infallible;

    fn plan(&self, node: &Node) -> Result<Plan<Infallible>> {
        let src = &self.src;
        let report = Report::new().with("file", src);
        let (checksum, file) =
            match Algorithm::Sha1.of_file(src).and_then(|sha1| Ok((sha1, src.metadata()?))) {
                Ok(found) => found,
                Err(error) => {
                    let message = match error.kind() {
                        ErrorKind::NotFound => "the remote file does not exist".into(),
                        ErrorKind::IsADirectory => {
                            "remote file is a directory, fetch cannot work on directories".into()
                        }
                        _ => format!("file is not readable: {src}: {}", error_text(&error)),
                    };
                    return match self.fail_on_missing {
                        true => Err(report.into_failure(format!("{message}, not transferring"))),
                        false => Ok(Plan::unchanged(
                            report.with("msg", format!("{message}, not transferring, ignored")),
                        )),
                    };
                }
            };
        if self.known.as_ref() != Some(&checksum) {
            File::open(src)
                .and_then(|mut file| node.channel().send(&mut file))
                .map_err(|error| Failure::at("send", src, error))?;
        }
        Ok(Plan::unchanged(report.with("checksum", checksum).with("permissions", file.mode())))
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }
}
