//! A mapping that reads from a variable or a scope until a template changes it.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Args, Data, Freezer, Frozen, Owner};
use crate::template::Scopes;
use crate::template::context::{Context, OnUndefined};
use crate::template::error::{Outcome, fail, with_stack};
use crate::template::limits;
use crate::value::{Map, Text, Value};

#[derive(Clone, Default)]
pub struct Dict(Rc<RefCell<State>>);

#[derive(Default)]
struct State {
    source: Option<Source>,
    /// With a source: the entries taken from it so far, and those set over it.
    entries: IndexMap<Value, Data>,
    changed: bool,
    /// It is what `Source::Common` was made from, and no copy.
    is_original: bool,
}

impl Drop for State {
    fn drop(&mut self) {
        with_stack(|| self.entries.clear());
    }
}

#[derive(Clone)]
enum Source {
    Shared(Arc<Map>),
    Lazy(Arc<Map>, Context),
    /// A mapping over `Shared` that no template holds, and so none changes. Those that have it as
    /// their source have the same members, as copies do in Python.
    Common(Dict),
    Thawing(Arc<IndexMap<Value, Frozen>>, Context),
    /// `hostvars`.
    Scopes(Arc<dyn Scopes>, Context),
    /// One host's entry in `hostvars`, or `vars` since 2.19.
    Variables(Context),
    /// `vars` in 2.18, which gives a template as its text.
    Written(Context),
}

impl Source {
    fn get(&self, key: &Value) -> Option<Data> {
        match self {
            Self::Shared(map) => map.get_by(key).map(Data::from),
            Self::Lazy(map, context) => map.get_by(key).map(|raw| context.lazy(raw)),
            Self::Common(common) => common.by_key(key),
            Self::Thawing(entries, context) => Some(entries.get(key)?.thaw(context)),
            Self::Scopes(scopes, context) => {
                Some(Dict::of_variables(&context.enter_entry(&**scopes, key.as_text()?)?).into())
            }
            Self::Variables(context) => context.variable(key.as_str()?, OnUndefined::KeepSource),
            Self::Written(context) => context.written_variable(key.as_str()?),
        }
    }

    fn contains(&self, key: &Value) -> bool {
        match self {
            Self::Shared(map) | Self::Lazy(map, _) => map.get_by(key).is_some(),
            Self::Common(common) => common.has_key(key),
            Self::Thawing(entries, _) => entries.contains_key(key),
            Self::Scopes(scopes, _) => key.as_str().is_some_and(|name| scopes.get(name).is_some()),
            Self::Variables(context) | Self::Written(context) => {
                key.as_str().is_some_and(|name| context.binding(name).is_some())
            }
        }
    }

    fn keys(&self) -> Vec<Value> {
        let names = match self {
            Self::Shared(map) | Self::Lazy(map, _) => {
                return map.iter().map(|(key, _)| key.clone()).collect();
            }
            Self::Common(common) => return common.raw_keys(),
            Self::Thawing(entries, _) => return entries.keys().cloned().collect(),
            Self::Scopes(scopes, context) => context.adopt_keys(scopes.keys()),
            Self::Variables(context) | Self::Written(context) => {
                let mut names = context.scope().names();
                // These hold themselves.
                names.retain(|name| !["hostvars", "vars"].contains(&name.as_str()));
                context.adopt_names(names)
            }
        };
        names.into_iter().map(Value::from).collect()
    }
}

impl Dict {
    pub fn shared(map: Arc<Map>) -> Self {
        Self::over(Source::Shared(map))
    }

    pub fn lazy(map: Arc<Map>, context: &Context) -> Self {
        Self::over(Source::Lazy(map, context.clone()))
    }

    pub(super) fn thawing(entries: Arc<IndexMap<Value, Frozen>>, context: &Context) -> Self {
        Self::over(Source::Thawing(entries, context.clone()))
    }

    /// As if these entries had been taken from its source.
    pub(super) fn having_taken(self, entries: impl Iterator<Item = (Value, Data)>) -> Self {
        self.0.borrow_mut().entries.extend(entries);
        self
    }

    pub fn of_scopes(scopes: Arc<dyn Scopes>, context: &Context) -> Self {
        Self::over(Source::Scopes(scopes, context.clone()))
    }

    pub fn of_variables(context: &Context) -> Self {
        Self::over(Source::Variables(context.clone()))
    }

    pub fn of_written_variables(context: &Context) -> Self {
        Self::over(Source::Written(context.clone()))
    }

    fn over(source: Source) -> Self {
        let dict = Self::default();
        dict.0.borrow_mut().source = Some(source);
        dict
    }

    /// Python's `dict(...)`.
    pub fn from_arguments(args: Args) -> Outcome<Self> {
        let dict = Self::default();
        dict.update(args)?;
        Ok(dict)
    }

    pub fn update(&self, args: Args) -> Outcome<()> {
        match args.positional.as_slice() {
            [] => {}
            [Data::Dict(other)] => {
                other.pairs().into_iter().try_for_each(|(key, value)| self.insert(&key, value))?;
            }
            [pairs] => {
                for pair in pairs.items()?.iter() {
                    match pair.items()?.as_slice() {
                        [key, value] => self.insert(key, value.clone())?,
                        other => fail!(
                            "dictionary update sequence element has length {}; 2 is required",
                            other.len()
                        ),
                    }
                }
            }
            several => fail!("dict expected at most 1 argument, got {}", several.len()),
        }
        for (name, value) in args.keyword {
            self.set(&name, value);
        }
        Ok(())
    }

    pub(super) fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    pub(super) fn freeze(&self, freezer: &mut Freezer) -> Option<Frozen> {
        freezer.claim(self.address(), Rc::strong_count(&self.0))?;
        let state = self.0.borrow();
        let State { source, entries, changed, is_original } = &*state;
        match source {
            None => return freezer.dict(entries),
            Some(Source::Lazy(map, context)) if !changed => {
                let (owner, rendered) = (freezer.owner_of(context)?, freezer.entries(entries)?);
                return Some(Frozen::UnrenderedDict(Some(map.clone()), owner, rendered.into()));
            }
            Some(Source::Variables(context)) if !changed => {
                let (owner, rendered) = (freezer.owner_of(context)?, freezer.entries(entries)?);
                return Some(Frozen::UnrenderedDict(None, owner, rendered.into()));
            }
            Some(Source::Thawing(frozen, context))
                if entries.is_empty()
                    && let Some(Owner::Template) = freezer.owner_of(context) =>
            {
                return Some(Frozen::Dict(frozen.clone()));
            }
            Some(Source::Shared(_)) if let Some(value) = self.unchanged() => {
                return freezer.unchanged(value, entries.values());
            }
            Some(Source::Shared(_) | Source::Thawing(..)) => freezer.afford(self.len())?,
            Some(Source::Common(common)) if !is_original => {
                freezer.borrow_members(common.address(), common.len())?;
            }
            Some(_) => return None,
        }
        drop(state);
        freezer.dict(&self.copy().0.borrow().entries)
    }

    /// The name of Ansible's class for it, if that is no plain `dict`.
    pub fn special_class(&self) -> Option<&'static str> {
        match self.source()? {
            Source::Scopes(..) => Some("HostVars"),
            Source::Variables(_) => Some("HostVarsVars"),
            _ => None,
        }
    }

    fn source(&self) -> Option<Source> {
        self.0.borrow().source.clone()
    }

    /// A new mapping of the same entries.
    pub fn copy(&self) -> Self {
        let entries =
            self.raw_keys().into_iter().filter_map(|key| self.by_key(&key).map(|it| (key, it)));
        let copy = Self::default();
        copy.0.borrow_mut().entries = entries.collect();
        copy
    }

    /// As [`Dict::copy`], but takes no time for the entries that it has from a variable.
    pub fn copy_to_update(&self) -> Self {
        let is_changed = self.0.borrow().changed;
        match self.source() {
            Some(Source::Shared(_)) if !is_changed => {
                let common = Self(Rc::new(self.0.take().into()));
                let mut state = self.0.borrow_mut();
                (state.source, state.is_original) = (Some(Source::Common(common.clone())), true);
                Self::over(Source::Common(common))
            }
            Some(common @ Source::Common(_)) => {
                let entries = self.0.borrow().entries.clone();
                let state = State {
                    source: Some(common),
                    entries,
                    changed: is_changed,
                    is_original: false,
                };
                Self(Rc::new(state.into()))
            }
            _ => self.copy(),
        }
    }

    /// The unchanged value that it is a copy of, and the entries that were set over that.
    pub(super) fn parts(&self) -> Option<(Value, Vec<(Data, Data)>)> {
        let state = self.0.borrow();
        let Some(Source::Common(common)) = &state.source else { return None };
        let set = state.entries.iter().map(|(key, value)| (Data::from_key(key), value.clone()));
        Some((common.unchanged()?, set.collect()))
    }

    pub fn len(&self) -> usize {
        match self.source() {
            Some(Source::Common(common)) => {
                let state = self.0.borrow();
                common.len() + state.entries.keys().filter(|key| !common.has_key(key)).count()
            }
            None => self.0.borrow().entries.len(),
            Some(Source::Shared(map) | Source::Lazy(map, _)) if !self.0.borrow().changed => {
                map.len()
            }
            Some(Source::Thawing(entries, _)) if !self.0.borrow().changed => entries.len(),
            Some(_) => self.raw_keys().len(),
        }
    }

    fn by_key(&self, key: &Value) -> Option<Data> {
        if let Some(known) = self.0.borrow().entries.get(key) {
            return Some(known.clone());
        }
        let source = self.source()?;
        let value = source.get(key)?;
        let must_keep = match source {
            Source::Shared(_) => value.is_mutable(),
            Source::Common(_) => false,
            _ => true,
        };
        if must_keep {
            self.0.borrow_mut().entries.insert(key.clone(), value.clone());
        }
        Some(value)
    }

    fn has_key(&self, key: &Value) -> bool {
        self.0.borrow().entries.contains_key(key)
            || self.source().is_some_and(|it| it.contains(key))
    }

    /// In Python `1`, `1.0` and `True` are one key.
    fn stored_key(&self, key: &Data) -> Outcome<Value> {
        let exact = key.key()?;
        let Some(number) = key.as_float().filter(|it| it.fract() == 0.0 && !self.has_key(&exact))
        else {
            return Ok(exact);
        };
        let flag = (number == 0.0 || number == 1.0).then_some(Value::Bool(number == 1.0));
        let whole = Value::Int(key.as_int().unwrap_or(number as i128));
        let mut equals = [whole, Value::Float(number)].into_iter().chain(flag);
        Ok(equals.find(|equal| self.has_key(equal)).unwrap_or(exact))
    }

    pub fn get(&self, key: &Data) -> Outcome<Option<Data>> {
        Ok(self.by_key(&self.stored_key(key)?))
    }

    pub fn field(&self, name: &str) -> Option<Data> {
        self.by_key(&name.into())
    }

    pub fn contains(&self, key: &Data) -> Outcome<bool> {
        Ok(self.has_key(&self.stored_key(key)?))
    }

    pub fn insert(&self, key: &Data, value: Data) -> Outcome<()> {
        limits::step()?;
        self.store(self.stored_key(key)?, value);
        Ok(())
    }

    pub fn set(&self, name: &str, value: impl Into<Data>) {
        self.store(name.into(), value.into());
    }

    fn store(&self, key: Value, value: Data) {
        let mut state = self.0.borrow_mut();
        state.changed = true;
        state.entries.insert(key, value);
    }

    pub fn remove(&self, key: &Data) -> Outcome<Option<Data>> {
        let key = self.stored_key(key)?;
        if self.source().is_some() {
            self.0.swap(&self.copy().0);
        }
        Ok(self.0.borrow_mut().entries.shift_remove(&key))
    }

    pub fn clear(&self) {
        self.0.take();
    }

    fn raw_keys(&self) -> Vec<Value> {
        let source = self.source();
        let mut keys = source.as_ref().map(Source::keys).unwrap_or_default();
        let state = self.0.borrow();
        match source {
            None => keys.extend(state.entries.keys().cloned()),
            Some(source) if state.changed => {
                keys.extend(state.entries.keys().filter(|key| !source.contains(key)).cloned());
            }
            Some(_) => {}
        }
        keys
    }

    pub fn keys(&self) -> Vec<Data> {
        self.raw_keys().iter().map(Data::from_key).collect()
    }

    pub fn values(&self) -> Vec<Data> {
        self.raw_keys().iter().filter_map(|key| self.by_key(key)).collect()
    }

    pub fn pairs(&self) -> Vec<(Data, Data)> {
        let pair = |key: &Value| Some((Data::from_key(key), self.by_key(key)?));
        self.raw_keys().iter().filter_map(pair).collect()
    }

    pub(super) fn unchanged(&self) -> Option<Value> {
        let state = self.0.borrow();
        let map = match state.source.as_ref().filter(|_| !state.changed)? {
            Source::Shared(map) => map,
            Source::Common(common) if state.is_original => return common.unchanged(),
            _ => return None,
        };
        state
            .entries
            .values()
            .all(|lent| lent.unchanged().is_some())
            .then(|| Value::Map(map.clone()))
    }
}

impl<K: Into<Text>> FromIterator<(K, Data)> for Dict {
    fn from_iter<I: IntoIterator<Item = (K, Data)>>(entries: I) -> Self {
        let dict = Self::default();
        for (name, value) in entries {
            dict.store(Value::Str(name.into()), value);
        }
        dict
    }
}
