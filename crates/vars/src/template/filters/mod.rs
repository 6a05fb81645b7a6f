//! Jinja's filters and Ansible's. Each file has a table of names and their functions.

mod certificate;
mod combinations;
mod encoding;
mod general;
mod layout;
mod links;
mod mapping;
mod numbers;
mod paths;
mod query;
mod regex;
mod secrets;
mod selection;
mod sequence;
mod serial;
mod text;
mod web;

pub use combinations::{flatten, product_of, zipped};
pub use paths::files_matching;
pub use regex::flags as regex_flags;
pub use secrets::Scheme;
pub use web::TESTS as URL_TESTS;

use super::plugins::Table;

pub const TABLES: &[Table] = &[
    certificate::FILTERS,
    combinations::FILTERS,
    encoding::FILTERS,
    general::FILTERS,
    layout::FILTERS,
    links::FILTERS,
    mapping::FILTERS,
    numbers::FILTERS,
    paths::FILTERS,
    query::FILTERS,
    regex::FILTERS,
    secrets::FILTERS,
    selection::FILTERS,
    sequence::FILTERS,
    serial::FILTERS,
    text::FILTERS,
    web::FILTERS,
    super::network::FILTERS,
];
