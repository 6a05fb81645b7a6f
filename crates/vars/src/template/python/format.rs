//! `%` formatting and `str.format`.

use num_bigint::{BigInt, Sign};

use super::string::{Align, append, pad};
use super::{Args, Data, Object, check_size, large};
use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail, nested};

/// How to write one value. Both syntaxes come down to this.
#[derive(Default)]
struct Spec {
    fill: Option<char>,
    align: Option<char>,
    sign: Option<char>,
    alternate: bool,
    zero: bool,
    width: usize,
    grouping: Option<char>,
    precision: Option<usize>,
    kind: Option<char>,
    least_digits: usize,
}

struct Cursor<'a>(&'a str);

impl Cursor<'_> {
    fn one_of(&mut self, choices: &str) -> Option<char> {
        let first = self.0.chars().next().filter(|first| choices.contains(*first))?;
        self.0 = &self.0[first.len_utf8()..];
        Some(first)
    }

    fn number(&mut self) -> Outcome<usize> {
        let (digits, rest) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        self.0 = rest;
        if digits.is_empty() { Ok(0) } else { check_size(digits.parse().unwrap_or(u128::MAX)) }
    }
}

/// `template % values`.
pub fn percent(template: &str, values: &Data) -> Outcome<String> {
    let mut queue = match values {
        several if several.is_tuple() => several.to_vec()?,
        single => vec![single.clone()],
    }
    .into_iter();
    let mut next =
        || queue.next().ok_or_else(|| Fault::new("not enough arguments for format string"));
    let (mut out, mut cursor) = (String::new(), Cursor(template));
    while let Some((before, after)) = cursor.0.split_once('%') {
        out.push_str(before);
        cursor.0 = after;
        if let Some(mark) = cursor.one_of("%") {
            out.push(mark);
            continue;
        }
        let mut named = None;
        if let Some((name, rest)) = after.strip_prefix('(').and_then(|inner| inner.split_once(')'))
        {
            cursor.0 = rest;
            let missing = || Fault::new(format!("the format needs the key '{name}'"));
            named = Some(values.dict()?.field(name).ok_or_else(missing)?);
        }
        let spec = percent_spec(&mut cursor, &mut next)?;
        append(&mut out, &percent_value(&named.map_or_else(&mut next, Ok)?, spec)?)?;
    }
    if next().is_ok() && !values.is_mutable() {
        fail!("not all arguments converted during string formatting");
    }
    Ok(out + cursor.0)
}

fn percent_spec(cursor: &mut Cursor<'_>, next: &mut dyn FnMut() -> Outcome<Data>) -> Outcome<Spec> {
    let mut spec = Spec::default();
    while let Some(flag) = cursor.one_of("-+ #0") {
        match flag {
            '-' => spec.align = Some('<'),
            '#' => spec.alternate = true,
            '0' => spec.zero = true,
            _ => spec.sign = spec.sign.max(Some(flag)),
        }
    }
    let mut amount = |cursor: &mut Cursor<'_>| match cursor.one_of("*") {
        Some(_) => next()?.int(),
        None => Ok(cursor.number()? as i128),
    };
    let width = amount(cursor)?;
    spec.width = check_size(width.unsigned_abs())?;
    if width < 0 && spec.align.is_none() {
        spec.align = Some('<');
    }
    spec.zero &= spec.align.is_none();
    if cursor.one_of(".").is_some() {
        spec.precision = Some(check_size(amount(cursor)?.max(0).unsigned_abs())?);
    }
    cursor.one_of("hlL");
    spec.kind = cursor.one_of("sradiuoxXeEfFgGc");
    if spec.kind.is_none() {
        fail!("unsupported or incomplete format at '%{}'", cursor.0);
    }
    Ok(spec)
}

fn percent_value(value: &Data, mut spec: Spec) -> Outcome<String> {
    let text = match (spec.kind.unwrap_or('s'), value) {
        ('s', _) | ('c', Data::Str(_)) => value.show()?.to_string(),
        ('r' | 'a', _) => value.repr()?,
        (kind @ ('d' | 'i' | 'u' | 'o' | 'x' | 'X' | 'c'), _) => {
            let decimal = "diu".contains(kind);
            let number = match value {
                Data::Float(number) if decimal => large::from_float(*number)?.as_large(),
                _ => value.as_large(),
            };
            let number = number.ok_or_else(|| value.unexpected("an integer"))?;
            spec.kind = Some(if decimal { 'd' } else { kind });
            spec.least_digits = spec.precision.take().unwrap_or(0);
            return integer(&number, &spec);
        }
        _ => return float(value.float()?, &spec),
    };
    Ok(string(&text, &Spec { align: spec.align.or(Some('>')), zero: false, ..spec }))
}

/// `template.format(...)`.
pub fn braces(context: &Context, template: &str, args: &Args) -> Outcome<String> {
    expand(context, template, args, &mut 0)
}

fn expand(
    context: &Context,
    template: &str,
    args: &Args,
    automatic: &mut usize,
) -> Outcome<String> {
    let (mut out, mut rest) = (String::new(), template);
    while let Some(at) = rest.find(['{', '}']) {
        out.push_str(&rest[..at]);
        let (mark, after) = rest[at..].split_at(1);
        if let Some(after) = after.strip_prefix(mark) {
            out.push_str(mark);
            rest = after;
            continue;
        }
        let mut depth = 1;
        let closes = |character| {
            depth += i32::from(character == '{') - i32::from(character == '}');
            depth == 0
        };
        let Some(end) = after.find(closes).filter(|_| mark == "{") else {
            fail!("Single '{mark}' encountered in format string");
        };
        let (field, spec) = after[..end].split_once(':').unwrap_or((&after[..end], ""));
        let (field, conversion) = field.split_once('!').unwrap_or((field, ""));
        let value = field_value(context, field, args, automatic)?;
        let value = match conversion {
            "" => value,
            "s" => value.show()?.into(),
            "r" | "a" => value.repr()?.into(),
            _ => fail!("Unknown conversion specifier {conversion}"),
        };
        append(&mut out, &with_spec(&value, &nested(|| expand(context, spec, args, automatic))?)?)?;
        rest = &after[end + 1..];
    }
    Ok(out + rest)
}

fn field_value(
    context: &Context,
    field: &str,
    args: &Args,
    automatic: &mut usize,
) -> Outcome<Data> {
    let (name, mut path) = field.split_at(field.find(['.', '[']).unwrap_or(field.len()));
    let index = if name.is_empty() {
        Some(std::mem::replace(automatic, *automatic + 1))
    } else {
        name.parse().ok()
    };
    let found = match index {
        Some(index) => args.positional.get(index),
        None => {
            args.keyword.iter().find(|(known, _)| known.as_str() == name).map(|(_, value)| value)
        }
    };
    let Some(mut value) = found.cloned() else { fail!("no argument for the field '{{{field}}}'") };
    while !path.is_empty() {
        if let Some((key, rest)) = path.strip_prefix('[').and_then(|inner| inner.split_once(']')) {
            value = value.item(&key.parse().map_or_else(|_| key.into(), Data::Int), context)?;
            path = rest;
        } else if let Some(inner) = path.strip_prefix('.') {
            let (name, rest) = inner.split_at(inner.find(['.', '[']).unwrap_or(inner.len()));
            value = value.attribute(&name.into(), context)?;
            path = rest;
        } else {
            fail!("invalid field '{{{field}}}'");
        }
    }
    Ok(value)
}

/// Python's `format(value, spec)`.
pub fn with_spec(value: &Data, source: &str) -> Outcome<String> {
    if source.is_empty() {
        return Ok(value.show()?.to_string());
    }
    if let Some(Object::DateTime(time)) = value.object() {
        return time.format(source);
    }
    let mut cursor = Cursor(source);
    let mut spec = Spec::default();
    if source.chars().nth(1).is_some_and(|second| "<>=^".contains(second)) {
        spec.fill = cursor.one_of(source);
    }
    spec.align = cursor.one_of("<>=^");
    spec.sign = cursor.one_of("+- ").filter(|sign| *sign != '-');
    spec.alternate = cursor.one_of("#").is_some();
    spec.zero = cursor.one_of("0").is_some();
    spec.width = cursor.number()?;
    spec.grouping = cursor.one_of(",_");
    spec.precision = cursor.one_of(".").map(|_| cursor.number()).transpose()?;
    spec.kind = cursor.one_of("sbcdoxXneEfFgG%");
    match (value, value.as_large(), spec.kind) {
        _ if !cursor.0.is_empty() => fail!("Invalid format specifier '{source}'"),
        (Data::Str(text), _, None | Some('s')) if spec.sign.or(spec.grouping).is_none() => {
            Ok(string(text, &spec))
        }
        (_, Some(number), None | Some('b' | 'c' | 'd' | 'o' | 'x' | 'X' | 'n')) => {
            integer(&number, &spec)
        }
        (_, _, None | Some('e' | 'E' | 'f' | 'F' | 'g' | 'G' | 'n' | '%')) => {
            float(value.float()?, &spec)
        }
        _ => fail!("Unknown format code '{source}' for object of type '{}'", value.type_name()),
    }
}

fn string(text: &str, spec: &Spec) -> String {
    aligned(&text.chars().take(spec.precision.unwrap_or(usize::MAX)).collect::<String>(), spec, '<')
}

fn aligned(text: &str, spec: &Spec, default: char) -> String {
    let align = match spec.align.unwrap_or(default) {
        '<' => Align::Left,
        '^' => Align::Centre,
        _ => Align::Right,
    };
    pad(text, spec.width, spec.fill.unwrap_or(if spec.zero { '0' } else { ' ' }), align)
}

fn integer(number: &BigInt, spec: &Spec) -> Outcome<String> {
    let size = number.magnitude();
    let (prefix, digits) = match spec.kind {
        _ if spec.precision.is_some() => fail!("Precision not allowed in integer format specifier"),
        Some('b') => ("0b", format!("{size:b}")),
        Some('o') => ("0o", format!("{size:o}")),
        Some('x') => ("0x", format!("{size:x}")),
        Some('X') => ("0X", format!("{size:X}")),
        Some('c') => match u32::try_from(number).ok().and_then(char::from_u32) {
            Some(character) => return Ok(aligned(&character.to_string(), spec, '>')),
            None => fail!("{number} is not a character's code"),
        },
        _ => ("", size.to_string()),
    };
    let digits = pad(&digits, spec.least_digits, '0', Align::Right);
    let group = if prefix.is_empty() { 3 } else { 4 };
    Ok(signed(
        number.sign() == Sign::Minus,
        if spec.alternate { prefix } else { "" },
        &digits,
        group,
        "",
        spec,
    ))
}

/// Rust's formatting refuses a precision above this.
const PRECISION_LIMIT: usize = 60_000;

fn float(number: f64, spec: &Spec) -> Outcome<String> {
    let (size, precision) = (number.abs(), spec.precision.unwrap_or(6));
    if precision > PRECISION_LIMIT {
        fail!("precision too big");
    }
    let text = match spec.kind.map(|kind| kind.to_ascii_lowercase()) {
        _ if !size.is_finite() => Data::Float(size).repr()?,
        Some('f') if precision == 0 && spec.alternate => format!("{size:.0}."),
        Some('f') => format!("{size:.precision$}"),
        Some('%') => format!("{:.precision$}%", size * 100.0),
        Some('e') => {
            let (digits, power) = scientific(size, precision);
            format!("{digits}e{power:+03}")
        }
        None if spec.precision.is_none() => Data::Float(size).repr()?,
        kind => general(size, precision.max(1), spec.alternate, kind.is_none()),
    };
    let text = if spec.kind.is_some_and(char::is_uppercase) { text.to_uppercase() } else { text };
    let (whole, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    Ok(signed(number.is_sign_negative() && !number.is_nan(), "", whole, 3, rest, spec))
}

fn scientific(size: f64, precision: usize) -> (String, i32) {
    let text = format!("{size:.precision$e}");
    let (digits, power) = text.split_once('e').unwrap_or((&text, "0"));
    (digits.to_owned(), power.parse().unwrap_or_default())
}

/// `g`. With no letter at all, a whole number keeps its `.0`, and so turns scientific a digit early.
fn general(size: f64, significant: usize, keep_zeros: bool, keep_point: bool) -> String {
    let trimmed = |digits: String| {
        if digits.contains('.') && !keep_zeros {
            digits.trim_end_matches('0').trim_end_matches('.').to_owned()
        } else {
            digits
        }
    };
    let (digits, power) = scientific(size, significant - 1);
    if power < -4 || power >= significant as i32 - i32::from(keep_point) {
        return format!("{}e{power:+03}", trimmed(digits));
    }
    let fixed = trimmed(format!("{size:.*}", (significant as i32 - 1 - power) as usize));
    if keep_point && !fixed.contains('.') { fixed + ".0" } else { fixed }
}

fn signed(
    negative: bool,
    prefix: &str,
    digits: &str,
    group: usize,
    rest: &str,
    spec: &Spec,
) -> String {
    let sign = if negative { Some('-') } else { spec.sign };
    let lead: String = sign.into_iter().chain(prefix.chars()).collect();
    let inside = spec.align == Some('=') || spec.zero && spec.align.is_none();
    let fill = spec.fill.unwrap_or(if spec.zero { '0' } else { ' ' });
    let room = if inside { spec.width.saturating_sub(lead.len() + rest.len()) } else { 0 };
    let (mut backwards, mut source, mut count) = (Vec::new(), digits.chars().rev().peekable(), 0);
    while source.peek().is_some() || fill == '0' && backwards.len() < room {
        backwards.extend(spec.grouping.filter(|_| count > 0 && count % group == 0));
        backwards.push(source.next().unwrap_or('0'));
        count += 1;
    }
    let whole = pad(&backwards.into_iter().rev().collect::<String>(), room, fill, Align::Right);
    aligned(&format!("{lead}{whole}{rest}"), spec, '>')
}
