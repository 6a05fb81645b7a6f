//! Who looks after CoreDNS, and what kubeadm's add-on step needs in order to succeed. That step
//! overwrites the `coredns` Deployment, and insists on a Service `kube-dns` at the tenth address of
//! the service subnet, usually 10.96.0.10.

use std::fmt;
use std::net::IpAddr;

use serde::Deserialize;

use super::subnet::Subnet;
use super::{Finding, FindingId, Weight, coredns};
use crate::api::objects::{Service, Workload};
use crate::observe::{Cluster, Configuration, Dns, Host};
use crate::version::Version;

pub const SERVICE_NAME: &str = "kube-dns";
/// Before it, kubeadm's upgrade has no add-on phases to skip. It goes by its configuration instead,
/// and leaves out an add-on whose ConfigMap is missing.
pub const FIRST_MINOR_WITH_PHASES: u32 = 32;
const LEAVE: &str = "or set kube_dns_managed_by to `site`, and kubeadm leaves DNS alone";
const ADDON_FAILS: &str = "kubeadm would upgrade the control plane, then fail with `unable to create/update the DNS service`";
/// Labels and annotations by which other tools claim an object.
const CLAIMS: [&str; 7] = [
    "app.kubernetes.io/managed-by",
    "meta.helm.sh/release-name",
    "addonmanager.kubernetes.io/mode",
    "argocd.argoproj.io/instance",
    "argocd.argoproj.io/tracking-id",
    "kustomize.toolkit.fluxcd.io/name",
    "helm.toolkit.fluxcd.io/name",
];

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Manager {
    #[default]
    Auto,
    Kubeadm,
    Site,
}

#[derive(Debug, PartialEq)]
pub enum Repair {
    Create {
        address: IpAddr,
    },
    /// Hand the address of the Service `holder` over to `kube-dns`.
    TakeOver {
        address: IpAddr,
        namespace: String,
        holder: String,
        /// It is an application's, so its clients lose that address.
        disruptive: bool,
    },
}

impl fmt::Display for Repair {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Create { address } => write!(out, "create the Service kube-dns at {address}"),
            Self::TakeOver { address, holder, .. } => {
                write!(out, "give {address} to a Service kube-dns, and {holder} a new address")
            }
        }
    }
}

/// The add-ons that kubeadm must not deploy: it would overwrite or double the site's own.
pub fn unused_addons(
    dns: &Dns,
    cluster: &Cluster,
    setting: Manager,
    target: Version,
) -> Vec<&'static str> {
    let mut unused = Vec::new();
    if is_left_alone(dns, &cluster.configuration, setting, target) {
        unused.push("coredns");
    }
    if cluster.proxy.is_none() {
        unused.push("kube-proxy");
    }
    unused
}

pub fn is_left_alone(
    dns: &Dns,
    configuration: &Configuration,
    setting: Manager,
    target: Version,
) -> bool {
    managed_by_site(dns, configuration, setting).is_some()
        || (setting == Manager::Auto && coredns::unmigratable(dns, target).is_some())
}

/// Why kubeadm must leave CoreDNS alone, if it must.
pub fn managed_by_site(
    dns: &Dns,
    configuration: &Configuration,
    setting: Manager,
) -> Option<String> {
    match (setting, &dns.servers[..]) {
        _ if configuration.disables("dns") => Some("kubeadm-config disables it".into()),
        (Manager::Site, _) => Some("kube_dns_managed_by says so".into()),
        (Manager::Kubeadm, _) => None,
        (_, [server]) if server.metadata.name == "coredns" && dns.corefile.is_some() => {
            foreign_owner(server)
        }
        _ => Some("it is not deployed as kubeadm deploys it".into()),
    }
}

/// A sign that something other than kubeadm owns the Deployment.
fn foreign_owner(server: &Workload) -> Option<String> {
    let metadata = &server.metadata;
    let claim =
        CLAIMS.iter().find(|key| metadata.label(key).or(metadata.annotation(key)).is_some());
    let writers = &metadata.managed_fields;
    if let Some(key) = claim {
        Some(format!("its Deployment carries {key}"))
    } else if !server.spec.selector.match_labels.iter().map(as_pair).eq([("k8s-app", "kube-dns")]) {
        Some("its Deployment has a selector that kubeadm could not change".into())
    } else if !writers.is_empty() && writers.iter().all(|writer| writer.manager != "kubeadm") {
        Some("kubeadm has never written its Deployment".into())
    } else {
        None
    }
}

fn as_pair<'a>((key, value): (&'a String, &'a String)) -> (&'a str, &'a str) {
    (key, value)
}

fn holder(dns: &Dns, address: IpAddr) -> Option<&Service> {
    dns.services.iter().find(|service| service.spec.cluster_ip.parse() == Ok(address))
}

fn serves_dns(service: &Service, dns: &Dns) -> bool {
    let selector = &service.spec.selector;
    let selects = |server: &Workload| {
        selector.iter().all(|(key, value)| server.spec.template.metadata.label(key) == Some(value))
    };
    service.metadata.namespace == "kube-system"
        && service.spec.ports.iter().any(|port| port.port == 53)
        && !selector.is_empty()
        && dns.servers.iter().any(selects)
}

/// What must be done to the Services before kubeadm upgrades CoreDNS.
pub fn repair(dns: &Dns, configuration: &Configuration) -> Result<Option<Repair>, Box<Finding>> {
    let Some(address) = Subnet::of_services(configuration).and_then(|subnet| subnet.tenth()) else {
        let evidence = "serviceSubnet in kubeadm-config has no tenth address";
        return Err(Finding::new(
            FindingId::ServiceSubnetInvalid,
            evidence,
            format!("Correct it, {LEAVE}"),
        )
        .so(ADDON_FAILS)
        .into());
    };
    let named = dns.services.iter().find(|service| {
        service.metadata.namespace == "kube-system" && service.metadata.name == SERVICE_NAME
    });
    match (named, holder(dns, address)) {
        (Some(named), _) if named.spec.cluster_ip.parse() == Ok(address) => Ok(None),
        (Some(named), _) => Err(Finding::new(
            FindingId::DnsAddressDiffers,
            format!(
                "kube-dns is at {}, and kubeadm would fail to move it to {address}",
                named.spec.cluster_ip
            ),
            format!("Recreate that Service under another name, {LEAVE}"),
        )
        .so(ADDON_FAILS)
        .into()),
        (None, None) => Ok(Some(Repair::Create { address })),
        (None, Some(holder)) => Ok(Some(Repair::TakeOver {
            address,
            namespace: holder.metadata.namespace.clone(),
            holder: holder.metadata.name.clone(),
            disruptive: !serves_dns(holder, dns),
        })),
    }
}

impl Repair {
    pub fn finding(&self) -> Finding {
        let finding = match self {
            Self::TakeOver { address, namespace, holder, disruptive: true } => {
                let evidence = format!(
                    "The Service {namespace}/{holder} holds {address}, which kubeadm needs for kube-dns"
                );
                let advice = format!("Recreate that Service at another address, {LEAVE}");
                let repair = format!("save it and {self}; its clients must look it up again");
                Finding::new(FindingId::DnsAddressTaken, evidence, advice).repaired_by(repair, true)
            }
            _ => Finding::new(FindingId::DnsServiceMissing, "There is no Service kube-dns", self),
        };
        finding.so(ADDON_FAILS)
    }
}

fn can_be_skipped(dns: &Dns, configuration: &Configuration, target: Version) -> bool {
    target.minor >= FIRST_MINOR_WITH_PHASES
        || dns.corefile.is_none()
        || configuration.disables("dns")
}

/// What kubeadm's CoreDNS step would meet.
fn addon_findings(
    dns: &Dns,
    configuration: &Configuration,
    setting: Manager,
    target: Version,
) -> Vec<Finding> {
    let skippable = can_be_skipped(dns, configuration, target);
    let rename = "Give its ConfigMap a name other than `coredns`";
    if let Some(reason) = managed_by_site(dns, configuration, setting) {
        if skippable {
            return Vec::new();
        }
        let evidence =
            format!("The site manages CoreDNS ({reason}), and kubeadm {target} cannot skip it");
        let advice = format!("{rename}, or set kube_dns_managed_by to `kubeadm`");
        let finding = Finding::new(FindingId::DnsWouldBeOverwritten, evidence, advice)
            .so("The site's CoreDNS would be replaced");
        return vec![finding];
    }
    if let Some(reason) = coredns::unmigratable(dns, target) {
        let evidence = format!("kubeadm cannot migrate this CoreDNS: {reason}");
        let finding = match (skippable, setting) {
            (true, Manager::Auto) => Finding::new(
                FindingId::CorednsUnmigratable,
                evidence,
                "save the Corefile, and leave CoreDNS as it is for you to upgrade",
            ),
            (true, _) => Finding::new(
                FindingId::CorednsUnmigratable,
                evidence,
                "Set kube_dns_managed_by to `site`",
            )
            .with_weight(Weight::Risk),
            (false, _) => Finding::new(
                FindingId::CorednsUnmigratable,
                evidence,
                format!("{rename}, and kubeadm skips it"),
            )
            .with_weight(Weight::Risk),
        };
        return vec![finding.so("kubeadm would fail, or roll out pods that cannot start")];
    }
    let mut findings = match repair(dns, configuration) {
        Ok(None) => Vec::new(),
        Ok(Some(repair)) => vec![repair.finding()],
        Err(finding) => vec![*finding],
    };
    findings.extend(coredns::plugin_finding(dns));
    findings
}

/// `hosts` are those on which kubeadm is yet to run.
pub fn findings(
    dns: &Dns,
    configuration: &Configuration,
    setting: Manager,
    hosts: &[&Host],
    target: Version,
) -> Vec<Finding> {
    let mut findings = Vec::new();
    // Only a control plane's kubeadm touches the add-ons.
    if hosts.iter().any(|host| host.control_plane) {
        findings = addon_findings(dns, configuration, setting, target);
    }
    let is_kubeadms = !is_left_alone(dns, configuration, setting, target);
    let Some(subnet) = Subnet::of_services(configuration) else { return findings };
    let will_answer = |address: &String| {
        address.parse().is_ok_and(|address| {
            // Outside the subnet, it is a node-local cache or the site's own server.
            !subnet.contains(address)
                || (is_kubeadms && subnet.tenth() == Some(address))
                || holder(dns, address)
                    .is_some_and(|held| held.spec.ports.iter().any(|port| port.port == 53))
        })
    };
    let moved = hosts
        .iter()
        .find(|host| !host.cluster_dns.is_empty() && host.cluster_dns != dns.kubelet_addresses);
    if let Some(host) = moved {
        let evidence = format!(
            "The kubelet on {} gives pods {} for DNS, and kubeadm will change that to {}",
            host.name,
            host.cluster_dns.join(", "),
            dns.kubelet_addresses.join(", ")
        );
        let advice = "Set clusterDNS in the ConfigMap kube-system/kubelet-config to keep it";
        findings.push(if dns.kubelet_addresses.iter().any(will_answer) {
            Finding::new(FindingId::KubeletDnsChanges, evidence, advice)
                .so("New pods will use another DNS address")
        } else {
            Finding::new(
                FindingId::KubeletDnsBreaks,
                format!("{evidence}, where nothing answers"),
                advice,
            )
            .so("New pods would have no DNS")
        });
    }
    findings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::fixtures::{
        Site, dns as as_kubeadm_left_it, names, object, verdicts, version,
    };
    use super::*;

    type Change = fn(&mut Dns);

    fn service(name: &str, address: &str, app: &str, port: u16) -> Service {
        let (namespace, name) = name.split_once('/').unwrap();
        object(json!({"metadata": {"namespace": namespace, "name": name},
            "spec": {"clusterIP": address, "selector": {"k8s-app": app}, "ports": [{"port": port}]}}))
    }

    #[test]
    fn the_address_is_taken_from_whatever_holds_it() {
        let address = "10.96.0.10".parse().unwrap();
        let taking = |namespace: &str, holder: &str, disruptive| Repair::TakeOver {
            address,
            namespace: namespace.into(),
            holder: holder.into(),
            disruptive,
        };
        let (take_over, moving) = (taking("kube-system", "coredns", false), |namespace, holder| {
            taking(namespace, holder, true)
        });
        for (service, expected) in [
            (service("kube-system/kube-dns", "10.96.0.10", "kube-dns", 53), Ok(None)),
            (
                service("kube-system/coredns", "10.96.0.3", "kube-dns", 53),
                Ok(Some(Repair::Create { address })),
            ),
            (service("kube-system/coredns", "10.96.0.10", "kube-dns", 53), Ok(Some(take_over))),
            (
                service("kube-system/kube-dns", "10.96.0.3", "kube-dns", 53),
                Err("dns-address-differs"),
            ),
            (
                service("kube-system/metrics", "10.96.0.10", "kube-dns", 9153),
                Ok(Some(moving("kube-system", "metrics"))),
            ),
            (
                service("kube-system/bind", "10.96.0.10", "bind", 53),
                Ok(Some(moving("kube-system", "bind"))),
            ),
            (
                service("shop/kube-dns", "10.96.0.10", "kube-dns", 53),
                Ok(Some(moving("shop", "kube-dns"))),
            ),
        ] {
            let dns = Dns { services: vec![service], ..as_kubeadm_left_it() };
            let repair =
                repair(&dns, &Configuration::default()).map_err(|finding| finding.id.name());
            assert_eq!(repair, expected, "{:?}", dns.services[0].metadata.full_name());
        }
    }

    #[test]
    fn a_coredns_that_is_not_kubeadms_is_left_alone() {
        let changes: [Change; 6] = [
            |dns| dns.servers.clear(),
            |dns| dns.corefile = None,
            |dns| dns.servers[0].metadata.name = "site-dns".into(),
            |dns| dns.servers[0].metadata.labels.extend([(CLAIMS[0].into(), "Helm".into())]),
            |dns| dns.servers[0].spec.selector.match_labels.extend([("app".into(), "dns".into())]),
            |dns| dns.servers[0].metadata.managed_fields[0].manager = "kubectl".into(),
        ];
        let by_site =
            |dns: &Dns, setting| managed_by_site(dns, &Configuration::default(), setting).is_some();
        assert!(!by_site(&as_kubeadm_left_it(), Manager::Auto));
        assert!(by_site(&as_kubeadm_left_it(), Manager::Site));
        for (index, change) in changes.into_iter().enumerate() {
            let mut dns = as_kubeadm_left_it();
            change(&mut dns);
            assert!(by_site(&dns, Manager::Auto), "case {index}");
            assert!(!by_site(&dns, Manager::Kubeadm), "case {index}");
        }
    }

    #[test]
    fn kubeadm_gets_only_a_coredns_that_it_can_upgrade() {
        let custom: Change = |dns| dns.servers[0].spec.template.spec.containers[0].image += "-site";
        let cases: [(Change, Manager, &str, &str); 7] = [
            (|_| {}, Manager::Auto, "1.34.3", ""),
            (|dns| dns.services.clear(), Manager::Auto, "1.34.3", "Repair dns-service-missing"),
            (
                |dns| dns.services[0].metadata.namespace = "shop".into(),
                Manager::Auto,
                "1.34.3",
                "Repair dns-address-taken",
            ),
            (
                |dns| dns.corefile = Some(". {\nwhoami\n}".into()),
                Manager::Auto,
                "1.34.3",
                "Repair coredns-plugins",
            ),
            (custom, Manager::Auto, "1.34.3", "Repair coredns-unmigratable"),
            (custom, Manager::Kubeadm, "1.34.3", "Waived coredns-unmigratable"),
            (custom, Manager::Auto, "1.31.0", "Waived coredns-unmigratable"),
        ];
        for (index, (change, setting, target, expected)) in cases.into_iter().enumerate() {
            let mut dns = as_kubeadm_left_it();
            change(&mut dns);
            let found = addon_findings(&dns, &Configuration::default(), setting, version(target));
            assert_eq!(verdicts(&found), expected, "case {index}");
        }
    }

    #[test]
    fn the_kubelets_keep_a_working_address() {
        for (on_node, in_cluster, setting, target, expected) in [
            ("10.96.0.3", "10.96.0.3", Manager::Auto, "1.34.3", &[][..]),
            ("10.96.0.3", "10.96.0.10", Manager::Auto, "1.34.3", &["kubelet-dns-changes"]),
            ("10.96.0.3", "169.254.25.10", Manager::Site, "1.34.3", &["kubelet-dns-changes"]),
            ("10.96.0.3", "10.96.0.10", Manager::Site, "1.34.3", &["kubelet-dns-breaks"]),
            ("10.96.0.3", "10.96.0.3", Manager::Site, "1.31.0", &["dns-would-be-overwritten"]),
        ] {
            let services = vec![service("kube-system/coredns", "10.96.0.3", "kube-dns", 53)];
            let dns = Dns {
                services,
                kubelet_addresses: vec![in_cluster.into()],
                ..as_kubeadm_left_it()
            };
            let mut site = Site::at("1.30.0");
            site.hosts[2].cluster_dns = vec![on_node.into()];
            let found = findings(
                &dns,
                &site.cluster.configuration,
                setting,
                &Vec::from_iter(&site.hosts),
                version(target),
            );
            let mut found = names(&found);
            found.retain(|name| *name != "dns-service-missing");
            assert_eq!(found, expected, "{on_node} to {in_cluster}");
        }
    }
}
