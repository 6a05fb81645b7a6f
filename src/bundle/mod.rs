//! Artifacts on the controller: what a site needs, where it comes from, and the one file that
//! carries it across an air gap.
//!
//! `site` and `cluster` read [`Artifact`]s from the variables. A [`Supply`] turns them into files:
//! [`Downloads`] from the network, a [`Bundle`] from itself. Making a bundle and checking one walk
//! the same artifacts through the same code, so the two cannot disagree.

mod addon;
mod apt;
mod archive;
mod artifact;
mod cache;
mod chart;
mod checksum;
mod cluster;
mod create;
mod downloads;
mod listing;
mod oci;
mod offline;
mod playbooks;
mod site;
mod state;
mod web;
mod work;

pub use addon::{Addon, Source};
pub use apt::Debs;
pub use archive::{Bundle, Signers, SigningKey};
pub use artifact::{File, Need, Supply};
pub use checksum::Sha256;
pub use cluster::Machine;
pub use create::{Recipe, create};
pub use downloads::Downloads;
pub use oci::{Access, Reference, push};
pub use playbooks::urls_of;
pub use site::Site;
pub use state::State;
pub use web::Web;
pub use work::{Watch, parallel};
