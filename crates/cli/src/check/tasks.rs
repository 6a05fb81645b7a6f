//! The checks of one play's keywords, and of one task.

use super::Checker;
use super::findings::HIDDEN;
use super::includes::not_found;
use super::reach::{Prospect, Reach};
use super::templates::TemplateScope;
use super::walk::{PlayWalk, Unreadable, Visit};
use crate::action::Catalog;
use crate::bridge::Kind as PluginKind;
use crate::diagnostic::{Diagnostic, Reason};
use crate::engine::{ConnectionKind, Strategy};
use crate::inventory::Mismatch;
use crate::module::Traits;
use crate::playbook::{Implementation, Kind, Located, Resolved, Setting, Task, embedded};
use crate::template::{FileOptions, Need, Use};
use crate::transport::become_method;
use crate::value::{Map, Position, Value};

impl Checker<'_> {
    pub(super) fn play(&mut self, walk: &PlayWalk, may_have_new_groups: bool) {
        let mismatch = self.project.variables.inventory().mismatch();
        if let Some(unmatched) = &walk.unmatched
            && mismatch != Mismatch::Ignore
            && (!may_have_new_groups || unmatched.hint.is_some())
        {
            self.findings
                .add(unmatched.clone(), mismatch == Mismatch::Error && !may_have_new_groups);
        }
        let (play, config) = (walk.play, &self.project.variables.config);
        let (strategy, position) = match &play.strategy {
            Some(written) => (written.value.clone(), &written.position),
            None => (config.strategy.as_str().into(), &play.position),
        };
        if let Value::Str(name) = strategy {
            self.findings.errors.extend(Strategy::named(&name).err().map(|it| it.at(position)));
        }
        for host in &walk.hosts {
            let Some(stack) = walk.stack(&walk.layers, &play.gathering, Some(host)) else {
                continue;
            };
            for (name, setting, configured) in [
                ("ansible_connection", Setting::Connection, &config.transport),
                ("ansible_become_method", Setting::BecomeMethod, &config.become_method),
            ] {
                match stack.layers().iter().rev().find_map(|layer| layer.get(name)) {
                    Some(it) => self.way_in(setting, &it.value, it.position.as_ref(), true),
                    None => self.way_in(setting, &configured.as_str().into(), None, false),
                }
            }
        }
    }

    /// A connection or a become method that muster lacks. The latter matters only with `become`.
    fn way_in(&mut self, setting: Setting, value: &Value, place: Option<&Position>, is_used: bool) {
        let Value::Str(name) = value else { return };
        let (problem, is_used) = match setting {
            Setting::Connection => (ConnectionKind::named(name).err(), is_used),
            _ => (become_method(name).err().map(Diagnostic::new), false),
        };
        if let Some(problem) = problem {
            self.findings.add(Diagnostic { position: place.cloned(), ..problem }, is_used);
        }
    }

    pub(super) fn visit(&mut self, walk: &PlayWalk, visit: &Visit, prospect: &Prospect) {
        let earlier = self.findings.errors.len();
        self.task(walk, visit, prospect);
        if prospect.runs == Reach::Never && prospect.failure.is_none() {
            let harmless = self.findings.errors.split_off(earlier);
            self.findings.warnings.extend(harmless);
        }
        let shown = |problem: Diagnostic| match walk.may_have_no_log(&visit.task) {
            true => Diagnostic { message: HIDDEN.into(), hint: None, ..problem },
            false => problem,
        };
        if let Some(failure) =
            prospect.failure.clone().filter(|_| self.findings.errors.len() == earlier)
        {
            self.findings.add_certain(shown(failure));
        }
        for (mut problem, is_error) in prospect.wrong_values.iter().cloned() {
            // The line of the value would be shown.
            problem.position.take_if(|_| walk.may_have_no_log(&visit.task));
            match embedded::holds(&visit.task.position.file) {
                // muster's own tasks supply no setting, and are not the user's to mend.
                true if problem.position.is_none() => self.findings.add(shown(problem), true),
                _ => self.findings.add(shown(problem.at(&visit.task.position)), is_error),
            }
        }
        for Unreadable { target, problem, counts_from } in &visit.unreadable {
            self.findings.add(problem.clone(), prospect.reads(target) >= *counts_from);
        }
        self.tags(walk, visit, prospect);
    }

    fn tags(&mut self, walk: &PlayWalk, visit: &Visit, prospect: &Prospect) {
        let Some(error) = &visit.tag_error else { return };
        let setters = error.undefined_name.iter().flat_map(|name| self.names.setters(name));
        if setters.into_iter().any(|setter| matches!(setter.how, "loop" | "vars_prompt")) {
            return;
        }
        let mut problem = error.diagnostic.clone().at(&visit.task.position);
        problem
            .hint
            .get_or_insert_with(|| "a tag cannot use a host's variables, or its task's own".into());
        self.findings.add(problem, prospect.is_read > Reach::Never && !walk.hosts.is_empty());
    }

    fn task(&mut self, walk: &PlayWalk, visit: &Visit, prospect: &Prospect) {
        let task = &*visit.task;
        self.findings.tasks.insert(task.position.clone());
        let Some(stack) = walk.stack(&visit.layers, task, prospect.host.as_ref()) else { return };
        let title = task.written_name().unwrap_or(&task.action.value).to_string();
        let scope = &TemplateScope { renderer: stack.renderer(), stack, title };
        let runs = prospect.runs == Reach::Surely;
        self.keywords(scope, task, prospect.arrives == Reach::Surely);
        if let Kind::Meta(meta) = task.kind
            && let Some(refusal) = task.meta_refusal(meta, task.context.in_handler)
        {
            self.findings.add(refusal, runs);
        }
        self.notifications(walk, task);
        for setting in [Setting::Connection, Setting::BecomeMethod] {
            if let Some(Located { value, position }) = task.context.keywords.written(setting) {
                self.way_in(setting, value, Some(position), runs);
            }
        }
        let resolved = if let Kind::Run(resolved) = &task.kind { Some(resolved) } else { None };
        self.arguments(scope, task, resolved.map_or(&Traits::NONE, |it| it.traits), need_if(runs));
        if let Some(resolved) = resolved {
            self.module(scope, task, resolved, prospect.runs);
            self.source_files(scope, walk, visit, resolved, runs);
        }
    }

    fn keywords(&mut self, scope: &TemplateScope, task: &Task, is_reached: bool) {
        let keywords = &task.context.keywords;
        let looping = task.looping.as_ref();
        for (index, condition) in keywords.when.iter().enumerate() {
            let is_first = is_reached && index == 0 && looping.is_none();
            self.condition(scope, &condition.value, &condition.position, need_if(is_first));
        }
        let verdicts = task.changed_when.iter().chain(&task.failed_when).chain(&task.until);
        for condition in verdicts.chain(looping.iter().flat_map(|it| &it.break_when)) {
            self.condition(scope, &condition.value, &condition.position, Need::Sometimes);
        }
        if let Some(looping) = looping {
            let Located { value, position } = &looping.items;
            let need = need_if(is_reached && keywords.when.is_empty());
            let is_tolerant = looping.lookup.as_ref().is_some_and(|it| it.ends_with("first_found"));
            let survey = scope.renderer.survey(value, position);
            self.examine(scope, survey, if is_tolerant { Need::Optional } else { need });
            if let Some(lookup) = &looping.lookup {
                let usage = Use { name: lookup.as_str().into(), position: position.clone(), need };
                self.plugin(scope, PluginKind::Lookup, &usage);
            }
        }
        let own = [&task.retries, &task.delay, &task.time_limit, &task.poll].into_iter().flatten();
        let label = looping.and_then(|it| it.label.as_ref());
        for Located { value, position } in own.chain(label).chain(keywords.all_written()) {
            self.examine(scope, scope.renderer.survey(value, position), Need::Sometimes);
        }
    }

    fn condition(&mut self, scope: &TemplateScope, value: &Value, position: &Position, need: Need) {
        self.examine(scope, scope.renderer.survey_condition(value, position), need);
    }

    fn arguments(&mut self, scope: &TemplateScope, task: &Task, traits: &Traits, need: Need) {
        let position = &task.position;
        for (name, value) in task.arguments.written.iter() {
            match name.as_str() {
                Some(name) if traits.conditions == Some(name) => {
                    for (index, condition) in value.one_or_many().iter().enumerate() {
                        let need = need.min(need_if(index == 0));
                        self.condition(scope, condition, position, need);
                    }
                }
                // It says so itself if the variable is undefined.
                Some(name) if traits.expression == Some(name) => {
                    self.condition(scope, value, position, Need::Sometimes)
                }
                _ => self.examine(scope, scope.renderer.survey(value, position), need),
            }
        }
        for Located { value, position } in task.arguments.indirect.iter().chain([&task.action]) {
            self.examine(scope, scope.renderer.survey(value, position), need);
        }
    }

    fn module(&mut self, scope: &TemplateScope, task: &Task, resolved: &Resolved, reach: Reach) {
        let runs = reach == Reach::Surely;
        match &resolved.implementation {
            // Installing something mends the others. This one has no remedy when a run comes to it.
            Implementation::Unavailable(lack) if lack.reason == Some(Reason::UnsupportedTask) => {
                self.findings.add(lack.clone(), reach >= Reach::Maybe)
            }
            Implementation::Unavailable(lack) => self.findings.add(lack.clone(), runs),
            Implementation::Bridged(module) if module.is_python() => {
                let needer = format!("the module '{}'", resolved.name);
                if let Err(lack) = self.project.bridge().require(&needer) {
                    self.findings.add(lack.at(&task.position), runs);
                }
                let places = self.findings.bridged.entry(needer).or_default();
                places.insert((task.position.clone(), scope.title.clone()));
            }
            Implementation::Bridged(_) => {}
            Implementation::Plugin(plugin) => {
                if let Err(lack) = plugin.load(self.project.bridge()) {
                    self.findings.add(lack.at(&task.position), runs);
                }
                let places = self.findings.bridged.entry(plugin.title()).or_default();
                places.insert((task.position.clone(), scope.title.clone()));
            }
            Implementation::Action(_) | Implementation::Module => {
                self.findings.errors.extend(wrong_parameters(self.project.catalog, task, resolved));
            }
        }
    }

    fn source_files(
        &mut self,
        scope: &TemplateScope,
        walk: &PlayWalk,
        visit: &Visit,
        resolved: &Resolved,
        runs: bool,
    ) {
        let (task, arguments) = (&*visit.task, &visit.task.arguments.written);
        let Some((folder, written)) = (resolved.traits.source_file)(arguments) else { return };
        let is_fixed = !written.contents().unrendered;
        let runs = runs && is_fixed;
        let names = walk.renderings(&visit.layers, task, written).unwrap_or_default();
        for name in
            names.iter().filter(|name| name.is_truthy() && !name.is_omit()).map(Value::to_string)
        {
            match scope.renderer.find_file(folder, name.trim()) {
                Ok(path) if folder == "templates" && (is_fixed || path.is_file()) => {
                    let survey = scope.renderer.survey_file(&path, &delimiters(arguments));
                    self.examine(scope, survey, need_if(runs));
                    self.findings.templates.insert(path);
                }
                // An earlier task may make it, or a run may set the variables otherwise.
                Err(_) if is_fixed && !name.starts_with(['/', '~']) => {
                    self.findings.add(not_found(folder, &name, task), runs && folder != "files");
                }
                _ => {}
            }
        }
    }

    fn notifications(&mut self, walk: &PlayWalk, task: &Task) {
        let Some(notify) = task.context.keywords.written(Setting::Notify) else { return };
        let handlers = walk.visits.iter().map(|it| &it.task).filter(|it| it.context.in_handler);
        let (mut known, mut has_unknown) = (Vec::new(), !walk.unfollowed.is_empty());
        for handler in handlers {
            for Located { value, .. } in handler.name.iter().chain(&handler.listen) {
                let rendered = walk.renderings(&walk.layers, handler, value);
                has_unknown |= rendered.is_none();
                known.extend(rendered.iter().flatten().flat_map(|it| handler.with_role_names(it)));
            }
        }
        let is_fatal = self.project.variables.config.error_on_missing_handler;
        for name in notify.value.one_or_many() {
            if let Value::Str(name) = name
                && !known.iter().any(|known| **known == **name)
            {
                let problem = Diagnostic::new(format!("no handler answers to '{name}'"));
                let is_sure = is_fatal && !has_unknown && !self.project.has_unread_files();
                self.findings.add(problem.at(&notify.position).suggest(name, &known), is_sure);
            }
        }
    }
}

fn need_if(is_sure: bool) -> Need {
    if is_sure { Need::Always } else { Need::Sometimes }
}

/// A name, a fixed value or an omission that the module would refuse.
fn wrong_parameters(catalog: &Catalog, task: &Task, resolved: &Resolved) -> Option<Diagnostic> {
    let (module, arguments) = (resolved.name.as_str(), &task.arguments);
    let signature = catalog.signature(module)?;
    let refuse = |message| {
        Diagnostic::new(message)
            .at(&task.position)
            .hint(format!("`muster doc {module}` lists the parameters"))
    };
    let known = signature.names().unwrap_or_default();
    // One that may be `omit` is no mistake yet.
    let may_be_omitted = |value: &Value| value.as_str().is_some_and(|text| text.contains("omit"));
    let mut given = arguments.written.named().filter(|(_, value)| !may_be_omitted(value));
    if let Some((name, _)) = given.find(|(name, _)| signature.check(module, [*name]).is_err()) {
        return Some(refuse(format!("'{module}' has no parameter '{name}'")).suggest(name, known));
    }
    let mut fixed: Map = arguments.written.clone();
    fixed.retain(|_, value| !value.contents().unrendered);
    let refusal = signature.refusal(module, &fixed)?;
    let is_whole = fixed.len() == arguments.written.len()
        && arguments.indirect.is_empty()
        && task.context.keywords.module_defaults.is_empty();
    if refusal.lacks_a_parameter && !is_whole {
        return None;
    }
    Some(refuse(format!("{module}: {}", refusal.message)))
}

fn delimiters(arguments: &Map) -> FileOptions {
    let given = |name| arguments.get(name).map(Value::to_string);
    FileOptions {
        block_start_string: given("block_start_string"),
        block_end_string: given("block_end_string"),
        variable_start_string: given("variable_start_string"),
        variable_end_string: given("variable_end_string"),
        comment_start_string: given("comment_start_string"),
        comment_end_string: given("comment_end_string"),
        ..FileOptions::default()
    }
}
