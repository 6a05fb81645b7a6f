//! `timedelta`, and arithmetic on times.

use jiff::SignedDuration;

use super::{Data, Object, Operator, float_to_int};
use crate::template::error::{Fault, Outcome};

pub const MICROSECONDS_A_DAY: i128 = 86_400_000_000;

pub fn attribute(delta: SignedDuration, name: &str) -> Option<Data> {
    let within_day = delta.as_micros().rem_euclid(MICROSECONDS_A_DAY);
    Some(Data::Int(match name {
        "days" => delta.as_micros().div_euclid(MICROSECONDS_A_DAY),
        "seconds" => within_day / 1_000_000,
        "microseconds" => within_day % 1_000_000,
        _ => return None,
    }))
}

pub fn show(delta: SignedDuration) -> String {
    let total = delta.as_micros();
    let (days, within_day) =
        (total.div_euclid(MICROSECONDS_A_DAY), total.rem_euclid(MICROSECONDS_A_DAY));
    let (seconds, fraction) = (within_day / 1_000_000, within_day % 1_000_000);
    let days = match days {
        0 => String::new(),
        1 | -1 => format!("{days} day, "),
        _ => format!("{days} days, "),
    };
    let fraction = if fraction == 0 { String::new() } else { format!(".{fraction:06}") };
    format!("{days}{}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

pub fn repr(delta: SignedDuration) -> String {
    let field = |name| {
        let number = attribute(delta, name)?.as_int().filter(|number| *number != 0)?;
        Some(format!("{name}={number}"))
    };
    let fields: Vec<_> =
        ["days", "seconds", "microseconds"].into_iter().filter_map(field).collect();
    format!(
        "datetime.timedelta({})",
        if fields.is_empty() { "0".into() } else { fields.join(", ") }
    )
}

/// `None` if the operator does not apply to these two.
pub fn arithmetic(operator: Operator, left: &Data, right: &Data) -> Option<Outcome<Data>> {
    use Object::{DateTime as Time, TimeDelta as Delta};
    use Operator::{Add, Divide, FloorDivide, Multiply, Remainder, Subtract};
    let length = |delta: &SignedDuration| Data::Int(delta.as_micros());
    let microseconds = match (operator, left.object(), right.object()) {
        (Subtract, Some(Time(late)), Some(Time(early))) => {
            return Some(Ok(Delta(late.since(early)?).into()));
        }
        (Subtract, Some(Time(time)), Some(Delta(by))) => {
            return Some(time.moved(*by, true));
        }
        (Add, Some(Time(time)), Some(Delta(by))) | (Add, Some(Delta(by)), Some(Time(time))) => {
            return Some(time.moved(*by, false));
        }
        (Divide | FloorDivide, Some(Delta(left)), Some(Delta(right))) => {
            return Some(operator.apply(&length(left), &length(right)));
        }
        (Add | Subtract | Remainder, Some(Delta(left)), Some(Delta(right))) => {
            operator.apply(&length(left), &length(right))
        }
        (Multiply | Divide | FloorDivide, Some(Delta(delta)), None) => {
            operator.apply(&length(delta), right)
        }
        (Multiply, None, Some(Delta(delta))) => operator.apply(left, &length(delta)),
        _ => return None,
    };
    Some(microseconds.and_then(|number| {
        let whole =
            number.as_int().map_or_else(|| float_to_int(number.float()?.round_ties_even()), Ok)?;
        let whole = i64::try_from(whole).map_err(|_| Fault::new("the time span is too long"))?;
        Ok(Delta(SignedDuration::from_micros(whole)).into())
    }))
}
