//! Files and their content.

pub mod assemble;
pub mod blockinfile;
pub mod copy;
pub mod edit;
pub mod fetch;
pub mod file;
pub mod find;
pub mod ini_file;
pub mod lineinfile;
pub mod replace;
pub mod slurp;
pub mod stat;
pub mod tempfile;
pub mod tree;
pub mod unarchive;
