//! The names that a parameter struct accepts, learnt from its `Deserialize` without any arguments.

use std::cell::Cell;

use serde::de::DeserializeOwned;

use super::{Error, Fields, Refusal};
use crate::value::{Map, Value, closest_name};
use crate::{Failure, Result};

/// A parameter struct, without its type.
#[derive(Clone, Copy)]
pub struct Signature {
    pub(super) shape: fn() -> Shape,
    refusal: fn(&str, &Map) -> Option<Refusal>,
    /// Where the reference finds the struct's doc comments.
    pub type_name: fn() -> &'static str,
}

impl Signature {
    pub const fn of<P: DeserializeOwned>() -> Self {
        Self {
            shape: Shape::of::<P>,
            refusal: |module, args| super::read::<P>(module, args, &[]).err(),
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

    /// Why the module would refuse these arguments, before it looks at a node.
    pub fn refusal(&self, module: &str, args: &Map) -> Option<Refusal> {
        (self.refusal)(module, args)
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
    fn of<P: DeserializeOwned>() -> Self {
        Self::probed(&mut Vec::new(), |fields| P::deserialize(fields).err())
    }

    /// Offers a name that no struct has to the struct at the end of `route`, a way through groups.
    /// A deserializer of its own for this would double each struct's code in the agent.
    fn probed(route: &mut Vec<&'static str>, run: fn(Fields<'_>) -> Option<Error>) -> Self {
        const NO_NAME: &str = "";
        let mut way = Self { names: vec![NO_NAME], ..Self::default() };
        for &group in route.iter().rev() {
            way = Self { groups: vec![(group, way)], ..Self::default() };
        }
        let (declared, value) = (Cell::new(&[][..]), Value::Bool(true));
        let given = [(NO_NAME, &value)];
        let refusal =
            run(Fields { given: &given, shape: &way, environment: &[], declared: Some(&declared) });
        let is_closed = matches!(refusal, Some(Error::Unknown { .. }));
        let mut shape = Self { is_closed, ..Self::default() };
        for &name in declared.get() {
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
