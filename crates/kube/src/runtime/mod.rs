//! The container runtime, through the interface that the kubelet uses (CRI v1). Unlike `ctr`, that
//! follows the runtime's mirrors and credentials; unlike `crictl`, it is on every node.

mod containerd;
mod containers;
mod cri;
pub mod installation;
mod one_shot;
#[cfg(feature = "controller")]
pub mod registries;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use prost::Message;

pub use self::containerd::{CONTAINERD_SOCKET, Containerd, containerd_version};
pub use self::containers::{Container, RunError};
pub use self::one_shot::OneShotContainer;
use super::grpc;

const SHORT_TIMEOUT: Duration = Duration::from_secs(15);
/// Enough for etcd's tools to read a database of the largest size.
const LONG_TIMEOUT: Duration = Duration::from_secs(1800);

pub struct Runtime<'a> {
    socket: &'a Path,
}

impl<'a> Runtime<'a> {
    pub fn at(socket: &'a Path) -> Self {
        Self { socket }
    }

    /// As in `containerd 1.7.24`.
    pub fn version(&self) -> io::Result<String> {
        let answer: cri::VersionResponse =
            self.call("RuntimeService/Version", &(), SHORT_TIMEOUT)?;
        Ok(format!("{} {}", answer.runtime_name, answer.runtime_version))
    }

    pub fn has_image(&self, image: &str) -> io::Result<bool> {
        Ok(self.image_id(image)?.is_some())
    }

    pub fn image_id(&self, image: &str) -> io::Result<Option<String>> {
        Ok(self.names_of(image)?.into_iter().next())
    }

    /// The image's id, then every other name that it goes by; none if the runtime lacks it.
    pub fn names_of(&self, image: &str) -> io::Result<Vec<String>> {
        let answer: cri::ImageStatusResponse =
            self.call("ImageService/ImageStatus", &image_request(image), SHORT_TIMEOUT)?;
        let cri::Image { id, repo_tags, repo_digests } = answer.image.unwrap_or_default();
        let mut names = [vec![id], repo_tags, repo_digests].concat();
        names.retain(|name| !name.is_empty());
        Ok(names)
    }

    /// Every name with a tag, of every image.
    pub fn tagged_images(&self) -> io::Result<Vec<String>> {
        let answer: cri::ListImagesResponse =
            self.call("ImageService/ListImages", &(), Duration::from_secs(30))?;
        Ok(answer.images.into_iter().flat_map(|image| image.repo_tags).collect())
    }

    /// containerd's effective settings. Other runtimes give null.
    pub fn settings(&self) -> io::Result<serde_json::Value> {
        let request = cri::StatusRequest { verbose: true };
        let answer: cri::StatusResponse =
            self.call("RuntimeService/Status", &request, SHORT_TIMEOUT)?;
        let settings = answer.info.get("config");
        Ok(settings.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default())
    }

    pub fn pull(&self, image: &str, timeout: Duration) -> io::Result<()> {
        self.call("ImageService/PullImage", &image_request(image), timeout)
    }

    fn call<Answer: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
        timeout: Duration,
    ) -> io::Result<Answer> {
        let mut connection = UnixStream::connect(self.socket)?;
        connection.set_read_timeout(Some(timeout))?;
        let method = format!("/runtime.v1.{method}");
        grpc::decode(&grpc::unary(&mut connection, &method, &request.encode_to_vec(), timeout)?)
    }
}

fn image_request(image: &str) -> cri::ImageRequest {
    cri::ImageRequest { image: Some(cri::ImageSpec { image: image.to_owned() }) }
}
