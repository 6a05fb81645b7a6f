//! A list that shares a variable's items until a template changes it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use super::{Data, Freezer, Frozen, Owner};
use crate::template::context::Context;
use crate::template::error::with_stack;
use crate::value::{Items, Value};

#[derive(Clone)]
pub struct List(Rc<Inner>);

struct Inner {
    state: RefCell<State>,
}

#[derive(Default)]
struct State {
    /// Gone once the list has been changed.
    source: Option<Source>,
    /// Items taken one by one, kept so that a change to one of them shows in this list.
    lent: HashMap<usize, Data>,
    items: Option<Rc<Vec<Data>>>,
    /// In place of a source, and likewise gone once the list has been changed.
    sum: Option<Sum>,
    /// The source's items from before the list was changed, for the sums that hold them.
    original: Option<Rc<Vec<Data>>>,
    is_in_a_sum: bool,
}

#[derive(Clone)]
enum Source {
    Shared(Arc<Items>),
    /// Its items still hold templates.
    Lazy(Arc<Items>, Context),
    Thawing(Arc<[Frozen]>, Context),
}

impl Source {
    fn len(&self) -> usize {
        match self {
            Self::Shared(items) | Self::Lazy(items, _) => items.len(),
            Self::Thawing(items, _) => items.len(),
        }
    }

    fn item(&self, index: usize) -> Data {
        match self {
            Self::Shared(items) => (&items[index]).into(),
            Self::Lazy(items, context) => context.lazy(&items[index]),
            Self::Thawing(items, context) => items[index].thaw(context),
        }
    }
}

/// The items of another list's source, with some more before and after them.
#[derive(Clone)]
struct Sum {
    before: Rc<Vec<Data>>,
    core: List,
    after: Rc<Vec<Data>>,
    length: usize,
}

impl State {
    /// The items that a template may have had in its hands.
    fn taken(&self) -> impl Iterator<Item = &Data> {
        self.lent.values().chain(self.items.iter().flat_map(|items| items.iter()))
    }
}

/// A template can nest lists deeper than the stack would let them be dropped.
impl Drop for Inner {
    fn drop(&mut self) {
        with_stack(|| drop(self.state.take()));
    }
}

impl List {
    pub fn new(items: Rc<Vec<Data>>) -> Self {
        Self::with(State { items: Some(items), ..State::default() })
    }

    pub fn shared(source: Arc<Items>) -> Self {
        Self::over(Source::Shared(source))
    }

    pub fn lazy(source: Arc<Items>, context: &Context) -> Self {
        Self::over(Source::Lazy(source, context.clone()))
    }

    pub(super) fn thawing(items: Arc<[Frozen]>, context: &Context) -> Self {
        Self::over(Source::Thawing(items, context.clone()))
    }

    fn over(source: Source) -> Self {
        Self::with(State { source: Some(source), ..State::default() })
    }

    fn with(state: State) -> Self {
        Self(Rc::new(Inner { state: RefCell::new(state) }))
    }

    pub(super) fn address(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    pub(super) fn freeze(&self, freezer: &mut Freezer) -> Option<Frozen> {
        freezer.claim(self.address(), Rc::strong_count(&self.0))?;
        let state = self.0.state.borrow();
        let is_untouched = state.taken().next().is_none();
        match (&state.source, &state.sum) {
            _ if let Some(value) = self.unchanged() => {
                return freezer.unchanged(value, state.taken());
            }
            (Some(Source::Lazy(items, context)), _) if state.items.is_none() => {
                let owner = freezer.owner_of(context).filter(|_| is_untouched)?;
                return Some(Frozen::UnrenderedList(items.clone(), owner));
            }
            (Some(Source::Thawing(items, context)), _)
                if is_untouched && let Some(Owner::Template) = freezer.owner_of(context) =>
            {
                return Some(Frozen::List(items.clone()));
            }
            (Some(source), _) => freezer.afford(source.len())?,
            (None, Some(Sum { core, length, .. })) => {
                freezer.borrow_members(core.address(), *length)?
            }
            (None, None) => {}
        }
        drop(state);
        freezer.list(&self.items())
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
    pub fn between(&self, before: &[Data], after: &[Data]) -> Self {
        let Some(mut sum) = self.as_sum() else {
            return Self::new([before, &self.items(), after].concat().into());
        };
        sum.core.0.state.borrow_mut().is_in_a_sum = true;
        sum.before = [before, &sum.before].concat().into();
        sum.after = [&sum.after, after].concat().into();
        sum.length += before.len() + after.len();
        Self::with(State { sum: Some(sum), ..State::default() })
    }

    pub fn followed_by(&self, more: &[Data]) -> Self {
        self.between(&[], more)
    }

    /// A variable's list is a sum with nothing added.
    fn as_sum(&self) -> Option<Sum> {
        let alone = || {
            let (length, (before, after)) = (self.plain_source()?.len(), Default::default());
            Some(Sum { before, core: self.clone(), after, length })
        };
        self.0.state.borrow().sum.clone().or_else(alone)
    }

    /// The variable's list that it is or that it starts with, and the items that follow that.
    pub fn start_and_rest(&self) -> Option<(Self, Rc<Vec<Data>>)> {
        let Sum { before, core, after, .. } = self.as_sum()?;
        before.is_empty().then_some((core, after))
    }

    /// The unchanged value in a sum, and the items that were added, of which
    /// [`List::added_before`] come before it.
    pub(super) fn parts(&self) -> Option<(Value, Rc<Vec<Data>>)> {
        let Sum { before, core, after, .. } = self.0.state.borrow().sum.clone()?;
        Some((core.unchanged()?, [before.as_slice(), &after].concat().into()))
    }

    pub(super) fn added_before(&self) -> usize {
        self.0.state.borrow().sum.as_ref().map_or(0, |sum| sum.before.len())
    }

    pub fn len(&self) -> usize {
        let state = self.0.state.borrow();
        if let Some(sum) = &state.sum {
            return sum.length;
        }
        let of_source = || state.source.as_ref().map_or(0, Source::len);
        state.items.as_ref().map_or_else(of_source, |items| items.len())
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
        let item = (index < source.len()).then(|| source.item(index))?;
        if item.is_mutable() || !matches!(source, Source::Shared(_)) {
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
            if let Some(Sum { before, core, after, .. }) = state.sum.clone() {
                let original = core.0.state.borrow().original.clone();
                let items =
                    [before.as_slice(), &original.unwrap_or_else(|| core.items()), &after].concat();
                return state.items.insert(items.into()).clone();
            }
            let Some(source) = state.source.clone() else { return Rc::default() };
            (source, std::mem::take(&mut state.lent))
        };
        let item = |index| lent.remove(&index).unwrap_or_else(|| source.item(index));
        let items = Rc::new((0..source.len()).map(item).collect::<Vec<_>>());
        self.0.state.borrow_mut().items = Some(items.clone());
        items
    }

    /// `change` must not look into any list or mapping.
    pub fn edit<T>(&self, change: impl FnOnce(&mut Vec<Data>) -> T) -> T {
        self.items();
        let mut state = self.0.state.borrow_mut();
        state.sum = None;
        if state.source.take().is_some() && state.is_in_a_sum {
            state.original = state.items.clone();
        }
        change(Rc::make_mut(state.items.get_or_insert_default()))
    }

    /// The source, if it is rendered and the list itself is unchanged. Its members may not be.
    pub(super) fn plain_source(&self) -> Option<Arc<Items>> {
        match &self.0.state.borrow().source {
            Some(Source::Shared(items)) => Some(items.clone()),
            _ => None,
        }
    }

    pub(super) fn unchanged(&self) -> Option<Value> {
        let source = self.plain_source()?;
        let state = self.0.state.borrow();
        state
            .taken()
            .all(|item| !item.is_mutable() || item.unchanged().is_some())
            .then_some(Value::List(source))
    }
}
