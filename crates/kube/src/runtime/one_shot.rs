//! Running one program to its end, in a pod of its own that is then removed.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use super::cri::{self, ContainerState, NamespaceMode};
use super::{LONG_TIMEOUT, RunError, Runtime};

const LOG: &str = "one-shot.log";

pub struct OneShotContainer<'a> {
    pub image: &'a str,
    pub command: &'a [String],
    /// The node's folders that it sees, at their own paths.
    pub folders: &'a [&'a Path],
    /// Where its output goes.
    pub log_folder: &'a Path,
    pub systemd_cgroups: bool,
}

impl Runtime<'_> {
    /// The kubelet must be stopped: it removes any pod that it does not know.
    pub fn run(&self, container: &OneShotContainer) -> Result<(), RunError> {
        let sandbox_config = container.sandbox_config();
        let request = cri::RunPodSandboxRequest { config: Some(sandbox_config.clone()) };
        let sandbox: cri::PodSandboxId =
            self.call("RuntimeService/RunPodSandbox", &request, LONG_TIMEOUT)?;
        let exit_code = self.run_to_end(&cri::CreateContainerRequest {
            pod_sandbox_id: sandbox.pod_sandbox_id.clone(),
            config: Some(container.config()),
            sandbox_config: Some(sandbox_config),
        });
        let removed = self.remove_sandbox(&sandbox);
        let exit_code = exit_code?;
        if exit_code != 0 {
            let log = fs::read_to_string(container.log_folder.join(LOG)).unwrap_or_default();
            let last_line = log.lines().last().unwrap_or_default();
            return Err(io::Error::other(format!("exit status {exit_code}: {last_line}")).into());
        }
        Ok(removed?)
    }

    /// Starts a pod with no container, and removes it. That takes the shim, runc and the pause image.
    /// The kubelet must be stopped.
    pub fn try_pod(&self, log_folder: &Path, systemd_cgroups: bool) -> io::Result<()> {
        let empty =
            OneShotContainer { image: "", command: &[], folders: &[], log_folder, systemd_cgroups };
        let request = cri::RunPodSandboxRequest { config: Some(empty.sandbox_config()) };
        let patience = Duration::from_secs(300);
        self.remove_sandbox(&self.call("RuntimeService/RunPodSandbox", &request, patience)?)
    }

    /// Gives the exit code.
    fn run_to_end(&self, request: &cri::CreateContainerRequest) -> io::Result<i32> {
        let created: cri::ContainerId =
            self.call("RuntimeService/CreateContainer", request, LONG_TIMEOUT)?;
        let () = self.call("RuntimeService/StartContainer", &created, LONG_TIMEOUT)?;
        let start = Instant::now();
        while start.elapsed() < LONG_TIMEOUT {
            let status = self.status(&created.container_id)?;
            if status.state() == ContainerState::Exited {
                return Ok(status.exit_code);
            }
            thread::sleep(Duration::from_millis(200));
        }
        Err(io::ErrorKind::TimedOut.into())
    }

    fn remove_sandbox(&self, sandbox: &cri::PodSandboxId) -> io::Result<()> {
        let () = self.call("RuntimeService/StopPodSandbox", sandbox, LONG_TIMEOUT)?;
        self.call("RuntimeService/RemovePodSandbox", sandbox, LONG_TIMEOUT)
    }
}

impl OneShotContainer<'_> {
    fn sandbox_config(&self) -> cri::PodSandboxConfig {
        let cgroup_parent = if self.systemd_cgroups { "system.slice" } else { "" };
        cri::PodSandboxConfig {
            metadata: Some(cri::PodSandboxMetadata {
                name: "muster".into(),
                uid: format!("muster-{:016x}", fastrand::u64(..)),
                namespace: "muster".into(),
            }),
            log_directory: path_bytes(self.log_folder),
            linux: Some(cri::LinuxPodSandboxConfig {
                cgroup_parent: cgroup_parent.into(),
                security_context: Some(cri::LinuxSandboxSecurityContext {
                    namespace_options: Some(namespaces()),
                }),
            }),
        }
    }

    fn config(&self) -> cri::ContainerConfig {
        let mounts = self.folders.iter().map(|folder| cri::Mount {
            container_path: path_bytes(folder),
            host_path: path_bytes(folder),
        });
        let security_context = cri::LinuxContainerSecurityContext {
            namespace_options: Some(namespaces()),
            // Only this SELinux type may use the node's files without their being relabelled.
            selinux_options: Some(cri::SeLinuxOption { r#type: "spc_t".into() }),
        };
        cri::ContainerConfig {
            metadata: Some(cri::ContainerMetadata { name: "one-shot".into() }),
            image: Some(cri::ImageSpec { image: self.image.to_owned() }),
            command: self.command.to_vec(),
            mounts: mounts.collect(),
            log_path: LOG.into(),
            linux: Some(cri::LinuxContainerConfig { security_context: Some(security_context) }),
        }
    }
}

/// The node's network, so that no network plugin is needed, and process ids of its own.
fn namespaces() -> cri::NamespaceOption {
    cri::NamespaceOption {
        network: NamespaceMode::Node.into(),
        pid: NamespaceMode::Container.into(),
    }
}

fn path_bytes(path: &Path) -> Vec<u8> {
    path.as_os_str().as_encoded_bytes().to_vec()
}
