//! A range of bytes in an open file.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

/// Reading it uses it up; a clone has a position of its own.
#[derive(Clone, Debug)]
pub struct FilePart {
    pub file: Arc<File>,
    pub path: Arc<Path>,
    pub offset: u64,
    pub length: u64,
}

impl Read for FilePart {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let wanted = self.length.min(into.len() as u64) as usize;
        let count = self.file.read_at(&mut into[..wanted], self.offset)?;
        if count == 0 && wanted > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.offset += count as u64;
        self.length -= count as u64;
        Ok(count)
    }
}
