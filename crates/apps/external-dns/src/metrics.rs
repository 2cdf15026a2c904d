//! ExternalDNS's metric names, so that its dashboards and alerts keep working.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;
use zonewright_catalog::flags::Wiring;
use zonewright_core::{Reason, RecordType};
use zonewright_engine::{NameReport, Report, Totals};
use zonewright_kube::ApiErrorKind;

use super::Components;
use super::calls::Calls;
use super::usage::Usage;

pub(super) fn register(
    registry: &mut Registry,
    components: Components,
    wiring: &Wiring,
    owner: &str,
) {
    let calls = Calls::observe();
    let webhook = wiring.has_webhook_metrics;
    let metrics = Metrics {
        components,
        calls,
        webhook,
        owner: label(owner),
        last_sync: Mutex::default(),
    };
    registry.register_collector(Box::new(Usage));
    registry
        .sub_registry_with_prefix("external_dns")
        .register_collector(Box::new(metrics));
}

struct Metrics {
    components: Components,
    calls: Calls,
    webhook: bool,
    owner: String,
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
        let encoder = &mut encoder;
        let totals = self.components.engine.totals();
        let arch = std::env::consts::ARCH
            .replace("x86_64", "amd64")
            .replace("aarch64", "arm64");
        let build = vec![
            ("version", env!("CARGO_PKG_VERSION")),
            ("os", std::env::consts::OS),
            ("arch", &arch),
        ];
        gauges(
            encoder,
            "build_info",
            "The running version of zonewright",
            [(build, 1.0)],
        )?;
        self.encode_progress(encoder, &totals)?;
        encode_sets(
            encoder,
            "source",
            "Record sets that are wanted",
            &totals.wanted,
        )?;
        encode_sets(
            encoder,
            "registry",
            "Record sets in the zones",
            &totals.stored,
        )?;
        encode_sets(
            encoder,
            "controller_verified",
            "Record sets that are wanted and in the zones",
            &totals.verified,
        )?;
        gauge(
            encoder,
            "source_endpoints_total",
            "Record sets that are wanted",
            sum(&totals.wanted),
        )?;
        gauge(
            encoder,
            "registry_endpoints_total",
            "Record sets in the zones",
            sum(&totals.stored),
        )?;
        let mut invalid = BTreeMap::<_, f64>::new();
        let mut conflicts = Vec::new();
        self.components.engine.visit_reports(|report| {
            *invalid
                .entry(report.desired.object.kind.source)
                .or_default() += names_with(&report, Reason::Invalid).count() as f64;
            conflicts.extend(names_with(&report, Reason::Conflict).cloned());
        });
        encode_invalid(encoder, invalid)?;
        encode_mismatches(encoder, &conflicts, &self.owner)?;
        self.calls.encode_durations(encoder)?;
        if self.webhook {
            self.calls.encode_webhook(encoder)
        } else {
            Ok(())
        }
    }
}

impl Metrics {
    fn encode_progress(&self, encoder: &mut DescriptorEncoder, totals: &Totals) -> fmt::Result {
        let discovery = self.components.discovery.borrow().clone();
        let errors = self.components.cluster.troubles();
        let cut_off = errors.iter().any(|(_, error)| {
            !matches!(error.kind, ApiErrorKind::Absent | ApiErrorKind::Forbidden)
        });
        let mut last_sync = self.last_sync.lock();
        if !cut_off || last_sync.is_none() {
            *last_sync = totals.last_sync;
        }
        let in_a_row = totals.consecutive_errors.max(discovery.failures_in_a_row) as f64;
        let last_attempt = seconds(totals.last_attempt);
        gauge(
            encoder,
            "controller_last_sync_timestamp_seconds",
            "The last success",
            seconds(*last_sync),
        )?;
        gauge(
            encoder,
            "controller_last_reconcile_timestamp_seconds",
            "The last attempt",
            last_attempt,
        )?;
        gauge(
            encoder,
            "controller_consecutive_soft_errors",
            "Failed calls to the provider, in a row",
            in_a_row,
        )?;
        counter(
            encoder,
            "controller_no_op_runs",
            "Looks at a zone for drift",
            totals.checks,
        )?;
        counter(
            encoder,
            "registry_errors",
            "Failed calls to the provider",
            totals.errors + discovery.failures,
        )?;
        counter(
            encoder,
            "source_errors",
            "Failed lists and watches",
            self.components.cluster.failures(),
        )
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
        let rtype = if *rtype == RecordType::Alias {
            RecordType::Cname
        } else {
            *rtype
        };
        *counts.entry(rtype.to_string().to_lowercase()).or_default() += *count as f64;
    }
    let samples = counts
        .iter()
        .map(|(rtype, count)| (vec![("record_type", rtype.as_str())], *count));
    gauges(encoder, &format!("{stem}_records"), help, samples)?;
    ["a", "aaaa"].iter().try_for_each(|rtype| {
        gauge(
            encoder,
            &format!("{stem}_{rtype}_records"),
            help,
            counts[*rtype],
        )
    })
}

fn names_with(report: &Report, reason: Reason) -> impl Iterator<Item = &NameReport> {
    report
        .names
        .iter()
        .filter(move |name| name.outcome.reason == reason)
}

/// There is no `record_type`: a name is invalid as a whole, often before it has a type.
fn encode_invalid(encoder: &mut DescriptorEncoder, counts: BTreeMap<&str, f64>) -> fmt::Result {
    let samples = counts
        .into_iter()
        .map(|(source, count)| (vec![("source_type", source)], count));
    gauges(
        encoder,
        "source_invalid_endpoints",
        "Names that are not valid as their objects give them",
        samples,
    )
}

fn encode_mismatches(
    encoder: &mut DescriptorEncoder,
    conflicts: &[NameReport],
    owner: &str,
) -> fmt::Result {
    let records: BTreeSet<_> = conflicts
        .iter()
        .filter_map(|name| Some((&name.name, record_in_the_way(name)?)))
        .collect();
    let mut counts = BTreeMap::<_, f64>::new();
    for (name, (rtype, foreign_owner)) in records {
        let domain = name
            .split_once('.')
            .map(|(_, parent)| parent)
            .filter(|parent| parent.contains('.'));
        *counts
            .entry([rtype, owner, foreign_owner, domain.unwrap_or(name)].map(label))
            .or_default() += 1.0;
    }
    let samples = counts.iter().map(|(values, count)| {
        let keys = ["record_type", "owner", "foreign_owner", "domain"];
        (
            keys.into_iter()
                .zip(values.iter().map(String::as_str))
                .collect(),
            *count,
        )
    });
    let help = "Records of another owner, or of none, that keep a wanted name from being published";
    gauges(
        encoder,
        "registry_skipped_records_owner_mismatch_per_sync",
        help,
        samples,
    )
}

/// Its type and owner, which only the conflict's message tells. `None` for a conflict between our
/// own objects.
fn record_in_the_way(name: &NameReport) -> Option<(&str, &str)> {
    let (rtype, rest) = name
        .outcome
        .message
        .strip_prefix(&name.name)?
        .strip_prefix(" has a ")?
        .split_once(" record ")?;
    match rest.strip_prefix("of owner \"") {
        Some(rest) => Some((rtype, rest.split_once("\" (")?.0)),
        None => rest
            .starts_with("that zonewright does not own")
            .then_some((rtype, "")),
    }
}

/// In lower case, as ExternalDNS has it, and with nothing that could end a label's value.
fn label(text: &str) -> String {
    text.to_lowercase().replace(['"', '\\', '\n'], "_")
}

fn sum(sets: &BTreeMap<RecordType, usize>) -> f64 {
    sets.values().sum::<usize>() as f64
}

fn seconds(time: Option<SystemTime>) -> f64 {
    time.and_then(|time| time.duration_since(UNIX_EPOCH).ok())
        .map_or(0.0, |since| since.as_secs() as f64)
}

fn counter(encoder: &mut DescriptorEncoder, name: &str, help: &str, value: u64) -> fmt::Result {
    ConstCounter::new(value).encode(encoder.encode_descriptor(
        name,
        help,
        None,
        MetricType::Counter,
    )?)
}

pub(super) fn gauge(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    value: f64,
) -> fmt::Result {
    encoder
        .encode_descriptor(name, help, None, MetricType::Gauge)?
        .encode_gauge(&value)
}

pub(super) fn gauges<'a>(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    samples: impl IntoIterator<Item = (Vec<(&'a str, &'a str)>, f64)>,
) -> fmt::Result {
    let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
    samples
        .into_iter()
        .try_for_each(|(labels, value)| family.encode_family(&labels)?.encode_gauge(&value))
}
