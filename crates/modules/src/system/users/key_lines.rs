//! The lines of an `authorized_keys` file.

use std::fmt;

#[derive(Clone, Debug)]
pub struct Key {
    pub options: Vec<String>,
    kind: String,
    blob: String,
    pub comment: String,
}

/// Splits at separators that are outside double quotes.
fn split_unquoted(text: &str, is_separator: fn(char) -> bool) -> Vec<&str> {
    let (mut is_quoted, mut is_escaped) = (false, false);
    let parts = text.split(|character| {
        is_quoted ^= character == '"' && !is_escaped;
        is_escaped = character == '\\';
        !is_quoted && is_separator(character)
    });
    parts.filter(|part| !part.is_empty()).collect()
}

pub fn parse_options(text: &str) -> Vec<String> {
    split_unquoted(text.trim(), |character| character == ',')
        .into_iter()
        .map(str::to_owned)
        .collect()
}

impl Key {
    pub fn parse(line: &str) -> Option<Self> {
        const KINDS: [&str; 5] = ["ssh-", "ecdsa-sha2-", "sk-", "rsa-sha2-", "webauthn-sk-"];
        let words = split_unquoted(line, char::is_whitespace);
        let place =
            words.iter().position(|word| KINDS.iter().any(|kind| word.starts_with(kind)))?;
        let [kind, blob, comment @ ..] = &words[place..] else { return None };
        if words[0].starts_with('#') {
            return None;
        }
        Some(Self {
            options: parse_options(&words[..place].join(" ")),
            kind: (*kind).to_owned(),
            blob: (*blob).to_owned(),
            comment: comment.join(" "),
        })
    }

    fn is_same_key(&self, line: &str) -> bool {
        Self::parse(line).is_some_and(|other| other.blob == self.blob)
    }

    /// The order of the options does not count.
    fn is_as_written(&self, line: &str) -> bool {
        let sorted =
            |key: &Self| key.options.iter().cloned().collect::<std::collections::BTreeSet<_>>();
        Self::parse(line).is_some_and(|other| {
            (&other.kind, &other.comment, sorted(&other))
                == (&self.kind, &self.comment, sorted(self))
        })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.options.is_empty() { "" } else { " " };
        write!(out, "{}{gap}{} {} {}", self.options.join(","), self.kind, self.blob, self.comment)
    }
}

/// The file's new text, if it must change. A key whose options or comment change moves to the end.
pub fn edited(text: &str, keys: &[Key], is_wanted: bool, exclusive: bool) -> Option<String> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    for key in keys {
        let is_settled = lines
            .iter()
            .rfind(|line| key.is_same_key(line))
            .is_some_and(|line| key.is_as_written(line));
        if !is_wanted || !is_settled {
            lines.retain(|line| !key.is_same_key(line));
            if is_wanted {
                lines.push(key.to_string());
            }
        }
    }
    if is_wanted && exclusive {
        lines.retain(|line| keys.iter().any(|key| key.is_same_key(line)));
    }
    if lines.iter().eq(text.lines()) {
        return None;
    }
    Some(lines.iter().flat_map(|line| [line, "\n"]).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_matched_by_their_blob() {
        let key =
            [Key::parse(r#"no-pty,command="echo ssh-rsa x, \"y\"" ssh-ed25519 AAA ann at home"#)
                .unwrap()];
        assert_eq!(key[0].options.len(), 2);
        let line = format!("{}\n", key[0]);
        let reordered = r#"command="echo ssh-rsa x, \"y\"",no-pty ssh-ed25519  AAA ann at home"#;
        for (text, is_wanted, exclusive, expected) in [
            ("ssh-rsa BBB", true, false, Some(format!("ssh-rsa BBB\n{line}"))),
            ("ssh-ed25519 AAA\r\n# note\r\n", true, false, Some(format!("# note\n{line}"))),
            ("# ssh-ed25519 AAA\n", false, false, None),
            (reordered, true, true, None),
            ("# note\nssh-rsa BBB\n", true, true, Some(line.clone())),
            (
                "ssh-ed25519 AAA\nssh-rsa BBB\nssh-ed25519 AAA again\n",
                false,
                true,
                Some("ssh-rsa BBB\n".into()),
            ),
        ] {
            assert_eq!(edited(text, &key, is_wanted, exclusive), expected, "{text}");
        }
        assert!(Key::parse("ssh-rsa").is_none());
    }
}
