//! The names that a parameter struct accepts, learnt from its `Deserialize` without any arguments.

use std::cell::Cell;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};

use super::Error;
use crate::module::{Failure, Result};
use crate::value::{Map, closest_name};

/// A parameter struct, without its type.
#[derive(Clone, Copy)]
pub struct Signature {
    shape: fn() -> Shape,
    #[cfg(feature = "controller")]
    try_reading: fn(&str, &Map) -> Result<()>,
    /// Where the reference finds the struct's doc comments.
    #[cfg(test)]
    pub type_name: fn() -> &'static str,
}

impl Signature {
    pub const fn of<P: DeserializeOwned>() -> Self {
        Self {
            shape: Shape::of::<P>,
            #[cfg(feature = "controller")]
            try_reading: |module, args| super::parameters::<P>(module, args).map(drop),
            #[cfg(test)]
            type_name: std::any::type_name::<P>,
        }
    }

    /// Every name and alias that a task may use, sorted; `None` if the struct takes any name.
    pub fn names(&self) -> Option<Vec<&'static str>> {
        let shape = (self.shape)();
        let mut names = shape.all_names();
        names.retain(|name| !name.starts_with('_'));
        names.sort_unstable();
        shape.is_closed.then_some(names)
    }

    /// Fails as the module would on these arguments, before it looks at a node.
    #[cfg(feature = "controller")]
    pub fn try_reading(&self, module: &str, args: &Map) -> Result<()> {
        (self.try_reading)(module, args)
    }

    pub fn accepts(&self, name: &str) -> bool {
        (self.shape)().accepts(name)
    }

    /// Fails if any of the `given` names is not a parameter, and suggests what was meant.
    pub fn check<'a>(&self, module: &str, given: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let shape = (self.shape)();
        let mut unknown: Vec<_> = given.into_iter().filter(|name| !shape.accepts(name)).collect();
        if !shape.is_closed || unknown.is_empty() {
            return Ok(());
        }
        unknown.sort_unstable();
        let names = self.names().unwrap_or_default();
        let mut message = format!(
            "Unsupported parameters for ({module}) module: {}. Supported parameters include: {}.",
            unknown.join(", "),
            names.join(", ")
        );
        if let Some(meant) = unknown.iter().find_map(|name| closest_name(name, &names)) {
            message += &format!(" Did you mean '{meant}'?");
        }
        Err(Failure::new(message))
    }
}

#[derive(Default)]
pub struct Shape {
    names: Vec<&'static str>,
    pub groups: Vec<(&'static str, Shape)>,
    /// The struct has `deny_unknown_fields`.
    pub is_closed: bool,
}

impl Shape {
    pub fn of<P: DeserializeOwned>() -> Self {
        Self::probed(&mut Vec::new(), &|probe| P::deserialize(probe).err())
    }

    fn probed(route: &mut Vec<&'static str>, run: &dyn Fn(Probe<'_>) -> Option<Error>) -> Self {
        let fields = Cell::new(&[][..]);
        let refusal = run(Probe { route, fields: &fields });
        let is_closed = matches!(refusal, Some(Error::Unknown { .. }));
        let mut shape = Self { is_closed, ..Self::default() };
        for &name in fields.get() {
            if name.starts_with('*') {
                route.push(name);
                shape.groups.push((name, Self::probed(route, run)));
                route.pop();
            } else {
                shape.names.push(name);
            }
        }
        shape
    }

    pub fn accepts(&self, name: &str) -> bool {
        self.names.contains(&name) || self.groups.iter().any(|(_, group)| group.accepts(name))
    }

    fn all_names(&self) -> Vec<&'static str> {
        let grouped = self.groups.iter().flat_map(|(_, group)| group.all_names());
        self.names.iter().copied().chain(grouped).collect()
    }
}

/// Follows `route` through groups, notes the fields of the struct there, and offers it a name that
/// no struct has.
#[derive(Clone, Copy)]
struct Probe<'a> {
    route: &'a [&'static str],
    fields: &'a Cell<&'static [&'static str]>,
}

impl<'de> de::Deserializer<'de> for Probe<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> std::result::Result<V::Value, Error> {
        Err(Error::Other(String::new()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> std::result::Result<V::Value, Error> {
        self.fields.set(fields);
        visitor.visit_map(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Probe<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> std::result::Result<Option<K::Value>, Error> {
        seed.deserialize(self.route.first().unwrap_or(&"").into_deserializer()).map(Some)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> std::result::Result<V::Value, Error> {
        match self.route.split_first() {
            Some((_, route)) => seed.deserialize(Probe { route, ..*self }),
            None => Err(Error::Other(String::new())),
        }
    }
}
