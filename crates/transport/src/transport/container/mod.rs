//! A container, a pod or a chroot, entered through a program on this machine.

mod exec;
mod kubeconfig;

use std::path::PathBuf;

pub use exec::Exec;

use super::Secret;
use super::escalation::command_line;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Container {
    pub tool: Tool,
    pub executable: String,
    /// The tool's own options, which stand before `exec`.
    pub arguments: Vec<String>,
    /// The container, the pod, or the chroot's folder.
    pub name: String,
    /// Docker and Podman run commands as this user. With any tool, becoming it needs no sudo.
    pub user: Option<String>,
    pub shell: String,
    /// `remote_tmp`, if the user set it.
    pub remote_tmp: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Docker(DockerSettings),
    Podman,
    Kubectl(KubectlSettings),
    Chroot,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct DockerSettings {
    /// For the commands in the container.
    pub environment: Vec<(String, Secret)>,
    pub working_dir: Option<String>,
    pub privileged: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct KubectlSettings {
    /// Which of the pod's containers.
    pub container: Option<String>,
    pub kubeconfig: Option<Kubeconfig>,
    pub token: Option<Secret>,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// For kubectl itself.
    pub environment: Vec<(String, Secret)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kubeconfig {
    File(PathBuf),
    Text(Secret),
}

impl Container {
    /// Tells it from every other, as far as the settings do. It holds no secret.
    pub fn address(&self) -> String {
        let mut options = self.arguments.clone();
        let kind = match &self.tool {
            Tool::Docker(_) => "the Docker container",
            Tool::Podman => "the Podman container",
            Tool::Chroot => "the chroot",
            Tool::Kubectl(kubectl) => {
                options.extend(kubectl.container.iter().map(|it| format!("--container={it}")));
                if let Some(Kubeconfig::File(file)) = &kubectl.kubeconfig {
                    options.push(format!("--kubeconfig={}", file.display()));
                }
                "the pod"
            }
        };
        match command_line(&options).as_str() {
            "" => format!("{kind} {}", self.name),
            options => format!("{kind} {} ({options})", self.name),
        }
    }

    /// Whether a task on this machine may commit, pack or unmount it. Nothing of muster's must be
    /// in it then.
    pub fn may_become_image(&self) -> bool {
        !matches!(self.tool, Tool::Kubectl(_))
    }
}
