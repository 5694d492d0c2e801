//! Fresh instances that are made before their call, and cleared away after its reply.
//!
//! Making and resetting an instance is half of a small call. Each still serves one call only.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, Semaphore};
use wasmtime::component::{Instance, InstancePre};

use super::access::Access;
use super::cell::{Cell, State};
use crate::config::Limits;
use crate::support::lock;

/// Instances made at a time. A burst of calls then shares one turn of the keeper.
const BATCH: usize = 4;
/// How long they wait for a call.
const SHELF_LIFE: Duration = Duration::from_secs(30);
/// An instance that has grown by more is cleared away at once: its call was not a short one, and
/// its pages are better handed back.
const MOST_SPENT_GROWTH: u64 = 512 << 10;
/// Plugins with a stock at once.
const MOST_STOCKS: usize = 8;
/// In all stocks together: ready, spent, and being cleared away.
pub(super) const MOST_HELD: usize = MOST_STOCKS * 3 * BATCH;

static KEEPERS: Semaphore = Semaphore::const_new(MOST_STOCKS);

/// One plugin's stock. It fills after the plugin's first call.
pub struct Stock(Arc<Shelf>);

struct Shelf {
    pre: InstancePre<State>,
    access: Arc<Access>,
    items: Mutex<Items>,
    emptied: Notify,
}

#[derive(Default)]
struct Items {
    ready: Vec<(Cell, Instance)>,
    spent: Vec<Cell>,
    /// Of an instance before its call.
    fresh_memory: u64,
    has_keeper: bool,
    /// The plugin is gone, or its instances cannot be made ahead.
    is_closed: bool,
}

impl Stock {
    pub fn new(pre: &InstancePre<State>, access: &Arc<Access>) -> Self {
        Self(Arc::new(Shelf {
            pre: pre.clone(),
            access: access.clone(),
            items: Mutex::default(),
            emptied: Notify::new(),
        }))
    }

    pub fn take(&self, limits: &Limits) -> Option<(Cell, Instance)> {
        let (mut cell, instance) = lock(&self.0.items).ready.pop()?;
        cell.unshelve(limits).then_some((cell, instance))
    }

    /// Takes a cell that has served its call, and never runs again.
    pub fn discard(&self, mut cell: Cell) {
        let mut items = lock(&self.0.items);
        if items.is_closed {
            return;
        }
        if !items.has_keeper {
            let Ok(place) = KEEPERS.try_acquire() else { return };
            items.has_keeper = true;
            let shelf = self.0.clone();
            tokio::spawn(async move {
                shelf.keep().await;
                drop(place);
            });
        }
        if items.ready.is_empty() {
            self.0.emptied.notify_one();
        }
        let has_grown = cell.memory() > items.fresh_memory + MOST_SPENT_GROWTH;
        if items.spent.len() < BATCH && !has_grown && cell.shelve() {
            items.spent.push(cell);
        }
    }
}

impl Drop for Stock {
    fn drop(&mut self) {
        lock(&self.0.items).is_closed = true;
        self.0.emptied.notify_one();
    }
}

impl Shelf {
    async fn keep(&self) {
        while !lock(&self.items).is_closed
            && tokio::time::timeout(SHELF_LIFE, self.emptied.notified()).await.is_ok()
        {
            // The reply goes out first.
            tokio::task::yield_now().await;
            let spent = std::mem::take(&mut lock(&self.items).spent);
            drop(spent);
            let is_wanted = |items: &Items| !items.is_closed && items.ready.len() < BATCH;
            // Counted, because calls on other threads may take them as fast as they come.
            for _ in (0..BATCH).take_while(|_| is_wanted(&lock(&self.items))) {
                let made = Cell::ahead(&self.pre, &self.access).await;
                let mut items = lock(&self.items);
                match made {
                    Some((cell, instance)) => {
                        items.fresh_memory = cell.memory();
                        items.ready.push((cell, instance));
                    }
                    None => items.is_closed = true,
                }
            }
        }
        let mut items = lock(&self.items);
        *items = Items { is_closed: items.is_closed, ..Items::default() };
    }
}
