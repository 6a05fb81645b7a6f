//! The directives of `strftime` and `strptime`.

use jiff::ZonedDateTime;
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};

use crate::template::error::{Fault, Outcome};

/// Replaces the directives for which `replacement` has an answer.
pub fn respell(format: &str, replacement: impl Fn(char) -> Option<String>) -> String {
    let (mut out, mut characters) = (String::new(), format.chars());
    while let Some(character) = characters.next() {
        match (character == '%').then(|| characters.next()).flatten() {
            Some(letter) => out += &replacement(letter).unwrap_or_else(|| format!("%{letter}")),
            None => out.push(character),
        }
    }
    out
}

/// Python's `%z` also reads `Z` and `+01:00`, and its `%Z` reads a name for UTC.
pub fn for_parser(format: &str, text: &str) -> (String, String) {
    let text = match text.strip_suffix('Z').filter(|_| format.ends_with("%z")) {
        Some(rest) => format!("{rest}+0000"),
        None => text.to_owned(),
    };
    let has_colon = text.rsplit(['+', '-']).next().is_some_and(|zone| zone.get(2..3) == Some(":"));
    let format = respell(format, |letter| match letter {
        'z' if has_colon => Some("%:z".into()),
        'Z' => Some(if text.contains("GMT") { "GMT" } else { "UTC" }.into()),
        _ => None,
    });
    (format, text)
}

/// The C library's `strftime`, in the C locale.
pub fn strftime(format: &str, time: &ZonedDateTime) -> Outcome<String> {
    let format = respell(format, |letter| match letter {
        'f' | 'N' | 'Q' => Some(format!("%%{letter}")),
        's' => Some(time.timestamp().as_microsecond().div_euclid(1_000_000).to_string()),
        _ => None,
    });
    let config = Config::new().custom(PosixCustom::new()).lenient(true);
    BrokenDownTime::from(time).to_string_with_config(&config, format).map_err(Fault::new)
}
