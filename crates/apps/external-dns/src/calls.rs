//! ExternalDNS's metrics of outgoing HTTP calls.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use prometheus_client::encoding::DescriptorEncoder;
use zonewright_http::{Call, Method, observe_calls};

use super::metrics::{gauge, gauges};

const SAMPLES: usize = 128;
/// Some APIs end their paths in a record's id. Past this many series, paths are not told apart.
const MAX_SERIES: usize = 200;
const WEBHOOK_CALLS: [(&str, Method, &str); 3] = [
    ("records", Method::GET, "records"),
    ("applychanges", Method::POST, "records"),
    ("adjustendpoints", Method::POST, "adjustendpoints"),
];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Series {
    scheme: String,
    host: String,
    path: String,
    method: String,
    /// Empty if there was no answer.
    status: String,
}

#[derive(Default)]
struct Timings {
    count: u64,
    seconds: f64,
    latest: VecDeque<f64>,
}

#[derive(Clone, Default)]
pub(super) struct Calls(Arc<Mutex<BTreeMap<Series, Timings>>>);

impl Calls {
    pub(super) fn observe() -> Self {
        let calls = Self::default();
        let observer = calls.clone();
        observe_calls(move |call| observer.record(call));
        calls
    }

    fn record(&self, call: &Call) {
        let host = call.url.host_str().unwrap_or_default();
        let mut series = Series {
            scheme: call.url.scheme().to_owned(),
            host: call
                .url
                .port()
                .map_or_else(|| host.to_owned(), |port| format!("{host}:{port}")),
            path: call
                .url
                .path()
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .replace(['"', '\\'], ""),
            method: call.method.to_string(),
            status: call
                .status
                .map(|status| status.as_str().to_owned())
                .unwrap_or_default(),
        };
        let mut all = self.0.lock();
        if all.len() >= MAX_SERIES && !all.contains_key(&series) {
            series.path = "other".to_owned();
        }
        let timings = all.entry(series).or_default();
        timings.count += 1;
        timings.seconds += call.elapsed.as_secs_f64();
        timings.latest.truncate(SAMPLES - 1);
        timings.latest.push_front(call.elapsed.as_secs_f64());
    }

    /// The metrics library has no summaries, so the three families of one are written as gauges.
    pub(super) fn encode_durations(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        const HELP: &str = "Seconds that calls to the provider took";
        let all = self.0.lock();
        let quantiles = all.iter().flat_map(|(series, timings)| {
            let mut sorted = Vec::from(timings.latest.clone());
            sorted.sort_by(f64::total_cmp);
            [("0.5", 50), ("0.9", 90), ("0.99", 99)].map(|(quantile, percent)| {
                (
                    [series.labels(), vec![("quantile", quantile)]].concat(),
                    sorted[sorted.len() * percent / 100],
                )
            })
        });
        gauges(encoder, "http_request_duration_seconds", HELP, quantiles)?;
        let each = |value: fn(&Timings) -> f64| {
            all.iter()
                .map(move |(series, timings)| (series.labels(), value(timings)))
        };
        gauges(
            encoder,
            "http_request_duration_seconds_sum",
            HELP,
            each(|timings| timings.seconds),
        )?;
        gauges(
            encoder,
            "http_request_duration_seconds_count",
            HELP,
            each(|timings| timings.count as f64),
        )
    }

    pub(super) fn encode_webhook(&self, encoder: &mut DescriptorEncoder) -> fmt::Result {
        let all = self.0.lock();
        for (name, method, path) in WEBHOOK_CALLS {
            for (what, only_failed) in [("requests", false), ("errors", true)] {
                let matching = all.iter().filter(|(series, _)| {
                    series.method == method.as_str()
                        && series.path == path
                        && !(only_failed && series.status.starts_with('2'))
                });
                let count = matching.map(|(_, timings)| timings.count).sum::<u64>() as f64;
                let name = format!("webhook_provider_{name}_{what}_total");
                gauge(encoder, &name, "Calls to the webhook provider", count)?;
            }
        }
        Ok(())
    }
}

impl Series {
    fn labels(&self) -> Vec<(&str, &str)> {
        vec![
            ("handler", "instrumented_http"),
            ("scheme", &self.scheme),
            ("host", &self.host),
            ("path", &self.path),
            ("method", &self.method),
            ("status", &self.status),
        ]
    }
}
