//! The container runtime, through the interface that the kubelet uses (CRI v1). Unlike `ctr`, that
//! follows the runtime's mirrors and credentials; unlike `crictl`, it is on every node.

mod containerd;
mod grpc;
mod protobuf;

use std::io;
use std::path::Path;
use std::time::Duration;

pub use containerd::Containerd;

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
        let text =
            |number| String::from_utf8_lossy(protobuf::field(&answer, number).unwrap_or_default());
        Ok(format!("{} {}", text(2), text(3)))
    }

    pub fn has_image(&self, image: &str) -> io::Result<bool> {
        Ok(self.image_id(image)?.is_some())
    }

    pub fn image_id(&self, image: &str) -> io::Result<Option<String>> {
        let method = "/runtime.v1.ImageService/ImageStatus";
        let answer = grpc::call(self.socket, method, &image_request(image), QUICK)?;
        let id = |image| protobuf::field(image, 1).unwrap_or_default();
        Ok(protobuf::field(&answer, 1).map(|image| String::from_utf8_lossy(id(image)).into_owned()))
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
