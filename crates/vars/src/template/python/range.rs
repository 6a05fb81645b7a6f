//! `range()`, which is a list wherever one fits in memory.

use super::{Data, Object};
use crate::template::error::Outcome;
use crate::template::limits;

#[derive(Clone, Copy)]
pub struct Range {
    start: i128,
    step: i128,
    length: u128,
}

impl Range {
    /// `step` is not zero.
    pub fn new(start: i128, stop: i128, step: i128) -> Self {
        let span = if (stop > start) == (step > 0) { stop.abs_diff(start) } else { 0 };
        Self { start, step, length: span.div_ceil(step.unsigned_abs()) }
    }

    pub fn len(self) -> u128 {
        self.length
    }

    /// `index` is below the length.
    pub fn at(self, index: u128) -> Data {
        Data::Int(self.start.wrapping_add(self.step.wrapping_mul(index.cast_signed())))
    }

    /// By an index that may count from the end.
    pub fn get(self, index: i128) -> Option<Data> {
        let index = u128::try_from(index).ok().or_else(|| self.length.checked_add_signed(index))?;
        if index < self.length { Some(self.at(index)) } else { None }
    }

    pub fn contains(self, number: i128) -> bool {
        let (distance, stride) = (number.abs_diff(self.start), self.step.unsigned_abs());
        let is_ahead = distance == 0 || (number > self.start) == (self.step > 0);
        is_ahead && distance % stride == 0 && distance / stride < self.length
    }

    pub fn items(self) -> Outcome<Vec<Data>> {
        let length = limits::check_items(self.length)?;
        Ok((0..length).map(|index| self.at(index as u128)).collect())
    }

    /// One that is too long for a list can still be measured, searched and drawn from.
    pub fn into_data(self) -> Outcome<Data> {
        if limits::has_room_for_items(self.length) {
            Ok(self.items()?.into())
        } else {
            Ok(Object::Range(self).into())
        }
    }
}
