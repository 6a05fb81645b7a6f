//! Lookups that take one value out of a CSV or an INI file.

use super::{Lookup, Request, Table, inline_options, overridden, switch, whole_number};
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::files;
use crate::template::python::{Args, Data, Param, binary};
use crate::value::ini::{Entry, Error, Ini, Options};
use crate::value::pattern::Flags;

pub const LOOKUPS: Table =
    &[("csvfile", Lookup::External(csv_file)), ("ini", Lookup::External(ini))];

fn read(context: &Context, name: &str, encoding: Param) -> Outcome<String> {
    let path = files::find(context, "files", name).map_err(|missing| {
        Fault::new(format!("No such file or directory: {}", missing.message()))
    })?;
    let bytes = context.templar().loader.bytes(&path)?;
    let text = binary::decode(&bytes, &encoding.text_or("utf-8")?)?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned())
}

fn as_results(value: Option<Data>) -> Outcome<Vec<Data>> {
    match value {
        Some(list @ Data::List(_)) => list.to_vec(),
        other => Ok(other.into_iter().collect()),
    }
}

fn csv_file(request: Request<'_>) -> Outcome<Vec<Data>> {
    let mut results = Vec::new();
    if request.terms.is_empty() {
        fail!("Search key is required but was not found");
    }
    for term in &request.terms {
        let (Some(key), inline) = inline_options(&term.show()?)? else {
            fail!("Search key is required but was not found")
        };
        let [file, delimiter, column, key_column, default, encoding] = known_options(
            overridden(&request.options, inline),
            ["file", "delimiter", "col", "keycol", "default", "encoding"],
        )?;
        let delimiter = match delimiter.text_or("TAB")?.as_bytes() {
            b"TAB" => b'\t',
            [single] => *single,
            _ => fail!("\"delimiter\" must be a 1-character string"),
        };
        let key_column = whole_number(key_column)?.unwrap_or(0);
        let text = read(request.context, &file.text_or("ansible.csv")?, encoding)?;
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(delimiter)
            .from_reader(text.as_bytes());
        let mut found = None;
        for row in reader.records() {
            let row: Data = row.map_err(Fault::new)?.iter().collect();
            let cell = |index| {
                row.item(&Data::Int(index), request.context)?
                    .defined()
                    .map_err(|_| Fault::new("list index out of range"))
            };
            if cell(key_column)?.as_str() == Some(&key) {
                found = Some(cell(whole_number(column)?.unwrap_or(1))?);
                break;
            }
        }
        results.extend(as_results(found.or(default.get()))?);
    }
    Ok(results)
}

fn known_options<const N: usize>(options: Args, names: [&'static str; N]) -> Outcome<[Param; N]> {
    if let Some((name, _)) =
        options.keyword.iter().find(|(name, _)| !names.contains(&name.as_str()))
    {
        fail!("{name} is not a valid option.");
    }
    options.bind(names)
}

const INI_OPTIONS: [&str; 10] = [
    "type",
    "file",
    "section",
    "re",
    "encoding",
    "default",
    "case_sensitive",
    "allow_no_value",
    "allow_none",
    "interpolation",
];

/// A term is a key, then `name=value` settings. Both the key and the values may hold spaces.
fn ini_term(term: &str) -> (Option<String>, Args) {
    let mut phrases: Vec<String> = Vec::new();
    for word in term.split_whitespace() {
        match phrases.last_mut().filter(|_| !word.contains('=')) {
            Some(phrase) => phrase.extend([" ", word]),
            None => phrases.push(word.to_owned()),
        }
    }
    let key = phrases.iter().find(|phrase| !phrase.contains('='));
    let keyword = phrases
        .iter()
        .filter_map(|phrase| phrase.split_once('='))
        .map(|(name, value)| (name.into(), value.into()));
    (key.cloned(), Args { positional: Vec::new(), keyword: keyword.collect() })
}

fn ini(request: Request<'_>) -> Outcome<Vec<Data>> {
    let mut results = Vec::new();
    for term in &request.terms {
        let term = term.text()?;
        let (key, inline) = ini_term(term);
        let [
            kind,
            file,
            section,
            is_pattern,
            encoding,
            default,
            case_sensitive,
            no_value,
            none,
            interpolation,
        ] = known_options(overridden(&request.options, inline), INI_OPTIONS)?;
        let Some(key) = key else {
            fail!(
                "No key to lookup was provided as first term with in string inline options: {term}"
            );
        };
        let (file, mut section) = (file.text_or("ansible.ini")?, section.text_or("global")?);
        let mut text = read(request.context, &file, encoding)?;
        if kind.text_or("ini")?.as_str() == "properties" {
            section = "java_properties".into();
            text.insert_str(0, "[java_properties]\n");
        }
        let options = Options {
            case_sensitive: switch(case_sensitive, false)?,
            bare_keys: switch(no_value, false)? || switch(none, false)?,
            trailing_comments: false,
        };
        let ini =
            Ini::parse(&text, options).map_err(|Error { line, message, is_repeated_key }| {
                Fault::new(match is_repeated_key {
                    true => format!("Duplicate option in '{file}': line {line}: {message}"),
                    false => format!("{file}:{line}: {message}"),
                })
            })?;
        let Some(entries) = ini.section(&section) else {
            match request.context.is_legacy() {
                true => fail!("No section '{section}' in {file}"),
                false => fail!("No section '{section}' in '{file}'."),
            }
        };
        let interpolates = switch(interpolation, true)?;
        let value = |entry: &Entry| match &entry.value {
            Some(raw) if interpolates => ini.expand(&section, raw).map(Some).map_err(Fault::new),
            raw => Ok(raw.clone()),
        };
        if switch(is_pattern, false)? {
            let pattern = request.context.pattern(&key.into(), Flags::default())?;
            for (name, entry) in entries {
                if pattern.match_start(name)?.is_some() {
                    results.push(value(entry)?.into());
                }
            }
        } else {
            let found = ini.get(&section, &key).map(value).transpose()?;
            results.extend(as_results(
                found.map_or_else(|| Some(default.or("")), |found| found.map(Data::from)),
            )?);
        }
    }
    Ok(results)
}
