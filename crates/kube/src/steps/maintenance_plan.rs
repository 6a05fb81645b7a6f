use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::Deserialize;

use super::read_only;
use crate::api::Kubectl;
use crate::module::{Node, Report, Result};
use crate::observe::{Cluster, Dns, Host};
use crate::plan::{self, maintenance::MaintenancePlan};
use crate::rules::drain;
use crate::rules::maintenance::Disruption;
use crate::rules::preflight::{ApiState, Preflight, SYMPTOMS_IN_API};
use crate::rules::route::BatchSize;

/// Judge whether a cluster can bear work on its nodes, and say who goes when.
///
/// Runs on a control plane, and changes nothing. It returns the `report` as lines, the names of the
/// `blockers`, whether anything is `pending`, and the `turns`: control planes and etcd's members go alone.
///
/// ```yaml
/// - kube_maintenance_plan:
///     hosts: ["{{ kube_self.host }}"]
///     control_planes: [cp1]
///     work: {cp1: [reboot]}
///     disruption: reboot
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanMaintenance {
    /// The hosts in the run, as `kube_examine` describes them, control planes first.
    hosts: Vec<Host>,
    /// Likewise, the control planes outside the run.
    #[serde(default)]
    others: Vec<Host>,
    /// Why each host of the run that is not described could not be.
    #[serde(default)]
    unseen: BTreeMap<String, String>,
    /// The inventory names of all control planes.
    control_planes: Vec<String>,
    /// By host, the lines that say what is to be done there. Those under any other name are the cluster's.
    work: BTreeMap<String, Vec<String>>,
    /// What that does to a node.
    #[serde(default)]
    disruption: Disruption,
    /// How many workers go at a time: numbers or percentages, of which the last repeats.
    #[serde(default)]
    batch: Vec<BatchSize>,
    /// The label selector of the drains, if they have one.
    drain_pod_selector: Option<String>,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
    /// For how many seconds nodes and disruption budgets may recover.
    #[serde(default)]
    settle: u64,
}

read_only!(PlanMaintenance);

/// The error is the last line of why the API did not answer.
pub(super) fn observe(
    kubectl: Result<Kubectl>,
    drains: Option<Option<&str>>,
) -> std::result::Result<ApiState, String> {
    let look = || -> Result<ApiState> {
        let kubectl = kubectl?;
        let mut state = ApiState {
            cluster: Cluster::observe(&kubectl)?,
            dns: Dns::observe(&kubectl)?,
            ..ApiState::default()
        };
        if let Some(selector) = drains {
            state.pods = kubectl.list(&drain::selected(drain::UNFINISHED_PODS, selector))?;
            state.budgets = kubectl.list(drain::BUDGETS)?;
        }
        Ok(state)
    };
    look().map_err(|failure| failure.message.lines().last().unwrap_or_default().to_owned())
}

impl PlanMaintenance {
    fn look(&self, node: &Node) -> Result<Report> {
        let (start, unseen) = (Instant::now(), Vec::from_iter(self.unseen.clone()));
        let drains = if self.disruption >= Disruption::Drain {
            Some(self.drain_pod_selector.as_deref())
        } else {
            None
        };
        loop {
            let live = observe(Kubectl::find(node), drains);
            let live = live.as_ref().map_err(String::as_str);
            let survey = Preflight::of_present(
                &self.hosts,
                &self.others,
                &unseen,
                &self.control_planes,
                live,
                &self.waive,
            );
            let plan = MaintenancePlan::new(&survey, &self.work, self.disruption, &self.batch)?;
            let may_recover = !plan.blockers.is_empty()
                && plan.blockers.iter().all(|id| SYMPTOMS_IN_API.contains(id));
            if !may_recover || start.elapsed().as_secs() >= self.settle {
                return plan::add_to(Report::new(), &plan);
            }
            std::thread::sleep(Duration::from_secs(2));
        }
    }
}
