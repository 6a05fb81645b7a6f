//! muster runs Ansible playbooks from one binary. The command line is the product; this library
//! exposes only the entry points of its two programs. `docs/architecture.md` has the map.

// The agent shares its modules and values with the controller, and uses only part of them. The
// controller's build, which has all the code, still finds what is dead.
#![cfg_attr(not(feature = "controller"), allow(dead_code, unused_imports))]

mod agent;
mod catalog;
mod http;
mod kube;
mod module;
mod protocol;
mod spool;
mod sys;
mod value;
mod yaml;

#[cfg(feature = "controller")]
mod action;
#[cfg(feature = "controller")]
mod bridge;
#[cfg(feature = "controller")]
mod bundle;
#[cfg(feature = "controller")]
mod check;
#[cfg(feature = "controller")]
mod cli;
#[cfg(feature = "controller")]
mod config;
#[cfg(feature = "controller")]
mod diagnostic;
#[cfg(feature = "controller")]
mod engine;
#[cfg(feature = "controller")]
mod event;
#[cfg(feature = "controller")]
mod hosts;
#[cfg(feature = "controller")]
mod inventory;
#[cfg(feature = "controller")]
mod journal;
#[cfg(feature = "controller")]
mod loader;
#[cfg(feature = "controller")]
mod output;
#[cfg(feature = "controller")]
mod playbook;
#[cfg(feature = "controller")]
mod reference;
#[cfg(feature = "controller")]
mod report;
#[cfg(feature = "controller")]
mod template;
#[cfg(feature = "controller")]
mod transport;
#[cfg(feature = "controller")]
mod vars;
#[cfg(feature = "controller")]
mod vault;

#[doc(hidden)]
pub use agent::main as agent_main;
#[cfg(feature = "controller")]
#[doc(hidden)]
pub use cli::main as controller_main;
