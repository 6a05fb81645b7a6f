//! Values through serde. All text that is read this way is untrusted.

use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Form, Map, Value};

impl Value {
    /// Any serialisable struct as a value, by way of its JSON form.
    pub fn from_serialize(source: &impl Serialize) -> serde_json::Result<Self> {
        Self::deserialize(serde_json::to_value(source)?)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => out.serialize_unit(),
            Self::Bool(flag) => out.serialize_bool(*flag),
            Self::Int(number) => out.serialize_i128(*number),
            Self::Float(number) => out.serialize_f64(*number),
            Self::Str(text) if text.form() == Form::Timestamp => {
                out.serialize_str(&text.replace(' ', "T"))
            }
            Self::Str(text) => out.serialize_str(text),
            Self::Template(authored) | Self::Vault(authored) => out.serialize_str(&authored.text),
            Self::List(items) | Self::Collection(_, items) => out.collect_seq(items.iter()),
            Self::Map(map) => map.serialize(out),
        }
    }
}

impl Serialize for Map {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self)
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(AnyValue)
    }
}

impl<'de> Deserialize<'de> for Map {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        match input.deserialize_map(AnyValue)? {
            Value::Map(map) => Ok(std::sync::Arc::unwrap_or_clone(map)),
            other => Err(de::Error::custom(format!("expected a mapping, found {}", other.kind()))),
        }
    }
}

struct AnyValue;

macro_rules! visit_scalars {
    ($($method:ident: $source:ty),+) => {$(
        fn $method<E>(self, scalar: $source) -> Result<Value, E> {
            Ok(scalar.into())
        }
    )+};
}

impl<'de> Visitor<'de> for AnyValue {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any value")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_i128: i128, visit_u64: u64);
    visit_scalars!(visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| input.next_element::<Value>().transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let entries = std::iter::from_fn(|| input.next_entry::<Value, Value>().transpose());
        let mut map = entries.collect::<Result<Map, _>>()?;
        // Facts and registered results are kept for every host, to the end of the run.
        map.shrink_to_fit();
        Ok(map.into())
    }
}
