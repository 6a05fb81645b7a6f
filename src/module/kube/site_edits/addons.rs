//! kubeadm replaces kube-proxy's kubeconfig and the add-ons' pods, and no patch of its own reaches
//! them all. So they are saved before it runs, and what the site had is put back after.

use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::module::kube::api::Kubectl;
use crate::module::kube::backup;
use crate::module::kube::observe::document;
use crate::module::{Failure, Node, Result};

/// It lasts as long as the mark of an unfinished kubeadm, so that a second attempt finds it.
pub const SAVED: &str = "/var/lib/kubelet/muster-unfinished-addons.json";
const PROXY_SETTINGS: &str = "/api/v1/namespaces/kube-system/configmaps/kube-proxy";
const KUBECONFIG: &str = "kubeconfig.conf";
const APPS: &str = "/apis/apps/v1/namespaces/kube-system";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Addons {
    /// kubespray and KubeKey point it at a load balancer on each node.
    proxy_kubeconfig: Option<String>,
    /// Pod templates, without the images that the upgrade is to change.
    proxy: Option<Json>,
    coredns: Option<Json>,
}

impl Addons {
    /// As they were before the first attempt of this upgrade step.
    pub fn save(node: &Node, kubectl: &Kubectl, unused: &[&str]) -> Result<Self> {
        if let Ok(earlier) = fs::read(SAVED) {
            return serde_json::from_slice(&earlier)
                .map_err(|error| Failure::at("read", SAVED, error));
        }
        let get = |addon: &str, path: &str| match unused.contains(&addon) {
            true => Ok(None),
            false => kubectl.get_optional::<Json>(path),
        };
        let proxy = get("kube-proxy", &format!("{APPS}/daemonsets/kube-proxy"))?;
        let coredns = get("coredns", &format!("{APPS}/deployments/coredns"))?.filter(is_edited);
        let addons = Self {
            proxy_kubeconfig: get("kube-proxy", PROXY_SETTINGS)?.as_ref().and_then(kubeconfig_in),
            proxy: proxy.map(|object| template_of(&object, "kube-proxy")),
            coredns: coredns.map(|object| template_of(&object, "coredns")),
        };
        backup::write_private(node, Path::new(SAVED), json!(addons).to_string().as_bytes())?;
        Ok(addons)
    }

    /// A patch that changes nothing restarts nothing.
    pub fn put_back(mut self, kubectl: &Kubectl) -> Result<()> {
        if let Some(saved) = &self.proxy_kubeconfig
            && kubeconfig_in(&kubectl.get(PROXY_SETTINGS)?).as_ref() != Some(saved)
        {
            kubectl.merge_into("configmap/kube-proxy", &json!({"data": {KUBECONFIG: saved}}))?;
            // Some pods have already started with kubeadm's.
            if let Some(template) = &mut self.proxy {
                template["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"] =
                    jiff::Timestamp::now().to_string().into();
            }
        }
        for (object, template) in
            [("daemonset/kube-proxy", self.proxy), ("deployment/coredns", self.coredns)]
        {
            if let Some(template) = template {
                kubectl.merge_into(object, &json!({"spec": {"template": template}}))?;
            }
        }
        Ok(())
    }
}

fn kubeconfig_in(settings: &Json) -> Option<String> {
    document::string(&settings["data"][KUBECONFIG]).map(str::to_owned)
}

/// Where only kubeadm has written the pod, its new one is better than its old.
fn is_edited(workload: &Json) -> bool {
    document::items(&workload["metadata"]["managedFields"]).iter().any(|writer| {
        let template = &writer["fieldsV1"]["f:spec"]["f:template"];
        writer["manager"] != "kubeadm" && !template["f:spec"].is_null()
    })
}

fn template_of(workload: &Json, own_container: &str) -> Json {
    let mut template = workload["spec"]["template"].clone();
    if let Some(Json::Array(containers)) = template.pointer_mut("/spec/containers") {
        let own = containers.iter_mut().find(|container| container["name"] == own_container);
        own.and_then(Json::as_object_mut).map(|container| container.remove("image"));
    }
    template
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_addons_own_image_is_left_to_kubeadm() {
        let containers = json!([{"name": "mine", "image": "a"}, {"name": "coredns", "image": "b"}]);
        let workload = json!({"spec": {"template": {"spec": {"containers": containers}}}});
        let expected = json!([{"name": "mine", "image": "a"}, {"name": "coredns"}]);
        assert_eq!(template_of(&workload, "coredns")["spec"]["containers"], expected);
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
