//! What is left of a cluster on one machine, for a recovery. It needs no API server and no quorum.

use serde::{Deserialize, Serialize};

use super::{ETCD, Host, Manifest};
use crate::api;
use crate::etcd::{Client, View};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Remains {
    pub host: Host,
    /// The name of its stacked member.
    pub member: Option<String>,
    pub has_data: bool,
    /// How far that member has come in etcd's log, if it runs.
    pub raft_index: Option<u64>,
    pub etcd: View,
    /// The names of the members whose peer port takes a connection.
    pub listening: Vec<String>,
}

impl Remains {
    pub fn observe(host: Host) -> Self {
        let (etcd, client) = (Manifest::read(ETCD), Client::local().ok());
        let view = client.as_ref().map(Client::view).unwrap_or_default();
        let listening = view.members.iter().filter(|member| {
            view.status_of(member).is_some()
                || member.peer_urls.iter().any(|url| api::connection_trouble(url).is_none())
        });
        Self {
            host,
            member: etcd.as_ref().and_then(|etcd| etcd.flag("name")).map(str::to_owned),
            has_data: etcd.is_some_and(|etcd| etcd.data_folder().join("member/snap/db").exists()),
            raft_index: client.and_then(|client| client.raft_index().ok()),
            listening: listening.map(|member| member.name.clone()).collect(),
            etcd: view,
        }
    }

    pub fn has_quorum(&self) -> bool {
        !self.etcd.healthy.is_empty()
    }
}
