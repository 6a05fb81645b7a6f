//! Reaching a node and running jobs there, and the events by which a run tells of them.

pub mod event;
pub mod transport;

use muster_base::{diagnostic, protocol, sys, value};
use muster_modules as module;
