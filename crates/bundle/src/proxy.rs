//! Which hosts are reached without a proxy. docker, containerd and helm read `NO_PROXY` as Go does,
//! which knows more forms than the HTTP client's Python.

use std::env;
use std::net::IpAddr;

use ipnet::IpNet;

use crate::http::Url;

pub fn is_direct(url: &Url) -> bool {
    let lists = ["NO_PROXY", "no_proxy"].map(|name| env::var(name).unwrap_or_default());
    is_excepted(url, &lists.join(","))
}

fn is_excepted(url: &Url, exceptions: &str) -> bool {
    let host = url.host().to_lowercase();
    let address = host.parse::<IpAddr>().ok();
    let names_host = |name: &str| match (name.parse::<IpAddr>(), address) {
        (Ok(named), _) => address == Some(named),
        (_, Some(_)) => false,
        _ => match name.strip_prefix('*').unwrap_or(name) {
            "" => false,
            domain if domain.starts_with('.') => host.ends_with(domain),
            _ => host == name || host.ends_with(&format!(".{name}")),
        },
    };
    let matches = |entry: &str| {
        if let Ok(network) = entry.parse::<IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let with_port = entry.rsplit_once(':').filter(|_| entry.parse::<IpAddr>().is_err());
        match with_port {
            Some((name, port)) => {
                port.parse().ok() == url.port().ok() && names_host(name.trim_matches(['[', ']']))
            }
            None => entry == "*" || names_host(entry),
        }
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || exceptions.to_lowercase().split(',').map(str::trim).any(matches)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exceptions_are_read_as_docker_reads_them() {
        let exceptions =
            "10.0.0.0/8, *.Corp.test,fd00::/8,r.test:443,[2001:db8::1]:5000,2001:db8::2,in.test,";
        for (host, expected) in [
            ("localhost:5000", true),
            ("127.0.0.9", true),
            ("[::1]:5000", true),
            ("10.1.2.3:5000", true),
            ("11.1.2.3", false),
            ("a.b.corp.test", true),
            ("corp.test", false),
            ("[fd00::7]", true),
            ("r.test", true),
            ("r.test:5000", false),
            ("[2001:db8::1]:5000", true),
            ("[2001:db8::1]", false),
            ("[2001:db8::2]", true),
            ("a.in.test", true),
            ("within.test", false),
        ] {
            let url = Url::parse(&format!("https://{host}/")).unwrap();
            assert_eq!(is_excepted(&url, exceptions), expected, "{host}");
            assert!(is_excepted(&url, "a.test,*"));
        }
    }
}
