//! Sets, and the views of a mapping, two of which act as sets.

use std::cmp::Ordering;

use super::{Args, Data, Dict, IntSet, List, Object, Seen, check_items};
use crate::template::error::{Outcome, fail, nested};

pub const METHODS: &[&str] = &[
    "add",
    "copy",
    "difference",
    "discard",
    "intersection",
    "isdisjoint",
    "issubset",
    "issuperset",
    "remove",
    "symmetric_difference",
    "union",
    "update",
];

#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Keys,
    Values,
    Items,
}

impl View {
    pub fn type_name(self) -> &'static str {
        ["dict_keys", "dict_values", "dict_items"][self as usize]
    }

    pub fn of(self, dict: &Dict) -> Vec<Data> {
        let pair = |(key, value)| Data::tuple(vec![key, value]);
        match self {
            Self::Keys => dict.keys(),
            Self::Values => dict.values(),
            Self::Items => dict.pairs().into_iter().map(pair).collect(),
        }
    }
}

#[derive(Clone, Copy)]
pub enum SetOperation {
    Union,
    Intersection,
    Difference,
    SymmetricDifference,
}

impl SetOperation {
    /// A Python set of integers always has the same order. One of text differs from run to run, so
    /// here those items keep their order.
    pub fn apply(self, left: &[Data], right: &[Data]) -> Outcome<Vec<Data>> {
        // The sets take a few times the room of the lists.
        check_items(4 * (left.len() + right.len()) as u128)?;
        if let Some((left, right)) = integers(left).zip(integers(right)) {
            let members = match self {
                Self::Union => left.union(&right),
                Self::Intersection => left.intersection(&right),
                Self::Difference => left.difference(&right),
                Self::SymmetricDifference => left.symmetric_difference(&right),
            };
            return Ok(members.into_iter().map(Data::from).collect());
        }
        let is_text = |item: &Data| item.as_str().is_some();
        if let (Self::Difference, Some(left)) = (self, integers(left))
            && right.iter().all(is_text)
        {
            return Ok(left.difference(&IntSet::of([])).into_iter().map(Data::from).collect());
        }
        let (in_left, in_right) = (Seen::of(left)?, Seen::of(right)?);
        let (mut seen, mut kept) = (Seen::default(), Vec::new());
        for item in left.iter().chain(right) {
            if self.keeps(in_left.has(item)?, in_right.has(item)?) && seen.add(item)? {
                kept.push(item.clone());
            }
        }
        Ok(kept)
    }

    fn keeps(self, in_left: bool, in_right: bool) -> bool {
        match self {
            Self::Union => true,
            Self::Intersection => in_left && in_right,
            Self::Difference => in_left && !in_right,
            Self::SymmetricDifference => in_left != in_right,
        }
    }

    fn on_sets(self, left: &[Data], right: &[Data]) -> Outcome<Vec<Data>> {
        left.iter().chain(right).try_for_each(Data::require_hashable)?;
        self.apply(left, right)
    }
}

fn integers(items: &[Data]) -> Option<IntSet> {
    let integer =
        |item: &Data| if let Data::Int(number) = item { i64::try_from(*number).ok() } else { None };
    items.iter().map(integer).collect::<Option<Vec<_>>>().map(IntSet::of)
}

impl Data {
    /// `members` are distinct.
    pub fn set(members: Vec<Self>) -> Self {
        Object::Set(List::new(members.into())).into()
    }

    pub fn is_set_like(&self) -> bool {
        matches!(self.object(), Some(Object::Set(_) | Object::View(View::Keys | View::Items, _)))
    }

    pub fn require_hashable(&self) -> Outcome<()> {
        match self {
            Self::Tuple(items) => nested(|| items.iter().try_for_each(Self::require_hashable)),
            _ if self.is_mutable() || self.is_set_like() => {
                fail!("unhashable type: '{}'", self.type_name())
            }
            _ => Ok(()),
        }
    }
}

/// A set written between braces.
pub fn of_members(members: &[Data]) -> Outcome<Data> {
    distinct(members).map(Data::set)
}

/// In the order of a set to which they were added one by one.
fn distinct(items: &[Data]) -> Outcome<Vec<Data>> {
    match integers(items) {
        Some(numbers) => Ok(numbers.members().into_iter().map(Data::from).collect()),
        None => SetOperation::Union.on_sets(items, &[]),
    }
}

/// `None` if `-` does not apply. A view takes any iterable; a set, only its own kind.
pub fn subtract(left: &Data, right: &Data) -> Option<Outcome<Data>> {
    let is_view = |it: &Data| it.is_set_like() && matches!(it.object(), Some(Object::View(..)));
    let applies = is_view(left) || is_view(right) || left.is_set_like() && right.is_set_like();
    let difference = || {
        let (mut kept, removed) = (Vec::new(), right.items()?);
        removed.iter().try_for_each(Data::require_hashable)?;
        let removed = Seen::of(&removed)?;
        for member in distinct(&left.items()?)? {
            if !removed.has(&member)? {
                kept.push(member);
            }
        }
        Ok(kept)
    };
    applies.then(|| difference().map(Data::set))
}

/// A subset is the lesser. `None` if neither holds the other.
pub fn order(left: &[Data], right: &[Data]) -> Outcome<Option<Ordering>> {
    Ok(match (is_subset(left, right)?, is_subset(right, left)?) {
        (true, true) => Some(Ordering::Equal),
        (true, false) => Some(Ordering::Less),
        (false, true) => Some(Ordering::Greater),
        (false, false) => None,
    })
}

pub fn is_subset(part: &[Data], whole: &[Data]) -> Outcome<bool> {
    let whole = Seen::of(whole)?;
    part.iter().try_fold(true, |all, item| Ok(all && whole.has(item)?))
}

pub fn is_disjoint(members: &[Data], args: Args) -> Outcome<Data> {
    let shared = SetOperation::Intersection.apply(members, &args.single("other")?.items()?)?;
    Ok(shared.is_empty().into())
}

/// `name` is one of [`METHODS`].
pub fn call(set: &List, name: &str, args: Args) -> Outcome<Data> {
    let members = set.items();
    let combined = |operation: SetOperation, args: Args| {
        let combine = |so_far: Vec<Data>, other: &Data| match operation {
            SetOperation::Union => distinct(&[so_far, other.to_vec()?].concat()),
            _ => operation.on_sets(&so_far, &other.items()?),
        };
        args.only_positional()?.iter().try_fold(members.to_vec(), combine)
    };
    let changed = match name {
        "isdisjoint" => return is_disjoint(&members, args),
        "issubset" => return is_subset(&members, &args.single("other")?.items()?).map(Data::Bool),
        "issuperset" => {
            return is_subset(&args.single("other")?.items()?, &members).map(Data::Bool);
        }
        "union" | "copy" => return combined(SetOperation::Union, args).map(Data::set),
        "intersection" => return combined(SetOperation::Intersection, args).map(Data::set),
        "difference" => return combined(SetOperation::Difference, args).map(Data::set),
        "symmetric_difference" => {
            return combined(SetOperation::SymmetricDifference, args).map(Data::set);
        }
        "update" => combined(SetOperation::Union, args)?,
        "add" => SetOperation::Union.on_sets(&members, &[args.single("element")?])?,
        _ => {
            let element = args.single("element")?;
            if name == "remove" && element.index_in(&members)?.is_none() {
                fail!("{} is not in the set", element.repr()?);
            }
            SetOperation::Difference.on_sets(&members, &[element])?
        }
    };
    set.edit(|members| *members = changed);
    Ok(Data::None)
}
