//! What carries a request to the cluster: the node's kubectl program, or in tests a fake cluster.

use std::path::PathBuf;

use serde_json::{Value as Json, json};

use super::{ADMIN_CONFIG, Error, MANAGER};
use crate::module::{Failure, Node, Result};
use crate::observe::kubelet::Service;
use crate::program;

/// An `object` is `KIND/NAME`, in kube-system if that kind has namespaces.
#[derive(Clone, Copy)]
pub enum Request<'a> {
    Get {
        path: &'a str,
    },
    Create {
        collection: &'a str,
        body: &'a Json,
    },
    Delete {
        path: &'a str,
    },
    /// A JSON merge patch.
    Patch {
        object: &'a str,
        patch: &'a Json,
    },
    /// Replaces what is at a JSON pointer.
    Set {
        object: &'a str,
        pointer: &'a str,
        value: &'a Json,
    },
    /// Any other command of kubectl's.
    Command {
        arguments: &'a [&'a str],
        input: Option<&'a str>,
    },
    /// Likewise, with no limit on how long the API server may take to answer.
    LongCommand {
        arguments: &'a [&'a str],
        input: Option<&'a str>,
    },
}

pub trait Backend {
    /// Tries once, and gives the answer's text. `server` is a URL to use instead of the cluster's
    /// endpoint.
    fn send(&self, request: Request, server: Option<&str>) -> std::result::Result<String, Error>;

    /// The node whose task sends the requests. A fake cluster has none.
    fn node(&self) -> Option<&Node<'_>> {
        None
    }
}

pub struct KubectlProgram<'a> {
    node: &'a Node<'a>,
    path: PathBuf,
}

impl<'a> KubectlProgram<'a> {
    pub fn find(node: &'a Node<'a>) -> Result<Self> {
        if let Err(error) = std::fs::File::open(ADMIN_CONFIG) {
            let what = format!("this needs root on a control plane: cannot read {ADMIN_CONFIG}");
            return Err(Failure::because(what, error));
        }
        let path = program::find(node, "kubectl")
            .or_else(|| Service::observe(node).beside("kubectl"))
            .ok_or_else(|| Failure::new("this control plane has no kubectl"))?;
        Ok(Self { node, path })
    }
}

impl Backend for KubectlProgram<'_> {
    fn send(&self, request: Request, server: Option<&str>) -> std::result::Result<String, Error> {
        let (arguments, input) = command_for(request);
        let mut kubectl = program::command(self.node, &self.path)
            // The administrator's kuberc could add flags to our requests.
            .env("KUBERC", "off")
            .args(["--kubeconfig", ADMIN_CONFIG, "--cache-dir=/run/muster/kubectl"])
            .args(server.map(|url| format!("--server={url}")));
        if !matches!(request, Request::LongCommand { .. }) {
            kubectl = kubectl.arg("--request-timeout=20s");
        }
        if let Some(input) = input {
            kubectl = program::feed(kubectl, &input).map_err(Error::unsent)?;
        }
        kubectl.args(arguments).stdout().map_err(|failure| Error::parse(&failure.message))
    }

    fn node(&self) -> Option<&Node<'_>> {
        Some(self.node)
    }
}

/// kubectl's arguments and standard input. Objects and patches go by the latter, since they may
/// hold secrets.
fn command_for(request: Request) -> (Vec<String>, Option<String>) {
    let owned =
        |words: &[&str]| -> Vec<String> { words.iter().map(|word| word.to_string()).collect() };
    let patch_command = |object: &str, kind: &str, patch: &Json| {
        let mut words = owned(&["patch", object, "-n=kube-system", kind]);
        words.extend(owned(&["--patch-file=/dev/stdin", "--field-manager", MANAGER]));
        (words, Some(patch.to_string()))
    };
    match request {
        Request::Get { path } => (owned(&["get", "--raw", path]), None),
        Request::Create { collection, body } => {
            let path = format!("{collection}?fieldManager={MANAGER}");
            (owned(&["create", "--raw", &path, "-f", "-"]), Some(body.to_string()))
        }
        Request::Delete { path } => (owned(&["delete", "--raw", path]), None),
        Request::Patch { object, patch } => patch_command(object, "--type=merge", patch),
        Request::Set { object, pointer, value } => {
            let patch = json!([{"op": "add", "path": pointer, "value": value}]);
            patch_command(object, "--type=json", &patch)
        }
        Request::Command { arguments, input } | Request::LongCommand { arguments, input } => {
            (owned(arguments), input.map(str::to_owned))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fake;

    #[test]
    fn a_request_becomes_a_command_line_that_holds_no_data() {
        let data = &json!({"key": "secret"});
        let patch = "--request-timeout=20s patch node/a -n=kube-system";
        let manager = "--patch-file=/dev/stdin --field-manager muster";
        let cases = [
            (Request::Get { path: "/a" }, "--request-timeout=20s get --raw /a".to_owned(), None),
            (Request::Delete { path: "/a" }, "--request-timeout=20s delete --raw /a".into(), None),
            (
                Request::Create { collection: "/a", body: data },
                "--request-timeout=20s create --raw /a?fieldManager=muster -f -".into(),
                Some(r#"{"key":"secret"}"#),
            ),
            (
                Request::Patch { object: "node/a", patch: data },
                format!("{patch} --type=merge {manager}"),
                Some(r#"{"key":"secret"}"#),
            ),
            (
                Request::Set { object: "node/a", pointer: "/data", value: data },
                format!("{patch} --type=json {manager}"),
                Some(r#"[{"op":"add","path":"/data","value":{"key":"secret"}}]"#),
            ),
            (
                Request::Command { arguments: &["apply"], input: Some("x") },
                "--request-timeout=20s apply".into(),
                Some("x"),
            ),
            (Request::LongCommand { arguments: &["drain"], input: None }, "drain".into(), None),
        ];
        let node = fake::node();
        let echo = KubectlProgram { node: &node, path: "echo".into() };
        let start = "--kubeconfig /etc/kubernetes/admin.conf --cache-dir=/run/muster/kubectl";
        for (request, arguments, input) in cases {
            let said = echo.send(request, Some("https://b")).unwrap();
            assert_eq!(said, format!("{start} --server=https://b {arguments}\n"));
            assert_eq!(command_for(request).1.as_deref(), input, "{arguments}");
        }
    }
}
