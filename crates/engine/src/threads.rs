//! Which thread an execution runs on. A few hosts share the engine's, which keeps their lines in
//! inventory order. When a lookup is about to block a thread, the others move off it.

use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Poll, Waker};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};

use super::execution::Outcome;
use crate::diagnostic::{Diagnostic, Result};

pub type Work = BoxFuture<'static, Result<Option<Outcome>>>;
type Slot = Arc<Mutex<(Work, Waker)>>;

/// The work on the engine's thread, in the order of its start, each with what waits for it.
static MOVABLE: Mutex<BTreeMap<u64, Slot>> = Mutex::new(BTreeMap::new());
static STARTED: AtomicU64 = AtomicU64::new(0);
static WAITS: AtomicU64 = AtomicU64::new(0);

/// How often a lookup has blocked a thread so far.
pub fn waits() -> u64 {
    WAITS.load(Ordering::Relaxed)
}

/// Starts it at once.
pub fn on_any_thread(work: Work) -> Work {
    let crashed = |error| Err(Diagnostic::new(format!("internal error: {error}")));
    tokio::spawn(work).map(move |ended| ended.unwrap_or_else(crashed)).boxed()
}

pub async fn here_until_one_waits(work: Work) -> Result<Option<Outcome>> {
    struct Listed(u64);
    impl Drop for Listed {
        fn drop(&mut self) {
            MOVABLE.lock().remove(&self.0);
        }
    }

    let slot = Arc::new(Mutex::new((work, Waker::noop().clone())));
    let listed = Listed(STARTED.fetch_add(1, Ordering::Relaxed));
    MOVABLE.lock().insert(listed.0, slot.clone());
    let mut is_first_poll = true;
    poll_fn(|context| {
        let (work, waker) = &mut *slot.lock();
        waker.clone_from(context.waker());
        // The other hosts get onto the list before this one can block the thread.
        if std::mem::take(&mut is_first_poll) {
            waker.wake_by_ref();
            return Poll::Pending;
        }
        let polled = work.poll_unpin(context);
        if polled.is_ready() {
            MOVABLE.lock().remove(&listed.0);
        }
        polled
    })
    .await
}

pub fn make_way(wait: &mut dyn FnMut()) {
    if !Handle::try_current().is_ok_and(|it| it.runtime_flavor() == RuntimeFlavor::MultiThread) {
        return wait();
    }
    WAITS.fetch_add(1, Ordering::Relaxed);
    MOVABLE.lock().retain(|_, slot| {
        // The one that is locked is running now.
        let Some(mut slot) = slot.try_lock() else { return true };
        let (work, waker) = &mut *slot;
        *work = on_any_thread(std::mem::replace(work, std::future::pending().boxed()));
        waker.wake_by_ref();
        false
    });
    tokio::task::block_in_place(wait);
}
