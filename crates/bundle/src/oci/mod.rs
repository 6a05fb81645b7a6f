//! Images: their names and documents, registries, and the archives that other tools save.

mod credentials;
mod documents;
mod local;
mod pull;
mod push;
mod reference;
mod registry;

pub use documents::{Descriptor, INDEX};
pub use pull::{Pulled, chart, pull};
pub use push::push;
pub use reference::Reference;
pub use registry::{Access, Registries};
