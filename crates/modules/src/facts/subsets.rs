//! The collectors of facts, and which of them a `gather_subset` asks for.

use std::collections::BTreeSet;

use super::probe::Probe;
use super::{
    clock, distribution, hardware, local, lsb, managers, network, platform, security, session,
    settings, virtualization,
};
use crate::value::Map;
use crate::{Failure, Result};

pub struct Collector {
    pub name: &'static str,
    pub collect: fn(&Probe) -> Map,
    /// Put before each fact's name.
    pub prefix: &'static str,
    /// Whether it waits for programs, disks or DNS, and so is worth a thread.
    pub waits: bool,
    minimal: bool,
    /// Further subset names that select it, separated by spaces.
    aliases: &'static str,
    /// Subsets whose facts come along with it.
    brings: &'static [&'static str],
}

const fn subset(name: &'static str, collect: fn(&Probe) -> Map) -> Collector {
    let prefix = "ansible_";
    Collector { name, collect, prefix, waits: false, minimal: false, aliases: "", brings: &[] }
}

const fn minimal(name: &'static str, collect: fn(&Probe) -> Map) -> Collector {
    Collector { minimal: true, ..subset(name, collect) }
}

impl Collector {
    const fn waits(self) -> Self {
        Self { waits: true, ..self }
    }

    const fn aliases(self, aliases: &'static str) -> Self {
        Self { aliases, ..self }
    }

    const fn brings(self, brings: &'static [&'static str]) -> Self {
        Self { brings, ..self }
    }

    fn names(&self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.split_whitespace())
    }
}

static COLLECTORS: &[Collector] = &[
    minimal("apparmor", security::apparmor),
    minimal("caps", security::capabilities)
        .aliases("system_capabilities system_capabilities_enforced"),
    subset("chroot", session::chroot).aliases("is_chroot"),
    minimal("cmdline", settings::kernel_command_line),
    minimal("date_time", clock::date_time),
    minimal("distribution", distribution::facts)
        .aliases("distribution_version distribution_release distribution_major_version os_family"),
    minimal("dns", settings::resolver),
    minimal("env", session::environment),
    Collector { prefix: "facter_", ..subset("facter", local::facter) },
    subset("fibre_channel_wwn", settings::fibre_channel),
    minimal("fips", security::fips),
    subset("hardware", hardware::facts)
        .aliases("processor processor_cores processor_count mounts devices")
        .brings(&["platform"])
        .waits(),
    subset("iscsi", settings::iscsi),
    subset("loadavg", clock::load_average),
    minimal("local", local::facts),
    minimal("lsb", lsb::facts),
    subset("network", network::facts)
        .aliases("interfaces default_ipv4 default_ipv6 all_ipv4_addresses all_ipv6_addresses")
        .brings(&["distribution", "platform"])
        .waits(),
    subset("nvme", settings::nvme),
    Collector { prefix: "ohai_", ..subset("ohai", local::ohai) },
    minimal("pkg_mgr", managers::package_manager_fact).brings(&["distribution"]),
    minimal("platform", platform::facts)
        .aliases("system kernel kernel_version machine python_version architecture machine_id")
        .waits(),
    minimal("python", platform::python),
    minimal("selinux", security::selinux),
    minimal("service_mgr", managers::service_manager_fact).brings(&["distribution", "platform"]),
    minimal("ssh_pub_keys", security::host_keys).aliases(
        "ssh_host_pub_keys ssh_host_key_dsa_public ssh_host_key_rsa_public \
         ssh_host_key_ecdsa_public ssh_host_key_ed25519_public",
    ),
    subset("systemd", managers::systemd).waits(),
    minimal("user", session::user).aliases(
        "user_id user_uid user_gid user_gecos user_dir user_shell real_user_id \
         effective_user_id effective_group_ids",
    ),
    subset("virtual", virtualization::facts).aliases(
        "virtualization_type virtualization_role virtualization_tech_guest virtualization_tech_host",
    ),
];

/// A subset that is asked for by name is gathered even if it is also excluded.
pub fn select(requests: &[String]) -> Result<Vec<&'static Collector>> {
    let all: BTreeSet<&str> = COLLECTORS.iter().flat_map(Collector::names).collect();
    let minimal: BTreeSet<&str> =
        COLLECTORS.iter().filter(|each| each.minimal).map(|each| each.name).collect();
    let (mut wanted, mut excluded, mut named) =
        (minimal.clone(), BTreeSet::new(), Vec::<&str>::new());
    for request in requests {
        match (request.as_str(), request.strip_prefix('!')) {
            ("min", _) => {}
            ("all", _) => wanted.extend(&all),
            ("!min", _) => excluded.extend(&minimal),
            ("!all", _) => excluded.extend(all.difference(&minimal)),
            (_, Some(name)) => {
                let collector = COLLECTORS.iter().filter(|each| each.name == name);
                excluded.extend(collector.flat_map(Collector::names));
                excluded.extend(all.get(name));
            }
            (name, None) if all.contains(name) => named.extend(all.get(name).copied()),
            (name, None) => {
                let allowed = all.into_iter().collect::<Vec<_>>().join(", ");
                return Err(Failure::new(format!(
                    "Bad subset '{name}' given to Ansible. gather_subset options allowed: all, {allowed}"
                )));
            }
        }
    }
    wanted.retain(|name| !excluded.contains(name));
    wanted.extend(named);
    let chosen = |wanted: &BTreeSet<&str>| -> Vec<&'static Collector> {
        COLLECTORS.iter().filter(|each| each.names().any(|name| wanted.contains(name))).collect()
    };
    wanted.extend(chosen(&wanted).iter().flat_map(|each| each.brings));
    Ok(chosen(&wanted))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selected(requests: &str) -> Vec<&'static str> {
        let requests: Vec<String> = requests.split(',').map(str::to_owned).collect();
        select(&requests).unwrap().iter().map(|each| each.name).collect()
    }

    #[test]
    fn subsets_select_collectors() {
        for (requests, expected) in [
            ("!all,!min", ""),
            ("!all,!min,network", "distribution network platform"),
            ("!all,!min,mounts", "hardware platform"),
            ("!all,!min,selinux,!selinux", "selinux"),
            ("!min,os_family", "distribution"),
        ] {
            assert_eq!(selected(requests).join(" "), expected, "{requests}");
        }
        assert_eq!(selected("all").len(), COLLECTORS.len());
        assert_eq!(selected("all,!hardware").len(), COLLECTORS.len() - 1);
        assert_eq!(selected("!all").len(), 17);
        assert_eq!(selected("!hardware"), selected("min"));
    }

    #[test]
    fn an_unknown_subset_is_refused() {
        let failure = select(&["hardwear".to_owned()]).err().unwrap();
        assert!(failure.message.starts_with("Bad subset 'hardwear'"));
    }
}
