//! Equality, order and membership.

use std::cmp::Ordering;

use super::set::{self, View};
use super::{Data, Object};
use crate::template::error::{Outcome, fail, nested};
use crate::template::limits;

#[derive(Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
    In,
    NotIn,
}

impl Comparison {
    pub fn holds(self, left: &Data, right: &Data) -> Outcome<bool> {
        Ok(match self {
            Self::Equal => left.equals(right)?,
            Self::NotEqual => !left.equals(right)?,
            Self::In => right.contains(left)?,
            Self::NotIn => !right.contains(left)?,
            _ => left.order(right, self.symbol())?.is_some_and(|order| self.accepts(order)),
        })
    }

    pub fn accepts(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::AtMost => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::AtLeast => order.is_ge(),
            Self::Equal | Self::In => order.is_eq(),
            Self::NotEqual | Self::NotIn => order.is_ne(),
        }
    }

    fn symbol(self) -> &'static str {
        match self {
            Self::AtMost => "<=",
            Self::Greater => ">",
            Self::AtLeast => ">=",
            _ => "<",
        }
    }
}

impl Data {
    pub fn equals(&self, other: &Self) -> Outcome<bool> {
        limits::step()?;
        if let Some(object) = self.foreign().or(other.foreign()) {
            return object.apply("eq", &[self, other])?.truth();
        }
        Ok(match (self, other) {
            (Self::Undefined(fault), _) | (_, Self::Undefined(fault)) => return Err(fault.clone()),
            (Self::Str(left), Self::Str(right)) => left == right,
            (Self::None, Self::None) | (Self::Absent, Self::Absent) => true,
            (Self::List(_), Self::List(_)) | (Self::Tuple(_), Self::Tuple(_)) => {
                self.length()? == other.length()? && self.first_difference(other)?.is_none()
            }
            (Self::Dict(left), Self::Dict(right)) if left.len() == right.len() => nested(|| {
                for (key, value) in left.pairs() {
                    if !right.get(&key)?.map_or(Ok(false), |other| value.equals(&other))? {
                        return Ok(false);
                    }
                }
                Ok(true)
            })?,
            (Self::Object(_), _) | (_, Self::Object(_)) if self.is_tuple() && other.is_tuple() => {
                self.length()? == other.length()? && self.first_difference(other)?.is_none()
            }
            (Self::Object(left), Self::Object(right)) => match (&**left, &**right) {
                (Object::Range(left), Object::Range(right)) => left.has_same_items(*right),
                _ if self.is_set_like() && other.is_set_like() => {
                    nested(|| set::order(&self.items()?, &other.items()?))? == Some(Ordering::Equal)
                }
                _ => std::rc::Rc::ptr_eq(left, right) || left.order(right) == Some(Ordering::Equal),
            },
            _ => self.numeric_order(other) == Some(Some(Ordering::Equal)),
        })
    }

    pub fn is_tuple(&self) -> bool {
        matches!(self, Self::Tuple(_)) || matches!(self.object(), Some(Object::Record(..)))
    }

    fn first_difference(&self, other: &Self) -> Outcome<Option<(Self, Self)>> {
        nested(|| {
            for (left, right) in self.items()?.iter().zip(other.items()?.iter()) {
                if !left.equals(right)? {
                    return Ok(Some((left.clone(), right.clone())));
                }
            }
            Ok(None)
        })
    }

    /// `None` unless both are numbers.
    fn numeric_order(&self, other: &Self) -> Option<Option<Ordering>> {
        match (self.as_int(), other.as_int()) {
            (Some(left), Some(right)) => Some(Some(left.cmp(&right))),
            _ => Some(self.as_float()?.partial_cmp(&other.as_float()?)),
        }
    }

    /// `None` if one is not-a-number.
    fn order(&self, other: &Self, symbol: &str) -> Outcome<Option<Ordering>> {
        limits::step()?;
        if let Some(object) = self.foreign().or(other.foreign()) {
            for (operation, order) in [("lt", Ordering::Less), ("gt", Ordering::Greater)] {
                if object.apply(operation, &[self, other])?.truth()? {
                    return Ok(Some(order));
                }
            }
            return Ok(self.equals(other)?.then_some(Ordering::Equal));
        }
        let order = match (self, other) {
            (Self::Undefined(fault), _) | (_, Self::Undefined(fault)) => return Err(fault.clone()),
            (Self::Str(left), Self::Str(right)) => Some(Some(left.as_str().cmp(right))),
            _ if matches!((self, other), (Self::List(_), Self::List(_)))
                || self.is_tuple() && other.is_tuple() =>
            {
                Some(match self.first_difference(other)? {
                    Some((left, right)) => nested(|| left.order(&right, symbol))?,
                    None => Some(self.length()?.cmp(&other.length()?)),
                })
            }
            _ if self.is_set_like() && other.is_set_like() => {
                Some(set::order(&self.items()?, &other.items()?)?)
            }
            (Self::Object(left), Self::Object(right)) => left.order(right).map(Some),
            _ => self.numeric_order(other),
        };
        let Some(order) = order else {
            let (left, right) = (self.type_name(), other.type_name());
            fail!("'{symbol}' not supported between instances of '{left}' and '{right}'");
        };
        Ok(order)
    }

    pub fn is_less(&self, other: &Self) -> Outcome<bool> {
        Comparison::Less.holds(self, other)
    }

    pub fn contains(&self, item: &Self) -> Outcome<bool> {
        if let Some(object) = self.foreign() {
            return object.apply("contains", &[self, item])?.truth();
        }
        if let Some((range, number)) = self.range().zip(item.as_int()) {
            return Ok(range.contains(number));
        }
        match (self, item) {
            (Self::Undefined(fault), _) => return Err(fault.clone()),
            (Self::Str(text), Self::Str(part)) => return Ok(text.contains(part.as_str())),
            (Self::Str(_), _) => {
                return Err(item.unexpected("a string on the left of 'in <string>'"));
            }
            (Self::Dict(dict), _) => return dict.contains(item),
            (Self::List(list), Self::Str(name)) => {
                if let Some(source) = list.plain_source() {
                    limits::scan(size_of_val(source.as_slice()))?;
                    return Ok(source.place_of(name).is_some());
                }
            }
            (Self::List(_) | Self::Tuple(_) | Self::Absent, _) => {}
            _ => match (self.object(), item.as_bytes()) {
                (Some(Object::View(View::Keys, dict)), _) => return dict.contains(item),
                (Some(Object::Bytes(whole)), Some(part)) => {
                    limits::scan(whole.len())?;
                    return Ok(part.is_empty() || whole.windows(part.len()).any(|it| it == part));
                }
                (Some(Object::Set(_)), _) if !item.is_set_like() => item.require_hashable()?,
                (Some(Object::Bytes(_)), None) => _ = item.int()?,
                (Some(object), _) if object.length().is_some() => {}
                _ => fail!("argument of type '{}' is not iterable", self.type_name()),
            },
        }
        Ok(item.index_in(&self.items()?)?.is_some())
    }

    pub fn index_in(&self, items: &[Self]) -> Outcome<Option<usize>> {
        for (index, item) in items.iter().enumerate() {
            if item.equals(self)? {
                return Ok(Some(index));
            }
        }
        Ok(None)
    }
}

/// Python's stable sort of `(key, item)` pairs. The standard sort cannot stop at a comparison that
/// fails, and may panic on an order that is not total, so this is a plain merge sort.
pub fn sort_by_keys<T>(mut pairs: Vec<(Data, T)>, reverse: bool) -> Outcome<Vec<(Data, T)>> {
    if pairs.len() < 2 {
        return Ok(pairs);
    }
    let back = pairs.split_off(pairs.len() / 2);
    let mut front = sort_by_keys(pairs, reverse)?.into_iter().peekable();
    let mut back = sort_by_keys(back, reverse)?.into_iter().peekable();
    let mut merged = Vec::with_capacity(front.len() + back.len());
    while let (Some((early, _)), Some((late, _))) = (front.peek(), back.peek()) {
        let overtakes = if reverse { early.is_less(late)? } else { late.is_less(early)? };
        merged.extend(if overtakes { back.next() } else { front.next() });
    }
    merged.extend(front.chain(back));
    Ok(merged)
}
