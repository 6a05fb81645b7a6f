//! `muster diff-role`.

use std::fs;
use std::path::{self, Path, PathBuf};

use similar::TextDiff;

use super::print::{note, print};
use crate::diagnostic::{Diagnostic, Result};
use crate::loader;
use crate::playbook::copies::{self, MARK_FILE, Origin, RoleFiles};
use crate::sys::shell_quote;

/// Show what has changed in an embedded role since a site copied it
#[derive(clap::Args)]
#[command(after_help = "Examples:
  muster diff-role roles/muster_os
  muster diff-role roles/muster_os | patch -p1 -d roles/muster_os
  muster diff-role roles/muster_os --mark-current")]
pub struct Args {
    /// The site's copy. The folder's name is the role's
    folder: PathBuf,

    /// Show the site's own edits instead
    #[arg(long)]
    site: bool,

    /// Record that the copy has all of this muster's changes that it needs, which ends the warning
    #[arg(long, conflicts_with = "site")]
    mark_current: bool,
}

impl Args {
    pub fn run(self) -> Result<u8> {
        let folder = &self.folder;
        folder.read_dir().map_err(|error| loader::cannot("list", folder, &error))?;
        let absolute =
            path::absolute(folder).map_err(|error| loader::cannot("find", folder, &error))?;
        let role = absolute.file_name().unwrap_or_default().to_string_lossy();
        super::init::require_embedded_role(&role)?;
        let current = RoleFiles::current(&role);

        if self.mark_current {
            let file = folder.join(MARK_FILE);
            fs::write(&file, current.mark())
                .map_err(|error| loader::cannot("write", &file, &error))?;
            print(&format!("{}\n", file.display()))?;
        } else if self.site {
            show_site_edits(&role, folder, &current)?;
        } else {
            show_our_changes(&role, folder, &current)?;
        }
        Ok(0)
    }
}

fn show_our_changes(role: &str, folder: &Path, current: &RoleFiles) -> Result<()> {
    match copies::origin(role, folder)? {
        Origin::Release { name, files, .. } => {
            note(&format!("What has changed in muster's {role} since the release {name}:"));
            print(&unified_diff(&files, current))
        }
        Origin::Current => {
            note(&format!("muster's {role} has not changed since this copy was made."));
            Ok(())
        }
        // A diff from the copy would undo the site's edits, if it were applied.
        Origin::UnknownVersion | Origin::Unrelated => Err(Diagnostic::new(format!(
            "{} comes from no version of {role} that this muster knows",
            folder.display()
        ))
        .hint(format!(
            "to compare it with this muster's, run: muster diff-role {} --site",
            shell_quote(&folder.to_string_lossy())
        ))),
    }
}

fn show_site_edits(role: &str, folder: &Path, current: &RoleFiles) -> Result<()> {
    let mut copy = RoleFiles::default();
    read_folder(folder, "", &mut copy)?;
    if let Origin::Release { name, files, .. } = copies::origin(role, folder)? {
        note(&format!("How {} differs from {role} of the release {name}:", folder.display()));
        print(&unified_diff(&files, &copy))
    } else {
        note(&format!("How {} differs from this muster's {role}:", folder.display()));
        print(&unified_diff(current, &copy))
    }
}

/// Hidden files, such as the mark and git's, are left out, and so are links to folders.
fn read_folder(folder: &Path, prefix: &str, files: &mut RoleFiles) -> Result<()> {
    let unlisted = |error| loader::cannot("list", folder, &error);
    for entry in folder.read_dir().map_err(unlisted)? {
        let entry = entry.map_err(unlisted)?;
        let (path, name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        if name.starts_with('.') {
            continue;
        }
        if path.is_file() {
            files.insert(&format!("{prefix}{name}"), &loader::read(&path)?);
        } else if path.is_dir() && !path.is_symlink() {
            read_folder(&path, &format!("{prefix}{name}/"), files)?;
        }
    }
    Ok(())
}

/// For `patch -p1` in the role's folder.
fn unified_diff(before: &RoleFiles, after: &RoleFiles) -> String {
    let mut diff = String::new();
    for path in before.paths_in_either(after) {
        if before.0.get(path) == after.0.get(path) {
            continue;
        }
        let [(old_name, old), (new_name, new)] =
            [("a", before), ("b", after)].map(|(side, role)| match role.0.get(path) {
                Some(content) => (format!("{side}/{path}"), loader::decode(content, path.as_ref())),
                None => ("/dev/null".to_owned(), Ok(String::new())),
            });
        if let (Ok(old), Ok(new)) = (old, new) {
            let lines = TextDiff::from_lines(&old, &new);
            diff += &lines.unified_diff().header(&old_name, &new_name).to_string();
        } else {
            diff += &format!("Binary files {old_name} and {new_name} differ\n");
        }
    }
    diff
}
