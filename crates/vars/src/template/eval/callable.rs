//! Calls, and the values that only the evaluator can call: macros, blocks and `loop`.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use super::{Evaluator, LexicalScope};
use crate::template::error::{Fault, Outcome, fail};
use crate::template::python::{Args, Data, Dict, Object};
use crate::template::syntax::{For, Macro};
use crate::template::typing::Output;
use crate::value::Text;

pub enum Callable {
    Macro(Arc<Macro>, LexicalScope),
    Loop(Loop),
    /// A block, and how many definitions up from the child template's.
    Block(Text, usize),
    /// `self`, whose attributes are the blocks.
    Template,
}

impl From<Callable> for Data {
    fn from(callable: Callable) -> Self {
        Object::Callable(callable).into()
    }
}

#[derive(Clone)]
pub struct Loop {
    pub(super) items: Rc<Vec<Data>>,
    pub(super) index: usize,
    pub(super) previous: Option<Data>,
    pub(super) depth: usize,
    /// What `loop.changed` was last given.
    pub(super) seen: Rc<RefCell<Option<Data>>>,
    pub(super) recursion: Option<(Arc<For>, LexicalScope)>,
}

impl Callable {
    pub fn attribute(&self, name: &str) -> Option<Data> {
        match self {
            Self::Loop(state) => state.attribute(name),
            Self::Macro(definition, _) if name == "name" => Some(definition.name.clone().into()),
            Self::Template => Some(Self::Block(name.into(), 0).into()),
            _ => None,
        }
    }
}

impl Loop {
    fn attribute(&self, name: &str) -> Option<Data> {
        let remaining = self.items.len().saturating_sub(self.index);
        let neighbour = |item: Option<&Data>, which| {
            let missing = || Data::Undefined(Fault::undefined(format!("there is no {which} item")));
            item.cloned().unwrap_or_else(missing)
        };
        Some(match name {
            "index" => (self.index + 1).into(),
            "index0" => self.index.into(),
            "revindex" => remaining.into(),
            "revindex0" => remaining.saturating_sub(1).into(),
            "first" => (self.index == 0).into(),
            "last" => (remaining == 1).into(),
            "length" => self.items.len().into(),
            "depth" => (self.depth + 1).into(),
            "depth0" => self.depth.into(),
            "previtem" => neighbour(self.previous.as_ref(), "previous"),
            "nextitem" => neighbour(self.items.get(self.index + 1), "next"),
            _ => return None,
        })
    }

    pub fn cycle(&self, choices: &[Data]) -> Outcome<Data> {
        let Some(index) = self.index.checked_rem(choices.len()) else {
            fail!("no items for cycling given");
        };
        Ok(choices[index].clone())
    }

    pub fn changed(&self, values: Vec<Data>) -> Outcome<Data> {
        let now = Data::tuple(values);
        let before = self.seen.replace(Some(now.clone()));
        Ok((!before.map_or(Ok(false), |before| before.equals(&now))?).into())
    }
}

impl Evaluator<'_> {
    pub(super) fn call(&mut self, callee: &Data, args: Args) -> Outcome<Data> {
        let Some(object) = callee.object() else {
            fail!("'{}' object is not callable", callee.clone().defined()?.type_name());
        };
        let Object::Callable(callable) = object else { return object.call(self.context, args) };
        let mut output = Output::default();
        match callable {
            Callable::Macro(definition, lexical_scope) => {
                return self.in_frame_at(lexical_scope.clone(), |inner| {
                    inner.bind_parameters(definition, args)?;
                    inner.capture(&definition.body)
                });
            }
            Callable::Loop(Loop {
                recursion: Some((repetition, lexical_scope)), depth, ..
            }) => {
                let [source] = args.bind(["iterable"])?;
                self.in_frame_at(lexical_scope.clone(), |inner| {
                    inner.repeat(repetition, &source.required()?, depth + 1, &mut output)
                })?;
            }
            Callable::Loop(_) => fail!("the loop must have the 'recursive' marker to be called"),
            Callable::Block(name, level) => self.run_block(name, *level, &mut output)?,
            Callable::Template => fail!("'self' is not callable"),
        }
        self.collect(output)
    }

    fn bind_parameters(&mut self, definition: &Macro, mut args: Args) -> Outcome<()> {
        let name = &definition.name;
        let mut positional = std::mem::take(&mut args.positional).into_iter();
        for (parameter, default) in &definition.parameters {
            let value = match (positional.next().or_else(|| args.remove(parameter)), default) {
                (Some(value), _) => value,
                (None, Some(default)) => self.value_of(default)?,
                (None, None) => Data::Undefined(Fault::undefined(format!(
                    "parameter '{parameter}' was not provided"
                ))),
            };
            self.bind(parameter, value);
        }
        if let Some(caller) = args.remove("caller") {
            self.bind(&"caller".into(), caller);
        }
        if definition.takes_varargs {
            self.bind(&"varargs".into(), Data::tuple(positional.collect()));
        } else if positional.next().is_some() {
            fail!("macro '{name}' takes not more than {} argument(s)", definition.parameters.len());
        }
        if definition.takes_kwargs {
            self.bind(&"kwargs".into(), args.keyword.into_iter().collect::<Dict>().into());
        } else if let Some((keyword, _)) = args.keyword.first() {
            fail!("macro '{name}' takes no keyword argument '{keyword}'");
        }
        Ok(())
    }
}
