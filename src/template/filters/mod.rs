//! Jinja's filters and Ansible's. Each file has a table of names and their functions.

mod combinations;
mod encoding;
mod general;
mod mapping;
mod numbers;
mod paths;
mod regex;
mod selection;
mod sequence;
mod serial;
mod text;

pub use combinations::{flatten, product_of, zipped};
pub use paths::files_matching;
pub use regex::flags as regex_flags;

use super::plugins::Table;

pub const TABLES: &[Table] = &[
    combinations::FILTERS,
    encoding::FILTERS,
    general::FILTERS,
    mapping::FILTERS,
    numbers::FILTERS,
    paths::FILTERS,
    regex::FILTERS,
    selection::FILTERS,
    sequence::FILTERS,
    serial::FILTERS,
    text::FILTERS,
];
