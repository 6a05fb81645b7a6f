use std::path::PathBuf;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::objects::List;
use crate::kube::observe::kubelet::Service;
use crate::kube::program;
use crate::module::{Failure, Node, Result};

pub const ADMIN_CONFIG: &str = "/etc/kubernetes/admin.conf";
/// The name under which the API server records the fields that we set.
pub const MANAGER: &str = "muster";

/// Long enough for an API server and its etcd to restart.
const PATIENCE: Duration = Duration::from_secs(90);

#[derive(Clone)]
pub struct Kubectl<'a> {
    node: &'a Node<'a>,
    path: PathBuf,
    server: Option<String>,
    patience: Duration,
}

impl<'a> Kubectl<'a> {
    pub fn find(node: &'a Node<'a>) -> Result<Self> {
        if let Err(error) = std::fs::File::open(ADMIN_CONFIG) {
            let what = format!("this needs root on a control plane: cannot read {ADMIN_CONFIG}");
            return Err(Failure::because(what, error));
        }
        let path = program::find(node, "kubectl")
            .or_else(|| Service::observe(node).beside("kubectl"))
            .ok_or_else(|| Failure::new("this control plane has no kubectl"))?;
        Ok(Self { node, path, server: None, patience: PATIENCE })
    }

    /// Talks to one API server instead of the cluster's endpoint.
    pub fn at(self, address: &str) -> Self {
        Self { server: Some(format!("https://{address}")), ..self }
    }

    /// Tries each request once, for callers that watch by themselves.
    pub fn impatient(self) -> Self {
        Self { patience: Duration::ZERO, ..self }
    }

    pub fn command(&self) -> Command {
        let mut command = program::command(self.node, &self.path);
        command.args(["--kubeconfig", ADMIN_CONFIG, "--cache-dir=/run/muster/kubectl"]);
        // The administrator's kuberc could add flags to our requests.
        command.env("KUBERC", "off").args(self.server.iter().map(|url| format!("--server={url}")));
        command
    }

    /// Repeats the request while the API server is away.
    pub fn run(&self, arguments: &[&str], input: Option<&str>) -> Result<String> {
        let start = Instant::now();
        loop {
            let mut command = self.command();
            command.arg("--request-timeout=20s").args(arguments);
            if let Some(input) = input {
                program::feed(&mut command, input)?;
            }
            match program::output(&mut command) {
                Err(error) if is_transient(&error.message) && start.elapsed() < self.patience => {
                    thread::sleep(Duration::from_secs(1));
                }
                outcome => return outcome,
            }
        }
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        let text = self.run(&["get", "--raw", path], None);
        parse(path, &text.map_err(|error| Failure::because(format!("GET {path}"), error.message))?)
    }

    pub fn get_optional<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        match self.get(path) {
            Err(error) if error.message.contains("(NotFound)") => Ok(None),
            found => found.map(Some),
        }
    }

    /// Every item of a collection, fetched a page at a time.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let (mut items, mut token) = (Vec::new(), String::new());
        loop {
            let page: List<T> =
                self.get(&format!("{path}{separator}limit=500&continue={token}"))?;
            items.extend(page.items.into_iter().flatten());
            token = page.metadata.next;
            if token.is_empty() {
                return Ok(items);
            }
        }
    }

    pub fn create(&self, collection: &str, object: &Json) -> Result<()> {
        let path = format!("{collection}?fieldManager={MANAGER}");
        self.run(&["create", "--raw", &path, "-f", "-"], Some(&object.to_string())).map(drop)
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        match self.run(&["delete", "--raw", path], None) {
            Err(error) if error.message.contains("(NotFound)") => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// `object` is `KIND/NAME`, in kube-system if it has a namespace.
    pub fn patch(&self, object: &str, patch: &Json) -> Result<()> {
        self.send_patch(object, "--type=merge", patch)
    }

    /// Replaces one part of an object whole.
    pub fn set(&self, object: &str, pointer: &str, value: &Json) -> Result<()> {
        let patch = serde_json::json!([{"op": "add", "path": pointer, "value": value}]);
        self.send_patch(object, "--type=json", &patch)
    }

    /// Not on the command line, since it may hold secrets.
    fn send_patch(&self, object: &str, kind: &str, patch: &Json) -> Result<()> {
        let arguments = ["patch", object, "-n=kube-system", kind, "--patch-file=/dev/stdin"];
        let arguments = [&arguments[..], &["--field-manager", MANAGER]].concat();
        self.run(&arguments, Some(&patch.to_string())).map(drop)
    }
}

fn parse<T: DeserializeOwned>(what: &str, text: &str) -> Result<T> {
    serde_json::from_str(text)
        .map_err(|error| Failure::because(format!("cannot read {what}"), error))
}

/// Whether an error is what clients see while an API server or etcd restarts. A server that has
/// just started forbids requests until it has loaded its access rules.
pub fn is_transient(error: &str) -> bool {
    const SIGNS: [&str; 15] = [
        "refused",
        "connection reset",
        "connection lost",
        ": EOF",
        "unexpected EOF",
        "GOAWAY",
        "i/o timeout",
        "Timeout",
        "handshake timeout",
        "deadline exceeded",
        "etcdserver:",
        "(ServiceUnavailable)",
        "(TooManyRequests)",
        "(InternalError)",
        "is forbidden: User",
    ];
    SIGNS.iter().any(|sign| error.contains(sign))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_restart_is_worth_waiting_for() {
        for (error, transient) in [
            ("The connection to the server 10.0.0.1:6443 was refused - did you specify", true),
            ("Unable to connect to the server: EOF", true),
            ("Error from server: etcdserver: leader changed", true),
            (r#"configmaps "kubeadm-config" is forbidden: User "system:node:w1" cannot get"#, true),
            ("Unable to connect to the server: x509: certificate has expired", false),
            ("error: You must be logged in to the server (Unauthorized)", false),
            (r#"Error from server (NotFound): nodes "w9" not found"#, false),
        ] {
            assert_eq!(is_transient(error), transient, "{error}");
        }
    }
}
