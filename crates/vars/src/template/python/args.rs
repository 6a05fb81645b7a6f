//! The arguments of a call, matched to parameters as Python does.

use super::Data;
use crate::template::error::{Fault, Outcome, fail};
use crate::value::Text;

#[derive(Clone, Default)]
pub struct Args {
    pub positional: Vec<Data>,
    pub keyword: Vec<(Text, Data)>,
}

impl Args {
    /// Each parameter may come by position or by name. Anything else is refused.
    pub fn bind<const N: usize>(mut self, names: [&'static str; N]) -> Outcome<[Param; N]> {
        if self.positional.len() > N {
            fail!("it takes at most {N} argument(s), but {} were given", self.positional.len());
        }
        let mut positional = std::mem::take(&mut self.positional).into_iter();
        let params = names
            .map(|name| Param { name, value: positional.next().or_else(|| self.remove(name)) });
        match self.keyword.first() {
            Some((name, _)) if names.contains(&name.as_str()) => {
                fail!("got multiple values for argument '{name}'")
            }
            Some((name, _)) => fail!("got an unexpected keyword argument '{name}'"),
            None => Ok(params),
        }
    }

    pub fn first_fault(&self) -> Option<&Fault> {
        let mut values = self.positional.iter().chain(self.keyword.iter().map(|(_, value)| value));
        values.find_map(Data::fault)
    }

    pub fn none(self) -> Outcome<()> {
        self.bind([]).map(drop)
    }

    /// The one argument that the call requires.
    pub fn single(self, name: &'static str) -> Outcome<Data> {
        let [only] = self.bind([name])?;
        only.required()
    }

    pub fn only_positional(self) -> Outcome<Vec<Data>> {
        Self { positional: Vec::new(), keyword: self.keyword }.none()?;
        Ok(self.positional)
    }

    pub fn remove(&mut self, name: &str) -> Option<Data> {
        let index = self.keyword.iter().position(|(known, _)| known.as_str() == name)?;
        Some(self.keyword.remove(index).1)
    }

    /// A parameter that can only come by name.
    pub fn option(&mut self, name: &'static str) -> Param {
        Param { name, value: self.remove(name) }
    }
}

pub struct Param {
    name: &'static str,
    value: Option<Data>,
}

impl Param {
    /// Its value, even if that is `None`.
    pub fn given(self) -> Option<Data> {
        self.value
    }

    /// Its value, unless that is `None`.
    pub fn get(self) -> Option<Data> {
        self.value.filter(|value| !value.is_none())
    }

    pub fn required(self) -> Outcome<Data> {
        self.value.ok_or_else(|| Fault::new(format!("missing required argument '{}'", self.name)))
    }

    pub fn or(self, default: impl Into<Data>) -> Data {
        self.value.unwrap_or_else(|| default.into())
    }

    pub fn flag(self, default: bool) -> Outcome<bool> {
        self.value.map_or(Ok(default), |value| value.truth())
    }

    pub fn optional_int(self) -> Outcome<Option<i128>> {
        self.get().map(|value| value.int()).transpose()
    }

    pub fn int(self, default: i128) -> Outcome<i128> {
        Ok(self.optional_int()?.unwrap_or(default))
    }

    /// A width or a count. As in Python, a negative one is as good as zero.
    pub fn size(self, default: i128) -> Outcome<usize> {
        super::check_size(self.int(default)?.max(0).unsigned_abs())
    }

    pub fn optional_text(self) -> Outcome<Option<Text>> {
        self.get().map(|value| value.text().cloned()).transpose()
    }

    pub fn text(self) -> Outcome<Text> {
        self.required()?.text().cloned()
    }

    pub fn text_or(self, default: &str) -> Outcome<Text> {
        Ok(self.optional_text()?.unwrap_or_else(|| default.into()))
    }
}
