//! Data that can be kept as a value and made again, with nothing that a template could notice.

use super::{Data, Dict};
use crate::template::error::Outcome;
use crate::value::{Contents, Map, Value};

impl Data {
    /// For a scalar, and for a list or a mapping of scalars that nothing else holds.
    pub fn to_flat(&self) -> Option<Value> {
        match self {
            Self::List(list) if list.is_own() => list.items().iter().map(Self::to_scalar).collect(),
            Self::Dict(dict) if dict.is_own() => {
                let entry = |(key, value): (Self, Self)| key.to_scalar().zip(value.to_scalar());
                dict.pairs().into_iter().map(entry).collect::<Option<Map>>().map(Value::from)
            }
            other => other.to_scalar(),
        }
    }

    fn to_scalar(&self) -> Option<Value> {
        match self {
            Self::None => Some(Value::Null),
            Self::Bool(flag) => Some(Value::Bool(*flag)),
            Self::Int(number) => Some(Value::Int(*number)),
            Self::Float(number) => Some(Value::Float(*number)),
            Self::Str(text) => {
                Some(Value::from(text)).filter(|it| matches!(Self::from(it), Self::Str(_)))
            }
            _ => None,
        }
    }

    /// A shared collection leaves a template as it is, so it serves only if its text would too.
    pub fn from_flat(value: &Value, is_tainted: bool) -> Outcome<Self> {
        let Contents { markers, undecided, omit, changed_by_printing, untrusted, .. } =
            value.contents();
        if !(markers || undecided || omit || changed_by_printing || untrusted && !is_tainted) {
            return Ok(value.into());
        }
        Ok(match value {
            Value::List(items) => items.iter().map(Self::from).collect(),
            Value::Map(map) => {
                let dict = Dict::default();
                map.iter().try_for_each(|(key, value)| dict.insert(&key.into(), value.into()))?;
                dict.into()
            }
            scalar => scalar.into(),
        })
    }
}
