//! The type of a rendered template, which is where the two dialects differ most.

use super::Binding;
use super::context::Context;
use super::error::Outcome;
use super::python::{Data, string};
use super::syntax::Program;
use crate::value::{Form, Map, Text, Value};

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
        let text = match self {
            Self::One(Data::Str(text)) if text.form() == Form::Verbatim => return Ok(text.into()),
            Self::One(Data::Str(text)) => text.in_form(Form::Computed),
            // Printing these and reading them back would give the same, slowly.
            Self::One(same @ (Data::Bool(_) | Data::List(_) | Data::Dict(_))) => {
                same.require_defined()?;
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
}

/// 2.19 prints a collection as it would store it: with lists for tuples, and without `omit`.
fn printed(piece: &Data, context: &Context) -> Outcome<Text> {
    if context.is_legacy() || !(piece.is_sequence() || matches!(piece, Data::Dict(_))) {
        return piece.show();
    }
    Ok(without_omit(&piece.to_value()?).to_string().into())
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
        Data::Absent => "".into(),
        other => other,
    })
}

/// An expression is typed as it would be between `{{` and `}}`.
pub fn of_expression(context: &Context, source: &str, data: Data) -> Outcome<Data> {
    match (scalar_named(context, source.trim()), data) {
        (Some(scalar), _) => Ok(scalar),
        (None, Data::None) if context.is_legacy() => Ok("".into()),
        (None, data) => Output::One(data).into_data(context),
    }
}

/// 2.19 drops `omit` from every collection that leaves the templating.
pub fn finished(context: &Context, value: Value) -> Value {
    if context.is_legacy() { value } else { without_omit(&value) }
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
