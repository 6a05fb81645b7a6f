//! Whether kubeadm can migrate this CoreDNS, and whether DNS has pods to serve it.

use std::collections::BTreeSet;

use super::{Finding, FindingId, drain, some_of};
use crate::api::objects::{Pod, Workload};
use crate::observe::{ClusterNode, Cordon, Dns};
use crate::releases::{COREDNS, NEWEST_KNOWN_MINOR};
use crate::version::{Version, tag_of};

/// The plugins that kubeadm's migration knows.
const MIGRATED: &str = "autopath cache errors forward health hosts k8s_external kubernetes loadbalance \
    log loop prometheus ready reload rewrite transfer";
/// The others in CoreDNS's own builds.
const BUILT_IN: &str = "acl any auto azure bind bufsize cancel chaos clouddns debug dns64 dnssec dnstap \
    erratic etcd file geoip grpc header import local metadata minimal multisocket nsid on pprof root \
    route53 secondary sign template timeouts tls trace tsig view whoami";

/// The first word of each line directly inside a server's block.
fn plugins(corefile: &str) -> BTreeSet<&str> {
    let (mut names, mut depth) = (BTreeSet::new(), 0);
    for line in corefile.lines() {
        let words: Vec<_> =
            line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
        if let Some(&first) = words.first()
            && depth == 1
            && first != "}"
        {
            names.insert(first);
        }
        for word in words {
            match word {
                "{" => depth += 1,
                "}" => depth -= 1,
                _ => {}
            }
        }
    }
    names
}

fn plugins_outside(corefile: &str, lists: &[&str]) -> Option<String> {
    let is_listed =
        |name: &str| lists.iter().flat_map(|list| list.split(' ')).any(|known| known == name);
    some_of(plugins(corefile).into_iter().filter(|name| !is_listed(name)))
}

/// Why kubeadm would fail on this CoreDNS, or replace it with one that cannot start.
pub fn unmigratable(dns: &Dns, target: Version) -> Option<String> {
    let tag = tag_of(dns.servers.first()?.spec.template.image()).unwrap_or("none");
    // CoreDNS numbers its releases as Kubernetes does.
    let Ok(release) = Version::try_from(tag.to_owned()) else {
        return Some(format!("its image's tag, {tag}, is no release of CoreDNS"));
    };
    if target.minor <= NEWEST_KNOWN_MINOR
        && let Some(shipped) = COREDNS.at(target.minor)
        && Some(release) > Version::find_in(shipped)
    {
        return Some(format!("its {tag} is newer than the one in kubeadm {target}"));
    }
    let foreign = plugins_outside(dns.corefile.as_deref()?, &[MIGRATED, BUILT_IN])?;
    Some(format!("its Corefile uses plugins that kubeadm's image lacks: {foreign}"))
}

/// Warns if CoreDNS falls behind because kubeadm leaves it alone, or because its tag is pinned.
pub fn age_finding(
    dns: &Dns,
    left_alone: bool,
    pinned: Option<&str>,
    target: Version,
) -> Option<Finding> {
    let (tag, advice) = if left_alone {
        let running = tag_of(dns.servers.first()?.spec.template.image())?;
        (running, "Upgrade it with the tool that installed it")
    } else {
        (pinned?, "Take dns.imageTag out of the ConfigMap kube-system/kubeadm-config, or raise it")
    };
    let shipped = COREDNS.at(target.minor)?;
    if Version::find_in(tag)?.minor >= Version::find_in(shipped)?.minor {
        return None;
    }
    let evidence = format!("CoreDNS stays at {tag}, and {target} comes with {shipped}");
    let finding = Finding::new(FindingId::CorednsOutdated, evidence, advice);
    Some(finding.so("It goes without the fixes since"))
}

pub fn plugin_finding(dns: &Dns) -> Option<Finding> {
    let evidence = format!(
        "kubeadm cannot migrate these plugins of the Corefile: {}",
        plugins_outside(dns.corefile.as_deref()?, &[MIGRATED])?
    );
    let repair =
        "save the Corefile and the Deployment, and put them back if the new pods do not start";
    Some(
        Finding::new(FindingId::CorednsPlugins, evidence, repair)
            .so("The new CoreDNS may not start, and leave a broken ReplicaSet"),
    )
}

/// Why a new pod of the rollout will not start, if waiting would not help it.
pub fn is_stuck(server: &Workload, dns: &Dns) -> Option<String> {
    let image = server.spec.template.image();
    for pod in pods_of(server, dns).filter(|pod| pod.image() == image) {
        let restarts = pod.status.container_statuses.iter().map(|it| it.restart_count).max();
        if let (Some(restarts), Some(trouble)) = (restarts, pod.trouble())
            && (restarts >= 3 || trouble == "InvalidImageName")
        {
            return Some(format!("{} is {trouble} after {restarts} restarts", pod.metadata.name));
        }
    }
    None
}

fn pods_of<'a>(server: &Workload, dns: &'a Dns) -> impl Iterator<Item = &'a Pod> {
    dns.pods.iter().filter(|pod| server.spec.selector.selects(&pod.metadata))
}

/// Its unschedulable pods, or else that none of its pods is ready.
fn server_problem(server: &Workload, dns: &Dns) -> Option<String> {
    let mut pending = Vec::new();
    for pod in pods_of(server, dns) {
        let scheduled = pod.status.conditions.iter().find(|entry| entry.r#type == "PodScheduled");
        if let Some(scheduled) = scheduled
            && scheduled.status == "False"
        {
            let reason = scheduled.message.trim_end_matches('.');
            pending.push(format!("{} is Pending ({reason})", pod.metadata.name));
        }
    }
    if pending.is_empty() && drain::serving(server, &dns.pods).next().is_none() {
        return Some(format!("No pod of {} is ready", server.metadata.name));
    }
    some_of(pending)
}

pub fn pod_finding(dns: &Dns, nodes: &[ClusterNode]) -> Option<Finding> {
    let in_use = dns.servers.iter().filter(|server| server.spec.replicas != Some(0));
    let mut evidence = some_of(in_use.filter_map(|server| server_problem(server, dns)))?;
    let unschedulable = nodes.iter().filter(|node| node.cordon != Cordon::Open || !node.ready);
    if let Some(names) = some_of(unschedulable.map(|node| &node.name)) {
        evidence += &format!("; cordoned or not Ready: {names}");
    }
    let finding = Finding::new(FindingId::DnsDown, evidence, "Uncordon a node, or mend those pods");
    Some(finding.so("kubeadm would print SUCCESS with DNS down"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::{Site, dns, object, version};
    use super::*;

    #[test]
    fn kubeadm_migrates_only_older_releases_with_plugins_that_it_ships() {
        let plain = ".:53 {\n  errors # x\n  kubernetes c.local {\n    pods insecure\n  }\n  forward . {$UP}\n}\n";
        for (tag, plugin, target, is_left, is_watched) in [
            ("v1.12.0", "", "1.34.3", false, false),
            ("v1.12.1", "", "1.34.3", false, false),
            ("v1.13.1", "", "1.34.3", true, false),
            ("v1.14.2", "", "1.99.0", false, false),
            ("v1.11.3-eksbuild.1", "", "1.34.3", true, false),
            ("latest", "", "1.34.3", true, false),
            ("v1.12.0", "template IN A {\n answer x\n}", "1.34.3", false, true),
            ("v1.12.0", "redisc 30", "1.34.3", true, true),
        ] {
            let mut dns = dns();
            dns.servers[0].spec.template.spec.containers[0].image = format!("r:5000/coredns:{tag}");
            dns.corefile = Some(format!("{plain}site:53 {{\r\n{plugin}\r\n}}"));
            assert_eq!(unmigratable(&dns, version(target)).is_some(), is_left, "{tag} {plugin}");
            assert_eq!(plugin_finding(&dns).is_some(), is_watched, "{tag} {plugin}");
        }
    }

    #[test]
    fn pending_pods_are_told_with_the_closed_nodes() {
        let (mut dns, mut nodes) = (dns(), Site::at("1.33.4").cluster.nodes);
        assert!(pod_finding(&dns, &nodes).is_none());
        dns.pods[0].status = object(json!({}));
        assert!(
            pod_finding(&dns, &nodes).unwrap().to_string().contains("No pod of coredns is ready.")
        );
        nodes[2].cordon = Cordon::Operators;
        dns.pods[0].status = object(
            json!({"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/3."}]}),
        );
        let told = pod_finding(&dns, &nodes).unwrap().to_string();
        assert!(
            told.contains("coredns-1 is Pending (0/3); cordoned or not Ready: node-w1."),
            "{told}"
        );
    }

    #[test]
    fn a_rollout_is_stuck_once_a_new_pod_keeps_failing() {
        for (image, restarts, ready, stuck) in [
            ("r/coredns:v1.12.0", 3, "False", true),
            ("r/coredns:v1.12.0", 1, "False", false),
            ("r/coredns:v1.12.0", 9, "True", false),
            ("old", 9, "False", false),
        ] {
            let mut dns = dns();
            dns.pods[0].spec = object(json!({"containers": [{"image": image}]}));
            dns.pods[0].status = object(
                json!({"conditions": [{"type": "Ready", "status": ready}], "containerStatuses": [{"restartCount": restarts}]}),
            );
            assert_eq!(
                is_stuck(&dns.servers[0], &dns).is_some(),
                stuck,
                "{image} {restarts} {ready}"
            );
        }
    }

    #[test]
    fn a_coredns_that_the_upgrade_leaves_behind_is_named() {
        for (left_alone, pinned, target, is_named) in [
            (false, None, "1.35.1", false),
            (true, None, "1.34.3", false),
            (true, None, "1.35.1", true),
            (false, Some("1.9.3"), "1.34.3", true),
            (false, Some("v1.12.1"), "1.34.3", false),
        ] {
            let found = age_finding(&dns(), left_alone, pinned, version(target));
            assert_eq!(found.is_some(), is_named, "{left_alone} {pinned:?} {target}");
        }
    }
}
