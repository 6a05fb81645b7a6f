//! containerd's own store, through the `ctr` that comes with it. CRI cannot import an image.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::process::Stdio;

use crate::module::{Failure, Node, Program, Result};
use crate::program;

/// Where containerd listens unless it is told otherwise.
pub const CONTAINERD_SOCKET: &str = "/run/containerd/containerd.sock";

/// The version in a runtime's description, as [`super::Runtime::version`] gives it, if that is containerd's.
pub fn containerd_version(runtime: &str) -> Option<&str> {
    runtime.strip_prefix("containerd ")
}

pub struct Containerd<'a> {
    pub node: &'a Node<'a>,
    pub socket: &'a Path,
}

impl Containerd<'_> {
    fn ctr(&self, arguments: &[&str]) -> Result<Program<'_>> {
        let ctr = program::find(self.node, "ctr");
        let ctr =
            ctr.ok_or_else(|| Failure::new("images are loaded with ctr, which this node lacks"))?;
        let ctr = program::command(self.node, ctr).arg("--address").arg(self.socket);
        Ok(ctr.arg("--namespace=k8s.io").args(arguments))
    }

    /// The digests of all manifests and layers that it has.
    pub fn content(&self) -> Result<BTreeSet<String>> {
        let listed = self.ctr(&["content", "list", "--quiet"])?.stdout()?;
        Ok(listed.split_whitespace().map(str::to_owned).collect())
    }

    /// `write` streams an OCI archive, which may leave out the content that containerd has.
    pub fn import(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let failed = |error| Failure::because("ctr images import", error);
        let said = tempfile::tempfile().map_err(failed)?;
        let mut ctr = self
            .ctr(&["images", "import", "-"])?
            .command_mut()
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(said.try_clone().map_err(failed)?)
            .spawn()
            .map_err(failed)?;
        let written = ctr.stdin.take().map_or(Ok(()), |mut input| write(&mut input));
        match (ctr.wait().map_err(failed)?.success(), written) {
            (_, Err(error)) if error.kind() != io::ErrorKind::BrokenPipe => Err(failed(error)),
            (true, _) => Ok(()),
            (false, _) => {
                let complaint =
                    io::Seek::rewind(&mut &said).and_then(|()| io::read_to_string(&said));
                Err(Failure::because("ctr images import", complaint.map_err(failed)?.trim()))
            }
        }
    }

    /// Runs a command of an image to its end, with no network and none of the node's files.
    pub fn run(&self, image: &str, command: &[&str]) -> Result<String> {
        let name = format!("muster-{:016x}", fastrand::u64(..));
        // With no limits, it needs no cgroup controller.
        let run = ["run", "--rm", "--read-only", "--cgroup=", "--cpu-shares=0", image, &name];
        self.ctr(&run)?.args(command).stdout()
    }

    /// The names of the images that the kubelet's garbage collection leaves alone.
    pub fn pinned(&self) -> Result<BTreeSet<String>> {
        let filter = r#"labels."io.cri-containerd.pinned"==pinned"#;
        let listed = self.ctr(&["images", "list", "--quiet", filter])?.stdout()?;
        Ok(listed.split_whitespace().map(str::to_owned).collect())
    }

    pub fn pin(&self, image: &str) -> Result<()> {
        let label = "io.cri-containerd.pinned=pinned";
        self.ctr(&["images", "label", image, label])?.stdout().map(drop)
    }
}
