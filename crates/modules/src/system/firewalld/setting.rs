//! The one thing in a zone that a task governs, and the options that ask for it and change it.

use super::client::{Client, Layer};
use crate::Result;

pub enum Setting {
    /// Found by its name in a list. A query would fail for a name that firewalld does not know.
    Listed {
        kind: &'static str,
        name: String,
    },
    /// firewalld compares it, since it has several spellings or may lie within a range.
    Queried {
        kind: &'static str,
        value: String,
    },
    Switch(&'static str),
    Target(&'static str),
    /// The zone itself.
    Zone,
}

impl Setting {
    pub fn is_on(&self, client: &Client, layer: Layer, zone: &str) -> Result<bool> {
        let in_zone = |option: String| [format!("--zone={zone}"), option];
        let has = |list: String, name: &str| list.split_whitespace().any(|listed| listed == name);
        Ok(match self {
            Self::Listed { kind, name } => {
                has(client.run(layer, &in_zone(format!("--list-{kind}s")))?, name)
            }
            Self::Queried { kind, value } => {
                client.query(layer, &in_zone(format!("--query-{kind}={value}")))?
            }
            Self::Switch(kind) => client.query(layer, &in_zone(format!("--query-{kind}")))?,
            Self::Target(target) => {
                // It takes `%%REJECT%%`, and may answer `REJECT`.
                client.run(layer, &in_zone("--get-target".into()))?.trim_matches('%')
                    == target.trim_matches('%')
            }
            Self::Zone => has(client.run(layer, &["--get-zones".into()])?, zone),
        })
    }

    /// The arguments that turn it on or off.
    pub fn change(&self, is_wanted: bool, zone: &str, is_offline: bool) -> Vec<String> {
        let verb = if is_wanted { "add" } else { "remove" };
        let option = match self {
            Self::Zone => {
                return vec![format!("--{}-zone={zone}", if is_wanted { "new" } else { "delete" })];
            }
            // This also takes it out of the zone that has it.
            Self::Listed { kind: "interface", name } if is_wanted => {
                format!("--change-interface={name}")
            }
            // Offline, `--remove-service` is an old option that takes no zone.
            Self::Listed { kind: "service", name } if !is_wanted && is_offline => {
                format!("--remove-service-from-zone={name}")
            }
            Self::Listed { kind, name: value } | Self::Queried { kind, value } => {
                format!("--{verb}-{kind}={value}")
            }
            Self::Switch(kind) => format!("--{verb}-{kind}"),
            Self::Target(target) => format!(
                "--set-target={}",
                if is_wanted { target.trim_matches('%') } else { "default" }
            ),
        };
        vec![format!("--zone={zone}"), option]
    }

    pub fn is_only_permanent(&self) -> bool {
        matches!(self, Self::Target(_) | Self::Zone)
    }

    pub fn can_expire(&self) -> bool {
        match self {
            Self::Listed { kind, .. } => !matches!(*kind, "interface" | "source"),
            _ => matches!(self, Self::Queried { .. }),
        }
    }

    /// What a change is called in the result, as playbooks know it from Ansible.
    pub fn describe(&self, is_wanted: bool, zone: &str, state: &str) -> String {
        let added = |what: &str| match is_wanted {
            true => format!("Added {what} to zone {zone}"),
            false => format!("Removed {what} from zone {zone}"),
        };
        match self {
            Self::Listed { kind: "interface", name } if is_wanted => {
                format!("Changed {name} to zone {zone}")
            }
            Self::Listed { kind: "interface" | "source", name } => added(name),
            Self::Listed { kind, name } => format!("Changed {kind} {name} to {state}"),
            Self::Queried { kind: "forward-port", value } => {
                let address = if value.contains(":toaddr=") { "" } else { ":toaddr=" };
                format!("Changed port_forward {value}{address} to {state}")
            }
            Self::Queried { kind, value } => {
                format!("Changed {} {value} to {state}", kind.replace('-', "_"))
            }
            Self::Switch(kind @ "icmp-block-inversion") => {
                let given = if is_wanted == (state == "enabled") { "True" } else { "False" };
                format!("Changed {kind} {given} to {state}")
            }
            Self::Switch(kind) => added(kind),
            Self::Target(target) if is_wanted => format!("Set zone {zone} target to {target}"),
            Self::Target(_) => format!("Reset zone {zone} target to default"),
            Self::Zone => {
                let verb = if is_wanted { "Added" } else { "Removed" };
                format!("{verb} zone {zone}, Changed zone {zone} to {state}")
            }
        }
    }
}
