//! `urlize`, which makes HTML links of the addresses in a text.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::limits;
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, markup, string};

pub const FILTERS: Table = &[("urlize", urlize)];

fn whole(pattern: &str) -> Regex {
    Regex::new(&format!("(?i)^(?:{pattern})$")).expect("the pattern is fixed")
}

static WEB_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    // Spelt out, since a counted repetition of Unicode's `\w` compiles to megabytes.
    let letter = r"[a-z0-9_%\P{ASCII}]";
    let announced = format!(r"(https?://|www\.)([\w%-]+\.)*([a-z]{{2,63}}|xn--{letter}{{2,59}})");
    let bare = format!(r"(({letter}|-){{2,63}}\.)+(com|edu|gov|info|int|mil|net|org)");
    let numeric = r"https?://(\d{1,3}(\.\d{1,3}){3}|\[([0-9a-f]{0,4}:){2}([0-9a-f]{0,4}:?){1,6}\])";
    whole(&format!(r"({announced}|{bare}|{numeric})(:\d{{1,5}})?([/?#].*)?"))
});
static MAIL_ADDRESS: LazyLock<Regex> = LazyLock::new(|| whole(r".+@\w[\w.-]*\.\w+"));
static SCHEME: LazyLock<Regex> = LazyLock::new(|| whole(r"[\w.+-]{2,}:/{0,2}"));

/// As they stand in escaped text.
const BRACKETS: [(&str, &str); 2] = [("(", ")"), ("&lt;", "&gt;")];

struct Style {
    longest_label: Option<usize>,
    attributes: String,
    extra_schemes: Vec<String>,
}

fn urlize(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [longest, nofollow, target, rel, schemes] =
        args.bind(["trim_url_limit", "nofollow", "target", "rel", "extra_schemes"])?;
    let rel = rel.text_or("")?;
    let mut relations: BTreeSet<_> = rel.split_whitespace().chain(["noopener"]).collect();
    relations.extend(nofollow.flag(false)?.then_some("nofollow"));
    let mut attributes =
        format!(" rel=\"{}\"", markup::escape(&Vec::from_iter(relations).join(" "))?);
    if let Some(target) = target.optional_text()?.filter(|it| !it.is_empty()) {
        attributes += &format!(" target=\"{}\"", markup::escape(&target)?);
    }
    let schemes = schemes.get().map(|it| it.to_vec()).transpose()?.unwrap_or_default();
    let style = Style {
        longest_label: longest.get().map(|it| it.int()).transpose()?.map(|it| it.max(0) as usize),
        attributes,
        extra_schemes: schemes.iter().map(checked_scheme).collect::<Outcome<_>>()?,
    };
    let mut out = String::new();
    for piece in value.escaped()?.split_inclusive(char::is_whitespace) {
        limits::step()?;
        let (before, address) = without_punctuation(piece.trim_end());
        let link = style.link(address);
        for part in [before, link.as_deref().unwrap_or(address)] {
            string::append(&mut out, part)?;
        }
        string::append(&mut out, &piece[before.len() + address.len()..])?;
    }
    Ok(out.into())
}

fn checked_scheme(scheme: &Data) -> Outcome<String> {
    let scheme = scheme.text()?;
    if !SCHEME.is_match(scheme) {
        fail!("'{scheme}' is not a valid URI scheme prefix.");
    }
    Ok(scheme.to_string())
}

/// What opens a word, and its core. A bracket that the core opens is closed in it.
fn without_punctuation(word: &str) -> (&str, &str) {
    let mut rest = word;
    while let Some(shorter) = BRACKETS.iter().find_map(|(open, _)| rest.strip_prefix(open)) {
        rest = shorter;
    }
    let mut core = rest;
    while let Some(shorter) = [")", "&gt;", ".", ","].iter().find_map(|it| core.strip_suffix(it)) {
        core = shorter;
    }
    for (open, close) in BRACKETS {
        let opened = core.matches(open).count();
        if opened > core.matches(close).count()
            && let Some((at, _)) = rest[core.len()..].match_indices(close).take(opened).last()
        {
            core = &rest[..core.len() + at + close.len()];
        }
    }
    (&word[..word.len() - rest.len()], core)
}

impl Style {
    fn link(&self, address: &str) -> Option<String> {
        let attributes = &self.attributes;
        if WEB_ADDRESS.is_match(address) {
            let has_scheme = address.starts_with("http://") || address.starts_with("https://");
            let scheme = if has_scheme { "" } else { "https://" };
            let label = match self.longest_label.and_then(|it| address.char_indices().nth(it)) {
                Some((end, _)) => format!("{}...", &address[..end]),
                None => address.to_owned(),
            };
            return Some(format!("<a href=\"{scheme}{address}\"{attributes}>{label}</a>"));
        }
        let may_be_mail = !address.starts_with('@') && !address.starts_with("www.");
        let bare = (may_be_mail && !address.contains(':')).then_some(address);
        let mail = address.strip_prefix("mailto:").or(bare);
        if let Some(mail) = mail.filter(|it| MAIL_ADDRESS.is_match(it)) {
            return Some(format!("<a href=\"mailto:{mail}\">{mail}</a>"));
        }
        let follows = |scheme: &String| address.len() > scheme.len() && address.starts_with(scheme);
        let is_link = self.extra_schemes.iter().any(follows);
        is_link.then(|| format!("<a href=\"{address}\"{attributes}>{address}</a>"))
    }
}
