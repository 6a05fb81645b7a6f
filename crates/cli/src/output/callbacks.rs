//! Hands the events to callback plugins. They wait in a queue, so no plugin holds up a host.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeReader};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::console::Console;
use super::{Format, Layout};
use crate::action::flags;
use crate::bridge::{Bridge, CallbackOptions, Callbacks};
use crate::config::{Config, short_name};
use crate::diagnostic::{self, Diagnostic, Result};
use crate::event::{Detail, Event, Report, Sink, Stats, Status};
use crate::value::{Map, Value};

/// What Ansible calls the playbook of an ad hoc command.
const AD_HOC: &str = "__adhoc_playbook__";

/// What the plugins may know of the run.
pub struct RunDescription<'a> {
    pub playbooks: &'a [PathBuf],
    pub extra_vars: Map,
    pub groups: &'a dyn Fn() -> Value,
    pub command_line: Map,
}

pub struct CallbackPlugins {
    queue: Mutex<Queue>,
    threads: Mutex<Vec<JoinHandle<()>>>,
}

struct Queue {
    /// `None` once the run has ended.
    events: Option<mpsc::Sender<Value>>,
    /// Those that have not begun.
    playbooks: VecDeque<PathBuf>,
    is_in_playbook: bool,
}

impl CallbackPlugins {
    /// `None` if no plugin listens. A run goes on without those that cannot be started.
    pub fn start(
        bridge: &Bridge,
        config: &Config,
        (format, layout): (Format, Layout),
        console: &Arc<Console>,
        run: RunDescription,
    ) -> Option<Arc<Self>> {
        if layout != Layout::Playbook && !config.settings.flag("DEFAULT_LOAD_CALLBACK_PLUGINS") {
            return None;
        }
        let stdout_plugin = stdout_plugin(config).filter(|_| format == Format::Auto);
        let mut wanted = bridge.site_callbacks();
        wanted
            .extend(config.settings.list("CALLBACKS_ENABLED").chain(stdout_plugin).map(Into::into));
        if wanted.is_empty() {
            return None;
        }
        let start = |stdout_plugin| {
            let (stdout, printed) = standard_output(stdout_plugin, format)?;
            let first = run.playbooks.first().and_then(|file| file.parent());
            let callbacks = bridge.start_callbacks(CallbackOptions {
                stdout_plugin,
                enabled: config.settings.list("CALLBACKS_ENABLED").collect(),
                stdout,
                folder: first.unwrap_or(Path::new(".")),
                extra_vars: run.extra_vars.clone(),
                groups: (run.groups)(),
                command_line: run.command_line.clone(),
            })?;
            Ok(callbacks.map(|callbacks| (callbacks, printed, stdout_plugin.is_some())))
        };
        let warn = |names: &str, cause: Diagnostic| {
            let message = format!("the callback plugin {names} is not run: {}", cause.message);
            diagnostic::warn(Diagnostic { message, ..cause });
        };
        let started: Result<_> = match (start(stdout_plugin), stdout_plugin) {
            (Err(cause), Some(name)) if wanted.len() > 1 => {
                warn(name, cause);
                wanted.pop();
                start(None)
            }
            (started, _) => started,
        };
        let (callbacks, printed, writes_output) =
            started.map_err(|cause| warn(&wanted.join(", "), cause)).ok()??;
        console.leave_lines_to_plugin(writes_output);
        let (events, waiting) = mpsc::channel();
        let (for_feeder, for_printer) = (console.clone(), console.clone());
        let mut threads = vec![thread::spawn(move || feed(callbacks, &waiting, &for_feeder))];
        threads.extend(printed.map(|pipe| thread::spawn(move || show_printed(pipe, &for_printer))));
        let playbooks = run.playbooks.iter().cloned().collect();
        let queue = Queue { events: Some(events), playbooks, is_in_playbook: false };
        Some(Arc::new(Self { queue: queue.into(), threads: threads.into() }))
    }

    /// Waits until the plugins have had every event.
    pub fn finish(&self) {
        self.queue.lock().events = None;
        let threads = std::mem::take(&mut *self.threads.lock());
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

/// muster's own lines are those of `default`, with results as JSON.
fn stdout_plugin(config: &Config) -> Option<&str> {
    let name = config.settings.text("DEFAULT_STDOUT_CALLBACK").unwrap_or("default");
    let wants_yaml = config.settings.text("result_format") == Some("yaml");
    if short_name(name) != "default" || wants_yaml { Some(name) } else { None }
}

/// Beside muster's own lines, what plugins print goes through the console.
fn standard_output(plugin: Option<&str>, format: Format) -> Result<(Stdio, Option<PipeReader>)> {
    if plugin.is_some() {
        return Ok((Stdio::inherit(), None));
    } else if format == Format::Json {
        return Ok((io::stderr().into(), None));
    }
    let (printed, stdout) = io::pipe().map_err(|error| Diagnostic::new(error.to_string()))?;
    Ok((stdout.into(), Some(printed)))
}

fn show_printed(pipe: PipeReader, console: &Console) {
    for line in BufReader::new(pipe).split(b'\n').map_while(io::Result::ok) {
        console.event(&Event::Note(&String::from_utf8_lossy(&line)));
    }
}

fn feed(callbacks: Callbacks, events: &mpsc::Receiver<Value>, console: &Console) {
    let told = events.iter().try_for_each(|event| callbacks.tell(&event));
    if let Err(cause) = told.and_then(|()| callbacks.finish()) {
        console.leave_lines_to_plugin(false);
        let message = format!("the callback plugins missed a part of the run: {}", cause.message);
        diagnostic::warn(Diagnostic::new(message));
    }
}

impl Sink for CallbackPlugins {
    fn event(&self, event: &Event) {
        // The lock also keeps the events' times in order.
        let queue = &mut *self.queue.lock();
        let Some(message) = message(event) else { return };
        let Some(events) = &queue.events else { return };
        if !std::mem::replace(&mut queue.is_in_playbook, !matches!(event, Event::Recap(_))) {
            let file = queue.playbooks.pop_front().unwrap_or(AD_HOC.into());
            let start = named("playbook").with("time", message.get("time").cloned());
            drop(events.send(start.with("file", file).into()));
        }
        drop(events.send(message.into()));
    }
}

/// The name is that of a method in `callbacks.py`.
fn named(name: &str) -> Map {
    Map::new().with("event", name).with("time", Timestamp::now().as_duration().as_secs_f64())
}

fn message(event: &Event) -> Option<Map> {
    Some(match event {
        Event::PlayStarted { describe, .. } => named("play").with("play", describe()),
        Event::NoHostsMatched => named("no_hosts_matched"),
        Event::NoHostsLeft => named("no_hosts_left"),
        Event::TaskStarted { task, .. } => {
            named("task").with("id", &task.id).with("task", (task.describe)())
        }
        Event::Notified { describe, host } => {
            named("notified").with("task", describe()).with("host", *host)
        }
        Event::HostStarted { task, host } => named("host").with("id", &task.id).with("host", *host),
        Event::Retrying { report, retries_left, .. } => {
            let attempts = report.result.get("attempts").and_then(Value::as_int).unwrap_or(0);
            let retries = attempts + *retries_left as i64;
            result(report, "retry", Map::new().with("retries", retries))
        }
        Event::ItemFinished { report, label } => {
            let name = match report.status {
                Status::Ok | Status::Changed => "item_on_ok",
                Status::Skipped => "item_on_skipped",
                Status::Failed { .. } | Status::Unreachable { .. } => "item_on_failed",
            };
            result(report, name, Map::new().with("_ansible_item_label", *label))
        }
        Event::HostFinished(report) => {
            let name = match report.status {
                Status::Ok | Status::Changed => "on_ok",
                Status::Skipped => "on_skipped",
                Status::Failed { .. } => "on_failed",
                Status::Unreachable { .. } => "on_unreachable",
            };
            result(report, name, Map::new())
        }
        Event::Included { task, what, hosts, label } => named("included")
            .with("id", &task.id)
            .with("what", *what)
            .with("hosts", hosts.to_vec())
            .with("label", *label),
        Event::Recap(stats) => recap(stats),
        _ => return None,
    })
}

/// `more` is added to the result.
fn result(report: &Report, name: &str, more: Map) -> Map {
    let mut result = report.result.clone().with(flags::NO_LOG, report.is_censored);
    result.extend(more);
    result.extend(report.invocation.map(|invocation| ("invocation", invocation)));
    match report.detail {
        Detail::Always => drop(result.insert(flags::ALWAYS_SHOWN, true)),
        Detail::Bulky => drop(result.insert(flags::BULKY, true)),
        Detail::Ordinary | Detail::Redundant => {}
    }
    if let Some(delegate) = report.delegate {
        let about =
            Map::new().with("ansible_host", delegate).with("ansible_delegated_host", delegate);
        result.insert("_ansible_delegated_vars", about);
    }
    named("result")
        .with("name", name)
        .with("id", &report.task.id)
        .with("host", report.host)
        .with("delegate", report.delegate)
        .with("no_log", report.is_censored)
        .with("is_ignored", report.status == Status::Failed { ignored: true })
        .with("has_diff", report.diff.is_some())
        .with("result", result)
}

fn recap(stats: &Stats) -> Map {
    let hosts = stats.hosts.iter().map(|(host, counts)| (host, Map::from_iter(counts.named())));
    let custom =
        stats.custom.iter().map(|(host, data)| (host.as_deref().unwrap_or("_run"), data.clone()));
    named("recap").with("hosts", hosts.collect::<Map>()).with("custom", custom.collect::<Map>())
}
