//! Judgement: pure functions from what was observed to what must be done, or must not.

pub mod dns;
pub mod drain;
mod finding;
#[cfg(test)]
mod fixtures;
pub mod health;
pub mod install;
pub mod upgrade;

pub use finding::{Finding, enforce};
