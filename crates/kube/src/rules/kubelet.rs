//! Whether a node's kubelet will restart at the new version with its node name and its settings.

use std::collections::BTreeMap;

use super::{Finding, FindingId, some_of};
use crate::observe::Host;
use crate::observe::launch::FLAGS_FILE;
use crate::releases::{REMOVED_KUBELET_FLAGS, REMOVED_LOGGING_FLAGS};
use crate::version::Version;

/// kubeadm wrote these itself, and they had long stopped doing anything when they were removed.
const INERT: [&str; 2] = ["container-runtime", "pod-infra-container-image"];
/// kubeadm sets these for each node, or another rule looks after them.
const OWN_SETTINGS: [&str; 3] = ["clusterDNS", "containerRuntimeEndpoint", "resolvConf"];

fn is_removed(flag: &str, target: Version) -> bool {
    let flag = flag.replace('_', "-");
    [REMOVED_KUBELET_FLAGS, REMOVED_LOGGING_FLAGS]
        .iter()
        .any(|table| table.lists(&flag, target.minor))
}

/// Whether muster takes this flag out of `file` by itself.
pub fn is_dropped(flag: &str, file: &str, target: Version) -> bool {
    file == FLAGS_FILE && INERT.contains(&flag) && is_removed(flag, target)
}

pub fn removed_flags(flags: &str, host: &str, target: Version) -> Finding {
    let evidence = format!("The kubelet on {host} is given flags that {target} lacks: {flags}");
    Finding::new(
        FindingId::KubeletFlagRemoved,
        evidence,
        "Remove them, or move them to its configuration",
    )
    .so("The new kubelet would exit with `unknown flag`, on a drained node")
}

/// Whether the kubelet takes its name from a host name that is no longer the node's.
pub fn needs_name_pinned(host: &Host) -> bool {
    host.machine.next_node_name.as_ref().is_some_and(|name| *name != host.node_name)
        && !host.machine.kubelet_flags.contains_key("hostname-override")
}

/// `route` holds the versions that this node will go through.
pub fn findings(host: &Host, route: &[Version]) -> Vec<Finding> {
    let (name, machine) = (&host.name, &host.machine);
    let Some(&target) = route.last() else { return Vec::new() };
    let removed = |dropped: bool| {
        let flags = machine.kubelet_flags.iter();
        let flags = flags.filter(|(flag, file)| {
            is_removed(flag, target) && is_dropped(flag, file, target) == dropped
        });
        some_of(flags.map(|(flag, file)| format!("--{flag} in {file}")))
    };
    let mut findings = Vec::new();
    if let Some(flags) = removed(false) {
        findings.push(removed_flags(&flags, name, target));
    }
    if let Some(flags) = removed(true) {
        let evidence =
            format!("kubeadm once gave the kubelet on {name} flags that {target} lacks: {flags}");
        let repair = "save that file and take them out; they have no effect";
        findings.push(
            Finding::new(FindingId::KubeletFlagObsolete, evidence, repair)
                .so("The new kubelet would exit with `unknown flag`"),
        );
    }
    if route.contains(&Version { minor: 35, patch: 0 }) && !machine.has_stored_flags {
        let finding = Finding::new(
            FindingId::KubeletFlagsEmpty,
            format!("{FLAGS_FILE} on {name} holds no flag"),
            "Choose a later patch of 1.35",
        );
        findings.push(finding.so(
            "kubeadm 1.35.0 would fail with `no flags found in file`, after the control plane",
        ));
    }
    if let Some(next) = &machine.next_node_name
        && *next != host.node_name
    {
        let node = &host.node_name;
        let evidence = format!(
            "{name} is the node {node}, but its kubelet will call itself {next} once it restarts"
        );
        let finding = if needs_name_pinned(host) {
            let repair = format!("give it --hostname-override={node}");
            Finding::new(FindingId::HostRenamed, evidence, repair)
        } else {
            let advice = format!("Set its --hostname-override to {node}");
            Finding::new(FindingId::NodeNameDiffers, evidence, advice)
        };
        findings.push(finding.so(
            "It would be refused, and waits would end in `timed out waiting for the condition`",
        ));
    }
    findings
}

/// `shared` is the ConfigMap from which kubeadm writes every node's configuration.
pub fn edit_finding(host: &Host, shared: &BTreeMap<String, String>) -> Option<Finding> {
    let lost = host.machine.kubelet_config.iter().filter(|(key, value)| {
        // Each release of kubeadm spells out other empty values.
        let is_empty = ["", "0", "0s", "{}", "[]", "null"].contains(&value.as_str());
        !is_empty
            && !shared.is_empty()
            && !OWN_SETTINGS.contains(&key.as_str())
            && shared.get(*key) != Some(value)
    });
    let settings = some_of(lost.map(|(key, value)| format!("{key}: {value}")))?;
    let evidence = format!(
        "The kubelet on {} has settings that the ConfigMap kube-system/kubelet-config lacks: {settings}",
        host.name
    );
    let finding = Finding::new(
        FindingId::KubeletConfigEdited,
        evidence,
        "Put them in that ConfigMap, or in a patch",
    );
    Some(finding.so("kubeadm would overwrite them"))
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{Site, verdicts, version};
    use super::*;
    use crate::observe::document;

    fn yaml_settings(text: &str) -> BTreeMap<String, String> {
        document::settings(&document::parse(text))
    }

    #[test]
    fn only_kubeadms_own_dead_flags_go_without_asking() {
        for (flag, file, target, expected) in [
            ("node-ip", FLAGS_FILE, "1.35.1", ""),
            ("pod-infra-container-image", FLAGS_FILE, "1.34.3", ""),
            ("pod-infra-container-image", FLAGS_FILE, "1.35.1", "Repair kubelet-flag-obsolete"),
            (
                "pod-infra-container-image",
                "/etc/default/kubelet",
                "1.35.1",
                "Blocker kubelet-flag-removed",
            ),
            ("register-schedulable", FLAGS_FILE, "1.34.3", "Blocker kubelet-flag-removed"),
            ("log_dir", "/etc/default/kubelet", "1.26.1", "Blocker kubelet-flag-removed"),
        ] {
            let mut host = Site::at("1.33.4").hosts.remove(2);
            host.machine.kubelet_flags.insert(flag.into(), file.into());
            assert_eq!(
                verdicts(&findings(&host, &[version(target)])),
                expected,
                "{flag} {file} {target}"
            );
        }
    }

    #[test]
    fn an_empty_flags_file_trips_one_release() {
        let mut host = Site::at("1.34.3").hosts.remove(2);
        host.machine.has_stored_flags = false;
        assert_eq!(verdicts(&findings(&host, &[version("1.35.0")])), "Blocker kubelet-flags-empty");
        assert!(findings(&host, &[version("1.35.1")]).is_empty());
    }

    #[test]
    fn the_kubelet_must_keep_its_name() {
        for (next, overridden, expected) in [
            (Some("node-w1"), true, ""),
            (None, false, ""),
            (Some("renamed"), false, "Repair host-renamed"),
            (Some("other"), true, "Blocker node-name-differs"),
        ] {
            let mut host = Site::at("1.33.4").hosts.remove(2);
            host.machine.next_node_name = next.map(String::from);
            host.machine
                .kubelet_flags
                .extend(overridden.then(|| ("hostname-override".into(), FLAGS_FILE.into())));
            assert_eq!(verdicts(&findings(&host, &[version("1.34.3")])), expected, "{next:?}");
        }
    }

    #[test]
    fn a_setting_that_only_the_node_has_would_be_lost() {
        let shared = yaml_settings("maxPods: 110\nlogging:\n  verbosity: 2\n");
        for (on_node, is_lost) in [
            ("maxPods: 110\nsyncFrequency: 0s\nresolvConf: /run/x\n", false),
            ("maxPods: 250\n", true),
            ("failSwapOn: false\n", true),
            ("logging:\n  verbosity: 4\n", true),
        ] {
            let mut host = Site::at("1.33.4").hosts.remove(2);
            host.machine.kubelet_config = yaml_settings(on_node);
            assert_eq!(edit_finding(&host, &shared).is_some(), is_lost, "{on_node}");
        }
    }
}
