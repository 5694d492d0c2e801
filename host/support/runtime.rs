//! What all of tokio's runtimes here have in common.

use std::time::Duration;

use tokio::runtime::Builder;

/// For a thread that has done blocking work. tokio starts another whenever none is idle at that
/// instant, and wakes them in rotation, so with its default of ten seconds a busy host never loses
/// one, and each holds half a megabyte.
const IDLE_TIME: Duration = Duration::from_millis(2);

pub fn configured(mut builder: Builder) -> Builder {
    builder.enable_all().thread_keep_alive(IDLE_TIME);
    builder
}
