//! Data that is kept beyond its template and made again for another, with nothing that either could
//! notice. Thawing takes no time for the members that the second template leaves alone.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Data, Dict, List};
use crate::template::context::Context;
use crate::template::error::{Fault, with_stack};
use crate::value::{Contents, Items, Map, Text, Value};

const DEEPEST: usize = 32;
/// A step of a template takes about as long as freezing this many members.
const MEMBERS_PER_STEP: u64 = 32;

#[derive(Clone)]
pub enum Frozen {
    /// A scalar, or a collection that can be shared as a variable's is.
    Value(Value),
    Undefined(Fault),
    Tuple(Arc<[Frozen]>),
    List(Arc<[Frozen]>),
    Dict(Arc<IndexMap<Value, Frozen>>),
    UnrenderedList(Arc<Items>, Owner),
    /// With the entries that were rendered so far. Without a mapping, it is all the owner's variables.
    UnrenderedDict(Option<Arc<Map>>, Owner, Arc<IndexMap<Value, Frozen>>),
}

/// In whose scope the members of a collection are rendered.
#[derive(Clone)]
pub enum Owner {
    Template,
    /// An entry of `hostvars`.
    Host(Text),
}

/// Who else may hold a part of the data, and so would see a change to it.
#[derive(Clone, Copy, PartialEq)]
pub enum Holders {
    /// The template that made it has ended.
    Nobody,
    RestOfTemplate,
}

pub struct Freezer<'a> {
    context: &'a Context,
    holders: Holders,
    /// The lists and mappings so far, by address. One that appears twice would thaw as two.
    met: HashSet<usize>,
    /// How many members that the template did not itself make may still be copied.
    allowance: u64,
    depth: usize,
}

impl<'a> Freezer<'a> {
    /// Freezing is given up where it would take much longer than the `steps` that made the data.
    pub fn new(context: &'a Context, holders: Holders, steps: u64) -> Self {
        let allowance = steps.saturating_mul(MEMBERS_PER_STEP);
        Self { context, holders, met: HashSet::new(), allowance, depth: 0 }
    }

    pub fn freeze(&mut self, data: &Data) -> Option<Frozen> {
        let scalar = match data {
            Data::None => Value::Null,
            Data::Bool(flag) => Value::Bool(*flag),
            Data::Int(number) => Value::Int(*number),
            Data::Float(number) => Value::Float(*number),
            Data::Str(text) => {
                Some(Value::from(text)).filter(|it| matches!(Data::from(it), Data::Str(_)))?
            }
            Data::Undefined(fault) if fault.is_undefined() => {
                return Some(Frozen::Undefined(fault.clone()));
            }
            Data::List(list) => return self.deeper(|inner| list.freeze(inner)),
            Data::Dict(dict) => return self.deeper(|inner| dict.freeze(inner)),
            Data::Tuple(items) => {
                self.claim(Rc::as_ptr(items).addr(), Rc::strong_count(items))?;
                return self.deeper(|inner| Some(Frozen::Tuple(inner.items(items)?.into())));
            }
            _ => return None,
        };
        Some(Frozen::Value(scalar))
    }

    fn deeper(&mut self, freeze: impl FnOnce(&mut Self) -> Option<Frozen>) -> Option<Frozen> {
        self.depth = Some(self.depth + 1).filter(|depth| *depth <= DEEPEST)?;
        let frozen = with_stack(|| freeze(self));
        self.depth -= 1;
        frozen
    }

    /// `None` if the collection at this address, which has that many references, is held elsewhere.
    pub(super) fn claim(&mut self, address: usize, references: usize) -> Option<()> {
        ((self.holders == Holders::Nobody || references == 1) && self.met.insert(address))
            .then_some(())
    }

    /// Asks to copy the members of the collection at this address, which another was made from.
    pub(super) fn borrow_members(&mut self, address: usize, count: usize) -> Option<()> {
        self.met.insert(address).then_some(())?;
        self.afford(count)
    }

    pub(super) fn afford(&mut self, count: usize) -> Option<()> {
        self.allowance = self.allowance.checked_sub(count as u64)?;
        Some(())
    }

    pub(super) fn owner_of(&self, context: &Context) -> Option<Owner> {
        self.context.owner_of(context)
    }

    /// A variable's own collection, of which the template has taken these members.
    pub(super) fn unchanged<'d>(
        &mut self,
        value: Value,
        taken: impl Iterator<Item = &'d Data>,
    ) -> Option<Frozen> {
        taken.filter(|it| it.is_mutable()).try_for_each(|it| self.freeze(it).map(drop))?;
        Some(Frozen::Value(value))
    }

    fn items(&mut self, items: &[Data]) -> Option<Vec<Frozen>> {
        items.iter().map(|item| self.freeze(item)).collect()
    }

    pub(super) fn entries(
        &mut self,
        entries: &IndexMap<Value, Data>,
    ) -> Option<IndexMap<Value, Frozen>> {
        entries.iter().map(|(key, value)| Some((key.clone(), self.freeze(value)?))).collect()
    }

    pub(super) fn list(&mut self, items: &[Data]) -> Option<Frozen> {
        let items = self.items(items)?;
        let whole = items.iter().map(Frozen::as_value).collect();
        Some(self.shareable(whole).unwrap_or_else(|| Frozen::List(items.into())))
    }

    pub(super) fn dict(&mut self, entries: &IndexMap<Value, Data>) -> Option<Frozen> {
        let entries = self.entries(entries)?;
        // A key that is stored as a list leaves a template as the tuple that it was.
        let entry = |(key, value): (&Value, &Frozen)| {
            Some(key.clone()).filter(|key| key.as_list().is_none()).zip(value.as_value())
        };
        let whole = entries.iter().map(entry).collect::<Option<Map>>().map(Value::from);
        Some(self.shareable(whole).unwrap_or_else(|| Frozen::Dict(entries.into())))
    }

    /// A shared collection leaves a template as it is, so it serves only if its text would too.
    fn shareable(&self, whole: Option<Value>) -> Option<Frozen> {
        let Contents { markers, undecided, omit, changed_by_printing, untrusted, .. } =
            whole.as_ref()?.contents();
        let may_become_trusted = untrusted && !self.context.is_tainted();
        let changes = markers || undecided || omit || changed_by_printing || may_become_trusted;
        whole.filter(|_| !changes).map(Frozen::Value)
    }
}

impl Frozen {
    fn as_value(&self) -> Option<Value> {
        if let Self::Value(value) = self { Some(value.clone()) } else { None }
    }

    pub fn thaw(&self, context: &Context) -> Data {
        let unrendered = |owner, make: &dyn Fn(&Context) -> Data| {
            context.of_owner(owner).map_or_else(Data::Undefined, |owner| make(&owner))
        };
        match self {
            Self::Value(value) => value.into(),
            Self::Undefined(fault) => Data::Undefined(fault.clone()),
            Self::Tuple(items) => Data::tuple(items.iter().map(|it| it.thaw(context)).collect()),
            Self::List(items) => List::thawing(items.clone(), context).into(),
            Self::Dict(entries) => Dict::thawing(entries.clone(), context).into(),
            Self::UnrenderedList(items, owner) => {
                unrendered(owner, &|owner| List::lazy(items.clone(), owner).into())
            }
            Self::UnrenderedDict(map, owner, rendered) => unrendered(owner, &|owner| {
                let dict = match map {
                    Some(map) => Dict::lazy(map.clone(), owner),
                    None => Dict::of_variables(owner),
                };
                dict.having_taken(rendered.iter().map(|(key, it)| (key.clone(), it.thaw(context))))
                    .into()
            }),
        }
    }
}
