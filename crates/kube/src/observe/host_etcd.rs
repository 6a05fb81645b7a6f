//! An etcd that runs on this machine as a service of its own, as kubespray and KubeKey install it.

use std::fs;
use std::path::{Path, PathBuf};

use super::text;

/// Where installers keep its settings, which tell of one that is stopped.
const ENVIRONMENT_FILES: [&str; 3] = ["/etc/etcd.env", "/etc/default/etcd", "/etc/etcd/etcd.conf"];

/// The folder in /proc of each.
pub fn processes() -> impl Iterator<Item = PathBuf> {
    let mounts_of = |process: &Path| fs::read_link(process.join("ns/mnt")).ok();
    text::paths_in("/proc").into_iter().filter(move |process| {
        // A static pod's etcd has mounts of its own.
        text::read(process.join("comm")).trim() == "etcd"
            && (mounts_of(process) == mounts_of("/proc/1".as_ref()) || unit_of(process).is_some())
    })
}

/// The systemd service that it is the main program of. A pod's processes are in scopes, or below
/// containerd's own service.
pub fn unit_of(process: &Path) -> Option<String> {
    let groups = text::read(process.join("cgroup"));
    let mut names = groups.lines().filter_map(|line| line.rsplit('/').next());
    names.find(|name| name.ends_with(".service") && name.contains("etcd")).map(str::to_owned)
}

/// The files and folders that it uses, with their links resolved.
pub fn paths() -> Vec<PathBuf> {
    let processes = processes();
    let of_processes =
        processes.flat_map(|process| ["cmdline", "environ"].map(|part| process.join(part)));
    let settings: Vec<_> =
        of_processes.chain(ENVIRONMENT_FILES.map(PathBuf::from)).map(text::read).collect();
    let named = settings.iter().flat_map(|settings| paths_in(settings));
    named.filter_map(|path| Path::new(path).canonicalize().ok()).collect()
}

fn paths_in(settings: &str) -> impl Iterator<Item = &str> {
    let words = settings.split(['\0', '\n']).filter_map(|word| match word.trim().split_once('=') {
        Some((name, value)) if name.starts_with("ETCD_") || name.starts_with('-') => Some(value),
        Some(_) => None,
        None => Some(word),
    });
    words.map(text::unquote).filter(|word| word.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_and_variables_name_its_files() {
        let settings = "etcd\0--data-dir\0/a\0--cert-file=/b\0HOME=/no\0\
                        ETCD_KEY_FILE=\"/c\"\r\n# ETCD_CERT_FILE=/no\nETCDCTL_KEY=/no\nETCD_NAME=n";
        assert_eq!(paths_in(settings).collect::<Vec<_>>(), ["/a", "/b", "/c"]);
    }
}
