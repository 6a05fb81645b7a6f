use std::net::IpAddr;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::one_step;
use crate::api::{Kubectl, Reason};
use crate::module::{Failure, Module, Node, Plan, Report, Result};
use crate::observe::{Configuration, Dns};
use crate::rules::dns::{self, Repair, SERVICE_NAME};
use crate::rules::{Consent, Verdict};
use crate::version::Version;
use crate::{backup, program, rules};

const SERVICES: &str = "/api/v1/namespaces/kube-system/services";

/// Make sure of the `kube-dns` Service, without which kubeadm's CoreDNS step fails.
///
/// Runs on a control plane. If another Service holds the address that kubeadm insists on, it is saved
/// under `/var/lib/muster/saved`, hands the address over, and is created again at a new one; an
/// application's Service only with `repair`. A CoreDNS that the site manages is left alone.
///
/// ```yaml
/// - kube_dns_service:
///     version: 1.34.3
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DnsService {
    /// The version that the cluster is going to.
    version: Version,
    /// With `dns-address-taken` or `all`, an application's Service may be moved.
    #[serde(default)]
    repair: Vec<String>,
    /// The names of findings that the operator accepts.
    #[serde(default)]
    waive: Vec<String>,
    /// Who looks after CoreDNS.
    #[serde(default)]
    managed_by: dns::Manager,
}

impl Module for DnsService {
    const ISOLATED: bool = true;
    type Step = Repair;

    fn plan(&self, node: &Node) -> Result<Plan<Repair>> {
        self.decide(&Kubectl::find(node)?)
    }

    fn apply(&self, repair: Repair, node: &Node, report: &mut Report) -> Result<()> {
        let kubectl = Kubectl::find(node)?;
        match repair {
            Repair::Create { address } => Ok(kubectl.create(SERVICES, &kube_dns(address))?),
            Repair::TakeOver { address, namespace, holder, .. } => {
                let saved =
                    backup::place_for_replaced(&format!("service-{namespace}-{holder}.json"));
                report.set("saved", saved.display().to_string());
                let services = format!("/api/v1/namespaces/{namespace}/services");
                take_over(node, &kubectl, address, &services, &holder, &saved, 60)
            }
        }
    }
}

impl DnsService {
    fn decide(&self, kubectl: &Kubectl) -> Result<Plan<Repair>> {
        let (configuration, dns) = (Configuration::observe(kubectl)?, Dns::observe(kubectl)?);
        let mut report = Report::new();
        if !dns::is_left_alone(&dns, &configuration, self.managed_by, self.version) {
            let consent = Consent { waive: &[], repair: &self.repair };
            match dns::repair(&dns, &configuration) {
                Ok(None) => {}
                Ok(Some(repair)) if repair.finding().verdict(consent) == Verdict::Repair => {
                    let message = repair.to_string();
                    return Ok(one_step(repair, message));
                }
                Ok(Some(repair)) => rules::enforce(&[repair.finding()], &self.waive, &mut report)?,
                Err(finding) => rules::enforce(&[*finding], &self.waive, &mut report)?,
            }
        }
        Ok(Plan::unchanged(report))
    }
}

/// Gives `holder` a new address, and waits up to `seconds` for its old one to be free for kube-dns.
fn take_over(
    node: &Node,
    kubectl: &Kubectl,
    address: IpAddr,
    services: &str,
    holder: &str,
    saved: &Path,
    seconds: u64,
) -> Result<()> {
    let path = format!("{services}/{holder}");
    let original = creatable(kubectl.get(&path)?);
    backup::write_private(node, saved, format!("{original:#}\n").as_bytes())?;
    let explain = |failure: Failure| {
        Failure::new(format!(
            "{}\nThe Service {holder} is saved in {}",
            failure.message,
            saved.display()
        ))
    };
    // Without a selector its endpoints are the site's own, and would be deleted with it.
    let endpoints = services.replace("/services", "/endpoints");
    let of_site: Option<Json> = match original["spec"].get("selector") {
        Some(_) => None,
        None => kubectl.get_optional(&format!("{endpoints}/{holder}"))?,
    };
    let recreate = |service: &Json| -> Result<()> {
        kubectl.create(services, service)?;
        match of_site.clone().map(|object| kubectl.create(&endpoints, &creatable(object))) {
            Some(Err(error)) if !error.is(Reason::AlreadyExists) => Err(error.into()),
            _ => Ok(()),
        }
    };

    kubectl.delete(&path)?;
    // A finalizer can keep the Service, and so its address, a little longer.
    let created = program::wait_until("the address to be free", seconds, || {
        kubectl.create(SERVICES, &kube_dns(address))?;
        Ok(Vec::new())
    });
    if let Err(failure) = created {
        // Put the Service back: the application matters more than the upgrade.
        recreate(&original).map_err(explain)?;
        return Err(explain(failure));
    }
    let mut moved = original.clone();
    if let Some(spec) = moved["spec"].as_object_mut() {
        spec.retain(|field, _| !["clusterIP", "clusterIPs"].contains(&field.as_str()));
    }
    recreate(&moved).map_err(explain)
}

/// A stored object without the fields that the API server assigns.
fn creatable(mut object: Json) -> Json {
    if let Some(metadata) = object.get_mut("metadata").and_then(Json::as_object_mut) {
        let kept = ["name", "namespace", "labels", "annotations", "ownerReferences"];
        metadata.retain(|field, _| kept.contains(&field.as_str()));
    }
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    object
}

/// Enough to answer queries; kubeadm's add-on step completes it.
fn kube_dns(address: IpAddr) -> Json {
    let port = |name, protocol| json!({"name": name, "port": 53, "protocol": protocol});
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": SERVICE_NAME, "labels": {"k8s-app": "kube-dns"}},
        "spec": {
            "clusterIP": address,
            "selector": {"k8s-app": "kube-dns"},
            "ports": [port("dns", "UDP"), port("dns-tcp", "TCP")],
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake::{self, FakeCluster, KUBE_DNS, Setup};

    const APP: &str = "/api/v1/namespaces/shop/services/db";
    const ENDPOINTS: &str = "/api/v1/namespaces/shop/endpoints/db";

    /// An application's Service, with endpoints of the site's own, has the address of kube-dns.
    fn take_the_address(cluster: &FakeCluster) {
        cluster.remove(KUBE_DNS);
        let spec = json!({"clusterIP": "10.96.0.10", "ports": [{"port": 5432}]});
        cluster.put(APP, json!({"metadata": {"uid": "1"}, "spec": spec}));
        cluster.put(ENDPOINTS, json!({"subsets": ["kept"]}));
    }

    #[test]
    fn an_applications_service_is_moved_only_with_consent() {
        let missing: Setup = |cluster| cluster.remove(KUBE_DNS);
        let renamed: Setup = |cluster| {
            let spec = cluster.get(KUBE_DNS).unwrap()["spec"].take();
            cluster.remove(KUBE_DNS);
            cluster.put(&format!("{SERVICES}/coredns"), json!({"spec": spec}));
        };
        let elsewhere: Setup =
            |cluster| cluster.put(KUBE_DNS, json!({"spec": {"clusterIP": "10.96.0.3"}}));
        let moves =
            |name| format!("give 10.96.0.10 to a Service kube-dns, and {name} a new address");
        let cases: [(Setup, Json, std::result::Result<String, &str>); 8] = [
            (|_| {}, json!({}), Ok(String::new())),
            (missing, json!({}), Ok("create the Service kube-dns at 10.96.0.10".into())),
            (missing, json!({"managed_by": "site"}), Ok(String::new())),
            (renamed, json!({}), Ok(moves("coredns"))),
            (take_the_address, json!({}), Err("dns-address-taken")),
            (take_the_address, json!({"repair": ["dns-address-taken"]}), Ok(moves("db"))),
            (take_the_address, json!({"repair": ["all"]}), Ok(moves("db"))),
            (elsewhere, json!({"repair": ["all"]}), Err("dns-address-differs")),
        ];
        for (setup, more, expected) in cases {
            let step: DnsService = fake::step(json!({"version": "1.34.3"}), &more);
            let decided = step.decide(&FakeCluster::with(setup).kubectl());
            match expected {
                Ok(repair) => {
                    let steps = decided.unwrap().steps;
                    assert_eq!(steps.iter().map(Repair::to_string).collect::<String>(), repair);
                }
                Err(finding) => {
                    let message = decided.err().expect(finding).message;
                    assert!(message.contains(finding), "{message}");
                }
            }
        }
    }

    #[test]
    fn the_moved_service_survives_whatever_becomes_of_kube_dns() {
        let cases: [(Setup, bool); 3] = [
            // Its endpoints outlive it for a moment, so creating them again is refused.
            (|_| {}, true),
            (|cluster| cluster.after("delete", |cluster| cluster.remove(ENDPOINTS)), true),
            (|cluster| cluster.fail("create kube-dns", "provided IP is already allocated"), false),
        ];
        for (setup, succeeds) in cases {
            let (cluster, folder) =
                (FakeCluster::with(take_the_address), tempfile::tempdir().unwrap());
            setup(&cluster);
            let saved = folder.path().join("saved.json");
            let (services, address) = ("/api/v1/namespaces/shop/services", [10, 96, 0, 10].into());
            let outcome =
                take_over(&fake::node(), &cluster.kubectl(), address, services, "db", &saved, 0);
            assert_eq!(outcome.is_ok(), succeeds, "{outcome:?}");

            let has_address = |path: &str| {
                cluster.get(path).is_some_and(|found| found["spec"]["clusterIP"] == "10.96.0.10")
            };
            assert_eq!((has_address(KUBE_DNS), has_address(APP)), (succeeds, !succeeds));
            let app = cluster.get(APP).unwrap();
            assert_eq!(app["spec"]["ports"], json!([{"port": 5432}]));
            assert_eq!(app["metadata"], json!({"name": "db", "namespace": "shop"}));
            assert_eq!(cluster.get(ENDPOINTS).unwrap()["subsets"], json!(["kept"]));
            assert!(std::fs::read_to_string(&saved).unwrap().contains("10.96.0.10"));
        }
    }
}
