//! Three read-only questions to the kernel's routing interface, rtnetlink(7). The crates that model
//! all of it would add more to the agent than every other fact together.

use std::net::IpAddr;
use std::os::fd::AsRawFd;

use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, socket,
};

const HEADER: usize = 16;
const ADDRESS_HEADER: usize = 8;
const ROUTE_HEADER: usize = 12;

#[derive(Clone, Debug)]
pub struct Address {
    pub interface: u32,
    pub address: IpAddr,
    /// The other end, on a point-to-point link.
    pub peer: Option<IpAddr>,
    pub prefix: u8,
    pub broadcast: Option<IpAddr>,
    pub label: Option<String>,
    pub scope: u8,
    pub is_secondary: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Route {
    pub interface: Option<u32>,
    pub source: Option<IpAddr>,
    pub gateway: Option<IpAddr>,
}

pub fn addresses() -> Vec<Address> {
    let parse = |body: &Vec<u8>| {
        let (&[_, prefix, flags, scope, index @ ..], rest) =
            body.split_first_chunk::<ADDRESS_HEADER>()?;
        let remote = attribute(rest, libc::IFA_ADDRESS).and_then(ip);
        let address = attribute(rest, libc::IFA_LOCAL).and_then(ip).or(remote)?;
        let label = attribute(rest, libc::IFA_LABEL).map(String::from_utf8_lossy);
        Some(Address {
            interface: u32::from_ne_bytes(index),
            address,
            peer: remote.filter(|&remote| remote != address),
            prefix,
            broadcast: attribute(rest, libc::IFA_BROADCAST).and_then(ip),
            label: label.map(|label| label.trim_end_matches('\0').to_owned()),
            scope,
            is_secondary: u32::from(flags) & libc::IFA_F_SECONDARY != 0,
        })
    };
    ask(libc::RTM_GETADDR, libc::NLM_F_DUMP, &[0; ADDRESS_HEADER])
        .iter()
        .filter_map(parse)
        .collect()
}

/// How a packet to `target` would leave. Nothing is sent.
pub fn route_to(target: IpAddr) -> Route {
    let (family, octets) = match target {
        IpAddr::V4(target) => (libc::AF_INET, target.octets().to_vec()),
        IpAddr::V6(target) => (libc::AF_INET6, target.octets().to_vec()),
    };
    let mut request = vec![family as u8, (octets.len() * 8) as u8];
    request.resize(ROUTE_HEADER, 0);
    request.extend((4 + octets.len() as u16).to_ne_bytes());
    request.extend(libc::RTA_DST.to_ne_bytes());
    request.extend(octets);
    let answers = ask(libc::RTM_GETROUTE, 0, &request);
    let rest = answers.first().and_then(|body| body.get(ROUTE_HEADER..)).unwrap_or_default();
    Route {
        interface: attribute(rest, libc::RTA_OIF)
            .and_then(|bytes| Some(u32::from_ne_bytes(*bytes.first_chunk()?))),
        source: attribute(rest, libc::RTA_PREFSRC).and_then(ip),
        gateway: attribute(rest, libc::RTA_GATEWAY).and_then(ip),
    }
}

/// The networks, with their prefix lengths, that this node takes as its own.
pub fn local_routes(family: AddressFamily) -> Vec<(IpAddr, u8)> {
    let request = [family as u8, 0, 0, 0, libc::RT_TABLE_LOCAL, 0, 0, 0, 0, 0, 0, 0];
    let parse = |body: &Vec<u8>| {
        let (&[of_family, prefix, _, _, table, _, _, kind, ..], rest) =
            body.split_first_chunk::<ROUTE_HEADER>()?;
        if (of_family, table, kind) != (family as u8, libc::RT_TABLE_LOCAL, libc::RTN_LOCAL) {
            return None;
        }
        Some((ip(attribute(rest, libc::RTA_DST)?)?, prefix))
    };
    ask(libc::RTM_GETROUTE, libc::NLM_F_DUMP, &request).iter().filter_map(parse).collect()
}

/// The bodies of the answers; none if the kernel refuses.
fn ask(kind: u16, flags: i32, body: &[u8]) -> Vec<Vec<u8>> {
    let mut answers = Vec::new();
    let protocol = SockProtocol::NetlinkRoute;
    let Ok(owned) = socket(AddressFamily::Netlink, SockType::Raw, SockFlag::SOCK_CLOEXEC, protocol)
    else {
        return answers;
    };
    let link = owned.as_raw_fd();
    // Lets the kernel filter a dump by table, which matters on a router. Older kernels refuse it.
    // SAFETY: the option's value is an integer of the size given.
    unsafe {
        let (level, name) = (libc::SOL_NETLINK, libc::NETLINK_GET_STRICT_CHK);
        libc::setsockopt(link, level, name, std::ptr::from_ref(&1_i32).cast(), 4);
    }
    let length = ((HEADER + body.len()) as u32).to_ne_bytes();
    let all_flags = ((flags | libc::NLM_F_REQUEST) as u16).to_ne_bytes();
    let request = [&length[..], &kind.to_ne_bytes(), &all_flags, &[0; 8], body].concat();
    if send(link, &request, MsgFlags::empty()).is_err() {
        return answers;
    }
    let mut buffer = vec![0; 32 * 1024];
    while let Ok(received @ 1..) = recv(link, &mut buffer, MsgFlags::empty()) {
        let mut rest = &buffer[..received];
        while let Some(&[a, b, c, d, e, f]) = rest.first_chunk() {
            let length = u32::from_ne_bytes([a, b, c, d]) as usize;
            let is_end =
                matches!(u16::from_ne_bytes([e, f]).into(), libc::NLMSG_DONE | libc::NLMSG_ERROR);
            let Some(body) = rest.get(HEADER..length).filter(|_| !is_end) else { return answers };
            answers.push(body.to_vec());
            rest = rest.get(length.next_multiple_of(4)..).unwrap_or_default();
        }
        if flags == 0 {
            break;
        }
    }
    answers
}

fn attribute(mut attributes: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let &[a, b, c, d] = attributes.first_chunk()?;
        let length = usize::from(u16::from_ne_bytes([a, b]));
        let value = attributes.get(4..length)?;
        if u16::from_ne_bytes([c, d]) == wanted {
            return Some(value);
        }
        attributes = attributes.get(length.next_multiple_of(4)..)?;
    }
}

fn ip(bytes: &[u8]) -> Option<IpAddr> {
    let four = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
    four.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_knows_the_loopback_address() {
        let loopback = IpAddr::from([127, 0, 0, 1]);
        let address = addresses().into_iter().find(|each| each.address == loopback).unwrap();
        assert_eq!((address.prefix, address.label.as_deref()), (8, Some("lo")));
        assert_eq!(route_to(loopback).interface, Some(address.interface));
        assert!(local_routes(AddressFamily::Inet).contains(&(loopback, 32)));
    }
}
