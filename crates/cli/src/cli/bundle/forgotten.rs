//! The advice after a run that failed for want of a network, and probably lacked `--bundle`.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::bundle::Bundle;
use crate::event::{Event, Sink, Status};
use crate::reference::catalog::TASKS;
use crate::sys::shell_quote;
use crate::value::Value;

/// How the cluster playbooks begin to say that a file, a chart or an image did not come.
const NOT_FETCHED: [&str; 3] = ["cannot download ", "cannot get ", "cannot pull "];
/// In lower case. The cause comes from the system or from a container runtime, and only as text.
const NO_NETWORK: [&str; 8] = [
    "connection refused",
    "no route to host",
    "network is unreachable",
    "timed out",
    "i/o timeout",
    "name or service not known",
    "no such host",
    "server misbehaving",
];

/// Listens for downloads that fail because their server is out of reach.
#[derive(Default)]
pub struct FailedDownloads {
    for_the_cluster: AtomicBool,
    by_a_task: AtomicBool,
}

impl Sink for FailedDownloads {
    fn event(&self, event: &Event) {
        let (Event::HostFinished(report) | Event::ItemFinished { report, .. }) = event else {
            return;
        };
        if report.status != (Status::Failed { ignored: false }) {
            return;
        }
        let message = report.result.get("msg").and_then(Value::as_str).unwrap_or_default();
        let message = message.to_lowercase();
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        if says(&NO_NETWORK) {
            let module = report.task.module.rsplit('.').next().unwrap_or_default();
            self.for_the_cluster.fetch_or(says(&NOT_FETCHED), Ordering::Relaxed);
            self.by_a_task.fetch_or(TASKS.traits(module).always_downloads, Ordering::Relaxed);
        }
    }
}

impl FailedDownloads {
    /// `sources` are the run's flags that name its inventory.
    pub fn advice(&self, run: &str, sources: &str) -> Option<String> {
        let for_the_cluster = self.for_the_cluster.load(Ordering::Relaxed);
        if !for_the_cluster && !self.by_a_task.load(Ordering::Relaxed) {
            return None;
        }
        let cause =
            "A download failed because its server is out of reach, and this run has no --bundle.";
        match newest_bundle() {
            Some(path) => Some(format!(
                "{cause}\nTo take the downloads from the bundle in this project:\n  \
                 muster resume {run} -- --bundle {}",
                shell_quote(&path.to_string_lossy())
            )),
            // Most projects that use `get_url` have no air gap.
            None => for_the_cluster.then(|| {
                format!(
                    "{cause}\nBehind an air gap, make a bundle where there is a network, and bring it here:\n  \
                     muster bundle create{sources} -o bundle.tar\n  \
                     muster resume {run} -- --bundle bundle.tar"
                )
            }),
        }
    }
}

/// In the current folder, or in one directly below it.
fn newest_bundle() -> Option<PathBuf> {
    let files = ["*.tar", "*/*.tar"].into_iter().flat_map(glob::glob).flatten().flatten();
    let bundles = files.filter(|file| file.is_file()).flat_map(|file| Bundle::open_alone(&file));
    bundles.max_by_key(|bundle| bundle.manifest.created.clone()).map(|bundle| bundle.path)
}
