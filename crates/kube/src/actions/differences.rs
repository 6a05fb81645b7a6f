use std::collections::BTreeMap;

use indexmap::IndexMap;
use serde::Deserialize;

use crate::action::{Call, Result};
use crate::rules::some_of;
use crate::sys::abridged;
use crate::value::Map;

type ByPlaybook = BTreeMap<String, Vec<String>>;

/// Gather where the cluster differs from the inventory, as `differences`, by the playbook that applies each.
///
/// ```yaml
/// - kube_differences:
///     hosts: {w1: {upgrade-runtime.yml: ["containerd: 1.7.24 -> 2.3.4"]}}
///     warn_unless: [install.yml]
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Differences {
    /// Lines by playbook, for the cluster as a whole.
    #[serde(default)]
    cluster: ByPlaybook,
    /// Likewise, for each host.
    #[serde(default)]
    hosts: BTreeMap<String, ByPlaybook>,
    /// With this, each playbook that is not in it is named in a warning.
    warn_unless: Option<Vec<String>>,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let task: Differences = call.parameters()?;
    let differences = task.gather();
    super::result_of(
        &serde_json::json!({"warnings": task.warnings(&differences), "differences": differences}),
    )
}

impl Differences {
    fn gather(&self) -> ByPlaybook {
        let mut hosts_by_line = IndexMap::<_, Vec<_>>::new();
        for (host, differences) in &self.hosts {
            for (playbook, lines) in differences {
                lines
                    .iter()
                    .for_each(|line| hosts_by_line.entry((playbook, line)).or_default().push(host));
            }
        }
        let mut all = self.cluster.clone();
        for ((playbook, line), hosts) in hosts_by_line {
            all.entry(playbook.clone())
                .or_default()
                .push(format!("{line} ({})", some_of(hosts).unwrap_or_default()));
        }
        all.retain(|_, lines| !lines.is_empty());
        all
    }

    fn warnings(&self, differences: &ByPlaybook) -> Vec<String> {
        let is_left = |playbook: &String| {
            self.warn_unless.as_ref().is_some_and(|own| !own.contains(playbook))
        };
        let left = differences.iter().filter(|(playbook, _)| is_left(playbook));
        let warning = |(playbook, lines): (&String, &Vec<String>)| {
            format!(
                "this run does not apply all that the inventory asks for; run {playbook} for: {}",
                abridged(lines, 4, "; ", "; and ")
            )
        };
        left.map(warning).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::rules::fixtures::object;

    #[test]
    fn a_run_names_each_other_playbook_that_has_work() {
        let own = json!({"a.yml": ["x"], "b.yml": ["y"], "c.yml": []});
        let task: Differences = object(
            json!({"cluster": {"a.yml": ["z"]}, "hosts": {"h1": own, "h2": own}, "warn_unless": ["b.yml"]}),
        );
        let differences = task.gather();
        assert_eq!(
            json!(differences),
            json!({"a.yml": ["z", "x (h1, h2)"], "b.yml": ["y (h1, h2)"]})
        );
        assert_eq!(
            task.warnings(&differences),
            [
                "this run does not apply all that the inventory asks for; run a.yml for: z; x (h1, h2)"
            ]
        );
    }
}
