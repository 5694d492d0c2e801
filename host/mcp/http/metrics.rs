//! `/metrics`, for Prometheus.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use http::StatusCode;
use http_body_util::{BodyExt, Full};
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::response::{Refusal, Response, typed};
use crate::catalog::{Caller, Catalog, Record};
use crate::support::lock;

/// A plugin that keeps renaming its tools cannot grow the metrics past this many series of each.
const MOST_SERIES: usize = 50_000;
const LIMITS: [&str; 6] = ["fuel", "memory", "timeout", "output", "disk", "busy"];

type Labels<const N: usize> = [(&'static str, String); N];

/// One tool's metrics, found once instead of by their labels for each call.
struct Series {
    plugin: String,
    fuel: Counter,
    seconds: Histogram,
    successes: Option<Counter>,
}

fn tool_labels(record: &Record) -> Labels<2> {
    [("plugin", record.plugin.clone()), ("tool", record.tool.clone())]
}

pub struct Metrics {
    /// By tool.
    known: Mutex<HashMap<String, Series>>,
    registry: Registry,
    series: AtomicUsize,
    calls: Family<Labels<3>, Counter>,
    limit_hits: Family<Labels<3>, Counter>,
    fuel: Family<Labels<2>, Counter>,
    seconds: Family<Labels<2>, Histogram, fn() -> Histogram>,
}

impl Metrics {
    pub fn observing(catalog: &Catalog) -> Arc<Self> {
        let mut metrics = Self {
            known: Mutex::default(),
            registry: Registry::with_prefix("toolcell"),
            series: AtomicUsize::new(0),
            calls: Family::default(),
            limit_hits: Family::default(),
            fuel: Family::default(),
            seconds: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.000_025, 4.0, 11))
            }),
        };
        metrics.registry.register("calls", "Calls, by how they ended", metrics.calls.clone());
        metrics.registry.register(
            "limit_hits",
            "Calls that a limit ended",
            metrics.limit_hits.clone(),
        );
        metrics.registry.register("fuel", "Fuel burned", metrics.fuel.clone());
        metrics.registry.register(
            "call_duration_seconds",
            "Time of a call, waiting included",
            metrics.seconds.clone(),
        );
        let metrics = Arc::new(metrics);
        let observer = metrics.clone();
        catalog.observe(move |record| observer.count(record));
        metrics
    }

    fn count(&self, record: &Record) {
        let mut known = lock(&self.known);
        let is_current = |series: &&mut Series| series.plugin == record.plugin;
        let series = match known.get_mut(&record.tool).filter(is_current) {
            Some(series) => series,
            None => {
                let Some(series) = self.series(record) else { return };
                known.entry(record.tool.clone()).insert_entry(series).into_mut()
            }
        };
        series.fuel.inc_by(record.usage.map_or(0, |usage| usage.fuel));
        series.seconds.observe(record.latency.as_secs_f64());
        let successes = series.successes.as_ref().filter(|_| record.outcome == "ok");
        if let Some(successes) = successes {
            successes.inc();
            return;
        }
        let labels = |key| {
            let [plugin, tool] = tool_labels(record);
            [plugin, tool, (key, record.outcome.to_owned())]
        };
        let calls = self.calls.get_or_create_owned(&labels("outcome"));
        calls.inc();
        if record.outcome == "ok" {
            series.successes = Some(calls);
        } else if LIMITS.contains(&record.outcome) {
            self.limit_hits.get_or_create(&labels("limit")).inc();
        }
    }

    fn series(&self, record: &Record) -> Option<Series> {
        let labels = tool_labels(record);
        let is_new = self.fuel.get(&labels).is_none();
        (!is_new || self.series.fetch_add(1, Ordering::Relaxed) < MOST_SERIES).then(|| Series {
            plugin: record.plugin.clone(),
            fuel: self.fuel.get_or_create_owned(&labels),
            seconds: self.seconds.get_or_create_owned(&labels),
            successes: None,
        })
    }

    pub fn respond(&self, caller: &Caller) -> Result<Response, Refusal> {
        if caller.plugins.is_some() {
            return Err(Refusal::new(
                StatusCode::FORBIDDEN,
                "The metrics cover every plugin, and this token is confined to some",
            ));
        }
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("a string takes any write");
        Ok(typed(
            StatusCode::OK,
            "application/openmetrics-text; version=1.0.0; charset=utf-8",
            Full::from(text).boxed(),
        ))
    }
}
