//! The DNSRecord controller: writes down what the engine reports on each object.
//!
//! There is a DNSRecord for every source, so only digests of them are cached. One is fetched when its digest differs
//! from what the report comes to.

mod authored;
mod derived;
mod reach;
pub mod status;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::Resource;
use parking_lot::Mutex;
use tokio::time::Instant;
use zonewright_api::condition::{self, Finding, READY};
use zonewright_api::hostname::{HostnameState, summarize};
use zonewright_api::routing::AddressHealth;
use zonewright_api::{CLEANUP_FINALIZER, DNSRecord, GROUP};
use zonewright_core::{ObjectRef, ZoneId};

use crate::Context;
use crate::runtime::{Key, Lifecycle, Next, Queue, Result, Store, digest, target};

const WIDTH: usize = 8;
/// Time for the echoes of our own writes to arrive, before the cache is compared again.
const ECHO: Duration = Duration::from_millis(200);
/// A new generation gets this long to become ready before anything less is written. That saves writes, and lets a
/// zone that was applied together with its records arrive.
const SETTLE: Duration = Duration::from_secs(1);
/// How long a derived record outlives the lack of a source that we never knew.
const STRANGER: Duration = Duration::from_secs(5);
const RECHECK_LOADING: Duration = Duration::from_secs(2);

/// All that is kept of a DNSRecord.
#[derive(Clone)]
struct Cached {
    uid: u64,
    generation: i64,
    /// Of a derived record.
    shape: Option<u64>,
    status: u64,
    is_status_current: bool,
    is_deleting: bool,
    has_finalizer: bool,
    /// Those that its status names.
    zones: Arc<[ZoneId]>,
}

/// Each set of zones that some status names, kept once.
#[derive(Default)]
struct ZoneSets(Mutex<HashSet<Arc<[ZoneId]>>>);

impl ZoneSets {
    fn of(&self, record: &DNSRecord) -> Arc<[ZoneId]> {
        let hostnames = record.status.iter().flat_map(|status| &status.hostname_statuses);
        let named: BTreeSet<_> = hostnames.filter_map(|status| status.zone.as_deref()).collect();
        let zones: Arc<[_]> = named.into_iter().map(|zone| ZoneId(zone.into())).collect();
        let mut sets = self.0.lock();
        if let Some(known) = sets.get(&zones) {
            return known.clone();
        }
        if sets.len() == sets.capacity() {
            sets.retain(|set| Arc::strong_count(set) > 1);
        }
        sets.insert(zones.clone());
        zones
    }
}

impl Cached {
    fn of(record: DNSRecord, zone_sets: &ZoneSets) -> Self {
        let (zones, is_status_current) = (zone_sets.of(&record), is_status_current(&record));
        let (shape, metadata) = (record.spec.source.is_some().then(|| derived::shape(&record)), &record.metadata);
        let (generation, status) = (metadata.generation.unwrap_or_default(), record.status.unwrap_or_default());
        Self {
            uid: digest(metadata.uid.as_deref()),
            generation,
            shape,
            is_status_current,
            status: status::digest(status),
            is_deleting: metadata.is_deleting(),
            has_finalizer: metadata.has_finalizer(CLEANUP_FINALIZER),
            zones,
        }
    }
}

fn is_status_current(record: &DNSRecord) -> bool {
    let generation = record.metadata.generation.unwrap_or_default();
    record.status.as_ref().is_some_and(|status| condition::current(&status.conditions, READY, generation).is_some())
}

struct Records {
    context: Arc<Context>,
    store: Store<Cached>,
    queue: Queue,
    /// The object that each DNSRecord reports on, while the engine knows it.
    subjects: Mutex<HashMap<Key, ObjectRef>>,
    /// Since when a write has been held back.
    settling: Mutex<HashMap<Key, Instant>>,
}

pub async fn run(context: Arc<Context>) {
    let records = &Records {
        context: context.clone(),
        store: Store::default(),
        queue: Queue::default(),
        subjects: Mutex::default(),
        settling: Mutex::default(),
    };
    let changed = |key: &Key, old: Option<&Cached>, new: Option<&Cached>| {
        if old.map(|old| &old.zones) != new.map(|new| &new.zones) {
            records.relink(key);
        }
        records.queue.add_after(key.clone(), ECHO);
    };
    let zone_sets = ZoneSets::default();
    let keep = |record| Cached::of(record, &zone_sets);
    let follow = records.store.follow(context.api.clone(), target("dnsrecords"), keep, changed);
    let work = async {
        tokio::join!(context.opened(), records.store.synced());
        let mut changes = context.engine.subscribe();
        // The first news names every object, and must be in before any record is judged an orphan.
        records.note(changes.next().now_or_never().map(|first| first.objects).unwrap_or_default());
        let follow_engine = async {
            loop {
                records.note(changes.next().await.objects);
            }
        };
        let follow_health = async {
            loop {
                records.note(context.prober.changed().await);
            }
        };
        let follow_share = async {
            let mut gains = context.share.gained.subscribe();
            while gains.changed().await.is_ok() {
                records.queue_all();
            }
        };
        tokio::join!(
            follow_share,
            follow_engine,
            follow_health,
            records.follow_unknown_kinds(),
            context.leader.on_election(|| records.queue_all()),
            records.queue.run("DNSRecord", WIDTH, |key| records.reconcile(key)),
        );
    };
    tokio::join!(follow, work);
}

fn is_authored(object: &ObjectRef) -> bool {
    object.kind.group == GROUP && object.kind.name == "DNSRecord"
}

/// Our other kinds carry their own status.
fn has_a_record(object: &ObjectRef) -> bool {
    object.kind.group != GROUP || is_authored(object)
}

impl Records {
    fn note(&self, objects: Vec<ObjectRef>) {
        // A delegation goes with its zone.
        for object in objects.into_iter().filter(|object| *object.kind != crate::zones::delegation::KIND) {
            let key = if is_authored(&object) {
                Key::new(object.namespace.clone(), object.name.clone())
            } else {
                derived::key(&object, &self.context.settings.namespace)
            };
            if has_a_record(&object) {
                self.subjects.lock().insert(key.clone(), object.clone());
                self.queue.add(key.clone());
            }
            self.link(&key, Some(&object));
        }
    }

    fn queue_all(&self) {
        self.queue.extend(self.subjects.lock().keys().cloned());
        self.queue.extend(self.store.keys());
    }

    /// Derived records of a kind that cannot be listed have no report whose change would call for them.
    async fn follow_unknown_kinds(&self) {
        let (mut changes, mut last) = (self.context.cluster.changes(), self.context.cluster.unknown_kinds());
        while changes.changed().await.is_ok() {
            let now = self.context.cluster.unknown_kinds();
            if std::mem::replace(&mut last, now) != last {
                self.store.keys().into_iter().for_each(|key| self.queue.add_after(key, SETTLE));
            }
        }
    }

    async fn reconcile(&self, key: Key) -> Result<Next> {
        let subject = self.subjects.lock().get(&key).cloned();
        let report = subject.as_ref().and_then(|object| self.context.engine.report(object));
        if report.is_none() && subject.is_some() {
            self.subjects.lock().remove(&key);
            self.settling.lock().remove(&key);
        }
        let cached = self.store.get(&key);
        if !self.is_ours(report.as_ref(), cached.as_ref()) {
            self.settling.lock().remove(&key);
            return Ok(Next::OnChange);
        }
        let is_for_source = subject.is_some_and(|object| !is_authored(&object));
        match (cached, report) {
            (_, Some(report)) if is_for_source && !report.request.leaving => self.keep_derived(&key, &report).await,
            (Some(Cached { shape: Some(_), .. }), _) => {
                // Another replica may have made it for a source that we have yet to hear of.
                let may_be_early = !is_for_source && self.context.share.is_shared();
                if let Some(wait) = may_be_early.then(|| self.hold_back(&key, STRANGER)).flatten() {
                    return Ok(wait);
                }
                self.settling.lock().remove(&key);
                self.prune_derived(&key).await
            }
            (Some(cached), report) => self.keep_authored(&key, cached, report).await,
            (None, _) => {
                self.settling.lock().remove(&key);
                Ok(Next::OnChange)
            }
        }
    }

    /// When to look again, unless the record has been held back for this long.
    fn hold_back(&self, key: &Key, patience: Duration) -> Option<Next> {
        let waited = self.settling.lock().entry(key.clone()).or_insert_with(Instant::now).elapsed();
        (waited < patience).then(|| Next::After(patience - waited))
    }

    fn health(&self, key: &Key) -> Vec<AddressHealth> {
        let subject = self.subjects.lock().get(key).cloned();
        subject.map(|object| crate::health::verdicts(&self.context, &object)).unwrap_or_default()
    }

    /// When to look again, if the cache shows that there is nothing to write.
    fn rest(&self, key: &Key, cached: &Cached, states: &[HostnameState]) -> Option<Next> {
        if cached.is_status_current && status::is_loading(&self.context, states) {
            return Some(Next::After(RECHECK_LOADING));
        }
        (cached.status == status::digest_if_served(states, self.health(key), cached.generation))
            .then_some(Next::OnChange)
    }

    /// Writes the states of a record's present generation.
    async fn report(&self, key: &Key, record: DNSRecord, mut states: Vec<HostnameState>) -> Result<Next> {
        let generation = record.metadata.generation.unwrap_or_default();
        match record.status.as_ref().filter(|old| condition::current(&old.conditions, READY, generation).is_some()) {
            Some(_) if status::is_loading(&self.context, &states) => return Ok(Next::After(RECHECK_LOADING)),
            Some(old) => status::keep_verdicts(&mut states, &old.hostname_statuses, generation),
            None if !summarize(&states).ready.is_some_and(|ready| ready.holds()) => {
                if let Some(wait) = self.hold_back(key, SETTLE) {
                    return Ok(wait);
                }
            }
            None => {}
        }
        self.settling.lock().remove(key);
        self.write_status(record, &states, None).await.map(|()| Next::OnChange)
    }

    async fn write_status(
        &self,
        mut record: DNSRecord,
        states: &[HostnameState],
        ready: Option<Finding>,
    ) -> Result<()> {
        let old = record.status.take().unwrap_or_default();
        let health = self.health(&Key::of(&record.metadata));
        let new = status::status(&old, states, health, ready, record.metadata.stamp());
        if new == old {
            return Ok(());
        }
        record.status = Some(new.clone());
        self.context.share_writer.replace_status(&record).await?;
        let about = derived::source_of(&record).unwrap_or_else(|| record.object_ref(&()));
        self.context.events.on_transition(about, &old.conditions, &new.conditions);
        record.status = Some(old);
        self.tell_of_pruning(&record, states);
        Ok(())
    }
}
