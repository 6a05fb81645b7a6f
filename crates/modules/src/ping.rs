use std::convert::Infallible;

use serde::Deserialize;

use super::{Failure, Module, Node, Plan, Report, Result};

/// Check that a host can be reached and can run modules.
///
/// ```yaml
/// - ping:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Ping {
    /// What to return as `ping`; `pong` by default. `crash` makes the task fail.
    data: Option<String>,
}

impl Module for Ping {
    type Step = Infallible;

    fn plan(&self, _node: &Node) -> Result<Plan<Infallible>> {
        match self.data.as_deref().unwrap_or("pong") {
            "crash" => Err(Failure::new("boom")),
            data => Ok(Plan::unchanged(Report::new().with("ping", data))),
        }
    }

    fn apply(&self, step: Infallible, _node: &Node, _report: &mut Report) -> Result<()> {
        match step {}
    }
}
