//! Filling the pod subnets into Calico's and Flannel's own manifests.

use serde_json::{Value as Json, json};

use super::Plugin;
use super::addon::Subnets;
use crate::module::{Failure, Result};
use crate::observe::document;
use crate::settings::merge;
use crate::yaml::documents_as_json;

const CALICO_IPAM: &str = r#""type": "calico-ipam""#;

impl Subnets {
    /// It fails if the manifest lacks a place that it knows, since the network would take another subnet.
    pub fn fill_in(&self, manifest: &[u8]) -> Result<Vec<u8>> {
        let name = self.plugin.name();
        let mut objects = documents_as_json(&String::from_utf8_lossy(manifest))
            .map_err(|cause| Failure::because(format!("{name}'s manifest is not YAML"), cause))?;
        objects.retain(Json::is_object);
        let filled = match self.plugin {
            Plugin::Calico => self.fill_calico(&mut objects),
            Plugin::Flannel => self.fill_flannel(&mut objects),
            Plugin::Cilium => None,
        };
        filled.ok_or_else(|| {
            Failure::new(format!(
                "{name}'s manifest has no place for the pod subnet that muster knows"
            ))
        })?;
        Ok(objects.iter().map(|object| format!("---\n{object}\n")).collect::<String>().into())
    }

    fn fill_calico(&self, objects: &mut [Json]) -> Option<()> {
        // Without encapsulation on one link too, a switch that checks source addresses drops pods' packets.
        let mut variables =
            vec![("CALICO_IPV4POOL_CIDR", &*self.ipv4), ("CALICO_IPV4POOL_VXLAN", "Always")];
        if let Some(ipv6) = &self.ipv6 {
            variables.extend([
                ("CALICO_IPV6POOL_CIDR", &**ipv6),
                ("CALICO_IPV6POOL_VXLAN", "Always"),
                ("CALICO_IPV6POOL_NAT_OUTGOING", "true"),
                ("FELIX_IPV6SUPPORT", "true"),
                ("IP6", "autodetect"),
            ]);
            // With its placeholders, this is not JSON yet.
            let config = named(objects, "ConfigMap", "calico-config")?
                .pointer_mut("/data/cni_network_config")?;
            let both = format!(r#"{CALICO_IPAM}, "assign_ipv4": "true", "assign_ipv6": "true""#);
            *config = config
                .as_str()
                .filter(|it| it.contains(CALICO_IPAM))?
                .replace(CALICO_IPAM, &both)
                .into();
        }
        let pods = named(objects, "DaemonSet", "calico-node")?;
        let containers = pods.pointer_mut("/spec/template/spec/containers")?.as_array_mut()?;
        let container = containers.iter_mut().find(|it| it["name"] == "calico-node")?;
        let variables = variables.iter().map(|(name, value)| json!({"name": name, "value": value}));
        container["env"] = merge::overlay("env", &container["env"], &variables.collect());
        Some(())
    }

    fn fill_flannel(&self, objects: &mut [Json]) -> Option<()> {
        let text =
            named(objects, "ConfigMap", "kube-flannel-cfg")?.pointer_mut("/data/net-conf.json")?;
        let mut config = document::parse(text.as_str()?);
        *config.get_mut("Network")? = self.ipv4.as_str().into();
        if let Some(ipv6) = &self.ipv6 {
            config["EnableIPv6"] = true.into();
            config["IPv6Network"] = ipv6.as_str().into();
        }
        *text = format!("{config:#}\n").into();
        Some(())
    }
}

fn named<'a>(objects: &'a mut [Json], kind: &str, name: &str) -> Option<&'a mut Json> {
    objects.iter_mut().find(|object| object["kind"] == kind && object["metadata"]["name"] == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALICO: &str = r#"
kind: ConfigMap
metadata: {name: calico-config}
data: {cni_network_config: '{"mtu": __MTU__, "ipam": {"type": "calico-ipam"}}'}
---
kind: DaemonSet
metadata: {name: calico-node}
spec: {template: {spec: {containers: [{name: calico-node, env: [{name: FELIX_IPV6SUPPORT, value: "false"}]}]}}}
"#;
    const FLANNEL: &str = r#"
kind: ConfigMap
metadata: {name: kube-flannel-cfg}
data: {net-conf.json: '{"Network": "10.244.0.0/16"}'}
"#;

    fn filled(plugin: Plugin, manifest: &str, ipv6: Option<&str>) -> Result<String> {
        let subnets = Subnets { plugin, ipv4: "10.9.0.0/16".into(), ipv6: ipv6.map(Into::into) };
        Ok(String::from_utf8(subnets.fill_in(manifest.as_bytes())?).unwrap())
    }

    #[test]
    fn each_network_gets_the_subnets() {
        let single = filled(Plugin::Calico, CALICO, None).unwrap();
        assert!(single.contains(r#"{"name":"CALICO_IPV4POOL_CIDR","value":"10.9.0.0/16"}"#));
        assert!(
            single.contains(r#""FELIX_IPV6SUPPORT","value":"false""#)
                && !single.contains("assign_")
        );
        let dual = filled(Plugin::Calico, CALICO, Some("fd44::/56")).unwrap();
        assert!(
            dual.contains(r#""FELIX_IPV6SUPPORT","value":"true""#) && dual.contains("assign_ipv6")
        );
        let flannel = filled(Plugin::Flannel, FLANNEL, Some("fd44::/56")).unwrap();
        assert!(flannel.contains("10.9.0.0/16") && flannel.contains("fd44::/56"));
        assert!(!flannel.contains("10.244"));
    }

    #[test]
    fn a_manifest_of_another_shape_is_refused() {
        assert!(filled(Plugin::Calico, FLANNEL, None).is_err());
        assert!(filled(Plugin::Flannel, CALICO, None).is_err());
        assert!(
            filled(Plugin::Calico, &CALICO.replace("calico-ipam", "x"), Some("fd44::/56")).is_err()
        );
    }
}
