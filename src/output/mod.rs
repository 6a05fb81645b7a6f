//! What the operator sees. It reads the event stream and knows nothing of how tasks run.

mod console;
mod diff;
mod explain;
mod lines;
mod progress;
mod style;

pub use console::Console;
pub use explain::print_error;
pub use lines::{Layout, Options};
pub use style::printable;
