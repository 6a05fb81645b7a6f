//! The address tests, which are stricter than the filters: a network may have no host bits.

use super::address::{LOOPBACK, MULTICAST, Net};
use super::hardware;
use crate::template::error::Outcome;
use crate::template::plugins::Table;
use crate::template::python::{Args, Data};

const SHARED_ADDRESS_SPACE: &str = "100.64.0.0/10";
const RESERVED: &str =
    "240.0.0.0/4 ::/3 4000::/2 8000::/2 c000::/3 e000::/4 f000::/5 f800::/6 fe00::/9";

pub const TESTS: Table = &[
    ("ansible.utils.ip", |_, value, args| judge(network(&value), args, |_| true)),
    ("ansible.utils.ipv4", |_, value, args| judge(network(&value), args, |it| it.bits == 32)),
    ("ansible.utils.ipv6", |_, value, args| judge(network(&value), args, |it| it.bits == 128)),
    ("ansible.utils.ip_address", |_, value, args| judge(host(&value), args, |_| true)),
    ("ansible.utils.ipv4_address", |_, value, args| judge(host(&value), args, |it| it.bits == 32)),
    ("ansible.utils.ipv6_address", |_, value, args| judge(host(&value), args, |it| it.bits == 128)),
    ("ansible.utils.ipv4_netmask", |_, value, args| {
        judge(host(&value), args, |it| it.bits == 32 && it.netmask_length().is_some())
    }),
    ("ansible.utils.ipv4_hostmask", |_, value, args| {
        judge(host(&value), args, |it| it.bits == 32 && it.hostmask_length().is_some())
    }),
    ("ansible.utils.ipv6_ipv4_mapped", |_, value, args| within(&value, args, "::ffff:0:0/96")),
    ("ansible.utils.ipv6_sixtofour", |_, value, args| within(&value, args, "2002::/16")),
    ("ansible.utils.ipv6_teredo", |_, value, args| within(&value, args, "2001::/32")),
    ("ansible.utils.loopback", |_, value, args| within(&value, args, LOOPBACK)),
    ("ansible.utils.multicast", |_, value, args| within(&value, args, MULTICAST)),
    ("ansible.utils.reserved", |_, value, args| within(&value, args, RESERVED)),
    ("ansible.utils.unspecified", |_, value, args| judge(host(&value), args, |it| it.address == 0)),
    ("ansible.utils.public", |_, value, args| judge(unmapped(&value), args, Net::is_global)),
    ("ansible.utils.private", |_, value, args| {
        judge(unmapped(&value), args, |it| !it.is_global() && !it.is_in(SHARED_ADDRESS_SPACE))
    }),
    ("ansible.utils.in_network ansible.utils.subnet_of", |_, value, args| {
        Ok(holds(&args.single("network")?, &value).into())
    }),
    ("ansible.utils.supernet_of", |_, value, args| {
        Ok(holds(&value, &args.single("network_b")?).into())
    }),
    ("ansible.utils.in_any_network", |_, value, args| Ok((holders(&value, args)? > 0).into())),
    ("ansible.utils.in_one_network", |_, value, args| Ok((holders(&value, args)? == 1).into())),
    ("ansible.utils.mac", |_, value, _| Ok(value.as_str().is_some_and(is_mac).into())),
];

fn host(value: &Data) -> Option<Net> {
    Net::host(value.as_str()?)
}

/// An IPv4 address in IPv6 form counts as the IPv4 address.
fn unmapped(value: &Data) -> Option<Net> {
    Net::host(&value.as_str()?.parse::<std::net::IpAddr>().ok()?.to_canonical().to_string())
}

fn network(value: &Data) -> Option<Net> {
    Net::parse(value.as_str()?).filter(|net| net.address == net.first())
}

fn judge(net: Option<Net>, args: Args, test: impl FnOnce(Net) -> bool) -> Outcome<Data> {
    args.none().map(|()| net.is_some_and(test).into())
}

fn within(value: &Data, args: Args, blocks: &str) -> Outcome<Data> {
    judge(host(value), args, |address| address.is_in(blocks))
}

fn holds(outer: &Data, inner: &Data) -> bool {
    network(outer).zip(network(inner)).is_some_and(|(outer, inner)| outer.holds(inner))
}

fn holders(value: &Data, args: Args) -> Outcome<usize> {
    Ok(args.single("networks")?.items()?.iter().filter(|outer| holds(outer, value)).count())
}

fn is_mac(text: &str) -> bool {
    let shape = (text.len(), text.matches([':', '-']).count(), text.matches('.').count());
    hardware::parse(text).is_some() && [(12, 0, 0), (14, 0, 2), (17, 5, 0)].contains(&shape)
}
