//! Recording what a render reads, and using an earlier result that read the same.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use super::{Context, Dependency};
use crate::template::error::Outcome;
use crate::template::lookups::FileLookup;
use crate::template::python::{Data, Freezer, Holders};
use crate::template::shared::{HostReads, KeptData, Read, Rendered, Variants};
use crate::template::{Scopes, limits};
use crate::value::{Authored, Text, Value};

/// Fewer templates than this are rendered about as fast as their reads are checked.
const WORTH_SHARING: usize = 4;
/// This many steps count as one template more.
const STEPS_PER_TEMPLATE: u64 = 40;

pub struct Recording {
    /// The renderer in whose scope the result is worked out.
    renderer: usize,
    reads: Vec<Read>,
    hosts: Option<HostReads>,
    file_lookups: usize,
}

impl Context {
    pub(super) fn render_variable(&self, name: &str, raw: &Value) -> Outcome<Value> {
        let (rendered, dependency) = self.renderer.recall(name).unwrap_or_else(|| {
            let found = self.shared_variable(raw);
            if found.1 < Dependency::External && found.0.file_lookups == 0 {
                self.renderer.remember(name, found.clone());
            }
            found
        });
        self.take(rendered, dependency)
    }

    fn shared_variable(&self, raw: &Value) -> (Arc<Rendered>, Dependency) {
        let (table, address) =
            (&self.templar().variables, raw.address().filter(|_| self.shares_variables()));
        if let Some(known) =
            address.and_then(|it| self.first_that_holds(&*table.get(it)?, &|_| true))
        {
            return (known, Dependency::Variables);
        }
        let (rendered, dependency) =
            self.measure(&mut || self.render_around_vaults(raw, self.on_undefined()));
        if address.is_some() && is_worth_keeping(&rendered, dependency) {
            table.get_or_add(raw).add(&rendered, None);
        }
        (rendered, dependency)
    }

    /// Recording costs a little, so it begins only once a template has been slow.
    pub(super) fn shared_if_costly(
        &self,
        source: &Arc<Authored>,
        render: &dyn Fn() -> Outcome<Value>,
    ) -> Outcome<Value> {
        let (table, address) = (&self.templar().templates, Arc::as_ptr(source).addr());
        let Some(variants) = table.get(address).filter(|_| self.shares_variables()) else {
            return noting_if_costly(render, || table.get_or_add(&Value::Template(source.clone())));
        };
        if let Some(known) = self.first_that_holds(&variants, &|_| true) {
            return self.take(known, Dependency::Variables);
        }
        let (rendered, dependency) = self.measure(&mut || render());
        if is_worth_keeping(&rendered, dependency) {
            variants.add(&rendered, None);
        }
        self.take(rendered, dependency)
    }

    /// As [`Context::shared_if_costly`], for a template whose result goes into another as it is,
    /// which a variable's does since 2.19.
    pub(super) fn shared_evaluation(&self, source: &Arc<Authored>) -> Outcome<Data> {
        let (table, address) = (&self.templar().evaluations, Arc::as_ptr(source).addr());
        let evaluate = || self.evaluate(source);
        match table.get(address).filter(|_| self.shares_variables()) {
            Some(variants) => {
                self.shared_data(&variants, Holders::Nobody, &mut || (evaluate(), true))
            }
            None => {
                noting_if_costly(evaluate, || table.get_or_add(&Value::Template(source.clone())))
            }
        }
    }

    /// Likewise, for a part of an expression that sees only the scope's variables. `compute` also
    /// says whether it used only what this context was told of.
    pub fn shared_part(
        &self,
        results: &OnceLock<Box<Variants>>,
        compute: &mut dyn FnMut() -> (Outcome<Data>, bool),
    ) -> Outcome<Data> {
        match results.get().filter(|_| self.shares_variables()) {
            Some(variants) => self.shared_data(variants, Holders::RestOfTemplate, compute),
            None => noting_if_costly(|| compute().0, || results.get_or_init(Box::default)),
        }
    }

    fn shared_data(
        &self,
        variants: &Variants,
        holders: Holders,
        compute: &mut dyn FnMut() -> (Outcome<Data>, bool),
    ) -> Outcome<Data> {
        let was_tainted = self.is_tainted();
        let fits = |it: &Rendered| it.data.as_ref().is_some_and(|it| it.was_tainted == was_tainted);
        if let Some(known) = self.first_that_holds(variants, &fits)
            && let Some(kept) = &known.data
        {
            self.take(known.clone(), Dependency::Variables)?;
            self.session.tainted.set(kept.is_tainted);
            return Ok(kept.data.thaw(self));
        }
        let (mut computed, mut is_self_contained, before) = (Data::None, false, limits::spent());
        let (rendered, dependency) = self.measure(&mut || {
            let result;
            (result, is_self_contained) = compute();
            computed = result?;
            Ok(Value::Null)
        });
        let steps = limits::spent().saturating_sub(before);
        self.go_on_with_hosts(&rendered);
        self.take(rendered.clone(), dependency)?;
        // A template renders each variable once. Without a part, the rest might repeat its lookup.
        let hides_a_lookup = holders == Holders::RestOfTemplate && rendered.file_lookups > 0;
        if is_self_contained
            && !hides_a_lookup
            && is_worth_keeping(&rendered, dependency)
            && let Some(data) = Freezer::new(self, holders, steps).freeze(&computed)
        {
            let kept = KeptData { data, was_tainted, is_tainted: self.is_tainted() };
            variants.add(&rendered, Some(kept));
        }
        Ok(computed)
    }

    /// A part may have left entries of `hostvars` for the rest of its template to read.
    fn go_on_with_hosts(&self, part: &Rendered) {
        if let Some(Read::Hosts(hosts)) = part.reads.last() {
            let own = |recording: &mut Recording| {
                let (variable, names) = (hosts.variable.clone(), Some(HashSet::new()));
                recording.hosts.get_or_insert(HostReads { variable, stamp: hosts.stamp, names });
            };
            self.note(own, |_| {});
        }
    }

    fn first_that_holds(
        &self,
        variants: &Variants,
        fits: &dyn Fn(&Rendered) -> bool,
    ) -> Option<Arc<Rendered>> {
        let is_as_then = |read: &Read| {
            let Read::File(lookup, then) = read else { return true };
            let Ok(now) = self.apart(|| self.answer_to(lookup)) else { return false };
            let is_same = now.is_identical(then);
            if !is_same {
                self.session.unclaimed.replace(Some((lookup.clone(), now)));
            }
            is_same
        };
        let holds = |it: &Arc<Rendered>| {
            fits(it) && it.holds_in(&**self.scope()) && it.reads.iter().all(is_as_then)
        };
        variants.latest_first().into_iter().find(holds)
    }

    /// Renders, and records what that read.
    fn measure(&self, render: &mut dyn FnMut() -> Outcome<Value>) -> (Arc<Rendered>, Dependency) {
        let (session, renderer) = (&self.session, self.renderer.address());
        let recording = Recording { renderer, reads: Vec::new(), hosts: None, file_lookups: 0 };
        let outer_recording = session.recording.replace(Some(recording));
        let outer_dependency = session.dependency.take();
        let (outer_count, before) = (session.templates_rendered.take(), limits::spent());

        let result = render();
        // Other faults can depend on how deep the render began, and so can what forgave a limit.
        if result.as_ref().is_err_and(|fault| !fault.is_undefined()) || limits::step().is_err() {
            self.depend_on(Dependency::External);
        }

        let cost = session.templates_rendered.replace(outer_count).max(cost_since(before));
        let Recording { mut reads, hosts, file_lookups, .. } =
            session.recording.replace(outer_recording).expect("it was begun above");
        reads.extend(hosts.map(|hosts| Read::Hosts(hosts.into())));
        let rendered = Rendered { result, data: None, reads, file_lookups, cost };
        (Arc::new(rendered), session.dependency.replace(outer_dependency))
    }

    /// Makes a result, with all that it depends on, a part of the render under way.
    fn take(&self, rendered: Arc<Rendered>, dependency: Dependency) -> Outcome<Value> {
        let count = &self.session.templates_rendered;
        count.set(count.get().saturating_add(rendered.cost));
        self.depend_on(dependency);
        self.note(
            |recording| {
                recording.file_lookups =
                    recording.file_lookups.saturating_add(rendered.file_lookups);
                recording.reads.push(Read::Through(rendered.clone()));
            },
            |hosts| {
                for read in rendered.all_reads() {
                    match read {
                        Read::Variable(name, _) => hosts.add(&name),
                        _ => self.depend_on(Dependency::External),
                    }
                }
            },
        );
        if rendered.file_lookups > 0 && !self.is_recorded() {
            self.depend_on(Dependency::External);
        }
        rendered.result.clone()
    }

    fn is_recorded(&self) -> bool {
        self.session
            .recording
            .borrow()
            .as_ref()
            .is_some_and(|it| it.renderer == self.renderer.address())
    }

    /// Calls `own` if this is the scope that is being recorded, and `of_host` if it is a host's.
    fn note(&self, own: impl FnOnce(&mut Recording), of_host: impl FnOnce(&mut HostReads)) {
        let Some(recording) = &mut *self.session.recording.borrow_mut() else { return };
        match &mut recording.hosts {
            _ if recording.renderer == self.renderer.address() => own(recording),
            Some(hosts) if self.host.is_some() => of_host(hosts),
            _ => self.depend_on(Dependency::Scope),
        }
    }

    pub(super) fn note_variable(&self, name: &str, raw: Option<&Value>) {
        self.note(
            |recording| recording.reads.push(Read::Variable(name.into(), raw.cloned())),
            |hosts| hosts.add(name),
        );
    }

    pub(super) fn note_listing(&self) {
        self.note(|_| self.depend_on(Dependency::Scope), |hosts| hosts.names = None);
    }

    pub(super) fn note_scopes(&self, name: &str, scopes: &dyn Scopes) {
        let own = |recording: &mut Recording| match (&recording.hosts, scopes.stamp()) {
            (None, Some(stamp)) => {
                let names = Some(HashSet::new());
                recording.hosts = Some(HostReads { variable: name.into(), stamp, names });
            }
            (Some(hosts), Some(_)) if hosts.variable.as_str() == name => {}
            _ => self.depend_on(Dependency::Scope),
        };
        self.note(own, |_| self.depend_on(Dependency::Scope));
    }

    /// A `file` lookup. Unlike the others it has no effect and is quick, so it can be made again to
    /// check a result that is costly to work out from it.
    pub fn look_up_file(&self, lookup: FileLookup) -> Outcome<Value> {
        let answer = self.answer_to(&lookup);
        match &answer {
            Ok(answer) if self.is_recorded() => self.note(
                |recording| {
                    recording.file_lookups = recording.file_lookups.saturating_add(1);
                    recording.reads.push(Read::File(lookup.into(), answer.clone()));
                },
                |_| {},
            ),
            _ => self.depend_on(Dependency::External),
        }
        answer
    }

    fn answer_to(&self, lookup: &FileLookup) -> Outcome<Value> {
        let unclaimed = self.session.unclaimed.borrow_mut().take_if(|(made, _)| **made == *lookup);
        unclaimed.map_or_else(|| lookup.make(self), |(_, answer)| Ok(answer))
    }
}

impl HostReads {
    fn add(&mut self, name: &str) {
        if let Some(names) = self.names.as_mut().filter(|names| !names.contains(name)) {
            names.insert(Text::from(name));
        }
    }
}

fn noting_if_costly<T, U>(work: impl FnOnce() -> T, note: impl FnOnce() -> U) -> T {
    let before = limits::spent();
    let result = work();
    if cost_since(before) >= WORTH_SHARING {
        note();
    }
    result
}

fn cost_since(steps: u64) -> usize {
    (limits::spent().saturating_sub(steps) / STEPS_PER_TEMPLATE) as usize
}

/// After a first lookup that differs, the render might not make the second.
fn is_worth_keeping(rendered: &Rendered, dependency: Dependency) -> bool {
    dependency == Dependency::Variables
        && rendered.file_lookups <= 1
        && rendered.cost >= WORTH_SHARING
}
