//! Handlers: who answers to a notification, and running those that are due.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use indexmap::IndexSet;

use super::batch::{Batch, Seat, Standing};
use super::execution::Outcome;
use super::steps::Place;
use crate::diagnostic::{self, Diagnostic, Result};
use crate::journal::Trigger;
use crate::playbook::{Handler, Setting, Task};
use crate::value::Value;
use crate::vars::{PlayLayers, Variables};

/// In the order in which they run.
#[derive(Default)]
pub struct Handlers(Vec<Known>);

struct Known {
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
            self.0.push(Known {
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
    fn answering(&self, notification: &str) -> Vec<usize> {
        let numbered: Vec<_> = self.0.iter().enumerate().collect();
        let by_precedence = || numbered.chunk_by(|_, (_, next)| !next.starts_list).rev().flatten();
        let named =
            by_precedence().find(|(_, known)| known.names.iter().any(|name| name == notification));
        let mut seen = HashSet::new();
        let listening = by_precedence()
            .filter(|(_, known)| known.topics.iter().any(|topic| topic == notification))
            .filter(|(_, known)| known.names.first().is_none_or(|name| seen.insert(name)));
        named.into_iter().chain(listening).map(|(index, _)| *index).collect()
    }

    fn not_found(&self, notification: &str) -> Diagnostic {
        let message = format!(
            "The requested handler '{notification}' was not found in either the main handlers list nor in the listening handlers list"
        );
        let known = self.0.iter().flat_map(|known| known.names.iter().chain(&known.topics));
        Diagnostic::new(message).suggest(notification, known)
    }

    fn warn_of_unusable(&self) {
        for known in self.0.iter().filter(|known| known.names.is_empty() && known.topics.is_empty())
        {
            if let Some(name) = &known.task.name {
                let warning = Diagnostic::new(format!("Handler '{}' is unusable", name.value));
                let hint = "a handler's name cannot use facts or inventory variables; use 'listen'";
                diagnostic::warn(warning.at(&name.position).hint(hint));
            }
        }
    }
}

impl Standing {
    fn make_due(&mut self, handlers: Vec<usize>, triggers: &[Trigger]) {
        handlers.into_iter().for_each(|index| self.due.entry(index).or_default().extend(triggers));
    }
}

impl Batch {
    pub(super) fn notify(
        &self,
        seat: Seat,
        Outcome { notifications, triggers, .. }: &Outcome,
        task: &Task,
        place: &Place,
    ) -> Result<()> {
        let state = &mut *self.state();
        for notification in IndexSet::<_>::from_iter(notifications) {
            let standing = &mut state.standings[seat];
            if let Some(earlier) = standing.notifications.get_mut(notification) {
                earlier.extend(triggers);
                continue;
            }
            state.handlers.warn_of_unusable();
            let answering = state.handlers.answering(notification);
            if answering.is_empty() {
                let written = task.context.keywords.written(Setting::Notify);
                let error = state
                    .handlers
                    .not_found(notification)
                    .at(written.map_or(&task.position, |notify| &notify.position));
                if self.run.variables().config.error_on_missing_handler {
                    return Err(error);
                }
                diagnostic::warn(error);
            } else if place.in_flush {
                standing.make_due(answering, triggers);
            } else {
                // Matched again at the flush: a role included until then may bring a better answer.
                standing.notifications.insert(notification.clone(), triggers.clone());
            }
        }
        Ok(())
    }

    /// Goes through the handlers once. One that is notified after its turn waits for the next flush.
    pub(super) fn flush_handlers<'a>(
        self: &'a Arc<Self>,
        seats: &'a [Seat],
        place: &'a Place,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let seats = self.those(seats, Standing::is_working);
            for &seat in &seats {
                let state = &mut *self.state();
                let standing = &mut state.standings[seat];
                for (notification, triggers) in std::mem::take(&mut standing.notifications) {
                    standing.make_due(state.handlers.answering(&notification), &triggers);
                }
            }
            let mut next = 0;
            while let Some((index, task)) = self.first_due(&seats, next) {
                let due = self.those(&seats, |standing| {
                    standing.is_working() && standing.due.contains_key(&index)
                });
                let take =
                    |&seat: &Seat| Some((seat, self.state().standings[seat].due.remove(&index)?));
                let triggers = Some(Arc::new(BTreeMap::from_iter(due.iter().filter_map(take))));
                let place = place.within(format!("handler {index}"));
                let place = Place { in_flush: true, triggers, ..place };
                self.task(&task, &due, &place).await?;
                next = index + 1;
            }
            self.settle(&seats);
            Ok(())
        })
    }

    fn first_due(&self, seats: &[Seat], from: usize) -> Option<(usize, Arc<Task>)> {
        let state = self.state();
        let index = *seats
            .iter()
            .filter_map(|&seat| state.standings[seat].due.range(from..).next())
            .map(|(index, _)| index)
            .min()?;
        Some((index, state.handlers.0[index].task.clone()))
    }
}
