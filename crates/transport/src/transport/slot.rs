//! Something that is costly to open and is shared until it breaks.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

use super::AttemptError;

pub struct Slot<T> {
    current: Mutex<Option<Arc<T>>>,
    /// Held while opening. Keeps the last failure, and when it happened.
    opening: tokio::sync::Mutex<Option<(Instant, AttemptError)>>,
}

impl<T> Default for Slot<T> {
    fn default() -> Self {
        Self { current: Mutex::default(), opening: Default::default() }
    }
}

impl<T> Slot<T> {
    /// All who wait during one attempt share its failure, rather than each timing out in turn.
    pub async fn get<Opening: Future<Output = Result<T, AttemptError>>>(
        &self,
        is_usable: impl Fn(&T) -> bool,
        open: impl FnOnce() -> Opening,
    ) -> Result<Arc<T>, AttemptError> {
        let asked = Instant::now();
        let mut failure = self.opening.lock().await;
        if let Some(current) = self.peek()
            && is_usable(&current)
        {
            return Ok(current);
        }
        if let Some((failed_at, error)) = &*failure
            && *failed_at > asked
        {
            return Err(error.clone());
        }
        let opened = Box::pin(open()).await.map(Arc::new);
        match &opened {
            Ok(opened) => *self.current.lock() = Some(opened.clone()),
            Err(error) => *failure = Some((Instant::now(), error.clone())),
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
