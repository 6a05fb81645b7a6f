//! The actions of `meta`.

use super::Task;
use crate::diagnostic::{Diagnostic, Result};
use crate::loader::key_value::FREE_FORM;
use crate::playbook::Context;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Meta {
    ClearFacts,
    ClearHostErrors,
    EndBatch,
    EndHost,
    EndPlay,
    EndRole,
    FlushHandlers,
    Noop,
    RefreshInventory,
    ResetConnection,
}

const META_ACTIONS: [(&str, Meta); 10] = [
    ("clear_facts", Meta::ClearFacts),
    ("clear_host_errors", Meta::ClearHostErrors),
    ("end_batch", Meta::EndBatch),
    ("end_host", Meta::EndHost),
    ("end_play", Meta::EndPlay),
    ("end_role", Meta::EndRole),
    ("flush_handlers", Meta::FlushHandlers),
    ("noop", Meta::Noop),
    ("refresh_inventory", Meta::RefreshInventory),
    ("reset_connection", Meta::ResetConnection),
];

impl Meta {
    pub fn name(self) -> &'static str {
        META_ACTIONS.iter().find(|(_, meta)| *meta == self).map_or("", |(name, _)| name)
    }
}

impl Task {
    pub(super) fn meta(&self, outer: &Context) -> Result<Meta> {
        let word = self.arguments.written.get(FREE_FORM).map(Value::to_string).unwrap_or_default();
        let refuse = |message: String| Diagnostic::syntax(message, &self.position);
        match META_ACTIONS.iter().find(|(name, _)| *name == word) {
            Some((_, Meta::EndRole | Meta::FlushHandlers)) if outer.in_handler => {
                Err(refuse(format!("{word} cannot be used as a handler")))
            }
            Some((_, Meta::EndRole)) if outer.role().is_none() => {
                Err(refuse("cannot execute 'end_role' from outside of a role".into()))
            }
            Some((_, meta)) => Ok(*meta),
            None => Err(refuse(format!("invalid meta action requested: {word}"))
                .suggest(&word, META_ACTIONS.map(|(name, _)| name))),
        }
    }
}
