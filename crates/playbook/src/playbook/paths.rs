//! Where the name of a task file leads.

use std::path::{Path, PathBuf};

use super::Context;
use crate::config::paths::without_dots;

/// An absolute path without `.` and `..`, with `~` expanded. Links are not followed.
pub fn normalized(path: &Path) -> PathBuf {
    let expanded = match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => path.to_owned(),
    };
    without_dots(&std::path::absolute(&expanded).unwrap_or(expanded))
}

/// Finds the file that an import or include in `from` names; if there is none, gives the likeliest
/// path, for the message.
pub fn task_file(
    name: &str,
    from: &Path,
    context: &Context,
    playbook_folder: &Path,
    dynamic: bool,
) -> PathBuf {
    if name.starts_with(['/', '~']) {
        return normalized(Path::new(name));
    }
    let kind = if context.in_handler { "handlers" } else { "tasks" };
    let role = context.role().map(|role| &role.path);
    let own_folder = role.map(|role| role.join(kind));
    // In a role, an include prefers the role's own folder; an import, that of the including file.
    let mut folders: Vec<PathBuf> = Vec::new();
    if dynamic {
        folders.extend(own_folder.clone());
    }
    let mut written = PathBuf::new();
    for inclusion in context.includes.iter().rev() {
        written = inclusion.folder.join(written);
        match &own_folder {
            Some(own) => folders.extend([own.join(&written), own.join(&written).join(kind)]),
            None => folders.extend([playbook_folder.join(&written), playbook_folder.to_owned()]),
        }
    }
    folders.extend(
        role.into_iter().flat_map(|role| [role.join(kind), role.join("tasks"), role.clone()]),
    );
    folders.extend(role.map(|_| playbook_folder.join(kind)));
    folders.push(playbook_folder.to_owned());
    let beside = from.parent().unwrap_or(playbook_folder);
    folders.push(beside.to_owned());

    let mut candidates = folders.iter().map(|folder| folder.join(name));
    let found = candidates.find_map(|path| {
        let plain = normalized(&path);
        // `..` after a link leads elsewhere than its plain form does.
        if plain.is_file() {
            Some(plain)
        } else if path.is_file() {
            Some(path)
        } else {
            None
        }
    });
    found.unwrap_or_else(|| normalized(&beside.join(name)))
}
