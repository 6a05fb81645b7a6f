//! Tests that run the real binary.

mod architecture;
mod bridge;
mod bundle;
mod cases;
mod cluster_roles;
mod concurrency;
mod connections;
mod files;
mod inventory;
mod kubernetes;
mod limits;
mod listing;
mod loading;
mod maintenance_roles;
mod released_roles;
mod reports;
mod requests;
mod resuming;
mod role_copies;
mod running;
mod scripted_cluster;
mod secrets;
mod site;
mod snapshots;
mod terminal;
mod vault;
