use std::convert::Infallible;
use std::fs::File;
use std::io::{ErrorKind, Read};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;

use crate::sys::os_error;
use crate::value::bytes;
use crate::{Failure, Module, Node, NodePath, OUTPUT_LIMIT, Plan, Report, Result, yes};

/// Read a file of up to 64 MiB from the node.
///
/// Returns it in base64 as `content`.
///
/// ```yaml
/// - slurp: { src: /etc/machine-id }
///   register: machine_id
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slurp {
    /// The file to read.
    #[serde(alias = "path")]
    src: NodePath,
    /// False returns the file's text as it is, not in base64.
    #[serde(default = "yes")]
    armor: bool,
}

impl Module for Slurp {
    type Step = Infallible;

    fn plan(&self, _node: &Node) -> Result<Plan<Infallible>> {
        let (src, mut content) = (&self.src, Vec::new());
        let read = File::open(src)
            .and_then(|file| file.take(OUTPUT_LIMIT as u64 + 1).read_to_end(&mut content));
        let length = read.map_err(|error| {
            Failure::new(match error.kind() {
                ErrorKind::NotFound => format!("file not found: {src}"),
                ErrorKind::PermissionDenied => format!("file is not readable: {src}"),
                ErrorKind::IsADirectory => {
                    format!("source is a directory and must be a file: {src}")
                }
                _ => format!("unable to slurp file: {}", os_error(&error, src)),
            })
        })?;
        if length > OUTPUT_LIMIT {
            let limit = OUTPUT_LIMIT >> 20;
            return Err(Failure::new(format!(
                "{src} is larger than {limit} MiB; use 'fetch' for it"
            )));
        }
        let (content, encoding) = match self.armor {
            true => (BASE64_STANDARD.encode(content), "base64"),
            false => (bytes::to_text(content), "utf-8"),
        };
        let report = Report::new().with("content", content);
        Ok(Plan::unchanged(report.with("source", src).with("encoding", encoding)))
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }
}
