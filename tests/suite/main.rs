//! Tests that run the real binary.

mod bridge;
mod cases;
mod inventory;
mod kubernetes;
mod loading;
mod running;
mod connections;
mod site;
mod vault;
