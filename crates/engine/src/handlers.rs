//! Handlers: who answers to a notification, and running those that are due.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use indexmap::{IndexMap, IndexSet};

use super::batch::{Batch, HostIndex};
use super::description;
use super::execution::Outcome;
use super::host_state::HostState;
use super::steps::ExecutionPath;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::event::Event;
use crate::journal::Trigger;
use crate::playbook::{Handler, Setting, Task};
use crate::value::{Text, Value};
use crate::vars::{PlayLayers, Variables};

pub struct Handlers {
    /// In the order in which they run.
    all: Vec<NamedHandler>,
    /// The indices of those that have each name or topic.
    by_notification: HashMap<String, Vec<usize>>,
    /// The indices of those that have neither.
    unusable: Vec<usize>,
    /// By [`HostIndex`].
    queues: Vec<HandlerQueue>,
}

/// What one host is to run at the next flush, and which steps asked for it.
#[derive(Clone, Default)]
struct HandlerQueue {
    /// Names and topics, which the flush matches with handlers.
    notifications: IndexMap<Text, Vec<Trigger>>,
    /// Handlers that have been matched, by their index.
    due: BTreeMap<usize, Vec<Trigger>>,
}

struct NamedHandler {
    task: Arc<Task>,
    /// The number of the play's or role's list that it is in.
    list: usize,
    /// Its own name first, then with its role's. Empty if it has none.
    names: Vec<String>,
    topics: Vec<String>,
}

impl Handlers {
    pub fn for_hosts(count: usize) -> Self {
        let (all, by_notification, unusable) = Default::default();
        Self { all, by_notification, unusable, queues: vec![HandlerQueue::default(); count] }
    }

    pub fn add_notification(&mut self, host: HostIndex, notification: Text, trigger: Trigger) {
        self.queues[host].notifications.entry(notification).or_default().push(trigger);
    }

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
            let handler = NamedHandler {
                task: task.clone(),
                list: self.all.last().map_or(0, |last| last.list) + usize::from(*starts_list),
                names: name.iter().flat_map(|name| task.with_role_names(name)).collect(),
                topics: task
                    .listen
                    .iter()
                    .flat_map(|topic| task.with_role_names(&topic.value))
                    .collect(),
            };
            let index = self.all.len();
            for notification in HashSet::<_>::from_iter(handler.names.iter().chain(&handler.topics))
            {
                self.by_notification.entry(notification.clone()).or_default().push(index);
            }
            if handler.names.is_empty() && handler.topics.is_empty() {
                self.unusable.push(index);
            }
            self.all.push(handler);
        }
    }

    /// The handler of that name, and all that listen to it. Of two handlers with the same name,
    /// only the one that Ansible prefers counts: the first in the list that was read last.
    fn matching(&self, notification: &str) -> Vec<usize> {
        let mut indices = self.by_notification.get(notification).cloned().unwrap_or_default();
        indices.sort_by_key(|&index| Reverse(self.all[index].list));
        let by_precedence = || indices.iter().map(|&index| (index, &self.all[index]));
        let named = by_precedence()
            .find(|(_, handler)| handler.names.iter().any(|name| name == notification));
        let mut seen = HashSet::new();
        let listening = by_precedence()
            .filter(|(_, handler)| handler.topics.iter().any(|topic| topic == notification))
            .filter(|(_, handler)| handler.names.first().is_none_or(|name| seen.insert(name)));
        named.into_iter().chain(listening).map(|(index, _)| index).collect()
    }

    fn not_found(&self, notification: &str) -> Diagnostic {
        let message = format!(
            "The requested handler '{notification}' was not found in either the main handlers list nor in the listening handlers list"
        );
        let names = self.all.iter().flat_map(|handler| handler.names.iter().chain(&handler.topics));
        Diagnostic::new(message).suggest(notification, names)
    }

    fn warn_of_unusable(&self) {
        for handler in self.unusable.iter().map(|&index| &self.all[index]) {
            if let Some(name) = &handler.task.name {
                let warning = Diagnostic::new(format!("Handler '{}' is unusable", name.value));
                let hint = "a handler's name cannot use facts or inventory variables; use 'listen'";
                diagnostic::warn(warning.at(&name.position).hint(hint));
            }
        }
    }
}

impl HandlerQueue {
    fn make_due(&mut self, handlers: Vec<usize>, triggers: &[Trigger]) {
        for index in handlers {
            self.due.entry(index).or_default().extend(triggers);
        }
    }
}

impl Batch {
    pub(super) fn notify(
        &self,
        host: HostIndex,
        Outcome { notifications, triggers, .. }: &Outcome,
        task: &Task,
        path: &ExecutionPath,
    ) -> Result<()> {
        let handlers = &mut self.state().handlers;
        for notification in IndexSet::<_>::from_iter(notifications) {
            if let Some(earlier) = handlers.queues[host].notifications.get_mut(notification) {
                earlier.extend(triggers);
                continue;
            }
            handlers.warn_of_unusable();
            let matching = handlers.matching(notification);
            if matching.is_empty() {
                let written = task.context.keywords.written(Setting::Notify);
                let error = handlers
                    .not_found(notification)
                    .at(written.map_or(&task.position, |notify| &notify.position));
                if self.run.variables().config.error_on_missing_handler {
                    return Err(error);
                }
                diagnostic::warn(error);
            } else if path.in_flush {
                handlers.queues[host].make_due(matching, triggers);
            } else {
                // Matched again at the flush: a role included until then may bring a better match.
                handlers.queues[host].notifications.insert(notification.clone(), triggers.clone());
            }
        }
        Ok(())
    }

    /// Goes through the handlers once. One that is notified when the flush has already passed it
    /// waits for the next flush.
    pub(super) fn flush_handlers<'a>(
        self: &'a Arc<Self>,
        hosts: &'a [HostIndex],
        path: &'a ExecutionPath,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let hosts = self.hosts_where(hosts, HostState::is_working);
            for &host in &hosts {
                let handlers = &mut self.state().handlers;
                let notifications = std::mem::take(&mut handlers.queues[host].notifications);
                for (notification, triggers) in notifications {
                    let matching = handlers.matching(&notification);
                    handlers.queues[host].make_due(matching, &triggers);
                }
            }
            let mut next = 0;
            while let Some((index, task)) = self.first_due(&hosts, next) {
                let mut triggers = BTreeMap::new();
                let mut due = Vec::new();
                for host in self.hosts_where(&hosts, HostState::is_working) {
                    if let Some(causes) = self.state().handlers.queues[host].due.remove(&index) {
                        triggers.insert(host, causes);
                        due.push(host);
                    }
                }
                let describe =
                    &|| description::of_task(&self.run, &task, task.written_name(), true);
                for &host in &due {
                    self.run
                        .operator
                        .tell(&Event::Notified { describe, host: &self.host_names[host] });
                }
                let triggers = Some(Arc::new(triggers));
                let path = path.within(format!("handler {index}"));
                let path = ExecutionPath { in_flush: true, triggers, ..path };
                self.task(&task, &due, &path).await?;
                next = index + 1;
            }
            self.pass_section(&hosts);
            Ok(())
        })
    }

    fn first_due(&self, hosts: &[HostIndex], from: usize) -> Option<(usize, Arc<Task>)> {
        let handlers = &self.state().handlers;
        let index = *hosts
            .iter()
            .filter_map(|&host| handlers.queues[host].due.range(from..).next())
            .map(|(index, _)| index)
            .min()?;
        Some((index, handlers.all[index].task.clone()))
    }
}
