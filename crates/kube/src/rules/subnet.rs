//! The addresses of a cluster's Services.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use crate::observe::Configuration;

pub struct Subnet {
    first: u128,
    last: u128,
    is_v4: bool,
}

impl Subnet {
    /// Of a dual-stack pair, DNS lives in the first.
    pub fn of_services(configuration: &Configuration) -> Option<Self> {
        let subnets = configuration.text("/networking/serviceSubnet").unwrap_or("10.96.0.0/12");
        let (address, prefix) = subnets.split(',').next()?.trim().split_once('/')?;
        let address: IpAddr = address.parse().ok()?;
        let host_bits =
            (if address.is_ipv4() { 32_u32 } else { 128 }).checked_sub(prefix.parse().ok()?)?;
        let hosts = 1_u128.checked_shl(host_bits)? - 1;
        let first = bits(address) & !hosts;
        Some(Self { first, last: first | hosts, is_v4: address.is_ipv4() })
    }

    pub fn tenth(&self) -> Option<IpAddr> {
        let bits = self.first.checked_add(10).filter(|bits| *bits <= self.last)?;
        Some(if self.is_v4 {
            Ipv4Addr::from(bits as u32).into()
        } else {
            Ipv6Addr::from(bits).into()
        })
    }

    pub fn contains(&self, address: IpAddr) -> bool {
        address.is_ipv4() == self.is_v4 && (self.first..=self.last).contains(&bits(address))
    }
}

fn bits(address: IpAddr) -> u128 {
    match address {
        IpAddr::V4(address) => address.to_bits().into(),
        IpAddr::V6(address) => address.to_bits(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_tenth_address_counts_from_the_network() {
        for (subnet, expected) in [
            ("10.96.0.0/12", Some("10.96.0.10")),
            ("10.233.3.7/18", Some("10.233.0.10")),
            ("fd00:1::/112,10.96.0.0/16", Some("fd00:1::a")),
            ("10.0.0.0/29", None),
            ("10.0.0.0/33", None),
            ("::/0", None),
        ] {
            let configuration = Configuration(json!({"networking": {"serviceSubnet": subnet}}));
            let tenth = Subnet::of_services(&configuration).and_then(|subnet| subnet.tenth());
            assert_eq!(tenth.map(|address| address.to_string()).as_deref(), expected, "{subnet}");
        }
    }
}
