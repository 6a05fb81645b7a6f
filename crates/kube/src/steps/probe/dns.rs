//! Asking for the API server's Service as a pod's resolver would.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

const PORT: u16 = 53;
const A: u8 = 1;
const AAAA: u8 = 28;

#[derive(Debug, PartialEq)]
pub struct Resolver {
    servers: Vec<IpAddr>,
    name: String,
}

impl Resolver {
    /// Of a pod's `resolv.conf`, unless the kubelet gave it no cluster DNS.
    pub fn of(settings: &str) -> Option<Self> {
        let values = |key: &'static str| {
            settings
                .lines()
                .filter_map(move |it| it.strip_prefix(key))
                .flat_map(str::split_whitespace)
        };
        let domain = values("search").find(|domain| domain.starts_with("svc."))?;
        Some(Self {
            servers: values("nameserver").filter_map(|server| server.parse().ok()).collect(),
            name: format!("kubernetes.default.{}", domain.trim_end_matches('.')),
        })
    }

    /// None if any of its servers knows the name.
    pub fn trouble(&self, timeout: Duration) -> Option<String> {
        let mut troubles = Vec::new();
        for &server in &self.servers {
            let error = resolve(&self.name, (server, PORT).into(), timeout).err()?;
            troubles.push(format!("{server}: {error}"));
        }
        Some(format!("cannot resolve {} through {}", self.name, troubles.join("; ")))
    }
}

fn resolve(name: &str, server: SocketAddr, timeout: Duration) -> io::Result<()> {
    let any: IpAddr =
        if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect(server)?;
    socket.set_read_timeout(Some(timeout))?;
    for kind in [A, AAAA] {
        socket.send(&question(name, kind))?;
        let mut header = [0; 12];
        socket.recv(&mut header).map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => io::Error::other("no answer"),
            _ => error,
        })?;
        match (header[3] & 0xf, u16::from_be_bytes([header[6], header[7]])) {
            (0, 0) => {}
            (0, _records) => return Ok(()),
            (3, _) => return Err(io::Error::other("no such name")),
            (code, _) => return Err(io::Error::other(format!("response code {code}"))),
        }
    }
    Err(io::Error::other("it has no address"))
}

/// RFC 1035, 4.1: a header that asks for recursion, and one question of the class IN.
fn question(name: &str, kind: u8) -> Vec<u8> {
    let mut packet = vec![fastrand::u8(..), fastrand::u8(..), 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    for label in name.split('.') {
        packet.push(label.len() as u8);
        packet.extend(label.bytes());
    }
    packet.extend([0, 0, kind, 0, 1]);
    packet
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pods_own_settings_say_whom_to_ask_and_for_what() {
        let settings = "search kube-system.svc.site.test svc.site.test site.test\n\
                        nameserver 169.254.25.10\nnameserver fd00::a\noptions ndots:5\n";
        let servers = ["169.254.25.10", "fd00::a"].map(|it| it.parse().unwrap()).into();
        let expected = Resolver { servers, name: "kubernetes.default.svc.site.test".into() };
        assert_eq!(Resolver::of(settings), Some(expected));
        assert_eq!(Resolver::of("search example.test\nnameserver 192.0.2.1\n"), None);
    }

    #[test]
    fn only_an_address_of_either_family_is_an_answer() {
        for (code, kind_known, expected) in [
            (0, A, None),
            (0, AAAA, None),
            (0, 0, Some("it has no address")),
            (3, 0, Some("no such name")),
            (2, 0, Some("response code 2")),
        ] {
            let server = UdpSocket::bind("127.0.0.1:0").unwrap();
            let address = server.local_addr().unwrap();
            std::thread::spawn(move || {
                let mut packet = [0; 512];
                while let Ok((length, client)) = server.recv_from(&mut packet) {
                    (packet[3], packet[7]) = (code, (packet[length - 3] == kind_known).into());
                    server.send_to(&packet[..length], client).unwrap();
                }
            });
            let outcome = resolve("kubernetes.default", address, Duration::from_secs(30));
            assert_eq!(outcome.err().map(|error| error.to_string()).as_deref(), expected);
        }
    }
}
