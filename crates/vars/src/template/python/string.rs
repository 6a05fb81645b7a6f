//! Operations on text that both methods and filters use.

use std::borrow::Borrow;

use crate::template::error::{Outcome, fail};
use crate::template::limits;

pub fn is_space(character: char) -> bool {
    character.is_whitespace() || ('\x1c'..='\x1f').contains(&character)
}

/// Adds to a text that a template decides the length of.
pub fn append(text: &mut String, more: &str) -> Outcome<()> {
    limits::check_size(text.len() as u128 + more.len() as u128)?;
    text.push_str(more);
    Ok(())
}

pub fn join(
    parts: impl IntoIterator<Item = Outcome<impl Borrow<str>>>,
    separator: &str,
) -> Outcome<String> {
    let mut text = String::new();
    for (index, part) in parts.into_iter().enumerate() {
        append(&mut text, if index == 0 { "" } else { separator })?;
        append(&mut text, part?.borrow())?;
    }
    Ok(text)
}

/// Asks for room for a text in which each byte of the characters to escape takes up to `width`.
pub fn check_escaped(text: &str, width: usize, is_escaped: impl Fn(char) -> bool) -> Outcome<()> {
    let escaped: usize = text.matches(is_escaped).map(str::len).sum();
    limits::check_size((text.len() + escaped * (width - 1)) as u128).map(drop)
}

/// `strip`, on the chosen ends.
pub fn strip<'a>(text: &'a str, characters: Option<&str>, left: bool, right: bool) -> &'a str {
    let goes =
        |it: char| characters.map_or_else(|| is_space(it), |characters| characters.contains(it));
    let text = if left { text.trim_start_matches(goes) } else { text };
    if right { text.trim_end_matches(goes) } else { text }
}

/// `split`. A negative limit is none.
pub fn split<'a>(text: &'a str, separator: Option<&str>, limit: i128) -> Outcome<Vec<&'a str>> {
    let pieces = piece_count(limit);
    let mut parts = Vec::new();
    match separator {
        Some("") => fail!("empty separator"),
        Some(separator) => {
            for part in text.splitn(pieces, separator) {
                limits::step()?;
                parts.push(part);
            }
        }
        None => {
            let mut rest = text.trim_start_matches(is_space);
            while !rest.is_empty() {
                let divided = rest.split_once(is_space).filter(|_| parts.len() + 1 < pieces);
                let (part, after) = divided.unwrap_or((rest, ""));
                limits::step()?;
                parts.push(part);
                rest = after.trim_start_matches(is_space);
            }
        }
    }
    Ok(parts)
}

pub fn rsplit(text: &str, separator: Option<&str>, limit: i128) -> Outcome<Vec<String>> {
    let reversed = |text: &str| text.chars().rev().collect::<String>();
    let backwards = reversed(text);
    let parts = split(&backwards, separator.map(reversed).as_deref(), limit)?;
    parts.into_iter().rev().map(|part| limits::step().map(|()| reversed(part))).collect()
}

fn piece_count(limit: i128) -> usize {
    usize::try_from(limit).map_or(usize::MAX, |limit| limit.saturating_add(1))
}

/// A negative count replaces all.
pub fn replace(text: &str, old: &str, new: &str, count: i128) -> Outcome<String> {
    let count = text.matches(old).take(usize::try_from(count).unwrap_or(usize::MAX)).count();
    limits::check_size(
        (text.len() - count * old.len()) as u128 + count as u128 * new.len() as u128,
    )?;
    Ok(text.replacen(old, new, count))
}

pub fn capitalize(text: &str) -> String {
    let mut characters = text.chars();
    let first: String = characters.next().into_iter().flat_map(char::to_uppercase).collect();
    first + &characters.as_str().to_lowercase()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Align {
    Left,
    Right,
    /// Odd padding goes on the right.
    Centre,
}

pub fn pad(text: &str, width: usize, fill: char, align: Align) -> String {
    let missing = width.saturating_sub(text.chars().count());
    let left = match align {
        Align::Left => 0,
        Align::Right => missing,
        Align::Centre => missing / 2,
    };
    let filling = |count| std::iter::repeat_n(fill, count);
    filling(left).chain(text.chars()).chain(filling(missing - left)).collect()
}

/// `str.center`, which puts odd padding on the left if the width is odd.
pub fn center(text: &str, width: usize, fill: char) -> String {
    let length = text.chars().count();
    let missing = width.saturating_sub(length);
    let left = missing / 2 + (missing & width & 1);
    pad(&pad(text, length + left, fill, Align::Right), width, fill, Align::Left)
}
