//! Numbers from text, as Python reads them.

/// `int(text, base)`. Base 0 takes the base from a prefix, as source code does.
pub fn parse_int(text: &str, base: u32) -> Option<i128> {
    let text = text.trim().to_ascii_lowercase();
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(&text);
    let prefixed = [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().find_map(|(prefix, radix)| {
        let digits = unsigned.strip_prefix(prefix).filter(|_| base == 0 || base == radix)?;
        Some((digits.strip_prefix('_').unwrap_or(digits), radix))
    });
    let (digits, radix) = prefixed.unwrap_or((unsigned, if base == 0 { 10 } else { base }));
    if !(2..=36).contains(&radix) || digits.starts_with(['-', '+']) {
        return None;
    }
    let number = i128::from_str_radix(&without_underscores(digits)?, radix).ok()?;
    let ambiguous = base == 0 && prefixed.is_none() && digits.starts_with('0') && number != 0;
    (!ambiguous).then_some(if text.starts_with('-') { -number } else { number })
}

/// `float(text)`.
pub fn parse_float(text: &str) -> Option<f64> {
    without_underscores(text.trim())?.parse().ok()
}

/// An underscore may only stand between two digits.
fn without_underscores(text: &str) -> Option<String> {
    let is_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_alphanumeric);
    let bytes = text.as_bytes();
    (text.match_indices('_'))
        .all(|(at, _)| at > 0 && is_digit(bytes.get(at - 1)) && is_digit(bytes.get(at + 1)))
        .then(|| text.replace('_', ""))
}
