//! Arithmetic, and what the same operators do to text and lists.

use super::{Data, check_items, check_size, format, large, markup, set, timedelta};
use crate::template::error::{Fault, Outcome, fail};
use crate::template::limits;

#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    Concatenate,
}

impl Operator {
    /// In Python's module `operator`.
    fn python_name(self) -> Option<&'static str> {
        Some(match self {
            Self::Add => "add",
            Self::Subtract => "sub",
            Self::Multiply => "mul",
            Self::Divide => "truediv",
            Self::FloorDivide => "floordiv",
            Self::Remainder => "mod",
            Self::Power => "pow",
            Self::Concatenate => return None,
        })
    }

    pub fn apply(self, left: &Data, right: &Data) -> Outcome<Data> {
        limits::step()?;
        if let Some(fault) = left.fault().or(right.fault()) {
            return Err(fault.clone());
        }
        if let Some((object, name)) = left.foreign().or(right.foreign()).zip(self.python_name()) {
            return object.apply(name, &[left, right]);
        }
        match (self, left, right) {
            (Self::Add, Data::Str(_), Data::Str(_)) if left.is_markup() || right.is_markup() => {
                let joined = Self::Add
                    .apply(&left.escaped()?.as_str().into(), &right.escaped()?.as_str().into())?;
                Ok(Data::markup(joined.show()?))
            }
            (Self::Concatenate, ..) | (Self::Add, Data::Str(_), Data::Str(_)) => {
                let (left, right) = (left.show()?, right.show()?);
                check_size((left.len() + right.len()) as u128)?;
                Ok([&*left, &*right].concat().into())
            }
            (Self::Add, ..)
                if matches!((left, right), (Data::List(_), Data::List(_)))
                    || left.is_tuple() && right.is_tuple() =>
            {
                check_items((left.length()? + right.length()?) as u128)?;
                Ok(match (left, right) {
                    (Data::List(few), Data::List(many)) if few.len() < many.len() => {
                        many.between(&few.items(), &[]).into()
                    }
                    (Data::List(list), _) => list.followed_by(&right.items()?).into(),
                    _ => Data::tuple([left.items()?.as_slice(), &right.items()?].concat()),
                })
            }
            (Self::Remainder, Data::Str(template), _) if left.is_markup() => Ok(Data::markup(
                format::percent(template, &markup::inserted_all(template, right)?)?,
            )),
            (Self::Remainder, Data::Str(template), _) => {
                Ok(format::percent(template, right)?.into())
            }
            (Self::Multiply, Data::Str(_) | Data::List(_) | Data::Tuple(_), _) => {
                repeat(left, right)
            }
            (Self::Multiply, _, Data::Str(_) | Data::List(_) | Data::Tuple(_)) => {
                repeat(right, left)
            }
            _ => match (left.as_int().zip(right.as_int()), left.as_float().zip(right.as_float())) {
                (Some((left, right)), _) => self.on_integers(left, right),
                (_, Some((near_left, near_right))) => (left.as_large().zip(right.as_large()))
                    .and_then(|(left, right)| large::arithmetic(self, &left, &right))
                    .unwrap_or_else(|| self.on_floats(near_left, near_right)),
                _ => self.on_objects(left, right).unwrap_or_else(|| Err(self.refuse(left, right))),
            },
        }
    }

    /// `None` if the operator does not apply to these two.
    fn on_objects(self, left: &Data, right: &Data) -> Option<Outcome<Data>> {
        let repeated = |bytes: &[u8], times: &Data| {
            let total =
                check_size(times.int()?.max(0).unsigned_abs().saturating_mul(bytes.len() as u128))?;
            Ok(Data::bytes(bytes.repeat(total / bytes.len().max(1))))
        };
        match (self, left.as_bytes(), right.as_bytes()) {
            (Self::Add, Some(left), Some(right)) => Some(
                check_size((left.len() + right.len()) as u128)
                    .map(|_| Data::bytes([left, right].concat())),
            ),
            (Self::Multiply, Some(bytes), None) => Some(repeated(bytes, right)),
            (Self::Multiply, None, Some(bytes)) => Some(repeated(bytes, left)),
            (Self::Subtract, ..) if left.is_set_like() || right.is_set_like() => {
                set::subtract(left, right)
            }
            _ => timedelta::arithmetic(self, left, right),
        }
    }

    fn refuse(self, left: &Data, right: &Data) -> Fault {
        let symbol = ["+", "-", "*", "/", "//", "%", "**", "~"][self as usize];
        let (first, second) = (left.type_name(), right.type_name());
        Fault::new(if self == Self::Add && (left.is_sequence() || left.as_str().is_some()) {
            format!("can only concatenate {first} (not \"{second}\") to {first}")
        } else {
            format!("unsupported operand type(s) for {symbol}: '{first}' and '{second}'")
        })
    }

    fn on_integers(self, left: i128, right: i128) -> Outcome<Data> {
        let rounds_down =
            || left.checked_rem(right).is_some_and(|rest| rest != 0 && (rest < 0) != (right < 0));
        let result = match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::FloorDivide | Self::Remainder if right == 0 => {
                fail!("integer division or modulo by zero")
            }
            Self::FloorDivide => left.checked_div(right).map(|it| it - i128::from(rounds_down())),
            Self::Remainder => {
                left.checked_rem(right).map(|it| if rounds_down() { it + right } else { it })
            }
            Self::Power if right >= 0 => {
                u32::try_from(right).ok().and_then(|it| left.checked_pow(it))
            }
            _ => return self.on_floats(left as f64, right as f64),
        };
        let exact = || large::arithmetic(self, &left.into(), &right.into());
        result.map(|it| Ok(Data::Int(it))).or_else(exact).unwrap_or_else(|| Err(too_large()))
    }

    fn on_floats(self, left: f64, right: f64) -> Outcome<Data> {
        let remainder = || match left % right {
            0.0 => 0.0_f64.copysign(right),
            rest if (rest < 0.0) != (right < 0.0) => rest + right,
            rest => rest,
        };
        Ok(Data::Float(match self {
            Self::Add | Self::Concatenate => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Power => match left.powf(right) {
                result if !result.is_finite() && left.is_finite() && right.is_finite() => {
                    fail!("{left} to the power of {right} is not a finite real number")
                }
                result => result,
            },
            _ if right == 0.0 => fail!("division by zero"),
            Self::Divide => left / right,
            Self::FloorDivide => ((left - remainder()) / right).round(),
            Self::Remainder => remainder(),
        }))
    }
}

impl Data {
    pub fn negative(&self) -> Outcome<Self> {
        match self {
            Self::Float(number) => Ok(Self::Float(-number)),
            Self::Object(object) if matches!(**object, super::Object::TimeDelta(_)) => {
                Operator::Multiply.apply(self, &Self::Int(-1))
            }
            _ if self.as_large().is_some() => Operator::Subtract.apply(&Self::Int(0), self),
            _ => Err(self.unexpected("a number")),
        }
    }
}

pub fn too_large() -> Fault {
    Fault::new("the integer is too large")
}

fn like(sequence: &Data, items: Vec<Data>) -> Data {
    if sequence.is_tuple() { Data::tuple(items) } else { items.into() }
}

fn repeat(sequence: &Data, times: &Data) -> Outcome<Data> {
    let Some(times) = times.as_int() else {
        fail!("can't multiply sequence by non-int of type '{}'", times.type_name());
    };
    let times = times.max(0).unsigned_abs();
    if let Data::Str(text) = sequence {
        let total = check_size(times.saturating_mul(text.len() as u128))?;
        return Ok(Data::from(text.repeat(total / text.len().max(1))).in_class_of(text));
    }
    let items = sequence.items()?;
    let total = check_items(times.saturating_mul(items.len() as u128))?;
    Ok(like(sequence, (0..total).map(|index| items[index % items.len()].clone()).collect()))
}

/// `int(number)`.
pub fn float_to_int(number: f64) -> Outcome<i128> {
    if !number.is_finite() {
        fail!("cannot convert float {number} to integer");
    }
    if number.abs() >= i128::MAX as f64 { Err(too_large()) } else { Ok(number as i128) }
}
