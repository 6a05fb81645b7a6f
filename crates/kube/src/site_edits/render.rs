//! The manifests that a kubeadm would write on this node, without its writing them.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::ptr::null;

use serde_json::json;

use crate::module::{Failure, Node, Result};
use crate::observe::manifest::MANIFESTS;
use crate::observe::{Configuration, ETCD, Host, Manifest, local_api_address, text};
use crate::patches::Patches;
use crate::version::Version;
use crate::{kubeadm, program, static_pods};

pub struct Kubeadm<'a> {
    pub node: &'a Node<'a>,
    pub path: &'a Path,
    pub version: Version,
}

impl Kubeadm<'_> {
    /// By component. `kubeadm upgrade diff` cannot serve: it knows neither etcd nor patches.
    pub fn manifests(
        &self,
        host: &Host,
        cluster: &Configuration,
        patches: &Patches,
    ) -> Result<BTreeMap<&'static str, Manifest>> {
        let (written, patches) = (program::scratch_folder()?, patches.write()?);
        let cluster = cluster.clone().for_release(self.version);
        let endpoint = local_api_address().unwrap_or_default();
        let (address, port) = endpoint
            .rsplit_once(':')
            .and_then(|(address, port)| Some((address, port.parse::<u16>().ok()?)))
            .ok_or_else(|| {
                Failure::new("kube-apiserver.yaml lacks kubeadm's note of its address")
            })?;
        let mut init = kubeadm::placeholder_init(&cluster);
        init["nodeRegistration"]["name"] = host.node_name.as_str().into();
        init["localAPIEndpoint"] =
            json!({"advertiseAddress": address.trim_matches(['[', ']']), "bindPort": port});
        init["patches"] = json!({"directory": patches.path()});

        let has_etcd = cluster.has_stacked_etcd() && Manifest::read(ETCD).is_some();
        let config = kubeadm::config_text(&[init, cluster.0], self.version);
        let mut phases = vec![["control-plane", "all"]];
        if has_etcd {
            phases.push([ETCD, "local"]);
        }
        for phase in phases {
            let mut init =
                program::command(self.node, self.path).args(["init", "phase"]).args(phase);
            kubeadm::without_proxy(init.command_mut());
            divert_manifests(init.command_mut(), written.path())?;
            kubeadm::with_config(init, &config)?.stdout().map_err(|failure| {
                let what = format!("kubeadm {} cannot make the manifests", self.version);
                // It quotes a patch that fails, and that may hold a secret.
                let cause = kubeadm::cause(&failure.message);
                let told =
                    cause.lines().filter(|line| !line.starts_with('{') && !line.starts_with("[{"));
                Failure::because(what, told.collect::<Vec<_>>().join(" "))
            })?;
        }
        let found = static_pods::all().filter_map(|component| {
            let text = text::read(written.path().join(format!("{component}.yaml")));
            if text.is_empty() { None } else { Some((component, Manifest::parse(text))) }
        });
        Ok(found.collect())
    }
}

/// kubeadm has no setting for that folder, so it gets a mount namespace with another in its place.
/// It does not start unless that has worked.
fn divert_manifests(command: &mut Command, folder: &Path) -> Result<()> {
    let in_c = |path: &Path| {
        CString::new(path.as_os_str().as_bytes()).map_err(|error| Failure::at("use", path, error))
    };
    let (source, target) = (in_c(folder)?, in_c(MANIFESTS.as_ref())?);
    let divert = move || {
        let private = libc::MS_REC | libc::MS_PRIVATE;
        // SAFETY: each pointer is null or a C string that outlives the call.
        let is_done = unsafe {
            libc::unshare(libc::CLONE_NEWNS) == 0
                && libc::mount(null(), c"/".as_ptr(), null(), private, null()) == 0
                && libc::mount(source.as_ptr(), target.as_ptr(), null(), libc::MS_BIND, null()) == 0
        };
        if is_done { Ok(()) } else { Err(io::Error::last_os_error()) }
    };
    // SAFETY: between fork and exec it makes three system calls, and allocates nothing.
    unsafe { command.pre_exec(divert) };
    Ok(())
}
