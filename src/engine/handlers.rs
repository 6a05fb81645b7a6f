//! Handlers: who answers to a notification, and running those that are due.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use indexmap::IndexSet;

use super::batch::{Batch, HostIndex, HostState};
use super::execution::Outcome;
use super::steps::ExecutionPath;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::journal::Trigger;
use crate::playbook::{Handler, Setting, Task};
use crate::value::Value;
use crate::vars::{PlayLayers, Variables};

/// In the order in which they run.
#[derive(Default)]
pub struct Handlers(Vec<NamedHandler>);

struct NamedHandler {
    task: Arc<Task>,
    starts_list: bool,
    /// Its own name first, then with its role's. Empty if it has none.
    names: Vec<String>,
    topics: Vec<String>,
}

impl Handlers {
    /// Names are rendered once, without any host's variables.
    pub fn add(&mut self, handlers: &[Handler], layers: &PlayLayers, variables: &Arc<Variables>) {
        for Handler { task, starts_list } in handlers {
            let name = task.name.as_ref().and_then(|name| match &name.value {
                Value::Template(_) => {
                    let stack = variables.stack(layers, &task.context.layers, None).ok()?;
                    name.render(&stack.into_renderer()).ok()
                }
                plain => Some(plain.clone()),
            });
            self.0.push(NamedHandler {
                task: task.clone(),
                starts_list: *starts_list,
                names: name.iter().flat_map(|name| task.with_role_names(name)).collect(),
                topics: task
                    .listen
                    .iter()
                    .flat_map(|topic| task.with_role_names(&topic.value))
                    .collect(),
            });
        }
    }

    /// One handler of that name, and every listener; of two with one name, only the winner.
    fn matching(&self, notification: &str) -> Vec<usize> {
        let numbered: Vec<_> = self.0.iter().enumerate().collect();
        let by_precedence = || numbered.chunk_by(|_, (_, next)| !next.starts_list).rev().flatten();
        let named = by_precedence()
            .find(|(_, handler)| handler.names.iter().any(|name| name == notification));
        let mut seen = HashSet::new();
        let listening = by_precedence()
            .filter(|(_, handler)| handler.topics.iter().any(|topic| topic == notification))
            .filter(|(_, handler)| handler.names.first().is_none_or(|name| seen.insert(name)));
        named.into_iter().chain(listening).map(|(index, _)| *index).collect()
    }

    fn not_found(&self, notification: &str) -> Diagnostic {
        let message = format!(
            "The requested handler '{notification}' was not found in either the main handlers list nor in the listening handlers list"
        );
        let names = self.0.iter().flat_map(|handler| handler.names.iter().chain(&handler.topics));
        Diagnostic::new(message).suggest(notification, names)
    }

    fn warn_of_unusable(&self) {
        for handler in
            self.0.iter().filter(|handler| handler.names.is_empty() && handler.topics.is_empty())
        {
            if let Some(name) = &handler.task.name {
                let warning = Diagnostic::new(format!("Handler '{}' is unusable", name.value));
                let hint = "a handler's name cannot use facts or inventory variables; use 'listen'";
                diagnostic::warn(warning.at(&name.position).hint(hint));
            }
        }
    }
}

impl HostState {
    fn make_due(&mut self, handlers: Vec<usize>, triggers: &[Trigger]) {
        handlers.into_iter().for_each(|index| self.due.entry(index).or_default().extend(triggers));
    }
}

impl Batch {
    pub(super) fn notify(
        &self,
        host_index: HostIndex,
        Outcome { notifications, triggers, .. }: &Outcome,
        task: &Task,
        path: &ExecutionPath,
    ) -> Result<()> {
        let state = &mut *self.state();
        for notification in IndexSet::<_>::from_iter(notifications) {
            let host_state = &mut state.host_states[host_index];
            if let Some(earlier) = host_state.notifications.get_mut(notification) {
                earlier.extend(triggers);
                continue;
            }
            state.handlers.warn_of_unusable();
            let matching = state.handlers.matching(notification);
            if matching.is_empty() {
                let written = task.context.keywords.written(Setting::Notify);
                let error = state
                    .handlers
                    .not_found(notification)
                    .at(written.map_or(&task.position, |notify| &notify.position));
                if self.run.variables().config.error_on_missing_handler {
                    return Err(error);
                }
                diagnostic::warn(error);
            } else if path.in_flush {
                host_state.make_due(matching, triggers);
            } else {
                // Matched again at the flush: a role included until then may bring a better answer.
                host_state.notifications.insert(notification.clone(), triggers.clone());
            }
        }
        Ok(())
    }

    /// Goes through the handlers once. One that is notified after its turn waits for the next
    /// flush.
    pub(super) fn flush_handlers<'a>(
        self: &'a Arc<Self>,
        host_indices: &'a [HostIndex],
        path: &'a ExecutionPath,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let host_indices = self.hosts_where(host_indices, HostState::is_working);
            for &host_index in &host_indices {
                let state = &mut *self.state();
                let host_state = &mut state.host_states[host_index];
                for (notification, triggers) in std::mem::take(&mut host_state.notifications) {
                    host_state.make_due(state.handlers.matching(&notification), &triggers);
                }
            }
            let mut next = 0;
            while let Some((index, task)) = self.first_due(&host_indices, next) {
                let due = self.hosts_where(&host_indices, |host_state| {
                    host_state.is_working() && host_state.due.contains_key(&index)
                });
                let take = |&host_index: &HostIndex| {
                    Some((host_index, self.state().host_states[host_index].due.remove(&index)?))
                };
                let triggers = Some(Arc::new(BTreeMap::from_iter(due.iter().filter_map(take))));
                let path = path.within(format!("handler {index}"));
                let path = ExecutionPath { in_flush: true, triggers, ..path };
                self.task(&task, &due, &path).await?;
                next = index + 1;
            }
            self.settle(&host_indices);
            Ok(())
        })
    }

    fn first_due(&self, host_indices: &[HostIndex], from: usize) -> Option<(usize, Arc<Task>)> {
        let state = self.state();
        let index = *host_indices
            .iter()
            .filter_map(|&host_index| state.host_states[host_index].due.range(from..).next())
            .map(|(index, _)| index)
            .min()?;
        Some((index, state.handlers.0[index].task.clone()))
    }
}
