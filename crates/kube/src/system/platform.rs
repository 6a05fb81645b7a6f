//! Facts about a machine that decide its address, and which build of a program runs on it.

use std::fs;
use std::net::Ipv6Addr;

use crate::module::Node;
use crate::program;

/// `None` under another C library.
pub fn glibc(node: &Node) -> Option<String> {
    let said = program::command(node, "getconf").arg("GNU_LIBC_VERSION").stdout().ok()?;
    Some(said.trim().strip_prefix("glibc ")?.to_owned())
}

/// A permanent address on the interface of the default IPv6 route.
pub fn default_address6() -> Option<String> {
    let routes = fs::read_to_string("/proc/net/ipv6_route").ok()?;
    let addresses = fs::read_to_string("/proc/net/if_inet6").ok()?;
    Some(lasting_address(&addresses, default_interface(&routes)?)?.to_string())
}

fn default_interface(routes: &str) -> Option<&str> {
    let defaults = routes.lines().filter_map(|line| match columns(line)[..] {
        // The kernel keeps a route on `lo` that refuses everything.
        [_, "00", _, _, _, metric, .., interface] if interface != "lo" => Some((metric, interface)),
        _ => None,
    });
    defaults.min().map(|(_, interface)| interface)
}

/// The widest prefix wins, since an address that moves between machines is usually a /128.
fn lasting_address(addresses: &str, interface: &str) -> Option<Ipv6Addr> {
    const GLOBAL: &str = "00";
    const TEMPORARY: u32 = 0x01;
    const DEPRECATED: u32 = 0x20;
    let permanent = addresses.lines().filter_map(|line| match columns(line)[..] {
        [address, _, prefix, GLOBAL, flags, name] if name == interface => {
            let is_permanent = u32::from_str_radix(flags, 16).ok()? & (TEMPORARY | DEPRECATED) == 0;
            if !is_permanent {
                return None;
            }
            Some((prefix, u128::from_str_radix(address, 16).ok()?))
        }
        _ => None,
    });
    permanent.min().map(|(_, address)| address.into())
}

fn columns(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cheapest_real_default_route_counts() {
        let any = "0".repeat(32);
        let route = |prefix: &str, metric: &str, interface: &str| {
            format!(
                "{any} {prefix} {any} 00 {any} {metric} 00000001 00000000 00000003 {interface}\n"
            )
        };
        let refusal = route("00", "ffffffff", "lo");
        assert_eq!(default_interface(&refusal), None);
        let routes = refusal
            + &route("00", "00000400", "eth0")
            + &route("00", "00000064", "eth1")
            + &route("40", "00000001", "eth2");
        assert_eq!(default_interface(&routes), Some("eth1"));
    }

    #[test]
    fn a_temporary_local_or_moving_address_is_passed_over() {
        let addresses = "20010db8000000000000000000000001 02 40 00 01 eth0\n\
                         20010db8000000000000000000000002 02 80 00 80 eth0\n\
                         20010db8000000000000000000000003 03 40 00 80 eth1\n\
                         20010db8000000000000000000000005 02 40 00 00 eth0\n\
                         fe800000000000000000000000000001 02 0a 20 80 eth0\n";
        assert_eq!(lasting_address(addresses, "eth0"), "2001:db8::5".parse().ok());
    }
}
