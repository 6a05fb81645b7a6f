//! Hosts in URLs, and the names that this node knows them by.

use std::net::IpAddr;

use crate::http::Url;
use crate::sys::hosts;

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
    hosts::addresses(host).iter().flatten().map(IpAddr::to_string).collect()
}

/// An address as it stands in a URL, where IPv6 takes brackets.
pub fn bracketed(address: &str) -> String {
    if address.contains(':') { format!("[{address}]") } else { address.to_owned() }
}

/// A `controlPlaneEndpoint` as `HOST:PORT`.
pub fn with_api_port(endpoint: &str) -> String {
    match endpoint.rsplit_once(':') {
        _ if endpoint.parse::<IpAddr>().is_ok() => format!("{}:6443", bracketed(endpoint)),
        Some((_, port)) if port.parse::<u16>().is_ok() => endpoint.to_owned(),
        _ => format!("{endpoint}:6443"),
    }
}

pub fn api_url(endpoint: &str) -> String {
    format!("https://{}", with_api_port(endpoint))
}

/// Whether it is the load balancer that kubespray or KubeKey put on each node, at the API's own port.
pub fn is_installers_balancer(url: &str) -> bool {
    is_loopback(url) && url.ends_with(":6443")
}
