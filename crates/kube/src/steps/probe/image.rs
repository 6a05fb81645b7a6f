use std::path::PathBuf;

use serde::Deserialize;

use crate::module::{Node, Report, Result};
use crate::runtime::Runtime;
use crate::steps::read_only;

/// Name a pause `image` that the node's runtime has, or null.
///
/// ```yaml
/// - kube_pause_image:
///     socket: /run/containerd/containerd.sock
///   register: pause
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PauseImage {
    /// The runtime's.
    socket: Option<PathBuf>,
}

read_only!(PauseImage);

impl PauseImage {
    fn look(&self, _node: &Node) -> Result<Report> {
        let list = |socket: &PathBuf| Runtime::at(socket).tagged_images().ok();
        let names = self.socket.as_ref().and_then(list).unwrap_or_default();
        Ok(Report::new().with("image", names.into_iter().filter(|name| is_pause(name)).max()))
    }
}

/// Mirrors rename it, to `mirrored-pause` or `pause-amd64`.
fn is_pause(image: &str) -> bool {
    let name = image.rsplit('/').next().and_then(|last| last.split(':').next());
    name.is_some_and(|name| name.split('-').any(|word| word == "pause"))
}
