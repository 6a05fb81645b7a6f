//! Tests that run the real binary.

mod cases;
mod site;
