//! Playbooks, roles and task files, read into validated models that keep their positions.

mod arguments;
mod collection;
mod context;
mod fields;
mod foreign;
mod import;
mod keywords;
mod paths;
mod play;
mod resolve;
mod role;
mod select;
mod steps;
mod task;

use std::sync::Arc;

pub use arguments::takes_command;
pub use context::Context;
pub use fields::Located;
pub use import::load;
pub use keywords::Setting;
pub use play::{Play, Prompt};
pub use resolve::{Implementation, Resolved};
pub use role::{Role, RoleOptions};
pub use select::{TagFilter, starting_at};
pub use steps::{Block, Handler, Reader, Step, Yield};
pub use task::{Kind, Loop, Meta, Task, unknown_module};

use crate::bridge::Bridge;
use crate::vars::Variables;

/// How deep imports and role dependencies may nest. Real projects stay under 20.
const MAX_IMPORT_DEPTH: usize = 100;

/// What everything that is loaded during one run shares.
pub struct Project {
    pub variables: Arc<Variables>,
}

impl Project {
    pub fn new(variables: Arc<Variables>) -> Self {
        Self { variables }
    }

    pub fn bridge(&self) -> &Arc<Bridge> {
        self.variables.templar.bridge()
    }
}
