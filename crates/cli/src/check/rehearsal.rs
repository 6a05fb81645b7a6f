//! Doing the controller's part of a task that surely runs, to see whether it fails.

use super::foresight::{Foresight, Seen};
use crate::action;
use crate::diagnostic::Diagnostic;
use crate::engine::without_omitted;
use crate::playbook::{Implementation, Kind, Resolved, Task};
use crate::value::Map;

pub fn failure(task: &Task, sight: &Foresight) -> Option<Diagnostic> {
    let resolved = if let Kind::Run(resolved) = &task.kind { Some(resolved) } else { None };
    let action = resolved.and_then(|it| match it.implementation {
        Implementation::Action(action) => Some(action),
        _ => None,
    });
    let (mut args, mut is_whole) = (Map::new(), true);
    for (name, written) in task.arguments.written.named() {
        if action.is_some_and(|action| action.unrendered.contains(&name)) {
            args.insert(name, written);
            continue;
        }
        match sight.see(|renderer| renderer.render(written)) {
            Seen::Certain(Ok(value)) => {
                args.extend((!value.is_omit()).then(|| (name, without_omitted(value))))
            }
            Seen::Certain(Err(error)) => return Some(error.diagnostic.at(&task.position)),
            Seen::Presumed(_) | Seen::ByPlatform | Seen::Uncertain => is_whole = false,
        }
    }
    let resolved = resolved.filter(|it| it.is_native() && task.failed_when.is_empty())?;
    is_whole &=
        task.arguments.indirect.is_empty() && task.context.keywords.module_defaults.is_empty();
    let failure = refusal(resolved, &args, is_whole, sight).or_else(|| {
        let rehearse = action?.rehearse.filter(|_| is_whole && task.until.is_empty())?;
        let Seen::Certain(Err(error)) = sight.see(|renderer| rehearse(&args, renderer)) else {
            return None;
        };
        match error {
            action::Error::Failed(failure) => Some(failure.into()),
            // An earlier task may write the file.
            action::Error::Invalid(_) if is_source_missing(resolved, &args, sight) => None,
            action::Error::Invalid(cause) => Some(cause),
            action::Error::Transport(_) => None,
        }
    });
    failure.map(|it| it.at(&task.position))
}

/// Why the module would not take the rendered arguments.
fn refusal(
    resolved: &Resolved,
    args: &Map,
    is_whole: bool,
    sight: &Foresight,
) -> Option<Diagnostic> {
    let module = resolved.name.as_str();
    let refusal = sight.project.catalog.signature(module)?.refusal(module, args)?;
    (is_whole || !refusal.lacks_a_parameter).then(|| {
        Diagnostic::new(format!("{module}: {}", refusal.message))
            .hint(format!("`muster doc {module}` lists the parameters"))
    })
}

fn is_source_missing(resolved: &Resolved, args: &Map, sight: &Foresight) -> bool {
    (resolved.traits.source_file)(args).is_some_and(|(folder, name)| {
        sight.stack.renderer().find_file(folder, &name.to_string()).is_err()
    })
}
