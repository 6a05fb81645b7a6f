//! A bundle in words.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use indicatif::HumanBytes;

use crate::bundle::Bundle;

pub fn summary(bundle: &Bundle) -> String {
    let manifest = &bundle.manifest;
    let size = |blobs: &BTreeMap<_, u64>| {
        HumanBytes(blobs.values().fold(0, |sum, size| size.saturating_add(sum)))
    };
    let bases = manifest.bases.iter().map(|base| {
        let is_absent = bundle.absent.iter().any(|absent| absent.id == base.id);
        format!("{}{}", base.name, if is_absent { " (not at hand)" } else { "" })
    });
    let mut content = format!(
        "{} in {} files, {} images, {} charts and {} sets of debs",
        size(&manifest.blobs),
        manifest.files.len(),
        manifest.images.len(),
        manifest.charts.len(),
        manifest.debs.len()
    );
    if !manifest.rpms.is_empty() {
        content += &format!(", with {} sets of rpms", manifest.rpms.len());
    }
    if !manifest.bases.is_empty() {
        content += &format!("; {} more are left to its bases", size(&manifest.inherited));
    }
    let rows = [
        ("Manifest", bundle.id.to_string()),
        ("Created", format!("{} by muster {}", manifest.created, manifest.muster)),
        ("Signed by", bundle.signer().unwrap_or("nobody".into())),
        ("Kubernetes", manifest.kubernetes.join(", ")),
        ("Architectures", Vec::from_iter(manifest.architectures.iter().cloned()).join(", ")),
        ("Bases", Vec::from_iter(bases).join(", ")),
        ("Content", content),
    ];
    let rows = rows.iter().filter(|(_, text)| !text.is_empty());
    rows.map(|(name, text)| format!("{name:<14} {}\n", without_controls(text))).collect()
}

pub fn contents(bundle: &Bundle) -> String {
    let manifest = &bundle.manifest;
    let mut entries: IndexMap<String, BTreeSet<_>> = IndexMap::new();
    for (what, digest) in manifest.uses() {
        entries.entry(what).or_default().insert(digest);
    }
    let mut text = summary(bundle) + "\n";
    for (what, blobs) in entries {
        let size =
            blobs.iter().filter_map(|digest| manifest.size(digest)).fold(0, u64::saturating_add);
        let is_inherited = blobs.iter().any(|digest| manifest.inherited.contains_key(digest));
        let note = if is_inherited { "  [needs a base]" } else { "" };
        text +=
            &format!("{:>10}  {}{note}\n", HumanBytes(size).to_string(), without_controls(&what));
    }
    text
}

/// A bundle's text must neither steer the terminal nor add lines of its own.
fn without_controls(text: &str) -> String {
    text.replace(char::is_control, "?")
}
