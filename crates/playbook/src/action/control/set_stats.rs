use serde::Deserialize;

use super::check_variable_name;
use crate::action::{Call, Result};
use crate::module::parameters;
use crate::sys::{Failure, yes};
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
    if call.args.get("data").is_some_and(|data| data.as_map().is_none()) {
        return Err(Failure::new("The 'data' option needs to be a dictionary/hash").into());
    }
    // A word that is no boolean counts as false.
    let mut args = call.args.clone();
    for name in ["per_host", "aggregate"] {
        if let Some(flag) = args.get_mut(name).filter(|flag| !flag.is_null()) {
            *flag = flag.to_bool().unwrap_or(false).into();
        }
    }
    let SetStats { data, per_host, aggregate } = parameters(call.name, &args)?;
    data.iter().try_for_each(|(name, _)| check_variable_name(name))?;
    let stats =
        Map::new().with("data", data).with("per_host", per_host).with("aggregate", aggregate);
    Ok(Map::new().with("changed", false).with("ansible_stats", stats))
}
