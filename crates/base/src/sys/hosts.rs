//! Host names. A static program has only `/etc/hosts` and DNS, so what those lack is asked of
//! `getent`, which can reach myhostname, systemd-resolved, mDNS and the like.

use std::net::{IpAddr, SocketAddr, ToSocketAddrs};
use std::{fs, io};

use super::programs;

/// In the order in which they should be tried.
pub fn socket_addresses(host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let error = match (host, port).to_socket_addrs() {
        Ok(found) => return Ok(found.collect()),
        Err(error) => error,
    };
    let answer = ask_other_services("ahosts", host).unwrap_or_default();
    let streams = answer.lines().filter_map(|line| line.split_once("STREAM"));
    // Each is numeric, but may name its link after a `%`.
    let found = streams.flat_map(|(address, _)| (address.trim(), port).to_socket_addrs()).flatten();
    Some(Vec::from_iter(found)).filter(|found| !found.is_empty()).ok_or(error)
}

pub fn addresses(host: &str) -> io::Result<Vec<IpAddr>> {
    Ok(socket_addresses(host, 0)?.iter().map(SocketAddr::ip).collect())
}

/// An address's name and aliases, for when `/etc/hosts` and DNS have none.
pub fn names_from_other_services(address: IpAddr) -> Vec<String> {
    let answer = ask_other_services("hosts", &address.to_string()).unwrap_or_default();
    let names = answer.lines().take(1).flat_map(|line| line.split_whitespace().skip(1));
    names.map(str::to_owned).collect()
}

fn ask_other_services(database: &str, key: &str) -> Option<String> {
    // Otherwise getent would only wait for the same name servers again.
    if !has_other_services(&fs::read_to_string("/etc/nsswitch.conf").ok()?) {
        return None;
    }
    programs::getent(database, key)
}

fn has_other_services(nsswitch: &str) -> bool {
    let lines = nsswitch.lines().filter_map(|line| line.trim_start().strip_prefix("hosts:"));
    let mut words = lines.flat_map(|line| line.split('#').next()).flat_map(str::split_whitespace);
    words.any(|word| !matches!(word, "files" | "dns") && !word.contains(['[', '=', ']']))
}

#[cfg(test)]
mod tests {
    #[test]
    fn getent_is_asked_only_where_it_knows_more() {
        for (nsswitch, expected) in [
            ("passwd: files sss\nhosts: files [NOTFOUND=continue] dns # mdns\n", false),
            ("hosts:\tfiles myhostname dns\r\n", true),
            ("#hosts: resolve\n", false),
        ] {
            assert_eq!(super::has_other_services(nsswitch), expected, "{nsswitch}");
        }
    }
}
