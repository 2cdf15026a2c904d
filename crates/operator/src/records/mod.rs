//! The DNSRecord controller: writes down what the engine reports on each object.
//!
//! There is a DNSRecord for every source, so only digests of them are cached. One is fetched when its digest differs
//! from what the report comes to.

mod authored;
mod derived;
pub mod status;

use std::collections::HashMap;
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
use zonewright_core::ObjectRef;

use crate::Context;
use crate::runtime::{Key, Lifecycle, Next, Queue, Result, Store, digest, target};

const WIDTH: usize = 8;
/// Time for the echoes of our own writes to arrive, before the cache is compared again.
const ECHO: Duration = Duration::from_millis(200);
/// A new generation gets this long to become ready before anything less is written. That saves writes, and lets a
/// zone that was applied together with its records arrive.
const SETTLE: Duration = Duration::from_secs(1);
const RECHECK_LOADING: Duration = Duration::from_secs(2);

/// All that is kept of a DNSRecord.
#[derive(Clone, Copy)]
struct Cached {
    uid: u64,
    generation: i64,
    /// Of a derived record.
    shape: Option<u64>,
    status: u64,
    is_status_current: bool,
    is_deleting: bool,
    has_finalizer: bool,
}

impl Cached {
    fn of(record: DNSRecord) -> Self {
        let (shape, metadata) = (record.spec.source.is_some().then(|| derived::shape(&record)), &record.metadata);
        let (generation, status) = (metadata.generation.unwrap_or_default(), record.status.unwrap_or_default());
        Self {
            uid: digest(metadata.uid.as_deref()),
            generation,
            shape,
            is_status_current: condition::current(&status.conditions, READY, generation).is_some(),
            status: status::digest(status),
            is_deleting: metadata.is_deleting(),
            has_finalizer: metadata.has_finalizer(CLEANUP_FINALIZER),
        }
    }
}

struct Records {
    context: Arc<Context>,
    store: Store<Cached>,
    queue: Queue,
    /// The object that each DNSRecord reports on, while the engine knows it.
    subjects: Mutex<HashMap<Key, ObjectRef>>,
    /// Since when the first status of a generation has been held back.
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
    let changed = |key: &Key, _: Option<&_>, _: Option<&_>| records.queue.add_after(key.clone(), ECHO);
    let follow = records.store.follow(context.api.clone(), target("dnsrecords"), Cached::of, changed);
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
        tokio::join!(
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

impl Records {
    fn note(&self, objects: Vec<ObjectRef>) {
        // Our other kinds carry their own status.
        for object in objects.into_iter().filter(|object| object.kind.group != GROUP || is_authored(object)) {
            let key = if is_authored(&object) {
                Key::new(object.namespace.clone(), object.name.clone())
            } else {
                derived::key(&object, &self.context.settings.namespace)
            };
            self.subjects.lock().insert(key.clone(), object);
            self.queue.add(key);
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
        if report.is_none() {
            self.subjects.lock().remove(&key);
            self.settling.lock().remove(&key);
        }
        if !self.context.leader.is_leading() {
            return Ok(Next::OnChange);
        }
        let is_for_source = subject.is_some_and(|object| !is_authored(&object));
        match (self.store.get(&key), report) {
            (_, Some(report)) if is_for_source && !report.request.leaving => self.keep_derived(&key, &report).await,
            (Some(Cached { shape: Some(_), .. }), _) => self.prune_derived(&key).await,
            (Some(cached), report) => self.keep_authored(&key, cached, report).await,
            (None, _) => Ok(Next::OnChange),
        }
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
                let waited = self.settling.lock().entry(key.clone()).or_insert_with(Instant::now).elapsed();
                if waited < SETTLE {
                    return Ok(Next::After(SETTLE - waited));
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
        self.context.writer.replace_status(&record).await?;
        let about = derived::source_of(&record).unwrap_or_else(|| record.object_ref(&()));
        self.context.events.on_transition(about, &old.conditions, &new.conditions);
        record.status = Some(old);
        self.tell_of_pruning(&record, states);
        Ok(())
    }
}
