use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

use crate::action::{Call, Result};
use crate::backup::copies::Copy;
use crate::module::{self, Failure};
use crate::observe::remains::Remains;
use crate::plan::recovery::{Backup, Loss, RecoveryPlan};
use crate::value::Map;
use crate::version::Version;

/// Decide how a damaged cluster comes back, and say what would be lost. It asks no node.
///
/// It returns the `way` (`replace`, `revive` or `rebuild`), the `keeper` that the cluster goes on from,
/// the hosts to be `wiped`, the `report` as lines, and the names of the `blockers`.
///
/// ```yaml
/// - kube_recovery_plan:
///     machines: ["{{ kube_left.remains }}"]
///     control_planes: [cp1]
///     version: 1.34.3
///     backups: /srv/backups
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PlanRecovery {
    /// The hosts in the run, as `kube_remains` describes them.
    machines: Vec<Remains>,
    /// Why each other host of the run could not be described.
    #[serde(default)]
    unseen: BTreeMap<String, String>,
    /// The inventory names of all control planes.
    control_planes: Vec<String>,
    /// The inventory's version.
    version: Version,
    /// The controller's folder of backups.
    backups: PathBuf,
    /// The name of a backup there, or the folder of one.
    from: Option<String>,
    /// Hosts to reset and join again.
    #[serde(default)]
    wipe: Vec<String>,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: PlanRecovery = call.parameters()?;
    let plan = super::watched(call, move |_| task.plan()).await?;
    super::result_of(&plan)
}

impl PlanRecovery {
    fn plan(&self) -> module::Result<RecoveryPlan> {
        let is_in_run = |name: &String| {
            self.unseen.contains_key(name) || self.machines.iter().any(|it| it.host.name == *name)
        };
        if let Some(name) =
            self.wipe.iter().chain(&self.control_planes).find(|name| !is_in_run(name))
        {
            return Err(Failure::new(format!(
                "{name} is not in this run. A recovery needs every control plane, and each host of kube_recover_wipe"
            )));
        }
        let available = Copy::all_in(&self.backups).into_iter().map(|copy| copy.name);
        Ok(RecoveryPlan::new(&Loss {
            machines: &self.machines,
            unseen: &Vec::from_iter(self.unseen.clone()),
            control_planes: &self.control_planes,
            wipe: &self.wipe,
            backup: self
                .from
                .as_ref()
                .map(|name| self.open(name).map_err(|failure| failure.message)),
            available: &Vec::from_iter(available),
            version: self.version,
            waive: &self.waive,
        }))
    }

    fn open(&self, name: &str) -> module::Result<Backup> {
        let folder = if name.contains('/') {
            std::path::absolute(name).unwrap_or(name.into())
        } else {
            self.backups.join(name)
        };
        let copy = Copy::open(&folder)?;
        copy.check_snapshot()?;
        Ok(Backup { configuration: copy.configuration()?, copy })
    }
}
