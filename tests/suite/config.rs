//! `muster config dump`.

use crate::site::{Ran, Site};

const FILE: &str = "[defaults]\nforks = 7\ntimeout = 3\npipelining = yes\n\
                    fact_caching = redis\nfact_caching_connection = cache:6379:0:hunter2\n\
                    [sudo_become_plugin]\npassword = hunter2\n";

fn dump(site: &Site, flags: &str) -> String {
    let mut command = site.command(&format!("config dump {flags}"));
    command.env("ANSIBLE_TIMEOUT", "4").env_remove("EDITOR").env_remove("PAGER");
    for secret in ["ANSIBLE_PRIVATE_KEY", "ANSIBLE_BECOME_PASS", "K8S_AUTH_TOKEN"] {
        command.env(secret, "hunter2");
    }
    let shown = Ran::of(&mut command).succeeded();
    assert!(!shown.contains("hunter2"), "{shown}");
    shown.replace(site.path("").to_str().unwrap(), "")
}

#[test]
fn each_setting_has_its_value_and_origin_and_no_secret_shows() {
    let site = Site::with(&[("ansible.cfg", FILE)]);
    let expected = "\
ANSIBLE_PIPELINING(ansible.cfg:4) = True  # has no effect in muster
CACHE_PLUGIN(ansible.cfg:5) = redis
CACHE_PLUGIN_CONNECTION(ansible.cfg:6) = ********
CONFIG_FILE() = ansible.cfg
DEFAULT_FORKS(ansible.cfg:2) = 7
DEFAULT_TIMEOUT(env: ANSIBLE_TIMEOUT) = 4
become_pass(env: ANSIBLE_BECOME_PASS) = ********
kubectl_token(env: K8S_AUTH_TOKEN) = ********
private_key(env: ANSIBLE_PRIVATE_KEY) = ********
sudo_pass(ansible.cfg:8) = ********
";
    assert_eq!(dump(&site, "--only-changed"), expected);
    assert!(dump(&site, "-f yaml").contains("- name: DEFAULT_STRATEGY\n  origin: default\n"));
    let rows: Vec<serde_json::Value> = serde_json::from_str(&dump(&site, "-f json")).unwrap();
    assert!(rows.iter().any(|row| row["name"] == "DEFAULT_FORKS" && row["value"] == 7));
}

#[test]
fn the_defaults_are_those_in_effect_and_a_named_file_must_exist() {
    let site = Site::with(&[("ansible.cfg", FILE), ("other.cfg", "")]);
    assert!(dump(&site, "-c other.cfg").contains("\nDEFAULT_FORKS(default) = 500\n"));
    site.run("config dump -c missing.cfg").refused(&["missing.cfg"]);
}
