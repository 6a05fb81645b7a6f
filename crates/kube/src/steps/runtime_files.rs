//! The node's half of `kube_runtime_settings`.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::module::{Module, Node, Plan, Report, Result};
use crate::observe::{Host, text};
use crate::runtime::installation::{Installation, UNIT};
use crate::transaction::{FileEdit, Transaction};
use crate::{lock, service};

const START_SECONDS: u64 = 30;

#[derive(Serialize, Deserialize)]
pub struct RuntimeFile {
    pub path: PathBuf,
    /// None removes it.
    pub text: Option<String>,
    /// containerd reads it only when it starts.
    pub needs_restart: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RuntimeFiles {
    /// Without them, it gives the `config` and its `path`.
    files: Option<Vec<RuntimeFile>>,
}

pub struct Work {
    present: Installation,
    files: Vec<FileEdit>,
    needs_restart: bool,
}

impl Module for RuntimeFiles {
    const ISOLATED: bool = true;
    type Step = Work;

    fn plan(&self, node: &Node) -> Result<Plan<Work>> {
        let present = Installation::observe(node, &Host::observe(node)?)?;
        let Some(files) = &self.files else {
            let report = Report::new().with("path", present.config.display().to_string());
            return Ok(Plan::unchanged(report.with("config", text::read(&present.config))));
        };
        let (mut work, mut changes) =
            (Work { present, files: Vec::new(), needs_restart: false }, Vec::new());
        for RuntimeFile { path, text, needs_restart } in files {
            // The configuration and the proxy's URL may hold a password.
            let edit =
                FileEdit { path: path.clone(), mode: 0o600, content: text.clone().map(Into::into) };
            if edit.is_due()? {
                changes.push(format!(
                    "{} {}",
                    if text.is_some() { "write" } else { "remove" },
                    path.display()
                ));
                work.needs_restart |= needs_restart;
                work.files.push(edit);
            }
        }
        if work.needs_restart {
            changes.push("restart containerd; its containers run on".into());
        }
        let steps = if changes.is_empty() { Vec::new() } else { vec![work] };
        Ok(Plan::new(steps, Report::new().with("changes", changes)))
    }

    fn apply(
        &self,
        Work { present, files, needs_restart }: Work,
        node: &Node,
        report: &mut Report,
    ) -> Result<()> {
        let _lock = lock::exclusive()?;
        let services: &[&str] = if needs_restart { &[UNIT] } else { &[] };
        let transaction = Transaction::begin(
            node,
            "containerd's settings",
            files.iter().map(|file| &file.path),
            services,
        )?;
        let await_runtime = || present.await_runtime(node, START_SECONDS).map(drop);
        let change = || {
            files.iter().try_for_each(|file| file.write(node))?;
            services
                .iter()
                .try_for_each(|unit| service::restart(node, unit).and_then(|()| await_runtime()))
        };
        report.set("saved", transaction.conclude(node, change(), await_runtime)?);
        Ok(())
    }
}
