//! Looking at containers, and running programs in them. No call here goes through a shell.

use std::cmp::Reverse;
use std::io;
use std::time::Duration;

use super::cri::{self, ContainerState};
use super::{LONG_TIMEOUT, Runtime, SHORT_TIMEOUT};

#[derive(Clone, Debug)]
pub struct Container {
    pub id: String,
    pub name: String,
    pub running: bool,
    /// Runtimes differ in which name of the image they give.
    pub image_names: Vec<String>,
}

impl From<cri::Container> for Container {
    fn from(listed: cri::Container) -> Self {
        let running = listed.state() == ContainerState::Running;
        let image = listed.image.unwrap_or_default().image;
        Self {
            id: listed.id,
            name: listed.metadata.unwrap_or_default().name,
            running,
            image_names: vec![image, listed.image_ref, listed.image_id],
        }
    }
}

/// Why a program did not succeed in a container.
#[derive(Debug)]
pub enum RunError {
    /// The image has no program of that name.
    NoSuchProgram,
    Failed(io::Error),
}

impl From<io::Error> for RunError {
    /// CRI has no status code for a missing program: runtimes pass on the words of runc or crun.
    fn from(error: io::Error) -> Self {
        if error.to_string().contains("not found in $PATH") {
            return Self::NoSuchProgram;
        }
        Self::Failed(error)
    }
}

impl Runtime<'_> {
    /// The containers of kube-system, running or ended, newest first.
    pub fn system_containers(&self) -> io::Result<Vec<Container>> {
        let label = ("io.kubernetes.pod.namespace".to_owned(), "kube-system".to_owned());
        let filter = cri::ContainerFilter { label_selector: [label].into() };
        let request = cri::ListContainersRequest { filter: Some(filter) };
        let cri::ListContainersResponse { mut containers } =
            self.call("RuntimeService/ListContainers", &request, SHORT_TIMEOUT)?;
        containers.sort_by_key(|container| Reverse(container.created_at));
        Ok(containers.into_iter().map(Container::from).collect())
    }

    pub fn log_path(&self, container: &str) -> io::Result<String> {
        Ok(self.status(container)?.log_path)
    }

    pub(super) fn status(&self, container: &str) -> io::Result<cri::ContainerStatus> {
        let request = cri::ContainerId { container_id: container.to_owned() };
        let answer: cri::ContainerStatusResponse =
            self.call("RuntimeService/ContainerStatus", &request, SHORT_TIMEOUT)?;
        Ok(answer.status.unwrap_or_default())
    }

    /// Kills it after the 30 s that the kubelet would allow.
    pub fn stop(&self, container: &str) -> io::Result<()> {
        let request = cri::StopContainerRequest { container_id: container.to_owned(), timeout: 30 };
        self.call("RuntimeService/StopContainer", &request, Duration::from_secs(90))
    }

    /// The standard output of a program run in a running container.
    pub fn exec(&self, container: &str, command: &[&str]) -> Result<String, RunError> {
        let request = cri::ExecSyncRequest {
            container_id: container.to_owned(),
            cmd: command.iter().map(|word| word.to_string()).collect(),
        };
        let answer: cri::ExecSyncResponse =
            self.call("RuntimeService/ExecSync", &request, LONG_TIMEOUT)?;
        let stdout = String::from_utf8_lossy(&answer.stdout);
        if answer.exit_code != 0 {
            let stderr = String::from_utf8_lossy(&answer.stderr);
            return Err(io::Error::other(format!("{stderr}{stdout}")).into());
        }
        Ok(stdout.into_owned())
    }
}
