use std::fs;
use std::net::IpAddr;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::one_step;
use crate::module::kube::api::Kubectl;
use crate::module::kube::observe::{Configuration, Dns};
use crate::module::kube::rules::dns::{self, Repair, SERVICE_NAME};
use crate::module::kube::{program, rules};
use crate::module::{Attributes, Failure, Module, Node, Plan, Replacement, Report, Result};

const SERVICES: &str = "/api/v1/namespaces/kube-system/services";
const SAVED: &str = "/var/lib/muster/saved";

/// Make sure of the `kube-dns` Service, without which kubeadm's CoreDNS step fails.
///
/// Runs on a control plane. If another Service of the same DNS pods holds the address that kubeadm
/// insists on, it is saved under `/var/lib/muster/saved`, hands the address over, and is created
/// again at a new one. A CoreDNS that the site manages is left alone.
///
/// ```yaml
/// - kube_dns_service:
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DnsService {
    /// Who looks after CoreDNS.
    #[serde(default)]
    managed_by: dns::Manager,
}

impl Module for DnsService {
    const ISOLATED: bool = true;
    type Step = Repair;

    fn plan(&self, node: &Node) -> Result<Plan<Repair>> {
        let kubectl = Kubectl::find(node)?;
        let (configuration, dns) = (Configuration::observe(&kubectl)?, Dns::observe(&kubectl)?);
        let mut report = Report::new();
        if dns::managed_by_site(&dns, &configuration, self.managed_by).is_none() {
            match dns::repair(&dns, &configuration) {
                Ok(None) => {}
                Ok(Some(repair)) => {
                    let message = repair.to_string();
                    return Ok(one_step(repair, message));
                }
                Err(finding) => rules::enforce(&[finding], &[], &mut report)?,
            }
        }
        Ok(Plan::unchanged(report))
    }

    fn apply(&self, repair: Repair, node: &Node, _report: &mut Report) -> Result<()> {
        let kubectl = Kubectl::find(node)?;
        match repair {
            Repair::Create { address } => kubectl.create(SERVICES, &kube_dns(address)),
            Repair::TakeOver { address, holder } => take_over(node, &kubectl, address, &holder),
        }
    }
}

fn take_over(node: &Node, kubectl: &Kubectl, address: IpAddr, holder: &str) -> Result<()> {
    let path = format!("{SERVICES}/{holder}");
    let original = creatable(kubectl.get(&path)?);
    let saved = format!("{SAVED}/service-{holder}.json");
    fs::create_dir_all(SAVED).map_err(|error| Failure::at("create", SAVED, error))?;
    let private = Attributes::with_mode(0o600);
    Replacement::new(&saved).attributes(&private).write(node, format!("{original:#}\n"))?;
    let explain = |failure: Failure| {
        Failure::new(format!("{}\nThe Service {holder} is saved in {saved}", failure.message))
    };

    kubectl.delete(&path)?;
    // A finalizer can keep the Service, and so its address, a little longer.
    let created = program::wait_until("the address to be free", 60, || {
        kubectl.create(SERVICES, &kube_dns(address)).map(|()| Vec::new())
    });
    if let Err(failure) = created {
        // DNS matters more than the upgrade: put back what served it.
        kubectl.create(SERVICES, &original).map_err(explain)?;
        return Err(explain(failure));
    }
    let mut moved = original;
    if let Some(spec) = moved["spec"].as_object_mut() {
        spec.retain(|field, _| !["clusterIP", "clusterIPs"].contains(&field.as_str()));
    }
    kubectl.create(SERVICES, &moved).map_err(explain)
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
