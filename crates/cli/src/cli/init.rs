//! `muster init`.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::playbook::copies::{MARK_FILE, RoleFiles};
use crate::playbook::embedded;

macro_rules! site_files {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_bytes!(concat!("../../examples/site/", $name)) as &[u8])),*]
    };
}

const SITE: [(&str, &[u8]); 6] = site_files![
    "ansible.cfg",
    "inventory/hosts.yml",
    "inventory/group_vars/all/cluster.yml",
    "inventory/group_vars/all/site.yml",
    "roles/site_notify/defaults/main.yml",
    "roles/site_notify/tasks/main.yml",
];

/// Write a small site to start from, or copy an embedded role into one
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  muster init my-cluster\n  muster init my-cluster --role muster_os"
)]
pub struct Args {
    /// The site's folder. No file in it is ever replaced
    folder: PathBuf,

    /// Only copy out this embedded role, which the copy then replaces; may be repeated
    #[arg(long, value_name = "NAME")]
    role: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let mut files: BTreeMap<PathBuf, Vec<u8>> = BTreeMap::new();
        if self.role.is_empty() {
            files.extend(SITE.map(|(name, content)| (self.folder.join(name), content.to_vec())));
        }
        for role in &self.role {
            require_embedded_role(role)?;
            let (folder, original) =
                (self.folder.join("roles").join(role), RoleFiles::current(role));
            files.insert(folder.join(MARK_FILE), original.mark().into_bytes());
            files
                .extend(original.0.into_iter().map(|(name, content)| (folder.join(name), content)));
        }
        if let Some(path) = files.keys().find(|path| path.symlink_metadata().is_ok()) {
            return Err(Diagnostic::new(format!(
                "{} exists, so nothing was written",
                path.display()
            )));
        }
        let mut said = String::new();
        for (path, content) in files {
            create(&path, &content).map_err(|error| loader::cannot("write", &path, &error))?;
            said += &format!("{}\n", path.display());
        }
        if self.role.is_empty() {
            said += "\nName your machines in inventory/hosts.yml. Then, in that folder:\n  muster run install.yml --check\n";
        }
        super::print(&said).map(|()| 0)
    }
}

pub fn require_embedded_role(role: &str) -> Result<()> {
    let names = Vec::from_iter(embedded::role_names());
    if names.contains(&role) {
        return Ok(());
    }
    Err(Diagnostic::new(format!("there is no embedded role {role}"))
        .hint(format!("they are {}", names.join(", ")))
        .suggest(role, &names))
}

fn create(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    File::create_new(path)?.write_all(content)
}
