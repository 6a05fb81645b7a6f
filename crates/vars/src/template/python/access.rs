//! `a.b`, `a[b]` and `a[b:c:d]`.

use super::{Data, Object, absent_fault, class, counted, methods};
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::limits;
use crate::value::Text;

impl Data {
    /// As in Jinja: an attribute if there is one, else an item.
    pub fn attribute(&self, name: &Text, context: &Context) -> Outcome<Self> {
        match self.own_attribute(name, context) {
            Some(found) => Ok(found),
            None => self.item(&name.clone().into(), context),
        }
    }

    /// As in Jinja: an item if there is one, else an attribute.
    pub fn item(&self, key: &Self, context: &Context) -> Outcome<Self> {
        if let Some(object) = self.foreign() {
            return Ok(object.member("item", key.clone()));
        }
        let found = match (self, key.as_int()) {
            (Self::Undefined(_), _) => return Ok(self.clone()),
            (Self::Absent, _) => return Err(absent_fault()),
            (Self::Dict(_), _) if key.is_mutable() || key.is_set_like() => None,
            (Self::Dict(dict), _) => dict.get(key)?,
            (Self::List(list), Some(index)) => {
                position(index, list.len()).and_then(|it| list.get(it))
            }
            (Self::Str(text), Some(index)) => position(index, text.chars().count())
                .and_then(|index| text.chars().nth(index))
                .map(|character| Self::from(String::from(character)).in_class_of(text)),
            (Self::Tuple(items), Some(index)) => {
                position(index, items.len()).map(|index| items[index].clone())
            }
            (Self::Object(object), Some(index)) => match &**object {
                Object::Range(range) => range.get(index),
                Object::Bytes(bytes) => {
                    position(index, bytes.len()).map(|it| Self::Int(bytes[it].into()))
                }
                Object::Record(_, items) => {
                    position(index, items.len()).map(|it| items[it].clone())
                }
                _ => None,
            },
            _ => None,
        };
        match (found.or_else(|| self.own_attribute(key.text().ok()?, context)), key) {
            (Some(found), _) => Ok(found),
            (None, Self::Undefined(_)) => Ok(key.clone()),
            (None, _) => Ok(Self::Undefined(self.missing(key, context)?)),
        }
    }

    pub fn own_attribute(&self, name: &Text, context: &Context) -> Option<Self> {
        // The sandbox of 2.19 hides these, except for the bitwise operators.
        let is_special = name.starts_with("__");
        if is_special
            && !context.is_legacy()
            && (self.as_large().is_none() || **name == *"__class__")
        {
            return None;
        }
        if let Some(found) = self.object().and_then(|object| object.attribute(name)) {
            return Some(found);
        }
        if name.as_str() == "real" && matches!(self, Self::Int(_) | Self::Float(_)) {
            return Some(self.clone());
        }
        if name.as_str() == "__class__" && self.fault().is_none() {
            return Some(Object::Class(self.class_name(context)).into());
        }
        if !methods::exists(self, name) {
            return None;
        }
        Some(Object::Method(self.clone(), name.clone()).into())
    }

    fn missing(&self, key: &Self, context: &Context) -> Outcome<Fault> {
        let (class, shown) = (self.class_name(context), key.repr()?);
        let owner = match self {
            Self::None => "None".to_owned(),
            _ => format!("{} object", class::qualified(class)),
        };
        let message = match key {
            _ if class == "HostVars" => format!("\"hostvars[{shown}]\" is undefined"),
            _ if !context.is_legacy() => {
                format!("object of type '{class}' has no attribute {shown}")
            }
            Self::Str(_) => format!("'{owner}' has no attribute {shown}"),
            _ => return Ok(Fault::undefined(format!("{owner} has no element {shown}"))),
        };
        Ok(Fault::undefined_name(key.show()?, message))
    }

    pub fn slice(&self, bounds: [Self; 3]) -> Outcome<Self> {
        let bound = |it: &Self| if it.is_none() { Ok(None) } else { it.int().map(Some) };
        let indices = |length| {
            slice_indices(length, bound(&bounds[0])?, bound(&bounds[1])?, bound(&bounds[2])?)
        };
        match self {
            Self::Undefined(_) => Ok(self.clone()),
            Self::Str(text) => {
                limits::check_memory(text.len() as u128 * size_of::<char>() as u128)?;
                let characters: Vec<char> = text.chars().collect();
                let part: String = indices(characters.len())?.map(|it| characters[it]).collect();
                Ok(Self::from(part).in_class_of(text))
            }
            Self::List(list) => {
                Ok(counted(indices(list.len())?.filter_map(|index| list.get(index)))?.into())
            }
            Self::Tuple(items) => {
                Ok(Self::tuple(indices(items.len())?.map(|it| items[it].clone()).collect()))
            }
            _ => match self.object() {
                Some(Object::Bytes(bytes)) => {
                    Ok(Self::bytes(indices(bytes.len())?.map(|it| bytes[it]).collect::<Vec<_>>()))
                }
                Some(Object::Record(_, items)) => Self::Tuple(items.clone()).slice(bounds),
                Some(Object::Range(range)) => {
                    let [start, stop, step] = bounds.each_ref().map(bound);
                    let (first, end, stride) = slice_bounds(self.length()?, start?, stop?, step?)?;
                    Ok(Object::Range(range.slice(first, end, stride)).into())
                }
                _ => fail!("'{}' object is not subscriptable", self.type_name()),
            },
        }
    }
}

/// An index that may count from the end.
pub fn position(index: i128, length: usize) -> Option<usize> {
    let index = if index < 0 { index + length as i128 } else { index };
    usize::try_from(index).ok().filter(|index| *index < length)
}

pub fn slice_indices(
    length: usize,
    start: Option<i128>,
    stop: Option<i128>,
    step: Option<i128>,
) -> Outcome<impl Iterator<Item = usize>> {
    let (start, stop, step) = slice_bounds(length, start, stop, step)?;
    Ok(std::iter::successors(Some(start), move |index| index.checked_add(step))
        .take_while(move |index| if step > 0 { *index < stop } else { *index > stop })
        .map(|index| index as usize))
}

/// The start, the stop and the step, with none left out or counted from the end.
fn slice_bounds(
    length: usize,
    start: Option<i128>,
    stop: Option<i128>,
    step: Option<i128>,
) -> Outcome<(i128, i128, i128)> {
    let (length, step) = (length as i128, step.unwrap_or(1));
    if step == 0 {
        fail!("slice step cannot be zero");
    }
    let (lowest, highest) = if step > 0 { (0, length) } else { (-1, length - 1) };
    let clamp =
        |bound: i128| if bound < 0 { (bound + length).max(lowest) } else { bound.min(highest) };
    let (first, last) = if step > 0 { (lowest, highest) } else { (highest, lowest) };
    Ok((start.map_or(first, clamp), stop.map_or(last, clamp), step))
}
