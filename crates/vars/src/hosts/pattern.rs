//! Host patterns: `web:&staging:!web[0]`, wildcards and `~regular expressions`.

use std::path::Path;

use indexmap::IndexSet;

use super::address;
use super::graph::Graph;
use crate::diagnostic::{self, Diagnostic, Reason, Result};
use crate::loader;
use crate::value::Text;
use crate::value::pattern::Pattern;

/// `host_pattern_mismatch`: what a term that matches nothing causes.
#[derive(Clone, Copy, PartialEq)]
pub enum Mismatch {
    Warn,
    Error,
    Ignore,
}

/// The terms of a pattern. Commas separate them; failing that, colons and spaces outside brackets.
pub fn split(pattern: &str) -> Vec<String> {
    let terms = if pattern.contains(',') {
        pattern.split(',').collect()
    } else if address::parse(pattern).is_some() {
        vec![pattern]
    } else {
        split_outside_brackets(pattern)
    };
    terms.into_iter().map(str::trim).filter(|term| !term.is_empty()).map(str::to_owned).collect()
}

fn split_outside_brackets(pattern: &str) -> Vec<&str> {
    let last_close = pattern.rfind(']').unwrap_or(0);
    let (mut terms, mut start, mut bracketed) = (Vec::new(), 0, false);
    for (at, character) in pattern.char_indices() {
        if bracketed || character == '[' && at < last_close {
            bracketed = character != ']';
        } else if character.is_whitespace() || matches!(character, ':' | '[' | ']') {
            terms.push(&pattern[start..at]);
            start = at + character.len_utf8();
        }
    }
    terms.push(&pattern[start..]);
    terms
}

/// The terms of `--limit`, where `@FILE` stands for the lines of the file.
pub fn split_limit(limit: &str) -> Result<Vec<String>> {
    let is_one_file = limit.strip_prefix('@').is_some_and(|file| Path::new(file).is_file());
    let mut terms = Vec::new();
    for term in if is_one_file { vec![limit.to_owned()] } else { split(limit) } {
        let Some(file) = term.strip_prefix('@').map(Path::new) else {
            terms.push(term);
            continue;
        };
        let text = loader::read_text(file)?;
        if text.trim().is_empty() {
            return Err(Diagnostic::new(format!("the limit file {} is empty", file.display()))
                .hint("leave out --limit to run on every host"));
        }
        terms.extend(text.lines().map(str::trim).filter(|it| !it.is_empty()).map(str::to_owned));
    }
    Ok(terms)
}

/// Plain terms add hosts, then `&` terms narrow them, then `!` terms remove some.
pub fn select(graph: &Graph, terms: &[String], mismatch: Mismatch) -> Result<IndexSet<Text>> {
    let mut plain = terms.iter().filter(|term| !term.starts_with(['&', '!'])).peekable();
    let mut hosts = IndexSet::new();
    if plain.peek().is_none() {
        hosts.extend(matches(graph, "all", mismatch)?);
    }
    for term in plain {
        if graph.is_listed(term) {
            hosts.extend(graph.resolve(term));
        } else {
            hosts.extend(matches(graph, term, mismatch)?);
        }
    }
    for (sign, keep) in [('&', true), ('!', false)] {
        for term in terms.iter().filter_map(|term| term.strip_prefix(sign)) {
            let matched: IndexSet<_> = matches(graph, term, mismatch)?.into_iter().collect();
            hosts.retain(|host| matched.contains(host) == keep);
        }
    }
    Ok(hosts)
}

fn matches(graph: &Graph, term: &str, mismatch: Mismatch) -> Result<Vec<Text>> {
    if term.is_empty() {
        return Err(Diagnostic::new("in a host pattern, a name must follow '!' and '&'"));
    }
    let Some((name, first, last)) = subscript(term) else {
        return named(graph, term, mismatch);
    };
    let hosts = named(graph, name, mismatch)?;
    let count = hosts.len() as i64;
    let first = if first < 0 { first + count } else { first };
    if last.is_none() && count > 0 && !(0..count).contains(&first) {
        return Err(Diagnostic::new(format!("No hosts matched the subscripted pattern '{term}'")));
    }
    let wanted = first..=last.unwrap_or(first);
    Ok((0..).zip(hosts).filter(|(index, _)| wanted.contains(index)).map(|(_, host)| host).collect())
}

/// `name[first]`, `name[first:last]` or `name[first:]`. The last is included.
fn subscript(term: &str) -> Option<(&str, i64, Option<i64>)> {
    let (name, inside) = term.strip_suffix(']')?.rsplit_once('[')?;
    if name.is_empty() || name.starts_with('~') || inside.contains('+') {
        return None;
    }
    if let Ok(index) = inside.parse() {
        return Some((name, index, None));
    }
    let (first, last) = inside.split_once([':', '-'])?;
    let last = if last.is_empty() { u32::MAX } else { last.parse().ok()? };
    Some((name, first.parse::<u32>().ok()?.into(), (last > 0).then_some(last.into())))
}

/// The hosts of the groups that match and, if none does or it might be a host's name, the hosts.
fn named(graph: &Graph, name: &str, mismatch: Mismatch) -> Result<Vec<Text>> {
    let (groups, hosts): (Vec<_>, Vec<_>) = match matcher(name)? {
        Some(is_match) => (
            (0..graph.groups.len()).filter(|&group| is_match(graph.group_name(group))).collect(),
            graph.listed_hosts().filter(|host| is_match(host)).cloned().collect(),
        ),
        None => {
            let group = graph.groups.get_index_of(name);
            let host = graph.resolve(name).filter(|_| group.is_none() || name.contains('.'));
            (group.into_iter().collect(), host.into_iter().collect())
        }
    };
    if groups.is_empty() && hosts.is_empty() {
        let known = graph.groups.keys().chain(graph.listed_hosts()).map(Text::as_str);
        let usual = || unmatched(name).suggest(name, known);
        let problem = || graph.absences.get(name).cloned().unwrap_or_else(usual);
        match mismatch {
            Mismatch::Warn => diagnostic::warn(problem()),
            Mismatch::Error => return Err(problem()),
            Mismatch::Ignore => {}
        }
    }
    Ok(groups.into_iter().flat_map(|group| graph.members(group)).cloned().chain(hosts).collect())
}

pub fn unmatched(term: &str) -> Diagnostic {
    Diagnostic::new(format!("Could not match supplied host pattern, ignoring: {term}"))
        .because(Reason::UnmatchedPattern)
}

type Matcher = Box<dyn Fn(&str) -> bool>;

/// `None` for a plain name.
fn matcher(name: &str) -> Result<Option<Matcher>> {
    if let Some(expression) = name.strip_prefix('~') {
        let pattern = Pattern::new(expression).map_err(|error| {
            Diagnostic::new(format!("Invalid host list pattern {name}: {error}"))
        })?;
        return Ok(Some(Box::new(move |text| matches!(pattern.match_start(text), Ok(Some(_))))));
    }
    if !name.contains(['*', '?', '[']) {
        return Ok(None);
    }
    // To `glob`, two stars mean a walk through folders.
    let mut characters: Vec<_> = name.chars().collect();
    characters.dedup_by(|one, other| (*one, *other) == ('*', '*'));
    let wildcard = glob::Pattern::new(&String::from_iter(characters)).ok();
    Ok(wildcard.map(|wildcard| Box::new(move |text: &str| wildcard.matches(text)) as Matcher))
}
