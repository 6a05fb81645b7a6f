//! What the operator sees. It reads the event stream and knows nothing of how tasks run.

mod ad_hoc;
mod callbacks;
mod console;
mod diff;
mod explain;
mod folding;
mod gather;
mod hunks;
mod json;
mod lines;
mod outputs;
mod phases;
mod progress;
mod recap;
pub mod record;
mod recorder;
mod result;
mod style;
mod summary;

pub use callbacks::RunDescription;
pub use explain::{
    CommandWords, described, hints_at_secret, indented, print_error, print_warning, prose,
    set_command_words, short_path, short_position, what_happened,
};
pub use gather::{counted, some_of};
pub use json::JsonLines;
pub use outputs::{Format, Layout, Outputs};
pub use recorder::{Audience, Recorder};
pub use style::{Palette, Tone, duration};
pub use summary::Summary;
