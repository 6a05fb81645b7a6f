//! Where in the user's files something was written.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Position {
    pub file: Arc<Path>,
    /// From 1; 0 when only the file is known.
    pub line: u32,
    /// From 1, in characters; 0 when unknown.
    pub column: u32,
}

impl Position {
    /// A whole file, or a source that is no file, such as `<command line>`.
    pub fn of_file(file: impl AsRef<Path>) -> Self {
        Self { file: file.as_ref().into(), line: 0, column: 0 }
    }

    pub fn at(&self, line: u32, column: u32) -> Self {
        Self { file: self.file.clone(), line, column }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", self.file.display())?;
        for number in [self.line, self.column].into_iter().take_while(|&number| number > 0) {
            write!(out, ":{number}")?;
        }
        Ok(())
    }
}
