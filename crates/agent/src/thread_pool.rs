//! The threads that run jobs. A new one costs about as much as a quick job, so a few are kept.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::{io, thread};

use parking_lot::Mutex;

const STACK_BYTES: usize = 8 << 20;
const MAX_IDLE: usize = 8;

type Work = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub struct ThreadPool {
    idle: Arc<Mutex<Vec<Sender<Work>>>>,
}

impl ThreadPool {
    /// The work starts at once, however much else is running.
    pub fn start(&self, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let waiting = self.idle.lock().pop();
        let thread = waiting.map_or_else(|| self.spawn_thread(), Ok)?;
        thread.send(Box::new(work)).map_err(|_| io::Error::other("it has ended"))
    }

    fn spawn_thread(&self) -> io::Result<Sender<Work>> {
        let (sender, inbox) = mpsc::channel::<Work>();
        let (own, idle) = (sender.clone(), self.idle.clone());
        thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
            for work in inbox {
                work();
                let mut idle = idle.lock();
                if idle.len() == MAX_IDLE {
                    return;
                }
                idle.push(own.clone());
            }
        })?;
        Ok(sender)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;

    use super::*;

    #[test]
    fn no_work_waits_for_other_work_and_threads_are_used_again() {
        let (pool, count) = (ThreadPool::default(), 3 * MAX_IDLE);
        let (tell, told) = mpsc::channel();
        let round = || {
            let all_running = Arc::new(Barrier::new(count));
            for _ in 0..count {
                let (all_running, tell) = (all_running.clone(), tell.clone());
                let work = move || {
                    all_running.wait();
                    tell.send(thread::current().id()).unwrap();
                };
                pool.start(work).unwrap();
            }
            Vec::from_iter(told.iter().take(count))
        };
        let first = round();
        while pool.idle.lock().len() < MAX_IDLE {
            thread::yield_now();
        }
        assert!(round().iter().filter(|thread| first.contains(thread)).count() >= MAX_IDLE);
    }
}
