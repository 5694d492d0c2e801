//! How many fresh instances run at once, over all plugins, and which of them come from the pool.
//!
//! Each slot of the pool costs a system call at every start, so the pool is only as large as a busy
//! host needs. Past that, calls are waiting for something, and a slower instance does not matter.

use tokio::sync::{Semaphore, SemaphorePermit};

use super::failure::Failure;

const MOST_RUNNING: usize = 512;
/// The rest of the pool is for the stock.
pub(super) const MOST_POOLED: usize = 48;

static POOLED: Semaphore = Semaphore::const_new(MOST_POOLED);
static OUTSIDE: Semaphore = Semaphore::const_new(MOST_RUNNING - MOST_POOLED);

/// Leave to run one instance. The default is for one that would never come from the pool.
#[derive(Default)]
pub struct Place {
    pub is_overflow: bool,
    _permit: Option<SemaphorePermit<'static>>,
}

impl Place {
    pub fn take() -> Result<Self, Failure> {
        let take = |places: &'static Semaphore, is_overflow| {
            places.try_acquire().map(|permit| Self { is_overflow, _permit: Some(permit) })
        };
        take(&POOLED, false).or_else(|_| take(&OUTSIDE, true)).map_err(|_| Failure::full())
    }
}
