//! Where a node's containerd, runc and CNI plugins are, and of which versions.

use std::fs;
use std::path::{Path, PathBuf};

use super::Runtime;
use crate::module::{Failure, Node, Result};
use crate::observe::{Host, document, text};
use crate::{program, service};

pub const UNIT: &str = "containerd";
const USUAL_CONFIG: &str = "/etc/containerd/config.toml";

pub struct Installation {
    pub socket: PathBuf,
    /// The program that runs.
    pub containerd: PathBuf,
    /// What it was started with.
    pub arguments: Vec<String>,
    pub config: PathBuf,
    pub runc: Option<PathBuf>,
    /// Whether the configuration names that very file, so that no other on `PATH` would be used.
    pub runc_is_named: bool,
    pub plugins: PathBuf,
}

impl Installation {
    pub fn observe(node: &Node, host: &Host) -> Result<Self> {
        let (Some(socket), Some(_)) = (&host.runtime_socket, host.containerd_version()) else {
            let runtime = host.runtime.as_deref().unwrap_or("none that answers");
            return Err(Failure::new(format!(
                "this works on containerd, and the node's runtime is {runtime}"
            )));
        };
        let process = service::main_process(node, UNIT)?;
        let process = process
            .ok_or_else(|| Failure::new("containerd.service is not what runs containerd here"))?;
        let process = Path::new("/proc").join(process.to_string());
        let link = fs::read_link(process.join("exe"))
            .map_err(|error| Failure::at("read", &process, error))?;
        let line = text::read(process.join("cmdline"));
        let arguments: Vec<_> = line.split_terminator('\0').skip(1).map(str::to_owned).collect();
        let short = arguments.windows(2).find(|pair| pair[0] == "-c").map(|pair| pair[1].as_str());

        let settings = Runtime::at(socket).settings().unwrap_or_default();
        let handler = &settings["containerd"]["runtimes"]
            [document::plain(&settings["containerd"]["defaultRuntimeName"])];
        let named = document::string(&handler["options"]["BinaryName"]).map(Path::new);
        let named = named.filter(|path| path.is_absolute() && path.ends_with("runc"));
        let plugins = document::string(&settings["cni"]["binDirs"][0])
            .or(document::string(&settings["cni"]["binDir"]));
        Ok(Self {
            socket: socket.clone(),
            containerd: link.to_string_lossy().trim_end_matches(" (deleted)").into(),
            config: text::flag(&arguments, "config").or(short).unwrap_or(USUAL_CONFIG).into(),
            arguments,
            runc: named.map(Path::to_owned).or_else(|| on_systemds_path("runc")),
            runc_is_named: named.is_some(),
            plugins: plugins.unwrap_or("/opt/cni/bin").into(),
        })
    }

    /// Waits until containerd has stayed up for a moment, and serves the kubelet.
    pub fn await_runtime(&self, node: &Node, seconds: u64) -> Result<String> {
        let mut version = String::new();
        service::await_steady(node, UNIT, 2, seconds, || {
            version = Runtime::at(&self.socket)
                .version()
                .map_err(|error| Failure::because("CRI", error))?;
            Ok(Vec::new())
        })?;
        Ok(version)
    }
}

/// As containerd finds it, whatever the login's own `PATH` is.
fn on_systemds_path(name: &str) -> Option<PathBuf> {
    let folders = program::USUAL_FOLDERS.iter();
    folders.map(|folder| Path::new(folder).join(name)).find(|path| path.is_file())
}
