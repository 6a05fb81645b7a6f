//! Filters for paths.

use std::path::Path;

use crate::sys::path::{expand_home, expand_variables};
use crate::sys::wildcard;
use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::external::observe;
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, path};
use crate::value::Value;

pub const FILTERS: Table = &[
    ("basename", |_, value, args| of_path(&value, args, path::basename)),
    ("dirname", |_, value, args| of_path(&value, args, path::dirname)),
    ("normpath", |_, value, args| of_path(&value, args, path::normalize)),
    ("splitext", |_, value, args| of_path(&value, args, |it| pair(path::split_extension(it)))),
    ("expanduser", |context, value, args| {
        asking(context, &value, args, |it| expand_home(it, &[]).into())
    }),
    ("expandvars", |context, value, args| {
        asking(context, &value, args, |it| expand_variables(it, &[]).into())
    }),
    ("realpath", |context, value, args| asking(context, &value, args, real_path)),
    ("fileglob", |context, value, args| {
        asking(context, &value, args, |it| files_matching(it).into())
    }),
    ("relpath", relative),
    ("path_join", join),
    ("commonpath", common),
    ("win_basename", |_, value, args| of_path(&value, args, |it| windows_split(it).1)),
    ("win_dirname", |_, value, args| of_path(&value, args, |it| windows_split(it).0)),
    ("win_splitdrive", |_, value, args| of_path(&value, args, |it| pair(split_drive(it)))),
];

fn of_path<'a, T: Into<Data>>(
    value: &'a Data,
    args: Args,
    part: impl Fn(&'a str) -> T,
) -> Outcome<Data> {
    args.none()?;
    Ok(part(value.text()?).into())
}

/// For the filters whose answer depends on this machine.
fn asking(context: &Context, value: &Data, args: Args, ask: fn(&str) -> Value) -> Outcome<Data> {
    args.none()?;
    Ok(context
        .adopt(&observe(context, "path", std::slice::from_ref(value), || Ok(ask(value.text()?)))?))
}

fn pair((first, second): (&str, &str)) -> Data {
    Data::tuple(vec![first.into(), second.into()])
}

fn real_path(path: &str) -> Value {
    let whole = std::env::current_dir().unwrap_or_default().join(path);
    path::normalize(&crate::sys::path::resolve(&whole).to_string_lossy()).into()
}

/// The regular files that match a shell pattern, sorted.
pub fn files_matching(pattern: &str) -> Vec<String> {
    let files = wildcard::expand(Path::new(pattern)).into_iter().filter(|path| path.is_file());
    files.map(|path| path.to_string_lossy().into_owned()).collect()
}

fn components(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !["", "."].contains(part)).collect()
}

fn shared_length(left: &[&str], right: &[&str]) -> usize {
    left.iter().zip(right).take_while(|(left, right)| left == right).count()
}

fn relative(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [start] = args.bind(["start"])?;
    if value.text()?.is_empty() {
        fail!("no path specified");
    }
    let (target, start) = (path::absolute(value.text()?), path::absolute(&start.text_or(".")?));
    let (target, start) = (components(&target), components(&start));
    let shared = shared_length(&target, &start);
    Ok(path::normalize(&[&vec![".."; start.len() - shared], &target[shared..]].concat().join("/"))
        .into())
}

fn join(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    if value.as_str().is_some() {
        return Ok(value);
    }
    if !value.is_sequence() || !value.truth()? {
        fail!("|path_join expects string or sequence, got {} instead.", value.repr()?);
    }
    value
        .items()?
        .iter()
        .try_fold(String::new(), |base, name| Ok(path::join(&base, name.text()?)))
        .map(Data::from)
}

fn common(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    let items = value.items()?;
    let Some(first) = items.first().filter(|_| value.is_sequence()) else {
        fail!("|commonpath expects sequence, got {} instead.", value.repr()?);
    };
    let (absolute, mut shared) = (first.text()?.starts_with('/'), components(first.text()?));
    for other in items.iter() {
        if other.text()?.starts_with('/') != absolute {
            fail!("Can't mix absolute and relative paths");
        }
        shared.truncate(shared_length(&shared, &components(other.text()?)));
    }
    Ok(format!("{}{}", if absolute { "/" } else { "" }, shared.join("/")).into())
}

const SLASHES: [char; 2] = ['\\', '/'];

/// A drive letter, or a server and its share.
fn split_drive(path: &str) -> (&str, &str) {
    let slashes: Vec<usize> =
        path.match_indices(SLASHES).map(|(offset, _)| offset).take(4).collect();
    path.split_at(match (slashes.as_slice(), path.char_indices().nth(1)) {
        ([0, 1, _, end], _) => *end,
        ([0, 1, ..], _) => path.len(),
        (_, Some((offset, ':'))) => offset + 1,
        _ => 0,
    })
}

fn windows_split(path: &str) -> (&str, &str) {
    let (drive, rest) = split_drive(path);
    let (head, name) = rest.split_at(rest.rfind(SLASHES).map_or(0, |slash| slash + 1));
    let trimmed = head.trim_end_matches(SLASHES);
    let head = if trimmed.is_empty() { head } else { trimmed };
    (&path[..drive.len() + head.len()], name)
}
