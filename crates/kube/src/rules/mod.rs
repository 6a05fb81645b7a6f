//! The rules of preflight and planning: pure functions from what was observed to findings, and to
//! the work that is left. `catalogue` lists every finding, and `preflight` runs an upgrade's rules.

pub mod catalogue;
pub mod certificates;
pub mod coredns;
pub mod dns;
pub mod drain;
pub mod etcd;
pub mod finding;
#[cfg(test)]
pub mod fixtures;
pub mod health;
pub mod install;
pub mod kubelet;
mod machine;
pub mod maintenance;
pub mod newcomer;
mod plane;
pub mod preflight;
pub mod release;
pub mod rollback;
pub mod route;
#[cfg(feature = "controller")]
pub mod runtime;
mod subnet;
pub mod upgrade;

pub use catalogue::{FindingId, Weight};
pub use finding::{Consent, Finding, Verdict, enforce, some_of};

pub fn size(bytes: u64) -> String {
    match bytes >> 30 {
        0 => format!("{} MiB", bytes >> 20),
        _ => format!("{:.1} GiB", bytes as f64 / f64::from(1 << 30)),
    }
}
