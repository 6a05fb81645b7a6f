//! Calls to etcd's members, with the credentials of this control plane.

use std::io::{self, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use prost::Message;
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};

use super::{Member, Release, Status, View, rpc};
use crate::grpc::{self, Code, Connection};
use crate::http::Url;
use crate::http::tls::{self, Identity, Trust};
use crate::module::{Failure, Result, crash};
use crate::observe::{API_SERVER, ETCD, Manifest};
use crate::sys::hosts;

const TIMEOUT: Duration = Duration::from_secs(5);
/// For each piece of a snapshot.
const SNAPSHOT_TIMEOUT: Duration = Duration::from_secs(120);
/// For rewriting a database of the largest size.
const MAINTENANCE_TIMEOUT: Duration = Duration::from_secs(900);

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
        let answer: rpc::MemberListResponse =
            self.at_any(|url| self.call(url, "Cluster/MemberList", &()))?;
        let members = answer.members.into_iter().map(|member| Member {
            id: format!("{:x}", member.id),
            name: member.name,
            peer_urls: member.peer_urls,
            client_urls: member.client_urls,
            learner: member.is_learner,
        });
        Ok(members.collect())
    }

    pub fn remove_member(&self, id: &str) -> Result<()> {
        let id = u64::from_str_radix(id, 16).map_err(|error| Failure::because(id, error))?;
        self.at_any(|url| self.call(url, "Cluster/MemberRemove", &rpc::MemberRemoveRequest { id }))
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
        // Only a member that has caught up with a quorum answers a read, or gets as far as to check
        // who asks for it.
        let read: io::Result<()> =
            self.call(url, "KV/Range", &rpc::RangeRequest { key: b"health".into() });
        if let Err(error) = read
            && !is_unauthorised(&error)
        {
            return Err(error);
        }
        let answer: rpc::StatusResponse = self.call(url, "Maintenance/Status", &())?;
        let id = answer.header.unwrap_or_default().member_id;
        Ok(Status {
            id: format!("{id:x}"),
            is_leader: answer.leader == id,
            unused_bytes: (answer.db_size - answer.db_size_in_use).try_into().unwrap_or_default(),
            release: Release::parse(&answer.version),
            bytes: answer.db_size.try_into().unwrap_or_default(),
            alarms: answer.errors,
        })
    }

    /// How far the first member that answers has come in the log. It tells that without a quorum.
    pub fn raft_index(&self) -> Result<u64> {
        Ok(self.any_status()?.raft_index)
    }

    fn any_status(&self) -> Result<rpc::StatusResponse> {
        self.at_any(|url| self.call(url, "Maintenance/Status", &()))
    }

    /// The member serves nothing meanwhile.
    pub fn defragment(&self, member: &Member) -> Result<()> {
        let url = member.client_urls.first().map_or("", String::as_str);
        self.call_within(url, "Maintenance/Defragment", &(), MAINTENANCE_TIMEOUT)
            .map_err(|error| Failure::because(format!("cannot defragment {}", member.name), error))
    }

    /// Drops every revision but the present one.
    pub fn compact(&self) -> Result<()> {
        let revision = self.any_status()?.header.unwrap_or_default().revision;
        let request = rpc::CompactionRequest { revision, physical: true };
        self.at_any(|url| {
            match self.call_within(url, "KV/Compact", &request, MAINTENANCE_TIMEOUT) {
                // It has been compacted that far already.
                Err(error) if Code::of(&error) == Some(Code::OutOfRange) => Ok(()),
                outcome => outcome,
            }
        })
    }

    /// The ids of the members that have run out of space.
    pub fn space_alarms(&self) -> Result<Vec<u64>> {
        let answer: rpc::AlarmResponse =
            self.at_any(|url| self.call(url, "Maintenance/Alarm", &()))?;
        let of_space = answer.alarms.iter().filter(|raised| raised.alarm == rpc::ALARM_NO_SPACE);
        Ok(of_space.map(|raised| raised.member_id).collect())
    }

    pub fn clear_space_alarm(&self, member_id: u64) -> Result<()> {
        let request = rpc::AlarmRequest {
            action: rpc::ALARM_DEACTIVATE,
            member_id,
            alarm: rpc::ALARM_NO_SPACE,
        };
        self.at_any(|url| self.call(url, "Maintenance/Alarm", &request))
    }

    /// Streams a healthy member's database, which ends in its own SHA-256.
    pub fn snapshot(&self, file: &mut dyn Write) -> Result<Status> {
        let (url, status) = self.at_any(|url| Ok((url.to_owned(), self.status(url)?)))?;
        let mut save =
            |piece: &[u8]| file.write_all(&grpc::decode::<rpc::SnapshotResponse>(piece)?.blob);
        let method = "/etcdserverpb.Maintenance/Snapshot";
        self.connect(&url, SNAPSHOT_TIMEOUT)
            .and_then(|mut connection| {
                grpc::stream(&mut connection, method, &[], SNAPSHOT_TIMEOUT, &mut save)
            })
            .map_err(|error| Failure::because(format!("cannot take a snapshot of {url}"), error))?;
        Ok(status)
    }

    /// Tries the endpoints in order, until one answers.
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

    fn call<Answer: Message + Default>(
        &self,
        url: &str,
        method: &str,
        request: &impl Message,
    ) -> io::Result<Answer> {
        self.call_within(url, method, request, TIMEOUT)
    }

    fn call_within<Answer: Message + Default>(
        &self,
        url: &str,
        method: &str,
        request: &impl Message,
        timeout: Duration,
    ) -> io::Result<Answer> {
        let mut connection = self.connect(url, timeout)?;
        let method = format!("/etcdserverpb.{method}");
        grpc::decode(&grpc::unary(&mut connection, &method, &request.encode_to_vec(), timeout)?)
    }

    fn connect(&self, url: &str, timeout: Duration) -> io::Result<Box<dyn Connection>> {
        let parsed = Url::parse(url).map_err(io::Error::other)?;
        let (host, port) = (parsed.host(), parsed.port().map_err(io::Error::other)?);
        let address =
            *hosts::socket_addresses(host, port)?.first().ok_or(io::ErrorKind::NotFound)?;
        let socket = TcpStream::connect_timeout(&address, TIMEOUT)?;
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
        let identity = if certificate.as_os_str().is_empty() {
            None
        } else {
            Some(Identity { certificate, key })
        };
        let mut config =
            tls::config(Trust::File(authority), identity, &[]).map_err(io::Error::other)?;
        config.alpn_protocols = vec![b"h2".to_vec()];
        Ok(config)
    }
}

/// With its own authentication on, etcd answers "permission denied" to a user without that right,
/// and "user name is empty", an invalid argument, to a client that names no user.
fn is_unauthorised(error: &io::Error) -> bool {
    matches!(Code::of(error), Some(Code::PermissionDenied | Code::InvalidArgument))
}
