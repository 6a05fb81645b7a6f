//! Tests that run the real binary.

mod bridge;
mod bundle;
mod cases;
mod cluster_roles;
mod connections;
mod files;
mod inventory;
mod kubernetes;
mod loading;
mod reports;
mod resuming;
mod running;
mod site;
mod snapshots;
mod terminal;
mod vault;
