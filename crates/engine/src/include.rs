//! `include_tasks` and `include_role`: each host says what it includes, and hosts that agree run it
//! together.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use super::batch::{Batch, HostIndex};
use super::execution::{CENSORED_LABEL, Execution};
use super::iteration::{Finished, Iteration};
use super::steps::ExecutionPath;
use crate::diagnostic::{Class, Diagnostic, Result};
use crate::event::{Detail, Event, TaskInfo};
use crate::journal::identity::Key;
use crate::playbook::{Kind, Reader, RoleOptions, Step, Task};
use crate::value::{Map, Value};
use crate::vars::Layer;

/// A file that includes itself is a common way to repeat tasks; this ends one that never stops.
const MAX_INCLUDE_DEPTH: usize = 500;

pub struct Inclusion {
    what: Included,
    /// The variables of the include's loop.
    pub item: Arc<Layer>,
    pub label: Option<String>,
    /// The same wherever the project is, and whichever other hosts include it.
    pub identity: Key,
    no_log: bool,
}

enum Included {
    File { name: String, file: PathBuf },
    Role(RoleOptions),
}

/// What was read, and for whom.
pub struct Loaded {
    steps: Vec<Step>,
    hosts: Vec<HostIndex>,
    path: ExecutionPath,
}

impl Iteration<'_> {
    pub(super) fn inclusion(&self) -> Result<Finished> {
        let task = self.task();
        let render = |value: &Value| {
            let rendered = self.renderer.render_twice(value, &task.position);
            rendered.map_err(|error| error.diagnostic.at(&task.position))
        };
        let mut result = Map::new().with("changed", false);
        let what = if let Kind::IncludeRole(_) = task.kind {
            let options = render(&task.arguments.written.clone().into())?;
            result.insert("include_args", &options);
            Included::Role(RoleOptions(options.as_map().cloned().unwrap_or_default()))
        } else {
            let name = render(task.file().unwrap_or(&Value::Null))?.to_string().trim().to_owned();
            result = result.with("include", &name).with("include_args", Map::new());
            Included::File {
                file: Reader::find_included(task, &name, &self.execution.batch.play.folder),
                name,
            }
        };
        let identity = self.item.then_value(&result.clone().into());
        let (item, no_log) = (Arc::default(), self.no_log());
        let inclusions = vec![Inclusion { what, item, label: None, identity, no_log }];
        Ok(Finished { inclusions, detail: Detail::Redundant, ..Finished::new(result) })
    }
}

impl Inclusion {
    fn key(&self) -> String {
        let what = match &self.what {
            Included::File { file, .. } => file.display().to_string(),
            Included::Role(options) => Value::from(options.0.clone()).to_string(),
        };
        format!("{what}\0{}", Value::from(self.item.to_map()))
    }
}

impl Batch {
    /// Reads all that a task includes before any of it runs. Hosts whose file or role is missing
    /// fail, and are added to `failed`.
    pub(super) fn load_inclusions(
        self: &Arc<Self>,
        task: &Arc<Task>,
        info: &Arc<TaskInfo>,
        inclusions: Vec<(HostIndex, Inclusion)>,
        path: &ExecutionPath,
        failed: &mut Vec<HostIndex>,
    ) -> Result<Vec<Loaded>> {
        let (mut loaded, layers) = (Vec::new(), self.layers());
        for (inclusion, hosts) in grouped(inclusions) {
            let mut path = path.within(task.identity.then(inclusion.identity));
            path.include_depth += 1;
            let mut reader = Reader::new(&self.run.project, &self.play.folder, (*layers).clone());
            let is_fatal =
                matches!(&inclusion.what, Included::Role(options) if !options.is_rescuable());
            let (what, steps) = match (&task.kind, inclusion.what) {
                _ if path.include_depth > MAX_INCLUDE_DEPTH => {
                    let message = format!("includes nest more than {MAX_INCLUDE_DEPTH} deep");
                    return Err(Diagnostic::new(message)
                        .at(&task.position)
                        .hint("does a file or role include itself without end?"));
                }
                (Kind::IncludeTasks(include), Included::File { name, file }) => (
                    file.display().to_string(),
                    reader.include_tasks(task, include, &name, &file, &inclusion.item),
                ),
                (Kind::IncludeRole(include), Included::Role(options)) => {
                    (options.name(), reader.role_by_task(task, include, options, &inclusion.item))
                }
                _ => continue,
            };
            let names = self.names(&hosts);
            match steps {
                Err(error) if is_fatal || error.class == Class::Syntax => {
                    return Err(Diagnostic { class: Class::Syntax, ..error });
                }
                Err(error) => {
                    let failure = failure_to_include(error, inclusion.no_log);
                    for &host in &hosts {
                        self.execution(task, info, host, &path, false).fail_to_include(&failure);
                    }
                    failed.extend(hosts);
                }
                Ok(mut steps) => {
                    self.absorb(&reader.found);
                    if !path.in_flush {
                        let stack = self.run.variables().stack(
                            &self.layers(),
                            &task.context.layers,
                            None,
                        )?;
                        steps = self
                            .run
                            .tags
                            .select(&steps, &stack.with(&inclusion.item).into_renderer())?;
                    }
                    for name in &names {
                        self.run.stats.lock().of(name).ok += 1;
                    }
                    self.run.operator.tell(&Event::Included {
                        task: info,
                        what: if inclusion.no_log { CENSORED_LABEL } else { &what },
                        hosts: &names,
                        label: inclusion.label.as_deref(),
                    });
                    loaded.push(Loaded { steps, hosts, path });
                }
            }
        }
        Ok(loaded)
    }

    pub(super) async fn run_inclusions(self: &Arc<Self>, inclusions: Vec<Loaded>) -> Result<()> {
        for Loaded { steps, hosts, path } in inclusions {
            self.steps(&steps, &hosts, &path).await?;
            self.pass_section(&hosts);
        }
        Ok(())
    }
}

fn failure_to_include(cause: Diagnostic, no_log: bool) -> Finished {
    let cause = cause.redacted();
    let result = Map::new().with("changed", false).with("failed", true);
    let result = result.with("reason", &cause.message);
    Finished { cause: Some(cause), no_log, ..Finished::new(result) }
}

impl Execution {
    fn fail_to_include(&self, failure: &Finished) {
        let run = &self.batch.run;
        run.stats.lock().of(&self.host).failed += 1;
        self.report(failure, |report| run.operator.tell(&Event::HostFinished(report)));
        self.batch.fail(&self.task, self.host_index, failure.result.clone(), None, &self.path);
    }
}

/// In order of first mention. A host that includes the same thing twice runs it twice.
fn grouped(inclusions: Vec<(HostIndex, Inclusion)>) -> Vec<(Inclusion, Vec<HostIndex>)> {
    let mut groups: Vec<(Inclusion, Vec<HostIndex>)> = Vec::new();
    let mut by_key: HashMap<String, Vec<usize>> = HashMap::new();
    for (host, inclusion) in inclusions {
        let alike = by_key.entry(inclusion.key()).or_default();
        // Hosts come in order, so one that is in a group is its last.
        match alike.iter().find(|&&group| groups[group].1.last() != Some(&host)) {
            Some(&group) => {
                groups[group].0.no_log |= inclusion.no_log;
                groups[group].1.push(host);
            }
            None => {
                alike.push(groups.len());
                groups.push((inclusion, vec![host]));
            }
        }
    }
    groups
}
