//! Looking at containers, and running programs in them. No call here goes through a shell.

use std::io;
use std::path::Path;
use std::time::Duration;

use super::protobuf::{self, inner, message, number, numeric, text};
use super::{QUICK, Runtime, grpc};

const RUNNING: u64 = 1;
const EXITED: u64 = 2;
/// Enough for etcd's tools to read a database of the largest size.
const LONG: Duration = Duration::from_secs(1800);

#[derive(Clone, Debug)]
pub struct Container {
    pub id: String,
    pub name: String,
    pub running: bool,
    /// Runtimes differ in which name of the image they give.
    pub image_names: Vec<String>,
}

/// One program, run to its end in a container of its own.
pub struct Errand<'a> {
    pub image: &'a str,
    pub command: &'a [String],
    /// The node's folders that it sees, at their own paths.
    pub folders: &'a [&'a Path],
    /// Where its output goes.
    pub log_folder: &'a Path,
    pub systemd_cgroups: bool,
}

impl Runtime<'_> {
    fn ask(&self, method: &str, request: &[u8], timeout: Duration) -> io::Result<Vec<u8>> {
        grpc::call(self.socket, &format!("/runtime.v1.RuntimeService/{method}"), request, timeout)
    }

    /// The containers of kube-system, running or ended, newest first.
    pub fn system_containers(&self) -> io::Result<Vec<Container>> {
        let label = [message(1, b"io.kubernetes.pod.namespace"), message(2, b"kube-system")];
        let answer =
            self.ask("ListContainers", &message(1, &message(4, &label.concat())), QUICK)?;
        let mut listed: Vec<_> = protobuf::fields(&answer, 1).collect();
        listed.sort_by_key(|container| std::cmp::Reverse(number(container, 7)));
        let described = listed.into_iter().map(|container| Container {
            id: text(container, 1),
            name: text(inner(container, 3), 1),
            running: number(container, 6) == RUNNING,
            image_names: vec![
                text(inner(container, 4), 1),
                text(container, 5),
                text(container, 10),
            ],
        });
        Ok(described.collect())
    }

    pub fn log_path(&self, container: &str) -> io::Result<String> {
        Ok(text(&self.status(container)?, 15))
    }

    fn status(&self, container: &str) -> io::Result<Vec<u8>> {
        let answer = self.ask("ContainerStatus", &message(1, container.as_bytes()), QUICK)?;
        Ok(inner(&answer, 1).to_vec())
    }

    /// Kills it after the 30 s that the kubelet would allow.
    pub fn stop(&self, container: &str) -> io::Result<()> {
        let request = [message(1, container.as_bytes()), numeric(2, 30)].concat();
        self.ask("StopContainer", &request, Duration::from_secs(90)).map(drop)
    }

    /// The standard output of a program run in a running container.
    pub fn exec(&self, container: &str, command: &[&str]) -> io::Result<String> {
        let mut request = message(1, container.as_bytes());
        request.extend(command.iter().flat_map(|word| message(2, word.as_bytes())));
        let answer = self.ask("ExecSync", &request, LONG)?;
        match number(&answer, 3) {
            0 => Ok(text(&answer, 1)),
            _ => Err(io::Error::other(text(&answer, 2) + &text(&answer, 1))),
        }
    }

    /// The kubelet must be stopped: it removes any pod that it does not know.
    pub fn run(&self, errand: &Errand) -> io::Result<()> {
        let sandbox_config = errand.sandbox_config();
        let sandbox = text(&self.ask("RunPodSandbox", &message(1, &sandbox_config), LONG)?, 1);
        let sandbox = message(1, sandbox.as_bytes());
        let create = [sandbox.clone(), message(2, &errand.config()), message(3, &sandbox_config)];
        let outcome = self.run_to_end(&create.concat());
        let removed = self.ask("StopPodSandbox", &sandbox, LONG);
        let removed = removed.and_then(|_| self.ask("RemovePodSandbox", &sandbox, LONG));
        match outcome? {
            0 => removed.map(drop),
            code => {
                let log = std::fs::read_to_string(errand.log_folder.join("errand.log"));
                let last = log.as_deref().unwrap_or_default().lines().last().unwrap_or_default();
                Err(io::Error::other(format!("exit status {code}: {last}")))
            }
        }
    }

    fn run_to_end(&self, create: &[u8]) -> io::Result<u64> {
        let container = text(&self.ask("CreateContainer", create, LONG)?, 1);
        self.ask("StartContainer", &message(1, container.as_bytes()), LONG)?;
        let start = std::time::Instant::now();
        while start.elapsed() < LONG {
            let status = self.status(&container)?;
            if number(&status, 3) == EXITED {
                return Ok(number(&status, 7));
            }
            std::thread::sleep(Duration::from_millis(200));
        }
        Err(io::ErrorKind::TimedOut.into())
    }
}

fn path_field(number: u64, path: &Path) -> Vec<u8> {
    message(number, path.as_os_str().as_encoded_bytes())
}

/// The node's network, so that no network plugin is needed, and process ids of its own.
fn namespaces() -> Vec<u8> {
    [numeric(1, 2), numeric(2, 1)].concat()
}

impl Errand<'_> {
    fn sandbox_config(&self) -> Vec<u8> {
        let uid = format!("muster-{:016x}", fastrand::u64(..));
        let metadata = [message(1, b"muster"), message(2, uid.as_bytes()), message(3, b"muster")];
        let parent = if self.systemd_cgroups { "system.slice" } else { "" };
        let linux = [message(1, parent.as_bytes()), message(2, &message(1, &namespaces()))];
        [
            message(1, &metadata.concat()),
            path_field(3, self.log_folder),
            message(8, &linux.concat()),
        ]
        .concat()
    }

    fn config(&self) -> Vec<u8> {
        // SELinux lets only this type at the node's own files, and they keep their labels.
        let security = [message(3, &namespaces()), message(4, &message(3, b"spc_t"))].concat();
        let mut config = message(1, &message(1, b"errand"));
        config.extend(message(2, &message(1, self.image.as_bytes())));
        config.extend(self.command.iter().flat_map(|word| message(3, word.as_bytes())));
        for folder in self.folders {
            config.extend(message(7, &[path_field(1, folder), path_field(2, folder)].concat()));
        }
        config.extend(message(11, b"errand.log"));
        config.extend(message(15, &message(2, &security)));
        config
    }
}
