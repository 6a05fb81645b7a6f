use std::net::IpAddr;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::one_step;
use crate::kube::api::Kubectl;
use crate::kube::observe::{Configuration, Dns};
use crate::kube::rules::dns::{self, Repair, SERVICE_NAME};
use crate::kube::rules::{Consent, Verdict};
use crate::kube::version::Version;
use crate::kube::{backup, program, rules};
use crate::module::{Failure, Module, Node, Plan, Report, Result};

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
        let kubectl = Kubectl::find(node)?;
        let (configuration, dns) = (Configuration::observe(&kubectl)?, Dns::observe(&kubectl)?);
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

    fn apply(&self, repair: Repair, node: &Node, report: &mut Report) -> Result<()> {
        let kubectl = Kubectl::find(node)?;
        match repair {
            Repair::Create { address } => kubectl.create(SERVICES, &kube_dns(address)),
            Repair::TakeOver { address, namespace, holder, .. } => {
                let saved =
                    backup::place_for_replaced(&format!("service-{namespace}-{holder}.json"));
                report.set("saved", saved.display().to_string());
                take_over(
                    node,
                    &kubectl,
                    address,
                    &format!("/api/v1/namespaces/{namespace}/services"),
                    &holder,
                    &saved,
                )
            }
        }
    }
}

fn take_over(
    node: &Node,
    kubectl: &Kubectl,
    address: IpAddr,
    services: &str,
    holder: &str,
    saved: &Path,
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
    let recreate = |service: &Json| {
        kubectl.create(services, service)?;
        match of_site.clone().map(|object| kubectl.create(&endpoints, &creatable(object))) {
            Some(Err(failure)) if !failure.message.contains("(AlreadyExists)") => Err(failure),
            _ => Ok(()),
        }
    };

    kubectl.delete(&path)?;
    // A finalizer can keep the Service, and so its address, a little longer.
    let created = program::wait_until("the address to be free", 60, || {
        kubectl.create(SERVICES, &kube_dns(address)).map(|()| Vec::new())
    });
    if let Err(failure) = created {
        // What it served matters more than the upgrade.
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
