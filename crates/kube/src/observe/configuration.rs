//! kubeadm's settings for the whole cluster.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::document;
use crate::api::Kubectl;
use crate::api::objects::ConfigMap;
use crate::module::{Failure, Node, Result};
use crate::releases::FIRST_MINOR_WITH_V1BETA4;
use crate::version::Version;

/// Where each static pod's settings are.
pub const COMPONENT_SETTINGS: [(&str, &str); 4] = [
    ("etcd", "/etcd/local"),
    ("kube-apiserver", "/apiServer"),
    ("kube-controller-manager", "/controllerManager"),
    ("kube-scheduler", "/scheduler"),
];
const KUBEADM_CONFIG: &str = "/api/v1/namespaces/kube-system/configmaps/kubeadm-config";

/// kubeadm's `ClusterConfiguration`, kept whole because kubeadm is handed it back.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Configuration(pub Json);

impl Configuration {
    pub fn observe(kubectl: &Kubectl) -> Result<Self> {
        let stored: Option<ConfigMap> = kubectl.get_optional(KUBEADM_CONFIG)?;
        let text = stored.and_then(|mut map| map.data.remove("ClusterConfiguration"));
        let text = text.ok_or_else(|| {
            Failure::new(
                "this is no kubeadm cluster: it lacks the ConfigMap kube-system/kubeadm-config",
            )
        })?;
        document::try_parse(&text).map(Self).map_err(|cause| {
            Failure::because("cannot read the ConfigMap kube-system/kubeadm-config", cause)
        })
    }

    /// From a control plane, without waiting for an API that is down.
    pub fn if_served(node: &Node) -> Result<Self> {
        Self::observe(&Kubectl::find(node)?.without_retries())
    }

    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.0.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn version(&self) -> Option<Version> {
        Version::find_in(self.text("/kubernetesVersion")?)
    }

    pub fn has_stacked_etcd(&self) -> bool {
        self.0["etcd"]["external"].is_null()
    }

    /// Whether its `extraArgs` are lists, as they are from kubeadm 1.31.
    pub fn has_listed_flags(&self) -> bool {
        match self.text("/apiVersion") {
            Some(api) => !api.ends_with("/v1beta3") && !api.ends_with("/v1beta2"),
            None => self.version().is_none_or(|version| version.minor >= FIRST_MINOR_WITH_V1BETA4),
        }
    }

    /// `addon` is `dns` or `proxy`.
    pub fn disables(&self, addon: &str) -> bool {
        self.0[addon]["disabled"] == true
    }

    /// The `extraArgs` under `pointer`: a map before kubeadm 1.31, a list since.
    pub fn extra_arguments(&self, pointer: &str) -> Vec<(String, String)> {
        let text = |value: &Json| value.as_str().unwrap_or_default().to_owned();
        match self.0.pointer(&format!("{pointer}/extraArgs")) {
            Some(Json::Object(map)) => {
                map.iter().map(|(name, value)| (name.clone(), text(value))).collect()
            }
            Some(Json::Array(list)) => {
                list.iter().map(|pair| (text(&pair["name"]), text(&pair["value"]))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// As the kubeadm of `version` would have stored it by then, so that this kubeadm can read it.
    #[must_use]
    pub fn for_release(self, version: Version) -> Self {
        let has_lists = version.minor >= FIRST_MINOR_WITH_V1BETA4;
        let (other, own) = if has_lists { ("v1beta3", "v1beta4") } else { ("v1beta4", "v1beta3") };
        let mut converted = self.with("kubernetesVersion", Some(&version.to_string()));
        if converted.text("/apiVersion") != Some(&format!("kubeadm.k8s.io/{other}")) {
            return converted;
        }
        for (_, pointer) in COMPONENT_SETTINGS {
            let arguments = converted.extra_arguments(pointer).into_iter();
            let Some(Json::Object(settings)) = converted.0.pointer_mut(pointer) else { continue };
            let arguments = if has_lists {
                arguments.map(|(name, value)| json!({"name": name, "value": value})).collect()
            } else {
                arguments.collect()
            };
            settings.insert("extraArgs".into(), arguments);
            settings.remove("timeoutForControlPlane");
        }
        converted.with("apiVersion", Some(&format!("kubeadm.k8s.io/{own}")))
    }

    /// Without what it adds to the static pods, but for flags.
    #[must_use]
    pub fn without_pod_additions(&self) -> Self {
        let mut plain = self.clone();
        for (_, pointer) in COMPONENT_SETTINGS {
            if let Some(Json::Object(settings)) = plain.0.pointer_mut(pointer) {
                settings.retain(|name, _| name != "extraVolumes" && name != "extraEnvs");
            }
        }
        plain
    }

    /// With a top-level setting replaced, if there is a value for it.
    #[must_use]
    pub fn with(mut self, name: &str, value: Option<&str>) -> Self {
        if let (Some(settings), Some(value)) = (self.0.as_object_mut(), value) {
            settings.insert(name.into(), value.into());
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_release_gets_the_form_that_it_reads() {
        let old = json!({"apiVersion": "kubeadm.k8s.io/v1beta3", "kubernetesVersion": "v1.30.1",
            "apiServer": {"extraArgs": {"v": "2"}}});
        let new = json!({"apiVersion": "kubeadm.k8s.io/v1beta4", "kubernetesVersion": "v1.37.1",
            "apiServer": {"extraArgs": [{"name": "v", "value": "2"}]}});
        for (minor, expected) in [(30, &old), (37, &new)] {
            for stored in [&old, &new] {
                let converted =
                    Configuration(stored.clone()).for_release(Version { minor, patch: 1 });
                assert_eq!(converted.0, *expected);
            }
        }
    }
}
