//! Whether the node is a container, a virtual machine or a host of them.

use std::collections::BTreeSet;

use super::field;
use super::probe::Probe;
use super::tree::Tree;
use crate::value::{Map, Value};

/// The firmware's fields that give a hypervisor away: field, its values, the technology.
const FIRMWARE: &[(&str, &[&str], &str)] = &[
    ("product_name", &["KVM", "KVM Server", "Bochs", "AHV"], "kvm"),
    ("sys_vendor", &["oVirt"], "oVirt"),
    ("product_family", &["RHV"], "RHV"),
    ("product_name", &["RHEV Hypervisor"], "RHEV"),
    ("product_name", &["VMware*"], "VMware"),
    ("product_name", &["OpenStack Compute", "OpenStack Nova"], "openstack"),
    ("bios_vendor", &["Xen"], "xen"),
    ("bios_vendor", &["innotek GmbH"], "virtualbox"),
    ("bios_vendor", &["Amazon EC2", "DigitalOcean", "Hetzner"], "kvm"),
    ("sys_vendor", &["QEMU", "Amazon EC2", "DigitalOcean", "Google", "Scaleway", "Nutanix"], "kvm"),
    ("sys_vendor", &["KubeVirt"], "KubeVirt"),
    ("sys_vendor", &["Microsoft Corporation"], "VirtualPC"),
    ("sys_vendor", &["Parallels Software International Inc."], "parallels"),
    ("sys_vendor", &["OpenStack Foundation"], "openstack"),
    ("product_name", &["BHYVE"], "bhyve"),
];

/// The signs found so far. The first decides the type and the role.
#[derive(Default)]
struct Signs {
    first: Option<(String, &'static str)>,
    guest_of: BTreeSet<String>,
    host_of: BTreeSet<String>,
}

impl Signs {
    fn decide(&mut self, seen: bool, technology: &str, role: &'static str) {
        if seen && self.first.is_none() {
            self.first = Some((technology.to_owned(), role));
        }
    }

    fn guest(&mut self, seen: bool, technology: &str) {
        self.decide(seen, technology, "guest");
        if seen {
            self.guest_of.insert(technology.to_owned());
        }
    }

    fn host(&mut self, seen: bool, technology: &str) {
        self.decide(seen, technology, "host");
        if seen {
            self.host_of.insert(technology.to_owned());
        }
    }

    fn of_containers(&mut self, tree: &Tree) {
        let groups = tree.text_or_empty("/proc/1/cgroup");
        self.guest(groups.contains("/docker/") || groups.contains("/docker-"), "docker");
        self.guest(
            groups.contains("/lxc/") || groups.contains("/machine.slice/machine-lxc"),
            "lxc",
        );
        self.guest(groups.contains("/system.slice/containerd.service"), "containerd");
        let environment = tree.text_or_empty("/proc/1/environ");
        let kind = environment.split('\0').find_map(|entry| entry.strip_prefix("container="));
        let kind = kind.unwrap_or_default();
        self.guest(kind.starts_with("lxc"), "lxc");
        self.guest(kind.starts_with("podman"), "podman");
        self.guest(!kind.is_empty(), "container");
        let is_openvz = tree.exists("/proc/vz") && !tree.exists("/proc/lve");
        self.host(is_openvz && tree.exists("/proc/bc"), "openvz");
        self.guest(is_openvz && !tree.exists("/proc/bc"), "openvz");
        let declared = tree.text_or_empty("/run/systemd/container");
        self.guest(!declared.is_empty(), &declared);
        self.guest(tree.exists("/.dockerenv") || tree.exists("/.dockerinit"), "docker");
        self.guest(!self.guest_of.is_empty(), "container");
    }

    fn of_hypervisors(&mut self, tree: &Tree) {
        self.host(tree.text_or_empty("/proc/xen/capabilities").contains("control_d"), "xen");
        self.decide(tree.exists("/proc/xen"), "xen", "guest");
        for (name, values, technology) in FIRMWARE {
            let found = tree.text_or_empty(&format!("/sys/devices/virtual/dmi/id/{name}"));
            let matches = |value: &&str| {
                value.strip_suffix('*').map_or(found == *value, |start| found.starts_with(start))
            };
            self.guest(values.iter().any(matches), technology);
        }
        let cpus = tree.text_or_empty("/proc/cpuinfo");
        let says = |key, mark| field(&cpus, key, ':').is_some_and(|value| value.contains(mark));
        self.guest(
            says("model name", "QEMU Virtual CPU") || says("machine", "emulated by qemu"),
            "kvm",
        );
        self.guest(says("vendor_id", "User Mode Linux") || says("model name", "UML"), "uml");
        let modules = tree.text_or_empty("/proc/modules");
        let is_loaded = |name| field(&modules, name, ' ').is_some();
        self.host(is_loaded("kvm"), "kvm");
        self.host(is_loaded("vboxdrv"), "virtualbox");
        self.decide(is_loaded("virtio"), "kvm", "guest");
        self.host(is_loaded("virtio") || tree.exists("/dev/kvm"), "kvm");
    }
}

pub fn facts(probe: &Probe) -> Map {
    describe(&probe.tree)
}

fn describe(tree: &Tree) -> Map {
    let mut signs = Signs::default();
    signs.of_containers(tree);
    signs.of_hypervisors(tree);
    let (technology, role) = signs.first.unwrap_or(("NA".to_owned(), "NA"));
    Map::new()
        .with("virtualization_type", technology)
        .with("virtualization_role", role)
        .with("virtualization_tech_guest", signs.guest_of.iter().collect::<Value>())
        .with("virtualization_tech_host", signs.host_of.iter().collect::<Value>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_technology_is_the_type() {
        let vendor = "/sys/devices/virtual/dmi/id/sys_vendor";
        let product = "/sys/devices/virtual/dmi/id/product_name";
        for (files, expected) in [
            (vec![], "NA NA [] []"),
            (vec![(vendor, "QEMU\n")], "kvm guest ['kvm'] []"),
            (vec![(product, "VMware7,1\n"), ("/dev/kvm", "")], "VMware guest ['VMware'] ['kvm']"),
            (vec![("/proc/modules", "kvm_intel 1 0\nkvm 2 1")], "kvm host [] ['kvm']"),
            (
                vec![(vendor, "Google"), ("/proc/1/environ", "A=1\0container=lxc\0")],
                "lxc guest ['container', 'kvm', 'lxc'] []",
            ),
        ] {
            let (tree, _folder) = Tree::with_files(&files);
            let seen: Vec<String> =
                describe(&tree).iter().map(|(_, fact)| fact.to_string()).collect();
            assert_eq!(seen.join(" "), expected);
        }
    }
}
