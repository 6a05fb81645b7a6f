//! An etcd that runs on this machine as a service of its own, as kubespray and KubeKey install it.

use std::fs;
use std::path::{Path, PathBuf};

use super::text;

/// Where installers keep its settings, which tell of one that is stopped.
const ENVIRONMENT_FILES: [&str; 3] = ["/etc/etcd.env", "/etc/default/etcd", "/etc/etcd/etcd.conf"];

/// The files and folders that it uses, with their links resolved.
pub fn paths() -> Vec<PathBuf> {
    let mounts_of = |process: &Path| fs::read_link(process.join("ns/mnt")).ok();
    let processes = text::paths_in("/proc").into_iter().filter(|process| {
        // A static pod's etcd has mounts of its own.
        text::read(process.join("comm")).trim() == "etcd"
            && mounts_of(process) == mounts_of("/proc/1".as_ref())
    });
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
