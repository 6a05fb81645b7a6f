//! What `include_vars` has given. A large file is held once, however many hosts include it.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Layer, Layers};
use crate::value::{Position, Value};

/// In bytes. Less than this is copied for each host.
const LARGE: usize = 4 << 10;
const RECENT_KEPT: usize = 16;
const MOST_LAYERS: usize = 32;

/// The latest large sets of variables, each with the place of the task that included it.
#[derive(Default)]
pub struct RecentIncludes(Mutex<VecDeque<(Value, Position, Arc<Layer>)>>);

impl RecentIncludes {
    /// The mapping as a layer. It is replaced by an identical one that another host has.
    pub fn share(&self, variables: &mut Value, position: &Position) -> Arc<Layer> {
        let layer_of = |variables: &Value| {
            Arc::new(
                variables
                    .as_map()
                    .map(|map| Layer::from_map(map, Some(position)))
                    .unwrap_or_default(),
            )
        };
        if variables.contents().size < LARGE {
            return layer_of(variables);
        }
        let mut recent = self.0.lock();
        let known = recent
            .iter()
            .find(|(known, place, _)| place == position && known.is_identical(variables));
        if let Some((known, _, layer)) = known {
            *variables = known.clone();
            return layer.clone();
        }
        let layer = layer_of(variables);
        recent.truncate(RECENT_KEPT - 1);
        recent.push_front((variables.clone(), position.clone(), layer.clone()));
        layer
    }
}

/// Adds to one host's layers. With `merge`, mappings of the same name are merged.
pub fn add(layers: &mut Layers, added: &Arc<Layer>, merge: bool) {
    // To merge across layers would also merge with what a value in between has replaced.
    let is_full = layers.len() >= if merge { 1 } else { MOST_LAYERS };
    let is_small = |layer: &Layer| layer.len() * 2 * size_of::<Value>() < LARGE;
    match layers.last_mut() {
        Some(top)
            if is_full || is_small(added) && (is_small(top) || Arc::strong_count(top) == 1) =>
        {
            Arc::make_mut(top).absorb(added, merge);
        }
        _ => layers.push(added.clone()),
    }
}
