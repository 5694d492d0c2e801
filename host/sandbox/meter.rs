//! The `disk` limit: what one call writes to its folders.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use wasmtime_wasi::p2::{DynOutputStream, OutputStream, Pollable, StreamError, StreamResult};

use super::failure::{Failure, FailureKind};
use crate::support::text::size;

/// Every open stream can hold one write in the host's memory.
const MOST_BYTES_PER_WRITE: usize = 256 << 10;

pub struct Meter {
    limit: AtomicU64,
    written: AtomicU64,
}

impl Meter {
    pub fn new(limit: u64) -> Self {
        Self { limit: limit.into(), written: 0.into() }
    }

    pub fn reset(&self, limit: u64) {
        self.limit.store(limit, Relaxed);
        self.written.store(0, Relaxed);
    }

    /// Called before the bytes are written, so the limit is never passed.
    pub fn charge(&self, bytes: u64) -> Result<(), Failure> {
        let (limit, written) =
            (self.limit.load(Relaxed), self.written.load(Relaxed).saturating_add(bytes));
        self.written.store(written, Relaxed);
        if written > limit { Err(Failure::limit(FailureKind::Disk, size(limit))) } else { Ok(()) }
    }
}

pub struct MeteredStream {
    pub file: DynOutputStream,
    pub meter: Arc<Meter>,
    /// The hole that the first write will leave before itself.
    pub gap: u64,
}

#[async_trait::async_trait]
impl Pollable for MeteredStream {
    async fn ready(&mut self) {
        self.file.ready().await;
    }
}

#[async_trait::async_trait]
impl OutputStream for MeteredStream {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        if bytes.len() > MOST_BYTES_PER_WRITE {
            return Err(StreamError::trap("a write is larger than check-write permitted"));
        }
        let cost = std::mem::take(&mut self.gap).saturating_add(bytes.len() as u64);
        self.meter.charge(cost).map_err(|failure| StreamError::Trap(failure.into()))?;
        self.file.write(bytes)
    }

    fn flush(&mut self) -> StreamResult<()> {
        self.file.flush()
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(self.file.check_write()?.min(MOST_BYTES_PER_WRITE))
    }

    async fn cancel(&mut self) {
        self.file.cancel().await;
    }
}
