//! The way to a client: a queue of messages that a transport writes out.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use rmcp::ErrorData;
use rmcp::model::RequestId;
use serde::Serialize;
use serde_json::json;
use tokio::sync::{Notify, mpsc};

/// While a client has this much unread, its next request waits and notifications are dropped.
const MOST_UNREAD_BYTES: usize = 32 << 20;

pub struct Message {
    /// One line of JSON, without its line break.
    pub bytes: Vec<u8>,
    pub is_response: bool,
}

#[derive(Default)]
struct Unread {
    bytes: AtomicUsize,
    drained: Notify,
}

#[derive(Clone)]
pub struct Outlet {
    queue: mpsc::UnboundedSender<Option<Message>>,
    unread: Arc<Unread>,
}

/// The transport's end. It ends when an [`Outlet`] closes it, or every one is gone.
pub struct Inlet {
    queue: mpsc::UnboundedReceiver<Option<Message>>,
    unread: Arc<Unread>,
}

pub fn outlet() -> (Outlet, Inlet) {
    let ((sender, receiver), unread) = (mpsc::unbounded_channel(), Arc::<Unread>::default());
    (Outlet { queue: sender, unread: unread.clone() }, Inlet { queue: receiver, unread })
}

impl Outlet {
    pub fn push(&self, message: Message) {
        self.unread.bytes.fetch_add(message.bytes.len(), Relaxed);
        // If the client has gone, whoever works for it learns that from `closed`.
        let _ = self.queue.send(Some(message));
    }

    /// Ends the stream after what has been sent so far.
    pub fn close(&self) {
        let _ = self.queue.send(None);
    }

    pub fn send(&self, message: &impl Serialize, is_response: bool) {
        self.push(Message {
            bytes: serde_json::to_vec(message).expect("a message is JSON"),
            is_response,
        });
    }

    pub fn notify(&self, notification: &impl Serialize) {
        if self.unread_bytes() < MOST_UNREAD_BYTES {
            self.send(notification, false);
        }
    }

    pub fn fail(&self, id: Option<&RequestId>, error: &ErrorData) {
        self.send(&json!({ "jsonrpc": "2.0", "id": id, "error": error }), true);
    }

    fn unread_bytes(&self) -> usize {
        self.unread.bytes.load(Relaxed)
    }

    /// Waits until the client has read enough.
    pub async fn room(&self) {
        while self.unread_bytes() >= MOST_UNREAD_BYTES && !self.is_closed() {
            let drained = self.unread.drained.notified();
            if self.unread_bytes() >= MOST_UNREAD_BYTES {
                tokio::select! { () = drained => {}, () = self.closed() => {} }
            }
        }
    }

    pub async fn closed(&self) {
        self.queue.closed().await;
    }

    pub fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }
}

impl Inlet {
    pub fn poll_next(&mut self, cx: &mut Context) -> Poll<Option<Message>> {
        let next = ready!(self.queue.poll_recv(cx));
        Poll::Ready(self.take(next.flatten()))
    }

    pub async fn next(&mut self) -> Option<Message> {
        std::future::poll_fn(|cx| self.poll_next(cx)).await
    }

    pub fn next_now(&mut self) -> Option<Message> {
        let next = self.queue.try_recv().ok()?;
        self.take(next)
    }

    fn take(&mut self, next: Option<Message>) -> Option<Message> {
        let Some(message) = next else {
            self.queue.close();
            return None;
        };
        if self.unread.bytes.fetch_sub(message.bytes.len(), Relaxed) >= MOST_UNREAD_BYTES {
            self.unread.drained.notify_waiters();
        }
        Some(message)
    }
}
