//! Keeps DNS zones equal to what is asked of them.
//!
//! ```text
//! submit -> State (objects, routes) -> Zone (claims, mirror) -> planning -> gate -> queue
//!                                        ^          |                                 |
//!           reports, subscriptions <-----|----------+                                 v
//!                                        +-------- sync <-- Reply <-- provider <-- Job
//! ```
//! All decisions are made synchronously, under one lock, with the time passed in. Each zone has a
//! task that only carries out the job that it is handed. A name reads `Programmed` only when
//! planning finds nothing to do. `docs/develop/engine.md` has the map.

mod backoff;
mod chains;
mod clock;
mod context;
pub mod gate;
mod job;
mod limits;
mod metrics;
mod objects;
pub mod peers;
mod planning;
mod report;
mod setup;
mod state;
mod subscription;
mod sync;
mod verify;
mod worker;
mod zone;

use std::sync::Arc;
use std::time::Duration;

pub use clock::Clock;
use context::Context;
pub use gate::Account;
pub use limits::NamespaceLimits;
pub use metrics::Totals;
use parking_lot::Mutex;
use planning::name::plan_name;
pub use report::{Activity, Braked, NameReport, Report, ZoneReport};
pub use setup::{Backend, Leadership, Publicity, Settings, Verify, ZoneMode, ZoneSetup};
use state::State;
pub use subscription::{Changed, Subscription};
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;
pub use verify::{difference, servers};
use zone::{Zone, ZoneHandle};
use zonewright_core::ownership::{Owner, Ownership};
use zonewright_core::placement::Placement;
use zonewright_core::routing::Health;
use zonewright_core::{
    ChangeGroup, DesiredRecords, Name, ObjectRef, Outcome, Reason, RecordSet, Update, ZoneId,
};
use zonewright_core::{Found, Kind};

/// A handle on the engine. When the last one is dropped, the engine stops.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    _stop: Arc<tokio_util::sync::DropGuard>,
}

struct Shared {
    state: Mutex<State>,
    leadership: watch::Sender<Leadership>,
    /// Signalled whenever a zone has nothing more to do for now.
    rested: Notify,
    stop: CancellationToken,
    /// Each worker holds a receiver, so that `shutdown` can wait for all of them.
    workers: watch::Sender<()>,
    calls: metrics::Calls,
    verifier: verify::Verifier,
}

impl Shared {
    fn with_zone<T>(
        &self,
        handle: &ZoneHandle,
        now: Instant,
        work: impl FnOnce(&mut Zone, &Context<'_>) -> T,
    ) -> Option<T> {
        self.state.lock().with_zone(handle, now, work)
    }

    /// Returns when the zone's tasks should end.
    async fn ended(&self, handle: &ZoneHandle) {
        tokio::select! {
            () = handle.removed.cancelled() => {}
            () = self.stop.cancelled() => {}
        }
    }
}

impl Engine {
    /// The engine leads until it is told otherwise.
    pub fn new(settings: Settings) -> Self {
        let stop = CancellationToken::new();
        let shared = Shared {
            state: Mutex::new(State::new(settings)),
            leadership: watch::Sender::new(Leadership::Always),
            rested: Notify::new(),
            stop: stop.clone(),
            workers: watch::Sender::new(()),
            calls: metrics::Calls::default(),
            verifier: verify::Verifier::new(),
        };
        Self {
            shared: Arc::new(shared),
            _stop: Arc::new(stop.drop_guard()),
        }
    }

    /// [`Self::submit`], for the watches of a cluster.
    pub fn sink(&self) -> Box<dyn Fn(Vec<Update>) + Send + Sync> {
        let engine = self.clone();
        Box::new(move |updates| engine.submit(updates))
    }

    pub fn submit(&self, updates: impl IntoIterator<Item = Update>) {
        let mut state = self.shared.state.lock();
        for update in updates {
            state.update(update);
        }
    }

    /// Replaces the list of zones. One that is left out is forgotten, with its records untouched.
    /// Of equal zones the earlier takes new names. Needs a tokio runtime.
    pub fn set_zones(&self, zones: Vec<ZoneSetup>) {
        for handle in self.shared.state.lock().set_zones(zones) {
            // At the debug level, so that ordinary log lines get no prefix.
            let span = tracing::debug_span!(parent: None, "zone", id = %handle.id);
            tokio::spawn(verify::run(self.shared.clone(), handle.clone()).instrument(span.clone()));
            tokio::spawn(
                worker::run(self.shared.clone(), handle, self.shared.workers.subscribe())
                    .instrument(span),
            );
        }
        self.shared.rested.notify_waiters();
    }

    /// Starts planning. Until every source has reported, absence would look like a mass deletion.
    pub fn open(&self) {
        self.shared.state.lock().open();
        self.shared.rested.notify_waiters();
    }

    pub fn set_leadership(&self, leadership: Leadership) {
        let now = Instant::now();
        let mut state = self.shared.state.lock();
        let earlier = self.shared.leadership.send_replace(leadership);
        if leadership.holds(now) && !earlier.holds(now) {
            for zone in state.zones.values_mut() {
                zone.distrust_mirror();
            }
        }
    }

    /// Says which of the object's values at `name` pass their health check. An empty list forgets
    /// what was said.
    pub fn set_health(&self, object: &ObjectRef, name: &Name, health: Health) {
        self.shared.state.lock().set_health(object, name, health);
    }

    pub fn subscribe(&self) -> Subscription {
        self.shared.state.lock().subscribe()
    }

    /// Each write as it is accepted or refused. A slow reader misses some.
    pub fn activity(&self) -> broadcast::Receiver<Arc<Activity>> {
        self.shared.state.lock().notifier.subscribe_to_activity()
    }

    /// `None` once the object is withdrawn.
    pub fn report(&self, object: &ObjectRef) -> Option<Report> {
        self.shared.state.lock().report(object)
    }

    /// The closest zone that would take `name` if the object asked for it, or why none would.
    pub fn home_of(&self, desired: &DesiredRecords, name: &Name) -> Result<ZoneId, Outcome> {
        let state = self.shared.state.lock();
        let selection = state.selector.select(desired, name);
        let home = selection
            .zones
            .iter()
            .find(|(_, placement)| *placement == Placement::Target);
        let no_zone_reason = || {
            selection
                .no_zone_reason
                .clone()
                .unwrap_or(Reason::NotApplicable.into())
        };
        home.map(|(config, _)| config.id.clone())
            .ok_or_else(no_zone_reason)
    }

    /// Sorted by object.
    pub fn reports(&self) -> Vec<Report> {
        self.shared.state.lock().reports()
    }

    /// The names that are no longer wanted in the zone, and whose removal it has not confirmed.
    pub fn left_behind_in(&self, zone: &ZoneId) -> Vec<NameReport> {
        self.shared
            .state
            .lock()
            .zones
            .get(zone)
            .map(|zone| NameReport::left_behind_in(zone))
            .unwrap_or_default()
    }

    /// Shows each report in turn, so that they are never all in memory. The engine waits meanwhile.
    pub fn visit_reports(&self, mut visit: impl FnMut(Report)) {
        for report in self.shared.state.lock().each_report() {
            visit(report);
        }
    }

    pub fn zone_report(&self, zone: &ZoneId) -> Option<ZoneReport> {
        self.shared
            .state
            .lock()
            .zones
            .get(zone)
            .map(|zone| ZoneReport::of(zone))
    }

    /// What to put back into a zone in this process after a restart, the most needed first, and
    /// each name's mark before its records. `None` for other zones, and until it has been planned.
    pub fn memory(&self, zone: &ZoneId) -> Option<Vec<RecordSet>> {
        let state = self.shared.state.lock();
        let zone = state.zones.get(zone).filter(|zone| zone.is_rebuilt())?;
        zone.remembered
            .sets(zone.view()?, zone.brake_note.stored(&zone.mirror))
    }

    /// The names of such a zone whose values were lost in a restart. Nobody may be told that they
    /// do not exist.
    pub fn unknown_names(&self, zone: &ZoneId) -> Option<Vec<Name>> {
        let state = self.shared.state.lock();
        Some(
            state
                .zones
                .get(zone)
                .filter(|zone| zone.is_rebuilt())?
                .remembered
                .unknown_names(),
        )
    }

    /// Has a zone that cannot be listed read a name that may be ours. Returns whether that is done.
    pub fn look_at(&self, zone: &ZoneId, name: &Name) -> bool {
        self.shared
            .state
            .lock()
            .zones
            .get_mut(zone)
            .is_none_or(|zone| zone.look_at(name))
    }

    pub fn zone_reports(&self) -> Vec<ZoneReport> {
        self.shared
            .state
            .lock()
            .zones
            .values()
            .map(|zone| ZoneReport::of(zone))
            .collect()
    }

    /// A name at or below `cut`, or a wildcard over it, where the zone has anything that is not
    /// ours for `namespace`. The outer `None` is for a zone that has not been planned.
    pub fn foreign_name_within(
        &self,
        zone: &ZoneId,
        cut: &Name,
        namespace: &str,
    ) -> Option<Option<Name>> {
        let state = self.shared.state.lock();
        let zone = state
            .zones
            .get(zone)
            .filter(|zone| zone.claims.is_planned_once() && zone.error().is_none())?;
        let view = zone.view()?;
        let is_foreign = |name: &&Name| {
            let ownership = Ownership::of(view, name, &[]);
            let is_unowned = ownership
                .sets()
                .iter()
                .any(|(_, owner)| *owner != Owner::Ours);
            is_unowned || !ownership.holders().all(|holder| holder.is_in(namespace))
        };
        // The zone's own wildcards are there for names that nobody has.
        let home = zone.handle.id.namespace();
        let is_a_tenants = |name: &&Name| {
            Ownership::of(view, name, &[]).holders().any(|holder| {
                !holder.is_in(namespace) && home.is_none_or(|home| !holder.is_in(home))
            })
        };
        let wildcard = match view.mirror.look_up(&view.config.apex, cut) {
            Found::Wildcard([set, ..]) => Some(&set.name).filter(is_a_tenants),
            _ => None,
        };
        Some(
            view.mirror
                .names()
                .filter(|name| name.is_within(cut))
                .find(is_foreign)
                .or(wildcard)
                .cloned(),
        )
    }

    /// Whether any owner's mark gives the name to `object`; `None` for a zone that has not been
    /// read.
    pub fn is_marked_for(&self, zone: &ZoneId, name: &Name, object: &ObjectRef) -> Option<bool> {
        let state = self.shared.state.lock();
        let mut marks = state.zones.get(zone)?.mirror.records()?.marks_on(name);
        Some(marks.any(|(_, mark)| mark.holder.is_some_and(|holder| holder.is(object))))
    }

    /// A name that begins with `prefix`, and that any owner's mark gives to `object`. The outer
    /// `None` is for a zone that has not been read.
    pub fn marked_for(
        &self,
        zone: &ZoneId,
        prefix: &str,
        object: &ObjectRef,
    ) -> Option<Option<Name>> {
        let state = self.shared.state.lock();
        let mirror = state.zones.get(zone)?.mirror.records()?;
        let is_its = |name: &&Name| {
            mirror
                .marks_on(name)
                .filter_map(|(_, mark)| mark.holder)
                .any(|holder| holder.is(object))
        };
        Some(
            mirror
                .names()
                .filter(|name| name.as_str().starts_with(prefix))
                .filter(is_its)
                .min()
                .cloned(),
        )
    }

    /// What the zone is known to hold at `name`; `None` if it has not been read.
    pub fn stored(&self, zone: &ZoneId, name: &Name) -> Option<Vec<RecordSet>> {
        Some(
            self.shared
                .state
                .lock()
                .zones
                .get(zone)?
                .mirror
                .records()?
                .at(name.as_str())
                .to_vec(),
        )
    }

    /// Shows what the zone's servers would find for `name`; `None` if the zone has not been read.
    pub fn look_up<T>(
        &self,
        zone: &ZoneId,
        name: &Name,
        read: impl FnOnce(Found<'_>) -> T,
    ) -> Option<T> {
        let state = self.shared.state.lock();
        let zone = state.zones.get(zone)?;
        Some(read(
            zone.mirror
                .records()?
                .look_up(&zone.profile.config.apex, name),
        ))
    }

    /// The zone's CNAMEs and ALIASes that do not resolve, whoever owns them, each with the cause.
    pub fn dead_ends(&self, zone: &ZoneId) -> Vec<(Name, Arc<str>)> {
        self.shared.state.lock().chains.faults_in(zone)
    }

    /// The kinds that cannot be listed and that have names in some zone, each with the error.
    pub fn list_errors(&self) -> Vec<(&'static Kind, String)> {
        let state = self.shared.state.lock();
        state
            .objects
            .list_errors()
            .filter(|(kind, _)| {
                state
                    .zones
                    .values()
                    .any(|zone| zone.claims.has_orphans_of_kind(kind))
            })
            .map(|(kind, error)| (kind, error.to_owned()))
            .collect()
    }

    /// Plans each name that is due afresh, and returns the changes that are not braked. In a dry
    /// run, those that would be made.
    pub fn replan_due(&self) -> Vec<(ZoneId, ChangeGroup)> {
        let mut state = self.shared.state.lock();
        let handles: Vec<_> = state
            .zones
            .values()
            .map(|zone| zone.handle.clone())
            .collect();
        let mut groups = Vec::new();
        for handle in handles {
            state.with_zone(&handle, Instant::now(), |zone, cx| {
                for name in zone.queue.writes.due().clone() {
                    let plan = plan_name(zone, cx, &name);
                    groups.extend(plan.map(|plan| (handle.id.clone(), plan.group)));
                }
            });
        }
        groups
    }

    /// The names whose last write the provider would not take, those that no object asks for
    /// included.
    pub fn refusals(&self) -> Vec<(Name, Outcome)> {
        let state = self.shared.state.lock();
        let refusals = state
            .zones
            .values()
            .flat_map(|zone| zone.queue.writes.refusals());
        refusals
            .map(|(name, refusal)| (name.clone(), refusal.outcome.clone()))
            .collect()
    }

    pub fn totals(&self) -> Totals {
        metrics::totals(&self.shared)
    }

    /// Returns once the engine is open, and every zone has done what it can for now: it is in step,
    /// or backing off.
    pub async fn settled(&self) {
        loop {
            let rested = self.shared.rested.notified();
            if self.shared.state.lock().is_settled() {
                return;
            }
            rested.await;
        }
    }

    /// False if some zone has had work waiting for a long time without a provider call under way.
    pub fn is_making_progress(&self) -> bool {
        let state = self.shared.state.try_lock_for(Duration::from_secs(5));
        state.is_some_and(|state| {
            state
                .zones
                .values()
                .all(|zone| !zone.scheduler.is_stuck(Instant::now()))
        })
    }

    pub fn register_metrics(&self, registry: &mut prometheus_client::registry::Registry) {
        metrics::register(&self.shared, registry);
    }

    /// Finishes the writes in flight, and starts no more.
    pub async fn shutdown(&self) {
        self.shared.stop.cancel();
        self.shared.workers.closed().await;
    }
}
