//! The bundle's file: a tar archive that is also an OCI image layout. `docs/air-gap.md` describes it.

mod manifest;
mod read;
mod signature;
mod write;

pub use manifest::{Base, Build, DebSet, Image, Manifest, RpmRepository, RpmSet};
pub use read::Bundle;
pub use signature::{Signers, SigningKey};
pub use write::write;

const MANIFEST: &str = "muster-bundle.json";
const CHECKSUM: &str = "muster-bundle.json.sha256";
const SIGNATURE: &str = "muster-bundle.json.sig";
const LAYOUT: &str = "oci-layout";
const LAYOUT_TEXT: &str = r#"{"imageLayoutVersion":"1.0.0"}"#;
const INDEX: &str = "index.json";
const BLOBS: &str = "blobs/sha256/";
