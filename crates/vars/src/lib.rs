//! From the user's files to the value of a variable: settings, vaults, the inventory, Jinja, and
//! Python's plugins.

pub mod bridge;
pub mod config;
pub mod hosts;
pub mod inventory;
pub mod loader;
pub mod template;
pub mod vars;
pub mod vault;

use muster_base::{diagnostic, http, sys, value, yaml};
use muster_modules as module;
