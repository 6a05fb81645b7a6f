//! Python's `random.Random`, so that a seed gives the numbers that it gives in Ansible.

use rand_mt::Mt;
use sha2::{Digest, Sha512};

use super::Data;
use crate::template::context::Context;
use crate::template::error::{Outcome, fail};
use crate::template::external;

pub struct Random(Mt);

impl Random {
    /// With no seed, the numbers are unpredictable.
    pub fn new(context: &Context, seed: Option<&Data>) -> Outcome<Self> {
        let big_endian = match seed {
            None => external::entropy(context, 32)?,
            Some(Data::Str(text)) => [text.as_bytes(), &Sha512::digest(text.as_bytes())].concat(),
            Some(Data::Float(number)) => float_hash(*number).to_be_bytes().into(),
            Some(other) => other.int()?.unsigned_abs().to_be_bytes().into(),
        };
        let word = |bytes: &[u8]| bytes.iter().fold(0, |word, byte| word << 8 | u32::from(*byte));
        let mut key: Vec<u32> = big_endian.rchunks(4).map(word).collect();
        while key.len() > 1 && key.last() == Some(&0) {
            key.pop();
        }
        Ok(Self(Mt::new_with_key(key)))
    }

    /// A number from 0 up to `bound`, which is not included.
    pub fn below(&mut self, bound: u128) -> Outcome<u128> {
        if bound == 0 {
            fail!("cannot choose from an empty range or sequence");
        }
        let bits = 128 - bound.leading_zeros();
        loop {
            let words = (0..bits).step_by(32).map(|low| {
                u128::from(self.0.next_u32() >> 32_u32.saturating_sub(bits - low)) << low
            });
            let number = words.sum();
            if number < bound {
                return Ok(number);
            }
        }
    }

    pub fn choose<'a, T>(&mut self, items: &'a [T]) -> Outcome<&'a T> {
        Ok(&items[self.below(items.len() as u128)? as usize])
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) -> Outcome<()> {
        for index in (1..items.len()).rev() {
            items.swap(index, self.below(index as u128 + 1)? as usize);
        }
        Ok(())
    }
}

/// Python's `hash` of a float, as the unsigned word that seeds the generator.
fn float_hash(number: f64) -> u64 {
    const MODULUS: u128 = (1 << 61) - 1;
    let bits = number.to_bits();
    let (exponent, fraction) = ((bits >> 52 & 0x7ff) as i32, bits & ((1 << 52) - 1));
    let mantissa = if exponent == 0 { fraction << 1 } else { fraction | 1 << 52 };
    let size = ((u128::from(mantissa) << (exponent - 1075).rem_euclid(61)) % MODULUS) as i64;
    let hash = if number < 0.0 { -size } else { size };
    (if hash == -1 { -2 } else { hash }).cast_unsigned()
}
