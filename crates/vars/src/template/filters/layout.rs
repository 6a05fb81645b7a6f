//! Filters that break text into lines: `wordwrap` and `pprint`.

use std::collections::VecDeque;

use crate::template::context::Context;
use crate::template::error::{Outcome, fail, nested};
use crate::template::limits;
use crate::template::plugins::Table;
use crate::template::python::{Args, Data, Dict, check_items, sort_by_keys, string};
use crate::value::{lines_with_ends, split_lines};

pub const FILTERS: Table = &[("wordwrap", word_wrap), ("pprint", pretty_print)];

fn length(text: &str) -> usize {
    text.chars().count()
}

fn word_wrap(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [width, break_words, separator, hyphens] =
        args.bind(["width", "break_long_words", "wrapstring", "break_on_hyphens"])?;
    let (width, separator) = (width.size(79)?, separator.text_or("\n")?);
    let (break_words, hyphens) = (break_words.flag(true)?, hyphens.flag(true)?);
    if width == 0 {
        fail!("invalid width: it must be above 0");
    }
    let wrapped = |line: &str| {
        // At worst, each character is a chunk and then a line.
        check_items(3 * line.len() as u128)?;
        let lines = wrap(chunks(line, hyphens), width, break_words, hyphens)?;
        string::join(lines.into_iter().map(Ok), &separator)
    };
    Ok(string::join(split_lines(value.text()?).map(wrapped), &separator)?.into())
}

/// Words and the spaces between them. A compound word may also break after its hyphens.
fn chunks(text: &str, hyphens: bool) -> VecDeque<Vec<char>> {
    let characters: Vec<char> = text.chars().collect();
    let at = |index: usize, offset: isize| {
        characters.get(index.wrapping_add_signed(offset)).copied().unwrap_or(' ')
    };
    let is_letter = |it: char| it.is_alphabetic() || it == '_';
    let has_letters = |index, side: isize| {
        is_letter(at(index, side))
            && (is_letter(at(index, 2 * side))
                || at(index, 2 * side) == '-' && is_letter(at(index, 3 * side)))
    };
    let (mut chunks, mut start) = (VecDeque::new(), 0);
    for (index, character) in characters.iter().enumerate() {
        let compound =
            hyphens && *character == '-' && has_letters(index, -1) && has_letters(index, 1);
        let turns = character.is_ascii_whitespace() != at(index, 1).is_ascii_whitespace();
        if compound || turns || index + 1 == characters.len() {
            chunks.push_back(characters[std::mem::replace(&mut start, index + 1)..=index].to_vec());
        }
    }
    chunks
}

fn wrap(
    mut chunks: VecDeque<Vec<char>>,
    width: usize,
    break_words: bool,
    hyphens: bool,
) -> Outcome<Vec<String>> {
    let is_blank = |chunk: &mut Vec<char>| chunk.iter().all(|it| it.is_whitespace());
    let mut lines = Vec::new();
    while !chunks.is_empty() {
        limits::scan(chunks[0].len())?;
        chunks.pop_front_if(|chunk| !lines.is_empty() && is_blank(chunk));
        let (mut line, mut room) = (Vec::new(), width);
        while let Some(chunk) = chunks.pop_front_if(|chunk| chunk.len() <= room) {
            room -= chunk.len();
            line.push(chunk);
        }
        if let Some(long) = chunks.front_mut().filter(|chunk| chunk.len() > width) {
            let hyphen = long[..room].iter().rposition(|it| hyphens && *it == '-');
            let hyphen = hyphen.filter(|at| long[..*at].iter().any(|it| *it != '-'));
            if break_words {
                line.push(long.drain(..hyphen.map_or(room, |at| at + 1)).collect());
            } else if line.is_empty() {
                line.extend(chunks.pop_front());
            }
        }
        line.pop_if(is_blank);
        if !line.is_empty() {
            lines.push(line.concat().into_iter().collect::<String>());
        }
    }
    Ok(lines)
}

const PAGE_WIDTH: usize = 80;

fn pretty_print(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    // Since 2.19 these have classes of Ansible's own, which Python does not look into.
    if !context.is_legacy() && matches!(value, Data::List(_) | Data::Dict(_)) {
        return value.repr().map(Data::from);
    }
    Ok(pretty(&with_sorted_keys(&value)?, 0, 0, true)?.into())
}

fn with_sorted_keys(value: &Data) -> Outcome<Data> {
    nested(|| match value {
        Data::List(items) => items.items().iter().map(with_sorted_keys).collect(),
        Data::Tuple(items) => {
            Ok(Data::tuple(items.iter().map(with_sorted_keys).collect::<Outcome<_>>()?))
        }
        Data::Dict(dict) => {
            let sorted = Dict::default();
            for (key, value) in sort_by_keys(dict.pairs(), false).unwrap_or_else(|_| dict.pairs()) {
                sorted.insert(&key, with_sorted_keys(&value)?)?;
            }
            Ok(sorted.into())
        }
        other => Ok(other.clone()),
    })
}

/// `value` starts in column `indent`, and `after` characters follow it on its last line.
fn pretty(value: &Data, indent: usize, after: usize, outermost: bool) -> Outcome<String> {
    let flat = value.repr()?;
    let (members, open, close): (Vec<(String, Data)>, _, _) = match value {
        _ if length(&flat) + indent + after <= PAGE_WIDTH => return Ok(flat),
        Data::Str(text) => return long_string(text, indent, after, outermost),
        Data::Dict(dict) => {
            let labelled =
                dict.pairs().into_iter().map(|(key, value)| Ok((key.repr()? + ": ", value)));
            (labelled.collect::<Outcome<_>>()?, '{', "}")
        }
        Data::List(_) | Data::Tuple(_) => {
            let members = value.to_vec()?.into_iter().map(|item| (String::new(), item)).collect();
            match value {
                Data::Tuple(items) => (members, '(', if items.len() == 1 { ",)" } else { ")" }),
                _ => (members, '[', "]"),
            }
        }
        _ => return Ok(flat),
    };
    let line = |(index, (label, member)): (usize, &(String, Data))| {
        let after = if index + 1 == members.len() { after + close.len() } else { 1 };
        Ok(format!(
            "{label}{}",
            nested(|| pretty(member, indent + 1 + length(label), after, false))?
        ))
    };
    let separator = format!(",\n{}", " ".repeat(indent + 1));
    Ok(format!("{open}{}{close}", string::join(members.iter().enumerate().map(line), &separator)?))
}

/// Adjacent string literals, broken at newlines and then between words.
fn long_string(text: &str, indent: usize, after: usize, outermost: bool) -> Outcome<String> {
    let (indent, after) = (indent + usize::from(outermost), after + usize::from(outermost));
    let (mut pieces, mut consumed) = (Vec::new(), 0);
    for line in lines_with_ends(text) {
        let (mut piece, mut rest) = (String::new(), line);
        while !rest.is_empty() {
            let remainder = rest
                .trim_start_matches(|it| !string::is_space(it))
                .trim_start_matches(string::is_space);
            let word = &rest[..rest.len() - remainder.len()];
            consumed += word.len();
            let needed = length(&Data::from(format!("{piece}{word}")).repr()?)
                + if consumed == text.len() { after } else { 0 };
            if needed + indent > PAGE_WIDTH && !piece.is_empty() {
                pieces.push(Data::from(std::mem::take(&mut piece)).repr()?);
            }
            piece += word;
            rest = remainder;
        }
        pieces.push(Data::from(piece).repr()?);
    }
    let joined = string::join(
        pieces.iter().map(|it| Ok(it.as_str())),
        &format!("\n{}", " ".repeat(indent)),
    )?;
    Ok(match pieces.len() {
        0 => "''".into(),
        2.. if outermost => format!("({joined})"),
        _ => joined,
    })
}
