//! What a bundle takes for a cluster. kubeadm is a stand-in here that names no image; the lab has
//! the real one.

use super::{SAMPLES, Server, local_site, manifest_of, sha256};
use crate::site::Site;

const SETTINGS: &str = "
kube_version: 1.34.3
kube_upgrade_path: [1.32.3, v1.33.4]
kube_site_serves: [packages]
kube_download_url: '{{ www }}'
containerd_download_url: '{{ www }}'
runc_download_url: '{{ www }}'
cni_download_url: '{{ www }}'
containerd_version: 1
runc_version: 2
cni_version: 3
";

fn site() -> (Site, Server) {
    let site = local_site(SETTINGS);
    site.write("inventory/hosts", "[kube_control_plane]\ncp1\n[kube_node]\nw1\n");
    let publish = |name: String, suffix: &str| {
        let content = format!("#!/bin/sh\n# {name}\n");
        site.write(&format!("www/{name}{suffix}"), sha256(&content));
        std::fs::write(site.path(&format!("www/{name}")), content).unwrap();
    };
    let mut sums = String::new();
    for architecture in ["amd64", "arm64"] {
        for version in ["v1.32.3", "v1.33.4", "v1.34.3"] {
            for name in ["kubeadm", "kubelet", "kubectl"] {
                publish(format!("{version}/bin/linux/{architecture}/{name}"), ".sha256");
            }
        }
        publish(format!("v1/containerd-1-linux-{architecture}.tar.gz"), ".sha256sum");
        publish(format!("v3/cni-plugins-linux-{architecture}-v3.tgz"), ".sha256");
        site.write(&format!("www/v2/runc.{architecture}"), architecture);
        sums += &format!("{}  runc.{architecture}\n", sha256(architecture));
    }
    site.write("www/v2/runc.sha256sum", sums);
    let server = Server::of(&site);
    (site, server)
}

/// The version and architecture of each kubelet in a new bundle.
fn kubelets(site: &Site, arguments: &str) -> String {
    site.run(&format!("bundle create -o b.tar {arguments}")).succeeded();
    let manifest = manifest_of(site, "b.tar");
    let urls = manifest["files"].as_object().unwrap().keys();
    let urls = urls.filter_map(|url| url.strip_suffix("/kubelet")?.split_once("/v1."));
    Vec::from_iter(urls.map(|(_, rest)| rest.replace("/bin/linux", ""))).join(" ")
}

#[test]
fn each_step_is_taken_for_each_architecture() {
    let (site, _server) = site();
    assert_eq!(kubelets(&site, ""), "32.3/amd64 33.4/amd64 34.3/amd64");
    site.write("inventory/host_vars/w1.yml", "kube_architectures: [arm64]");
    assert_eq!(kubelets(&site, "-e kube_version=1.32.3"), "32.3/amd64 32.3/arm64");
    site.run("bundle create -o b.tar -e kube_upgrade_path=1.32.3").refused(&["skips 1.33"]);
    site.run("bundle create -o b.tar -e kube_version=1.34").refused(&["all three numbers"]);
    site.run("bundle create -o b.tar -e kube_architectures=x86_64").refused(&["amd64, arm64"]);
}

#[test]
fn a_state_file_of_format_1_says_what_the_cluster_has_passed() {
    let (site, _server) = site();
    let state = std::fs::read_to_string(format!("{SAMPLES}/state-1.json")).unwrap();
    site.write("state.json", format!("\u{feff}{}", state.replace('\n', "\r\n")));
    let arguments = "--state state.json -e kube_upgrade_path=1.32.3";
    assert_eq!(kubelets(&site, arguments), "34.3/amd64 34.3/arm64");
    site.write("inventory/new", "[kube_node]\nw2\n");
    assert_eq!(kubelets(&site, arguments), "33.4/amd64 34.3/amd64 34.3/arm64");
    site.write("state.json", "{\"format\": 2}");
    site.run("bundle create -o b.tar --state state.json").refused(&["has format 2"]);
}

#[test]
fn the_required_programs_are_asked_of_the_dnf_sources() {
    let (site, _server) = site();
    site.write("www/repodata/repomd.xml", {
        let primary = "<metadata/>";
        site.write("www/primary.xml", primary);
        let checksum = format!(r#"<checksum type="sha256">{}</checksum>"#, sha256(primary));
        format!(r#"<repomd><data type="primary">{checksum}<location href="primary.xml"/></data></repomd>"#)
    });
    site.write(
        "more.yml",
        "{kube_site_serves: [], kube_dnf_sources: [{url: '{{ www }}', repo_gpgcheck: false}]}",
    );
    site.run("bundle create -o b.tar -e @more.yml").refused(&["has no conntrack-tools for x86_64"]);
}
