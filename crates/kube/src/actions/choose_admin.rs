use serde::Deserialize;

use crate::action::{Call, Result};
use crate::observe::Host;
use crate::plan::admin;
use crate::sys::Failure;
use crate::value::Map;

/// Choose the control plane that speaks for the cluster, and return its name as `admin`.
///
/// It is the first whose API server answers, or else the first. Where there is none, as before a
/// cluster is founded, the first host stands in. No node is asked.
///
/// ```yaml
/// - kube_choose_admin:
///     hosts: ["{{ kube_self.host }}"]
///   register: kube_chosen
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ChooseAdmin {
    /// The hosts in the run, as `kube_node_info` or `kube_examine` describes them.
    hosts: Vec<Host>,
    /// Likewise, the control planes outside the run.
    #[serde(default)]
    others: Vec<Host>,
    /// The inventory names of hosts that are being removed. With any, no host stands in, and the
    /// task fails instead.
    #[serde(default)]
    leaving: Vec<String>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let ChooseAdmin { hosts, others, leaving } = call.parameters()?;
    let seen: Vec<_> = hosts.iter().chain(&others).collect();
    let name = match admin::choose(&seen, &leaving) {
        Some(host) => &host.name,
        None if leaving.is_empty() => hosts.first().map_or(call.host, |host| &host.name),
        None => {
            let message = "No control plane that stays is in this run and answers. reset.yml \
                           removes a whole cluster.";
            return Err(Failure::new(message).into());
        }
    };
    Ok(Map::new().with("changed", false).with("admin", name))
}
