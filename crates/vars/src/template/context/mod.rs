//! One call into the templating: resolves variables, and tracks what the result depends on.

mod sharing;

use std::cell::{Cell, RefCell};
use std::rc::{Rc, Weak};
use std::sync::Arc;

use super::error::{Fault, Outcome, fail, nested};
use super::eval::{Evaluator, Origin};
use super::lookups::FileLookup;
use super::python::{Data, Dict, List, Owner, Trust};
use super::syntax::Purpose;
use super::{Binding, Dialect, Renderer, ReplayLog, Scope, Scopes, Templar, typing};
use crate::bridge::PluginProcess;
use crate::diagnostic;
use crate::value::pattern::{Flags, Pattern};
use crate::value::{Authored, Map, Text, Value};

#[derive(Clone)]
pub struct Context {
    renderer: Renderer,
    session: Rc<Session>,
    /// Inside a file that is rendered for its text, to which `jinja2_native` does not apply.
    is_for_text: bool,
    /// The entry of `hostvars` that its scope is, if any.
    host: Option<Text>,
}

#[derive(Default)]
struct Session {
    /// The template being rendered has touched text that the user did not write.
    tainted: Cell<bool>,
    dependency: Cell<Dependency>,
    templates_rendered: Cell<usize>,
    /// `None` unless a result that may be shared is being worked out.
    recording: RefCell<Option<sharing::Recording>>,
    /// A lookup that was made to check a shared result. The render that follows gets this answer,
    /// so that the replay log is asked as often as if nothing were shared.
    unclaimed: RefCell<Option<(Arc<FileLookup>, Value)>>,
    /// The templates being rendered, each with its renderer, by address.
    active: RefCell<Vec<(usize, usize)>>,
    replay_log: Cell<Option<Arc<dyn ReplayLog>>>,
    /// While a filter is at work in it, or the template holds one of its Python objects.
    filter_process: RefCell<Weak<PluginProcess>>,
}

/// What a result depends on, and so how long it stays true.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependency {
    /// The variables that it read.
    #[default]
    Variables,
    /// More of its scope than can be listed.
    Scope,
    /// The clock, chance or a file.
    External,
}

/// What becomes of a template that uses something undefined.
#[derive(Clone, Copy, PartialEq)]
pub enum OnUndefined {
    Fail,
    /// As 2.18 has it through `hostvars`, and everywhere without `error_on_undefined_vars`.
    KeepSource,
}

impl Context {
    pub fn new(renderer: &Renderer) -> Self {
        let session =
            Session { replay_log: Cell::new(renderer.scope().replay_log()), ..Session::default() };
        Self {
            renderer: renderer.clone(),
            session: Rc::new(session),
            is_for_text: false,
            host: None,
        }
    }

    /// The same call, in another scope.
    pub fn enter(&self, scope: Arc<dyn Scope>) -> Self {
        self.depend_on(Dependency::Scope);
        Self { renderer: self.templar().renderer(scope), host: None, ..self.clone() }
    }

    /// The same call, in the scope of one host of `hostvars`.
    pub fn enter_entry(&self, scopes: &dyn Scopes, key: &Text) -> Option<Self> {
        let renderer = self.templar().renderer(scopes.get(key)?);
        Some(Self { renderer, host: Some(key.clone()), ..self.clone() })
    }

    /// How another context of this call is reached from this one, if it can be.
    pub fn owner_of(&self, other: &Self) -> Option<Owner> {
        match other.renderer.address() == self.renderer.address() {
            true => Some(Owner::Template),
            false => other.host.clone().map(Owner::Host),
        }
    }

    pub fn of_owner(&self, owner: &Owner) -> Outcome<Self> {
        let Owner::Host(name) = owner else { return Ok(self.clone()) };
        match self.binding("hostvars") {
            Some(Binding::Scopes(hosts)) => self.enter_entry(&*hosts, name),
            _ => None,
        }
        .ok_or_else(|| Fault::undefined(format!("hostvars['{name}'] is undefined")))
    }

    /// The same call, for a file that is rendered for its text.
    pub fn for_text(&self) -> Self {
        Self { is_for_text: true, ..self.clone() }
    }

    pub fn folder_of_action(&self) -> &'static str {
        self.renderer.folder_of_action()
    }

    pub fn is_native(&self) -> bool {
        self.templar().is_native && !self.is_for_text
    }

    /// What the settings ask for.
    pub fn on_undefined(&self) -> OnUndefined {
        self.templar().on_undefined
    }

    /// Whether variables are typed here as they are elsewhere in the run.
    fn shares_variables(&self) -> bool {
        self.is_native() == self.templar().is_native
    }

    pub fn templar(&self) -> &Arc<Templar> {
        self.renderer.templar()
    }

    pub fn scope(&self) -> &Arc<dyn Scope> {
        self.renderer.scope()
    }

    pub fn is_legacy(&self) -> bool {
        self.templar().dialect == Dialect::V218
    }

    pub fn pattern(&self, source: &Text, flags: Flags) -> Outcome<Arc<Pattern>> {
        self.templar().compiled.pattern(source, flags)
    }

    /// Lends the replay log of the scope in which the call began.
    pub fn with_replay_log<T>(&self, work: impl FnOnce(Option<&dyn ReplayLog>) -> T) -> T {
        let replay_log = self.session.replay_log.take();
        let result = work(replay_log.as_deref());
        self.session.replay_log.set(replay_log);
        result
    }

    /// One filter may be given another's Python object, so those of a call share a process.
    pub fn process_for_filters(
        &self,
        another: impl FnOnce() -> diagnostic::Result<PluginProcess>,
    ) -> diagnostic::Result<Rc<PluginProcess>> {
        let held = self.session.filter_process.borrow().upgrade().filter(|it| !it.has_ended());
        let process = held.map_or_else(|| another().map(Rc::new), Ok)?;
        self.session.filter_process.replace(Rc::downgrade(&process));
        Ok(process)
    }

    pub fn is_tainted(&self) -> bool {
        self.session.tainted.get()
    }

    pub fn taint(&self) {
        self.session.tainted.set(true);
    }

    pub fn depend_on(&self, dependency: Dependency) {
        self.session.dependency.set(self.session.dependency.get().max(dependency));
    }

    /// Takes a rendered value into the template that is being rendered.
    pub fn adopt(&self, value: &Value) -> Data {
        if value.contents().untrusted {
            self.taint();
        }
        value.into()
    }

    /// A variable with its templates as text.
    pub fn written_variable(&self, name: &str) -> Option<Data> {
        fn inert(value: &Value) -> Value {
            if value.contents().unrendered {
                value.inert().map_members(inert)
            } else {
                value.clone()
            }
        }
        let is_untrusted = |name: &Text| matches!(self.binding(name), Some(Binding::Value(raw)) if raw.contents().untrusted);
        let any_is_untrusted = || {
            self.depend_on(Dependency::Scope);
            self.scope().names().iter().any(is_untrusted)
        };
        Some(match self.binding(name)? {
            // To 2.18, `vars` is unsafe as a whole once any variable is.
            Binding::Value(raw) if raw.contents().unrendered && any_is_untrusted() => {
                self.lazy(&super::never_reread(&inert(&raw)))
            }
            Binding::Value(raw) => self.lazy(&inert(&raw)),
            Binding::Scopes(scopes) => Dict::of_scopes(scopes, self).into(),
        })
    }

    /// Names that a template may list.
    pub fn adopt_names(&self, names: Vec<Text>) -> Vec<Text> {
        self.note_listing();
        self.adopt_keys(names)
    }

    /// The keys of `hostvars`.
    pub fn adopt_keys(&self, names: Vec<Text>) -> Vec<Text> {
        if !names.iter().all(Text::is_trusted) {
            self.taint();
        }
        names
    }

    pub fn binding(&self, name: &str) -> Option<Binding> {
        let binding = self.scope().get(name);
        match &binding {
            Some(Binding::Scopes(scopes)) => self.note_scopes(name, &**scopes),
            Some(Binding::Value(raw)) => self.note_variable(name, Some(raw)),
            None => self.note_variable(name, None),
        }
        binding
    }

    /// A variable, which is [`Data::Undefined`] if its own value cannot be rendered.
    pub fn variable(&self, name: &str, on_undefined: OnUndefined) -> Option<Data> {
        let raw = match self.binding(name) {
            Some(Binding::Value(raw)) => raw,
            Some(Binding::Scopes(scopes)) => return Some(Dict::of_scopes(scopes, self).into()),
            None if name == "vars" && self.is_legacy() => {
                return Some(Dict::of_written_variables(self).into());
            }
            None if name == "vars" => return Some(Dict::of_variables(self).into()),
            None => return None,
        };
        if !raw.contents().unrendered {
            return Some(self.adopt(&raw));
        }
        let data = if self.is_legacy() {
            let value = match self.render_variable(name, &raw) {
                Err(fault) if fault.is_undefined() && on_undefined == OnUndefined::KeepSource => {
                    self.render_around_vaults(&raw, on_undefined)
                }
                rendered => rendered,
            };
            value.map_or_else(Data::Undefined, |value| self.lazy(&value))
        } else {
            self.lazy(&raw)
        };
        Some(match data {
            Data::Undefined(fault) => Data::Undefined(fault.through(name)),
            defined => defined,
        })
    }

    /// A variable that the templating itself needs, such as the search path.
    pub fn setting(&self, name: &str) -> Outcome<Option<Value>> {
        self.apart(|| {
            let settled = |data| self.settle(&data).map(Value::with_lists);
            self.variable(name, OnUndefined::Fail).map(settled).transpose()
        })
    }

    /// The members of a collection are rendered when they are used. In 2.18 that leaves only the
    /// vaults that cannot be opened.
    pub fn lazy(&self, raw: &Value) -> Data {
        let contents = raw.contents();
        if contents.untrusted {
            self.taint();
        }
        match raw {
            _ if !contents.unrendered => raw.into(),
            Value::List(items) => List::lazy(items.clone(), self).into(),
            Value::Map(map) => Dict::lazy(map.clone(), self).into(),
            Value::Template(authored) => {
                self.shared_evaluation(authored).unwrap_or_else(Data::Undefined)
            }
            _ => match self.render(raw, OnUndefined::Fail) {
                Ok(decrypted) => self.adopt(&decrypted),
                Err(fault) => Data::Undefined(fault.of_vault(raw)),
            },
        }
    }

    /// The value with all its templates and vaults rendered. Keys stay as they are.
    pub fn render(&self, value: &Value, on_undefined: OnUndefined) -> Outcome<Value> {
        self.render_with(value, on_undefined, &|vault| self.decrypt(vault))
    }

    /// The same, but a vault that cannot be opened stays, to fail only where it is used.
    fn render_around_vaults(&self, value: &Value, on_undefined: OnUndefined) -> Outcome<Value> {
        let open = |vault: &_| self.decrypt(vault).or_else(|_| Ok(Value::Vault(Arc::clone(vault))));
        self.render_with(value, on_undefined, &open)
    }

    fn render_with(
        &self,
        value: &Value,
        on_undefined: OnUndefined,
        open: &dyn Fn(&Arc<Authored>) -> Outcome<Value>,
    ) -> Outcome<Value> {
        let member = |member| self.render_with(member, on_undefined, open);
        match value {
            Value::Template(authored) => match self.render_template(authored) {
                Err(fault) if fault.is_undefined() && on_undefined == OnUndefined::KeepSource => {
                    Ok(authored.text.clone().into())
                }
                rendered => rendered,
            },
            Value::Vault(authored) => open(authored),
            _ if !value.contents().unrendered => Ok(value.clone()),
            Value::List(items) => nested(|| items.iter().map(member).collect()),
            Value::Map(map) => nested(|| {
                let entries = map.iter().map(|(key, raw)| Ok((key, member(raw)?)));
                Ok(entries.collect::<Outcome<Map>>()?.into())
            }),
            _ => Ok(value.clone()),
        }
    }

    fn decrypt(&self, vault: &Arc<Authored>) -> Outcome<Value> {
        let templar = self.templar();
        // 2.18 marks a vault as unsafe, so braces in a password are never rendered.
        let text = templar.vaults.open(vault, templar.loader.secrets(), !self.is_legacy());
        text.map(Value::Str).map_err(|fault| fault.at(&vault.position))
    }

    fn render_template(&self, authored: &Arc<Authored>) -> Outcome<Value> {
        let render = || self.apart(|| self.settle(&self.evaluate(authored)?));
        self.shared_if_costly(authored, &render).map_err(|fault| fault.at(&authored.position))
    }

    /// Runs `work` with a taint of its own.
    pub fn apart<T>(&self, work: impl FnOnce() -> T) -> T {
        let outer = self.session.tainted.replace(false);
        let result = work();
        self.session.tainted.set(outer);
        result
    }

    /// The value that leaves a template. Its text is trusted if nothing tainted the template.
    pub fn settle(&self, data: &Data) -> Outcome<Value> {
        if !self.is_legacy() {
            typing::require_storable(data)?;
        }
        let was_tainted = self.is_tainted();
        let value = data.export(if was_tainted { Trust::Refused } else { Trust::Granted })?;
        // Exporting renders lazy members, which can themselves taint.
        if !was_tainted && self.is_tainted() { data.export(Trust::Refused) } else { Ok(value) }
    }

    pub fn evaluate(&self, authored: &Arc<Authored>) -> Outcome<Data> {
        let session = &self.session;
        let identity = (self.renderer.address(), Arc::as_ptr(authored).addr());
        if session.active.borrow().contains(&identity) {
            let message = format!("recursive loop detected in template string: {}", authored.text);
            return Err(Fault::new(message).at(&authored.position));
        }
        session.active.borrow_mut().push(identity);
        session.templates_rendered.set(session.templates_rendered.get().saturating_add(1));
        let result = nested(|| {
            let program = self.templar().compiled.inline(&authored.text)?;
            if let Some(scalar) = typing::lone_scalar(self, &program) {
                return Ok(scalar);
            }
            let output = Evaluator::new(self, Origin::Inline).run(&program)?;
            typing::of_template(self, output, &program)
        });
        session.active.borrow_mut().pop();
        match result {
            Ok(Data::Undefined(fault)) | Err(fault) => Err(fault.raised().at(&authored.position)),
            defined => defined,
        }
    }

    /// The one place where text becomes an expression.
    pub fn expression(&self, source: &Text, purpose: Purpose) -> Outcome<Data> {
        if !source.is_trusted() {
            fail!(
                "this expression is marked as unsafe and cannot be evaluated: part of it came from \
                 a node, a lookup or an !unsafe value"
            );
        }
        let expression = self.templar().compiled.expression(source, purpose)?;
        Evaluator::new(self, Origin::Inline).value_of(&expression)?.defined()
    }
}
