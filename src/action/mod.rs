//! The controller's half of a task. A task whose name is not here goes straight to its module.

mod cached_download;
mod call;
mod files;

use futures_util::future::BoxFuture;

pub use call::{Call, Error, FREE_FORM, Remote, Result};

use crate::module::{self, Signature};
use crate::value::Map;

const BUILTIN: &str = "ansible.builtin";

pub struct Action {
    /// The collection whose name may qualify the action's.
    pub collection: &'static str,
    pub name: &'static str,
    /// The struct that names and documents its parameters, unless its module's does.
    pub signature: Option<Signature>,
    pub run: for<'a> fn(&'a Call<'a>) -> BoxFuture<'a, Result<Map>>,
}

/// An entry for an `async fn(&Call) -> Result<Map>`, and for its parameter struct if it has its own.
macro_rules! action {
    ($collection:expr, $name:literal, $run:path) => {
        Action {
            collection: $collection,
            name: $name,
            signature: None,
            run: |call| Box::pin($run(call)),
        }
    };
    ($collection:expr, $name:literal, $run:path, $parameters:ty) => {
        Action {
            signature: Some(Signature::of::<$parameters>()),
            ..action!($collection, $name, $run)
        }
    };
}

/// Every action, in alphabetical order within its collection.
static REGISTRY: &[Action] = &[
    action!(BUILTIN, "copy", files::copy::run),
    action!(BUILTIN, "shell", files::shell::run),
    action!(BUILTIN, "template", files::template::run, files::template::Template),
    action!(BUILTIN, "unarchive", files::unarchive::run),
    action!(module::KUBE, "cached_download", cached_download::run, cached_download::CachedDownload),
];

/// Finds an action by its short name.
pub fn find(name: &str) -> Option<&'static Action> {
    REGISTRY.iter().find(|action| action.name == name)
}

pub fn all() -> &'static [Action] {
    REGISTRY
}

/// The parameters of the task with this short name; `None` if they are not known.
pub fn signature(name: &str) -> Option<Signature> {
    find(name)
        .and_then(|action| action.signature)
        .or(module::find(name).map(|entry| entry.signature))
}
