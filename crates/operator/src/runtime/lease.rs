//! Leader election by a Lease.
//!
//! The times in the Lease are for people. Each replica goes by its own monotonic clock: a leader by when it sent its
//! last renewal, a follower by how long it has seen the Lease unchanged. So wrong clocks cannot make two leaders.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use zonewright_engine::{Engine, Leadership};

use super::{Error, Key, Result, Writer};
use crate::announcement::{ANNOTATION, Announcement, LEASE};

const NAME: &str = LEASE;
const DURATION: Duration = Duration::from_secs(15);
/// A leader stops this long after its last renewal, which leaves its last calls time to land.
const TENURE: Duration = Duration::from_secs(12);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_secs(1);
const CALL_DEADLINE: Duration = Duration::from_secs(5);

/// Whether this replica may write.
#[derive(Clone)]
pub struct Leader(watch::Receiver<Tenure>);

#[derive(Default)]
struct Tenure {
    /// How many times this replica has come to lead.
    terms: u64,
    until: Option<Instant>,
}

impl Tenure {
    fn holds(&self) -> bool {
        self.until.is_some_and(|until| Instant::now() < until)
    }
}

impl Leader {
    pub fn is_leading(&self) -> bool {
        self.0.borrow().holds()
    }

    /// Tells one unbroken stretch of leading from the next; `None` while following.
    pub fn term(&self) -> Option<u64> {
        let tenure = self.0.borrow();
        tenure.holds().then_some(tenure.terms)
    }

    /// Calls `resume` whenever a term starts, so that a controller can look at what it left alone as a follower.
    pub async fn on_election(&self, resume: impl Fn()) {
        let mut changes = self.0.clone();
        loop {
            if changes.borrow_and_update().holds() {
                resume();
            }
            if changes.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }
}

pub struct Election {
    writer: Writer,
    engine: Engine,
    key: Key,
    identity: String,
    announcement: Option<String>,
    tenure: watch::Sender<Tenure>,
    /// The version of somebody else's Lease, and when we first saw it.
    seen: Option<(Option<String>, Instant)>,
}

impl Election {
    pub fn new(client: kube::Client, engine: Engine, namespace: &str) -> Self {
        engine.set_leadership(Leadership::None);
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| NAME.to_owned());
        let identity = format!("{host}_{:016x}", fastrand::u64(..));
        let tenure = watch::Sender::default();
        let (writer, key) = (Writer::ungated(client), Key::new(namespace, NAME));
        Self { writer, engine, key, identity, announcement: None, tenure, seen: None }
    }

    /// Keeps the announcement on the Lease while this replica holds it.
    pub fn announce(&mut self, announcement: Option<&Announcement>) {
        self.announcement = announcement.and_then(|announcement| serde_json::to_string(announcement).ok());
    }

    pub fn leader(&self) -> Leader {
        Leader(self.tenure.subscribe())
    }

    /// Takes and renews the Lease until the future is dropped.
    pub async fn campaign(&mut self) {
        let mut complained = false;
        loop {
            let started = Instant::now();
            let late = |_| Err(Error::Failed("the API server did not answer in time".into()));
            match timeout(CALL_DEADLINE, self.try_to_hold()).await.unwrap_or_else(late) {
                Ok(held) => {
                    complained = false;
                    self.set(held.then_some(started + TENURE));
                }
                Err(error) => {
                    if !error.has_code(409) && !std::mem::replace(&mut complained, true) {
                        tracing::warn!("cannot hold the Lease {}, without which nothing is written: {error}", self.key);
                    }
                    if !self.leader().is_leading() {
                        self.set(None);
                    }
                }
            }
            sleep(if self.leader().is_leading() { RENEW_EVERY } else { LOOK_EVERY }).await;
        }
    }

    /// Stops writing, and lets another replica take over at once.
    pub async fn resign(&mut self) {
        self.set(None);
        let release = async {
            let Some(mut lease) = self.writer.get::<Lease>(&self.key).await? else { return Ok(()) };
            let holder = &mut lease.spec.get_or_insert_default().holder_identity;
            if holder.take_if(|holder| *holder == self.identity).is_some() {
                self.writer.replace(&lease).await?;
            }
            Result::<()>::Ok(())
        };
        if !matches!(timeout(CALL_DEADLINE, release).await, Ok(Ok(()))) {
            tracing::warn!("cannot release the Lease {}; it runs out within {DURATION:?}", self.key);
        }
    }

    fn set(&self, until: Option<Instant>) {
        self.engine.set_leadership(until.map_or(Leadership::None, Leadership::Until));
        self.tenure.send_if_modified(|tenure| {
            let is_new_term = until.is_some() && !tenure.holds();
            if is_new_term {
                tenure.terms += 1;
                tracing::info!(identity = self.identity, "leading");
            } else if until.is_none() && tenure.until.is_some() {
                tracing::info!(identity = self.identity, "stepping down");
            }
            tenure.until = until;
            is_new_term
        });
    }

    async fn try_to_hold(&mut self) -> Result<bool> {
        let Some(mut lease) = self.writer.get::<Lease>(&self.key).await? else {
            // Whoever held a Lease that was deleted does not know yet.
            if self.seen.as_ref().is_some_and(|(_, since)| since.elapsed() < DURATION) {
                return Ok(false);
            }
            let mut lease = Lease::default();
            lease.metadata.namespace = Some(self.key.namespace.to_string());
            lease.metadata.name = Some(NAME.to_owned());
            self.claim(&mut lease);
            return self.writer.create(&lease).await.map(|_| true);
        };
        let holder = lease.spec.as_ref().and_then(|spec| spec.holder_identity.as_deref()).unwrap_or_default();
        if holder.is_empty() || holder == self.identity {
            self.seen = None;
        } else {
            let version = &lease.metadata.resource_version;
            self.seen.take_if(|(seen, _)| seen != version);
            if self.seen.get_or_insert_with(|| (version.clone(), Instant::now())).1.elapsed() < DURATION {
                return Ok(false);
            }
        }
        self.claim(&mut lease);
        self.writer.replace(&lease).await.map(|_| true)
    }

    fn claim(&self, lease: &mut Lease) {
        if let Some(announcement) = &self.announcement {
            lease.metadata.annotations.get_or_insert_default().insert(ANNOTATION.to_owned(), announcement.clone());
        }
        let (spec, now) = (lease.spec.get_or_insert_default(), Some(MicroTime(jiff::Timestamp::now())));
        if spec.holder_identity.replace(self.identity.clone()).as_ref() != Some(&self.identity) {
            spec.acquire_time.clone_from(&now);
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = now;
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
    }
}
