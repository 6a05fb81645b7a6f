//! What the operator sees. It reads the event stream and knows nothing of how tasks run.

mod console;
mod diff;
mod explain;
mod json;
mod lines;
mod outputs;
mod progress;
pub mod record;
mod recorder;
mod style;

pub use explain::{print_error, print_warning};
pub use json::JsonLines;
pub use outputs::{Format, Layout, Outputs};
pub use recorder::Audience;
pub use style::printable;
