//! Text made fit to show: short enough, without passwords, and without control characters.

use std::borrow::Cow;
use std::fmt::Display;

use crate::value::bytes;

/// At most `most` items, and then how many more there are, as in `a, b and 7 more`.
pub fn abridged(
    items: impl IntoIterator<Item = impl Display>,
    most: usize,
    separator: &str,
    before_count: &str,
) -> String {
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(most).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(separator),
        more => format!("{}{before_count}{more} more", shown.join(separator)),
    }
}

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

/// The text with its control characters spelt out, except newlines and tabs. As in Ansible, a
/// `?` stands for each run of bytes that are not UTF-8.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_hazard = |character: char| character.is_control() && !matches!(character, '\n' | '\t');
    if !text.contains(is_hazard) && !bytes::has_strays(text) {
        return text.into();
    }
    let mut shown = String::with_capacity(text.len() + 8);
    let mut in_strays = false;
    for character in text.replace("\r\n", "\n").chars() {
        let follows_stray = std::mem::replace(&mut in_strays, bytes::is_stray(character));
        match is_hazard(character) {
            _ if in_strays => shown += if follows_stray { "" } else { "?" },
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
    fn a_list_is_cut_only_past_its_limit() {
        assert_eq!(abridged(["a", "b"], 2, ", ", " and "), "a, b");
        assert_eq!(abridged(["a", "b", "c"], 2, ", ", " and "), "a, b and 1 more");
    }

    #[test]
    fn a_run_of_stray_bytes_is_shown_as_one_mark() {
        assert_eq!(printable(&bytes::to_text(b"a\xfe\xedb\xff")), "a?b?");
    }

    #[test]
    fn only_passwords_are_starred() {
        let text = "from http://me:p@ss@a.test:81/x:y@z, ssh://git@b.test:22 and ftp://c:d@e";
        let shown =
            "from http://me:********@a.test:81/x:y@z, ssh://git@b.test:22 and ftp://c:********@e";
        assert_eq!(without_passwords(text), shown);
    }
}
