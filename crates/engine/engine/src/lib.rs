//! Keeps DNS zones equal to what is asked of them.
//!
//! ```text
//! submit -> State (objects, routes) -> Zone (slots, mirror) -> survey -> Job -> provider
//!                                        ^      |                                 |
//!                                        +------|------------- finish <-----------+
//!                                               +-> reports, subscriptions, metrics
//! ```
//! All decisions are made synchronously, under one lock, with the time passed in. Each zone has a task that only
//! carries out the job that it is handed. A name reads `Programmed` only when planning it finds nothing to do.

mod backoff;
mod clock;
pub mod gate;
mod job;
mod metrics;
pub mod peers;
mod report;
mod setup;
mod state;
mod subscription;
mod verify;
mod worker;
mod zone;

use std::sync::Arc;
use std::time::Duration;

pub use clock::Clock;
pub use gate::Account;
pub use metrics::Totals;
use parking_lot::Mutex;
pub use report::{Activity, Braked, NameReport, Report, ZoneReport};
pub use setup::{Backend, Leadership, Settings, Verify, ZoneMode, ZoneSetup};
use state::State;
pub use subscription::{Changed, Subscription};
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
pub use verify::{difference, servers};
use zonewright_core::routing::Health;
use zonewright_core::{ChangeGroup, Name, ObjectRef, RecordSet, Update, ZoneId};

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
        Self { shared: Arc::new(shared), _stop: Arc::new(stop.drop_guard()) }
    }

    /// [`Self::submit`], for the watches of a cluster.
    pub fn sink(&self) -> Box<dyn Fn(Vec<Update>) + Send + Sync> {
        let engine = self.clone();
        Box::new(move |updates| engine.submit(updates))
    }

    pub fn submit(&self, updates: impl IntoIterator<Item = Update>) {
        let mut state = self.shared.state.lock();
        updates.into_iter().for_each(|update| state.update(update));
    }

    /// Replaces the list of zones. One that is left out is forgotten, with its records untouched.
    /// Of equal zones the earlier takes new names. Needs a tokio runtime.
    pub fn set_zones(&self, zones: Vec<ZoneSetup>) {
        for post in self.shared.state.lock().set_zones(zones) {
            tokio::spawn(verify::run(self.shared.clone(), post.clone()));
            tokio::spawn(worker::run(self.shared.clone(), post, self.shared.workers.subscribe()));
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
        if !self.shared.leadership.send_replace(leadership).holds(now) && leadership.holds(now) {
            state.distrust_mirrors();
        }
    }

    /// The apexes of the zones that still have a write in flight, though we no longer lead them or are shutting down.
    pub fn handing_over(&self) -> Vec<Name> {
        let (state, is_stopping) = (self.shared.state.lock(), self.shared.stop.is_cancelled());
        let given_up = state.zones.values().filter(|zone| is_stopping || zone.mode != ZoneMode::Write);
        given_up.filter(|zone| zone.is_writing_elsewhere()).map(|zone| zone.config.apex.clone()).collect()
    }

    /// Says which of the object's values at `name` pass their health check. An empty list forgets the verdicts.
    pub fn set_health(&self, object: &ObjectRef, name: &Name, health: Health) {
        self.shared.state.lock().set_health(object, name, health);
    }

    pub fn subscribe(&self) -> Subscription {
        self.shared.state.lock().subscribe()
    }

    /// Each write as it is accepted or refused. A slow reader misses some.
    pub fn activity(&self) -> broadcast::Receiver<Arc<Activity>> {
        self.shared.state.lock().news.activity.subscribe()
    }

    /// `None` once the object is withdrawn.
    pub fn report(&self, object: &ObjectRef) -> Option<Report> {
        self.shared.state.lock().report(object)
    }

    /// The closest zone that would take `name` if the object asked for it, or why none would.
    pub fn home_of(
        &self,
        request: &zonewright_core::DesiredRecords,
        name: &Name,
    ) -> Result<ZoneId, zonewright_core::Outcome> {
        let state = self.shared.state.lock();
        let route = state.router.route(request, name);
        let home = route.zones.iter().find(|(_, role)| *role == zonewright_core::route::Placement::Target);
        let no_zone_reason = || route.no_zone_reason.clone().unwrap_or(zonewright_core::Reason::NotApplicable.into());
        home.map(|(config, _)| config.id.clone()).ok_or_else(no_zone_reason)
    }

    /// Sorted by object.
    pub fn reports(&self) -> Vec<Report> {
        self.shared.state.lock().reports()
    }

    /// The names that are no longer wanted in the zone, and whose removal it has not confirmed.
    pub fn left_behind_in(&self, zone: &ZoneId) -> Vec<NameReport> {
        self.shared.state.lock().zones.get(zone).map(|zone| zone.left_behind()).unwrap_or_default()
    }

    /// Shows each report in turn, so that they are never all in memory. The engine waits meanwhile.
    pub fn visit_reports(&self, visit: impl FnMut(Report)) {
        self.shared.state.lock().each_report().for_each(visit);
    }

    pub fn zone_report(&self, zone: &ZoneId) -> Option<ZoneReport> {
        self.shared.state.lock().zones.get(zone).map(|zone| zone.report())
    }

    /// What to put back into a zone in this process after a restart, the most needed first, and each name's mark before
    /// its records. `None` for other zones, and until it has been planned.
    pub fn memory(&self, zone: &ZoneId) -> Option<Vec<RecordSet>> {
        self.shared.state.lock().zones.get(zone)?.memory()
    }

    /// The names of such a zone whose values were lost in a restart. Nobody may be told that they do not exist.
    pub fn unknown_names(&self, zone: &ZoneId) -> Option<Vec<Name>> {
        self.shared.state.lock().zones.get(zone)?.unknown_names()
    }

    /// Has a zone that cannot be listed read a name that may be ours. Returns whether that is done.
    pub fn look_at(&self, zone: &ZoneId, name: &Name) -> bool {
        self.shared.state.lock().zones.get_mut(zone).is_none_or(|zone| zone.look_at(name))
    }

    pub fn zone_reports(&self) -> Vec<ZoneReport> {
        self.shared.state.lock().zones.values().map(|zone| zone.report()).collect()
    }

    /// What the zone is known to hold at `name`; `None` if it has not been read.
    pub fn stored(&self, zone: &ZoneId, name: &Name) -> Option<Vec<RecordSet>> {
        Some(self.shared.state.lock().zones.get(zone)?.mirror.as_ref()?.at(name.as_str()).to_vec())
    }

    /// The changes that are due and not braked. In a dry run, those that would be made.
    pub fn planned(&self) -> Vec<(ZoneId, ChangeGroup)> {
        self.shared.state.lock().planned(Instant::now())
    }

    /// The names whose last write the provider would not take, those that no object asks for included.
    pub fn refusals(&self) -> Vec<(Name, zonewright_core::Outcome)> {
        let state = self.shared.state.lock();
        let retries = state.zones.values().flat_map(|zone| &zone.retries);
        retries.map(|(name, retry)| (name.clone(), retry.outcome.clone())).collect()
    }

    pub fn totals(&self) -> Totals {
        metrics::totals(&self.shared)
    }

    /// Returns once the engine is open, and every zone has done what it can for now: it is in step, or backing off.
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
        state.is_some_and(|state| state.zones.values().all(|zone| !zone.is_stuck(Instant::now())))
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
