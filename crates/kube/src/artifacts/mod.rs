//! What a cluster and its site need from outside, read from the variables that the roles use.
//! `bundle` downloads and carries it.

mod addon;
mod cluster;
mod listing;
mod network;
mod playbooks;
mod site;
mod state;

pub use addon::{Addon, Source};
pub use cluster::HostChanges;
pub use site::Site;

pub use super::plan::state::State;

use self::listing::{Release, Tool};
use crate::bundle::{self, Supply, WantedImage};
use crate::sys::{Failure, Result};

pub type Need = bundle::Need<Workload>;
type Artifact = bundle::Artifact<Workload>;

#[derive(Clone, PartialEq)]
pub enum Workload {
    /// A chart comes with the helm that can name its images.
    Addon(Box<Addon>, Source, Option<Tool>),
    Release(Release),
}

impl bundle::Workload for Workload {
    fn images(&self, supply: &dyn Supply) -> Result<Vec<WantedImage>> {
        match self {
            Self::Release(release) => release.images(supply),
            Self::Addon(addon, source, helm) => {
                let found =
                    listing::of_addon(addon, source, helm.as_ref(), supply).map_err(|failure| {
                        Failure::because(format!("add-on {}", addon.name), failure.message)
                    })?;
                let plain = |image| WantedImage { image, source: None, archive: None };
                Ok(found.into_iter().chain(addon.images.clone()).map(plain).collect())
            }
        }
    }

    fn is_sites_own(&self) -> bool {
        matches!(self, Self::Addon(..))
    }
}
