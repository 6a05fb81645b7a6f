use std::fs;
use std::path::PathBuf;

use serde::Deserialize;

use super::to_value;
use crate::action::{Call, Result};
use crate::backup::ROUTINE_SUFFIX;
use crate::backup::copies::Copy;
use crate::module::{self, Failure};
use crate::plan::status::Backup;
use crate::value::Map;

/// Look at the controller's copies of one cluster's backups, and return the `latest`.
///
/// With `made`, it checks that copy against its digests, and only then deletes the oldest that
/// `backup.yml` made. Those of an upgrade, and those of other clusters, are never deleted.
///
/// ```yaml
/// - kube_backups:
///     folder: /srv/backups
///     authority: "{{ kube_host.authority }}"
/// ```
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Backups {
    /// On the controller.
    folder: PathBuf,
    /// The cluster's, as `kube_node_info` gives it.
    authority: Option<String>,
    /// The name of a backup that has just been copied there. Its cluster counts instead.
    made: Option<String>,
    /// With `made`: how many to keep; 0 keeps all.
    #[serde(default)]
    keep: usize,
}

pub async fn run(call: &Call<'_>) -> Result<Map> {
    let backups: Backups = call.parameters()?;
    super::watched(call, move |_| backups.tend()).await
}

impl Backups {
    fn tend(&self) -> module::Result<Map> {
        let made =
            self.made.as_ref().map(|name| Copy::open(&self.folder.join(name))).transpose()?;
        made.iter().try_for_each(Copy::check_snapshot)?;
        let authority = made.as_ref().map_or(&self.authority, |made| &made.authority);
        let mut copies = Copy::all_in(&self.folder);
        copies.retain(|copy| authority.is_some() && copy.authority == *authority);

        let names = Vec::from_iter(copies.iter().map(|copy| copy.name.as_str()));
        let deleted = made.map(|made| surplus(&names, &made.name, self.keep)).unwrap_or_default();
        for folder in deleted.iter().map(|name| self.folder.join(name)) {
            fs::remove_dir_all(&folder).map_err(|error| Failure::at("remove", &folder, error))?;
        }
        let latest = copies.iter().max_by_key(|copy| &copy.snapshot.taken).map(|copy| Backup {
            taken: copy.snapshot.taken.clone(),
            place: self.folder.join(&copy.name).display().to_string(),
        });
        let result = Map::new().with("changed", !deleted.is_empty()).with("deleted", deleted);
        Ok(result.with("latest", to_value(&latest)?))
    }
}

/// `names` are oldest first. The new one stays even if a wrong clock has dated it early.
fn surplus<'a>(names: &[&'a str], made: &str, keep: usize) -> Vec<&'a str> {
    let earlier =
        names.iter().rev().filter(|name| name.ends_with(ROUTINE_SUFFIX) && **name != made);
    earlier.skip(keep.checked_sub(1).unwrap_or(usize::MAX)).copied().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_routine_backups_go() {
        let names = ["1-routine", "2-v1.33.4", "3-routine", "4-routine"];
        assert_eq!(surplus(&names, "4-routine", 2), ["1-routine"]);
        assert_eq!(surplus(&names, "1-routine", 1), ["4-routine", "3-routine"]);
        assert_eq!(surplus(&names, "4-routine", 0), [""; 0]);
    }
}
