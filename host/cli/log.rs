//! The log: one escaped line on stderr for each event.

use std::fmt::{Debug, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::{Duration, Instant, SystemTime};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Metadata, Subscriber, span};

use super::terminal::aside;
use crate::support::text::one_line;

/// Lines that may wait for a client that does not read our stderr. A server must never wait for one.
const MOST_WAITING_LINES: usize = 1024;
const FLUSH_TIME: Duration = Duration::from_millis(500);

static WRITER: OnceLock<SyncSender<String>> = OnceLock::new();
static WAITING: AtomicUsize = AtomicUsize::new(0);
static DROPPED: AtomicUsize = AtomicUsize::new(0);

struct Log {
    level: LevelFilter,
    is_serving: bool,
}

pub fn start(is_serving: bool) {
    let chosen = std::env::var("TOOLCELL_LOG").ok().filter(|level| !level.is_empty());
    let level = chosen.and_then(|level| level.parse().ok()).unwrap_or(LevelFilter::INFO);
    tracing::subscriber::set_global_default(Log { level, is_serving })
        .expect("this is the first log");
}

pub fn flush() {
    let began = Instant::now();
    while WAITING.load(Ordering::Acquire) > 0 && began.elapsed() < FLUSH_TIME {
        std::thread::sleep(Duration::from_micros(200));
    }
}

fn enqueue(line: String) {
    let writer = WRITER.get_or_init(|| {
        let (sender, lines) = sync_channel::<String>(MOST_WAITING_LINES);
        std::thread::spawn(move || {
            for line in lines {
                aside(&line);
                if let dropped @ 1.. = DROPPED.swap(0, Ordering::Relaxed) {
                    aside(&format!("{dropped} lines of the log were dropped, because stderr was not read fast enough"));
                }
                WAITING.fetch_sub(1, Ordering::Release);
            }
        });
        sender
    });
    WAITING.fetch_add(1, Ordering::Relaxed);
    if writer.try_send(line).is_err() {
        WAITING.fetch_sub(1, Ordering::Relaxed);
        DROPPED.fetch_add(1, Ordering::Relaxed);
    }
}

impl Subscriber for Log {
    /// Libraries stay out: what they log can quote a request, secrets and all.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.is_event()
            && metadata.target().starts_with("toolcell")
            && *metadata.level() <= self.level
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.level)
    }

    fn event(&self, event: &Event) {
        let mut message = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| {
            write!(message, "{value:?}").expect("a string takes any write")
        });
        let (level, message) = (event.metadata().level(), one_line(&message));
        if self.is_serving {
            enqueue(format!(
                "{} {level:>5} {message}",
                humantime::format_rfc3339_seconds(SystemTime::now())
            ));
        } else {
            aside(&format!("{}: {message}", level.as_str().to_lowercase()));
        }
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
