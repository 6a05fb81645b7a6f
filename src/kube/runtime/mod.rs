//! The container runtime, through the interface that the kubelet uses (CRI v1). Unlike `ctr`, that
//! follows the runtime's mirrors and credentials; unlike `crictl`, it is on every node.

mod containerd;
mod containers;
pub mod grpc;
pub mod protobuf;

use std::io;
use std::path::Path;
use std::time::Duration;

pub use containerd::Containerd;
pub use containers::{Container, Errand};

const QUICK: Duration = Duration::from_secs(15);

pub struct Runtime<'a> {
    socket: &'a Path,
}

impl<'a> Runtime<'a> {
    pub fn at(socket: &'a Path) -> Self {
        Self { socket }
    }

    /// As in `containerd 1.7.24`.
    pub fn version(&self) -> io::Result<String> {
        let answer = grpc::call(self.socket, "/runtime.v1.RuntimeService/Version", &[], QUICK)?;
        Ok(format!("{} {}", protobuf::text(&answer, 2), protobuf::text(&answer, 3)))
    }

    pub fn has_image(&self, image: &str) -> io::Result<bool> {
        Ok(self.image_id(image)?.is_some())
    }

    pub fn image_id(&self, image: &str) -> io::Result<Option<String>> {
        Ok(self.names_of(image)?.into_iter().next())
    }

    /// The image's id, then every other name that it goes by; none if the runtime lacks it.
    pub fn names_of(&self, image: &str) -> io::Result<Vec<String>> {
        let method = "/runtime.v1.ImageService/ImageStatus";
        let answer = grpc::call(self.socket, method, &image_request(image), QUICK)?;
        Ok([1, 2, 3].map(|number| protobuf::texts(protobuf::inner(&answer, 1), number)).concat())
    }

    /// containerd's effective settings. Other runtimes give null.
    pub fn settings(&self) -> io::Result<serde_json::Value> {
        let verbose = protobuf::numeric(1, 1);
        let answer = grpc::call(self.socket, "/runtime.v1.RuntimeService/Status", &verbose, QUICK)?;
        let settings = protobuf::entry(&answer, 2, "config");
        Ok(settings.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }

    pub fn pull(&self, image: &str, timeout: Duration) -> io::Result<()> {
        let method = "/runtime.v1.ImageService/PullImage";
        grpc::call(self.socket, method, &image_request(image), timeout).map(drop)
    }
}

/// Both requests start with an `ImageSpec`, which starts with the name.
fn image_request(image: &str) -> Vec<u8> {
    protobuf::message(1, &protobuf::message(1, image.as_bytes()))
}
