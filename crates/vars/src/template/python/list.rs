//! A list that shares a variable's items until a template changes it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::Data;
use crate::template::context::Context;
use crate::template::error::with_stack;
use crate::value::Value;

#[derive(Clone)]
pub struct List(Rc<Inner>);

struct Inner {
    /// Renders the source's items, if they still hold templates.
    context: Option<Context>,
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// Gone once the list has been changed.
    source: Option<Arc<Vec<Value>>>,
    /// Items taken one by one, kept so that a change to one of them shows in this list.
    lent: HashMap<usize, Data>,
    items: Option<Rc<Vec<Data>>>,
}

/// A template can nest lists deeper than the stack would let them be dropped.
impl Drop for Inner {
    fn drop(&mut self) {
        with_stack(|| drop(self.state.take()));
    }
}

impl List {
    pub fn new(items: Rc<Vec<Data>>) -> Self {
        Self::with(State { items: Some(items), ..State::default() }, None)
    }

    pub fn shared(source: Arc<Vec<Value>>) -> Self {
        Self::with(State { source: Some(source), ..State::default() }, None)
    }

    pub fn lazy(source: Arc<Vec<Value>>, context: &Context) -> Self {
        Self::with(State { source: Some(source), ..State::default() }, Some(context.clone()))
    }

    fn with(state: State, context: Option<Context>) -> Self {
        Self(Rc::new(Inner { context, state: RefCell::new(state) }))
    }

    pub(super) fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    /// A new list of the same items.
    pub fn copy(&self) -> Self {
        match self.plain_source() {
            Some(source)
                if source
                    .iter()
                    .all(|item| item.as_list().is_none() && item.as_map().is_none()) =>
            {
                Self::shared(source)
            }
            _ => Self::new(self.items()),
        }
    }

    pub fn len(&self) -> usize {
        let state = self.0.state.borrow();
        let of_source = || state.source.as_ref().map_or(0, |source| source.len());
        state.items.as_ref().map_or_else(of_source, |items| items.len())
    }

    fn convert(&self, value: &Value) -> Data {
        self.0.context.as_ref().map_or_else(|| value.into(), |context| context.lazy(value))
    }

    pub fn get(&self, index: usize) -> Option<Data> {
        let source = {
            let state = self.0.state.borrow();
            match (&state.items, state.lent.get(&index)) {
                (Some(items), _) => return items.get(index).cloned(),
                (None, Some(item)) => return Some(item.clone()),
                (None, None) => state.source.clone()?,
            }
        };
        let item = self.convert(source.get(index)?);
        if item.is_mutable() || self.0.context.is_some() {
            self.0.state.borrow_mut().lent.insert(index, item.clone());
        }
        Some(item)
    }

    /// The items as they are now.
    pub fn items(&self) -> Rc<Vec<Data>> {
        let (source, mut lent) = {
            let mut state = self.0.state.borrow_mut();
            if let Some(items) = &state.items {
                return items.clone();
            }
            (state.source.clone().unwrap_or_default(), std::mem::take(&mut state.lent))
        };
        let convert = |(index, value)| lent.remove(&index).unwrap_or_else(|| self.convert(value));
        let items = Rc::new(source.iter().enumerate().map(convert).collect::<Vec<_>>());
        self.0.state.borrow_mut().items = Some(items.clone());
        items
    }

    /// `change` must not look into any list or mapping.
    pub fn edit<T>(&self, change: impl FnOnce(&mut Vec<Data>) -> T) -> T {
        self.items();
        let mut state = self.0.state.borrow_mut();
        state.source = None;
        change(Rc::make_mut(state.items.get_or_insert_default()))
    }

    /// The source, if it is rendered and the list itself is unchanged. Its members may not be.
    pub(super) fn plain_source(&self) -> Option<Arc<Vec<Value>>> {
        self.0.state.borrow().source.clone().filter(|_| self.0.context.is_none())
    }

    pub(super) fn unchanged(&self) -> Option<Value> {
        let source = self.plain_source()?;
        let state = self.0.state.borrow();
        let mut members =
            state.lent.values().chain(state.items.iter().flat_map(|items| items.iter()));
        members
            .all(|item| !item.is_mutable() || item.unchanged().is_some())
            .then_some(Value::List(source))
    }
}
