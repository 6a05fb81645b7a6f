//! Real packets between pods, with no image that a cluster lacks.
//!
//! Each node gets a pod of its runtime's own pause image. That image has no shell, so the agent
//! enters the pod's network namespace and sends the packets from there. What cannot be tried, or
//! may have been stopped by a network policy, is a warning and never a failure.

mod dns;
pub mod image;
pub mod pods;
pub mod traffic;

use std::net::IpAddr;

use serde::{Deserialize, Serialize};

/// In the environment of a probe's process, with the pod's uid.
const MARK: &str = "MUSTER_PROBE";

/// A pod that runs.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    node: String,
    uid: String,
    addresses: Vec<IpAddr>,
}
