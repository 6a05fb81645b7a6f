//! Which files and addresses the role `muster_defaults` chooses for a node.

use serde_json::{Value as Json, json};

use super::{SAMPLES, local_site};
use crate::scripted_cluster::{alter, sample};
use crate::site::Site;

/// A new control plane that lacks `parts`, as the first play of install.yml would have seen it.
fn site(settings: &str, host: Json, parts: &[&str], play: &str) -> Site {
    let site = local_site(settings);
    site.write("inventory/hosts", "[kube_control_plane]\nc1 ansible_connection=local\n");
    let mut seen = json!({"architecture": "amd64", "address": "192.0.2.5", "missing": []});
    seen.as_object_mut().unwrap().extend(host.as_object().unwrap().clone());
    let mut plan = sample("install-one-host");
    alter(&mut plan, "/stage/c1", json!(parts));
    alter(&mut plan, "/deliveries/0/stage/c1", json!(parts));
    let facts = json!({"kube_self": {"host": seen}, "kube_plan": plan});
    site.write("inventory/host_vars/c1.json", facts.to_string());
    site.write("play.yml", format!("- hosts: all\n{play}"));
    site
}

fn evaluate(settings: &str, host: Json, parts: &[&str], expression: &str) -> Json {
    let play = format!(
        "  roles: [muster_defaults]\n  tasks:\n  - copy:\n      dest: ./value\n      content: \"{{{{ ({expression}) | to_json }}}}\""
    );
    let site = site(settings, host, parts, &play);
    site.run("run play.yml").succeeded();
    serde_json::from_str(&site.read("value")).unwrap()
}

const PARTS: [&str; 3] = ["containerd", "runc", "cni"];
const URLS: &str = "['containerd', 'runc', 'cni', 'helm'] | map('extract', kube_artifacts) | map(attribute='url') | list";
const BASES: &str = "
containerd_download_url: http://m.test/containerd
runc_download_url: http://m.test/runc
cni_download_url: http://m.test/cni
helm_download_url: http://m.test/helm
kube_addons: [{name: a, chart: a.tgz}]
";

#[test]
fn a_base_leads_to_the_versions_that_the_manual_names() {
    let expected = json!([
        "http://m.test/containerd/v2.3.4/containerd-2.3.4-linux-amd64.tar.gz",
        "http://m.test/runc/v1.5.1/runc.amd64",
        "http://m.test/cni/v1.9.1/cni-plugins-linux-amd64-v1.9.1.tgz",
        "http://m.test/helm/helm-v4.2.4-linux-amd64.tar.gz",
    ]);
    assert_eq!(evaluate(BASES, json!({}), &PARTS, URLS), expected);
    let manual = include_str!("../../../docs/nodes.md");
    assert!(manual.contains("| 2.3.4 | 1.5.1 | 1.9.1 | 4.2.4 |"));
}

#[test]
fn containerd_2_is_static_where_glibc_is_old_or_absent() {
    for (settings, glibc, is_static) in [
        ("", json!("2.34"), false),
        ("", json!("2.28"), true),
        ("", json!(null), true),
        ("containerd_version: 1.7.31", json!("2.28"), false),
        ("containerd_static_binary: true", json!("2.41"), true),
    ] {
        let url = evaluate(settings, json!({"glibc": glibc}), &PARTS, "kube_containerd_url");
        assert_eq!(url.as_str().unwrap().contains("/containerd-static-2.3.4-"), is_static, "{url}");
    }
}

#[test]
fn a_whole_url_is_taken_as_it_is_and_only_when_it_is_used() {
    let settings = "
containerd_download_url: 'http://m.test/containerd-{{ containerd_version }}-{{ image_arch }}.tar.gz?key=1'
runc_download_url: 'http://m.test/v1/runc.{{ image_arch }}'
cni_download_url: '{{ github_url }}/cni.tgz'
helm_download_url: '{{ lookup(\"file\", \"absent\") }}'
";
    let both = format!("[{URLS}, {}]", URLS.replace("'url'", "'checksum_url'"));
    let expected = json!([
        [
            "http://m.test/containerd-2.3.4-amd64.tar.gz?key=1",
            "http://m.test/v1/runc.amd64",
            "",
            ""
        ],
        [
            "http://m.test/containerd-2.3.4-amd64.tar.gz.sha256sum",
            "http://m.test/v1/runc.sha256sum",
            "",
            ""
        ],
    ]);
    assert_eq!(evaluate(settings, json!({}), &["containerd", "runc"], &both), expected);

    let play = "  roles: [muster_defaults]\n  tasks: [debug: {msg: '{{ kube_artifacts }}'}]";
    site(settings, json!({}), &["cni"], play).run("run play.yml").refused(&["github_url"]);
}

#[test]
fn kubesprays_program_urls_follow_the_release_and_yield_to_a_base() {
    let settings = "
kube_version: 1.35.1
kubeadm_download_url: 'http://10.1.35.1/v{{ kube_version }}/{{ image_arch }}/kubeadm'
kubectl_download_url: '{{ dl_k8s_io_url }}/kubectl'
";
    let urls = "[kube_artifacts.kubeadm.url, kube_artifacts.kubeadm.checksum_url]";
    for (more, url) in [
        ("", "http://10.1.35.1/v1.34.3/amd64/kubeadm"),
        ("kube_download_url: http://m.test", "http://m.test/v1.34.3/bin/linux/amd64/kubeadm"),
    ] {
        let found = evaluate(&format!("{settings}{more}"), json!({}), &["kubeadm"], urls);
        assert_eq!(found, json!([url, format!("{url}.sha256")]));
    }
}

#[test]
fn a_bundle_with_the_first_defaults_still_has_all_that_its_inventory_needs() {
    let settings = std::fs::read_to_string(format!("{SAMPLES}/first-defaults.yml")).unwrap();
    let play = "  roles: [muster_defaults, muster_bundle_check, muster_download]
  tasks: [copy: {dest: ./fetched, content: \"{{ query('file', *kube_downloads.paths.values()) | join }}\"}]";
    let site = site(&settings, json!({}), &PARTS, play);
    let run = format!("run play.yml --bundle {SAMPLES}/first-defaults.tar");
    site.run(&run).succeeded();
    let fetched = site.read("fetched");
    assert!(fetched.contains("containerd-1.7.31-") && fetched.contains("v1.4.2/runc"), "{fetched}");
    site.run(&format!("{run} -e helm_version=4.2.4"))
        .refused(&["helm-v4.2.4-linux-amd64.tar.gz is not in"]);
}

#[test]
fn the_addresses_follow_the_subnets_families() {
    let both = "[kube_control_plane_endpoint, kube_all_kubelet_args['node-ip']]";
    for (settings, endpoint, node_ip) in [
        ("", "192.0.2.5:6443", "192.0.2.5"),
        ("kube_node_address: '2001:db8::7'", "[2001:db8::7]:6443", "2001:db8::7"),
        ("kube_service_subnet: fd96::/112", "[2001:db8::5]:6443", "2001:db8::5"),
        ("kube_pod_subnet: 10.244.0.0/16,fd44::/56", "192.0.2.5:6443", "192.0.2.5,2001:db8::5"),
        (
            "kube_service_subnet: fd96::/112,10.96.0.0/12",
            "[2001:db8::5]:6443",
            "2001:db8::5,192.0.2.5",
        ),
        (
            "kube_cluster_config: {apiServer: {certSANs: ['{{ kube_node_address }}']}}",
            "192.0.2.5:6443",
            "192.0.2.5",
        ),
    ] {
        let found = evaluate(settings, json!({"address6": "2001:db8::5"}), &[], both);
        assert_eq!(found, json!([endpoint, node_ip]), "{settings}");
    }
}
