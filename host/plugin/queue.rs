//! The `concurrency` limit, and the bounded queue before it.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::sandbox::{Failure, FailureKind};

/// Calls that may wait for one plugin.
const PLACES: usize = 1024;
/// A call takes one more place for each of these in its arguments, which bounds the queue's memory.
const BYTES_PER_PLACE: usize = 256 << 10;

pub struct Queue {
    concurrency: u64,
    running: Arc<Semaphore>,
    waiting: Semaphore,
}

impl Queue {
    pub fn new(concurrency: u64) -> Self {
        let permits = concurrency.min(u32::MAX.into()) as usize;
        Self {
            concurrency,
            running: Arc::new(Semaphore::new(permits)),
            waiting: Semaphore::new(PLACES),
        }
    }

    /// Waits, in order of arrival, for `first` and then for a turn to run.
    pub async fn admit<T>(
        &self,
        bytes: usize,
        first: impl Future<Output = T>,
    ) -> Result<(T, OwnedSemaphorePermit), Failure> {
        let Ok(_place) = self.waiting.try_acquire_many((1 + bytes / BYTES_PER_PLACE) as u32) else {
            let message = format!(
                "The plugin is busy: it is at its concurrency limit of {} and its queue of {PLACES} is full. Try again shortly.",
                self.concurrency
            );
            return Err(Failure::new(FailureKind::Busy, message));
        };
        let first = first.await;
        Ok((
            first,
            self.running.clone().acquire_owned().await.expect("the semaphore is never closed"),
        ))
    }
}
