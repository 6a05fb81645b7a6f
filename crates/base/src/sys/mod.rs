//! Small helpers for files, paths, processes and text, shared by the controller and the agent.

pub mod accounts;
mod digest;
mod display;
mod encoding;
mod failure;
mod files;
pub mod fuzz;
pub mod hosts;
pub mod path;
pub mod process_tree;
pub mod programs;
mod shell;
mod staged;
pub mod waiting;
pub mod wildcard;
pub mod xdg;

pub use digest::Algorithm;
pub use display::{abridged, printable, without_passwords};
pub use encoding::{Encoding, unescape};
pub use failure::{Failure, Result};
pub use files::{
    create_parents, error_text, folder_prefix, open_private, os_error, private_folder,
    private_folder_in, read_if_present, read_text_if_present, sync_folder, tar_header,
};
pub use path::NodePath;
pub use process_tree::kill_tree;
pub use shell::{shell_quote, split_words};
pub use staged::{Staged, finish_writing};

/// For a parameter that is true by default: `#[serde(default = "yes")]`.
pub fn yes() -> bool {
    true
}
