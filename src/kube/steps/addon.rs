//! The node's half of `kube_addon`. The manifest or the chart is the job's only offer.

use std::fs::File;
use std::path::Path;
use std::process::Command;

use serde::Deserialize;
use serde_json::Value as Json;

use super::one_step;
use crate::kube::api::{ADMIN_CONFIG, Kubectl, MANAGER};
use crate::kube::program;
use crate::module::{Failure, Module, Node, NodePath, Plan, Report, Result, work_folder};
use crate::sys::Algorithm;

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
            None => self.is_applied(node)?,
        };
        Ok(match is_current {
            true => Plan::unchanged(Report::new()),
            false => one_step((), format!("install or upgrade {}", self.name)),
        })
    }

    fn apply(&self, (): (), node: &Node, _report: &mut Report) -> Result<()> {
        let applied = match &self.helm {
            Some(helm) => self.release(node, helm),
            None => self.apply_manifest(node),
        };
        applied
            .map_err(|failure| Failure::because(format!("add-on {}", self.name), failure.message))
    }

    /// Also when nothing changed: an earlier run may have applied it and then given up waiting.
    fn finish(&self, node: &Node, _report: &mut Report) -> Result<()> {
        if self.helm.is_some() || node.job().check_mode {
            return Ok(());
        }
        let kubectl = Kubectl::find(node)?;
        let columns = "-o=custom-columns=:.kind,:.metadata.namespace,:.metadata.name,:.spec.updateStrategy.type";
        let objects = kubectl
            .run(&self.on_objects(&["get", "--no-headers", columns]), Some(&manifest(node)?))?;
        for line in objects.lines() {
            if let [kind, namespace, name, strategy] =
                line.split_whitespace().collect::<Vec<_>>()[..]
                && WORKLOADS.contains(&kind)
                && strategy != "OnDelete"
            {
                let object = format!("{kind}/{name}");
                let status = ["rollout", "status", "--watch=false", "-n", namespace, &object];
                program::wait_until(&format!("the add-on {}", self.name), self.wait, || {
                    let said = kubectl.run(&status, None)?;
                    Ok(Vec::from_iter(said.starts_with("Waiting").then(|| said.trim().to_owned())))
                })?;
            }
        }
        Ok(())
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
    fn is_applied(&self, node: &Node) -> Result<bool> {
        let mut diff = Kubectl::find(node)?.command();
        diff.args(self.server_side("diff"));
        Ok(program::output(program::feed(&mut diff, &manifest(node)?)?).is_ok())
    }

    fn apply_manifest(&self, node: &Node) -> Result<()> {
        let (kubectl, manifest) = (Kubectl::find(node)?, manifest(node)?);
        if let Some(name) = &self.namespace
            && kubectl.get_optional::<Json>(&format!("/api/v1/namespaces/{name}"))?.is_none()
        {
            kubectl.run(&["create", "namespace", name], None)?;
        }
        let apply = || kubectl.run(&self.server_side("apply"), Some(&manifest)).map(drop);
        match apply() {
            // An object may be of a kind that the same manifest has only just defined.
            Err(failure) if failure.message.contains("no matches for kind") => {
                program::wait_until("its new kinds", 30, || apply().map(|()| Vec::new()))
            }
            outcome => outcome,
        }
    }

    /// Helm keeps it with the release, and it tells whether the chart or the values have changed.
    fn description(&self, node: &Node) -> String {
        let chart = node.job().offers.first().map_or("", |offer| &offer.sha1);
        let digest = Algorithm::Sha256.of_bytes(format!("{chart} {}", self.values).as_bytes());
        format!("muster {}", &digest[..16])
    }

    fn helm(&self, node: &Node, helm: &Path, verb: &str) -> Command {
        let mut command = program::command(node, helm);
        command.args([verb, &self.name, "--kubeconfig", ADMIN_CONFIG, "--namespace"]);
        command.arg(self.namespace.as_deref().unwrap_or("default"));
        command
            .env("KUBECACHEDIR", "/run/muster/kubectl")
            .env("HELM_CACHE_HOME", "/run/muster/helm");
        command
    }

    fn is_released(&self, node: &Node, helm: &Path) -> Result<bool> {
        let status = match program::output(self.helm(node, helm, "status").arg("--output=json")) {
            Err(failure) if failure.message.contains("release: not found") => return Ok(false),
            other => serde_json::from_str::<Json>(&other?).unwrap_or_default(),
        };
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
        let mut upgrade = self.helm(node, helm, "upgrade");
        upgrade.arg(chart).args([
            "--install",
            "--create-namespace",
            "--reset-values",
            "--values=-",
        ]);
        upgrade.args([
            "--wait",
            &format!("--timeout={}s", self.wait),
            "--description",
            &self.description(node),
        ]);
        program::output(program::feed(&mut upgrade, &self.values)?).map(drop)
    }
}
