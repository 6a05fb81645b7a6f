//! One module per step of installing, upgrading or maintaining a cluster.

pub mod activate;
pub mod addon;
pub mod api_files;
pub mod backup;
pub mod backup_timer;
pub mod cluster_info;
pub mod cluster_settings;
pub mod control_plane_settings;
pub mod defragment_etcd;
pub mod diagnose;
pub mod dns_guard;
pub mod dns_service;
pub mod drain;
pub mod encrypt_secrets;
pub mod etcd_service;
pub mod examine;
pub mod find_endpoint;
pub mod forget_nodes;
pub mod images;
pub mod init;
pub mod install_plan;
pub mod join;
pub mod join_ticket;
pub mod judge_newcomer;
pub mod kubelet_flags;
pub mod kubelet_settings;
pub mod load_images;
pub mod maintenance_plan;
pub mod match_peer;
pub mod mend_etcd;
pub mod network_record;
pub mod node_info;
pub mod node_layout;
pub mod package;
pub mod probe;
pub mod rebuild;
pub mod rehearse;
pub mod rehearse_control_plane;
pub mod remains;
pub mod remove_nodes;
pub mod renew_certificates;
pub mod replace_runtime;
pub mod reset;
pub mod restore;
pub mod restore_etcd;
pub mod revive_etcd;
pub mod rollback_plan;
pub mod routine_backup;
pub mod runtime_files;
pub mod status;
pub mod system_updates;
pub mod uncordon;
pub mod undo_unfinished;
pub mod upgrade;
pub mod upgrade_plan;
pub mod verify;
pub mod wait_api;
pub mod wait_etcd;
pub mod wait_node;
pub mod wait_turn;

use serde::Serialize;

use crate::module::{Failure, Plan, Report, Result};
use crate::value::Value;

/// Implements [`crate::module::Module`] for a struct whose `look` method is all that it does.
macro_rules! read_only {
    ($module:ty) => {
        impl $crate::module::Module for $module {
            // It starts programs, and may wait for minutes.
            const ISOLATED: bool = true;
            type Step = std::convert::Infallible;

            fn plan(
                &self,
                node: &$crate::module::Node,
            ) -> Result<$crate::module::Plan<Self::Step>> {
                self.look(node).map($crate::module::Plan::unchanged)
            }

            fn apply(
                &self,
                step: Self::Step,
                _: &$crate::module::Node,
                _: &mut Report,
            ) -> Result<()> {
                match step {}
            }
        }
    };
}
use read_only;

fn five_minutes() -> u64 {
    300
}

pub(crate) fn to_value(source: &impl Serialize) -> Result<Value> {
    Value::from_serialize(source)
        .map_err(|error| Failure::because("cannot write the result", error))
}

/// The result of a wait in check mode, where what it would wait for was never started.
fn nothing_to_wait_for() -> Report {
    Report::new().with("skipped", true).with("msg", "check mode has nothing to wait for")
}

fn one_step<Step>(step: Step, message: String) -> Plan<Step> {
    Plan::new(vec![step], Report::new().with("msg", message))
}
