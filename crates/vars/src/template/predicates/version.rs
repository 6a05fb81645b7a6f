//! The `version` test and its four ways to read a version.

use std::cmp::Ordering;
use std::sync::LazyLock;

use regex::Regex;

use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::plugins::Table;
use crate::template::python::{Args, Comparison, Data};

pub const TESTS: Table = &[("version version_compare", version)];

/// A piece of a version. Under the strict schemes, the variants' order is the pieces' order.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Lowest,
    Number(u128),
    Word(String),
    Highest,
}

impl Part {
    fn of(text: &str) -> Self {
        text.parse()
            .ok()
            .filter(|_| !text.starts_with('+'))
            .map_or_else(|| Self::Word(text.into()), Self::Number)
    }
}

fn version(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [other, operator, strict, scheme] =
        args.bind(["version", "operator", "strict", "version_type"])?;
    let (other, strict, scheme) = (other.required()?, strict.get(), scheme.optional_text()?);
    let scheme = match (strict, &scheme) {
        (Some(_), Some(_)) => fail!("Cannot specify both 'strict' and 'version_type'"),
        (Some(strict), None) if strict.truth()? => "strict",
        (_, scheme) => scheme.as_deref().unwrap_or("loose"),
    };
    if !value.truth()? {
        fail!("Input version value cannot be empty");
    }
    if !other.truth()? {
        fail!("Version parameter to compare against cannot be empty");
    }
    let comparison = match operator.text_or("eq")?.as_str() {
        "==" | "=" | "eq" => Comparison::Equal,
        "<" | "lt" => Comparison::Less,
        "<=" | "le" => Comparison::AtMost,
        ">" | "gt" => Comparison::Greater,
        ">=" | "ge" => Comparison::AtLeast,
        "!=" | "<>" | "ne" => Comparison::NotEqual,
        other => fail!(
            "Invalid operator type ({other}). Must be one of ==, =, eq, <, lt, <=, le, >, gt, >=, ge, !=, <>, ne"
        ),
    };
    let (left, right) = (value.show()?, other.show()?);
    let read = match scheme {
        "loose" => return Ok(comparison.accepts(loose_order(&left, &right)?).into()),
        "strict" => strict_key,
        "semver" | "semantic" => semantic_key,
        "pep440" => python_key,
        other => fail!(
            "Invalid version type ({other}). Must be one of 'loose', 'strict', 'semver', 'semantic', 'pep440'"
        ),
    };
    match (read(&left), read(&right)) {
        (Some(left), Some(right)) => Ok(comparison.accepts(left.cmp(&right)).into()),
        (key, _) => fail!(
            "Version comparison failed: invalid version number '{}'",
            if key.is_none() { left } else { right }
        ),
    }
}

/// Runs of digits, runs of small letters, and whatever lies between them, without the dots.
fn loose_parts(text: &str) -> Vec<Part> {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_lowercase(), *byte == b'.');
    let runs = text.as_bytes().chunk_by(|left, right| class(left) == class(right));
    runs.filter(|run| run[0] != b'.').map(|run| Part::of(&String::from_utf8_lossy(run))).collect()
}

fn loose_order(left: &str, right: &str) -> Outcome<Ordering> {
    let (left, right) = (loose_parts(left), loose_parts(right));
    match left.iter().zip(&right).find(|(left, right)| left != right) {
        Some((Part::Number(_), Part::Word(_))) => {
            fail!(
                "Version comparison failed: '<' not supported between instances of 'int' and 'str'"
            )
        }
        Some((Part::Word(_), Part::Number(_))) => {
            fail!(
                "Version comparison failed: '<' not supported between instances of 'str' and 'int'"
            )
        }
        _ => Ok(left.cmp(&right)),
    }
}

/// The groups of a pattern that matches all of `text`.
fn groups<'t>(pattern: &Regex, text: &'t str) -> Option<Vec<Option<&'t str>>> {
    Some(pattern.captures(text)?.iter().map(|group| group.map(|group| group.as_str())).collect())
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

fn number(group: Option<&str>) -> Part {
    Part::of(group.unwrap_or("0"))
}

type Key = Vec<Vec<Part>>;

fn strict_key(text: &str) -> Option<Key> {
    static FORM: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^([0-9]+)\.([0-9]+)(?:\.([0-9]+))?(?:([ab])([0-9]+))?$"));
    let found = groups(&FORM, text)?;
    let stage = found[4].map_or(Part::Highest, Part::of);
    Some(vec![vec![number(found[1]), number(found[2]), number(found[3]), stage, number(found[5])]])
}

fn semantic_key(text: &str) -> Option<Key> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let (number, name) = ("(0|[1-9][0-9]*)", "(?:0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)");
        let build = r"(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?";
        pattern(&format!(r"^{number}\.{number}\.{number}(?:-({name}(?:\.{name})*))?{build}$"))
    });
    let found = groups(&FORM, text)?;
    let stage =
        found[4].map_or(vec![Part::Highest], |names| names.split('.').map(Part::of).collect());
    Some(vec![found[1..4].iter().copied().map(number).collect(), stage])
}

/// PEP 440.
fn python_key(text: &str) -> Option<Key> {
    static FORM: LazyLock<Regex> = LazyLock::new(|| {
        let stage = |names| format!("[-_.]?({names})[-_.]?([0-9]+)?");
        let (before, after) = (stage("alpha|a|beta|b|preview|pre|c|rc"), stage("post|rev|r"));
        let (release, local) = (r"([0-9]+(?:\.[0-9]+)*)", r"(?:\+([a-z0-9]+(?:[-_.][a-z0-9]+)*))?");
        pattern(&format!(
            "^v?(?:([0-9]+)!)?{release}(?:{before})?(?:-([0-9]+)|{after})?(?:{})?{local}$",
            stage("dev")
        ))
    });
    let text = text.trim().to_lowercase();
    let [
        _,
        epoch,
        release,
        stage,
        stage_number,
        short_post,
        post,
        post_number,
        dev,
        dev_number,
        local,
    ] = groups(&FORM, &text)?[..]
    else {
        return None;
    };
    let mut release: Vec<Part> = release?.split('.').map(Part::of).collect();
    while release.pop_if(|last| *last == Part::Number(0)).is_some() {}
    let post = short_post.or(post).map(|_| number(short_post.or(post_number)));
    let stage = match stage {
        Some("alpha" | "a") => Part::Number(0),
        Some("beta" | "b") => Part::Number(1),
        Some(_) => Part::Number(2),
        None if post.is_none() && dev.is_some() => Part::Lowest,
        None => Part::Highest,
    };
    let dev = dev.map_or(Part::Highest, |_| number(dev_number));
    // In a local version, numbers rank above words.
    let ranked = |part: Part| {
        [if matches!(part, Part::Number(_)) { Part::Highest } else { Part::Lowest }, part]
    };
    let local =
        local.iter().flat_map(|local| local.split(['-', '_', '.'])).map(Part::of).flat_map(ranked);
    let stages = vec![stage, number(stage_number), post.unwrap_or(Part::Lowest), dev];
    Some(vec![vec![number(epoch)], release, stages, local.collect()])
}
