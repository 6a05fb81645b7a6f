//! Which release of each pod network is tested with which Kubernetes.
//!
//! Calico's rows are from "System requirements" in its manual, and Cilium's from "Kubernetes
//! Compatibility". Flannel names no limits.

use std::ops::RangeInclusive;

use super::Plugin;
use crate::version::{major_minor, numbers};

/// A release of each line, oldest first, with Kubernetes' minor versions.
fn lines(plugin: Plugin) -> &'static [(&'static str, RangeInclusive<u32>)] {
    match plugin {
        Plugin::Calico => {
            &[("3.29.7", 29..=32), ("3.30.7", 31..=35), ("3.31.7", 32..=35), ("3.32.1", 34..=36)]
        }
        Plugin::Cilium => &[("1.18.12", 30..=33), ("1.19.6", 32..=35), ("1.20.0", 33..=36)],
        Plugin::Flannel => &[("0.28.9", 17..=u32::MAX)],
    }
}

/// None if the table lacks that line.
pub fn supports(plugin: Plugin, version: &str, minor: u32) -> Option<bool> {
    let line = lines(plugin).iter().find(|(it, _)| major_minor(it) == major_minor(version));
    line.map(|(_, minors)| minors.contains(&minor))
}

/// The newest release that is not too new for this Kubernetes.
pub fn for_new_cluster(plugin: Plugin, minor: u32) -> Option<&'static str> {
    lines(plugin).iter().rfind(|(_, minors)| *minors.start() <= minor).map(|(version, _)| *version)
}

/// The releases to go through from `installed` to `target`. Cilium may not skip a minor version.
pub fn way(plugin: Plugin, installed: &str, target: &str) -> Vec<String> {
    if numbers(target) <= numbers(installed) {
        return Vec::new();
    }
    let is_between = |version: &&str| {
        let line = major_minor(version);
        plugin == Plugin::Cilium && major_minor(installed) < line && line < major_minor(target)
    };
    let between = lines(plugin).iter().map(|(version, _)| *version).filter(is_between);
    between.chain([target]).map(str::to_owned).collect()
}

/// Those to go through before the cluster goes to `minor`: as few as will do.
pub fn before_step(plugin: Plugin, installed: &str, minor: u32) -> Vec<String> {
    if supports(plugin, installed, minor) == Some(true) {
        return Vec::new();
    }
    let next = lines(plugin).iter().find(|(_, minors)| minors.contains(&minor));
    next.map(|(target, _)| way(plugin, installed, target)).unwrap_or_default()
}

/// All that a cluster may need to be installed at `minor`, or to come to it from any supported state.
pub fn all_for(plugin: Plugin, minor: u32) -> Vec<String> {
    let earlier = lines(plugin).iter().filter(|(_, minors)| minors.contains(&(minor - 1)));
    let moves = earlier.flat_map(|(installed, _)| before_step(plugin, installed, minor));
    moves.chain(for_new_cluster(plugin, minor).map(str::to_owned)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_moves_only_when_the_next_kubernetes_needs_it() {
        for (plugin, installed, minor, expected) in [
            (Plugin::Calico, "3.29.2", 32, ""),
            (Plugin::Calico, "3.29.2", 33, "3.30.7"),
            (Plugin::Calico, "3.30.7", 36, "3.32.1"),
            (Plugin::Calico, "3.33.0", 36, ""),
            (Plugin::Cilium, "1.18.3", 34, "1.19.6"),
            (Plugin::Cilium, "1.18.3", 36, "1.19.6 1.20.0"),
            (Plugin::Cilium, "1.20.0", 37, ""),
            (Plugin::Flannel, "0.28.9", 40, ""),
        ] {
            assert_eq!(before_step(plugin, installed, minor).join(" "), expected);
        }
    }

    #[test]
    fn the_release_for_a_step_also_runs_on_the_kubernetes_before_it() {
        for plugin in [Plugin::Calico, Plugin::Cilium] {
            for (installed, minors) in lines(plugin) {
                for version in before_step(plugin, installed, minors.end() + 1) {
                    assert_eq!(supports(plugin, &version, *minors.end()), Some(true), "{version}");
                }
            }
        }
    }

    #[test]
    fn a_new_cluster_gets_the_newest_that_fits() {
        let chosen = [28, 30, 33, 37].map(|minor| for_new_cluster(Plugin::Calico, minor));
        assert_eq!(chosen, [None, Some("3.29.7"), Some("3.31.7"), Some("3.32.1")]);
        assert_eq!(all_for(Plugin::Cilium, 34), ["1.19.6", "1.20.0"]);
    }
}
