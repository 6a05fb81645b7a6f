//! Something that is costly to open and is shared until it breaks.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::Setback;

pub struct Slot<T> {
    current: Mutex<Option<Arc<T>>>,
    /// Held while opening. Keeps the last failure, and when it happened.
    turn: tokio::sync::Mutex<Option<(Instant, Setback)>>,
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self { current: Mutex::default(), turn: Default::default() }
    }
}

impl<T> Slot<T> {
    /// All who wait during one attempt share its failure, rather than each timing out in turn.
    pub async fn get<Opening: Future<Output = Result<T, Setback>>>(
        &self,
        is_usable: impl Fn(&T) -> bool,
        open: impl FnOnce() -> Opening,
    ) -> Result<Arc<T>, Setback> {
        let asked = Instant::now();
        let mut failure = self.turn.lock().await;
        if let Some(current) = self.peek().filter(|current| is_usable(current)) {
            return Ok(current);
        }
        if let Some((_, setback)) = failure.as_ref().filter(|(failed, _)| *failed > asked) {
            return Err(setback.clone());
        }
        let opened = Box::pin(open()).await.map(Arc::new);
        match &opened {
            Ok(opened) => *self.current.lock() = Some(opened.clone()),
            Err(setback) => *failure = Some((Instant::now(), setback.clone())),
        }
        opened
    }

    pub fn peek(&self) -> Option<Arc<T>> {
        self.current.lock().clone()
    }

    pub fn take(&self) -> Option<Arc<T>> {
        self.current.lock().take()
    }
}
