//! Text made safe to show: without passwords, and without control characters.

use std::borrow::Cow;

/// The text, with stars for the password of each URL in it.
pub fn without_passwords(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        shown += "://";
        let end = piece.find(|it: char| "/?#\"".contains(it) || it.is_whitespace());
        let login = piece[..end.unwrap_or(piece.len())].rsplit_once('@');
        match login.and_then(|(login, _)| Some((login.split_once(':')?.0, login.len()))) {
            Some((user, length)) => shown.extend([user, ":********", &piece[length..]]),
            None => shown += piece,
        }
    }
    shown
}

/// The text with its control characters spelt out, except newlines and tabs.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_hazard = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    if !text.contains(is_hazard) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    for character in text.replace("\r\n", "\n").chars() {
        match is_hazard(character) {
            true => shown += &format!("\\u{:04x}", u32::from(character)),
            false => shown.push(character),
        }
    }
    shown.into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_passwords_are_starred() {
        let text = "from http://me:p@ss@a.test:81/x:y@z, ssh://git@b.test:22 and ftp://c:d@e";
        let shown =
            "from http://me:********@a.test:81/x:y@z, ssh://git@b.test:22 and ftp://c:********@e";
        assert_eq!(without_passwords(text), shown);
    }
}
