//! What `--http-address` serves. It listens before the cluster is reached, so it learns of that
//! later.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use zonewright_api::DNSZone;
use zonewright_api::condition::{self, READY};
use zonewright_index::Detached;
use zonewright_status::{Grade, Problems, Row, ignored};
use zonewright_zones::Context;

pub type Started = Arc<OnceLock<Arc<Context>>>;

/// A standby is ready too, or a rolling update would wait for ever for its new pods. A zone that is
/// added later does not take the pod out of its Service.
pub fn readiness(started: Started) -> impl Fn() -> bool {
    let was_ready = AtomicBool::new(false);
    move || {
        let is_ready = was_ready.load(Ordering::Relaxed)
            || started
                .get()
                .is_some_and(|context| context.startup.is_open() && context.has_built_its_zones());
        was_ready.store(is_ready, Ordering::Relaxed);
        is_ready
    }
}

pub fn problems(started: Started, detached: Detached) -> Problems {
    Box::new(move || {
        let mut rows: Vec<_> = detached.all().into_iter().map(ignored).collect();
        if let Some(context) = started.get() {
            rows.extend(
                context
                    .zones
                    .filter(|_| true)
                    .iter()
                    .filter_map(|zone| unready(context, zone)),
            );
            let undecodable = context.zones.undecodable_keys().into_iter();
            rows.extend(undecodable.map(|key| {
                let why = context
                    .zones
                    .undecodable(&key)
                    .map(|why| why.to_string())
                    .unwrap_or_default();
                Row::nameless(Grade::Broken, format!("DNSZone {key}"), "Invalid", why)
            }));
        }
        rows
    })
}

/// What the engine says of a zone is in the table of zones already.
fn unready(context: &Context, zone: &DNSZone) -> Option<Row> {
    let ready =
        condition::find(&zone.status.as_ref()?.conditions, READY).filter(|ready| !ready.holds())?;
    let report = context.engine.zone_report(&zone.id());
    let is_shown = report.is_some_and(|report| {
        report.error.is_some() || report.braked.is_some() || report.full.is_some()
    });
    let grade = if ready.reason.is_transient() {
        Grade::Waiting
    } else {
        Grade::Broken
    };
    (!is_shown).then(|| {
        Row::nameless(
            grade,
            format!("DNSZone {}", zone.id()),
            &ready.reason.to_string(),
            ready.message.clone(),
        )
    })
}
