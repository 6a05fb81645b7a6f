//! Writing a command's answer, and what it says to the operator on the way.

use std::io::{self, Write};
use std::path::Path;

use crate::diagnostic::Result;
use crate::loader;
use crate::sys::printable;

pub fn print(text: &str) -> Result<()> {
    write_output(None, text.as_bytes())
}

/// For the operator, beside whatever standard output carries. The terminal may be gone.
pub fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{}", printable(text));
}

/// A line of standard input; empty at its end.
pub fn ask_aloud(prompt: &str) -> io::Result<String> {
    let _ = write!(io::stderr(), "{}", printable(prompt));
    io::stdin().lines().next().transpose().map(Option::unwrap_or_default)
}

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
