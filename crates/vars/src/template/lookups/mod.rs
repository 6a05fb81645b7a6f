//! Lookups: `lookup()`, `query()` and the `with_*` loops.

mod files;
mod lists;
mod password;
mod system;
mod tables;
mod url;
mod variables;

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use super::context::{Context, OnUndefined};
use super::error::{Fault, Outcome, fail};
use super::external::{observe_call, observe_rendering};
use super::plugins::{Kind, Registry};
use super::python::{Args, Data, Param, Trust};
use super::{Dialect, foreign, limits, reread, typing};
use crate::config::short_name;
use crate::diagnostic::{Diagnostic, warn};
use crate::loader::key_value;
use crate::sys::waiting::while_others_go_on;
use crate::value::{Form, Position, Text, Value};

pub use files::FileLookup;

/// One call of a lookup.
pub struct Request<'a> {
    context: &'a Context,
    terms: Vec<Data>,
    options: Args,
    /// Where `first_found` looks.
    folder: &'a str,
}

#[derive(Clone, Copy)]
pub enum Lookup {
    /// Its result comes from its terms and the variables alone.
    Computed(fn(Request<'_>) -> Outcome<Vec<Data>>),
    /// It reads a file or runs a program, and its text is never trusted.
    External(fn(Request<'_>) -> Outcome<Vec<Data>>),
    /// As `External`, but its result also depends on the variables.
    Rendering(fn(Request<'_>) -> Outcome<Vec<Data>>),
}

/// The lookups that may wait for a program or a server.
const WAITING: [&str; 3] = ["pipe", "lines", "url"];

type Table = &'static [(&'static str, Lookup)];

pub static LOOKUPS: LazyLock<Registry<Lookup>> = LazyLock::new(|| {
    Registry::new(&[
        files::LOOKUPS,
        lists::LOOKUPS,
        password::LOOKUPS,
        system::LOOKUPS,
        tables::LOOKUPS,
        url::LOOKUPS,
        variables::LOOKUPS,
    ])
});

fn may_have_effects(context: &Context, name: &str) -> bool {
    ["pipe", "lines", "password", "url"].contains(&short_name(name))
        || LOOKUPS.get(name).is_none()
        || foreign::is_sites_own(context, Kind::Lookup, name)
}

fn run(name: &str, request: Request<'_>) -> Outcome<Vec<Data>> {
    let context = request.context;
    if context.templar().forbids_effects.load(Ordering::Relaxed) && may_have_effects(context, name)
    {
        let left =
            || Err(Fault::undefined(format!("the lookup '{name}' is left for a run to call")));
        return super::external::observe(context, name, &[], left).map(|_| Vec::new());
    }
    let items = match LOOKUPS
        .get(name)
        .filter(|_| !foreign::is_sites_own(context, Kind::Lookup, name))
    {
        Some(Lookup::Computed(lookup)) => lookup(request),
        Some(kind @ (Lookup::External(lookup) | Lookup::Rendering(lookup))) => {
            context.taint();
            let args = Args { positional: request.terms.clone(), ..request.options.clone() };
            let waits = WAITING.contains(&short_name(name));
            let ask = || {
                let items =
                    if waits { while_others_go_on(|| lookup(request)) } else { lookup(request) };
                Data::from(items?).to_value()
            };
            let answer = match kind {
                Lookup::Rendering(_) => observe_rendering(context, name, &args, ask),
                _ if let Some(file) = FileLookup::of(name, &args) => context.look_up_file(file),
                _ => observe_call(context, name, &args, ask),
            };
            answer.and_then(|answer| Data::from(&answer).to_vec())
        }
        None => {
            let args = Args { positional: request.terms, keyword: request.options.keyword };
            return foreign::call(context, Kind::Lookup, name, &args)?.to_vec();
        }
    };
    items.map_err(|fault| fault.within(Kind::Lookup, name, context.templar().dialect()))
}

/// `lookup(...)`, or with `as_list` `query(...)`.
pub fn call(context: &Context, mut args: Args, as_list: bool) -> Outcome<Data> {
    let mut terms = std::mem::take(&mut args.positional);
    if terms.is_empty() {
        fail!("a lookup needs a name");
    }
    let name = terms.remove(0).text()?.clone();
    let as_list = args.option("wantlist").flag(false)? || as_list;
    let errors = args.option("errors").text_or("strict")?;
    if args.option("allow_unsafe").flag(false)? {
        fail!("muster does not support allow_unsafe: a lookup's result is never a template");
    }
    if short_name(&name) == "first_found" {
        terms = terms.iter().filter_map(files::without_undefined).collect();
    }
    terms.iter().try_for_each(Data::require_defined)?;
    if context.is_legacy() {
        terms = terms.iter().map(|term| legacy_term(context, term)).collect::<Outcome<_>>()?;
        // Only before the lookup taints the template can these be known as the user's own text.
        for (_, given) in args.keyword.iter_mut().filter(|(name, _)| &**name == "template_vars") {
            *given = (&context.settle(given)?).into();
        }
    }
    context.taint();
    let exists = || LOOKUPS.get(&name).is_some() || foreign::exists(context, Kind::Lookup, &name);
    let folder = match context.templar().dialect() {
        Dialect::V218 => "files",
        Dialect::V219 | Dialect::V220 => "",
        _ => context.folder_of_action(),
    };
    let mut items = match run(&name, Request { context, terms, options: args, folder }) {
        Ok(items) => items,
        Err(fault) if fault.is_undefined() || !exists() => return Err(fault),
        // A lookup that was cut short has no answer, not an empty one.
        Err(fault) if limits::is_interrupted() => return Err(fault),
        Err(fault) if ["warn", "ignore"].contains(&errors.as_str()) => {
            if errors.as_str() == "warn" {
                warn(Diagnostic::new(format!(
                    "Lookup failed but the error is being ignored: {}",
                    fault.message()
                )));
            }
            return Ok(if as_list { Vec::new().into() } else { Data::None });
        }
        Err(fault) => return Err(fault),
    };
    if as_list || items.is_empty() {
        return Ok(items.into());
    }
    Ok(match items.iter().map(Data::as_str).collect::<Option<Vec<_>>>() {
        Some(texts) if items[0].text()?.form() == Form::Verbatim => Data::verbatim(texts.join(",")),
        Some(texts) => Text::from(texts.join(",")).into(),
        None if items.len() == 1 => items.remove(0),
        None => items.into(),
    })
}

/// 2.18 passes a term through the templating, which renders braces and makes lists of the rest.
fn legacy_term(context: &Context, term: &Data) -> Outcome<Data> {
    let has_template = |data: &Data| data.text().is_ok_and(reread::is_template);
    let changes =
        term.find_class(&["tuple", "range", "dict_keys", "dict_items", "Markup"])?.is_some()
            || has_template(term)
            || matches!(term, Data::List(list) if list.items().iter().any(has_template));
    if !changes {
        return Ok(term.clone());
    }
    let value = rendered_again(context, &term.to_value()?.with_lists())?;
    Ok(context.adopt(&context.adopt(&value).export(Trust::Refused)?))
}

fn rendered_again(context: &Context, terms: &Value) -> Outcome<Value> {
    if !context.is_legacy() {
        return Ok(terms.clone());
    }
    let templates = reread::as_templates(terms, &Position::of_file("<term of a lookup>"));
    context.render(&templates, OnUndefined::Fail)
}

pub fn loop_items(
    context: &Context,
    folder: &str,
    name: &str,
    terms: &Value,
) -> Outcome<Vec<Value>> {
    let terms = match terms {
        Value::Template(it) if it.text.trim() != it.text.as_str() => {
            Value::authored(it.text.trim(), &it.position)
        }
        other => other.clone(),
    };
    let terms = match short_name(name) {
        "first_found" => {
            files::render_candidates(context, &terms)?.unwrap_or_else(|| Vec::<Value>::new().into())
        }
        // These four render their terms themselves, once more.
        "nested" | "together" | "subelements" | "flattened" => {
            let once = typing::finished(context, context.render(&terms, OnUndefined::Fail)?);
            rendered_again(context, &once)?
        }
        _ => typing::finished(context, context.render(&terms, OnUndefined::Fail)?),
    };
    let terms = match context.adopt(&terms) {
        list @ Data::List(_) => list.to_vec()?,
        Data::Dict(_)
            if context.is_legacy() && ["list", "indexed_items"].contains(&short_name(name)) =>
        {
            fail!("with_{} expects a list", short_name(name));
        }
        // 2.18 hands a mapping over as it is, and most lookups then go through its keys.
        Data::Dict(dict)
            if context.is_legacy() && !["dict", "first_found"].contains(&short_name(name)) =>
        {
            dict.keys()
        }
        single => vec![single],
    };
    let items = run(name, Request { context, terms, options: Args::default(), folder })?;
    items.iter().map(|item| Ok(reread::never_reread(&context.settle(item)?.with_lists()))).collect()
}

/// A term such as `name key=value`: what is left of it, and its settings.
fn inline_options(term: &Text) -> Outcome<(Option<Text>, Args)> {
    let untrusted = Text::from(term.as_str());
    let parsed = key_value::parse(&untrusted, &Position::of_file("<term>"), false)
        .map_err(|it| Fault::new(it.message))?;
    let keyword = parsed.named().map(|(name, value)| (name.into(), value.into())).collect();
    let mut options = Args { positional: Vec::new(), keyword };
    Ok((options.option("_raw_params").optional_text()?, options))
}

/// `options`, with those of `over` taking their place.
fn overridden(options: &Args, over: Args) -> Args {
    let mut merged = options.clone();
    for (name, value) in over.keyword {
        merged.remove(&name);
        merged.keyword.push((name, value));
    }
    merged
}

/// A lookup's options are coerced as settings are, so `'no'` is false.
fn switch(option: Param, default: bool) -> Outcome<bool> {
    option.get().map_or(Ok(default), |value| Ok(value.to_value()?.to_bool().unwrap_or(false)))
}

fn whole_number(option: Param) -> Outcome<Option<i128>> {
    let read = |value: Data| value.read_int().ok_or_else(|| value.unexpected("an integer"));
    option.get().map(read).transpose()
}
