//! Regular expressions with the syntax and the behaviour of Python's `re`.

mod backtracking;
mod replacement;
mod translate;

use std::ops::Range;
use std::sync::OnceLock;

use backtracking::Compiled;
pub use backtracking::renew_backtracking_budget;
pub use replacement::Replacement;
use translate::{Translation, translate};

/// The bytes that one substitution may add to a text.
const GROWTH_LIMIT: usize = 256 << 20;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct PatternError(String);

type Result<T> = std::result::Result<T, PatternError>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Flags {
    pub ignore_case: bool,
    pub multiline: bool,
    pub dot_all: bool,
}

#[derive(Debug)]
pub struct Pattern {
    source: String,
    translation: Translation,
    /// By [`Anchor`], then by whether the text ends in a newline. Python's `$` also matches before
    /// a final newline, which takes a look-ahead; all other text gets the linear-time engine.
    compiled: [[OnceLock<Result<Compiled>>; 2]; 4],
}

#[derive(Clone, Copy, PartialEq)]
enum Anchor {
    Anywhere,
    Start,
    Whole,
    /// At the place where the search starts, and not empty.
    HereNotEmpty,
}

/// One match and its groups. Group 0 is the whole match.
#[derive(Clone, Debug)]
pub struct Found<'t> {
    text: &'t str,
    groups: Vec<Option<Range<usize>>>,
}

impl<'t> Found<'t> {
    /// In bytes.
    pub fn range(&self) -> Range<usize> {
        self.groups.first().cloned().flatten().unwrap_or_default()
    }

    pub fn as_str(&self) -> &'t str {
        &self.text[self.range()]
    }

    /// Where a group matched, in bytes.
    pub fn group_range(&self, index: usize) -> Option<Range<usize>> {
        self.groups.get(index)?.clone()
    }

    /// `None` if the group took no part in the match.
    pub fn group(&self, index: usize) -> Option<&'t str> {
        self.groups.get(index)?.clone().map(|range| &self.text[range])
    }
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self> {
        Self::with_flags(source, Flags::default())
    }

    pub fn with_flags(source: &str, flags: Flags) -> Result<Self> {
        let translation = translate(source, flags).map_err(|cause| invalid(source, &cause))?;
        let pattern = Self { source: source.to_owned(), translation, compiled: Default::default() };
        pattern.regex(Anchor::Anywhere, "")?;
        Ok(pattern)
    }

    /// The number of capturing groups, not counting the whole match.
    pub fn group_count(&self) -> usize {
        self.translation.group_count
    }

    /// The named groups, with their numbers.
    pub fn group_names(&self) -> &[(String, usize)] {
        &self.translation.names
    }

    pub fn group_index(&self, name: &str) -> Option<usize> {
        self.translation.names.iter().find(|(known, _)| known == name).map(|(_, index)| *index)
    }

    /// Whether `re.search` finds anything.
    pub fn is_found(&self, text: &str) -> Result<bool> {
        let found = self.regex(Anchor::Anywhere, text)?.search(|regex| regex.is_match(text));
        found.map_err(|cause| self.gave_up(&cause))
    }

    /// `re.search`.
    pub fn search<'t>(&self, text: &'t str) -> Result<Option<Found<'t>>> {
        self.find(Anchor::Anywhere, text, 0)
    }

    /// `re.match`.
    pub fn match_start<'t>(&self, text: &'t str) -> Result<Option<Found<'t>>> {
        self.find(Anchor::Start, text, 0)
    }

    /// `re.fullmatch`.
    pub fn match_whole<'t>(&self, text: &'t str) -> Result<Option<Found<'t>>> {
        self.find(Anchor::Whole, text, 0)
    }

    /// `re.finditer`: unlike Rust's, it also gives an empty match right after a non-empty one.
    pub fn find_all<'t>(&self, text: &'t str) -> impl Iterator<Item = Result<Found<'t>>> {
        let (mut is_first, mut previous) = (true, None);
        std::iter::from_fn(move || {
            let next = match std::mem::take(&mut is_first) {
                true => self.search(text),
                false => self.find_after(&previous.take()?),
            };
            next.inspect(|found| previous.clone_from(found)).transpose()
        })
    }

    /// `re.subn`: the new text and the number of replacements. A `limit` of 0 replaces all.
    pub fn substitute(
        &self,
        text: &str,
        replacement: &str,
        limit: usize,
    ) -> Result<(String, usize)> {
        self.substitute_checked(text, replacement, limit, |length| {
            if length.saturating_sub(text.len()) <= GROWTH_LIMIT {
                return Ok(());
            }
            let limit = GROWTH_LIMIT >> 20;
            Err(PatternError(format!("the replacements would add more than {limit} MiB")))
        })
    }

    /// As [`Pattern::substitute`]. Before each replacement, `admit` sees the length that it leads to.
    pub fn substitute_checked<E: From<PatternError>>(
        &self,
        text: &str,
        replacement: &str,
        limit: usize,
        admit: impl Fn(usize) -> std::result::Result<(), E>,
    ) -> std::result::Result<(String, usize), E> {
        let replacement = Replacement::new(replacement, self)?;
        let (mut out, mut copied, mut count) = (String::new(), 0, 0);
        for found in self.find_all(text).take(if limit == 0 { usize::MAX } else { limit }) {
            let found = found?;
            out.push_str(&text[copied..found.range().start]);
            admit(out.len() + replacement.length(&found))?;
            out.push_str(&replacement.expand(&found));
            copied = found.range().end;
            count += 1;
        }
        out.push_str(&text[copied..]);
        Ok((out, count))
    }

    fn find_after<'t>(&self, previous: &Found<'t>) -> Result<Option<Found<'t>>> {
        let (text, end) = (previous.text, previous.range().end);
        if !previous.range().is_empty() {
            return self.find(Anchor::Anywhere, text, end);
        }
        let Some(character) = text[end..].chars().next() else { return Ok(None) };
        // The engine refuses to build this form of a pattern that can only match nothing.
        if self.regex(Anchor::HereNotEmpty, text).is_ok()
            && let Some(found) = self.find(Anchor::HereNotEmpty, text, end)?
        {
            return Ok(Some(found));
        }
        self.find(Anchor::Anywhere, text, end + character.len_utf8())
    }

    fn find<'t>(&self, anchor: Anchor, text: &'t str, start: usize) -> Result<Option<Found<'t>>> {
        let captures =
            self.regex(anchor, text)?.search(|regex| regex.captures_from_pos(text, start));
        Ok(captures.map_err(|cause| self.gave_up(&cause))?.map(|captures| {
            let groups = (0..=self.group_count()).map(|index| Some(captures.get(index)?.range()));
            Found { text, groups: groups.collect() }
        }))
    }

    fn regex(&self, anchor: Anchor, text: &str) -> Result<&Compiled> {
        let before_newline = text.ends_with('\n') && self.translation.has_dollar();
        let compiled =
            self.compiled[anchor as usize][usize::from(before_newline)].get_or_init(|| {
                let body =
                    self.translation.spelled(if before_newline { r"(?=\n?\z)" } else { r"\z" });
                let source = match anchor {
                    Anchor::Anywhere => body,
                    Anchor::Start => format!(r"\A(?:{body})"),
                    Anchor::Whole => format!(r"\A(?:{body})\z"),
                    Anchor::HereNotEmpty => format!(r"\G(?:{body})"),
                };
                Compiled::new(source, anchor == Anchor::HereNotEmpty)
                    .map_err(|cause| invalid(&self.source, &cause.to_string()))
            });
        compiled.as_ref().map_err(Clone::clone)
    }

    fn gave_up(&self, cause: &fancy_regex::Error) -> PatternError {
        PatternError(format!("the regular expression '{}' is too costly: {cause}", self.source))
    }
}

fn invalid(source: &str, cause: &str) -> PatternError {
    PatternError(format!("invalid regular expression '{source}': {cause}"))
}

/// `re.escape`.
pub fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for character in text.chars() {
        if "()[]{}?*+-|^$\\.&~# \t\n\r\x0b\x0c".contains(character) {
            out.push('\\');
        }
        out.push(character);
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn substitutes_as_python_does() {
        for (pattern, replacement, text, expected) in [
            ("x*", "-", "abxd", "-a-b--d-"),
            ("(.*)", r"<\1>", "ab", "<ab><>"),
            ("|b", "-", "ab", "-a---"),
            ("^", "# ", "a\nb", "# a\nb"),
            ("$", "!", "a\n", "a!\n!"),
            ("(?m)$", "!", "a\nb", "a!\nb!"),
            (r"a\Z", "!", "a\n", "a\n"),
            (r"(?P<x>a)(?P=x)\1", r"\g<x>\g<0>$1", "aaa", "aaaa$1"),
            ("a{,2}b{", "", "aaab{", "a"),
            ("[[a&&~~]", "", "[a&~]", "]"),
            (r"[]\b-]\<\/\ ", "", "]</ x", "x"),
            ("(?x) a [ ] b # note\n c", "", "a bc", ""),
            (r"(?a)\w", "", "é1", "é"),
            (r"(?i)(?<=A)b(?!c)", r"\n\.", "abc aB", "abc a\n\\."),
            (r"(a)|b", r"[\1]", "ab", "[a][]"),
            (r"\101\x42", r"\103", "AB", "C"),
        ] {
            let (got, _) = Pattern::new(pattern).unwrap().substitute(text, replacement, 0).unwrap();
            assert_eq!(got, expected, "{pattern}");
        }
    }

    #[test]
    fn refuses_what_python_refuses() {
        for pattern in ["(", ")", "[a", "*a", r"\p{L}", r"\1", "a(?i)b", "[z-a]", "a**", "\\"] {
            assert!(Pattern::new(pattern).is_err(), "{pattern}");
        }
        for replacement in [r"\2", r"\q", r"\g<y>", "\\"] {
            assert!(Pattern::new("(a)").unwrap().substitute("", replacement, 0).is_err());
        }
    }

    #[test]
    fn random_patterns_never_panic() {
        let pieces: Vec<char> = r"()[]{}?*+|^$\.-,:=!<>P#aixé019 ".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let source: String =
                (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            if let Ok(pattern) = Pattern::new(&source) {
                let (same, _) = pattern.substitute("aé 1\n", r"\g<0>", 0).unwrap();
                assert_eq!(same, "aé 1\n", "{source}");
            }
        }
    }
}
