//! Loading a bundle's images into a registry.

use std::io::Read;

use super::Reference;
use super::documents::{Descriptor, Document, LARGEST};
use super::registry::{Access, Registries, Repository};
use crate::http::{Body, form_encode};
use crate::sys::{Failure, Result};
use crate::web::{self, Fault, Outcome, WebRequest};
use crate::work::Counted;
use crate::{Bundle, Watch, parallel};

/// Pushes each image below `place`, and gives its old and new names. An image that is named for
/// that place already keeps its name.
pub fn push(
    bundle: &Bundle,
    place: &str,
    access: Access,
    watch: &Watch,
) -> Result<Vec<(Reference, Reference)>> {
    let registries = Registries::new(access);
    let prefix = format!("{}/", place.trim_end_matches('/'));
    let mut moves: Vec<(&Reference, Reference, &Descriptor)> = Vec::new();
    for (name, image) in &bundle.manifest.images {
        let is_there = name.to_string().starts_with(&prefix);
        let target =
            if is_there { name.clone() } else { name.below(place).map_err(Failure::new)? };
        if let Some((other, ..)) = moves.iter().find(|it| it.1 == target && *it.2 != image.root) {
            return Err(Failure::new(format!("{other} and {name} would both become {target}")));
        }
        moves.push((name, target, &image.root));
    }
    parallel(moves, |(name, target, root)| {
        let upload = Upload { bundle, to: registries.repository(&target, "pull,push"), watch };
        // A digest alone would leave it to the registry's garbage collection.
        let selector = target.tag.clone().unwrap_or_else(|| target.selector());
        upload
            .manifest(root, &selector)
            .map_err(|fault| Failure::because(format!("cannot push {target}"), fault))?;
        Ok((name.clone(), target))
    })
}

struct Upload<'a> {
    bundle: &'a Bundle,
    to: Repository<'a>,
    watch: &'a Watch,
}

impl Upload<'_> {
    /// All that a manifest names goes first.
    fn manifest(&self, root: &Descriptor, selector: &str) -> Outcome<()> {
        let lasting = |failure: Failure| Fault::Permanent(failure.message);
        let bytes = self.bundle.bytes(&root.digest, LARGEST).map_err(lasting)?;
        let document = Document::parse(&bytes).map_err(lasting)?;
        for child in &document.manifests {
            self.manifest(child, &child.digest.to_string())?;
        }
        let is_left_out = |part: &Descriptor| {
            !part.urls().is_empty() && self.bundle.manifest.size(&part.digest).is_none()
        };
        for part in document.parts().filter(|part| !is_left_out(part)) {
            web::with_retries(|| self.blob(part))?;
        }
        let url = self.to.url(&format!("manifests/{selector}"));
        let put = WebRequest::new("PUT", &url).sending(&root.media_type, Body::Bytes(&bytes));
        web::with_retries(|| web::successful(self.to.send(&put)?)).map(drop)
    }

    fn blob(&self, Descriptor { digest, size, .. }: &Descriptor) -> Outcome<()> {
        let url = self.to.url(&format!("blobs/{digest}"));
        match web::successful(self.to.send(&WebRequest::new("HEAD", &url))?) {
            Err(Fault::Missing(_)) => {}
            known => return known.map(drop),
        }
        let part = self.bundle.part(digest).map_err(|failure| Fault::Permanent(failure.message))?;
        let url = self.to.url("blobs/uploads/");
        let session = web::successful(self.to.send(&WebRequest::new("POST", &url))?)?;
        let location = session.header("location");
        let location = location.ok_or_else(|| Fault::Permanent("it offers no upload".into()))?;
        let location = session.url.join(&location)?.to_string();
        let separator = if location.contains('?') { '&' } else { '?' };
        let url = format!("{location}{separator}digest={}", form_encode(&digest.to_string()));
        let what = self.to.label(digest);
        let open = || -> Box<dyn Read> {
            let (what, watch, size, mut done) = (what.clone(), self.watch.clone(), *size, 0);
            Box::new(Counted(part.clone(), move |count| {
                done += count;
                watch(&what, done, size);
            }))
        };
        let body = Body::Stream(&open, *size);
        let put = WebRequest::new("PUT", &url).sending("application/octet-stream", body);
        web::successful(self.to.send(&put)?).map(drop)
    }
}
