//! The `ClusterConfiguration` that the inventory asks for, and what of it a live cluster cannot take.

use serde_json::{Value as Json, json};

use super::merge;
use crate::observe::{COMPONENT_SETTINGS, Configuration, document};
use crate::rules::{Finding, FindingId};

/// What a cluster is built on.
const FIXED: [&str; 6] = [
    "/certificatesDir",
    "/clusterName",
    "/etcd/local/dataDir",
    "/networking/dnsDomain",
    "/networking/podSubnet",
    "/networking/serviceSubnet",
];
const FIXED_FLAGS: [(&str, &str); 6] = [
    ("/apiServer", "advertise-address"),
    ("/apiServer", "secure-port"),
    ("/apiServer", "service-cluster-ip-range"),
    ("/controllerManager", "cluster-cidr"),
    ("/etcd/local", "data-dir"),
    ("/etcd/local", "name"),
];
/// Every pod's cgroup would have to move.
const FIXED_IN_KUBELET: [&str; 3] = ["cgroupDriver", "cgroupRoot", "cgroupsPerQOS"];
/// These choose images and add-ons. They are stored, and kubeadm acts on them in the next upgrade.
pub const FOR_NEXT_UPGRADE: [&str; 6] = [
    "dns",
    "etcd.local.imageRepository",
    "etcd.local.imageTag",
    "featureGates",
    "imageRepository",
    "proxy",
];

/// With each `extraArgs` as a list of texts, however it was written.
pub fn with_listed_flags(configuration: &Json) -> Json {
    let mut listed = configuration.clone();
    for (_, pointer) in COMPONENT_SETTINGS {
        let Some(flags) = listed.pointer_mut(&format!("{pointer}/extraArgs")) else { continue };
        let flag = |name: &Json, value: &Json| {
            let value = if value.is_null() { None } else { Some(document::plain(value)) };
            json!({"name": name, "value": value})
        };
        *flags = match &*flags {
            Json::Object(map) => map.iter().map(|(name, it)| flag(&json!(name), it)).collect(),
            Json::Array(list) => list.iter().map(|it| flag(&it["name"], &it["value"])).collect(),
            _ => continue,
        };
    }
    listed
}

/// kubeadm's configuration had mappings of flags before its version v1beta4.
fn with_mapped_flags(mut configuration: Configuration) -> Configuration {
    for (_, pointer) in COMPONENT_SETTINGS {
        let flags = configuration.extra_arguments(pointer);
        if let Some(place) = configuration.0.pointer_mut(&format!("{pointer}/extraArgs")) {
            *place = flags.into_iter().collect();
        }
    }
    configuration
}

fn combine(
    stored: &Configuration,
    parts: &[Json],
    has_lists: bool,
    how: fn(&str, &Json, &Json) -> Json,
) -> Configuration {
    let mut combined = with_listed_flags(&stored.0);
    for part in parts.iter().filter(|part| part.is_object()) {
        combined = how("", &combined, &with_listed_flags(part));
    }
    for field in ["apiVersion", "kind"] {
        if let Some(own) = stored.0.get(field) {
            combined[field] = own.clone();
        }
    }
    let combined = Configuration(combined);
    if has_lists { combined } else { with_mapped_flags(combined) }
}

/// `stored` with what the inventory's `parts` say.
pub fn desired(stored: &Configuration, parts: &[Json]) -> Configuration {
    combine(stored, parts, stored.has_listed_flags(), merge::overlay)
}

/// `stored` without the components' settings that `parts` mention.
pub fn unmentioned(stored: &Configuration, parts: &[Json]) -> Configuration {
    let rest = combine(stored, parts, stored.has_listed_flags(), merge::without);
    let mut plain = stored.clone();
    for (_, pointer) in COMPONENT_SETTINGS {
        let Some(Json::Object(settings)) = plain.0.pointer_mut(pointer) else { continue };
        for list in ["extraArgs", "extraEnvs", "extraVolumes"] {
            match rest.0.pointer(&format!("{pointer}/{list}")) {
                Some(kept) => settings.insert(list.into(), kept.clone()),
                None => settings.remove(list),
            };
        }
    }
    plain
}

/// `parts` without what waits for the next upgrade.
pub fn for_now(parts: &[Json]) -> Vec<Json> {
    let mut parts = parts.to_vec();
    for part in &mut parts {
        for path in FOR_NEXT_UPGRADE {
            let pointer = format!("/{}", path.replace('.', "/"));
            let (parent, field) = pointer.rsplit_once('/').unwrap_or_default();
            part.pointer_mut(parent).and_then(Json::as_object_mut).map(|it| it.remove(field));
        }
    }
    parts
}

fn fixed(name: &str, before: &Json, after: &Json, advice: &str) -> Option<Finding> {
    let change = merge::changes(&json!({name: before}), &json!({name: after})).pop()?;
    let evidence = format!("The inventory asks for a change that cannot be made: {change}");
    Some(Finding::new(FindingId::SettingFixed, evidence, advice).so("The cluster would break"))
}

pub fn findings(stored: &Configuration, desired: &Configuration) -> Vec<Finding> {
    let advice = "Put the cluster's value in the inventory, or build a new cluster";
    let field = |of: &Configuration, pointer: &str| json!(of.text(pointer));
    let mut findings = Vec::new();
    for pointer in FIXED {
        let name = pointer[1..].replace('/', ".");
        findings.extend(fixed(&name, &field(stored, pointer), &field(desired, pointer), advice));
    }
    for (pointer, name) in FIXED_FLAGS {
        let flag = |of: &Configuration| {
            let mut flags = of.extra_arguments(pointer).into_iter();
            json!(flags.rfind(|(found, _)| found == name).map(|(_, value)| value))
        };
        findings.extend(fixed(&format!("--{name}"), &flag(stored), &flag(desired), advice));
    }
    let kind = |of: &Configuration| json!(if of.has_stacked_etcd() { "local" } else { "external" });
    findings.extend(fixed("etcd", &kind(stored), &kind(desired), advice));
    let advice = "Take it out of kube_cluster_config, set kube_version, and run upgrade.yml";
    let [before, after] = [stored, desired].map(|of| json!(of.version()));
    findings.extend(fixed("kubernetesVersion", &before, &after, advice));
    findings
}

pub fn kubelet_findings(before: &Json, after: &Json) -> Vec<Finding> {
    let advice = "Remove the node, and join it again with the new setting";
    let changed = FIXED_IN_KUBELET.iter();
    changed.filter_map(|name| fixed(name, &before[name], &after[name], advice)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixtures::names;

    fn stored(api: &str, flags: Json) -> Configuration {
        Configuration(json!({
            "apiVersion": format!("kubeadm.k8s.io/{api}"), "kubernetesVersion": "v1.33.4",
            "apiServer": {"extraArgs": flags}, "etcd": {"local": {"dataDir": "/var/lib/etcd"}},
            "networking": {"podSubnet": "10.244.0.0/16"}}))
    }

    #[test]
    fn flags_take_the_form_that_the_cluster_has_whichever_the_inventory_has() {
        let (list, map) = (json!([{"name": "a", "value": "1"}]), json!({"a": "1"}));
        for wanted in [json!({"b": true}), json!([{"name": "b", "value": true}])] {
            let parts = [json!({"apiServer": {"extraArgs": wanted}})];
            let flags = |stored| desired(&stored, &parts).0["apiServer"]["extraArgs"].take();
            assert_eq!(flags(stored("v1beta3", map.clone())), json!({"a": "1", "b": "true"}));
            assert_eq!(
                flags(stored("v1beta4", list.clone()))[1],
                json!({"name": "b", "value": "true"})
            );
        }
    }

    #[test]
    fn what_a_cluster_is_built_on_is_refused() {
        let stored = stored("v1beta4", json!([]));
        for (part, refusals) in [
            (json!({"networking": {"podSubnet": "10.244.0.0/16"}}), 0),
            (json!({"networking": {"podSubnet": "10.244.0.0/16,fd44::/56"}}), 1),
            (json!({"kubernetesVersion": "1.33.4", "controlPlaneEndpoint": "a:1"}), 0),
            (json!({"kubernetesVersion": "v1.34.0"}), 1),
            (json!({"etcd": {"external": {"endpoints": ["https://a"]}}}), 1),
            (json!({"etcd": {"local": {"extraArgs": {"data-dir": "/data"}}}}), 1),
            (json!({"etcd": {"local": {"extraArgs": {"quota-backend-bytes": 1}}}}), 0),
        ] {
            let found = findings(&stored, &desired(&stored, std::slice::from_ref(&part)));
            assert_eq!(names(&found), vec!["setting-fixed"; refusals], "{part}");
        }
    }

    #[test]
    fn images_wait_for_the_next_upgrade() {
        let part = json!({"imageRepository": "r", "etcd": {"local": {"imageTag": "t", "a": 1}}});
        assert_eq!(for_now(&[part]), [json!({"etcd": {"local": {"a": 1}}})]);
    }
}
