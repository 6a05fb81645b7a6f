//! Hosts in URLs, and the names that this node knows them by.

use std::net::{IpAddr, ToSocketAddrs};

use crate::http::Url;

pub fn host_of(url: &str) -> Option<String> {
    Url::parse(url).ok().map(|url| url.host().to_owned())
}

pub fn is_loopback_host(host: &str) -> bool {
    host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

pub fn is_loopback(url: &str) -> bool {
    host_of(url).is_some_and(|host| is_loopback_host(&host))
}

/// None for a name that this node does not know.
pub fn resolve(host: &str) -> Vec<String> {
    let found = (host, 0).to_socket_addrs().into_iter().flatten();
    found.map(|socket| socket.ip().to_string()).collect()
}

/// An address as it stands in a URL, where IPv6 takes brackets.
pub fn bracketed(address: &str) -> String {
    if address.contains(':') { format!("[{address}]") } else { address.to_owned() }
}
