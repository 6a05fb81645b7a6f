//! `range()`.

use super::Data;
use crate::template::error::Outcome;
use crate::template::limits;

#[derive(Clone, Copy)]
pub struct Range {
    start: i128,
    stop: i128,
    step: i128,
    length: u128,
}

impl Range {
    /// `step` is not zero.
    pub fn new(start: i128, stop: i128, step: i128) -> Self {
        let span = if (stop > start) == (step > 0) { stop.abs_diff(start) } else { 0 };
        Self { start, stop, step, length: span.div_ceil(step.unsigned_abs()) }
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

    /// By indices from `first` up to `end`, which are within it or one outside.
    pub fn slice(self, first: i128, end: i128, stride: i128) -> Self {
        let at = |index: i128| self.start.saturating_add(self.step.saturating_mul(index));
        Self::new(at(first), at(end), self.step.saturating_mul(stride))
    }

    pub fn has_same_items(self, other: Self) -> bool {
        self.length == other.length
            && (self.length < 1 || self.start == other.start)
            && (self.length < 2 || self.step == other.step)
    }

    pub fn attribute(self, name: &str) -> Option<Data> {
        let index = ["start", "stop", "step"].iter().position(|known| *known == name)?;
        Some([self.start, self.stop, self.step][index].into())
    }

    pub fn repr(self) -> String {
        match self.step {
            1 => format!("range({}, {})", self.start, self.stop),
            step => format!("range({}, {}, {step})", self.start, self.stop),
        }
    }
}
