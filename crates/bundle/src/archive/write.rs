//! Writing a bundle from the cache.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::json;

use super::{
    BLOBS, CHECKSUM, INDEX, LAYOUT, LAYOUT_TEXT, MANIFEST, Manifest, SIGNATURE, SigningKey,
};
use crate::cache::Cache;
use crate::checksum::{Blob, Sha256};
use crate::oci;
use crate::sys::{Staged, path, tar_header};
use crate::work::Counted;

const BLOCK: u64 = 512;

/// The file appears only when it is whole, and a kill leaves nothing.
pub fn write(
    path: &Path,
    mut manifest: Manifest,
    key: Option<&SigningKey>,
    cache: &Cache,
) -> io::Result<()> {
    let index = index(&manifest);
    manifest.index = Some(Sha256::of(&index));
    let text = serde_json::to_string_pretty(&manifest)? + "\n";
    let signature =
        key.map(|key| key.sign(text.as_bytes())).transpose().map_err(io::Error::other)?;
    let checksum = format!("{}  {MANIFEST}\n", Sha256::of(&text).as_str());

    let mut staged = Staged::within(path::folder_of(path))?;
    let mut out = BufWriter::with_capacity(1 << 18, staged.file());
    let documents = [
        (MANIFEST, Some(text)),
        (CHECKSUM, Some(checksum)),
        (SIGNATURE, signature),
        (LAYOUT, Some(LAYOUT_TEXT.into())),
        (INDEX, Some(index)),
    ];
    for (name, text) in documents {
        text.map(|text| append(&mut out, name, text.len() as u64, text.as_bytes())).transpose()?;
    }
    let (what, total, mut done) = (path.display().to_string(), manifest.blobs.values().sum(), 0);
    for (digest, size) in &manifest.blobs {
        let content = Counted(File::open(cache.path(digest))?, |count| {
            done += count;
            (cache.watch)(&what, done, total);
        });
        let written = append(&mut out, &format!("{BLOBS}{}", digest.as_str()), *size, content)?;
        if written != (Blob { digest: digest.clone(), size: *size }) {
            return Err(io::Error::other(format!("{digest} changed in the cache; try again")));
        }
    }
    out.write_all(&[0; 2 * BLOCK as usize])?;
    out.into_inner()?.sync_all()?;
    staged.file().set_permissions(Permissions::from_mode(0o666 & !crate::module::umask()))?;
    Ok(staged.named()?.persist(path).map(drop)?)
}

fn append(out: &mut impl Write, name: &str, size: u64, content: impl Read) -> io::Result<Blob> {
    out.write_all(tar_header(name, size)?.as_bytes())?;
    let blob = Blob::copied(content, &mut *out)?;
    out.write_all(&vec![0; (size.next_multiple_of(BLOCK) - size) as usize])?;
    Ok(blob)
}

/// What lets skopeo, containerd and other tools find the images.
fn index(manifest: &Manifest) -> String {
    let entries = manifest.images.iter().map(|(name, image)| {
        let mut entry = json!(image.root);
        entry["annotations"] = json!({
            "io.containerd.image.name": name.in_runtime(),
            "org.opencontainers.image.ref.name": name,
        });
        entry
    });
    json!({"schemaVersion": 2, "mediaType": oci::INDEX, "manifests": Vec::from_iter(entries)})
        .to_string()
}
