//! Interfaces, addresses and default routes.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use indexmap::{IndexMap, IndexSet};
use nix::sys::socket::AddressFamily;

use super::field;
use super::netlink::{self, Address, Route};
use super::probe::Probe;
use super::tree::Tree;
use crate::value::{Map, Value};

/// The default route is the one that the kernel would choose for these, as in Ansible.
const FAR_AWAY: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::new(8, 8, 8, 8)),
    IpAddr::V6(Ipv6Addr::new(0x2404, 0x6800, 0x400a, 0x800, 0, 0, 0, 0x1012)),
];

pub fn facts(probe: &Probe) -> Map {
    let ethtool = probe.node.find_program("ethtool");
    let offloads = |name: &str| {
        let ask = |question| probe.output_of(ethtool.as_deref()?, &[question, name]);
        ethtool_facts(ask("-k").as_deref(), ask("-T").as_deref())
    };
    let routes = FAR_AWAY.map(netlink::route_to);
    let own_networks = |family| -> Value {
        let networks = netlink::local_routes(family).into_iter().map(|route| match route {
            (address @ IpAddr::V4(_), 32) | (address, 128) => address.to_string(),
            (address, prefix) => format!("{address}/{prefix}"),
        });
        networks.collect::<IndexSet<_>>().into_iter().collect()
    };
    let reachable = Map::new()
        .with("ipv4", own_networks(AddressFamily::Inet))
        .with("ipv6", own_networks(AddressFamily::Inet6));
    describe(&probe.tree, netlink::addresses(), &routes, &offloads)
        .with("locally_reachable_ips", reachable)
}

fn describe(
    tree: &Tree,
    mut addresses: Vec<Address>,
    routes: &[Route; 2],
    offloads: &dyn Fn(&str) -> Map,
) -> Map {
    addresses.sort_by_key(|address| address.is_secondary);
    let mut interfaces: IndexMap<String, Map> = IndexMap::new();
    let mut defaults = routes.each_ref().map(|route| {
        let ends = [("address", route.source), ("gateway", route.gateway)].into_iter();
        ends.filter_map(|(name, address)| Some((name, address?.to_string()))).collect::<Map>()
    });
    let mut all: [Vec<String>; 2] = Default::default();
    for name in tree.names("/sys/class/net") {
        let Some(index) = tree.number(&format!("/sys/class/net/{name}/ifindex")) else { continue };
        let is_this = |interface: u32| i64::from(interface) == index;
        let mut facts = link(tree, &name);
        facts.extend(offloads(&name));
        for (route, default) in routes.iter().zip(&mut defaults) {
            default.extend(
                route.interface.filter(|&each| is_this(each)).map(|_| ("interface", &name)),
            );
        }
        for address in addresses.iter().filter(|address| is_this(address.interface)) {
            let family = usize::from(address.address.is_ipv6());
            let entry = address_facts(address);
            let label = address.label.as_deref().unwrap_or(&name);
            if routes[family].source == Some(address.address) {
                let mac = tree.text_or_empty(&format!("/sys/class/net/{name}/address"));
                defaults[family].extend(entry.clone().with("macaddress", mac));
                defaults[family].extend(["mtu", "type"].map(|key| (key, facts.get(key))));
                if address.address.is_ipv4() {
                    defaults[family].insert("alias", label);
                }
            }
            if !address.address.is_loopback() {
                all[family].push(address.address.to_string());
            }
            if address.address.is_ipv6() {
                append(&mut facts, "ipv6", entry);
            } else if label == name {
                add_ipv4(&mut facts, entry, address.is_secondary);
            } else {
                let alias = interfaces.entry(label.replace(':', "_")).or_default();
                add_ipv4(alias, entry.clone(), address.is_secondary);
                if address.is_secondary {
                    add_ipv4(&mut facts, entry, true);
                }
            }
        }
        interfaces.insert(name.replace(':', "_"), facts);
    }
    let names: Value = interfaces.keys().collect();
    let mut facts = interfaces.into_iter().collect::<Map>().with("interfaces", names);
    facts.extend(["default_ipv4", "default_ipv6"].into_iter().zip(defaults));
    facts.extend(["all_ipv4_addresses", "all_ipv6_addresses"].into_iter().zip(all));
    facts
}

fn add_ipv4(interface: &mut Map, entry: Map, is_secondary: bool) {
    if is_secondary || interface.contains("ipv4") {
        append(interface, "ipv4_secondaries", entry);
    } else {
        interface.insert("ipv4", entry);
    }
}

fn append(facts: &mut Map, key: &str, entry: Map) {
    match facts.get_mut(key) {
        Some(Value::List(entries)) => std::sync::Arc::make_mut(entries).push(entry.into()),
        _ => drop(facts.insert(key, vec![entry])),
    }
}

fn address_facts(address: &Address) -> Map {
    let facts = Map::new().with("address", address.address.to_string());
    let IpAddr::V4(own) = address.address else {
        let scope = match address.scope {
            libc::RT_SCOPE_HOST => "host",
            libc::RT_SCOPE_LINK => "link",
            libc::RT_SCOPE_SITE => "site",
            _ => "global",
        };
        return facts.with("prefix", address.prefix.to_string()).with("scope", scope);
    };
    let prefix = if address.peer.is_some() { 32 } else { address.prefix };
    let mask = Ipv4Addr::from(!u32::MAX.checked_shr(prefix.into()).unwrap_or(0));
    facts
        .with("broadcast", address.broadcast.map(|each| each.to_string()).unwrap_or_default())
        .with("netmask", mask.to_string())
        .with("network", (own & mask).to_string())
        .with("prefix", prefix.to_string())
}

fn link(tree: &Tree, name: &str) -> Map {
    let path = |file: &str| format!("/sys/class/net/{name}/{file}");
    let read = |file: &str| tree.text(&path(file));
    let kind = match tree.number(&path("type")) {
        Some(1) => "ether",
        Some(32) => "infiniband",
        Some(512) => "ppp",
        Some(772) => "loopback",
        Some(65534) => "tunnel",
        _ => "unknown",
    };
    let flags =
        read("flags").and_then(|flags| i32::from_str_radix(flags.strip_prefix("0x")?, 16).ok());
    let mut facts = Map::new()
        .with("device", name)
        .with("type", kind)
        .with("mtu", tree.number(&path("mtu")))
        .with("active", read("operstate").is_some_and(|state| state != "down"))
        .with("promisc", flags.is_some_and(|flags| flags & libc::IFF_PROMISC != 0));
    let optional = [
        ("macaddress", read("address").filter(|address| address != "00:00:00:00:00:00")),
        ("module", tree.link_name(&path("device/driver/module"))),
        ("pciid", tree.link_name(&path("device"))),
        ("perm_macaddress", read("bonding_slave/perm_hwaddr")),
        ("id", read("bridge/bridge_id")),
        ("primary", read("bonding/primary")),
    ];
    facts.extend(optional.into_iter().filter_map(|(key, value)| Some((key, value?))));
    facts.extend(tree.number(&path("speed")).map(|speed| ("speed", speed)));
    if tree.exists(&path("bridge")) {
        facts.insert("type", "bridge");
        facts.insert("interfaces", tree.names(&path("brif")));
        facts.insert("stp", tree.number(&path("bridge/stp_state")) == Some(1));
    }
    if tree.exists(&path("bonding")) {
        let setting = |key: &str| read(&format!("bonding/{key}")).unwrap_or_default();
        facts.insert("type", "bonding");
        facts.insert("slaves", setting("slaves").split_whitespace().collect::<Value>());
        for key in ["mode", "miimon", "lacp_rate"] {
            facts.insert(key, setting(key).split(' ').next());
        }
        if facts.contains("primary") {
            facts.insert("all_slaves_active", setting("all_slaves_active") == "1");
        }
    }
    facts
}

fn ethtool_facts(features: Option<&str>, timestamping: Option<&str>) -> Map {
    let mut facts = Map::new();
    if let Some(text) = features {
        let pairs = text.lines().filter_map(|line| line.split_once(": "));
        let pairs = pairs.map(|(name, state)| (name.trim().replace('-', "_"), state.trim()));
        facts.insert("features", pairs.collect::<Map>());
    }
    if let Some(text) = timestamping {
        let constants = |prefix| -> Value {
            text.split(['(', ')'])
                .filter_map(|word| word.strip_prefix(prefix))
                .map(str::to_lowercase)
                .collect()
        };
        facts.insert("timestamping", constants("SOF_TIMESTAMPING_"));
        facts.insert("hw_timestamp_filters", constants("HWTSTAMP_FILTER_"));
        let clock =
            field(text, "PTP Hardware Clock", ':').and_then(|index| index.parse::<u32>().ok());
        facts.extend(clock.map(|index| ("phc_index", index)));
    }
    facts
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::json;
    use super::*;

    fn address(text: &str, prefix: u8, label: &str, is_secondary: bool) -> Address {
        let (address, label) = (text.parse().unwrap(), Some(label.to_owned()));
        Address {
            interface: 2,
            address,
            peer: None,
            prefix,
            broadcast: None,
            label,
            scope: 0,
            is_secondary,
        }
    }

    #[test]
    fn addresses_are_primary_secondary_or_an_alias() {
        let (tree, _folder) = Tree::with_files(&[
            ("/sys/class/net/br0/ifindex", "2\n"),
            ("/sys/class/net/br0/mtu", "1500\n"),
            ("/sys/class/net/br0/address", "02:00:00:00:00:01\n"),
            ("/sys/class/net/br0/bridge/stp_state", "0\n"),
            ("/sys/class/net/br0/brif/eth0", ""),
            ("/sys/class/net/bonding_masters", ""),
        ]);
        let addresses = vec![
            address("192.0.2.9", 24, "br0", true),
            address("192.0.2.5", 24, "br0", false),
            address("198.51.100.7", 32, "br0:vip", false),
        ];
        let route = Route {
            interface: Some(2),
            source: "192.0.2.5".parse().ok(),
            gateway: "192.0.2.1".parse().ok(),
        };
        let facts = json(describe(&tree, addresses, &[route, Route::default()], &|_| Map::new()));
        assert_eq!(facts["interfaces"], json!(["br0_vip", "br0"]));
        assert_eq!(facts["br0"]["interfaces"], json!(["eth0"]));
        assert_eq!(facts["br0"]["ipv4_secondaries"][0]["address"], "192.0.2.9");
        assert_eq!(facts["br0_vip"]["ipv4"]["netmask"], "255.255.255.255");
        assert_eq!(facts["default_ipv6"], json!({}));
        assert_eq!(
            facts["default_ipv4"],
            json!({"address": "192.0.2.5", "gateway": "192.0.2.1", "interface": "br0", "alias": "br0",
                "broadcast": "", "netmask": "255.255.255.0", "network": "192.0.2.0", "prefix": "24",
                "macaddress": "02:00:00:00:00:01", "mtu": 1500, "type": "bridge"})
        );
    }
}
