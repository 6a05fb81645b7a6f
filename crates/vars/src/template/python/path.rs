//! `os.path`, which works on text and so differs from `std::path` on slashes and dots.

pub fn basename(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn dirname(path: &str) -> &str {
    let head = &path[..path.len() - basename(path).len()];
    let trimmed = head.trim_end_matches('/');
    if trimmed.is_empty() { head } else { trimmed }
}

pub fn join(base: &str, name: &str) -> String {
    if name.starts_with('/') || base.is_empty() {
        name.to_owned()
    } else {
        format!("{base}{}{name}", if base.ends_with('/') { "" } else { "/" })
    }
}

pub fn normalize(path: &str) -> String {
    let root = match path.bytes().take_while(|byte| *byte == b'/').count() {
        0 => "",
        2 => "//",
        _ => "/",
    };
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." if !root.is_empty() || parts.last().is_some_and(|last| *last != "..") => {
                _ = parts.pop()
            }
            _ => parts.push(part),
        }
    }
    if root.is_empty() && parts.is_empty() {
        ".".into()
    } else {
        format!("{root}{}", parts.join("/"))
    }
}

pub fn absolute(path: &str) -> String {
    if path.starts_with('/') {
        return normalize(path);
    }
    normalize(&join(&std::env::current_dir().unwrap_or_default().to_string_lossy(), path))
}

/// A leading dot does not begin an extension.
pub fn split_extension(path: &str) -> (&str, &str) {
    let name = basename(path).trim_start_matches('.');
    path.split_at(path.len() - name.rfind('.').map_or(0, |dot| name.len() - dot))
}
