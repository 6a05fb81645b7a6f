//! A task's arguments, read into a parameter struct as Ansible reads them.
//!
//! - A null argument is an absent one, and an alias wins over the name that it stands for.
//! - `bool`, numbers and `String` take Ansible's spellings; a `Vec` also takes `a,b` or one scalar;
//!   a mapping also takes JSON or `key=value` text; an enum is a list of choices; `Value` is raw.
//! - A field renamed to `*something` is a group: a struct whose parameters stand beside the others.
//!   (`#[serde(flatten)]` would lose the coercions.)
//! - A name that starts with `_` is between an action and its module, and is never listed.
//!
//! The struct's doc comments are its reference page.

mod coercion;
mod error;
mod signature;
#[cfg(test)]
mod tests;

use std::cell::Cell;

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, MapAccess, Visitor};

pub use signature::Signature;

use self::coercion::Argument;
use self::error::Error;
use self::signature::Shape;
use super::{Failure, Result};
use crate::value::{Map, Value};

/// The name by which the deserializer knows a path that it must expand.
const PATH_TYPE: &str = "NodePath";

/// Beside any module's parameters: the URLs whose content is the job's offers, from a bundle.
pub const BUNDLED: &str = "_bundled";

type Environment<'a> = &'a [(String, String)];

/// Reads a task's arguments into a parameter struct.
pub fn parameters<P: DeserializeOwned>(module: &str, args: &Map) -> Result<P> {
    parameters_within(module, args, &[])
}

/// As [`parameters`], with the task's `environment` for the variables in paths.
pub(super) fn parameters_within<P: DeserializeOwned>(
    module: &str,
    args: &Map,
    environment: Environment<'_>,
) -> Result<P> {
    Ok(read(module, args, environment)?)
}

/// Why a module does not take its arguments.
pub struct Refusal {
    pub message: String,
    /// A required parameter is absent, which more arguments could mend.
    pub lacks_a_parameter: bool,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(refusal.message)
    }
}

fn read<P: DeserializeOwned>(
    module: &str,
    args: &Map,
    environment: Environment<'_>,
) -> std::result::Result<P, Refusal> {
    let mut reading = Reading::new(module, args, Signature::of::<P>());
    loop {
        match P::deserialize(reading.fields(environment)) {
            Ok(parameters) => return Ok(parameters),
            Err(error) => reading.recover(error)?,
        }
    }
}

/// The part of reading arguments that is the same code for every struct.
struct Reading<'a> {
    module: &'a str,
    given: Vec<(&'a str, &'a Value)>,
    signature: Signature,
    shape: Shape,
}

impl<'a> Reading<'a> {
    fn new(module: &'a str, args: &'a Map, signature: Signature) -> Self {
        let given = args.named().filter(|(name, _)| *name != BUNDLED).collect();
        Self { module, given, signature, shape: (signature.shape)() }
    }

    fn fields<'b>(&'b self, environment: Environment<'b>) -> Fields<'b> {
        Fields { given: &self.given, shape: &self.shape, environment, declared: None }
    }

    /// Drops a name that its alias overrides, or else fails. serde does not say which names are
    /// aliases until two of them collide.
    fn recover(&mut self, error: Error) -> std::result::Result<(), Refusal> {
        let position = |wanted: &str| self.given.iter().position(|(name, _)| *name == wanted);
        if let Error::Repeated { field, spelling } = &error
            && let Some(loser) = position(field).or_else(|| position(spelling))
        {
            self.given.remove(loser);
            return Ok(());
        }
        let names = self.given.iter().map(|(name, _)| *name);
        Err(match self.signature.check(self.module, names) {
            Err(failure) => Refusal { message: failure.message, lacks_a_parameter: false },
            Ok(()) => Refusal { message: error.to_string(), lacks_a_parameter: error.is_missing() },
        })
    }
}

/// Where a struct leaves the names that it declares, when its shape is being learnt.
type Declared<'a> = Option<&'a Cell<&'static [&'static str]>>;

/// The arguments of one struct, with those of its groups.
#[derive(Clone, Copy)]
struct Fields<'a> {
    given: &'a [(&'a str, &'a Value)],
    shape: &'a Shape,
    environment: Environment<'a>,
    declared: Declared<'a>,
}

impl<'de> de::Deserializer<'de> for Fields<'_> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> std::result::Result<V::Value, Error> {
        let mut entries = Entries::new(self);
        let outcome = visitor.visit_map(&mut entries);
        outcome.map_err(|error| error.spelt(entries.spelling))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        names: &'static [&'static str],
        visitor: V,
    ) -> std::result::Result<V::Value, Error> {
        if let Some(declared) = self.declared {
            declared.set(names);
        }
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

enum Slot<'a> {
    Single(&'a Value),
    Group(Vec<(&'a str, &'a Value)>, &'a Shape),
}

struct Entries<'a> {
    waiting: std::vec::IntoIter<(&'a str, Slot<'a>)>,
    spelling: &'a str,
    slot: Option<Slot<'a>>,
    environment: Environment<'a>,
    declared: Declared<'a>,
}

impl<'a> Entries<'a> {
    fn new(Fields { given, shape, environment, declared }: Fields<'a>) -> Self {
        let mut slots = Vec::new();
        let mut rest = given.to_vec();
        for (name, group) in &shape.groups {
            let claimed = rest.extract_if(.., |(name, _)| group.accepts(name)).collect();
            slots.push((*name, Slot::Group(claimed, group)));
        }
        // A misspelt name is an error even when its value is null.
        rest.retain(|(name, value)| !value.is_null() || shape.is_closed && !shape.accepts(name));
        slots.extend(rest.into_iter().map(|(name, value)| (name, Slot::Single(value))));
        Self { waiting: slots.into_iter(), spelling: "", slot: None, environment, declared }
    }

    fn next_name(&mut self) -> Option<&'a str> {
        let (name, slot) = self.waiting.next()?;
        (self.spelling, self.slot) = (name, Some(slot));
        Some(name)
    }
}

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> std::result::Result<Option<K::Value>, Error> {
        self.next_name().map(|name| seed.deserialize(name.into_deserializer())).transpose()
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> std::result::Result<V::Value, Error> {
        let (name, environment) = (self.spelling, self.environment);
        match self.slot.take() {
            Some(Slot::Single(value)) => seed.deserialize(Argument { name, value, environment }),
            Some(Slot::Group(given, shape)) => seed.deserialize(Fields {
                given: &given,
                shape,
                environment,
                declared: self.declared,
            }),
            None => Err(de::Error::custom("a value was asked for before its name")),
        }
    }
}
