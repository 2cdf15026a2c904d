//! Counts and Prometheus metrics. None is labelled by record name.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Weak};
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};
use zonewright_core::{Change, Intent, Reason, RecordType};
use zonewright_provider::{Error, ErrorKind};

use crate::job::Call;
use crate::zone::Zone;
use crate::{Shared, ZoneMode};

type Labels<const N: usize> = [(&'static str, &'static str); N];

/// The state of everything, counted.
#[derive(Clone, Debug, Default)]
pub struct Totals {
    /// Hostnames of objects.
    pub names: BTreeMap<Reason, usize>,
    /// Record sets that objects ask for.
    pub wanted: BTreeMap<RecordType, usize>,
    /// Record sets in the zones.
    pub stored: BTreeMap<RecordType, usize>,
    /// Record sets that are asked for and stored.
    pub verified: BTreeMap<RecordType, usize>,
    /// Provider calls that have failed.
    pub errors: u64,
    /// Failures in a row, of the zone that has most.
    pub consecutive_errors: u32,
    /// Probes and whole reads that have worked.
    pub checks: u64,
    /// When the provider last answered, for the zone where that is longest ago.
    pub last_sync: Option<SystemTime>,
    pub last_attempt: Option<SystemTime>,
}

#[derive(Default, Clone, Copy)]
struct CallCounts {
    errors: u64,
    checks: u64,
    last_attempt: Option<SystemTime>,
}

pub(crate) struct Calls {
    made: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram, fn() -> Histogram>,
    changes: Family<Labels<1>, Counter>,
    counts: Mutex<CallCounts>,
}

impl Default for Calls {
    fn default() -> Self {
        let seconds = Family::<_, _, fn() -> Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.002, 4.0, 8))
        });
        Self {
            made: Family::default(),
            seconds,
            changes: Family::default(),
            counts: Mutex::default(),
        }
    }
}

impl Calls {
    pub fn record(&self, call: &Call, error: Option<&Error>, took: Duration) {
        let result = match error.map(|error| error.kind) {
            None => "ok",
            Some(ErrorKind::Unavailable) => "unavailable",
            Some(ErrorKind::Throttled) => "throttled",
            Some(ErrorKind::Credentials) => "credentials",
            Some(ErrorKind::Refused | ErrorKind::Full) => "refused",
            Some(ErrorKind::Stale) => "stale",
            Some(ErrorKind::NoSuchZone) => "no_such_zone",
            Some(ErrorKind::Unsupported) => "unsupported",
        };
        self.made
            .get_or_create(&[("operation", call.operation()), ("result", result)])
            .inc();
        self.seconds
            .get_or_create(&[("operation", call.operation())])
            .observe(took.as_secs_f64());
        if let (Call::Apply { groups, .. }, None) = (call, error) {
            for change in groups.iter().flat_map(|group| &group.records) {
                let action = match change {
                    Change::Create(_) => "create",
                    Change::Update { .. } => "update",
                    Change::Delete(_) => "delete",
                };
                self.changes.get_or_create(&[("action", action)]).inc();
            }
        }
        let mut counts = self.counts.lock();
        counts.errors += u64::from(error.is_some());
        counts.checks += u64::from(error.is_none() && matches!(call, Call::Read | Call::Probe(_)));
        counts.last_attempt = Some(SystemTime::now());
    }
}

pub(crate) fn totals(shared: &Shared) -> Totals {
    let CallCounts {
        errors,
        checks,
        last_attempt,
    } = *shared.calls.counts.lock();
    let mut totals = Totals {
        errors,
        checks,
        last_attempt,
        names: names_by_reason(shared),
        ..Totals::default()
    };
    let state = shared.state.lock();
    for object in state.objects.iter() {
        for (name, intent) in &object.desired.intents {
            let Intent::Publish(claim) = intent else {
                continue;
            };
            let selection = state.selector.select(&object.desired, name);
            let zones = || {
                selection
                    .zones
                    .iter()
                    .filter_map(|(config, _)| state.zones.get(&config.id)?.mirror.records())
            };
            for set in claim.iter() {
                *totals.wanted.entry(set.rtype).or_default() += 1;
                *totals.verified.entry(set.rtype).or_default() +=
                    usize::from(zones().any(|mirror| mirror.has(name.as_str(), set.rtype)));
            }
        }
    }
    for set in state
        .zones
        .values()
        .filter_map(|zone| zone.mirror.records())
        .flat_map(|mirror| mirror.sets())
    {
        *totals.stored.entry(set.rtype).or_default() += 1;
    }
    totals.consecutive_errors = state
        .zones
        .values()
        .map(|zone| zone.scheduler.failed_calls())
        .max()
        .unwrap_or(0);
    totals.last_sync = state
        .zones
        .values()
        .map(|zone| zone.scheduler.last_success())
        .min()
        .flatten();
    totals
}

fn names_by_reason(shared: &Shared) -> BTreeMap<Reason, usize> {
    let state = shared.state.lock();
    let mut counts = BTreeMap::from(Reason::ALL.map(|reason| (reason, 0)));
    for name in state.each_report().flat_map(|report| report.names) {
        let is_ours = name
            .zone
            .and_then(|id| state.zones.get(&id))
            .is_none_or(|zone| zone.profile.mode == ZoneMode::Write);
        *counts.entry(name.outcome.reason).or_default() += usize::from(is_ours);
    }
    counts
}

pub(crate) fn register(shared: &Arc<Shared>, registry: &mut Registry) {
    let calls = &shared.calls;
    registry.register(
        "zonewright_provider_calls",
        "Calls to DNS providers",
        calls.made.clone(),
    );
    let help = "How long calls to DNS providers take";
    registry.register_with_unit(
        "zonewright_provider_call_duration",
        help,
        Unit::Seconds,
        calls.seconds.clone(),
    );
    registry.register(
        "zonewright_record_changes",
        "Record sets that providers have accepted changes to",
        calls.changes.clone(),
    );
    registry.register_collector(Box::new(Gauges(Arc::downgrade(shared))));
}

#[derive(Debug)]
struct Gauges(Weak<Shared>);

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let Some(shared) = self.0.upgrade() else {
            return Ok(());
        };
        let mut gauge =
            |name: &str, help: &str, label: &'static str, rows: Vec<(String, usize)>| {
                let mut family = encoder.encode_descriptor(name, help, None, MetricType::Gauge)?;
                rows.into_iter().try_for_each(|(value, count)| {
                    let value = value
                        .replace('\\', "\\\\")
                        .replace('"', "\\\"")
                        .replace('\n', "\\n");
                    ConstGauge::new(count as i64).encode(family.encode_family(&[(label, value)])?)
                })
            };
        let reasons = names_by_reason(&shared)
            .into_iter()
            .map(|(reason, count)| (reason.to_string(), count))
            .collect();
        gauge(
            "zonewright_names",
            "Hostnames that objects ask for, by their state",
            "reason",
            reasons,
        )?;
        let by_zone = |measure: fn(&Zone) -> usize| -> Vec<_> {
            let state = shared.state.lock();
            let worked_on = state
                .zones
                .iter()
                .filter(|(_, zone)| !zone.profile.is_idle());
            worked_on
                .map(|(id, zone)| (id.to_string(), measure(zone)))
                .collect()
        };
        let is_up = by_zone(|zone| usize::from(zone.error().is_none()));
        gauge(
            "zonewright_zone_up",
            "1 while the zone is read and its provider works",
            "zone",
            is_up,
        )?;
        gauge(
            "zonewright_zone_names",
            "Names that we own in the zone",
            "zone",
            by_zone(|zone| zone.claims.owned_names()),
        )?;
        let duplicates = by_zone(|zone| usize::from(zone.peers.has_duplicate_owner()));
        gauge(
            "zonewright_zone_duplicate_owner",
            "1 while another installation uses our owner id",
            "zone",
            duplicates,
        )?;
        let expired = by_zone(|zone| zone.peers.expired().count());
        gauge(
            "zonewright_zone_expired_owners",
            "Owners of shared names whose heartbeat has expired",
            "zone",
            expired,
        )?;
        let braked = by_zone(|zone| zone.brake.braked_count());
        gauge(
            "zonewright_zone_braked_deletes",
            "Deletes that wait at the brake",
            "zone",
            braked,
        )?;
        let help = "Names whose records somebody else had changed, and that were put back";
        let family = encoder.encode_descriptor(
            "zonewright_reverted_edits",
            help,
            None,
            MetricType::Counter,
        )?;
        let reverted = shared
            .state
            .lock()
            .zones
            .values()
            .map(|zone| zone.reverted_edits)
            .sum::<u64>();
        prometheus_client::metrics::counter::ConstCounter::new(reverted).encode(family)
    }
}
