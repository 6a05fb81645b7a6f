//! Packages, their repositories and their signing keys. These modules drive the package managers'
//! own programs, in the C locale, so they need no Python bindings.

mod apt;
mod bundled;
mod debconf;
mod dnf;
pub mod download;
mod dpkg_selections;
mod facts;
mod generic;
mod lock;
pub mod openpgp;
mod pip;
mod repositories;
pub mod rpm;
mod zypper;

pub use apt::Apt;
pub use bundled::BundledDebs;
pub use debconf::Debconf;
pub use dnf::{BundledRpms, Dnf};
pub use dpkg_selections::DpkgSelections;
pub use facts::PackageFacts;
pub use generic::Package;
pub use pip::Pip;
pub use repositories::{AptKey, AptRepository, Deb822Repository, RpmKey, YumRepository};
pub use zypper::{Zypper, ZypperRepository};

use crate::sys::wildcard::matches;

fn is_pattern(name: &str) -> bool {
    name.contains(['*', '?', '['])
}
