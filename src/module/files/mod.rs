//! Files and their content.

pub mod blockinfile;
pub mod copy;
pub mod edit;
pub mod file;
pub mod lineinfile;
pub mod replace;
pub mod slurp;
pub mod stat;
pub mod tree;
pub mod unarchive;
