//! The commands, and all that they print.

mod check;
mod cli;
mod output;
mod reference;
mod report;

pub use cli::main;

use muster_agent as agent;
use muster_base::{diagnostic, protocol, sys, value, yaml};
use muster_bundle as bundle;
use muster_engine as engine;
use muster_kube as kube;
use muster_modules as module;
use muster_playbook::{action, journal, playbook};
use muster_transport::{event, transport};
use muster_vars::{bridge, config, inventory, loader, template, vars, vault};
