use serde::Deserialize;

use super::check_variable_name;
use crate::action::{Call, Result, flags};
use crate::module::{self, FreeForm, Traits};
use crate::sys::Failure;
use crate::template::Dialect;
use crate::value::Map;

pub const TRAITS: Traits = Traits { free_form: FreeForm::RefusedWhenRun, ..Traits::NONE };

/// Set variables on the host for the rest of the run.
///
/// Every other parameter is a variable to set.
///
/// ```yaml
/// - set_fact: {is_first: "{{ inventory_hostname == ansible_play_hosts[0] }}"}
/// ```
#[derive(Deserialize)]
pub struct SetFact {
    /// Store them as facts too, so that the fact cache keeps them.
    #[serde(default)]
    cacheable: bool,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    // Reading parameters would walk through the whole of each variable.
    let own = Map::from_iter(call.args.get("cacheable").map(|flag| ("cacheable", flag)));
    let SetFact { cacheable } = module::parameters(call.name, &own)?;
    let reads_words =
        call.dialect == Dialect::V218 && !call.config.settings.flag("DEFAULT_JINJA2_NATIVE");
    let mut facts = Map::new();
    for (name, value) in call.args.iter().filter(|(name, _)| name.as_str() != Some("cacheable")) {
        check_variable_name(name)?;
        let is_word = |text: &str| {
            ["true", "false", "yes", "no"].iter().any(|word| text.eq_ignore_ascii_case(word))
        };
        match value.as_str().filter(|text| reads_words && is_word(text)) {
            Some(_) => facts.insert(name, value.to_bool()),
            None => facts.insert(name, value),
        };
    }
    if facts.is_empty() {
        return Err(Failure::new(
            "No key/value pairs provided, at least one is required for this action to succeed",
        )
        .into());
    }
    Ok(Map::new().with("ansible_facts", facts).with(flags::CACHEABLE, cacheable))
}
