//! Working out what decides a step's effect, for the journal to keep or to compare with.

use std::path::PathBuf;

use super::attempts::Prepared;
use super::iteration::Iteration;
use crate::journal::identity::Key;
use crate::journal::{Content, Effect, Inputs};
use crate::module::FileEffect;
use crate::playbook::Implementation;
use crate::protocol::Offer;
use crate::transport::{CONTROLLER, Target};
use crate::value::Value;

impl Iteration<'_> {
    pub(super) fn inputs(
        &self,
        prepared: &Prepared,
        target: &Target,
        environment: Option<&[(String, String)]>,
        content: Option<Content>,
    ) -> Inputs {
        let address = target.address();
        let digest = |variables: &[(String, String)]| {
            variables.iter().fold(Key::default(), |key, (name, value)| key.then(name).then(value))
        };
        Inputs {
            node: self.node(prepared).into(),
            user: target.user().map(String::from),
            check_mode: prepared.check_mode,
            environment: environment.map(digest),
            content,
            effect: effect(prepared),
            reaches_controller: address == CONTROLLER
                || prepared.resolved.traits.reaches_controller,
            triggers: self.execution.triggers(),
            address,
        }
    }

    /// The name of the host that the iteration runs on.
    pub(super) fn node<'a>(&'a self, prepared: &'a Prepared) -> &'a str {
        prepared.delegate.as_ref().unwrap_or(&self.execution.host)
    }
}

pub fn content(offers: &[Offer], listing: &Value) -> Content {
    Content {
        bytes: offers.iter().fold(Key::default(), |key, offer| key.then(&offer.sha1)),
        listing: Key::default().then_value(listing),
    }
}

fn effect(Prepared { resolved, args, .. }: &Prepared) -> Effect {
    let is_native =
        matches!(resolved.implementation, Implementation::Action(_) | Implementation::Module);
    let path = ["dest", "path", "destfile", "name"].into_iter().find_map(|name| args.get(name));
    let path = match path {
        Some(path) if is_native => PathBuf::from(path.to_string()),
        _ => return Effect::Unknown,
    };
    match (resolved.traits.file_effect)(args) {
        Some(FileEffect::Writes) => Effect::Writes(path),
        Some(FileEffect::Edits) => Effect::Edits(path),
        Some(FileEffect::SetsState) => Effect::SetsState(path),
        None => Effect::Unknown,
    }
}
