//! Checking and restoring snapshots with the tools in etcd's own image.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use indexmap::IndexSet;
use serde::Deserialize;

use super::{Member, Release};
use crate::module::{Failure, Result};
use crate::observe::{ETCD, Manifest};
use crate::releases::FIRST_ETCD_WITH_ETCDUTL;
use crate::runtime::{OneShotContainer, RunError, Runtime};
use crate::sys::Algorithm;
use crate::version::tag_of;

/// The folder, beside etcd's `member`, in which a restore builds the new data.
pub const RESTORED: &str = "muster-restored";
/// The prefix of the folders that keep the data which a restore has replaced.
pub const REPLACED: &str = "etcd-replaced-";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub revision: u64,
    pub total_key: u64,
}

/// Checks the SHA-256 that etcd puts at the end of a snapshot.
pub fn check_digest(snapshot: &Path) -> Result<()> {
    let compare = || -> io::Result<bool> {
        let mut file = File::open(snapshot)?;
        let length = file.metadata()?.len().saturating_sub(32);
        let (mut hashing, mut stated) = (Algorithm::Sha256.over(io::sink()), Vec::new());
        io::copy(
            &mut io::BufReader::with_capacity(1 << 16, (&mut file).take(length)),
            &mut hashing,
        )?;
        file.read_to_end(&mut stated)?;
        Ok(length > 0 && hashing.finish() == hex::encode(stated))
    };
    if !compare().map_err(|error| Failure::at("read", snapshot, error))? {
        return Err(Failure::new(format!("the snapshot {} is damaged", snapshot.display())));
    }
    Ok(())
}

/// Nothing if the image has no tool for snapshots. Some images of 3.5 have only etcdctl, which lost
/// those commands in 3.6.
fn with_a_tool<T>(
    image: &str,
    run: impl Fn(&str) -> std::result::Result<T, RunError>,
) -> io::Result<Option<T>> {
    let is_recent = Release::of_image(image).is_some_and(|release| release.minor >= 6);
    let tools: &[&str] = if is_recent { &["etcdutl"] } else { &["etcdutl", "etcdctl"] };
    for tool in tools {
        match run(tool) {
            Ok(outcome) => return Ok(Some(outcome)),
            Err(RunError::NoSuchProgram) => {}
            Err(RunError::Failed(error)) => return Err(error),
        }
    }
    Ok(None)
}

/// Has the running member's tool read the whole snapshot, if it has one. It sees only its own data
/// folder.
pub fn inspect(runtime: &Runtime, etcd: &Manifest, snapshot: &Path) -> Result<Option<Contents>> {
    let visible = etcd.data_folder().join("muster-snapshot.db");
    let look = || -> io::Result<Option<Contents>> {
        let containers = runtime.system_containers()?;
        let member =
            containers.iter().find(|container| container.running && container.name == ETCD);
        let member = member.ok_or_else(|| io::Error::other("etcd is not running here"))?;
        fs::hard_link(snapshot, &visible).or_else(|_| fs::copy(snapshot, &visible).map(drop))?;
        let path = visible.to_string_lossy();
        let said = with_a_tool(&etcd.image, |tool| {
            runtime.exec(&member.id, &[tool, "snapshot", "status", &path, "--write-out=json"])
        })?;
        Ok(said.as_deref().map(serde_json::from_str).transpose()?)
    };
    // A link that an earlier run left would make the copy overwrite that run's snapshot.
    let _ = fs::remove_file(&visible);
    let contents = look();
    let _ = fs::remove_file(&visible);
    contents.map_err(|error| Failure::at("verify", snapshot, error))
}

pub struct Restore<'a> {
    /// The manifest that the member will run with.
    pub etcd: &'a Manifest,
    /// The image that it runs now.
    pub present_image: Option<&'a str>,
    pub snapshot: &'a Path,
    pub members: &'a [Member],
    /// The same on every member, and new, so that no member with the old data can join them.
    pub token: &'a str,
    pub systemd_cgroups: bool,
    /// `snapshot` is a copy of a member's database, which has no digest at its end.
    pub is_database: bool,
}

/// Inside the data folder, which may be a file system of its own.
pub fn restored_folder(etcd: &Manifest) -> PathBuf {
    etcd.data_folder().join(RESTORED)
}

/// Puts the restored data to use, and gives the folder of the replaced data: below `keep_in`, unless that
/// is on another file system.
pub fn exchange(etcd: &Manifest, keep_in: &Path) -> Result<PathBuf> {
    let (data, restored) = (etcd.data_folder(), restored_folder(etcd));
    let name = format!("{REPLACED}{}", crate::backup::stamp());
    let (member, mut kept) = (data.join("member"), keep_in.join(&name));
    let mut exchange = || -> io::Result<()> {
        restored.join("member/snap/db").metadata()?;
        if member.exists() && fs::rename(&member, &kept).is_err() {
            kept = data.join(&name);
            fs::rename(&member, &kept)?;
        }
        fs::rename(restored.join("member"), &member)?;
        File::open(&data)?.sync_all()?;
        fs::remove_dir_all(&restored)
    };
    exchange().map_err(|error| Failure::at("replace", &member, error))?;
    Ok(kept)
}

/// In the order in which to try them. Any release of one minor version writes the same data.
fn images_for_restoring(saved: &str, present: Option<&str>) -> Vec<String> {
    let minor = |image: &str| Release::of_image(image).map(|release| release.minor);
    let repository = tag_of(saved).and_then(|tag| saved.split(&format!(":{tag}")).next());
    let with_tool = repository.map(|repository| format!("{repository}:{FIRST_ETCD_WITH_ETCDUTL}"));
    let images = [Some(saved.to_owned()), present.map(str::to_owned), with_tool];
    let suitable = images.into_iter().flatten().filter(|image| minor(image) == minor(saved));
    suitable.collect::<IndexSet<_>>().into_iter().collect()
}

impl Restore<'_> {
    /// Builds the member's data in [`restored_folder`]. The data in use is not touched.
    pub fn prepare(&self, runtime: &Runtime) -> Result<()> {
        let (data, restored) = (self.etcd.data_folder(), restored_folder(self.etcd));
        let arguments = self.arguments()?;
        let run = |image: &str, tool: &str| {
            match fs::remove_dir_all(&restored) {
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
                _ => fs::create_dir_all(&data)?,
            }
            let logs = tempfile::tempdir_in("/run")?;
            runtime.run(&OneShotContainer {
                image,
                command: &[&[tool.to_owned()], &arguments[..]].concat(),
                folders: &[&data, self.snapshot.parent().unwrap_or(self.snapshot)],
                log_folder: logs.path(),
                systemd_cgroups: self.systemd_cgroups,
            })
        };
        let failed = |error| Failure::at("restore", self.snapshot, error);
        let images = images_for_restoring(&self.etcd.image, self.present_image);
        for image in &images {
            let is_at_hand = runtime.has_image(image).map_err(failed)?
                || runtime.pull(image, Duration::from_secs(900)).is_ok();
            if is_at_hand && with_a_tool(image, |tool| run(image, tool)).map_err(failed)?.is_some()
            {
                return Ok(());
            }
        }
        let cause = format!(
            "it takes etcdutl, and these images lack it or cannot be pulled: {}. Load the last one",
            images.join(", ")
        );
        Err(Failure::at("restore", self.snapshot, cause))
    }

    fn arguments(&self) -> Result<Vec<String>> {
        let name = self.etcd.flag("name").unwrap_or_default();
        let own = self.members.iter().find(|member| member.name == name);
        let own = own.ok_or_else(|| Failure::new(format!("the snapshot has no member {name}")))?;
        let peers = self
            .members
            .iter()
            .flat_map(|member| member.peer_urls.iter().map(|url| format!("{}={url}", member.name)));
        let mut arguments = vec![
            "snapshot".into(),
            "restore".into(),
            self.snapshot.display().to_string(),
            format!("--data-dir={}", restored_folder(self.etcd).display()),
            format!("--name={name}"),
            format!("--initial-advertise-peer-urls={}", own.peer_urls.join(",")),
            format!("--initial-cluster={}", peers.collect::<Vec<_>>().join(",")),
            format!("--initial-cluster-token={}", self.token),
        ];
        if self.is_database {
            arguments.push("--skip-hash-check".into());
        }
        // Revisions must not go back, or controllers keep what they cached after the snapshot.
        if Release::of_image(&self.etcd.image) >= Some(Release { minor: 5, patch: 10 }) {
            arguments.extend(["--bump-revision=1000000000".into(), "--mark-compacted".into()]);
        }
        Ok(arguments)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_or_altered_snapshot_is_refused() {
        let whole =
            [b"data", &hex::decode(Algorithm::Sha256.of_bytes(b"data")).unwrap()[..]].concat();
        let altered = [b"x", &whole[1..]].concat();
        for (content, intact) in
            [(&whole[..], true), (&whole[..35], false), (&altered, false), (b"", false)]
        {
            let file = tempfile::NamedTempFile::new().unwrap();
            fs::write(&file, content).unwrap();
            assert_eq!(check_digest(file.path()).is_ok(), intact, "{content:?}");
        }
    }

    #[test]
    fn each_member_is_restored_into_the_same_cluster() {
        let members = ["a", "b"].map(|name| Member {
            name: name.into(),
            peer_urls: vec![format!("https://{name}:2380")],
            ..Member::default()
        });
        let arguments = |name: &str, tag: &str| {
            let etcd = Manifest::running(&format!("r/etcd:{tag}"), &[&format!("--name={name}")]);
            let snapshot = Path::new("/s/etcd.db");
            let restore = Restore {
                etcd: &etcd,
                present_image: None,
                snapshot,
                members: &members,
                token: "t",
                systemd_cgroups: true,
                is_database: false,
            };
            restore.arguments().map(|words| words[4..].join(" ")).ok()
        };
        let plain = "--name=b --initial-advertise-peer-urls=https://b:2380 \
                     --initial-cluster=a=https://a:2380,b=https://b:2380 --initial-cluster-token=t";
        assert_eq!(arguments("b", "3.5.9-0").as_deref(), Some(plain));
        let bumped = format!("{plain} --bump-revision=1000000000 --mark-compacted");
        assert_eq!(arguments("b", "3.6.4-0"), Some(bumped));
        assert_eq!(arguments("c", "3.6.4-0"), None);
    }

    #[test]
    fn an_image_without_etcdutl_borrows_one_of_the_same_minor() {
        for (saved, present, expected) in [
            (
                "r:1/etcd:3.6.4-0",
                "r:1/etcd:3.6.8-0",
                "r:1/etcd:3.6.4-0 r:1/etcd:3.6.8-0 r:1/etcd:3.6.5-0",
            ),
            ("r/etcd:3.6.4-0", "r/etcd:3.7.1-0", "r/etcd:3.6.4-0 r/etcd:3.6.5-0"),
            ("r/etcd:3.5.21-0", "r/etcd:3.6.5-0", "r/etcd:3.5.21-0"),
        ] {
            assert_eq!(images_for_restoring(saved, Some(present)).join(" "), expected);
        }
    }

    #[test]
    fn etcdctl_stands_in_only_before_3_6() {
        let run = |tool: &str| match tool {
            "etcdutl" => Err(io::Error::other("executable file not found in $PATH").into()),
            _ => Ok(tool.to_owned()),
        };
        assert_eq!(with_a_tool("etcd:3.5.21-0", run).unwrap().as_deref(), Some("etcdctl"));
        assert_eq!(with_a_tool("etcd:3.6.4-0", run).unwrap(), None);
    }
}
