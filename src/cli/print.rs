//! Writing a command's answer.

use std::io::{self, Write};
use std::path::Path;

use crate::diagnostic::Result;
use crate::loader;

/// Writes to the file or else to standard output, whose reader may stop early, as `head` does.
pub fn write_output(file: Option<&Path>, content: &[u8]) -> Result<()> {
    let written = match file {
        Some(file) => std::fs::write(file, content),
        None => io::stdout().write_all(content).and_then(|()| io::stdout().flush()),
    };
    match written {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(loader::cannot("write to", file.unwrap_or(Path::new("standard output")), &error))
        }
        _ => Ok(()),
    }
}
