//! Tests that run the real binary.

mod cases;
mod loading;
mod running;
mod site;
