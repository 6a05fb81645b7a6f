//! Shell wildcards as Python's `fnmatch` and `glob` read them.

use std::path::{Component, Path, PathBuf};

/// `*` matches slashes and leading dots too. A pattern with an open bracket is plain text.
pub fn matches(pattern: &str, name: &str) -> bool {
    let mut characters: Vec<char> = pattern.chars().collect();
    characters.dedup_by(|next, previous| (*next, *previous) == ('*', '*'));
    match glob::Pattern::new(&String::from_iter(characters)) {
        Ok(compiled) => compiled.matches(name),
        Err(_) => pattern == name,
    }
}

/// The paths that exist and match, sorted. A hidden name is matched only by a leading dot.
pub fn expand(pattern: &Path) -> Vec<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for component in pattern.components() {
        let text = component.as_os_str().to_string_lossy();
        if matches!(component, Component::Normal(_)) && text.contains(['*', '?', '[']) {
            found = found.iter().flat_map(|folder| matching_entries(folder, &text)).collect();
        } else {
            found.iter_mut().for_each(|path| path.push(component));
        }
    }
    let wants_folder = pattern.to_string_lossy().ends_with('/');
    found.retain(|path| if wants_folder { path.is_dir() } else { path.symlink_metadata().is_ok() });
    found.sort();
    found
}

fn matching_entries(folder: &Path, pattern: &str) -> Vec<PathBuf> {
    let entries = Path::new(".").join(folder).read_dir().into_iter().flatten().flatten();
    let names = entries.map(|entry| entry.file_name()).filter(|name| {
        let name = name.to_string_lossy();
        (pattern.starts_with('.') || !name.starts_with('.')) && matches(pattern, &name)
    });
    names.map(|name| folder.join(name)).collect()
}
