//! What an rpm provides and requires.

use std::cmp::Ordering;

use crate::module::package::rpm::compare;

/// `EPOCH:VERSION-RELEASE`, of which only the version must be there.
#[derive(Clone, Copy)]
pub struct Version<'a>(pub &'a str);

impl Version<'_> {
    /// A release counts only if both have one.
    pub fn compare(self, other: Version<'_>) -> Ordering {
        let [ours, theirs] = [self.0, other.0].map(|text| {
            let (epoch, rest) = text.split_once(':').unwrap_or(("0", text));
            let (version, release) = rest.rsplit_once('-').unwrap_or((rest, ""));
            (epoch, version, Some(release).filter(|release| !release.is_empty()))
        });
        let releases = ours.2.zip(theirs.2).map_or(Ordering::Equal, |(a, b)| compare(a, b));
        compare(ours.0, theirs.0).then(compare(ours.1, theirs.1)).then(releases)
    }
}

/// A name, perhaps with a range of versions: `libc.so.6()(64bit)`, or `bash >= 5`.
#[derive(Clone, Copy)]
pub struct Capability<'a> {
    pub name: &'a str,
    range: Option<(&'a str, Version<'a>)>,
}

impl<'a> Capability<'a> {
    pub fn parse(text: &'a str) -> Self {
        let mut words = text.split(' ');
        let name = words.next().unwrap_or_default();
        Self { name, range: words.next().zip(words.next().map(Version)) }
    }

    pub fn overlaps(&self, other: &Capability<'_>) -> bool {
        let ranges_meet =
            |((ours, at), (theirs, other_at)): ((&str, Version), (&str, Version))| match at
                .compare(other_at)
            {
                Ordering::Less => ours.contains('>') || theirs.contains('<'),
                Ordering::Greater => ours.contains('<') || theirs.contains('>'),
                Ordering::Equal => ours.chars().any(|sign| theirs.contains(sign)),
            };
        self.name == other.name && self.range.zip(other.range).is_none_or(ranges_meet)
    }
}

/// A requirement, as far as it tells what a node might need. Only the node knows whether the
/// condition of an `if` holds, so both outcomes are provided for.
pub enum Requirement<'a> {
    One(Capability<'a>),
    All(Vec<Requirement<'a>>),
    Any(Vec<Requirement<'a>>),
    Conditional(Vec<Requirement<'a>>),
}

impl<'a> Requirement<'a> {
    /// `None` for a boolean dependency that rpm would refuse.
    pub fn parse(text: &'a str) -> Option<Self> {
        const DEEPEST: usize = 16;
        if !text.starts_with('(') {
            return Some(Self::One(Capability::parse(text)));
        }
        Self::take(&mut { text }, DEEPEST)
    }

    fn take(rest: &mut &'a str, depth: usize) -> Option<Self> {
        *rest = rest.trim_start();
        let Some(inner) = rest.strip_prefix('(') else {
            let name = take_word(rest)?;
            let is_bounded = rest.trim_start().starts_with(['<', '=', '>']);
            let range =
                if is_bounded { Some((take_word(rest)?, Version(take_word(rest)?))) } else { None };
            return Some(Self::One(Capability { name, range }));
        };
        *rest = inner;
        let depth = depth.checked_sub(1)?;
        let (mut operands, mut first_operator) = (vec![Self::take(rest, depth)?], None);
        while !rest.trim_start().starts_with(')') {
            let (operator, operand) = (take_word(rest)?, Self::take(rest, depth)?);
            first_operator.get_or_insert(operator);
            match operator {
                "and" | "or" | "with" | "else" => operands.push(operand),
                "if" | "unless" | "without" => {}
                _ => return None,
            }
        }
        *rest = &rest.trim_start()[1..];
        Some(match first_operator {
            Some("or") => Self::Any(operands),
            Some("if" | "unless") => Self::Conditional(operands),
            _ => Self::All(operands),
        })
    }
}

/// Up to a space, or to a bracket that closes none of the word's own.
fn take_word<'a>(rest: &mut &'a str) -> Option<&'a str> {
    let (text, mut open) = (rest.trim_start(), 0);
    let end = text.find(|letter: char| {
        open += i32::from(letter == '(') - i32::from(letter == ')');
        open < 0 || letter.is_whitespace()
    });
    let word;
    (word, *rest) = text.split_at(end.unwrap_or(text.len()));
    Some(word).filter(|word| !word.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_meet_as_in_rpm() {
        for (provided, required, expected) in [
            ("a = 1.10-2", "a >= 1.9", true),
            ("a = 1.10-2", "a = 1.10", true),
            ("a = 1.10-2", "a = 1.10-3", false),
            ("a = 1.10-2", "a > 1.10", false),
            ("a = 1:1-1", "a < 2", false),
            ("a", "a >= 9", true),
            ("a >= 2", "a <= 2", true),
            ("ab", "a", false),
        ] {
            let is_met = Capability::parse(provided).overlaps(&Capability::parse(required));
            assert_eq!(is_met, expected, "{provided} for {required}");
        }
    }

    #[test]
    fn a_broken_boolean_dependency_is_refused() {
        for text in ["(a or", "(a or )", "(a nor b)", "(a >=)", &"(".repeat(100_000)] {
            assert!(Requirement::parse(text).is_none(), "{text:.20}");
        }
    }
}
