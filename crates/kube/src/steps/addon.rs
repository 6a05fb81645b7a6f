//! The node's half of `kube_addon`. The manifest or the chart is the job's only offer.

use std::fs::File;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;

use super::one_step;
use crate::api::{ADMIN_CONFIG, Kubectl, MANAGER, Reason};
use crate::module::{Failure, Module, Node, NodePath, Plan, Program, Report, Result, work_folder};
use crate::program;
use crate::sys::Algorithm;
use crate::waiting::Watched;

const WORKLOADS: [&str; 3] = ["Deployment", "DaemonSet", "StatefulSet"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApplyAddon {
    name: String,
    namespace: Option<String>,
    /// Given for a chart, with its values as JSON.
    helm: Option<NodePath>,
    #[serde(default)]
    values: String,
    wait: u64,
}

impl Module for ApplyAddon {
    const ISOLATED: bool = true;
    type Step = ();

    fn plan(&self, node: &Node) -> Result<Plan<()>> {
        let is_current = match &self.helm {
            _ if node.job().check_mode && !Path::new(ADMIN_CONFIG).exists() => false,
            Some(helm) if node.job().check_mode && !helm.exists() => false,
            Some(helm) => self.is_released(node, helm)?,
            None => self.is_applied(&Kubectl::find(node)?, &manifest(node)?),
        };
        if is_current {
            return Ok(Plan::unchanged(Report::new()));
        }
        Ok(one_step((), format!("install or upgrade {}", self.name)))
    }

    fn apply(&self, (): (), node: &Node, _report: &mut Report) -> Result<()> {
        let applied = match &self.helm {
            Some(helm) => self.release(node, helm),
            None => Kubectl::find(node)
                .and_then(|kubectl| self.apply_manifest(&kubectl, &manifest(node)?)),
        };
        applied
            .map_err(|failure| Failure::because(format!("add-on {}", self.name), failure.message))
    }

    /// Also when nothing changed: an earlier run may have applied it and then given up waiting.
    fn finish(&self, node: &Node, _report: &mut Report) -> Result<()> {
        if self.helm.is_some() || node.job().check_mode {
            return Ok(());
        }
        self.await_workloads(&Kubectl::find(node)?, &manifest(node)?)
    }
}

fn manifest(node: &Node) -> Result<String> {
    let mut bytes = Vec::new();
    let received = node.channel().receive(0, &mut bytes);
    received.map_err(|error| Failure::because("cannot receive the manifest", error))?;
    String::from_utf8(bytes).map_err(|_| Failure::new("the manifest is not UTF-8"))
}

impl ApplyAddon {
    fn on_objects<'a>(&'a self, words: &[&'a str]) -> Vec<&'a str> {
        let namespace = self.namespace.iter().flat_map(|name| ["--namespace", name]);
        words.iter().copied().chain(["-f", "-"]).chain(namespace).collect()
    }

    fn server_side<'a>(&'a self, verb: &'a str) -> Vec<&'a str> {
        self.on_objects(&[verb, "--server-side", "--force-conflicts", "--field-manager", MANAGER])
    }

    /// kubectl also fails when a kind or a namespace is still to be made, and that is a change too.
    fn is_applied(&self, kubectl: &Kubectl, manifest: &str) -> bool {
        kubectl.run_long(&self.server_side("diff"), Some(manifest)).is_ok()
    }

    fn apply_manifest(&self, kubectl: &Kubectl, manifest: &str) -> Result<()> {
        if let Some(name) = &self.namespace
            && kubectl.get_optional::<Json>(&format!("/api/v1/namespaces/{name}"))?.is_none()
        {
            kubectl.run(&["create", "namespace", name], None)?;
        }
        let apply = || kubectl.run(&self.server_side("apply"), Some(manifest)).map(drop);
        match apply() {
            // An object may be of a kind that the same manifest has only just defined.
            Err(error) if error.is(Reason::UnknownKind) => {
                kubectl.wait_until("its new kinds", 30, || {
                    apply()?;
                    Ok(Vec::new())
                })
            }
            outcome => Ok(outcome?),
        }
    }

    fn await_workloads(&self, kubectl: &Kubectl, manifest: &str) -> Result<()> {
        let columns = "-o=custom-columns=:.kind,:.metadata.namespace,:.metadata.name,:.spec.updateStrategy.type";
        let objects =
            kubectl.run(&self.on_objects(&["get", "--no-headers", columns]), Some(manifest))?;
        for line in objects.lines() {
            if let [kind, namespace, name, strategy] =
                line.split_whitespace().collect::<Vec<_>>()[..]
                && WORKLOADS.contains(&kind)
                && strategy != "OnDelete"
            {
                let object = format!("{kind}/{name}");
                let status = ["rollout", "status", "--watch=false", "-n", namespace, &object];
                kubectl.wait_until(&format!("the add-on {}", self.name), self.wait, || {
                    let said = kubectl.run(&status, None)?;
                    if said.starts_with("Waiting") {
                        return Ok(vec![said.trim().to_owned()]);
                    }
                    Ok(Vec::new())
                })?;
            }
        }
        Ok(())
    }

    /// Helm keeps it with the release, and it tells whether the chart or the values have changed.
    fn description(&self, node: &Node) -> String {
        let chart = node.job().offers.first().map_or("", |offer| &offer.sha1);
        let digest = Algorithm::Sha256.of_bytes(format!("{chart} {}", self.values).as_bytes());
        format!("muster {}", &digest[..16])
    }

    fn helm<'a>(&self, node: &'a Node<'a>, helm: &Path, verb: &str) -> Program<'a> {
        program::command(node, helm)
            .args([verb, &self.name, "--kubeconfig", ADMIN_CONFIG, "--namespace"])
            .arg(self.namespace.as_deref().unwrap_or("default"))
            .env("KUBECACHEDIR", "/run/muster/kubectl")
            .env("HELM_CACHE_HOME", "/run/muster/helm")
    }

    /// Nothing if there is no such release, which helm says only in words.
    fn release_status(&self, node: &Node, helm: &Path) -> Result<Option<Json>> {
        match self.helm(node, helm, "status").arg("--output=json").stdout() {
            Err(failure) if failure.message.contains("release: not found") => Ok(None),
            said => Ok(Some(serde_json::from_str(&said?).unwrap_or_default())),
        }
    }

    fn is_released(&self, node: &Node, helm: &Path) -> Result<bool> {
        let Some(status) = self.release_status(node, helm)? else { return Ok(false) };
        match status["info"]["status"].as_str().unwrap_or_default() {
            pending if pending.starts_with("pending") => Err(Failure::new(format!(
                "the release {0} is {pending}: a helm is at work on it, or was killed. If none is, \
                 run `{1} rollback {0}`, or `uninstall` if it has no earlier revision",
                self.name,
                helm.display()
            ))),
            state => {
                Ok(state == "deployed" && status["info"]["description"] == self.description(node))
            }
        }
    }

    fn release(&self, node: &Node, helm: &Path) -> Result<()> {
        let failed = |error| Failure::because("cannot receive the chart", error);
        let folder = work_folder(node).map_err(failed)?;
        let chart = folder.path().join("chart.tgz");
        File::create(&chart)
            .and_then(|mut file| node.channel().receive(0, &mut file))
            .map_err(failed)?;
        let upgrade = self
            .helm(node, helm, "upgrade")
            .arg(chart)
            .args(["--install", "--create-namespace", "--reset-values", "--values=-"])
            .args(["--wait", &format!("--timeout={}s", self.wait)])
            .args(["--description", &self.description(node)]);
        program::feed(upgrade, &self.values)?.stdout().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fake::{self, FakeCluster, Setup};

    fn addon() -> ApplyAddon {
        fake::step(json!({"name": "net", "wait": 0}), &json!({"namespace": "lan"}))
    }

    #[test]
    fn any_failure_of_the_diff_means_that_there_is_something_to_apply() {
        assert!(addon().is_applied(&FakeCluster::healthy().kubectl(), ""));
        let cluster = FakeCluster::with(|cluster| cluster.fail("diff", fake::REFUSED));
        assert!(!addon().is_applied(&cluster.kubectl(), ""));
        assert_eq!(cluster.sent().len(), 1);
    }

    #[test]
    fn a_manifest_gets_its_namespace_and_time_for_its_own_kinds() {
        let create = "create namespace lan";
        let apply =
            "apply --server-side --force-conflicts --field-manager muster -f - --namespace lan";
        let cases: [(Setup, &[&str], bool); 4] = [
            (|_| {}, &[create, apply], true),
            (|cluster| cluster.put("/api/v1/namespaces/lan", json!({})), &[apply], true),
            (
                |cluster| {
                    cluster.fail_once("apply", "no matches for kind \"Pool\" in version \"x/v1\"")
                },
                &[create, apply, apply],
                true,
            ),
            (
                |cluster| cluster.fail_once("apply", "The Pool \"a\" is invalid"),
                &[create, apply],
                false,
            ),
        ];
        for (setup, sent, succeeds) in cases {
            let cluster = FakeCluster::with(setup);
            assert_eq!(addon().apply_manifest(&cluster.kubectl(), "").is_ok(), succeeds);
            assert_eq!(cluster.sent(), sent);
        }
    }

    #[test]
    fn only_workloads_that_roll_out_by_themselves_are_waited_for() {
        let waiting = "Waiting for rollout to finish: 0 of 1 updated replicas are available...";
        let cases: [(&str, &str, &[&str]); 5] = [
            ("Deployment lan a <none>", "deployment \"a\" successfully rolled out", &[]),
            ("Deployment lan a <none>", waiting, &[waiting]),
            ("Service lan a <none>\nDaemonSet lan a RollingUpdate", waiting, &[waiting]),
            ("DaemonSet lan a OnDelete", waiting, &[]),
            ("Job lan a <none>", waiting, &[]),
        ];
        for (objects, status, expected) in cases {
            let cluster = FakeCluster::healthy();
            cluster.answer("get --no-headers", objects);
            cluster.answer("rollout status --watch=false -n lan", status);
            let outcome = addon().await_workloads(&cluster.kubectl(), "");
            assert_eq!(fake::problems(outcome), expected, "{objects}");
        }
    }
}
