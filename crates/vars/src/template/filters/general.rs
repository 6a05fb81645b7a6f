//! Filters for any value: defaults, choices, types and times.

use jiff::tz::TimeZone;

use crate::template::context::Context;
use crate::template::error::{Fault, Outcome, fail};
use crate::template::plugins::Table;
use crate::template::python::{self, Args, Data, DateTime, instant_of};
use crate::template::{Dialect, external};
use crate::value::zone;

pub const FILTERS: Table = &[
    ("default d", default),
    ("mandatory", mandatory),
    ("ternary", ternary),
    ("bool", to_bool),
    ("string", string),
    ("type_debug", type_debug),
    ("attr", attr),
    ("to_datetime", to_datetime),
    ("strftime", strftime),
];

fn default(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [fallback, boolean] = args.bind(["default_value", "boolean"])?;
    let missing = match &value {
        Data::Undefined(fault) => fault.is_undefined(),
        Data::Absent if context.is_legacy() => true,
        _ => boolean.flag(false)? && !value.truth()?,
    };
    Ok(if missing { fallback.or("") } else { value })
}

fn mandatory(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [message] = args.bind(["msg"])?;
    if !matches!(value, Data::Absent) && !value.fault().is_some_and(Fault::is_undefined) {
        return Ok(value);
    }
    match (message.get(), value.fault().and_then(Fault::variable)) {
        (Some(message), _) => fail!("{}", message.show()?),
        (None, Some(name)) if context.is_legacy() => {
            fail!("Mandatory variable '{name}'  not defined.")
        }
        (None, Some(name)) => fail!("Mandatory variable '{name}' not defined."),
        (None, None) => {
            fail!("Mandatory variable not defined: {}", value.unexpected("a value").message())
        }
    }
}

fn ternary(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [yes, no, none] = args.bind(["true_val", "false_val", "none_val"])?;
    let (yes, no) = (yes.required()?, no.required()?);
    Ok(match none.get() {
        Some(none) if value.is_none() => none,
        _ if value.truth()? => yes,
        _ => no,
    })
}

fn to_bool(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    Ok(match &value {
        Data::None if context.is_legacy() => Data::None,
        Data::Str(text) => {
            ["yes", "on", "1", "true"].iter().any(|it| text.eq_ignore_ascii_case(it)).into()
        }
        _ => (value.as_float() == Some(1.0)).into(),
    })
}

fn type_debug(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none().map(|()| value.class_name(context).into())
}

fn string(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    args.none()?;
    if value.is_markup() && !context.is_legacy() {
        Ok(value)
    } else {
        value.show().map(Data::verbatim)
    }
}

fn attr(context: &Context, value: Data, args: Args) -> Outcome<Data> {
    let name = args.single("name")?.show()?;
    let message = format!("'{} object' has no attribute '{name}'", value.type_name());
    let missing = || Data::Undefined(Fault::undefined_name(name.clone(), message));
    Ok(value.own_attribute(&name, context).unwrap_or_else(missing))
}

fn to_datetime(_: &Context, value: Data, args: Args) -> Outcome<Data> {
    let [format] = args.bind(["format"])?;
    Ok(DateTime::parse(value.text()?, &format.text_or("%Y-%m-%d %H:%M:%S")?)?.into())
}

fn strftime(context: &Context, format: Data, args: Args) -> Outcome<Data> {
    let [second, utc] = args.bind(["second", "utc"])?;
    let instant = match second.get() {
        None => external::now(context)?,
        Some(given) => match given.read_float().map(instant_of) {
            Some(Ok(instant)) => instant,
            _ => fail!("Invalid value for epoch value ({})", given.show()?),
        },
    };
    let utc = utc.flag(false)?;
    if context.templar().dialect() >= Dialect::V221 {
        let time = if utc { DateTime::aware_utc(instant) } else { DateTime::local(instant) };
        return Ok(time.format(format.text()?)?.into());
    }
    let zone = if utc { TimeZone::posix("GMT0").map_err(Fault::new)? } else { zone::local() };
    Ok(python::strftime(format.text()?, &instant.to_zoned_datetime(zone))?.into())
}
