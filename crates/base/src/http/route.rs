//! The way to a server: direct, through a proxy, or by a Unix socket.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::{Client, Environment, Error, Request, Url, auth, describe, tls};
use crate::sys::{hosts, path};

pub trait Socket: Read + Write + Send {}

impl<T: Read + Write + Send> Socket for T {}

pub struct Route {
    pub socket: Box<dyn Socket>,
    /// The proxy that takes the request itself, as opposed to carrying a tunnel.
    pub proxy: Option<Url>,
}

fn unreachable(error: io::Error) -> Error {
    Error::Unreachable(describe(&error))
}

pub fn open(client: &Client, request: &Request<'_>, url: &Url) -> Result<Route, Error> {
    if !matches!(&*url.scheme, "http" | "https") {
        return Err(Error::Unreachable(format!("unknown url type: {}", url.scheme)));
    }
    let timeout = request.timeout.max(Duration::from_millis(1));
    let is_proxied = client.use_proxy && request.unix_socket.is_none();
    let mut proxy = is_proxied
        .then(|| proxy_for(url, request.environment))
        .flatten()
        .map(|text| Url::parse(&text))
        .transpose()?;
    let first_hop = proxy.as_ref().unwrap_or(url);
    let mut socket: Box<dyn Socket> = match request.unix_socket {
        Some(path) => {
            let socket = UnixStream::connect(path).map_err(unreachable)?;
            socket
                .set_read_timeout(Some(timeout))
                .and(socket.set_write_timeout(Some(timeout)))
                .map_err(unreachable)?;
            Box::new(socket)
        }
        None => {
            Box::new(connect(first_hop.host(), first_hop.port()?, timeout).map_err(unreachable)?)
        }
    };
    if url.scheme == "https" {
        if let Some(proxy) = proxy.take() {
            tunnel(&mut socket, &proxy, url)?;
        }
        socket = tls::wrap(socket, client, request, url.host())?;
    }
    Ok(Route { socket, proxy })
}

/// Tries each of the host's addresses in turn. The timeout holds for reads and writes too.
pub fn connect(host: &str, port: u16, timeout: Duration) -> io::Result<TcpStream> {
    let unknown = || io::Error::other("[Errno -2] Name or service not known");
    let mut outcome = Err(unknown());
    for address in hosts::socket_addresses(host, port).map_err(|_| unknown())? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let socket = outcome?;
    socket.set_read_timeout(Some(timeout))?;
    socket.set_write_timeout(Some(timeout))?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

/// As Python reads the variables: lower case wins, and `no_proxy` holds names, not networks.
pub fn proxy_for(url: &Url, environment: Environment<'_>) -> Option<String> {
    let setting = |name: &str| {
        path::variable(name, environment)
            .or_else(|| path::variable(&name.to_uppercase(), environment))
    };
    let proxy = setting(&format!("{}_proxy", url.scheme)).filter(|proxy| !proxy.is_empty())?;
    let exceptions = setting("no_proxy").unwrap_or_default().to_lowercase();
    let names = [url.host().to_lowercase(), url.authority.to_lowercase()];
    let mut suffixes = exceptions
        .split(',')
        .map(|name| name.trim().trim_start_matches('.'))
        .filter(|name| !name.is_empty());
    let is_excepted = exceptions == "*"
        || suffixes.any(|suffix| {
            names.iter().any(|name| name == suffix || name.ends_with(&format!(".{suffix}")))
        });
    (!is_excepted).then(|| if proxy.contains("://") { proxy } else { format!("http://{proxy}") })
}

pub fn proxy_login(proxy: &Url) -> Option<String> {
    proxy.login.as_ref().map(|(user, password)| auth::basic(user, password))
}

fn tunnel(socket: &mut dyn Socket, proxy: &Url, url: &Url) -> Result<(), Error> {
    let host =
        if url.host().contains(':') { format!("[{}]", url.host()) } else { url.host().to_owned() };
    let place = format!("{host}:{}", url.port()?);
    let login = proxy_login(proxy)
        .map(|login| format!("Proxy-Authorization: {login}\r\n"))
        .unwrap_or_default();
    let request = format!("CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n{login}\r\n");
    socket.write_all(request.as_bytes()).map_err(unreachable)?;
    // Byte by byte, since whatever follows the head belongs to TLS.
    let (mut head, mut byte) = (Vec::new(), [0]);
    while !head.ends_with(b"\r\n\r\n") && !head.ends_with(b"\n\n") && head.len() < 64 << 10 {
        socket.read_exact(&mut byte).map_err(unreachable)?;
        head.extend(byte);
    }
    let head = String::from_utf8_lossy(&head);
    match head.lines().next().and_then(|line| line.split_once(' ')).unwrap_or_default().1 {
        status if status.starts_with("200") => Ok(()),
        status => Err(Error::Unreachable(format!("Tunnel connection failed: {status}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_matches_whole_labels_and_ports() {
        let environment = [("http_proxy", "proxy:3128"), ("no_proxy", ".inside, other:81")];
        let environment = environment.map(|(name, value)| (name.to_owned(), value.to_owned()));
        for (host, is_proxied) in [
            ("a.inside", false),
            ("inside:8", false),
            ("beinside", true),
            ("other:81", false),
            ("other", true),
        ] {
            let proxy = proxy_for(&Url::parse(&format!("http://{host}/")).unwrap(), &environment);
            assert_eq!(proxy.as_deref(), is_proxied.then_some("http://proxy:3128"), "{host}");
        }
    }
}
