//! The type of a rendered template, which is where the two dialects differ most.

use super::Binding;
use super::context::Context;
use super::error::{Outcome, fail, nested};
use super::python::{Data, Dict, string};
use super::syntax::Program;
use crate::value::{Form, Map, OMIT, Text, Value};

/// What a template printed. One piece alone may keep its type.
#[derive(Default)]
pub enum Output {
    #[default]
    Nothing,
    One(Data),
    Many(String),
}

impl Output {
    pub fn push(&mut self, piece: Data, context: &Context) -> Outcome<()> {
        match self {
            Self::Nothing => *self = Self::One(piece),
            Self::One(first) => {
                *self = Self::Many(printed(first, context)?.to_string());
                self.push(piece, context)?;
            }
            Self::Many(text) => string::append(text, &printed(&piece, context)?)?,
        }
        Ok(())
    }

    pub fn into_text(self, context: &Context) -> Outcome<String> {
        Ok(match self {
            Self::Nothing => String::new(),
            Self::One(piece) => printed(&piece, context)?.to_string(),
            Self::Many(text) => text,
        })
    }

    /// 2.18 reads text again if it looks like a collection or a boolean. 2.19 keeps a lone value.
    pub fn into_data(self, context: &Context) -> Outcome<Data> {
        if !context.is_legacy() {
            return Ok(match self {
                Self::Nothing => Data::None,
                Self::One(piece) => piece,
                Self::Many(text) => text.into(),
            });
        }
        if context.is_native() {
            return self.into_native(context);
        }
        let text = match self {
            Self::One(Data::Str(text)) if text.form() == Form::Verbatim => return Ok(text.into()),
            Self::One(Data::Str(text)) if text.form() != Form::Decrypted => text,
            // Printing these and reading them back would give the same, slowly.
            Self::One(same @ (Data::Bool(_) | Data::List(_) | Data::Dict(_)))
                if same.is_literal()? =>
            {
                return Ok(same);
            }
            other => Text::from(other.into_text(context)?).in_form(Form::Computed),
        };
        let looks_typed =
            text.starts_with(['[', '{']) || ["True", "False"].contains(&text.as_str());
        match looks_typed.then(|| Value::from_literal_or_json(&text)).flatten() {
            Some(value) => Data::parsed(&value),
            None => Ok(text.into()),
        }
    }

    /// With `jinja2_native`, a lone value is kept, and text is read as any of Python's literals.
    fn into_native(self, context: &Context) -> Outcome<Data> {
        let text = match self {
            Self::Nothing => return Ok(Data::None),
            Self::One(Data::Str(text)) => match text.form() {
                Form::Verbatim => return Ok(text.into()),
                Form::Decrypted => return Ok(text.in_form(Form::Computed).into()),
                _ => text,
            },
            Self::One(piece) => return piece.require_defined().map(|()| piece),
            many => Text::from(many.into_text(context)?).in_form(Form::Computed),
        };
        let is_indented = text.starts_with([' ', '\t']);
        let literal =
            (!is_indented).then(|| Value::from_exact_literal(text.trim_start_matches('\n')));
        match literal.flatten() {
            // A string keeps its quotes, and loses only its escapes.
            Some(Value::Str(inner)) if inner.form() != Form::Bytes => {
                let quote = text.chars().next().unwrap_or_default();
                Ok(format!("{quote}{inner}{quote}").into())
            }
            Some(value) => Data::parsed(&value),
            None => Ok(text.into()),
        }
    }
}

/// 2.19 prints a collection as it would store it: with lists for tuples, and without `omit`.
fn printed(piece: &Data, context: &Context) -> Outcome<Text> {
    if context.is_legacy() { piece.to_text() } else { as_stored(piece)?.to_text() }
}

fn as_stored(data: &Data) -> Outcome<Data> {
    let is_kept = |member: &Data| member.as_str() != Some(OMIT);
    match data {
        Data::List(_) | Data::Tuple(_) => {
            nested(|| data.items()?.iter().filter(|item| is_kept(item)).map(as_stored).collect())
        }
        Data::Dict(dict) => nested(|| {
            let stored = Dict::default();
            for (key, value) in dict.pairs().into_iter().filter(|(_, value)| is_kept(value)) {
                stored.insert(&key, as_stored(&value)?)?;
            }
            Ok(stored.into())
        }),
        other => other.clone().defined(),
    }
}

/// 2.19 refuses to let these leave a template.
pub fn require_storable(data: &Data) -> Outcome<()> {
    match data.find_class(&["range", "timedelta", "timezone", "Undefined"])? {
        Some(class) => fail!("Type '{class}' is unsupported for variable storage."),
        None => Ok(()),
    }
}

/// In 2.18, `{{ name }}` is the variable itself if that was written as a number, a boolean or null.
pub fn lone_scalar(context: &Context, program: &Program) -> Option<Data> {
    scalar_named(context, program.lone_variable.as_ref()?)
}

fn scalar_named(context: &Context, name: &str) -> Option<Data> {
    if !context.is_legacy() {
        return None;
    }
    match context.binding(name)? {
        Binding::Value(raw @ (Value::Null | Value::Bool(_) | Value::Int(_) | Value::Float(_))) => {
            Some((&raw).into())
        }
        _ => None,
    }
}

pub fn of_template(context: &Context, output: Output, program: &Program) -> Outcome<Data> {
    Ok(match output.into_data(context)? {
        Data::Str(text) => match program.missing_newlines(&text) {
            newlines if newlines.is_empty() => text.into(),
            newlines => format!("{text}{newlines}").into(),
        },
        Data::Absent if context.is_legacy() => "".into(),
        other => other,
    })
}

/// An expression is typed as it would be between `{{` and `}}`.
pub fn of_expression(context: &Context, source: &str, data: Data) -> Outcome<Data> {
    match (scalar_named(context, source.trim()), data) {
        (Some(scalar), _) => Ok(scalar),
        (None, data) => {
            finalized(context, data)?.map_or(Output::Nothing, Output::One).into_data(context)
        }
    }
}

/// What `{{ }}` prints for a value, if anything.
pub fn finalized(context: &Context, data: Data) -> Outcome<Option<Data>> {
    Ok(match data.defined()? {
        Data::None if !context.is_legacy() => None,
        Data::None if !context.templar().is_native => Some("".into()),
        data if context.is_legacy() => Some(data.unrolled()?),
        data => Some(data),
    })
}

/// What leaves the templating has no tuples or sets, and since 2.19 no markup and no `omit` in a
/// collection.
pub fn finished(context: &Context, value: Value) -> Value {
    match value.with_lists() {
        value if context.is_legacy() => value,
        Value::Str(text) if text.form() == Form::Markup => text.in_form(Form::Computed).into(),
        value => without_omit(&value),
    }
}

pub fn without_omit(value: &Value) -> Value {
    match value {
        _ if !value.contents().omit => value.clone(),
        Value::List(items) => {
            items.iter().filter(|item| !item.is_omit()).map(without_omit).collect()
        }
        Value::Map(map) => {
            let kept = map.iter().filter(|(_, value)| !value.is_omit());
            kept.map(|(key, value)| (key, without_omit(value))).collect::<Map>().into()
        }
        _ => value.clone(),
    }
}
