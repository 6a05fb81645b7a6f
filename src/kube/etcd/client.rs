use std::io::{self, Write};
use std::net::ToSocketAddrs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::{Member, Release, Status, View};
use crate::http::Url;
use crate::kube::observe::{API_SERVER, ETCD, Manifest};
use crate::kube::runtime::grpc::{self, Link};
use crate::kube::runtime::protobuf::{self, inner, message, number, text, texts};
use crate::module::{Failure, Result, crash};

const QUICK: Duration = Duration::from_secs(5);
const SLOW: Duration = Duration::from_secs(120);

pub struct Client {
    /// This node's own member, or the external ones that its API server uses.
    endpoints: Vec<String>,
    /// The authority, the certificate and its key.
    credentials: [PathBuf; 3],
}

impl Client {
    /// With the addresses and credentials in this control plane's manifests.
    pub fn local() -> Result<Self> {
        if let Some(etcd) = Manifest::read(ETCD) {
            let authority = etcd.flag("trusted-ca-file");
            let authority = Path::new(authority.unwrap_or("/etc/kubernetes/pki/etcd/ca.crt"));
            let beside = |end| authority.with_file_name(format!("healthcheck-client.{end}"));
            let urls = etcd.list("listen-client-urls").into_iter();
            return Ok(Self {
                endpoints: urls.map(|url| url.replace("//0.0.0.0:", "//127.0.0.1:")).collect(),
                credentials: [authority.to_owned(), beside("crt"), beside("key")],
            });
        }
        let server = Manifest::read(API_SERVER)
            .ok_or_else(|| Failure::new("this node has no API server, and so knows no etcd"))?;
        let files = ["etcd-cafile", "etcd-certfile", "etcd-keyfile"];
        Ok(Self {
            endpoints: server.list("etcd-servers"),
            credentials: files.map(|flag| server.flag(flag).unwrap_or_default().into()),
        })
    }

    pub fn members(&self) -> Result<Vec<Member>> {
        let answer = self.at_any(|url| self.call(url, "Cluster/MemberList", &[], QUICK))?;
        let members = protobuf::fields(&answer, 2).map(|member| Member {
            id: format!("{:x}", number(member, 1)),
            name: text(member, 2),
            peer_urls: texts(member, 3),
            client_urls: texts(member, 4),
            learner: number(member, 5) != 0,
        });
        Ok(members.collect())
    }

    pub fn remove_member(&self, id: &str) -> Result<()> {
        let id = u64::from_str_radix(id, 16).map_err(|error| Failure::because(id, error))?;
        let request = protobuf::numeric(1, id);
        self.at_any(|url| self.call(url, "Cluster/MemberRemove", &request, QUICK)).map(drop)
    }

    /// Asks every member, all at once.
    pub fn view(&self) -> View {
        let members = match self.members() {
            Ok(members) => members,
            Err(failure) => return View { errors: vec![failure.message], ..View::default() },
        };
        let advertised = members.iter().flat_map(|member| &member.client_urls);
        let urls: indexmap::IndexSet<_> = self.endpoints.iter().chain(advertised).collect();
        let mut view = View { members: members.clone(), ..View::default() };
        thread::scope(|scope| {
            let probes: Vec<_> = urls
                .iter()
                .map(|url| (url, scope.spawn(crash::within_job(|| self.status(url)))))
                .collect();
            for (url, probe) in probes {
                match probe.join().unwrap_or_else(|_| Err(io::Error::other("the probe crashed"))) {
                    Ok(status) => view.healthy.push(status),
                    Err(error) => view.errors.push(format!("{url}: {error}")),
                }
            }
        });
        view
    }

    fn status(&self, url: &str) -> io::Result<Status> {
        // Only a member that has caught up with a quorum answers a read, or refuses it for its user.
        match self.call(url, "KV/Range", &message(1, b"health"), QUICK) {
            Err(error)
                if !["permission", "user"].iter().any(|word| error.to_string().contains(word)) =>
            {
                return Err(error);
            }
            _ => {}
        }
        let answer = self.call(url, "Maintenance/Status", &[], QUICK)?;
        Ok(Status {
            id: format!("{:x}", number(inner(&answer, 1), 2)),
            release: Release::parse(&text(&answer, 2)),
            bytes: number(&answer, 3),
            alarms: texts(&answer, 8),
        })
    }

    /// Streams a healthy member's database, which ends in its own SHA-256.
    pub fn snapshot(&self, file: &mut dyn Write) -> Result<Status> {
        let (url, status) = self.at_any(|url| Ok((url.to_owned(), self.status(url)?)))?;
        let mut save = |answer: &[u8]| file.write_all(inner(answer, 3));
        let method = "/etcdserverpb.Maintenance/Snapshot";
        self.connect(&url, SLOW)
            .and_then(|mut link| grpc::stream(&mut link, method, &[], SLOW, &mut save))
            .map_err(|error| Failure::because(format!("cannot take a snapshot of {url}"), error))?;
        Ok(status)
    }

    fn at_any<T>(&self, ask: impl Fn(&str) -> io::Result<T>) -> Result<T> {
        let mut errors = Vec::new();
        for url in &self.endpoints {
            match ask(url) {
                Ok(answer) => return Ok(answer),
                Err(error) => errors.push(format!("{url}: {error}")),
            }
        }
        Err(Failure::new(errors.join("; ")))
    }

    fn call(
        &self,
        url: &str,
        method: &str,
        request: &[u8],
        timeout: Duration,
    ) -> io::Result<Vec<u8>> {
        let method = format!("/etcdserverpb.{method}");
        grpc::unary(&mut self.connect(url, timeout)?, &method, request, timeout)
    }

    fn connect(&self, url: &str, timeout: Duration) -> io::Result<Box<dyn Link>> {
        let parsed = Url::parse(url).map_err(io::Error::other)?;
        let (host, port) = (parsed.host(), parsed.port().map_err(io::Error::other)?);
        let address = (host, port).to_socket_addrs()?.next().ok_or(io::ErrorKind::NotFound)?;
        let socket = std::net::TcpStream::connect_timeout(&address, QUICK)?;
        socket.set_read_timeout(Some(timeout))?;
        if !url.starts_with("https:") {
            return Ok(Box::new(socket));
        }
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let session =
            ClientConnection::new(Arc::new(self.tls()?), name).map_err(io::Error::other)?;
        Ok(Box::new(StreamOwned::new(session, socket)))
    }

    fn tls(&self) -> io::Result<ClientConfig> {
        let [authority, certificate, key] = &self.credentials;
        let unreadable =
            |path: &Path, error| io::Error::other(format!("{}: {error}", path.display()));
        let read = |path: &Path| {
            let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
            all.map_err(|error| unreadable(path, error))
        };
        let mut roots = RootCertStore::empty();
        let authorities: Vec<_> = read(authority)?;
        roots.add_parsable_certificates(authorities);
        #[expect(
            deprecated,
            reason = "it lacks only post-quantum key exchange, and keeps the agent small"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .with_root_certificates(roots);
        let mut config = if certificate.as_os_str().is_empty() {
            builder.with_no_client_auth()
        } else {
            let key = PrivateKeyDer::from_pem_file(key).map_err(|error| unreadable(key, error))?;
            builder.with_client_auth_cert(read(certificate)?, key).map_err(io::Error::other)?
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }
}
