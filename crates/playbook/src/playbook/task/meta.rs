//! The actions of `meta`.

use super::Task;
use crate::diagnostic::{Class, Diagnostic, Result};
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
    /// It stops the run if it is reached.
    Invalid,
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
        let word = self.meta_word();
        let refuse = |message: &str| Err(Diagnostic::syntax(message, &self.position));
        match META_ACTIONS.iter().find(|(name, _)| *name == word) {
            Some((_, Meta::EndRole)) if outer.in_handler => {
                refuse("Cannot execute 'end_role' from a handler")
            }
            Some((_, Meta::EndRole)) if outer.role().is_none() => {
                refuse("Cannot execute 'end_role' from outside of a role")
            }
            Some((_, meta)) => Ok(*meta),
            None if self.may_be_passed_over() => Ok(Meta::Invalid),
            None => Err(Diagnostic { class: Class::Syntax, ..self.invalid_meta() }),
        }
    }

    /// Why a run that comes to this `meta` task stops. Ansible does not mind it until then.
    pub fn meta_refusal(&self, meta: Meta, in_handler: bool) -> Option<Diagnostic> {
        match meta {
            Meta::FlushHandlers if in_handler => Some(
                Diagnostic::new("flush_handlers cannot be used as a handler").at(&self.position),
            ),
            Meta::Invalid => Some(self.invalid_meta()),
            _ => None,
        }
    }

    fn may_be_passed_over(&self) -> bool {
        let Context { keywords, in_handler, .. } = &self.context;
        *in_handler || !keywords.tags.is_empty()
    }

    fn invalid_meta(&self) -> Diagnostic {
        let word = self.meta_word();
        let error = Diagnostic::new(format!("invalid meta action requested: {word}"));
        error.at(&self.position).suggest(&word, META_ACTIONS.map(|(name, _)| name))
    }

    fn meta_word(&self) -> String {
        self.arguments.written.get(FREE_FORM).map(Value::to_string).unwrap_or_default()
    }
}
