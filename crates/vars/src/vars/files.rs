//! Variable files as layers, each built once and shared by all that use it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Layer, Layers};
use crate::diagnostic::Result;
use crate::loader::Loader;
use crate::yaml::{Kind, Node};

type Entries = Arc<[(Node, Node)]>;
/// Each layer with what it was built from.
type Built<Key, Source> = Mutex<HashMap<Key, (Source, Arc<Layer>)>>;

#[derive(Default)]
pub struct LayerFiles {
    single: Built<PathBuf, Entries>,
    combined: Built<Vec<PathBuf>, Layers>,
}

impl LayerFiles {
    pub fn load(&self, loader: &Loader, path: &Path) -> Result<Arc<Layer>> {
        let document = loader.yaml(path)?;
        let entries = match &document.kind {
            Kind::Mapping(entries) => entries,
            Kind::Sequence(parts) => return joined(parts).map(Arc::new),
            Kind::Scalar(_) => return Layer::from_node(&document).map(Arc::new),
        };
        let mut known = self.single.lock();
        // The loader hands out the same nodes for as long as the file is unchanged.
        if let Some((_, layer)) = known.get(path).filter(|(seen, _)| Arc::ptr_eq(seen, entries)) {
            return Ok(layer.clone());
        }
        let layer = Arc::new(Layer::from_node(&document)?);
        known.insert(path.to_owned(), (entries.clone(), layer.clone()));
        Ok(layer)
    }

    /// Several files as one layer, in which the later ones win.
    pub fn load_all(&self, loader: &Loader, paths: &[PathBuf], merge: bool) -> Result<Arc<Layer>> {
        let mut parts: Layers =
            paths.iter().map(|path| self.load(loader, path)).collect::<Result<_>>()?;
        if parts.len() < 2 {
            return Ok(parts.pop().unwrap_or_default());
        }
        let mut known = self.combined.lock();
        if let Some((seen, layer)) = known.get(paths)
            && seen.iter().zip(&parts).all(|(seen, part)| Arc::ptr_eq(seen, part))
        {
            return Ok(layer.clone());
        }
        let mut layer = Layer::default();
        for part in parts.iter() {
            layer.supersede(part, merge);
        }
        let layer = Arc::new(layer);
        known.insert(paths.to_vec(), (parts, layer.clone()));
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn several_files_are_combined_again_only_when_one_changes() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["a.yml", "b.yml"].map(|name| folder.path().join(name));
        std::fs::write(&paths[0], "x: 1\ny: 1").unwrap();
        std::fs::write(&paths[1], "y: 2").unwrap();
        let (files, loader) = (LayerFiles::default(), Loader::default());
        let load = || files.load_all(&loader, &paths, false).unwrap();
        let first = load();
        assert_eq!(first.to_map(), [("x", 1), ("y", 2)].into_iter().collect());
        assert!(Arc::ptr_eq(&first, &load()));
        std::fs::write(&paths[1], "y: 3").unwrap();
        assert_eq!(load().to_map(), [("x", 1), ("y", 3)].into_iter().collect());
    }
}
