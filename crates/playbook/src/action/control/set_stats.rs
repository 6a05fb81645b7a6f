use serde::Deserialize;

use super::check_variable_name;
use crate::action::{Call, Result};
use crate::sys::yes;
use crate::value::Map;

/// Record figures, which `show_custom_stats` prints after the recap.
///
/// ```yaml
/// - set_stats: {data: {nodes_upgraded: 1}}
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetStats {
    /// The figures, by name.
    #[serde(default)]
    data: Map,
    /// Keep them for each host rather than for the run.
    #[serde(default)]
    per_host: bool,
    /// Add to an earlier value rather than replace it; true by default.
    #[serde(default = "yes")]
    aggregate: bool,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let SetStats { data, per_host, aggregate } = call.parameters()?;
    data.iter().try_for_each(|(name, _)| check_variable_name(name))?;
    let stats =
        Map::new().with("data", data).with("per_host", per_host).with("aggregate", aggregate);
    Ok(Map::new().with("changed", false).with("ansible_stats", stats))
}
