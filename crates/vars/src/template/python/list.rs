//! A list that shares a variable's items until a template changes it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::Data;
use crate::template::context::Context;
use crate::template::error::with_stack;
use crate::value::{Items, Value};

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
    source: Option<Arc<Items>>,
    /// Items taken one by one, kept so that a change to one of them shows in this list.
    lent: HashMap<usize, Data>,
    items: Option<Rc<Vec<Data>>>,
    /// In place of a source, and likewise gone once the list has been changed.
    sum: Option<Sum>,
    /// The source's items from before the list was changed, for the sums that start with them.
    original: Option<Rc<Vec<Data>>>,
    starts_a_sum: bool,
}

/// The items of another list's source, and then some more.
#[derive(Clone)]
struct Sum {
    start: List,
    length: usize,
    rest: Rc<Vec<Data>>,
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

    pub fn shared(source: Arc<Items>) -> Self {
        Self::with(State { source: Some(source), ..State::default() }, None)
    }

    pub fn lazy(source: Arc<Items>, context: &Context) -> Self {
        Self::with(State { source: Some(source), ..State::default() }, Some(context.clone()))
    }

    fn with(state: State, context: Option<Context>) -> Self {
        Self(Rc::new(Inner { context, state: RefCell::new(state) }))
    }

    pub(super) fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    /// Whether the template made it, and holds it nowhere else.
    pub(super) fn is_own(&self) -> bool {
        Rc::strong_count(&self.0) == 1 && self.0.state.borrow().source.is_none()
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
            _ => self.followed_by(&[]),
        }
    }

    /// A new list, which takes no time for the items that it has from a variable.
    pub fn followed_by(&self, more: &[Data]) -> Self {
        let earlier = self.0.state.borrow().sum.clone();
        let (start, rest) = match earlier {
            Some(Sum { start, rest, .. }) => (start, [&rest, more].concat()),
            None if self.plain_source().is_some() => (self.clone(), more.to_vec()),
            None => return Self::new([&self.items(), more].concat().into()),
        };
        start.0.state.borrow_mut().starts_a_sum = true;
        let sum = Sum { start, length: self.len() + more.len(), rest: rest.into() };
        Self::with(State { sum: Some(sum), ..State::default() }, None)
    }

    /// The unchanged value that a sum starts with, and what follows that.
    pub(super) fn parts(&self) -> Option<(Value, Rc<Vec<Data>>)> {
        let Sum { start, rest, .. } = self.0.state.borrow().sum.clone()?;
        Some((start.unchanged()?, rest))
    }

    pub fn len(&self) -> usize {
        let state = self.0.state.borrow();
        if let Some(sum) = &state.sum {
            return sum.length;
        }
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
                (None, None) => state.source.clone(),
            }
        };
        let Some(source) = source else { return self.items().get(index).cloned() };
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
            if let Some(Sum { start, rest, .. }) = state.sum.clone() {
                let original = start.0.state.borrow().original.clone();
                let items = [original.unwrap_or_else(|| start.items()).as_slice(), &rest].concat();
                return state.items.insert(items.into()).clone();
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
        state.sum = None;
        if state.source.take().is_some() && state.starts_a_sum {
            state.original = state.items.clone();
        }
        change(Rc::make_mut(state.items.get_or_insert_default()))
    }

    /// The source, if it is rendered and the list itself is unchanged. Its members may not be.
    pub(super) fn plain_source(&self) -> Option<Arc<Items>> {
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
