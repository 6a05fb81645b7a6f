//! kubeadm replaces kube-proxy's kubeconfig and the add-ons' pods, and no patch of its own reaches
//! them all. So they are saved before it runs, and what the site had is put back after.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::api::Kubectl;
use crate::api::objects::ConfigMap;
use crate::backup;
use crate::module::{Failure, Node, Result};
use crate::observe::document;

/// It lasts as long as the mark of an unfinished kubeadm, so that a second attempt finds it.
pub const SAVED: &str = "/var/lib/kubelet/muster-unfinished-addons.json";
const PROXY_SETTINGS: &str = "/api/v1/namespaces/kube-system/configmaps/kube-proxy";
const KUBECONFIG: &str = "kubeconfig.conf";
const APPS: &str = "/apis/apps/v1/namespaces/kube-system";
const WORKLOADS: [(&str, &str); 2] = [("daemonsets", "kube-proxy"), ("deployments", "coredns")];

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Addons {
    /// kubespray and KubeKey point it at a load balancer on each node.
    proxy_kubeconfig: Option<String>,
    /// The pod templates that the site has edited, by name.
    templates: BTreeMap<String, Json>,
}

impl Addons {
    /// As they were before the first attempt of this upgrade step.
    pub fn save(node: &Node, kubectl: &Kubectl, unused: &[&str]) -> Result<Self> {
        if let Ok(earlier) = fs::read(SAVED) {
            return serde_json::from_slice(&earlier)
                .map_err(|error| Failure::at("read", SAVED, error));
        }
        let mut addons = Self::default();
        if !unused.contains(&"kube-proxy") {
            addons.proxy_kubeconfig = proxy_kubeconfig(kubectl)?;
        }
        for (kind, name) in WORKLOADS.into_iter().filter(|(_, name)| !unused.contains(name)) {
            let edited = kubectl.get_optional(&format!("{APPS}/{kind}/{name}"))?.filter(is_edited);
            addons
                .templates
                .extend(edited.map(|workload| (name.into(), workload["spec"]["template"].clone())));
        }
        backup::write_private(node, Path::new(SAVED), json!(addons).to_string().as_bytes())?;
        Ok(addons)
    }

    pub fn put_back(&self, kubectl: &Kubectl) -> Result<()> {
        let present = proxy_kubeconfig(kubectl)?;
        let kubeconfig =
            self.proxy_kubeconfig.as_ref().filter(|saved| present.as_ref() != Some(saved));
        if let Some(saved) = kubeconfig {
            kubectl.patch("configmap/kube-proxy", &json!({"data": {KUBECONFIG: saved}}))?;
        }
        for (kind, name) in WORKLOADS {
            let (saved, restarts) =
                (self.templates.get(name), kubeconfig.is_some() && name == "kube-proxy");
            if saved.is_none() && !restarts {
                continue;
            }
            let workload: Json = kubectl.get(&format!("{APPS}/{kind}/{name}"))?;
            let new = &workload["spec"]["template"];
            let mut template =
                saved.map_or_else(|| new.clone(), |saved| upgraded(saved, new, name));
            // Some pods have already started with kubeadm's kubeconfig.
            if restarts {
                template["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"] =
                    jiff::Timestamp::now().to_string().into();
            }
            kubectl.set(&format!("{kind}/{name}"), "/spec/template", &template).map_err(
                |failure| {
                    Failure::because(
                        format!("cannot put back {name} as {SAVED} has it"),
                        failure.message,
                    )
                },
            )?;
        }
        Ok(())
    }
}

fn proxy_kubeconfig(kubectl: &Kubectl) -> Result<Option<String>> {
    let settings: Option<ConfigMap> = kubectl.get_optional(PROXY_SETTINGS)?;
    Ok(settings.and_then(|mut map| map.data.remove(KUBECONFIG)))
}

/// Where only kubeadm has written the pod, its new one is better than its old; but the proxy variables
/// that it once copied there are the site's.
fn is_edited(workload: &Json) -> bool {
    let containers = document::items(&workload["spec"]["template"]["spec"]["containers"]);
    let mut variables = containers.iter().flat_map(|container| document::items(&container["env"]));
    variables.any(|variable| document::plain(&variable["name"]).to_lowercase().ends_with("_proxy"))
        || document::items(&workload["metadata"]["managedFields"]).iter().any(|writer| {
            let template = &writer["fieldsV1"]["f:spec"]["f:template"];
            writer["manager"] != "kubeadm" && !template["f:spec"].is_null()
        })
}

/// The site's template with the new image, and any variable or volume that the new release adds. A
/// strategic merge cannot do this: it takes DNS's two ports 53 for one.
fn upgraded(saved: &Json, new: &Json, own_container: &str) -> Json {
    let is_own = |container: &Json| container["name"] == own_container;
    let mut template = saved.clone();
    add_missing(&mut template["spec"], &new["spec"], "volumes");
    let own =
        template["spec"]["containers"].as_array_mut().into_iter().flatten().find(|it| is_own(it));
    let new_own = document::items(&new["spec"]["containers"]).iter().find(|it| is_own(it));
    let Some((own, new_own)) = own.zip(new_own) else { return new.clone() };
    own["image"] = new_own["image"].clone();
    add_missing(own, new_own, "env");
    add_missing(own, new_own, "volumeMounts");
    template
}

fn add_missing(saved: &mut Json, new: &Json, list: &str) {
    let key = if list == "volumeMounts" { "mountPath" } else { "name" };
    let present = document::items(&saved[list]);
    let added = document::items(&new[list])
        .iter()
        .filter(|item| present.iter().all(|had| had[key] != item[key]));
    let all: Vec<_> = present.iter().chain(added).cloned().collect();
    if !all.is_empty() {
        saved[list] = all.into();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sites_pod_gets_the_new_image_and_what_the_release_adds() {
        let pod = |image, ports: Json, variables: Json| {
            let own = json!({"name": "coredns", "image": image, "ports": ports, "env": variables});
            json!({"spec": {"containers": [{"name": "mine", "image": "a"}, own]}})
        };
        let ports =
            json!([{"containerPort": 53, "name": "dns"}, {"containerPort": 53, "name": "dns-tcp"}]);
        let (sites, added) = (json!({"name": "A", "value": "site"}), json!({"name": "B"}));
        let saved = pod("old", ports.clone(), json!([sites]));
        let new = pod("new", json!([]), json!([{"name": "A"}, added]));
        assert_eq!(upgraded(&saved, &new, "coredns"), pod("new", ports, json!([sites, added])));
    }

    #[test]
    fn a_proxy_that_kubeadm_copied_is_the_sites() {
        let containers = json!([{"env": [{"name": "https_proxy"}]}]);
        assert!(is_edited(&json!({"spec": {"template": {"spec": {"containers": containers}}}})));
    }

    #[test]
    fn scaling_or_restarting_is_no_edit() {
        for (manager, fields, expected) in [
            ("kubeadm", json!({"f:template": {"f:spec": {}}}), false),
            ("kubectl", json!({"f:replicas": {}}), false),
            ("kubectl-rollout", json!({"f:template": {"f:metadata": {}}}), false),
            ("kubectl-edit", json!({"f:template": {"f:spec": {}}}), true),
        ] {
            let writers = json!([{"manager": manager, "fieldsV1": {"f:spec": fields}}]);
            assert_eq!(is_edited(&json!({"metadata": {"managedFields": writers}})), expected);
        }
    }
}
