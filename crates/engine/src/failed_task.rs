//! `ansible_failed_task`: the task that sent a host into a `rescue`, with every keyword.

use crate::playbook::{Located, Setting, Task};
use crate::template::Renderer;
use crate::value::{Map, Value};

/// `arguments` are those that the task ran with. Without them it failed before they were rendered,
/// or in a loop, and they stay as they were written.
pub fn describe(task: &Task, arguments: Option<&Value>, renderer: &Renderer) -> Map {
    let keywords = &task.context.keywords;
    let rendered = |value: &Value| renderer.render(value).unwrap_or_else(|_| as_written(value));
    let optional = |keyword: Option<&Located>| keyword.map(|it| rendered(&it.value));
    let listed = |all: &[Located]| all.iter().map(|it| as_written(&it.value)).collect::<Value>();
    let looping = task.looping.as_ref();
    let mut variables = Map::new();
    task.context.layers.vars.iter().for_each(|layer| variables.extend(layer.to_map()));

    let mut about = Map::new()
        .with("name", optional(task.name.as_ref()).unwrap_or_else(|| "".into()))
        .with("action", rendered(&task.action.value))
        .with("args", as_written(arguments.unwrap_or(&task.arguments.written.clone().into())))
        .with("register", task.register.name.clone())
        .with("tags", keywords.tags.iter().map(rendered).collect::<Value>())
        .with("when", listed(&keywords.when))
        .with("changed_when", listed(&task.changed_when))
        .with("failed_when", listed(&task.failed_when))
        .with("until", listed(&task.until))
        .with("environment", listed(&keywords.environment))
        .with("collections", keywords.collections.clone())
        .with("vars", as_written(&variables.into()))
        .with("loop", looping.map(|it| as_written(&it.items.value)))
        .with("loop_with", looping.and_then(|it| it.lookup.clone()))
        .with("retries", optional(task.retries.as_ref()))
        .with("delay", optional(task.delay.as_ref()).unwrap_or_else(|| 5.0.into()))
        .with("async", optional(task.time_limit.as_ref()).unwrap_or_else(|| 0.into()))
        .with("poll", optional(task.poll.as_ref()).unwrap_or_else(|| 15.into()));
    for setting in Setting::all() {
        let value = optional(keywords.written(setting)).filter(|value| !value.is_omit());
        about.insert(setting.name(), value.unwrap_or_else(|| default_of(setting)));
    }
    about
}

fn default_of(setting: Setting) -> Value {
    match setting {
        Setting::AnyErrorsFatal
        | Setting::Become
        | Setting::CheckMode
        | Setting::Diff
        | Setting::NoLog => false.into(),
        Setting::Throttle | Setting::Timeout => 0.into(),
        Setting::BecomeMethod => "sudo".into(),
        Setting::Connection => "ssh".into(),
        _ => Value::Null,
    }
}

/// With its templates as plain text, which nothing renders later.
fn as_written(value: &Value) -> Value {
    value.map_members(as_written).inert()
}
