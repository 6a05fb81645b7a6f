//! What a run of the cluster playbooks will do. Each plan is made from what was observed, by a
//! function that touches nothing, and a role registers it as `kube_plan`.
//!
//! | While this runs | `kube_plan` is |
//! | --- | --- |
//! | `install.yml` | an [`install::InstallPlan`] |
//! | `preflight.yml`, and `upgrade.yml` up to the staging | an [`upgrade::UpgradePlan`], kept as `kube_preflight` |
//! | The staging of one version | an [`upgrade::VersionStep`] |
//! | One version step | an `UpgradePlan` again, made afresh for that version alone |
//! | `rollback.yml` | a [`rollback::RollbackPlan`] |
//!
//! The plans of maintenance and of a recovery are kept as `kube_maintenance` and `kube_recovery`.
//!
//! The roles that both install and upgrade read only `version`, `deliveries` and the
//! [`supplies::Supplies`], which mean the same in each.
//!
//! Sites keep copies of released roles, so a field is never renamed, removed or given another type.
//! Those copies also tell an upgrade from an installation by `pending`, which an installation's plan
//! must therefore never have. The roles' tests run on the plans that `samples` writes.

pub mod admin;
pub mod install;
pub mod maintenance;
#[cfg(feature = "controller")]
pub mod network;
#[cfg(feature = "controller")]
pub mod recovery;
pub mod repairs;
pub mod rollback;
#[cfg(test)]
pub(crate) mod samples;
pub mod state;
pub mod status;
pub mod supplies;
pub mod turns;
pub mod upgrade;

use serde::Serialize;

use crate::module::{Failure, Report, Result};
use crate::value::Value;

/// Makes each field of a plan a field of the task's result.
pub fn add_to(mut report: Report, plan: &impl Serialize) -> Result<Report> {
    let plan = Value::from_serialize(plan)
        .map_err(|error| Failure::because("cannot write the plan", error))?;
    for (field, value) in plan.as_map().into_iter().flatten() {
        report.set(&field.to_string(), value);
    }
    Ok(report)
}
