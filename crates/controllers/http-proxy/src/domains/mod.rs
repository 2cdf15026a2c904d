//! The Domain controller. Attempts are timed in memory, so one that finds nothing new writes
//! nothing.

mod delegation;
mod proofs;
mod registration;
mod status;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kube::{Resource, ResourceExt};
use parking_lot::Mutex;
use tokio::time::Instant;
use zonewright_api::Domain;
use zonewright_api::condition::{self, Condition, ConditionReason, ConditionUpdate};
use zonewright_api::domain::{DomainStatus, RETRY_ANNOTATION, VERIFIED};
use zonewright_api::domain::{VERIFIED_HTTP, Verification};
use zonewright_api::proxy::DOMAIN;
use zonewright_core::{Certainty, DesiredRecords, Kind, Name, Reason};
use zonewright_runtime::SyncGuard;
use zonewright_runtime::{
    EventType, Key, Lifecycle, Next, Queue, Result, Seen, Store, json_digest,
};
use zonewright_zones::Context;

use self::proofs::{ChallengeResult, Prover};
use self::status::ChallengeResults;
use crate::{Settings, follow_undecodable, introduce, names, optional, update};

pub use registration::Expiries;

static KINDS: [&Kind; 1] = [&DOMAIN];
const WIDTH: usize = 20;
/// The least time between two attempts, however often they are asked for.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
/// A new Domain gets this long before it reads as a wait on the tenant, so that a zone applied with
/// it can arrive.
const SETTLE: Duration = Duration::from_secs(2);

/// A Domain, with its name read once.
pub struct Stored {
    pub object: Domain,
    pub name: Option<Name>,
}

impl Stored {
    pub fn verdict(&self) -> Option<&Condition> {
        condition::find(&self.object.status.as_ref()?.conditions, VERIFIED)
    }

    pub fn is_verified(&self) -> bool {
        self.verdict().is_some_and(|verdict| verdict.holds())
    }

    /// A page shows that one host is the tenant's, and nothing of the names below it.
    pub fn proves(&self, hostname: &Name) -> bool {
        let by_page = self.object.status.as_ref().is_some_and(|status| {
            status.proved_by_page
                || condition::find(&status.conditions, VERIFIED_HTTP)
                    .is_some_and(|found| found.holds())
        });
        self.is_verified() && (!by_page || self.name.as_ref() == Some(hostname))
    }

    /// We have yet to find out.
    pub fn is_undecided(&self) -> bool {
        self.verdict()
            .is_none_or(|verdict| verdict.reason == Reason::Pending)
    }
}

#[derive(Clone, Copy)]
struct Attempt {
    first: Instant,
    last: Instant,
    next: Instant,
    /// The digest of all that calls for an attempt out of turn.
    occasion: u64,
}

pub struct Domains<'a> {
    context: &'a Context,
    settings: &'a Settings,
    pub store: Store<Arc<Stored>>,
    queue: Queue,
    prover: Prover,
    registries: registration::Registries,
    /// Apart, since registries are asked slowly.
    registrations: Queue,
    attempts: Mutex<HashMap<Key, Attempt>>,
    markers: Mutex<HashMap<Key, Arc<DesiredRecords>>>,
}

impl<'a> Domains<'a> {
    pub fn new(context: &'a Context, settings: &'a Settings) -> Self {
        let prover = Prover::new(&context.settings);
        let (store, queue, attempts, markers) = Default::default();
        Self {
            context,
            settings,
            store,
            queue,
            prover,
            registries: registration::Registries::default(),
            registrations: Queue::default(),
            attempts,
            markers,
        }
    }

    /// `changed` gets the namespace of each Domain that changes.
    pub async fn run(&self, sync_guard: Arc<SyncGuard>, changed: impl Fn(&str) + Send + Sync) {
        let context = self.context;
        let keep = |object: Domain| {
            Arc::new(Stored {
                name: names::domain(&object).ok(),
                object,
            })
        };
        let follow = self.store.follow_closely(
            context.api().clone(),
            optional("domains"),
            keep,
            |key, _, new, seen| {
                // The marker follows from the status, so only the Domain's deletion is somebody's
                // wish.
                let certainty = if new.is_none() {
                    seen.certainty()
                } else {
                    Certainty::Inferred
                };
                let is_going_with_crd = seen == Seen::GoingWithCrd;
                let staying = new.filter(|_| !is_going_with_crd);
                self.submit_marker(
                    key,
                    staying.and_then(|new| delegation::marker(new)),
                    certainty,
                );
                self.queue.add(key.clone());
                self.registrations.add(key.clone());
                self.settings.expiries.set(key, new.map(|new| &new.object));
                changed(&key.namespace);
            },
        );
        let work = async {
            introduce(context, &self.store, &KINDS, sync_guard, || {}).await;
            context.startup.opened().await;
            tokio::join!(
                self.follow_engine(),
                follow_undecodable(context, &self.store, &KINDS),
                context.leader.on_election(|| {
                    self.queue.extend(self.store.keys());
                    self.registrations.extend(self.store.keys());
                }),
                self.registrations
                    .run("Domain's registration", 1, |key| self
                        .keep_registration(key)),
                self.queue.run("Domain", WIDTH, |key| self.reconcile(key)),
            );
        };
        tokio::join!(follow, work);
    }

    fn submit_marker(&self, key: &Key, marker: Option<Arc<DesiredRecords>>, certainty: Certainty) {
        let mut markers = self.markers.lock();
        let old = match &marker {
            Some(marker) => markers.insert(key.clone(), marker.clone()),
            None => markers.remove(key),
        };
        self.context
            .engine
            .submit(update(old.as_ref(), marker.as_ref(), certainty));
    }

    async fn follow_engine(&self) {
        let mut changes = self.context.engine.subscribe();
        loop {
            let changed = changes.next().await;
            let marked = changed
                .objects
                .iter()
                .filter(|object| *object.kind == DOMAIN);
            self.queue.extend(
                marked.map(|object| Key::new(object.namespace.clone(), object.name.clone())),
            );
            for zone in changed.zones.iter().map(Key::of_zone) {
                for domain in self
                    .store
                    .within(&zone.namespace)
                    .iter()
                    .filter(|domain| !domain.is_verified())
                {
                    // By then the zone's status has been written.
                    self.queue
                        .add_after(Key::of(&domain.object.metadata), SETTLE);
                }
            }
        }
    }

    async fn reconcile(&self, key: Key) -> Result<Next> {
        let stored = self
            .store
            .get(&key)
            .filter(|stored| !stored.object.metadata.is_deleting());
        let Some(stored) = stored.filter(|_| self.context.leader.is_leading()) else {
            self.attempts.lock().remove(&key);
            return Ok(Next::OnChange);
        };
        let domain = &stored.object;
        let name = match names::domain(domain) {
            Ok(name) => name,
            Err(error) => {
                let mut status = domain.status.clone().unwrap_or_default();
                let invalid = ConditionUpdate::no(Reason::Invalid, error.to_string());
                condition::set(
                    &mut status.conditions,
                    VERIFIED,
                    Some(invalid),
                    domain.metadata.observed(),
                );
                return self.write(&stored, status).await.map(|()| Next::OnChange);
            }
        };
        if stored.is_verified() && delegation::is_marker_loading(self.context, domain) {
            return Ok(Next::After(SETTLE));
        }
        let retry = domain.annotations().get(RETRY_ANNOTATION);
        let occasion = json_digest((
            domain.uid(),
            retry,
            delegation::circumstances(self.context, domain, &name),
        ));
        let previous = self.attempts.lock().get(&key).copied();
        let now = Instant::now();
        let due = previous.map(|last| {
            if last.occasion == occasion {
                last.next
            } else {
                last.last + LEAST_PAUSE
            }
        });
        if let Some(due) = due.filter(|due| *due > now) {
            return Ok(Next::After(due - now));
        }

        let first = previous.map_or(now, |previous| previous.first);
        let is_new = stored.is_undecided() && now < first + SETTLE;
        let findings = self.attempt(&stored, &name).await;
        let status = status::status(
            domain,
            findings,
            is_new,
            self.settings,
            domain.metadata.observed(),
        );
        let pause = if is_new {
            SETTLE
        } else {
            status::pause(&status, self.settings, jiff::Timestamp::now())
        };
        let pause = pause.mul_f64(1.0 + fastrand::f64() / 4.0);
        let last = Instant::now();
        // Until the result is written, the next attempt stays due.
        self.attempts.lock().insert(
            key.clone(),
            Attempt {
                first,
                last,
                next: last + LEAST_PAUSE,
                occasion,
            },
        );
        self.write(&stored, status).await?;
        self.attempts.lock().insert(
            key,
            Attempt {
                first,
                last,
                next: last + pause,
                occasion,
            },
        );
        Ok(Next::After(pause))
    }

    /// Tries the proofs, cheapest first, until one passes.
    async fn attempt(&self, stored: &Stored, name: &Name) -> ChallengeResults {
        let domain = &stored.object;
        let tokens = proofs::tokens(domain, name, self.settings);
        let released = proofs::released_tokens(domain, name, self.settings.http_proof_port);
        let mut state = domain
            .status
            .as_ref()
            .and_then(|status| status.delegation.clone());
        let dns = self
            .prover
            .txt(
                &Name::from_stored(&tokens.dns_record.name),
                &[&tokens.dns_record.content, &released.dns_record.content],
            )
            .await;
        let mut zone = None;
        let mut http = None;
        if dns != ChallengeResult::Passed {
            zone =
                Some(delegation::prove(self.context, &self.prover, stored, name, &mut state).await);
        }
        if zone
            .as_ref()
            .is_some_and(|zone| *zone != ChallengeResult::Passed)
        {
            http = Some(self.prove_by_page(stored, name, [&tokens, &released]).await);
        }
        ChallengeResults {
            tokens,
            dns,
            zone,
            http,
            delegation: state,
        }
    }

    async fn prove_by_page(
        &self,
        stored: &Stored,
        name: &Name,
        [tokens, released]: [&Verification; 2],
    ) -> ChallengeResult {
        let Context {
            settings, zones, ..
        } = self.context;
        let is_admins = stored.object.metadata.namespace.as_ref() == Some(&settings.namespace);
        let lenders = zones.filter(|zone| {
            !is_admins
                && settings.trusts(zone)
                && !zone.spec.allowed_namespaces.is_empty()
                && zone.apex().is_ok_and(|apex| name.is_within(&apex))
        });
        if let Some(lender) = lenders.iter().map(|zone| zone.id()).min() {
            return ChallengeResult::Missing(format!(
                "DNSZone {lender} lends its names out, so a page there proves nothing"
            ));
        }
        let result = self.prover.http(&tokens.http_token, is_admins).await;
        let may_be_older = result != ChallengeResult::Passed && stored.is_verified();
        if may_be_older
            && self.prover.http(&released.http_token, is_admins).await == ChallengeResult::Passed
        {
            return ChallengeResult::Passed;
        }
        result
    }

    async fn write(&self, stored: &Stored, status: DomainStatus) -> Result<()> {
        if stored.object.status.as_ref() == Some(&status) {
            return Ok(());
        }
        let is_news = |new: &&Condition| {
            new.reason != Reason::Pending
                && stored.verdict().is_none_or(|old| old.reason != new.reason)
        };
        let news = condition::find(&status.conditions, VERIFIED)
            .filter(is_news)
            .cloned();
        self.context
            .writer
            .replace_status(&Domain {
                status: Some(status),
                ..stored.object.clone()
            })
            .await?;
        if let Some(news) = news {
            let event_type = if news.reason == ConditionReason::Verified {
                EventType::Normal
            } else {
                EventType::Warning
            };
            self.context.events.emit(
                stored.object.object_ref(&()),
                event_type,
                &news.reason,
                &news.message,
            );
        }
        Ok(())
    }
}
