//! MarkupSafe's `Markup`: text that is safe as HTML, and that escapes whatever is put into it.

use super::{Args, Data, Dict, string};
use crate::template::error::Outcome;
use crate::value::{Form, Text};

const ENTITIES: [(&str, &str); 5] =
    [("&", "&amp;"), ("<", "&lt;"), (">", "&gt;"), ("\"", "&#34;"), ("'", "&#39;")];

impl Data {
    pub fn markup(text: impl Into<Text>) -> Self {
        Self::Str(text.into().in_form(Form::Markup))
    }

    pub fn is_markup(&self) -> bool {
        matches!(self, Self::Str(text) if text.form() == Form::Markup)
    }

    /// As HTML. Markup is that already.
    pub fn escaped(&self) -> Outcome<Text> {
        if self.is_markup() { self.show() } else { escape(&self.show()?).map(Text::from) }
    }
}

pub fn escape(text: &str) -> Outcome<String> {
    (ENTITIES.iter())
        .try_fold(text.to_owned(), |text, (mark, entity)| string::replace(&text, mark, entity, -1))
}

/// A value as it is formatted into markup. A number has nothing to escape, and stays one.
pub fn inserted(value: &Data) -> Outcome<Data> {
    if value.as_float().is_some() { Ok(value.clone()) } else { value.escaped().map(Data::markup) }
}

/// What follows `%`.
pub fn inserted_all(template: &str, values: &Data) -> Outcome<Data> {
    match values {
        Data::Tuple(items) => Ok(Data::tuple(items.iter().map(inserted).collect::<Outcome<_>>()?)),
        Data::Dict(dict) if template.contains("%(") => {
            let escaped = Dict::default();
            for (key, value) in dict.pairs() {
                escaped.insert(&key, inserted(&value)?)?;
            }
            Ok(escaped.into())
        }
        single => inserted(single),
    }
}

/// The arguments of one of its methods, with those that become part of the result escaped.
pub fn arguments(method: &str, mut args: Args) -> Outcome<Args> {
    match (method, args.positional.as_mut_slice()) {
        ("replace", [_, new, ..]) => *new = inserted(new)?,
        ("join", [items]) => {
            *items = items.items()?.iter().map(Data::escaped).collect::<Outcome<_>>()?;
        }
        ("format", given) => {
            for value in given.iter_mut().chain(args.keyword.iter_mut().map(|(_, value)| value)) {
                *value = inserted(value)?;
            }
        }
        _ => {}
    }
    Ok(args)
}
