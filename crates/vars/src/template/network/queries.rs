//! The questions that the `ipaddr` filter answers. As there, "no" is sometimes false and sometimes
//! none, and playbooks can tell the two apart.

use super::address::{LOOPBACK, MULTICAST, Net};
use crate::template::error::{Outcome, fail};
use crate::template::python::{Data, parse_float};

/// An address as the filter was given it.
pub struct Subject {
    pub net: Net,
    has_prefix: bool,
    /// What a query that only checks gives back.
    text: String,
}

impl Subject {
    /// A number stands for an address of the given IP version, or else the lowest that it fits.
    pub fn read(value: &Data, version: Option<i32>) -> Option<Self> {
        let text = match value {
            Data::Str(text) => text.to_string(),
            Data::Int(number @ 1..) => number.to_string(),
            _ => return None,
        };
        let has_prefix = text.contains('/');
        if let Some(net) = Net::parse(&text) {
            return Some(Self { net, has_prefix, text });
        }
        let (number, length) = text.split_once('/').unwrap_or((&text, ""));
        let of_size = |bits| {
            Net::new(
                bits,
                number.parse().ok()?,
                if has_prefix { length.parse().ok()? } else { bits },
            )
        };
        let net =
            of_size(32).filter(|_| version != Some(6) || has_prefix).or_else(|| of_size(128))?;
        Some(Self { net, has_prefix, text: net.to_string() })
    }

    pub fn answer(&self, query: &str) -> Outcome<Data> {
        if let Some(answer) = self.form(query).or_else(|| self.check(query)) {
            return Ok(answer);
        }
        let net = self.net;
        Ok(match query {
            "first_usable" | "last_usable" | "next_usable" | "previous_usable" | "range_usable"
            | "peer" => self.usable(query)?.into(),
            "size" => count(net.hostmask().checked_add(1))?,
            "size_usable" => count(Some(net.usable().map_or(0, |(first, last)| last - first + 1)))?,
            "int" if self.has_prefix => format!("{}/{}", net.address, net.prefix).into(),
            "int" => Data::large(net.address.into())?,
            _ if parse_float(query).is_some() && net.is_single() => self.plain().into(),
            _ if parse_float(query).is_some() => or_false(
                query
                    .parse()
                    .ok()
                    .and_then(|index| net.nth(index))
                    .map(|it| net.at(it).to_string()),
            ),
            _ => match Net::parse(query) {
                Some(block) => block.holds(net).then(|| self.text.clone()).into(),
                None => fail!("unknown filter type: {query}"),
            },
        })
    }

    fn plain(&self) -> String {
        if self.has_prefix { self.net.to_string() } else { self.net.ip() }
    }

    /// The queries that spell the address, or a part of it, in some way.
    fn form(&self, query: &str) -> Option<Data> {
        let net = self.net;
        let [ip, network, netmask, hostmask] =
            [net.address, net.first(), net.netmask(), net.hostmask()].map(|it| net.spell(it));
        // Blocks of one or two IPv4 addresses have no network or broadcast address.
        let is_host = !net.is_network() || net.bits == 32 && net.hostmask() == 1;
        let is_member = net.hostmask() == 1 || !net.is_single() && !net.is_network();
        Some(match query {
            "" => self.plain().into(),
            "address" | "ip" => (is_host || net.bits == 128).then_some(ip).into(),
            "address/prefix" | "gateway" | "gw" | "host/prefix" | "hostnet" | "router" => {
                let at_edge =
                    net.hostmask() > 1 && [net.first(), net.last()].contains(&net.address);
                or_false((!at_edge).then(|| net.to_string()))
            }
            "bool" => true.into(),
            "broadcast" => (net.hostmask() > 1).then(|| net.spell(net.last())).into(),
            "cidr" => net.to_string().into(),
            "host" => (is_host || net.hostmask() == 1).then(|| net.to_string()).into(),
            "hostmask" | "wildcard" => hostmask.into(),
            "ip/prefix" => is_member.then(|| net.to_string()).into(),
            "ip_netmask" => is_member.then(|| format!("{ip} {netmask}")).into(),
            "net" => net.is_network().then(|| net.to_string()).into(),
            "netmask" => netmask.into(),
            "network" | "network_id" => network.into(),
            "network/prefix" | "subnet" => net.network().to_string().into(),
            "network_netmask" => format!("{network} {netmask}").into(),
            "network_wildcard" => format!("{network} {hostmask}").into(),
            "prefix" => Data::Int(net.prefix.into()),
            "revdns" => reverse_name(net).into(),
            "type" => if net.is_network() { "network" } else { "address" }.into(),
            "version" => net.version().into(),
            "wrap" if net.bits == 128 => self.plain().replacen(&ip, &format!("[{ip}]"), 1).into(),
            "ipv6" | "v6" if net.bits == 32 => {
                Net::new(128, 0xffff << 32 | net.address, net.prefix + 96)?.to_string().into()
            }
            "ipv4" | "v4" if net.bits == 128 => {
                let prefix =
                    net.prefix.checked_sub(96).filter(|_| net.is_in("::/96 ::ffff:0:0/96"));
                or_false(
                    prefix
                        .and_then(|it| Net::new(32, net.address & 0xffff_ffff, it))
                        .map(|it| it.to_string()),
                )
            }
            "wrap" | "ipv4" | "v4" | "ipv6" | "v6" => self.text.clone().into(),
            "6to4" if net.is_network() => false.into(),
            "6to4" if net.bits == 128 => {
                or_false(net.is_in("2002::/16").then(|| self.text.clone()))
            }
            "6to4" => or_false((is_public(net) || !net.is_global()).then(|| {
                format!("2002:{:04x}:{:04x}::1/48", net.address >> 16, net.address & 0xffff)
            })),
            _ => return None,
        })
    }

    /// The queries that give the address back if it is of some kind.
    fn check(&self, query: &str) -> Option<Data> {
        let net = self.net;
        let passes = match query {
            "link-local" => net.is_in("169.254.0.0/16 fe80::/10"),
            "lo" | "loopback" => net.is_in(LOOPBACK),
            "multicast" => net.is_in(MULTICAST),
            "unicast" => !net.is_in(MULTICAST),
            "private" => !net.is_global(),
            "public" => is_public(net),
            _ => return None,
        };
        Some(passes.then(|| self.text.clone()).into())
    }

    fn usable(&self, query: &str) -> Outcome<Option<String>> {
        let net = self.net;
        if !self.has_prefix {
            fail!("Not a network address");
        }
        let ends = net.usable().map(|(first, last)| (net.spell(first), net.spell(last)));
        Ok(match (query, net.hostmask(), net.address % 4) {
            ("first_usable", ..) => ends.map(|(first, _)| first),
            ("last_usable", ..) => ends.map(|(_, last)| last),
            ("range_usable", ..) => ends.map(|(first, last)| format!("{first}-{last}")),
            ("next_usable", ..) => net.usable_at(1),
            ("previous_usable", ..) => net.usable_at(-1),
            (_, 3, 0) => fail!("Network address of /30 has no peer"),
            (_, 3, 3) => fail!("Broadcast address of /30 has no peer"),
            (_, mask @ (1 | 3), _) => Some(net.spell(net.address ^ mask)),
            _ => fail!("Not a point-to-point network"),
        })
    }
}

pub fn or_false(answer: Option<String>) -> Data {
    answer.map_or(Data::Bool(false), Data::from)
}

fn count(number: Option<u128>) -> Outcome<Data> {
    // Only the whole of IPv6 has no size that 128 bits hold.
    Data::large(number.map_or_else(|| num_bigint::BigInt::from(1) << 128, Into::into))
}

fn is_public(net: Net) -> bool {
    let is_mask = net.netmask_length().or(net.hostmask_length()).is_some();
    net.is_global() && !net.is_in(MULTICAST) && !is_mask
}

fn reverse_name(net: Net) -> String {
    let (width, zone) = if net.bits == 32 { (8, "in-addr") } else { (4, "ip6") };
    let label = |shift| match net.address >> shift & ((1 << width) - 1) {
        part if net.bits == 32 => format!("{part}."),
        part => format!("{part:x}."),
    };
    (0..net.bits).step_by(width).map(label).collect::<String>() + zone + ".arpa."
}
