//! Most calls end without ever waiting, and so need no task of their own.

use std::pin::Pin;
use std::task::Poll;

/// Polls `work` once. The error is the rest of it, for a task to finish.
///
/// It comes boxed, or each future on the way here would hold a copy of its kilobytes.
pub async fn first_turn<F: Future>(mut work: Pin<Box<F>>) -> Result<F::Output, Pin<Box<F>>> {
    match std::future::poll_fn(|cx| Poll::Ready(work.as_mut().poll(cx))).await {
        Poll::Ready(output) => Ok(output),
        Poll::Pending => Err(work),
    }
}
