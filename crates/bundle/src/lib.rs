//! Artifacts on the controller: what a site needs, where it comes from, and the one file that
//! carries it across an air gap.
//!
//! `kube::artifacts` reads [`Artifact`]s from the variables. A [`Supply`] turns them into files:
//! [`Downloads`] from the network, a [`Bundle`] from itself. Making a bundle and checking one walk
//! the same artifacts through the same code, so the two cannot disagree.

mod apt;
mod archive;
mod artifact;
mod cache;
mod chart;
mod checksum;
mod create;
mod downloads;
mod index;
mod oci;
mod offline;
mod proxy;
mod rpm;
mod web;
mod work;

use muster_base::{diagnostic, http, sys, value, yaml};
use muster_modules as module;
use muster_transport::transport;
use muster_vars::loader;

pub use apt::Debs;
pub use archive::{Bundle, RpmRepository, Signers, SigningKey};
pub use artifact::{Artifact, File, Need, Supply, WantedImage, Workload};
pub use chart::Chart;
pub use checksum::Sha256;
pub use create::{Recipe, create};
pub use downloads::Downloads;
pub use oci::{Access, Reference, push};
pub use rpm::Rpms;
pub use web::Web;
pub use work::{Watch, parallel};
