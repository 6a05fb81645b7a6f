//! Whether a node's containerd can go to another version with the configuration that it has.
//!
//! containerd 2 reads version 1's file by itself, so the file stays as it is and the old program can come
//! back. What it no longer knows, it only logs.

use toml::{Table, Value as Toml};

use super::{Finding, FindingId, some_of};
use crate::version::major_minor;

/// By the keys' own names, wherever they stand in the CRI plugin's tables.
const REMOVED_KEYS: [&str; 7] = [
    "CriuPath",
    "default_runtime",
    "disable_cgroup",
    "runtime_engine",
    "runtime_root",
    "systemd_cgroup",
    "untrusted_workload_runtime",
];
const REMOVED_VALUES: [(&str, &str); 3] = [
    ("runtime_type", "io.containerd.runc.v1"),
    ("runtime_type", "io.containerd.runtime.v1.linux"),
    ("snapshotter", "aufs"),
];
/// Upstream tests an upgrade from each of these to the next, besides that to the next minor version.
const LONG_TERM: [(u32, u32); 3] = [(1, 6), (1, 7), (2, 3)];

pub fn findings(config: &str, present: &str, target: &str) -> Vec<Finding> {
    let (Some(from), Some(to)) = (major_minor(present), major_minor(target)) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    let next = if from == (1, 7) { (2, 0) } else { (from.0, from.1 + 1) };
    if to > next && !LONG_TERM.windows(2).any(|pair| pair == [from, to]) {
        let evidence = format!("containerd would go from {present} to {target}");
        let finding = Finding::new(
            FindingId::RuntimeStepUntested,
            evidence,
            "Go a minor version at a time, or from 1.7 to 2.3",
        );
        findings.push(finding.so("Its makers do not test that step"));
    }
    let mut removed = Vec::new();
    if from.0 < 2 && to.0 >= 2 {
        let config = config.parse::<Table>().unwrap_or_default();
        let plugins =
            ["io.containerd.grpc.v1.cri", "cri"].map(|name| config.get("plugins")?.get(name));
        plugins.into_iter().flatten().for_each(|cri| add_removed(&mut removed, "", cri));
    }
    if let Some(keys) = some_of(removed) {
        let evidence = format!("containerd's configuration uses what version 2 lacks: {keys}");
        let advice =
            "Take that out; kube_registries sets a registry's CA in a way that both versions read";
        findings.push(
            Finding::new(FindingId::RuntimeSettingRemoved, evidence, advice)
                .so("Pods or pulls could fail, with nothing to say why"),
        );
    }
    findings
}

fn add_removed(found: &mut Vec<String>, prefix: &str, table: &Toml) {
    for (key, value) in table.as_table().into_iter().flatten() {
        let is_gone = REMOVED_KEYS.contains(&key.as_str())
            || (key == "tls" && prefix.starts_with("registry.configs."));
        if (is_gone && is_set(value))
            || REMOVED_VALUES.contains(&(key, value.as_str().unwrap_or_default()))
        {
            found.push(format!("{prefix}{key}"));
        } else {
            add_removed(found, &format!("{prefix}{key}."), value);
        }
    }
}

/// `containerd config default` writes every key, most of them empty.
fn is_set(value: &Toml) -> bool {
    match value {
        Toml::Boolean(is_on) => *is_on,
        Toml::String(text) => !text.is_empty(),
        Toml::Table(fields) => fields.values().any(is_set),
        Toml::Array(items) => !items.is_empty(),
        _ => value.as_integer() != Some(0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::names;

    #[test]
    fn only_a_removed_setting_that_is_in_use_stops_the_upgrade() {
        for (settings, is_refused) in [
            ("sandbox_image = 'p'\nsystemd_cgroup = false", false),
            ("containerd.default_runtime = { runtime_type = '', options = {} }", false),
            ("registry.configs.'r.test'.auth = { username = 'u' }", false),
            ("registry.configs.'r.test'.tls = { ca_file = '/ca' }", true),
            ("containerd.runtimes.runc.runtime_type = 'io.containerd.runc.v1'", true),
            ("systemd_cgroup = true", true),
        ] {
            let config = format!("version = 2\n[plugins.'io.containerd.grpc.v1.cri']\n{settings}");
            let expected = if is_refused { vec!["runtime-setting-removed"] } else { vec![] };
            assert_eq!(names(&findings(&config, "1.7.24~ds1", "2.3.4")), expected, "{settings}");
            assert_eq!(names(&findings(&config, "1.7.24", "1.7.31")), [""; 0]);
        }
    }

    #[test]
    fn a_step_that_upstream_does_not_test_is_named() {
        for (present, target, count) in [
            ("v1.7.2", "2.0.6", 0),
            ("1.7.2", "2.1.0", 1),
            ("1.6.8", "2.3.4", 1),
            ("2.2.0", "2.3.4", 0),
            ("2.3.0", "1.7.0", 0),
        ] {
            assert_eq!(findings("", present, target).len(), count, "{present} {target}");
        }
    }
}
