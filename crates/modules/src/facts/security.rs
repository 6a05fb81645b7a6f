//! Security modules, capabilities and SSH host keys.

use super::field;
use super::probe::Probe;
use super::tree::Tree;
use crate::value::{Map, Value};

pub fn apparmor(probe: &Probe) -> Map {
    let is_enabled = probe.tree.exists("/sys/kernel/security/apparmor");
    let status = if is_enabled { "enabled" } else { "disabled" };
    Map::new().with("apparmor", Map::new().with("status", status))
}

pub fn fips(probe: &Probe) -> Map {
    Map::new().with("fips", probe.tree.number("/proc/sys/crypto/fips_enabled") == Some(1))
}

/// `selinux_python_present` tells roles that SELinux can be managed, which needs no Python here.
pub fn selinux(probe: &Probe) -> Map {
    Map::new().with("selinux", selinux_state(&probe.tree)).with("selinux_python_present", true)
}

fn selinux_state(tree: &Tree) -> Map {
    let enforce = tree.number("/sys/fs/selinux/enforce");
    let Some(enforce) = enforce.filter(|_| tree.exists("/etc/selinux/config")) else {
        return Map::new().with("status", "disabled");
    };
    let config = tree.text_or_empty("/etc/selinux/config");
    let configured = field(&config, "SELINUX", '=').unwrap_or_default().to_lowercase();
    let configured = ["enforcing", "permissive", "disabled"]
        .into_iter()
        .find(|mode| configured.starts_with(mode));
    Map::new()
        .with("status", "enabled")
        .with(
            "policyvers",
            tree.number("/sys/fs/selinux/policyvers").map_or("unknown".into(), Value::from),
        )
        .with("config_mode", configured.unwrap_or("unknown"))
        .with("mode", if enforce == 1 { "enforcing" } else { "permissive" })
        .with("type", field(&config, "SELINUXTYPE", '=').unwrap_or("targeted"))
}

pub fn capabilities(probe: &Probe) -> Map {
    let output = probe.output("capsh", &["--print"]).unwrap_or_default();
    let (enforced, held): (&str, Value) = match field(&output, "Current", ':') {
        None => ("N/A", "N/A".into()),
        Some("=ep") => ("False", Vec::<Value>::new().into()),
        Some(text) => {
            ("True", text.split('=').nth(1).unwrap_or_default().split(',').map(str::trim).collect())
        }
    };
    Map::new().with("system_capabilities_enforced", enforced).with("system_capabilities", held)
}

pub fn host_keys(probe: &Probe) -> Map {
    let keys_in = |folder: &str| {
        let mut facts = Map::new();
        for algorithm in ["dsa", "rsa", "ecdsa", "ed25519"] {
            let line = probe.tree.text_or_empty(&format!("{folder}/ssh_host_{algorithm}_key.pub"));
            if let [kind, key, ..] = line.split_whitespace().collect::<Vec<_>>()[..] {
                facts.insert(format!("ssh_host_key_{algorithm}_public"), key);
                facts.insert(format!("ssh_host_key_{algorithm}_public_keytype"), kind);
            }
        }
        facts
    };
    let mut folders = ["/etc/ssh", "/etc/openssh", "/etc"].into_iter().map(keys_in);
    folders.find(|facts| !facts.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::super::json;
    use super::*;

    #[test]
    fn selinux_reports_the_live_and_the_configured_mode() {
        let config =
            ("/etc/selinux/config", "# SELINUX=disabled\nSELINUX=enforcing\nSELINUXTYPE=mls\n");
        let (tree, _folder) = Tree::with_files(&[config]);
        assert_eq!(json(selinux_state(&tree)), serde_json::json!({"status": "disabled"}));
        let live =
            [config, ("/sys/fs/selinux/enforce", "0"), ("/sys/fs/selinux/policyvers", "33\n")];
        let (tree, _folder) = Tree::with_files(&live);
        assert_eq!(
            json(selinux_state(&tree)),
            serde_json::json!({"status": "enabled", "policyvers": 33, "config_mode": "enforcing",
                "mode": "permissive", "type": "mls"})
        );
    }
}
