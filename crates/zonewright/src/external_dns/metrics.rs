//! ExternalDNS's metric names, so that its dashboards and alerts keep working.

use std::collections::BTreeMap;
use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;
use zonewright_cluster::TroubleKind;
use zonewright_core::RecordType;
use zonewright_engine::Totals;

use super::Parts;
use super::calls::Calls;

pub(super) fn register(registry: &mut Registry, parts: Parts, provider: &str) {
    let (calls, webhook) = (Calls::observe(), provider == "webhook");
    let metrics = Metrics { parts, calls, webhook, last_sync: Mutex::default() };
    registry.sub_registry_with_prefix("external_dns").register_collector(Box::new(metrics));
}

struct Metrics {
    parts: Parts,
    calls: Calls,
    webhook: bool,
    /// What was last shown. It stands still while the sources are out of date.
    last_sync: Mutex<Option<SystemTime>>,
}

impl fmt::Debug for Metrics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Metrics")
    }
}

impl Collector for Metrics {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let (encoder, totals) = (&mut encoder, self.parts.engine.totals());
        let arch = std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
        let build = vec![("version", env!("CARGO_PKG_VERSION")), ("os", std::env::consts::OS), ("arch", &arch)];
        gauges(encoder, "build_info", "The running version of zonewright", [(build, 1.0)])?;
        self.encode_progress(encoder, &totals)?;
        encode_sets(encoder, "source", "Record sets that are wanted", &totals.wanted)?;
        encode_sets(encoder, "registry", "Record sets in the zones", &totals.stored)?;
        encode_sets(encoder, "controller_verified", "Record sets that are wanted and in the zones", &totals.verified)?;
        gauge(encoder, "source_endpoints_total", "Record sets that are wanted", sum(&totals.wanted))?;
        gauge(encoder, "registry_endpoints_total", "Record sets in the zones", sum(&totals.stored))?;
        self.calls.encode_durations(encoder)?;
        if self.webhook { self.calls.encode_webhook(encoder) } else { Ok(()) }
    }
}

impl Metrics {
    fn encode_progress(&self, encoder: &mut DescriptorEncoder, totals: &Totals) -> fmt::Result {
        let (search, troubles) = (self.parts.search.borrow().clone(), self.parts.cluster.troubles());
        let cut_off =
            troubles.iter().any(|(_, trouble)| !matches!(trouble.kind, TroubleKind::Absent | TroubleKind::Forbidden));
        let mut last_sync = self.last_sync.lock();
        if !cut_off || last_sync.is_none() {
            *last_sync = totals.last_sync;
        }
        let in_a_row = totals.consecutive_errors.max(search.failures_in_a_row) as f64;
        let last_attempt = seconds(totals.last_attempt);
        gauge(encoder, "controller_last_sync_timestamp_seconds", "The last success", seconds(*last_sync))?;
        gauge(encoder, "controller_last_reconcile_timestamp_seconds", "The last attempt", last_attempt)?;
        gauge(encoder, "controller_consecutive_soft_errors", "Failed calls to the provider, in a row", in_a_row)?;
        counter(encoder, "controller_no_op_runs", "Looks at a zone for drift", totals.checks)?;
        counter(encoder, "registry_errors", "Failed calls to the provider", totals.errors + search.failures)?;
        counter(encoder, "source_errors", "Failed lists and watches", self.parts.cluster.failures())
    }
}

/// By type, and under the names that releases up to v0.17 had.
fn encode_sets(
    encoder: &mut DescriptorEncoder,
    stem: &str,
    help: &str,
    sets: &BTreeMap<RecordType, usize>,
) -> fmt::Result {
    let mut counts = BTreeMap::from(["a", "aaaa", "cname"].map(|rtype| (rtype.to_owned(), 0.0)));
    for (rtype, count) in sets {
        let rtype = if *rtype == RecordType::Alias { RecordType::Cname } else { *rtype };
        *counts.entry(rtype.to_string().to_lowercase()).or_default() += *count as f64;
    }
    let samples = counts.iter().map(|(rtype, count)| (vec![("record_type", rtype.as_str())], *count));
    gauges(encoder, &format!("{stem}_records"), help, samples)?;
    ["a", "aaaa"].iter().try_for_each(|rtype| gauge(encoder, &format!("{stem}_{rtype}_records"), help, counts[*rtype]))
}

fn sum(sets: &BTreeMap<RecordType, usize>) -> f64 {
    sets.values().sum::<usize>() as f64
}

fn seconds(time: Option<SystemTime>) -> f64 {
    time.and_then(|time| time.duration_since(UNIX_EPOCH).ok()).map_or(0.0, |since| since.as_secs() as f64)
}

fn counter(encoder: &mut DescriptorEncoder, name: &str, help: &str, value: u64) -> fmt::Result {
    ConstCounter::new(value).encode(encoder.encode_descriptor(name, help, None, MetricType::Counter)?)
}

pub(super) fn gauge(encoder: &mut DescriptorEncoder, name: &str, help: &str, value: f64) -> fmt::Result {
    encoder.encode_descriptor(name, help, None, MetricType::Gauge)?.encode_gauge(&value)
}

pub(super) fn gauges<'a>(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (Vec<(&'a str, &'a str)>, f64)>,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
    samples.into_iter().try_for_each(|(labels, value)| family.encode_family(&labels)?.encode_gauge(&value))
}
