//! Integers beyond 128 bits, such as a digest that is read as a number.

use num_bigint::BigInt;
use num_integer::Integer;
use num_traits::{FromPrimitive, ToPrimitive, Zero};

use super::{Args, Data, Object, Operator, check_size};
use crate::template::error::{Outcome, fail};

/// About the 4,300 digits beyond which Python refuses to print an integer or to read one.
const MOST_BITS: u64 = 14_284;

impl Data {
    pub fn large(number: BigInt) -> Outcome<Self> {
        check_bits(number.bits())?;
        Ok(number.to_i128().map_or_else(|| Object::LargeInt(number).into(), Self::Int))
    }

    /// An integer of any size.
    pub fn as_large(&self) -> Option<BigInt> {
        match self.object() {
            Some(Object::LargeInt(number)) => Some(number.clone()),
            _ => self.as_int().map(BigInt::from),
        }
    }

    pub fn is_large(&self) -> bool {
        matches!(self.object(), Some(Object::LargeInt(_)))
    }
}

fn check_bits(bits: u64) -> Outcome<()> {
    if bits > MOST_BITS {
        fail!("the integer is too large: it has more than 4300 digits");
    }
    Ok(())
}

/// `int(text, base)`, for text that is too long for [`super::parse_int`].
pub fn parse(text: &str, base: u32) -> Option<Outcome<Data>> {
    let text = text.trim();
    let hexadecimal = text.strip_prefix("0x").filter(|_| [0, 16].contains(&base));
    let (digits, base) = hexadecimal.map_or((text, base), |digits| (digits, 16));
    if !(2..=36).contains(&base) || !(25..=MOST_BITS as usize).contains(&digits.len()) {
        return None;
    }
    BigInt::parse_bytes(digits.as_bytes(), base).map(Data::large)
}

/// `int(number)`.
pub fn from_float(number: f64) -> Outcome<Data> {
    let Some(whole) = BigInt::from_f64(number) else {
        fail!("cannot convert float {number} to integer")
    };
    Data::large(whole)
}

/// `None` if the result is no integer.
pub fn arithmetic(operator: Operator, left: &BigInt, right: &BigInt) -> Option<Outcome<Data>> {
    Some(Data::large(match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left * right,
        Operator::FloorDivide if !right.is_zero() => left.div_floor(right),
        Operator::Remainder if !right.is_zero() => left.mod_floor(right),
        Operator::Power => {
            let power = right.to_u32()?;
            let least_bits = left.bits().saturating_sub(1).saturating_mul(power.into());
            return Some(check_bits(least_bits).and_then(|()| Data::large(left.pow(power))));
        }
        _ => return None,
    }))
}

fn is_big_endian(order: super::Param) -> Outcome<bool> {
    match order.text_or("big")?.as_str() {
        order @ ("big" | "little") => Ok(order == "big"),
        _ => fail!("byteorder must be either 'little' or 'big'"),
    }
}

/// The methods of `int`.
pub fn call(number: &BigInt, name: &str, args: Args) -> Outcome<Data> {
    match name {
        "bit_length" => return Ok(Data::Int(number.bits().into())),
        "bit_count" => return Ok(Data::Int(number.magnitude().count_ones().into())),
        "to_bytes" => return to_bytes(number, args),
        "from_bytes" => {
            let [content, order] = args.bind(["bytes", "byteorder"])?;
            let byte =
                |item: &Data| u8::try_from(item.int()?).map_err(|_| item.unexpected("a byte"));
            let mut content =
                content.required()?.items()?.iter().map(byte).collect::<Outcome<Vec<_>>>()?;
            if !is_big_endian(order)? {
                content.reverse();
            }
            return Data::large(BigInt::from_bytes_be(num_bigint::Sign::Plus, &content));
        }
        _ => {}
    }
    let other = args.single("value")?;
    let other = other.as_large().ok_or_else(|| other.unexpected("an integer"))?;
    Data::large(match (name, other.to_u64()) {
        ("__and__", _) => number & other,
        ("__or__", _) => number | other,
        ("__xor__", _) => number ^ other,
        (_, None) => fail!("the shift count is negative or too large"),
        ("__rshift__", Some(shift)) => number >> shift.min(MOST_BITS),
        (_, Some(shift)) => check_bits(shift).map(|()| number << shift)?,
    })
}

fn to_bytes(number: &BigInt, args: Args) -> Outcome<Data> {
    let [length, order] = args.bind(["length", "byteorder"])?;
    let length = check_size(length.int(1)?.unsigned_abs())?;
    let Some(number) = number.to_biguint() else { fail!("can't convert negative int to unsigned") };
    if number.bits() > 8 * length as u64 {
        fail!("int too big to convert");
    }
    let mut content = number.to_bytes_le();
    content.resize(length, 0);
    if is_big_endian(order)? {
        content.reverse();
    }
    Ok(Data::bytes(content))
}
