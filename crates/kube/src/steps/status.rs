use std::collections::BTreeMap;

use serde::Deserialize;

use super::{maintenance_plan, read_only};
use crate::api::Kubectl;
use crate::module::{Node, Report, Result};
use crate::observe::Host;
use crate::plan;
use crate::plan::status::{Backup, Status};
use crate::rules::preflight::Preflight;

/// Describe the cluster on one screen. Runs on a control plane, and works with the API down.
///
/// It returns the `report` as lines, and the same as data in `status`.
///
/// ```yaml
/// - kube_status:
///     hosts: ["{{ kube_self.host }}"]
///     control_planes: [cp1]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ShowStatus {
    /// The hosts in the run that have joined, as `kube_examine` describes them.
    hosts: Vec<Host>,
    /// Likewise, the control planes outside the run.
    #[serde(default)]
    others: Vec<Host>,
    /// Why each host of the run that is not described could not be.
    #[serde(default)]
    unseen: BTreeMap<String, String>,
    /// The inventory names of all control planes.
    control_planes: Vec<String>,
    /// The newest backup on the controller, as `kube_backups` gives it.
    backup: Option<Backup>,
    /// As `kube_differences` gives them.
    #[serde(default)]
    differences: BTreeMap<String, Vec<String>>,
}

read_only!(ShowStatus);

impl ShowStatus {
    fn look(&self, node: &Node) -> Result<Report> {
        let live =
            maintenance_plan::observe(Kubectl::find(node).map(Kubectl::without_retries), None);
        let (live, unseen) =
            (live.as_ref().map_err(String::as_str), Vec::from_iter(self.unseen.clone()));
        let survey = Preflight::of_present(
            &self.hosts,
            &self.others,
            &unseen,
            &self.control_planes,
            live,
            &[],
        );
        let status =
            Status::new(&survey, self.backup.clone(), &self.differences, jiff::Timestamp::now());
        plan::add_to(
            Report::new(),
            &serde_json::json!({"report": status.lines(&survey), "status": status}),
        )
    }
}
