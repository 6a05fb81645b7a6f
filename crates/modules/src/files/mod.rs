//! Files and their content.

pub mod acl;
pub mod assemble;
pub mod blockinfile;
pub mod copy;
pub mod editing;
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

use crate::value::{Map, Value};

/// The `src` of a task that sends it from the controller, unless told that it is on the node.
fn sent_source(args: &Map) -> Option<(&'static str, &Value)> {
    let is_remote = args.get("remote_src").is_some_and(|it| it.to_bool() != Some(false));
    if is_remote || args.contains("copy") {
        return None;
    }
    Some(("files", args.get("src")?))
}
