//! Filters for numbers and sizes.

use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::plugins::Table;
use crate::template::python::{
    Args, Data, Operator, Random, Range, float_to_int, large, parse_float, parse_int,
};

pub const FILTERS: Table = &[
    ("int", int),
    ("float", float),
    ("abs", abs),
    ("round", round),
    ("log", log),
    ("pow", pow),
    ("root", root),
    ("random", random),
    ("filesizeformat", file_size),
    ("human_readable", human_readable),
    ("human_to_bytes", human_to_bytes),
];

fn int(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [default, base] = args.bind(["default", "base"])?;
    let base = u32::try_from(base.int(10)?).unwrap_or(1);
    if value.is_large() {
        return Ok(value);
    }
    if let Some(Ok(number)) = value.foreign().map(|object| object.convert("int")) {
        return Ok(number);
    }
    let exact = value.as_int().or_else(|| parse_int(value.as_str()?, base));
    if let Some(number) =
        value.as_str().filter(|_| exact.is_none()).and_then(|it| large::parse(it, base))
    {
        return number;
    }
    Ok(match (exact, value.read_float().filter(|number| number.is_finite())) {
        (Some(number), _) => number.into(),
        (None, Some(number)) => large::from_float(number)?,
        (None, None) => default.or(0),
    })
}

fn float(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [default] = args.bind(["default"])?;
    Ok(value.read_float().map_or_else(|| default.or(0.0), Data::Float))
}

fn abs(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    let negative = value.negative()?;
    if value.is_less(&negative)? { Ok(negative) } else { negative.negative() }
}

fn round(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [precision, method] = args.bind(["precision", "method"])?;
    let (precision, number) = (precision.int(0)?.clamp(-300, 300) as i32, value.float()?);
    let scale = 10_f64.powi(precision);
    let to_tens = || {
        let unit = 10_f64.powi(-precision);
        (number / unit).round_ties_even() * unit
    };
    Ok(match (method.text_or("common")?.as_str(), value.as_int()) {
        ("ceil", _) => ((number * scale).ceil() / scale + 0.0).into(),
        ("floor", _) => ((number * scale).floor() / scale + 0.0).into(),
        ("common", Some(whole)) if precision >= 0 => whole.into(),
        ("common", Some(_)) => float_to_int(to_tens())?.into(),
        ("common", None) if precision < 0 => to_tens().into(),
        // Printing rounds the exact binary value, as Python does.
        ("common", None) => parse_float(&format!("{number:.*}", precision as usize)).into(),
        _ => fail!("method must be common, ceil or floor"),
    })
}

fn real(number: f64) -> Outcome<Data> {
    if number.is_finite() { Ok(number.into()) } else { fail!("math domain error") }
}

fn operand(value: &Data, function: &str) -> Outcome<f64> {
    value.as_float().ok_or_else(|| Fault::new(format!("{function}() can only be used on numbers")))
}

fn log(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [base] = args.bind(["base"])?;
    let (number, base) = (operand(&value, "log")?, operand(&base.or(std::f64::consts::E), "log")?);
    real(if base == 10.0 { number.log10() } else { number.ln() / base.ln() })
}

fn pow(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    real(operand(&value, "pow")?.powf(operand(&args.single("y")?, "pow")?))
}

fn root(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [base] = args.bind(["base"])?;
    let number = operand(&value, "root")?;
    let base = operand(&base.or(2).read_float().into(), "root")?;
    real(if base == 2.0 { number.sqrt() } else { number.powf(1.0 / base) })
}

fn random(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [start, step, seed] = args.bind(["start", "step", "seed"])?;
    let (start, step) = (start.int(0)?, step.int(0)?);
    let mut random = Random::new(context, seed.get().as_ref())?;
    if let Some(range) = value.range()
        && start == 0
        && step == 0
    {
        return Ok(range.at(random.below(range.len())?));
    }
    let Some(end) = value.as_int() else {
        let items = value
            .items()
            .map_err(|_| Fault::new("random can only be used on sequences and integers"))?;
        if start != 0 || step != 0 {
            fail!("start and step can only be used with integer values");
        }
        return random.choose(&items).cloned();
    };
    let range = Range::new(start, end, if step == 0 { 1 } else { step });
    Ok(range.at(random.below(range.len())?))
}

const PREFIXES: &str = "KMGTPEZY";

fn file_size(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [binary] = args.bind(["binary"])?;
    let (size, binary) =
        (value.read_float().ok_or_else(|| value.unexpected("a number"))?, binary.flag(false)?);
    let base: f64 = if binary { 1024.0 } else { 1000.0 };
    if size < base {
        return Ok(if size == 1.0 {
            "1 Byte".into()
        } else {
            format!("{} Bytes", size as i128).into()
        });
    }
    let power = (1..8).find(|power| size < base.powi(power + 1)).unwrap_or(8);
    let prefix = &PREFIXES[power as usize - 1..][..1];
    let unit =
        if binary { format!("{prefix}iB") } else { format!("{}B", prefix.replace('K', "k")) };
    Ok(format!("{:.1} {unit}", base * size / base.powi(power + 1)).into())
}

fn human_readable(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [bits, unit] = args.bind(["isbits", "unit"])?;
    let size = value.float().map_err(|it| {
        Fault::new(format!("human_readable() failed on bad input: {}", it.message()))
    })?;
    let word = if bits.flag(false)? { "bits" } else { "Bytes" };
    let unit = unit.optional_text()?.map(|unit| unit.to_uppercase());
    let fits = |power: &usize| match &unit {
        Some(unit) => *unit == PREFIXES[power - 1..*power],
        None => size >= 1024_f64.powi(*power as i32),
    };
    Ok(match (1..=8).rev().find(fits) {
        Some(power) => {
            format!(
                "{:.2} {}{}",
                size / 1024_f64.powi(power as i32),
                &PREFIXES[power - 1..power],
                &word[..1]
            )
        }
        None => format!("{size:.2} {word}"),
    }
    .into())
}

fn human_to_bytes(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    const WORDS: [&str; 9] = ["", "kilo", "mega", "giga", "tera", "peta", "exa", "zetta", "yotta"];
    let [default_unit, bits] = args.bind(["default_unit", "isbits"])?;
    let text = value.show()?;
    let unreadable =
        || Fault::new(format!("human_to_bytes() can't interpret following string: {text}"));
    let (digits, unit) = text
        .split_at(text.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(text.len()));
    let number = parse_float(digits).filter(|_| !digits.ends_with('.')).ok_or_else(unreadable)?;
    let default_unit = default_unit.text_or("B")?;
    let unit = if unit.trim().is_empty() { default_unit.as_ref() } else { unit.trim() };
    let letter = unit.chars().next().unwrap_or('B').to_ascii_uppercase();
    let power = "BKMGTPEZY".find(letter).ok_or_else(unreadable)?;
    let (symbol, word) = if bits.flag(false)? { ('b', "bit") } else { ('B', "byte") };
    let spelled = unit.to_lowercase() == format!("{}{word}", WORDS[power]);
    if unit.len() > 1 && !spelled && (power == 0 || unit != format!("{letter}{symbol}")) {
        return Err(unreadable());
    }
    let bytes = Operator::Multiply.apply(&number.into(), &Data::Int(1 << (10 * power)))?;
    Ok(float_to_int(bytes.float()?.round_ties_even())?.into())
}
