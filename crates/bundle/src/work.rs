//! Doing several transfers at once, and telling how far they are.

use std::io::{self, Read};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

use crate::sys::{Failure, Result};

const AT_ONCE: usize = 6;
/// Parsing YAML recurses.
const STACK_SIZE: usize = 64 << 20;

/// Is told a transfer's name, its bytes so far, and its bytes in all.
pub type Watch = Arc<dyn Fn(&str, u64, u64) + Send + Sync>;

/// The results in order, or every failure, each once.
pub fn parallel<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let queue = Mutex::new(Vec::from_iter(items).into_iter().enumerate());
    let done = Mutex::new(Vec::new());
    let next = || queue.lock().next();
    let worker = || {
        while let Some((place, item)) = next() {
            let outcome = work(item);
            done.lock().push((place, outcome));
        }
    };
    let helpers = queue.lock().len().min(AT_ONCE);
    thread::scope(|scope| {
        let start = |_| thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, worker);
        if (0..helpers).flat_map(start).count() == 0 {
            worker();
        }
    });
    let mut done = done.into_inner();
    done.sort_by_key(|(place, _)| *place);
    let (mut results, mut failures) = (Vec::new(), indexmap::IndexSet::new());
    for (_, outcome) in done {
        match outcome {
            Ok(result) => results.push(result),
            Err(failure) => drop(failures.insert(failure.message)),
        }
    }
    if failures.is_empty() {
        return Ok(results);
    }
    Err(Failure::new(Vec::from_iter(failures).join("\n")))
}

/// A reader that reports the count of bytes of each read.
pub struct Counted<R, F>(pub R, pub F);

impl<R: Read, F: FnMut(u64)> Read for Counted<R, F> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.0.read(into).inspect(|count| (self.1)(*count as u64))
    }
}
