//! From a template's data to the values that the rest of muster holds.

use std::rc::Rc;

use super::{Data, Object, absent_fault};
use crate::template::error::{Outcome, fail, nested};
use crate::template::{limits, reread};
use crate::value::{Contents, Form, Map, Text, Value};

/// What becomes of the text that the template made.
#[derive(Clone, Copy, PartialEq)]
pub enum Trust {
    /// The value is still inside the template.
    Undecided,
    Granted,
    Refused,
}

impl Data {
    pub fn to_value(&self) -> Outcome<Value> {
        self.export(Trust::Undecided)
    }

    pub fn export(&self, trust: Trust) -> Outcome<Value> {
        self.export_counting(trust, &mut 0)
    }

    /// Adds to `size` what it would take written out: shared parts cost no memory until then.
    fn export_counting(&self, trust: Trust, size: &mut usize) -> Outcome<Value> {
        let unchanged = self.unchanged();
        if unchanged.is_none()
            && let Some(value) = self.export_sharing(trust, size)?
        {
            return Ok(value);
        }
        let mut member = |member: &Self| member.export_counting(trust, size);
        let value = match (unchanged, self) {
            (Some(value), _) => value,
            (None, Self::None) => Value::Null,
            (None, Self::Bool(flag)) => Value::Bool(*flag),
            (None, Self::Int(number)) => Value::Int(*number),
            (None, Self::Float(number)) => Value::Float(*number),
            (None, Self::Str(text)) => exported(text, trust),
            (None, Self::List(_)) => return nested(|| self.items()?.iter().map(member).collect()),
            (None, Self::Tuple(items)) => {
                return nested(|| items.iter().map(member).collect()).map(Value::tuple);
            }
            (None, Self::Dict(dict)) => {
                let entry = |(key, value): (Self, Self)| Ok((member(&key)?, member(&value)?));
                let entries =
                    nested(|| dict.pairs().into_iter().map(entry).collect::<Outcome<Map>>());
                return Ok(entries?.into());
            }
            (None, Self::Object(object)) => match &**object {
                Object::Set(members) => {
                    let members: Vec<_> = nested(|| members.items().iter().map(member).collect())?;
                    return Ok(Value::set(members));
                }
                other => return member(&stand_in(other)?),
            },
            (None, Self::Undefined(fault)) => return Err(fault.clone()),
            (None, Self::Absent) => return Err(absent_fault()),
        };
        *size = size.saturating_add(value.contents().size);
        limits::check_result(*size).map(|()| value)
    }

    /// For a variable's list or mapping with something added: exports only that, and shares the rest.
    fn export_sharing(&self, trust: Trust, size: &mut usize) -> Outcome<Option<Value>> {
        let Some((start, added)) = self.settled_start() else { return Ok(None) };
        let contents = start.contents();
        if trust == Trust::Granted && contents.untrusted {
            return Ok(None);
        }
        *size = size.saturating_add(contents.size);
        limits::check_result(*size)?;
        let added: Vec<_> =
            nested(|| added.iter().map(|member| member.export_counting(trust, size)).collect())?;
        Ok(match (start, self) {
            (Value::List(items), Self::List(list)) => {
                let (before, after) = added.split_at(list.added_before());
                Some(Value::List(items.between(before, after).into()))
            }
            (Value::Map(map), _) => {
                let entries = added
                    .as_chunks()
                    .0
                    .iter()
                    .map(|[key, value]| (key.clone().with_lists(), value));
                Some(map.updated(entries.collect()).into())
            }
            _ => None,
        })
    }

    /// The value that it was made by adding to, if that holds only what leaves a template as it
    /// came in; and the items, or the keys and values in turn, that were added.
    pub(super) fn settled_start(&self) -> Option<(Value, Rc<Vec<Self>>)> {
        let (start, added) = match self {
            Self::List(list) => list.parts()?,
            Self::Dict(dict) => {
                let (start, set) = dict.parts()?;
                (start, Rc::new(set.into_iter().flat_map(<[Self; 2]>::from).collect()))
            }
            _ => return None,
        };
        let Contents { markers, undecided, omit, collection, changed_by_printing, .. } =
            start.contents();
        let is_settled = !(markers || undecided || omit || collection || changed_by_printing);
        is_settled.then_some((start, added))
    }

    /// As the key of a mapping.
    pub fn key(&self) -> Outcome<Value> {
        match self {
            Self::Str(text) => Ok(text.into()),
            _ => self.require_hashable().and_then(|()| self.to_value()).map(Value::with_lists),
        }
    }

    pub(super) fn from_key(key: &Value) -> Self {
        match key.as_list() {
            Some(items) => Self::tuple(items.iter().map(Self::from_key).collect()),
            None => key.into(),
        }
    }
}

fn exported(text: &Text, trust: Trust) -> Value {
    match trust {
        Trust::Granted => Text::trusted(text.shared().clone()).in_form(text.form()).into(),
        Trust::Refused
            if matches!(text.form(), Form::Computed | Form::Markup) && !text.is_trusted() =>
        {
            text.clone().in_form(Form::Plain).into()
        }
        Trust::Refused if reread::is_template(text) => Text::from(text.shared().clone()).into(),
        _ => text.into(),
    }
}

/// Text in one of the forms that [`Data::from`] reads as the object again, or else the nearest thing.
fn stand_in(object: &Object) -> Outcome<Data> {
    Ok(match object {
        Object::DateTime(time) if time.has_date() => {
            Data::Str(Text::from(time.iso(" ")).in_form(Form::Timestamp))
        }
        Object::Bytes(content) => Data::Str(
            Text::from(crate::value::bytes::to_text(content.as_slice())).in_form(Form::Bytes),
        ),
        Object::LargeInt(number) => Text::from(number.to_string()).in_form(Form::LargeInt).into(),
        Object::Module(..) | Object::TimeDelta(_) | Object::DateTime(_) => object.show()?.into(),
        Object::Foreign(foreign) if !foreign.is_tuple => foreign.text.clone().into(),
        _ => match object.members() {
            Some(members) => Data::List(super::List::new(members?)),
            None => fail!("Type '{}' is unsupported for variable storage.", object.type_name()),
        },
    })
}
