//! What an unquoted scalar means in YAML 1.1, as PyYAML reads it.

use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;

use crate::value::Value;

/// The value of an unquoted scalar, or `None` if it is text.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            Some(false.into())
        }
        _ => integer(text).map(Value::Int).or_else(|| float(text).map(Value::Float)),
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    match text.strip_prefix('-') {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    }
}

fn is_digits(text: &str, radix: u32) -> bool {
    text.chars().all(|character| character == '_' || character.is_digit(radix))
}

fn starts_with_digit(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit())
}

fn unsigned(digits: &str, radix: u32) -> Option<i128> {
    is_digits(digits, radix).then(|| i128::from_str_radix(&digits.replace('_', ""), radix).ok())?
}

/// Decimal digits, or `1:30:00` in base 60.
fn sexagesimal(text: &str) -> Option<i128> {
    let mut places = text.split(':');
    let first = unsigned(places.next()?, 10)?;
    places.try_fold(first, |total, place| {
        let valid = place.len() <= 2 && place.bytes().all(|byte| byte.is_ascii_digit());
        let number = place.parse::<i128>().ok().filter(|&number| valid && number < 60)?;
        total.checked_mul(60)?.checked_add(number)
    })
}

pub fn integer(text: &str) -> Option<i128> {
    let (negative, digits) = split_sign(text);
    let number = if !starts_with_digit(digits) {
        return None;
    } else if let Some(binary) = digits.strip_prefix("0b") {
        unsigned(binary, 2)
    } else if let Some(hexadecimal) = digits.strip_prefix("0x") {
        unsigned(hexadecimal, 16)
    } else if digits.starts_with('0') {
        unsigned(digits, 8)
    } else {
        sexagesimal(digits)
    }?;
    Some(if negative { -number } else { number })
}

/// A float needs its dot, and an exponent needs its sign: `1e3` is text.
pub fn float(text: &str) -> Option<f64> {
    let (negative, digits) = split_sign(text);
    let (whole, rest) = digits.split_once('.')?;
    let signed = digits.len() < text.len();
    let number = match (whole, rest) {
        ("", "inf" | "Inf" | "INF") => f64::INFINITY,
        ("", "nan" | "NaN" | "NAN") if !signed => f64::NAN,
        ("", _) if signed || !starts_with_digit(rest) => return None,
        _ if !whole.is_empty() && !starts_with_digit(whole) => return None,
        _ if whole.contains(':') && is_digits(rest, 10) => {
            sexagesimal(whole)? as f64
                + format!("0.{}", rest.replace('_', "")).parse::<f64>().ok()?
        }
        _ => {
            let (fraction, exponent) = rest.split_once(['e', 'E']).unwrap_or((rest, "+0"));
            let valid = is_digits(whole, 10)
                && is_digits(fraction, 10)
                && exponent.starts_with(['+', '-'])
                && !exponent.contains('_');
            valid.then(|| digits.replace('_', "").parse().ok())??
        }
    };
    Some(if negative { -number } else { number })
}

/// A date, perhaps with a time of day, as Python prints it. `None` for anything else.
pub fn timestamp(text: &str) -> Option<String> {
    static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
        let date = r"([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})";
        let time = r"([0-9]{1,2}):([0-9]{2}):([0-9]{2})(?:\.([0-9]*))?";
        let zone = r"(?:[ \t]*(?:(Z)|([-+])([0-9]{1,2})(?::([0-9]{2}))?))?";
        Regex::new(&format!(r"^{date}(?:[Tt]|[ \t]+){time}{zone}$")).expect("a valid pattern")
    });
    if text.as_bytes().get(4) != Some(&b'-') || !starts_with_digit(text) {
        return None;
    }
    let fits = |(at, byte): (usize, u8)| {
        if at == 4 || at == 7 { byte == b'-' } else { byte.is_ascii_digit() }
    };
    if !text.contains(':') {
        return (text.len() == 10 && text.bytes().enumerate().all(fits)).then(|| text.to_owned());
    }
    let parts = TIMESTAMP.captures(text)?;
    let part = |index| parts.get(index).map_or("", |found| found.as_str());
    let [year, month, day, hour, minute, second] = [1, 2, 3, 4, 5, 6].map(part);
    let mut printed = format!("{year}-{month:0>2}-{day:0>2} {hour:0>2}:{minute}:{second}");
    let microseconds = format!("{:0<6.6}", part(7));
    if microseconds != "000000" {
        write!(printed, ".{microseconds}").ok()?;
    }
    if !part(8).is_empty() {
        printed.push_str("+00:00");
    } else if !part(9).is_empty() {
        write!(printed, "{}{:0>2}:{:0>2}", part(9), part(10), part(11)).ok()?;
    }
    Some(printed)
}
