//! Runs an action plugin, and does for it whatever it wants done on the node.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use tokio::sync::Semaphore;

use super::{Call, Error, JobMode, Result, flags, foreign, invocation};
use crate::bridge::{ActionPlugin, Bridge, Turn, Worker};
use crate::diagnostic::Diagnostic;
use crate::module;
use crate::sys::Failure;
use crate::template::Renderer;
use crate::transport::{self, Attachments, Tool};
use crate::value::{Map, Text, Value};
use crate::vars::Layer;

static WORKERS: OnceLock<Semaphore> = OnceLock::new();

/// One call of a plugin.
pub struct PluginCall<'a> {
    pub plugin: &'a Arc<ActionPlugin>,
    pub bridge: &'a Arc<Bridge>,
    pub call: &'a Call<'a>,
    /// The variables of the host that is connected to, which is the delegate if there is one.
    pub node: &'a Renderer,
}

/// Ends the worker also when the task is given up, as at its `timeout`.
struct Running(Arc<Worker>);

impl Drop for Running {
    fn drop(&mut self) {
        self.0.end();
    }
}

#[derive(Deserialize)]
struct ModuleRequest {
    name: String,
    /// `None` if ansible-core knows no such module.
    path: Option<PathBuf>,
    /// Whether arguments that the module does not take are left out.
    drops_unknown: bool,
    check_mode: bool,
    diff: bool,
    environment: BTreeMap<String, String>,
    is_async: bool,
}

#[derive(Deserialize)]
struct Transfer {
    local: PathBuf,
    remote: String,
}

impl PluginCall<'_> {
    /// `task` describes the task, for the plugin's `_task`.
    pub async fn run(&self, task: Map) -> Result<Map> {
        let places = || Semaphore::new(self.bridge.most_workers.min(Semaphore::MAX_PERMITS));
        let _place = WORKERS.get_or_init(places).acquire().await;
        let (plugin, bridge, target) = (self.plugin.clone(), self.bridge.clone(), self.target()?);
        let worker =
            blocking(move || plugin.start(&bridge, task, target).map(Arc::new).map(Running));
        let worker = worker.await.map_err(|error| error.at(self.call.position))?;
        loop {
            let waiting = worker.0.clone();
            let turn = blocking(move || waiting.next()).await.map_err(|it| self.crash(it))?;
            self.call.renderer.serve_plugin(|variables| {
                worker.0.warn_of_printed();
                if let Turn::Question(question) = &turn {
                    worker.0.answer(question, variables);
                }
            });
            match turn {
                Turn::Question(_) => {}
                Turn::Finished(ending) => return self.conclude(&ending),
                Turn::Node(request) => match self.on_node(&request).await {
                    Ok(result) => worker.0.reply(Ok(result)),
                    Err(Error::Failed(failure)) => worker.0.reply(Ok(failure.into_result())),
                    Err(Error::Transport(transport::Error::Unreachable(message))) => {
                        worker.0.reply(Err(&message));
                    }
                    Err(other) => return Err(other),
                },
            }
        }
    }

    fn crash(&self, cause: Diagnostic) -> Failure {
        let failure = Failure::new(format!("{} failed: {}", self.plugin.title(), cause.message));
        match cause.hint {
            Some(traceback) => failure.with("exception", traceback),
            None => failure,
        }
    }

    /// The fields of Ansible's `PlayContext`, but for the passwords.
    fn target(&self) -> Result<Map> {
        let target = self.call.remote.target()?;
        let (ssh, escalation) = (target.endpoint.ssh(), target.escalation.as_ref());
        let connection = match target.container.as_ref().map(|container| &container.tool) {
            Some(Tool::Docker(_)) => "community.docker.docker",
            Some(Tool::Podman) => "containers.podman.podman",
            Some(Tool::Kubectl(_)) => "kubernetes.core.kubectl",
            Some(Tool::Chroot) => "community.general.chroot",
            None if target.is_controller() => "local",
            None => "ssh",
        };
        Ok(Map::new()
            .with("connection", connection)
            .with("remote_addr", ssh.map_or(self.call.host, |it| &it.host))
            .with("remote_user", ssh.and_then(|it| it.user.as_deref()))
            .with("port", ssh.and_then(|it| it.port))
            .with("become", escalation.is_some())
            .with("become_user", escalation.map(|it| &it.user))
            .with("become_method", escalation.map(|it| &it.method)))
    }

    async fn on_node(&self, request: &Map) -> Result<Map> {
        let (call, field) = (self.call, |name| request.get(name).cloned().unwrap_or_default());
        let kind = field("kind").to_string();
        // The plugin answers for check mode itself, and the task's `environment` is for modules.
        let as_login_user = request.contains("escalates") && !request.flag("escalates");
        call.remote.set_mode(JobMode { as_login_user, ..JobMode::default() });
        match kind.as_str() {
            "module" => self.module(module::parameters(&kind, request)?, field("arguments")).await,
            "command" => {
                let args = Map::new()
                    .with("_raw_params", field("line"))
                    .with("stdin", field("stdin"))
                    .with("stdin_add_newline", false)
                    .with("strip_empty_ends", false);
                call.run_module("shell", args).await
            }
            "temporary_folder" => {
                let args = Map::new().with("state", "directory").with("prefix", "muster-");
                call.run_module("tempfile", args).await
            }
            "put" => {
                let Transfer { local, remote } = module::parameters(&kind, request)?;
                let args =
                    Map::new().with("src", local).with("dest", remote).with("decrypt", false);
                let args = if as_login_user { args } else { args.with("mode", "0700") };
                super::files::copy::run(&Call { name: "copy", args, ..call.clone() }).await
            }
            "fetch" => {
                let Transfer { local, remote } = module::parameters(&kind, request)?;
                let file = File::create(&local).map_err(|it| Failure::at("write", &local, it))?;
                let attachments = Attachments { download: Some(file), ..Attachments::default() };
                let args = Map::new().with("src", remote).with("dest", local);
                call.remote.run("fetch", args, attachments).await
            }
            _ => call.remote.reset().await.map(|()| Map::new()),
        }
    }

    async fn module(&self, request: ModuleRequest, arguments: Value) -> Result<Map> {
        let ModuleRequest { name, path, check_mode, diff, is_async, .. } = request;
        let environment = request.environment.into_iter().collect();
        let mode = JobMode { check_mode, diff, environment, is_async, as_login_user: false };
        self.call.remote.set_mode(mode);
        let args = arguments.as_map().cloned().unwrap_or_default();
        let call = Call { args, check_mode, diff, ..self.call.clone() };
        match (self.native(&name, path.is_some()), path) {
            (Some(name), _) => run_native(Call { name, ..call }, request.drops_unknown).await,
            (None, Some(path)) => {
                let module = self.bridge.module(&name, path, call.position)?;
                foreign::run(&module, self.bridge, &call, self.node).await
            }
            (None, None) => {
                let message = format!("{} needs the module '{name}'", self.plugin.title());
                Err(Diagnostic::new(format!("{message}, which is not installed")).into())
            }
        }
    }

    /// A name without a collection, that ansible-core has found, is the site's own module.
    fn native(&self, name: &str, is_installed: bool) -> Option<&'static str> {
        let (collection, short) = name.rsplit_once('.').unwrap_or(("", name));
        let entry = self.call.catalog.modules.find(short)?;
        (entry.collection == collection || !is_installed).then_some(entry.name)
    }

    fn conclude(&self, ending: &Value) -> Result<Map> {
        if let Some(message) = ending.get("unreachable") {
            return Err(transport::Error::Unreachable(message.to_string()).into());
        }
        let part = |name| ending.get(name).and_then(Value::as_map).cloned().unwrap_or_default();
        let mut result = part("result");
        for (layer, variables) in part("registered").named() {
            if layer != "CACHEABLE_FACT" && !result.contains("ansible_facts") {
                let message = format!("{} sets variables as {layer}", self.plugin.title());
                return Err(
                    Failure::new(format!("{message}, which muster does not support")).into()
                );
            }
            result.insert("ansible_facts", variables);
        }
        if self.change_inventory(&result)? {
            result.insert("changed", true);
        } else {
            // Whatever it did on the controller is not done again in a resume.
            result.insert(flags::REMEMBERED, true);
        }
        Ok(result)
    }

    /// Any action may return what `add_host` and `group_by` do. True if that changed the inventory.
    fn change_inventory(&self, result: &Map) -> Result<bool> {
        let names = |list: Option<&Value>| -> Vec<Text> {
            list.map_or(&[][..], Value::one_or_many)
                .iter()
                .map(|it| it.to_string().into())
                .collect()
        };
        let inventory = || self.call.variables.inventory_mut();
        if let Some(host) = result.get("add_host")
            && let Some(name) = host.get("host_name").and_then(Value::as_text)
        {
            let variables = host.get("host_vars").and_then(Value::as_map);
            let layer = variables.map(|it| Layer::from_map(it, Some(self.call.position)));
            let groups = names(host.get("groups"));
            return Ok(inventory().add_host(name, &groups, &layer.unwrap_or_default())?);
        }
        let Some(group) = result.get("add_group").and_then(Value::as_str) else { return Ok(false) };
        let parents = names(result.get("parent_groups"));
        Ok(inventory().add_to_group(&self.call.host.into(), group, &parents)?)
    }
}

/// Runs the module alone, without the action that a task of that name would get.
async fn run_native(mut call: Call<'_>, drops_unknown: bool) -> Result<Map> {
    let given = call.args.clone();
    if let Some(signature) = call.catalog.modules.find(call.name).map(|entry| entry.signature) {
        let is_known = |name: &Value| name.as_str().is_some_and(|name| signature.accepts(name));
        call.args.retain(|name, _| is_known(name) || !drops_unknown);
        // A module sees only the node's files.
        if call.has("src") && signature.accepts("remote_src") {
            call.args.insert("remote_src", true);
        }
    }
    if call.name == "command" && call.args.remove("_uses_shell").is_some_and(|it| it.is_truthy()) {
        call.name = "shell";
    }
    let mut result = super::run_module(&call).await?;
    result.extend(invocation(call.name, &given).map(|it| ("invocation", it)));
    Ok(result)
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> crate::diagnostic::Result<T> + Send + 'static,
) -> crate::diagnostic::Result<T> {
    let outcome = tokio::task::spawn_blocking(work).await;
    outcome.unwrap_or_else(|error| Err(Diagnostic::new(error.to_string())))
}
