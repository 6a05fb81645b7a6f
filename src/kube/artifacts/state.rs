//! What `preflight.yml` saw of a cluster, as far as a bundle depends on it.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;

use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::value::Position;

const FORMAT: u32 = 1;

#[derive(Deserialize)]
pub struct State {
    /// Of the oldest kubelet or API server.
    pub(super) version: String,
    pub(super) configuration: serde_json::Map<String, Json>,
    hosts: Vec<Host>,
}

#[derive(Deserialize)]
struct Host {
    name: String,
    architecture: String,
}

impl State {
    pub fn read(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let text = loader::read_text(path)?;
        let unreadable = |error: serde_json::Error| {
            Diagnostic::new(format!("this is not a state file: {error}"))
                .at(&Position::of_file(path).at(error.line() as u32, error.column() as u32))
                .hint("preflight.yml writes one when kube_state_file is set")
        };
        match serde_json::from_str(&text).map_err(unreadable)? {
            Versioned { format: FORMAT } => serde_json::from_str(&text).map_err(unreadable),
            Versioned { format } => Err(Diagnostic::new(format!(
                "{} has format {format}, and this muster reads {FORMAT}",
                path.display()
            ))),
        }
    }

    pub(super) fn architecture_of(&self, host: &str) -> Option<&str> {
        Some(&self.hosts.iter().find(|seen| seen.name == host)?.architecture)
    }

    pub(super) fn joining_version(&self) -> &str {
        self.configuration.get("kubernetesVersion").and_then(Json::as_str).unwrap_or(&self.version)
    }
}
