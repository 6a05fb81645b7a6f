//! The replacement syntax of `re.sub` and `Match.expand`.

use super::translate::octal_escape;
use super::{Found, Pattern, PatternError, Result};
use crate::value::control_character;

#[derive(Debug)]
pub struct Replacement(Vec<Piece>);

#[derive(Debug)]
enum Piece {
    Character(char),
    Group(usize),
}

impl Replacement {
    pub fn new(source: &str, pattern: &Pattern) -> Result<Self> {
        let mut pieces = Vec::new();
        let mut rest = source;
        while let Some(character) = rest.chars().next() {
            rest = &rest[character.len_utf8()..];
            pieces.push(match character {
                '\\' => escaped(&mut rest, pattern).map_err(|why| {
                    PatternError(format!("invalid replacement '{source}': {why}"))
                })?,
                _ => Piece::Character(character),
            });
        }
        Ok(Self(pieces))
    }

    /// Of what [`Replacement::expand`] gives, in bytes.
    pub fn length(&self, found: &Found<'_>) -> usize {
        let length = |piece: &Piece| match piece {
            Piece::Character(character) => character.len_utf8(),
            Piece::Group(index) => found.group(*index).map_or(0, str::len),
        };
        self.0.iter().map(length).sum()
    }

    pub fn expand(&self, found: &Found<'_>) -> String {
        let mut out = String::new();
        for piece in &self.0 {
            match piece {
                Piece::Character(character) => out.push(*character),
                Piece::Group(index) => out.push_str(found.group(*index).unwrap_or_default()),
            }
        }
        out
    }
}

/// Reads what follows a backslash.
fn escaped(rest: &mut &str, pattern: &Pattern) -> std::result::Result<Piece, String> {
    let first = rest.chars().next().ok_or("bad escape (end of pattern)")?;
    if let Some(character) = octal_escape(rest, false) {
        return Ok(Piece::Character(character));
    }
    let name = match first {
        'g' => {
            let inner = rest.strip_prefix("g<").ok_or("missing <")?;
            let (name, after) = inner.split_once('>').ok_or("missing >, unterminated name")?;
            *rest = after;
            name
        }
        '1'..='9' => {
            let (name, after) =
                rest.split_at(rest.bytes().take(2).take_while(u8::is_ascii_digit).count());
            *rest = after;
            name
        }
        _ => {
            return match control_character(first).or((first == '\\').then_some(first)) {
                Some(character) => {
                    *rest = &rest[1..];
                    Ok(Piece::Character(character))
                }
                None if first.is_ascii_alphabetic() => Err(format!("bad escape \\{first}")),
                None => Ok(Piece::Character('\\')),
            };
        }
    };
    match name.parse::<usize>() {
        Ok(index) if index <= pattern.group_count() => Ok(Piece::Group(index)),
        Ok(index) => Err(format!("invalid group reference {index}")),
        Err(_) => pattern
            .group_index(name)
            .map(Piece::Group)
            .ok_or_else(|| format!("unknown group name '{name}'")),
    }
}
