//! The releases of the pod network that a bundle must hold.

use serde_json::Value as Json;

use super::{Site, State};
use crate::diagnostic::Result;
use crate::module;
use crate::network::addon::Settings;
use crate::network::{Installed, Plugin, releases};
use crate::plan::network::{NetworkPlan, Situation};
use crate::version::Version;

impl Site {
    /// As add-ons. Without a `state`, they are all that a new or a supported cluster can need on the way
    /// through `steps`.
    pub(super) fn network_addons(
        &self,
        host: &str,
        steps: &[Version],
        state: Option<&State>,
    ) -> Result<Vec<Json>> {
        let network = self.setting(host, "kube_network")?;
        let settings: Settings =
            module::parameters("kube_network", &network.as_map().cloned().unwrap_or_default())?;
        let (Some(plugin), Some(&first)) = (Plugin::named(&settings.plugin), steps.first()) else {
            return Ok(Vec::new());
        };
        if let Some(state) = state {
            let subnets =
                state.configuration.get("networking").and_then(|it| it["podSubnet"].as_str());
            let plan = NetworkPlan::new(&Situation {
                settings: &settings,
                installed: state.network.as_ref(),
                has_network: true,
                version: state.version.unwrap_or(first),
                steps,
                pod_subnets: subnets.unwrap_or_default(),
                refreshes: true,
            })?;
            return Ok(plan.moves.into_iter().map(|it| it.addon).collect());
        }
        let versions = match settings.pinned()? {
            Some(pinned) => vec![pinned.to_owned()],
            None => steps.iter().flat_map(|step| releases::all_for(plugin, step.minor)).collect(),
        };
        let subnets = self.setting(host, "kube_pod_subnet")?.to_string();
        let addons = versions.into_iter().map(|version| {
            settings.addon(
                &Installed { plugin, first_version: version.clone(), version, is_applied: false },
                &subnets,
            )
        });
        Ok(addons.collect::<module::Result<_>>()?)
    }
}
