//! A task and a play as Python's plugins are told of them. `models.py` reads this.

use super::Run;
use super::attempts::Prepared;
use super::iteration::Iteration;
use crate::diagnostic::Result;
use crate::playbook::{Kind, Play, Setting, Task};
use crate::value::{Map, Position, Value};

fn placed(title: &str, position: &Position, keywords: Map) -> Map {
    let file = position.file.display().to_string();
    Map::new()
        .with("title", title)
        .with("file", file)
        .with("line", position.line)
        .with("keywords", keywords)
}

/// With its keywords as they were written. `name` is its own name, rendered.
pub fn of_task(run: &Run, task: &Task, name: Option<&Value>, is_handler: bool) -> Map {
    let written = |setting| task.context.keywords.written(setting).map(|it| &it.value);
    // A template may turn out true.
    let is_set = |setting| written(setting).is_some_and(|it| it.to_bool() != Some(false));
    let no_log = run.variables().config.settings.flag("DEFAULT_NO_LOG") || is_set(Setting::NoLog);
    let looping = task.looping.as_ref();
    // muster qualifies the task that it adds itself, where Ansible does not.
    let action = match task.action.value.as_str() {
        Some("ansible.builtin.gather_facts") => &"gather_facts".into(),
        _ => &task.action.value,
    };
    let keywords = Map::new()
        .with("name", name.map(ToString::to_string).unwrap_or_default())
        .with("action", action)
        .with("args", if no_log { Map::new() } else { task.arguments.written.clone() })
        .with("no_log", no_log)
        .with("tags", task.context.keywords.tags.clone())
        .with("when", Value::from_iter(task.context.keywords.when.iter().map(|it| &it.value)))
        .with("collections", task.context.keywords.collections.clone())
        .with(
            "ignore_errors",
            written(Setting::IgnoreErrors).map(|_| is_set(Setting::IgnoreErrors)),
        )
        .with("run_once", is_set(Setting::RunOnce))
        .with(
            "loop",
            looping.map(|it| if no_log { "(censored)".into() } else { it.items.value.clone() }),
        )
        .with("loop_with", looping.and_then(|it| it.lookup.as_deref()));
    let role = task.context.role().map(|role| {
        let about = Map::new().with("name", &role.name).with("path", &role.path);
        about.with("collection", role.collection.clone())
    });
    let resolved = match &task.kind {
        Kind::Run(resolved) => Some(resolved.full_name(run.project.catalog)),
        Kind::Meta(_) => Some("ansible.builtin.meta".to_owned()),
        _ => None,
    };
    placed(task.title(name).trim(), &task.position, keywords)
        .with("role", role)
        .with("resolved_action", resolved)
        .with("is_handler", is_handler)
        .with("is_include", task.is_include())
}

impl Iteration<'_> {
    /// With its keywords as they are for this host and item.
    pub(super) fn described_for_plugin(&self, prepared: &Prepared) -> Result<Map> {
        let task = (self.execution.info.describe)();
        let written = task.get("keywords").and_then(Value::as_map).cloned().unwrap_or_default();
        let keywords = written
            .with("args", prepared.args.clone())
            .with("no_log", self.no_log())
            .with("check_mode", prepared.check_mode)
            .with("diff", prepared.diff)
            .with("delegate_to", prepared.delegate.clone())
            .with("async_val", prepared.limits.time_limit.unwrap_or(0))
            .with("environment", vec![Map::from_iter(self.environment()?)]);
        let is_named_later = matches!(self.task().kind, Kind::RunNamedLater);
        let keywords = if is_named_later {
            keywords.with("action", &prepared.resolved.name)
        } else {
            keywords
        };
        Ok(task.with("keywords", keywords))
    }
}

pub fn of_play(play: &Play, name: &str, patterns: &[String], check_mode: bool) -> Map {
    let variables = play.layers.vars.iter().flat_map(|layer| layer.to_map()).collect::<Map>();
    let keywords = Map::new()
        .with("name", name)
        .with("hosts", patterns.to_vec())
        .with("tags", play.tags.clone())
        .with("vars", variables)
        .with("check_mode", check_mode)
        .with("strategy", play.strategy.as_ref().map_or("linear".into(), |it| it.value.clone()));
    placed(name, &play.position, keywords)
}
