//! The filters and variables that a task's templates use, and those that their values use.

use std::collections::{HashMap, HashSet};

use super::Checker;
use crate::bridge::Kind;
use crate::diagnostic::Diagnostic;
use crate::playbook::embedded;
use crate::template::{self, Need, Provider, Renderer, Survey, Use};
use crate::value::{Text, Value};
use crate::vars::{Definition, Stack};

/// Shorter names are all close to one another.
const SHORTEST_SUSPECT: usize = 5;

#[derive(Default)]
pub struct Seen {
    /// Values of variables by their address, and kept so that it stays theirs.
    values: HashMap<(usize, Need), Value>,
    providers: HashMap<(Kind, Text), Provider>,
    /// Names that some template can do without. They are meant to be undefined at times.
    optional: HashSet<Text>,
    suspects: Vec<(Text, Diagnostic)>,
}

/// Where templates are looked at.
pub struct TemplateScope {
    pub stack: Stack,
    pub renderer: Renderer,
    pub title: String,
}

impl Checker<'_> {
    /// `need` is how surely a run renders what was surveyed.
    pub(super) fn examine(
        &mut self,
        scope: &TemplateScope,
        survey: template::Result<Survey>,
        need: Need,
    ) {
        self.examine_through(scope, survey, need, &mut Vec::new());
    }

    fn examine_through(
        &mut self,
        scope: &TemplateScope,
        survey: template::Result<Survey>,
        need: Need,
        chain: &mut Vec<Text>,
    ) {
        let Survey { variables, plugins } = match survey {
            Ok(survey) => survey,
            Err(error) => return self.findings.errors.extend([error.diagnostic]),
        };
        for (kind, usage) in plugins {
            self.plugin(scope, kind, &Use { need: usage.need.min(need), ..usage });
        }
        for usage in variables {
            if usage.need == Need::Optional {
                self.seen.optional.insert(usage.name.clone());
            }
            self.variable(scope, &Use { need: usage.need.min(need), ..usage }, chain);
        }
    }

    pub(super) fn plugin(
        &mut self,
        scope: &TemplateScope,
        kind: Kind,
        Use { name, position, need }: &Use,
    ) {
        let known = self.seen.providers.entry((kind, name.clone()));
        let findings = &mut self.findings;
        match known.or_insert_with(|| scope.renderer.provider(kind, name)) {
            Provider::Native => {}
            Provider::Bridge => {
                let places = findings.bridged.entry(format!("the {} '{name}'", kind.word()));
                places.or_default().insert((position.clone(), scope.title.clone()));
            }
            Provider::Misspelt(error) => drop(findings.errors.insert(error.clone().at(position))),
            Provider::Lacking(lack) => {
                findings.add(lack.clone().at(position), *need == Need::Always)
            }
        }
    }

    fn variable(&mut self, scope: &TemplateScope, usage: &Use, chain: &mut Vec<Text>) {
        let name = &usage.name;
        if !self.names.has(name) {
            return self.undefined(usage, chain);
        }
        let is_settled = self.names.setters(name).is_empty();
        if usage.need == Need::Always && chain.contains(name) && is_settled {
            let names: Vec<_> = chain.iter().chain([name]).map(Text::as_str).collect();
            let message = format!("the value of '{name}' needs itself: {}", names.join(" -> "));
            let hint =
                "a definition cannot use the one that it beats; give one of them another name";
            self.findings.errors.insert(Diagnostic::new(message).at(&usage.position).hint(hint));
        }
        let winner = scope.stack.layers().iter().rev().find_map(|layer| layer.get(name));
        let need = if is_settled { usage.need } else { usage.need.min(Need::Sometimes) };
        let others = self.names.templates_elsewhere(name).iter();
        let definitions: Vec<(Definition, Need)> = (winner.map(|it| (it, need)).into_iter())
            .chain(others.map(|it| (it, need.min(Need::Sometimes))))
            .filter_map(|(definition, need)| {
                let key = (definition.value.address()?, need);
                let is_new = self.seen.values.insert(key, definition.value.clone()).is_none();
                is_new.then(|| (definition.clone(), need))
            })
            .collect();
        chain.push(name.clone());
        for (Definition { value, position, .. }, need) in definitions {
            // Of a list or a mapping, a task may use only a part.
            let need = if value.as_text().is_some() { need } else { need.min(Need::Sometimes) };
            let survey =
                scope.renderer.survey(&value, position.as_ref().unwrap_or(&usage.position));
            self.examine_through(scope, survey, need, chain);
            if matches!(value, Value::Vault(_))
                && let Err(error) = scope.renderer.render(&value)
            {
                self.findings.add(error.diagnostic, need == Need::Always);
            }
        }
        chain.pop();
    }

    fn undefined(&mut self, Use { name, position, need }: &Use, chain: &[Text]) {
        let is_suspect =
            || name.len() >= SHORTEST_SUSPECT && self.names.all().any(|it| is_slip(name, it));
        if *need == Need::Optional || *need == Need::Sometimes && !is_suspect() {
            return;
        }
        // The argument specs of muster's own roles say what the user must define.
        if embedded::holds(&position.file) {
            return;
        }
        let mut message = format!("nothing defines '{name}'");
        if !chain.is_empty() {
            let names: Vec<_> = chain.iter().map(Text::as_str).collect();
            message += &format!(", in the value of {}", names.join(" -> "));
        }
        let mut problem = Diagnostic::new(message).at(position).suggest(name, self.names.all());
        if *need == Need::Always {
            problem
                .hint
                .get_or_insert_with(|| format!("set it in the inventory, or with -e {name}=…"));
            self.findings.add(problem, !self.names.is_open);
        } else {
            self.seen.suspects.push((name.clone(), problem));
        }
    }

    /// Under a condition, an undefined variable is most often a setting that the user may give. It
    /// is reported if it is one slip away from a known name, and no template tests for it.
    pub(super) fn report_suspects(&mut self) {
        let Seen { suspects, optional, .. } = &mut self.seen;
        let untested = suspects.drain(..).filter(|(name, _)| !optional.contains(name));
        self.findings.warnings.extend(untested.map(|(_, problem)| problem));
    }
}

fn is_slip(name: &str, known: &str) -> bool {
    name.len().abs_diff(known.len()) <= 1 && strsim::damerau_levenshtein(name, known) == 1
}
