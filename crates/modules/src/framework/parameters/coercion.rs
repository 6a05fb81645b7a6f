//! One argument, converted to the type that its field asks for.

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{Deserializer, IntoDeserializer, Visitor};

use super::{Environment, Error, Fields, PATH_TYPE, Shape};
use crate::sys::path;
use crate::value::{Map, Repr, Value};

type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy)]
pub struct Argument<'a> {
    pub name: &'a str,
    pub value: &'a Value,
    pub environment: Environment<'a>,
}

impl<'a> Argument<'a> {
    fn holding(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }

    fn unconvertible(self, wanted: &str) -> Error {
        let class = self.value.python_type();
        let (name, value) = (self.name, Repr(self.value));
        let cause = match wanted {
            "bool" => format!("The value {value} is not a valid boolean."),
            "int" => format!("{value} cannot be converted to an int"),
            _ => format!("{value} cannot be converted to a {wanted}"),
        };
        Error::Other(format!(
            "argument '{name}' is of type <class '{class}'> and we were unable to convert to \
             {wanted}: {cause}"
        ))
    }

    fn float(self) -> Option<f64> {
        match self.value {
            Value::Bool(flag) => Some(f64::from(*flag)),
            Value::Int(number) => Some(*number as f64),
            Value::Float(number) => Some(*number),
            other => other.as_str()?.trim().parse().ok(),
        }
    }

    fn integer<N: TryFrom<i128>>(self) -> Result<N> {
        let exact = match self.value {
            Value::Int(number) => Some(*number),
            other => other.as_str().and_then(|text| text.trim().parse().ok()),
        };
        let whole = || self.float().filter(|number| number.fract() == 0.0).map(|n| n as i128);
        let number = exact.or_else(whole).ok_or_else(|| self.unconvertible("int"))?;
        N::try_from(number)
            .map_err(|_| Error::Other(format!("value of {} is out of range: {number}", self.name)))
    }

    fn list(self) -> Result<Vec<Value>> {
        match self.value {
            Value::List(items) => Ok(items.to_vec()),
            Value::Null | Value::Map(_) => Err(self.unconvertible("list")),
            scalar => Ok(scalar.to_string().split(',').map(Value::from).collect()),
        }
    }

    fn mapping(self) -> Result<Map> {
        let parsed = match (self.value.as_map(), self.value.as_str()) {
            (Some(map), _) => Some(map.clone()),
            (_, Some(text)) if text.starts_with('{') => serde_json::from_str(text).ok(),
            (_, Some(text)) if text.contains('=') => pairs(text),
            _ => None,
        };
        parsed.ok_or_else(|| self.unconvertible("dict"))
    }

    fn choice(self, choices: &'static [&'static str]) -> Result<&'static str> {
        let text = self.value.to_string();
        // YAML reads an unquoted choice such as `yes` as a boolean.
        let flag = matches!(&*text, "True" | "False").then_some(text == "True");
        let same_flag = |choice: &str| flag.is_some() && Value::from(choice).to_bool() == flag;
        let find = |test: &dyn Fn(&str) -> bool| choices.iter().copied().find(|name| test(name));
        find(&|choice| choice == text).or_else(|| find(&same_flag)).ok_or_else(|| {
            let (name, choices) = (self.name, choices.join(", "));
            Error::Other(format!("value of {name} must be one of: {choices}, got: {text}"))
        })
    }

    fn visit_list<'de, V: Visitor<'de>>(self, items: &[Value], visitor: V) -> Result<V::Value> {
        visitor.visit_seq(SeqDeserializer::new(items.iter().map(|item| self.holding(item))))
    }

    fn visit_mapping<'de, V: Visitor<'de>>(self, map: &Map, visitor: V) -> Result<V::Value> {
        let entries = map.iter().map(|(key, value)| (self.holding(key), self.holding(value)));
        visitor.visit_map(MapDeserializer::new(entries))
    }
}

/// `a=1, b="x y"` as a mapping.
fn pairs(text: &str) -> Option<Map> {
    let mut words = vec![String::new()];
    let mut quote = None;
    let mut characters = text.trim().chars();
    while let Some(character) = characters.next() {
        match (character, quote) {
            ('\\', _) => words.last_mut()?.extend(characters.next()),
            ('\'' | '"', None) => quote = Some(character),
            (',' | ' ', None) => words.push(String::new()),
            _ if quote == Some(character) => quote = None,
            _ => words.last_mut()?.push(character),
        }
    }
    words.iter().filter(|word| !word.is_empty()).map(|word| word.split_once('=')).collect()
}

impl IntoDeserializer<'_, Error> for Argument<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! integers {
    ($($method:ident => $visit:ident),+) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            visitor.$visit(self.integer()?)
        }
    )+};
}

impl<'de> Deserializer<'de> for Argument<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::Bool(flag) => visitor.visit_bool(*flag),
            Value::Int(number) => match i64::try_from(*number) {
                Ok(small) => visitor.visit_i64(small),
                Err(_) => visitor.visit_i128(*number),
            },
            Value::Float(number) => visitor.visit_f64(*number),
            Value::List(items) => self.visit_list(items, visitor),
            Value::Map(map) => self.visit_mapping(map, visitor),
            _ => self.deserialize_string(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_bool(self.value.to_bool().ok_or_else(|| self.unconvertible("bool"))?)
    }

    integers!(deserialize_i8 => visit_i8, deserialize_i16 => visit_i16);
    integers!(deserialize_i32 => visit_i32, deserialize_i64 => visit_i64);
    integers!(deserialize_u8 => visit_u8, deserialize_u16 => visit_u16);
    integers!(deserialize_u32 => visit_u32, deserialize_u64 => visit_u64);

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_f64(self.float().ok_or_else(|| self.unconvertible("float"))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_string(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::Null => Err(self.unconvertible("str")),
            value => visitor.visit_string(value.to_string()),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.value.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name != PATH_TYPE || self.value.is_null() {
            return visitor.visit_newtype_struct(self);
        }
        let expanded = path::expand(&self.value.to_string(), self.environment).into();
        visitor.visit_newtype_struct(self.holding(&expanded))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit_list(&self.list()?, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.visit_mapping(&self.mapping()?, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let map = self.mapping()?;
        let given: Vec<_> = map.named().collect();
        let shape = &Shape::default();
        Fields { given: &given, shape, environment: self.environment, declared: None }
            .deserialize_any(visitor)
            .map_err(|error| Error::Within { name: self.name.to_string(), error: Box::new(error) })
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_enum(self.choice(choices)?.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i128 u128 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}
