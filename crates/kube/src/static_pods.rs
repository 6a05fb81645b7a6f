//! The control plane's containers, as the runtime has them. The API's mirror pods can lag by a
//! minute, and are not there at all when it matters most.

use super::observe::{
    COMPONENTS, ControlPlane, ETCD, Host, Manifest, document, kubelet, runc_cgroup_driver,
};
use super::runtime::{Container, Runtime};
use super::{diagnosis, program};
use crate::module::{Failure, Node, Result};
use crate::waiting::Watched;

/// Present from a renewal of certificates until the components have been restarted.
pub const RESTART_MARK: &str = "/var/lib/kubelet/muster-unfinished-restart";

/// In the order in which they start.
pub fn all() -> impl DoubleEndedIterator<Item = &'static str> {
    [ETCD].into_iter().chain(COMPONENTS)
}

pub fn runtime(host: &Host) -> Result<Runtime<'_>> {
    let socket = host.runtime_socket.as_deref();
    socket.map(Runtime::at).ok_or_else(|| Failure::new("no container runtime is listening"))
}

/// Whether a pod that muster starts by itself must be in one of systemd's slices.
pub fn uses_systemd_cgroups(node: &Node, runtime: &Runtime) -> bool {
    let kubelet = kubelet::Service::observe(node).settings();
    let of_runtime = runc_cgroup_driver(&runtime.settings().unwrap_or_default());
    of_runtime.unwrap_or(kubelet.cgroup_driver()) == "systemd"
}

pub fn of_runtime<T>(answer: std::io::Result<T>) -> Result<T> {
    answer.map_err(|error| Failure::because("the container runtime", error))
}

/// Those of the control plane's containers that run.
pub fn running(host: &Host) -> Result<Vec<Container>> {
    let mut containers = of_runtime(runtime(host)?.system_containers())?;
    containers.retain(|container| container.running && all().any(|name| name == container.name));
    Ok(containers)
}

/// The components that do not run the image in their manifest.
pub fn stopped(host: &Host) -> Vec<String> {
    let look = || -> Result<Vec<String>> {
        let (running, mut problems) = (running(host)?, Vec::new());
        for (name, manifest) in all().filter_map(|name| Some((name, Manifest::read(name)?))) {
            if let Err(cause) = document::try_parse(&manifest.text) {
                problems.push(format!("{name}.yaml is not YAML ({cause})"));
                continue;
            }
            let wanted = of_runtime(runtime(host)?.names_of(&manifest.image))?;
            let image = &manifest.image;
            match running.iter().find(|container| container.name == name) {
                Some(container)
                    if container.image_names.iter().any(|name| wanted.contains(name)) => {}
                _ if wanted.is_empty() => problems.push(format!("the runtime lacks {image}")),
                Some(_) => problems.push(format!("{name} does not yet run {image}")),
                None => problems.push(format!("{name} is not running")),
            }
        }
        Ok(problems)
    };
    look().unwrap_or_else(|failure| vec![failure.message])
}

/// A running kubelet starts them again. The API server goes before its etcd, or it would hang.
pub fn stop(host: &Host, components: &[&str]) -> Result<()> {
    let running = running(host)?;
    for name in all().rev().filter(|name| components.contains(name)) {
        for container in running.iter().filter(|container| container.name == name) {
            of_runtime(runtime(host)?.stop(&container.id))?;
        }
    }
    Ok(())
}

/// A stacked member may restart only while all the others are there.
pub fn await_whole_etcd(seconds: u64) -> Result<()> {
    if Manifest::read(ETCD).is_none() {
        return Ok(());
    }
    let client = super::etcd::Client::local()?;
    program::wait_until("every etcd member to be healthy", seconds, || Ok(client.view().problems()))
}

/// Makes a change that restarts `components`, and waits for their new containers. Where etcd had a
/// quorum, it waits for this node to be part of it again, so that the next node can take its turn.
pub fn restarting(
    node: &Node,
    host: &Host,
    components: &[&str],
    seconds: u64,
    change: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let had_quorum = !ControlPlane::observe(host, "").etcd.healthy.is_empty();
    let mut old = running(host)?;
    old.retain(|container| components.contains(&container.name.as_str()));
    change()?;
    let waited = node.wait_until("the control plane to restart", seconds, || {
        let running = running(host)?;
        let stale = old.iter().filter(|old| running.iter().any(|container| container.id == old.id));
        let mut problems: Vec<_> =
            stale.map(|old| format!("{} has yet to restart", old.name)).collect();
        if had_quorum && problems.is_empty() {
            problems = ControlPlane::observe(host, "").own_problems();
        }
        Ok(problems)
    });
    waited.map_err(|failure| diagnosis::explain(node, failure))
}
