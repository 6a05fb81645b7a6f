//! etcd, stacked or external. Its own gRPC interface serves for all that needs a running member,
//! so no node needs `etcdctl`; `tools` runs the rest from etcd's image.

mod client;
mod rpc;
pub mod tools;

use std::fmt;

use serde::{Deserialize, Serialize};

pub use client::Client;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Release {
    pub minor: u32,
    pub patch: u32,
}

impl Release {
    /// From `3.5.21`, `v3.6.4` or `3.5.21-0`.
    pub fn parse(text: &str) -> Option<Self> {
        let (minor, rest) = text.trim_start_matches('v').strip_prefix("3.")?.split_once('.')?;
        let patch = rest.split(|letter: char| !letter.is_ascii_digit()).next()?;
        Some(Self { minor: minor.parse().ok()?, patch: patch.parse().ok()? })
    }

    pub fn of_image(image: &str) -> Option<Self> {
        Self::parse(super::version::tag_of(image)?)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "3.{}.{}", self.minor, self.patch)
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Member {
    /// In hexadecimal, as etcd prints it.
    pub id: String,
    pub name: String,
    pub peer_urls: Vec<String>,
    pub client_urls: Vec<String>,
    pub learner: bool,
}

/// What a member that takes part in a quorum says of itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Status {
    pub id: String,
    pub release: Option<Release>,
    pub bytes: u64,
    /// The part of `bytes` that defragmenting would give back.
    pub unused_bytes: u64,
    pub is_leader: bool,
    pub alarms: Vec<String>,
}

/// The etcd cluster, as seen from control planes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct View {
    pub members: Vec<Member>,
    pub healthy: Vec<Status>,
    /// Why an endpoint gave no status.
    pub errors: Vec<String>,
}

impl View {
    pub fn status_of(&self, member: &Member) -> Option<&Status> {
        self.healthy.iter().find(|status| status.id == member.id)
    }

    /// What keeps every member from being healthy.
    pub fn problems(&self) -> Vec<String> {
        if self.members.is_empty() {
            return vec![format!("no etcd member answers: {}", self.errors.join("; "))];
        }
        let silent = self.members.iter().filter(|member| self.status_of(member).is_none());
        let describe = |member: &Member| {
            let is_about =
                |error: &&String| member.client_urls.iter().any(|url| error.starts_with(url));
            let error =
                self.errors.iter().find(is_about).map_or("it has not started", String::as_str);
            let name = if member.name.is_empty() { &member.id } else { &member.name };
            format!("the etcd member {name} is not healthy ({error})")
        };
        silent.map(describe).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_names_its_release() {
        for (image, expected) in [
            ("registry.k8s.io/etcd:3.5.21-0", Some("3.5.21")),
            ("r:5000/etcd:v3.6.4@sha256:12", Some("3.6.4")),
            ("r/etcd:v3.5.9_vmware.1", Some("3.5.9")),
            ("r:5000/etcd", None),
            ("r/etcd:latest", None),
        ] {
            let release = Release::of_image(image).map(|release| release.to_string());
            assert_eq!(release.as_deref(), expected, "{image}");
        }
    }
}
