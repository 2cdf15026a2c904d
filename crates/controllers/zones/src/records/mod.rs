//! The DNSRecord controller: writes down what the engine reports on each object.
//!
//! A record is fetched only when its cached digest differs from what the report comes to.

mod authored;
mod cached;
mod derived;

pub mod status;
mod subjects;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use kube::Resource;
use parking_lot::Mutex;
use tokio::time::Instant;
use zonewright_api::DNSRecord;
use zonewright_api::condition::{self, ConditionUpdate, READY};
use zonewright_api::hostname::{HostnameState, summarize};
use zonewright_api::routing::AddressHealth;
use zonewright_core::ObjectRef;
use zonewright_health::Prober;

use self::cached::{Cached, is_status_current};
use self::subjects::{Subjects, has_a_record, is_authored};
use crate::Context;
use zonewright_runtime::{Key, Lifecycle, Next, Queue, Result, Store, target};

const WIDTH: usize = 8;
/// Time for the echoes of our own writes to arrive, before the cache is compared again.
const ECHO: Duration = Duration::from_millis(200);
/// A new generation gets this long to become ready before anything less is written. That saves
/// writes, and lets a zone that was applied together with its records arrive.
const SETTLE: Duration = Duration::from_secs(1);
/// The same for a record's first status, while there is a backlog that would only grow by writing
/// it twice.
const SETTLE_IN_BACKLOG: Duration = Duration::from_secs(30);

const RECHECK_LOADING: Duration = Duration::from_secs(2);

struct Records {
    context: Arc<Context>,
    prober: Arc<Prober>,
    store: Store<Cached>,
    queue: Queue,
    subjects: Subjects,
    /// Since when a write has been held back.
    settling: Mutex<HashMap<Key, Instant>>,
}

pub async fn run(context: Arc<Context>, prober: Arc<Prober>) {
    let records = &Records {
        context: context.clone(),
        prober,
        store: Store::default(),
        queue: Queue::default(),
        subjects: Subjects::default(),
        settling: Mutex::default(),
    };
    let changed =
        |key: &Key, _: Option<&_>, _: Option<&_>| records.queue.add_after(key.clone(), ECHO);
    let follow = records.store.follow(
        context.api().clone(),
        target("dnsrecords"),
        Cached::of,
        changed,
    );
    let work = async {
        tokio::join!(context.startup.opened(), records.store.synced());
        let mut changes = context.engine.subscribe();
        // The first news names every object, and must be in before any record is judged an orphan.
        records.note(
            changes
                .next()
                .now_or_never()
                .map(|first| first.objects)
                .unwrap_or_default(),
            false,
        );
        let follow_engine = async {
            loop {
                records.note(changes.next().await.objects, true);
            }
        };
        let follow_health = async {
            loop {
                records.note(records.prober.changed().await, true);
            }
        };

        tokio::join!(
            follow_engine,
            follow_health,
            records.follow_unknown_kinds(),
            context.leader.on_election(|| records.queue_all()),
            records
                .queue
                .run_gently("DNSRecord", WIDTH, |key| records.reconcile(key)),
        );
    };
    tokio::join!(follow, work);
}

impl Records {
    fn note(&self, objects: Vec<ObjectRef>, are_news: bool) {
        for object in objects.into_iter().filter(has_a_record) {
            let key = if is_authored(&object) {
                Key::new(object.namespace.clone(), object.name.clone())
            } else {
                derived::key(&object, &self.context.settings.namespace)
            };
            let report = self.context.engine.report(&object);

            let is_changed =
                self.subjects
                    .note(&key, &object, report.as_ref().map(|report| &report.desired));
            if is_changed && are_news {
                self.queue.hurry(key)
            } else {
                self.queue.add(key)
            }
        }
    }

    fn queue_all(&self) {
        self.queue.extend(self.subjects.keys());
        self.queue.extend(self.store.keys());
    }

    /// Derived records of a kind that cannot be listed have no report whose change would call for
    /// them.
    async fn follow_unknown_kinds(&self) {
        let mut changes = self.context.cluster.changes();
        let mut last = self.context.cluster.unknown_kinds();
        while changes.changed().await.is_ok() {
            let now = self.context.cluster.unknown_kinds();
            if last != now {
                last = now;
                for key in self.store.keys() {
                    self.queue.add_after(key, SETTLE);
                }
            }
        }
    }

    async fn reconcile(&self, key: Key) -> Result<Next> {
        let subject = self.subjects.get(&key);
        let report = subject
            .as_ref()
            .and_then(|object| self.context.engine.report(object));
        if let Some(gone) = subject.as_ref().filter(|_| report.is_none()) {
            self.subjects.forget(&key, gone);
            self.settling.lock().remove(&key);
            // It has stood in the way of a derived record.
            self.queue
                .extend(self.subjects.get(&key).map(|_| key.clone()));
        }
        let cached = self.store.get(&key);
        if !self.context.leader.is_leading() {
            self.settling.lock().remove(&key);
            return Ok(Next::OnChange);
        }
        let is_for_source = subject.is_some_and(|object| !is_authored(&object));
        match (cached, report) {
            (Some(cached @ Cached { shape: None, .. }), report) => {
                if let Some(source) = self.subjects.source(&key) {
                    if self.context.engine.report(&source).is_some() {
                        tracing::warn!(
                            "the DNSRecord {key} has the name that {source} needs for its status; \
                             delete it"
                        );
                    } else {
                        self.subjects.forget(&key, &source);
                    }
                }
                self.keep_authored(&key, cached, report.filter(|_| !is_for_source))
                    .await
            }
            (_, Some(report)) if is_for_source && !report.desired.deleting => {
                self.keep_derived(&key, &report).await
            }
            (Some(_), _) => {
                self.settling.lock().remove(&key);
                self.prune_derived(&key).await
            }
            (None, _) => {
                self.settling.lock().remove(&key);
                Ok(Next::OnChange)
            }
        }
    }

    /// When to look again, unless the record has been held back for this long.
    fn hold_back(&self, key: &Key, patience: Duration) -> Option<Next> {
        let waited = self
            .settling
            .lock()
            .entry(key.clone())
            .or_insert_with(Instant::now)
            .elapsed();
        (waited < patience).then(|| Next::After(patience - waited))
    }

    /// When to look again, if these states are likely to get better before they are worth a write.
    fn settle(&self, key: &Key, states: &[HostnameState], is_first: bool) -> Option<Next> {
        let ready = summarize(states).ready;

        match ready {
            Some(ready) if ready.holds() => None,
            Some(ready)
                if is_first && ready.reason.is_transient() && self.queue.has_a_backlog() =>
            {
                self.hold_back(key, SETTLE_IN_BACKLOG)
            }
            _ => self.hold_back(key, SETTLE),
        }
    }

    fn health(&self, key: &Key) -> Vec<AddressHealth> {
        self.subjects
            .get(key)
            .map(|object| crate::health::verdicts(&self.prober, &object))
            .unwrap_or_default()
    }

    /// When to look again, if the cache shows that there is nothing to write.
    fn rest(&self, key: &Key, cached: &Cached, states: &[HostnameState]) -> Option<Next> {
        if cached.is_status_current && status::is_loading(&self.context, states) {
            return Some(Next::After(RECHECK_LOADING));
        }
        let is_written =
            cached.status == status::digest_if_served(states, self.health(key), cached.generation);
        is_written.then(|| {
            self.settling.lock().remove(key);
            Next::OnChange
        })
    }

    /// Writes the states of a record's present generation.
    async fn report(
        &self,
        key: &Key,
        record: DNSRecord,
        mut states: Vec<HostnameState>,
    ) -> Result<Next> {
        let generation = record.metadata.generation.unwrap_or_default();
        match record
            .status
            .as_ref()
            .filter(|old| condition::current(&old.conditions, READY, generation).is_some())
        {
            Some(_) if status::is_loading(&self.context, &states) => {
                return Ok(Next::After(RECHECK_LOADING));
            }
            Some(old) => status::keep_verdicts(&mut states, &old.hostname_statuses, generation),
            None => {
                if let Some(wait) = self.settle(key, &states, false) {
                    return Ok(wait);
                }
            }
        }
        self.settling.lock().remove(key);
        self.write_status(record, &states, None)
            .await
            .map(|()| Next::OnChange)
    }

    async fn write_status(
        &self,
        mut record: DNSRecord,
        states: &[HostnameState],
        ready: Option<ConditionUpdate>,
    ) -> Result<()> {
        let old = record.status.take().unwrap_or_default();
        let health = self.health(&Key::of(&record.metadata));
        let new = status::status(&old, states, health, ready, record.metadata.observed());
        if new == old {
            return Ok(());
        }
        record.status = Some(new.clone());
        self.context.writer.replace_status(&record).await?;
        let about = derived::source_of(&record).unwrap_or_else(|| record.object_ref(&()));
        // In a backlog, saying that each new record is ready would be a third of the calls.
        let is_ready = condition::find(&new.conditions, READY).is_some_and(|ready| ready.holds());
        if !(is_ready && old.conditions.is_empty() && self.queue.has_a_backlog()) {
            self.context
                .events
                .on_transition(about, &old.conditions, &new.conditions);
        }
        record.status = Some(old);
        self.tell_of_pruning(&record, states);
        Ok(())
    }
}
