//! Work that may never answer, such as a look at a dead mount or a name lookup.

use std::sync::mpsc;
use std::time::Duration;

use super::crash;

/// The thread is left behind if the work never ends.
pub fn start<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> mpsc::Receiver<T> {
    let (sender, receiver) = mpsc::channel();
    // A thread that cannot start drops the sender, which reads as no answer.
    let _ = std::thread::Builder::new().spawn(crash::within_job(move || drop(sender.send(work()))));
    receiver
}

pub fn within<T: Send + 'static>(
    patience: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    start(work).recv_timeout(patience).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_that_never_ends_is_left_behind() {
        let (_keep_blocked, blocked) = mpsc::channel::<()>();
        assert_eq!(within(Duration::from_millis(10), move || blocked.recv().is_ok()), None);
        assert_eq!(within(Duration::from_secs(600), || 7), Some(7));
    }
}
