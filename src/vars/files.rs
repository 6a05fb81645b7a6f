//! Variable files as layers, each built once and shared by all that use it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::Layer;
use crate::diagnostic::Result;
use crate::loader::Loader;
use crate::yaml::{Kind, Node};

type Entries = Arc<[(Node, Node)]>;

#[derive(Default)]
pub struct LayerFiles(Mutex<HashMap<PathBuf, (Entries, Arc<Layer>)>>);

impl LayerFiles {
    pub fn load(&self, loader: &Loader, path: &Path) -> Result<Arc<Layer>> {
        let document = loader.yaml(path)?;
        let entries = match &document.kind {
            Kind::Mapping(entries) => entries,
            Kind::Sequence(parts) => return joined(parts).map(Arc::new),
            Kind::Scalar(_) => return Layer::from_node(&document).map(Arc::new),
        };
        let mut known = self.0.lock();
        // The loader hands out the same nodes for as long as the file is unchanged.
        if let Some((_, layer)) = known.get(path).filter(|(seen, _)| Arc::ptr_eq(seen, entries)) {
            return Ok(layer.clone());
        }
        let layer = Arc::new(Layer::from_node(&document)?);
        known.insert(path.to_owned(), (entries.clone(), layer.clone()));
        Ok(layer)
    }
}

fn joined(parts: &[Node]) -> Result<Layer> {
    let mut layer = Layer::default();
    for part in parts {
        layer.absorb(&Layer::from_node(part)?, false);
    }
    Ok(layer)
}
