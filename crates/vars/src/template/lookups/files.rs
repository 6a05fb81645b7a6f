//! Lookups that find, read or render files on the controller.

use std::path::{Path, PathBuf};

use super::{Lookup, Request, Table, switch};
use crate::config::short_name;
use crate::template::context::{Context, OnUndefined};
use crate::template::error::{Outcome, fail, nested};
use crate::template::eval::Origin;
use crate::template::filters::{files_matching, flatten};
use crate::template::python::{Args, Data, Dict, path, string};
use crate::template::{FileOptions, external, files, reread, typing};
use crate::value::{Map, Position, Text, Value};

pub const LOOKUPS: Table = &[
    ("file", Lookup::External(file)),
    ("unvault", Lookup::External(unvault)),
    ("fileglob", Lookup::External(fileglob)),
    ("first_found", Lookup::External(first_found)),
    ("template", Lookup::Rendering(template)),
];

/// A call of the lookup `file`, in a form that can be kept.
#[derive(PartialEq)]
pub struct FileLookup {
    name: String,
    terms: Vec<Text>,
    options: Vec<(Text, bool)>,
}

impl FileLookup {
    pub(super) fn of(name: &str, args: &Args) -> Option<Self> {
        let option = |(name, value): &(Text, Data)| match value {
            Data::Bool(flag) => Some((name.clone(), *flag)),
            _ => None,
        };
        Some(Self {
            name: (short_name(name) == "file").then(|| name.to_owned())?,
            terms: args
                .positional
                .iter()
                .map(|term| term.text().ok().cloned())
                .collect::<Option<_>>()?,
            options: args.keyword.iter().map(option).collect::<Option<_>>()?,
        })
    }

    pub fn make(&self, context: &Context) -> Outcome<Value> {
        let terms = Vec::from_iter(self.terms.iter().cloned().map(Data::from));
        let keyword = self.options.iter().map(|(name, flag)| (name.clone(), Data::Bool(*flag)));
        let options = Args { positional: Vec::new(), keyword: keyword.collect() };
        let args = Args { positional: terms.clone(), ..options.clone() };
        external::recall_or_ask(context, &self.name, &args, || {
            Data::from(file(Request { context, terms, options, folder: "files" })?).to_value()
        })
    }
}

pub(super) fn contents(context: &Context, name: &Data) -> Outcome<String> {
    files::read(context, &files::find(context, "files", &name.show()?)?)
}

fn file(mut request: Request<'_>) -> Outcome<Vec<Data>> {
    let left = switch(request.options.option("lstrip"), false)?;
    let right = switch(request.options.option("rstrip"), true)?;
    let read =
        |term| Ok(string::strip(&contents(request.context, term)?, None, left, right).into());
    request.terms.iter().map(read).collect()
}

fn unvault(request: Request<'_>) -> Outcome<Vec<Data>> {
    request.terms.iter().map(|term| Ok(contents(request.context, term)?.into())).collect()
}

fn existing(context: &Context, folder: &str, name: &str) -> Outcome<Option<PathBuf>> {
    Ok(files::candidates(context, folder, name)?.into_iter().find(|place| place.exists()))
}

fn fileglob(request: Request<'_>) -> Outcome<Vec<Data>> {
    let mut found = Vec::new();
    for term in &request.terms {
        let term = term.text()?;
        let folders: Vec<PathBuf> = match path::dirname(term) {
            "" => files::search_path(request.context)?
                .into_iter()
                .flat_map(|it| [it.join("files"), it])
                .collect(),
            folder => existing(request.context, "files", folder)?.into_iter().collect(),
        };
        let within = |folder: &PathBuf| {
            files_matching(&path::join(
                &glob::Pattern::escape(&folder.to_string_lossy()),
                path::basename(term),
            ))
        };
        found
            .extend(folders.iter().map(within).find(|files| !files.is_empty()).unwrap_or_default());
    }
    Ok(found.into_iter().map(Data::from).collect())
}

/// The terms of `with_first_found`, which passes over a name that uses something undefined.
pub(super) fn render_candidates(context: &Context, terms: &Value) -> Outcome<Option<Value>> {
    nested(|| match terms {
        Value::List(items) => {
            let items =
                items.iter().filter_map(|item| render_candidates(context, item).transpose());
            items.collect::<Outcome<Value>>().map(Some)
        }
        Value::Map(map) => {
            let mut rendered = Map::new();
            for (key, value) in map.iter() {
                rendered.insert(
                    key,
                    render_candidates(context, value)?
                        .unwrap_or_else(|| Vec::<Value>::new().into()),
                );
            }
            Ok(Some(rendered.into()))
        }
        _ => match context
            .render(terms, OnUndefined::Fail)
            .and_then(|once| super::rendered_again(context, &once))
        {
            Err(fault) if fault.is_undefined() => Ok(None),
            rendered => rendered.map(Some),
        },
    })
}

/// The same for the terms of `lookup('first_found', ...)`.
pub(super) fn without_undefined(term: &Data) -> Option<Data> {
    let pruned = nested(|| {
        Ok(match term {
            Data::Undefined(fault) if fault.is_undefined() => None,
            Data::List(items) => Some(items.items().iter().filter_map(without_undefined).collect()),
            Data::Dict(dict) => {
                let entry = |(key, value): (Data, Data)| {
                    Some((key.show().ok()?, without_undefined(&value)?))
                };
                Some(dict.pairs().into_iter().filter_map(entry).collect::<Dict>().into())
            }
            other => Some(other.clone()),
        })
    });
    pruned.unwrap_or_else(|fault| Some(Data::Undefined(fault)))
}

fn pieces(value: &Data, separators: &[char]) -> Outcome<Vec<String>> {
    let mut pieces = Vec::new();
    for item in flatten(std::slice::from_ref(value), i128::MAX, true)? {
        pieces.extend(item.show()?.split(separators).map(str::to_owned));
    }
    Ok(pieces)
}

fn first_found(request: Request<'_>) -> Outcome<Vec<Data>> {
    let mut options = request.options;
    let mut terms = flatten(&request.terms, i128::MAX, false)?;
    if request.terms.is_empty() {
        terms = flatten(&[options.option("files").or(Data::None)], i128::MAX, true)?;
    }
    let mut names = Vec::new();
    for term in terms {
        let files = match &term {
            Data::Str(_) => term.clone(),
            // As in Ansible, a mapping's options also hold for the terms after it.
            Data::Dict(dict) => {
                let keyword = ["paths", "skip"]
                    .into_iter()
                    .filter_map(|it| Some((it.into(), dict.field(it)?)));
                options = Args { positional: Vec::new(), keyword: keyword.collect() };
                dict.field("files").into()
            }
            _ => fail!(
                "Invalid term supplied, can handle string, mapping or list of strings but got: {}",
                term.type_name()
            ),
        };
        let files = pieces(&files, &[',', ';'])?;
        let mut folders =
            pieces(&options.clone().option("paths").or(Data::None), &[',', ':', ';'])?;
        if folders.is_empty() {
            folders.push(String::new());
        }
        names.extend(
            folders.iter().flat_map(|folder| files.iter().map(|file| path::join(folder, file))),
        );
    }
    for name in &names {
        if let Some(found) = existing(request.context, request.folder, name)? {
            return Ok(vec![path::absolute(&found.to_string_lossy()).into()]);
        }
    }
    if !switch(options.option("skip"), false)? {
        fail!("No file was found when using first_found. Tried: {}", names.join(", "));
    }
    Ok(Vec::new())
}

fn template(request: Request<'_>) -> Outcome<Vec<Data>> {
    let Request { context, terms, mut options, .. } = request;
    let is_native = switch(options.option("jinja2_native"), false)? && context.templar().is_native;
    let context = &if is_native { context.clone() } else { context.for_text() };
    let convert = switch(options.option("convert_data"), true)? || !context.is_legacy();
    let trim_blocks = Some(switch(options.option("trim_blocks"), true)?);
    let extra = options.option("template_vars").or(Dict::default());
    let mut setting =
        |name| -> Outcome<_> { Ok(options.option(name).optional_text()?.map(|it| it.to_string())) };
    let mut file_options = FileOptions {
        trim_blocks,
        variable_start_string: setting("variable_start_string")?,
        variable_end_string: setting("variable_end_string")?,
        comment_start_string: setting("comment_start_string")?,
        comment_end_string: setting("comment_end_string")?,
        extra_variables: extra_variables(context, extra.dict()?)?,
        ..FileOptions::default()
    };
    let mut results = Vec::new();
    for term in terms {
        let name = term.show()?;
        let Some(file) = existing(context, "templates", &name)? else {
            fail!("the template file {name} could not be found for the lookup");
        };
        file_options.name = Some(name.to_string());
        let roots = files::search_path(context)?
            .into_iter()
            .flat_map(|root| [root.join("templates"), root]);
        let search_path = file.parent().map(Path::to_owned).into_iter().chain(roots).collect();
        let (output, program) = files::render(
            context,
            &file,
            &file_options,
            Origin::File { search_path, as_text: !convert },
        )?;
        // 2.18 does not render a file with no markers at all, so it stays text.
        let result = if convert && !program.is_plain_text() {
            typing::of_template(context, output, &program)?
        } else {
            let text = output.into_text(context)?;
            let text = format!("{text}{}", program.missing_newlines(&text));
            if convert { text.into() } else { Data::verbatim(text) }
        };
        let stays_text = context.templar().is_native && !is_native;
        results.push(if stays_text { Data::verbatim(result.show()?) } else { result });
    }
    Ok(results)
}

/// They are variables like any other, so in 2.18 the user's own braces in them are rendered.
fn extra_variables(context: &Context, given: &Dict) -> Outcome<Map> {
    let mut variables = Data::from(given.clone()).to_value()?.with_lists();
    if context.is_legacy() {
        variables = reread::as_templates(&variables, &Position::of_file("<template_vars>"));
    }
    Ok(variables.as_map().cloned().unwrap_or_default())
}
