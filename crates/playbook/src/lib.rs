//! Playbooks as validated models, the controller's half of each task, and the journal of a run.

pub mod action;
pub mod journal;
pub mod playbook;

use muster_base::{diagnostic, protocol, spool, sys, value, yaml};
use muster_bundle as bundle;
use muster_modules as module;
use muster_transport::{event, transport};
use muster_vars::{bridge, config, hosts, loader, template, vars, vault};
